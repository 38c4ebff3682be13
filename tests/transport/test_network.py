"""Who may connect to a socket on the network. No test binds beyond loopback."""

import socket
from contextlib import ExitStack, contextmanager, suppress

import numpy as np
import pytest
import zmq
from zmq.utils.monitor import recv_monitor_message

from support.config import ACTUATORS, OFFSET, random_frames
from support.messages import decode, encode
from support.program import PATIENCE_S, keygen, refusal, succeeds
from support.reference import Reference, assert_close
from support.rig import free_tcp_endpoint, free_tcp_port

SOURCE, SINK, OFFLOAD = "sensors.wfs.source", "mirrors.dm.sink", "offloads.slow.to"
LINKS = [SOURCE, SINK, OFFLOAD]
KINDS = {SOURCE: zmq.XPUB, SINK: zmq.SUB, OFFLOAD: zmq.SUB, "telemetry": zmq.SUB, "control": zmq.DEALER}
FRAME, OTHER = random_frames(2)


@pytest.fixture(autouse=True)
def every_socket(config):
    config.update(
        {
            f"{SOURCE}.bind": True,
            "control.zmq": "ipc://control.sock",
            "offloads.slow.from": "dm",
            f"{OFFLOAD}.zmq": "ipc://slow.sock",
            "offloads.slow.matrix": np.ones((1, ACTUATORS)),
            "offloads.slow.gain": 0.1,
            "offloads.slow.interval_s": 1,
        }
    )


@contextmanager
def caller(kind, endpoint, server_key=None, keys=None):
    """Gives a socket if its handshake succeeds, and None if it is hung up on first."""
    with ExitStack() as stack:
        peer = stack.enter_context(zmq.Context.instance().socket(kind))
        peer.linger, peer.rcvtimeo, peer.ipv6 = 0, PATIENCE_S * 1000, "[" in endpoint
        if kind == zmq.SUB:
            peer.subscribe(b"")
        if keys:
            peer.curve_serverkey = server_key.encode()
            peer.curve_publickey, peer.curve_secretkey = (key.encode() for key in keys)
        events = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED
        monitor = stack.enter_context(peer.get_monitor_socket(events))
        stack.callback(peer.disable_monitor)
        monitor.rcvtimeo = PATIENCE_S * 1000
        peer.connect(endpoint)
        yield peer if recv_monitor_message(monitor)["event"] == zmq.EVENT_HANDSHAKE_SUCCEEDED else None


def is_admitted(section, endpoint, *keys):
    with caller(KINDS[section], endpoint, *keys) as peer:
        return peer is not None


def free_ports(sections):
    return {section: free_tcp_port() for section in sections}


def coming_from(address, endpoint):
    return endpoint.replace("tcp://", f"tcp://{address}:0;")


@pytest.mark.parametrize("section", KINDS)
def test_a_socket_beyond_loopback_must_say_who_may_connect(config, folder, section):
    for host in ["*", "0.0.0.0", "[::]", "[::ffff:192.0.2.1]", "eth0", "192.0.2.1"]:
        config[f"{section}.zmq"] = f"tcp://{host}:5555"
        error = refusal("check", config.write())
        assert all(f"{section}.{key}" in error for key in ("zmq", "curve", "allow", "insecure: true"))
    assert refusal("run", config.write()) == error
    for key, value, shown in [
        ("insecure", True, "open to anybody"),
        ("allow", ["192.0.2.0/24", "2001:db8::1"], "only for the addresses allowed"),
        ("curve", {"key": "server.key", "clients": [keygen(folder, "server")[0]]}, "with CURVE"),
    ]:
        config[f"{section}.{key}"] = value
        assert shown in succeeds("check", config.write())
        del config[f"{section}.{key}"]


@pytest.mark.parametrize("section", LINKS)
def test_loopback_and_sockets_that_connect_need_nothing(config, section):
    for host, bind in [("127.0.0.2", True), ("[::ffff:127.0.0.1]", True), ("lo", True), ("192.0.2.1", False)]:
        config.update({f"{section}.zmq": f"tcp://{host}:5555", f"{section}.bind": bind})
        assert "anybody" not in succeeds("check", config.write())


