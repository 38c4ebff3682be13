"""A direct link says why it refused a peer."""

import os
import socket
import struct
from contextlib import closing

import pytest
import zmq

from support import zmtp
from support.rig import free_tcp_endpoint
from support.zmtp import RawPeer

SOURCE, SINK = "sensors.wfs.source", "mirrors.dm.sink"
each_link = pytest.mark.parametrize(
    ("link", "name", "kind"), [(SOURCE, "wfs", b"PUB"), (SINK, "dm", b"SUB")], ids=["source", "sink"]
)


@pytest.fixture(autouse=True)
def bound_source(config):
    config[f"{SOURCE}.bind"] = True


@each_link
def test_each_cause_is_logged_once_and_a_peers_text_stays_text(rig, link, name, kind):
    rig.start_daemon()
    rig.add_telemetry()
    welcome = zmtp.greeting() + zmtp.ready(kind)
    offences = {
        "protocol": (b"GET /{}\n\x1b[2J", r"found 'GET /{}\n\x1b[2J', expected a ZMTP 3 greeting"),
        "mechanism": (zmtp.greeting(mechanism=b"A\nB"), r"found the mechanism 'A\nB', expected NULL"),
        "socket_type": (
            zmtp.greeting() + zmtp.ready(b"\xff" + 999 * b"Q"),
            rf"type '\xff{47 * 'Q'}', expected",
        ),
        "too_large": (
            welcome + struct.pack(">BQ", zmtp.LONG, 2**40),
            f"a message of {2**40} bytes, expected",
        ),
        "peer_error": (zmtp.greeting() + zmtp.command(b"ERROR", b"\x03400"), "with the error '400'"),
    }
    for cause, (data, text) in offences.items():
        for _ in range(3):
            with closing(RawPeer.connect(rig.config.endpoint(link))) as peer:
                peer.send(data)
                peer.wait_dropped()
        event = rig.telemetry.event(kind="no_link")
        assert (event["cause"], event["source"], event["severity"]) == (cause, name, "warning")
        assert f"process {os.getpid()} " in event["message"] and text in event["message"]
        rig.daemon.wait_log(event["message"])


@each_link
@pytest.mark.parametrize("bind", [True, False], ids=["bind", "connect"])
@pytest.mark.parametrize("cause", ["socket_type", "mechanism"])
def test_a_stock_peer_that_does_not_match_is_logged(rig, link, name, kind, bind, cause):
    endpoint = free_tcp_endpoint()
    rig.config.update({f"{link}.zmq": endpoint, f"{link}.bind": bind})
    rig.start_daemon()
    rig.add_telemetry()
    with zmq.Context.instance().socket(
        zmq.PUSH if cause == "socket_type" else getattr(zmq, kind.decode())
    ) as peer:
        peer.linger = 0
        if cause == "mechanism":
            peer.plain_username, peer.plain_password = b"user", b"word"
        (peer.connect if bind else peer.bind)(endpoint)
        event = rig.telemetry.event(kind="no_link")
    assert (event["cause"], event["source"]) == (cause, name)
    if cause == "mechanism":
        assert "found the mechanism 'PLAIN'" in event["message"]
    elif bind:
        assert "127.0.0.1 was refused: found the socket type 'PUSH'" in event["message"]


def test_an_address_that_is_not_allowed_is_logged(rig):
    endpoint = free_tcp_endpoint()
    rig.config.update({f"{SOURCE}.zmq": endpoint, f"{SOURCE}.allow": ["127.0.0.1"]})
    rig.start_daemon()
    with socket.create_connection(
        ("127.0.0.1", int(endpoint.rpartition(":")[2])), source_address=("127.0.0.3", 0)
    ):
        rig.daemon.wait_log("source: 127.0.0.3 was refused: its address is not in allow")
