"""How the package finds the sockets and keys of a saved configuration."""

from aortc import config as configuration


def test_paths_follow_the_file_only_once_the_folder_that_it_was_saved_from_is_gone(folder):
    old, file = folder / "old", folder / "config.yaml"
    file.write_text(f"""
        saved_from: {old}
        control: {{zmq: "ipc://{old}/control.sock", curve: {{key: /elsewhere/daemon.key}}}}
        mirrors: [{{name: dm, sink: {{zmq: "ipc://{old}/run/dm.sock"}}}}]
        telemetry: {{zmq: "ipc://{old}er/telemetry.sock"}}
    """)
    (folder / "daemon.pub").touch()
    settings = configuration.load(file)
    assert settings.path("control.curve.key") == folder / "daemon.key"
    assert settings.entry("mirrors", "dm").endpoint("sink.zmq") == f"ipc://{folder}/run/dm.sock"
    assert settings.endpoint("telemetry.zmq") == f"ipc://{old}er/telemetry.sock"
    old.mkdir()
    assert configuration.load(file).endpoint("control.zmq") == f"ipc://{old}/control.sock"