@pytest.mark.parametrize("section", LINKS)
def test_keys_that_have_no_effect_or_cannot_work_are_refused(config, folder, section):
    curve = {"key": "server.key", "clients": [keygen(folder, "server")[0]]}
    public, allow = {"zmq": "tcp://*:5555", "bind": True}, ["192.0.2.1"]
    places = [{"zmq": "tcp://192.0.2.1:5555", "bind": False}, {"shm": "stream"}]
    keys = {"allow": allow, "insecure": True, "curve": curve}
    cases = [(place | {key: value}, key) for place in places for key, value in keys.items()]
    cases += [
        ({"zmq": "ipc://a.sock", "bind": True, "allow": allow}, "allow"),
        (public | {"curve": curve, "direct": True}, "direct"),
        (public | {"curve": {"key": "server.key"}}, "curve.clients"),
    ]
    config.remove(section)
    for link, key in cases:
        config[section] = link
        assert f": {section}.{key}: found " in refusal("check", config.write()), link


@pytest.mark.parametrize("endpoint", ["ipc://control.sock", "tcp://127.0.0.1:5555"])
def test_insecure_where_it_is_not_needed_opens_nothing(config, endpoint):
    config.update({"control.zmq": endpoint, "control.insecure": True})
    assert "anybody" not in succeeds("check", config.write())


@pytest.mark.parametrize("link", LINKS)
def test_every_link_is_direct_by_default_even_to_a_host_name(config, link):
    config.update({f"{link}.zmq": "tcp://localhost:5555", f"{link}.bind": False})
    assert "5555, direct" in succeeds("check", config.write())
    config[f"{link}.direct"] = False
    assert "5555, direct" not in succeeds("check", config.write())


@pytest.mark.parametrize("section", ["control", "telemetry"])
def test_a_list_for_a_socket_that_is_not_there_is_refused(config, section):
    config.remove(f"{section}.zmq")
    config[f"{section}.allow"] = ["192.0.2.1"]
    assert f"{section}.zmq: missing" in refusal("check", config.write())


def test_bad_addresses_are_refused(config):
    config[f"{SINK}.zmq"] = "tcp://*:5555"
    for entries, problem in [
        ([], "no address"),
        (["camera"], "IPv4 or IPv6 address"),
        (["192.0.2"], "IPv4 or IPv6 address"),
        (["192.0.2.1", "192.0.2.1:80"], "IPv4 or IPv6 address"),
        (["192.0.2.0/33"], "0 to 32 bits"),
        (["192.0.2.0/"], "0 to 32 bits"),
        (["192.0.2.0/-1"], "0 to 32 bits"),
        (["2001:db8::/129"], "0 to 128 bits"),
        (["192.0.2.5/28"], "beyond its prefix"),
    ]:
        config[f"{SINK}.allow"] = entries
        error = refusal("check", config.write())
        assert f"{SINK}.allow" in error and problem in error


def test_each_socket_admits_only_its_own_addresses(rig, links):
    addresses = {section: f"127.0.0.{number}" for number, section in enumerate(KINDS, 2)}
    for section, port in free_ports(KINDS).items():
        rig.config.update(
            {f"{section}.zmq": f"tcp://127.0.0.1:{port}", f"{section}.allow": [addresses[section]]}
        )
    rig.start_daemon()
    for section, own in addresses.items():
        for address in [*sorted({"127.0.0.1", *addresses.values()} - {own}), own]:
            endpoint = coming_from(address, rig.config.endpoint(section))
            assert is_admitted(section, endpoint) == (address == own), (section, address)


