"""Both transports take the same forms of address. Each case has a network and a hosts file of its own."""

import socket
import subprocess
from contextlib import closing
from pathlib import Path

import zmq

from support.config import Config
from support.namespaces import call_isolated
from support.peers import Peer
from support.program import PATIENCE_S, refusal
from support.rig import Rig

SOURCE, SINK = "sensors.wfs.source", "mirrors.dm.sink"
# The daemon's endpoint, where its peer listens, and where that peer sees it come from.
DIALLED = [
    ("127.0.0.2:0;127.0.0.1:5001", ("127.0.0.1", 5001), ("127.0.0.2",)),
    ("127.0.0.3:4000;peer:5002", ("127.0.0.9", 5002), ("127.0.0.3", 4000)),
    ("lo:*;127.9:5003", ("127.0.0.9", 5003), ("127.0.0.1",)),
]
DIALLED_IPV6 = [
    ("[::1]:4001;[::1]:5004", ("::1", 5004), ("::1", 4001)),
    ("[::1%lo]:5005", ("::1", 5005), ("::1",)),
    ("[peer]:5006", ("127.0.0.9", 5006), ("127.0.0.1",)),
]
# The daemon's endpoint, and where it can be reached.
BOUND = [("*:6001", ("127.0.0.5", 6001)), ("lo:6002", ("127.0.0.1", 6002))]
BOUND_IPV6 = [("[*]:6003", ("127.0.0.5", 6003)), ("[lo]:6004", ("::1", 6004))]


def run_isolated(function, folder, links):
    """Calls a function of this file where there is only loopback, and names are only in `folder`/hosts."""
    call_isolated(function, f"isolated_config(Path({str(folder)!r}), {links == 'direct'})")


def isolated_config(folder, direct):
    for name, text in {"hosts": "127.0.0.9 peer\n", "nsswitch.conf": "hosts: files\n"}.items():
        (folder / name).write_text(text)
        if Path("/etc", name).exists():
            subprocess.run(["mount", "--bind", folder / name, f"/etc/{name}"], check=True)
    if Path("/run/nscd").is_dir():  # it would answer from the machine's own files
        subprocess.run(["mount", "-t", "tmpfs", "none", "/run/nscd"], check=True)
    config = Config(folder)
    config.set_direct(direct)
    return config


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


def accept_at(address, family):
    """Returns where the daemon came from, once it has begun its greeting."""
    with socket.create_server(address, family=family) as listener:
        listener.settimeout(PATIENCE_S)
        connection, origin = listener.accept()
        with connection:
            assert connection.recv(1) == b"\xff"
        return origin


def use_every_form(config):
    dialled, bound = (DIALLED + DIALLED_IPV6, BOUND + BOUND_IPV6) if has_ipv6() else (DIALLED, BOUND)
    links = [{"source.zmq": f"tcp://{form}"} for form, *_ in dialled] + [{"source.zmq": "ipc://@camera"}]
    links += [
        {"source.zmq": f"tcp://{form}", "source.bind": True, "source.insecure": True} for form, _ in bound
    ]
    for number, link in enumerate(links):
        config.add(f"sensors.s{number}", like="sensors.wfs", sync="async", **link)
    config.remove("reconstructor")
    config["start"] = "open"
    with Rig(config) as rig:
        rig.start_daemon()
        for form, address, origin in dialled:
            found = accept_at(address, socket.AF_INET6 if ":" in address[0] else socket.AF_INET)
            assert found[: len(origin)] == origin, form
        accept_at("\0camera", socket.AF_UNIX)
        for form, address in bound:
            with socket.create_connection(address, PATIENCE_S) as connection:
                assert connection.recv(1) == b"\xff", form


def test_every_form_of_address(folder, links):
    run_isolated(use_every_form, folder, links)


def follow_a_name(config):
    config.update(
        {f"{SOURCE}.zmq": "tcp://bench:5001", f"{SINK}.zmq": "tcp://bench:5002", f"{SINK}.bind": False}
    )
    with Rig(config) as rig:
        rig.start_daemon()
        rig.add_telemetry()
        for link in ("source", "sink") if config[f"{SINK}.direct"] else ():
            rig.daemon.wait_log(f"{link}: found no address for 'bench'")
        for address in ("127.0.0.2", "127.0.0.3"):
            (config.folder / "hosts").write_text(f"{address} bench\n")
            with (
                closing(Peer(zmq.XPUB, f"tcp://{address}:5001", bind=True)) as camera,
                closing(Peer(zmq.SUB, f"tcp://{address}:5002", bind=True)) as mirror,
            ):
                assert next(camera.incoming("a subscription")) == [b"\x01"]
                next(mirror.incoming("the greeting"))
        rig.daemon.kill()


def test_a_name_may_appear_after_the_start_and_then_move(folder, links):
    run_isolated(follow_a_name, folder, links)


def test_an_address_that_can_never_work_is_refused(config, links):
    config[f"{SOURCE}.zmq"] = "tcp://127.0.0.1/camera:5555"
    assert f"{SOURCE}.zmq: " in refusal("run", config.write())
