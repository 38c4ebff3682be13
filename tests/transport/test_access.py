"""Who may reach the control and telemetry sockets, and the keys that say so."""

import stat
from contextlib import ExitStack, suppress

import pytest
import zmq
from zmq.utils.monitor import recv_monitor_message

from support.control import controlled_rig
from support.program import PATIENCE_S, keygen, refusal, succeeds
from support.rig import free_tcp_endpoint

rig = pytest.fixture(controlled_rig, name="rig")


def is_admitted(config, section, server_key=None, keys=None):
    """Whether a client hears from the daemon, or is hung up on. On control, it tries to set the gain."""
    with ExitStack() as stack:
        socket = stack.enter_context(
            zmq.Context.instance().socket(zmq.DEALER if section == "control" else zmq.SUB)
        )
        socket.linger = 0
        if keys:
            socket.curve_serverkey = server_key.encode()
            socket.curve_publickey, socket.curve_secretkey = (key.encode() for key in keys)
        monitor = stack.enter_context(socket.get_monitor_socket(zmq.EVENT_DISCONNECTED))
        stack.callback(socket.disable_monitor)
        socket.connect(config.endpoint(section))
        if section == "control":
            # A client that has been refused already has no queue, and would wait for one for ever.
            with suppress(zmq.Again):
                socket.send_json({"op": "set", "args": {"controller.gain": 0.9}}, zmq.NOBLOCK)
        else:
            socket.subscribe(b"")
        heard, _, _ = zmq.select([socket, monitor], [], [], PATIENCE_S)
        assert socket in heard or recv_monitor_message(monitor, zmq.NOBLOCK)
        return socket in heard


def test_keygen_makes_a_private_pair_and_replaces_nothing(folder):
    public, secret = keygen(folder, "a")
    assert zmq.curve_public(secret.encode()).decode() == public
    assert stat.S_IMODE((folder / "a.key").stat().st_mode) == 0o600
    printed = succeeds("keygen", folder / "b")
    assert (folder / "b.pub").read_text().strip() in printed
    assert (folder / "b.key").read_text().strip() not in printed + secret
    (folder / "a.pub").unlink()
    assert "exists" in refusal("keygen", folder / "a")
    assert (folder / "a.key").read_text().strip() == secret
    assert "nowhere" in refusal("keygen", folder / "nowhere" / "a")


def test_the_control_socket_is_for_user_and_group(rig, folder):
    rig.start_daemon()
    assert stat.S_IMODE((folder / "control.sock").stat().st_mode) == 0o660


def test_curve_admits_only_the_keys_listed_for_that_socket(rig, folder):
    server, operator, watcher = (keygen(folder, name) for name in ("server", "operator", "watcher"))
    for section, client in [("control", operator), ("telemetry", watcher)]:
        rig.config[f"{section}.zmq"] = free_tcp_endpoint()
        rig.config[f"{section}.curve"] = {"key": "server.key", "clients": [client[0]]}
    rig.start_daemon()
    for section, stranger in [("control", watcher), ("telemetry", operator)]:
        assert not is_admitted(rig.config, section)
        assert not is_admitted(rig.config, section, server[0], stranger)
    # The daemon's own key, found through its configuration, is admitted too.
    assert succeeds("ctl", folder / "loop.yaml", "get", "controller.gain") == "0.3\n"
    assert is_admitted(rig.config, "control", server[0], operator)
    assert is_admitted(rig.config, "telemetry", server[0], watcher)

    control, telemetry = rig.config.endpoint("control"), rig.config.endpoint("telemetry")
    for server_key in (server[0], folder / "server.pub"):
        keys = (f"--server-key={server_key}", "--key", folder / "operator.key")
        assert succeeds("ctl", control, *keys, "get", "controller.gain") == "0.9\n"
    keys = ("--server-key", folder / "server.pub", "--key", folder / "watcher.key")
    assert "latency" in succeeds("top", telemetry, *keys, "--count", "1")
    assert "control.curve.clients" in refusal("ctl", control, *keys, "--timeout", "0.2", "open", status=1)
    assert server[1] not in succeeds("ctl", folder / "loop.yaml", "get", "control")

    (folder / "server.key").unlink()  # as for a user who may not read it
    assert succeeds("ctl", folder / "loop.yaml", "--key", folder / "operator.key", "get", "name") == "rig\n"


def test_telemetry_without_a_list_admits_whoever_knows_the_public_key(rig, folder):
    server, anyone = keygen(folder, "server"), keygen(folder, "anyone")
    rig.config.update({"telemetry.zmq": free_tcp_endpoint(), "telemetry.curve.key": "server.key"})
    rig.start_daemon()
    assert is_admitted(rig.config, "telemetry", server[0], anyone)
    assert not is_admitted(rig.config, "telemetry")


# `check` binds nothing and connects to nothing.
@pytest.mark.parametrize("host", ["*", "0.0.0.0", "[::]", "eth0"])
def test_control_beyond_loopback_needs_keys_or_insecure(config, folder, host):
    config["control.zmq"] = f"tcp://{host}:5555"
    error = refusal("check", config.write())
    assert "control.zmq" in error and "control.curve" in error and "insecure" in error
    succeeds("check", config.write(), "--set", "control.insecure=true")
    config["control.curve"] = {"key": "server.key", "clients": [keygen(folder, "server")[0]]}
    succeeds("check", config.write())


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "lo", "[::1]"])
def test_control_on_loopback_needs_neither(config, host):
    config["control.zmq"] = f"tcp://{host}:5555"
    succeeds("check", config.write())


def test_bad_keys_are_refused(config, folder):
    public, _ = keygen(folder, "server")
    (folder / "short.key").write_text("hunter2\n")
    config["control.zmq"] = "ipc://control.sock"
    for curve, key in [
        ({"key": "server.key"}, "clients"),
        ({"key": "server.key", "clients": []}, "clients"),
        ({"key": "server.key", "clients": [public[1:]]}, "clients"),
        ({"key": "missing.key", "clients": [public]}, "key"),
        ({"key": "short.key", "clients": [public]}, "key"),
        ({"clients": [public]}, "key"),
    ]:
        config["control.curve"] = curve
        error = refusal("check", config.write())
        assert f"control.curve.{key}" in error and "hunter2" not in error
