"""A saved configuration, after it has been copied or moved."""

import shutil

import pytest
import yaml

from support.control import controlled_rig
from support.program import Daemon, refusal, succeeds

rig = pytest.fixture(controlled_rig, name="rig")


@pytest.fixture
def saved(config, folder):
    """Returns a save, in a folder of its own, of a loop that ran from `old/` with a key and has stopped."""
    old = config.folder = folder / "old"
    for name in "keys", "run", "state":
        (old / name).mkdir(parents=True)
    succeeds("keygen", old / "keys/daemon")
    config.update({"control.zmq": "ipc://run/control.sock", "control.curve.key": "keys/daemon.key"})
    config["control.curve.clients"] = [(old / "keys/daemon.pub").read_text().strip()]
    config.update({"state_dir": "state", "recorder.dir": "dumps", "telemetry.zmq": f"ipc://{folder}/t.sock"})
    daemon = Daemon(config.write(), folder / "first")
    try:
        daemon.wait_ready()
        succeeds("ctl", old / "loop.yaml", "save", folder / "saved")
    finally:
        daemon.close()
    return folder / "saved"


def test_it_runs_where_its_old_folder_is_not_with_its_key_beside_it(saved, folder):
    secret = (folder / "old/keys/daemon.key").read_bytes().strip()
    assert not any(secret in file.read_bytes() for file in saved.glob("*.*"))
    new = saved.rename(folder / "new")
    shutil.copy(folder / "old/keys/daemon.key", new)
    shutil.rmtree(folder / "old")
    file = new / "config.yaml"
    daemon = Daemon(file, folder / "second")
    try:
        daemon.wait_ready()
        for key, value in {
            "mirrors.dm.sink.zmq": f"ipc://{new}/dm.sock",
            "state_dir": f"{new}/state",
            "recorder.dir": f"{new}/dumps",
            "control.curve.key": f"{new}/daemon.key",
            "telemetry.zmq": f"ipc://{folder}/t.sock",
        }.items():
            assert succeeds("ctl", file, "get", key).strip() == value
        succeeds("ctl", file, "save", folder / "again")
    finally:
        daemon.close()
    assert yaml.safe_load((folder / "again/config.yaml").read_text())["saved_from"] == str(new)
    assert "names as control.curve.key" in refusal("calibrate", "dark", file, "--out", new / "daemon.key")


def test_a_copy_reaches_the_running_loop_and_can_take_the_place_of_its_file(rig, folder):
    rig.start()
    rig.control.do("set", {"controller.gain": 0.25})
    succeeds("ctl", folder / "loop.yaml", "save", folder / "saved")
    (folder / "far").mkdir()
    copy = shutil.copytree(folder / "saved", folder / "far/away")
    assert succeeds("ctl", copy / "config.yaml", "get", "controller.gain") == "0.25\n"
    shutil.copytree(copy, folder, dirs_exist_ok=True)
    (folder / "config.yaml").rename(folder / "loop.yaml")
    rig.control.do("reload")
    assert rig.control.status()["unsaved"] == []