@pytest.mark.parametrize(
    ("host", "allow", "admitted", "refused"),
    [
        ("127.0.0.1", "127.0.1.8/29", ["127.0.1.8", "127.0.1.15"], ["127.0.1.7", "127.0.1.16", "127.0.0.8"]),
        ("127.0.0.1", "::ffff:127.0.0.2", ["127.0.0.2"], ["127.0.0.3"]),
        ("[::ffff:127.0.0.1]", "127.0.0.2/31", ["127.0.0.3"], ["127.0.0.4"]),
        ("[::ffff:127.0.0.1]", "::/0", [], ["127.0.0.2"]),
        ("[::1]", "::/127", ["[::1]"], []),
        ("[::1]", "::2/127", [], ["[::1]"]),
        ("[::1]", "0.0.0.0/0", [], ["[::1]"]),
    ],
)
def test_networks_and_both_families(rig, links, host, allow, admitted, refused):
    if "::" in host:
        try:
            socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        except OSError:
            pytest.skip("this machine has no IPv6 loopback")
    ports = free_ports([SOURCE, SINK])
    for link, port in ports.items():
        rig.config.update({f"{link}.zmq": f"tcp://{host}:{port}", f"{link}.allow": [allow]})
    rig.start_daemon()
    for link, port in ports.items():
        # A sink is asked for one admission only, since a second might find the first still there.
        for address in refused + admitted[: 1 if link == SINK else None]:
            endpoint = coming_from(address, f"tcp://{'[::1]' if '[' in address else '127.0.0.1'}:{port}")
            assert is_admitted(link, endpoint) == (address in admitted), (link, address)


def test_the_oldest_protocol_is_no_way_round_the_list(rig, links):
    rig.config.update({f"{SOURCE}.zmq": free_tcp_endpoint(), f"{SOURCE}.allow": ["127.0.0.2"]})
    rig.config.remove("offloads")
    rig.start_daemon()
    rig.add_mirror().receive()
    endpoint, frame = rig.config.endpoint(SOURCE), encode(OTHER, frame=1)
    with socket.create_connection(("127.0.0.1", int(endpoint.rpartition(":")[2])), PATIENCE_S) as stranger:
        with suppress(ConnectionError):  # ZMTP 1.0 has no handshake, only an empty identity
            stranger.sendall(b"\1\0\xff" + (len(frame) + 1).to_bytes(8) + b"\0" + frame)
            while stranger.recv(100):
                pass
    with caller(zmq.XPUB, coming_from("127.0.0.2", endpoint)) as camera:
        camera.recv()
        camera.send(encode(FRAME, frame=2))
        assert_close(rig.mirror.receive().values, Reference(rig.config).step(FRAME))


def test_a_loop_runs_over_curve_for_the_listed_keys_alone(rig, folder):
    server = keygen(folder, "server")[0]
    keys = {link: keygen(folder, link) for link in LINKS}
    for link, port in free_ports(LINKS).items():
        rig.config[f"{link}.zmq"] = f"tcp://127.0.0.1:{port}"
        rig.config[f"{link}.curve"] = {"key": "server.key", "clients": [keys[link][0]]}
    rig.config[f"{SOURCE}.allow"] = ["127.0.0.1"]
    assert "direct" not in succeeds("check", rig.config.write())
    rig.start_daemon()
    endpoints = {link: rig.config.endpoint(link) for link in LINKS}
    for link, other in zip(LINKS, LINKS[1:] + LINKS[:1], strict=True):
        assert not is_admitted(link, endpoints[link])
        assert not is_admitted(link, endpoints[link], server, keys[other])
    assert not is_admitted(SOURCE, coming_from("127.0.0.2", endpoints[SOURCE]), server, keys[SOURCE])

    with ExitStack() as stack:
        camera, mirror, offload = (
            stack.enter_context(caller(KINDS[link], endpoints[link], server, keys[link])) for link in LINKS
        )
        assert offload is not None
        rig.daemon.wait_log("closed")
        assert list(decode(mirror.recv())[1]) == OFFSET
        assert not is_admitted(SINK, endpoints[SINK], server, keys[SINK])  # a key gives no second place
        camera.recv()
        camera.send(encode(FRAME, frame=1))
        assert_close(decode(mirror.recv())[1], Reference(rig.config).step(FRAME))
