"""What is particular to direct links. The `links` fixture runs the common contract over them."""

import re
import socket
import struct
import time
from contextlib import ExitStack, closing

import numpy as np
import pytest
import zmq
from zmq.utils.monitor import recv_monitor_message

from support import zmtp
from support.config import ACTUATORS, HEIGHT, OFFSET, SLOPES, random_frames
from support.control import controlled_rig
from support.messages import CLOSED, decode, encode
from support.peers import Camera, Peer
from support.program import PATIENCE_S, aortc, eventually, refusal
from support.reference import Reference, assert_close
from support.rig import free_tcp_endpoint
from support.zmtp import RawPeer

rig = pytest.fixture(controlled_rig, name="rig")

SOURCE, SINK = "sensors.wfs.source", "mirrors.dm.sink"
FRAME, OTHER, THIRD = random_frames(3)
MOST_PEERS = 8


@pytest.fixture(autouse=True)
def direct_links(config):
    config.set_direct()
    config[f"{SOURCE}.bind"] = True


@pytest.fixture
def raw(config):
    """Connects a plain socket to a link, and shakes hands if given a socket type."""
    with ExitStack() as peers:

        def connect(link, kind=None, minor=1):
            peer = peers.enter_context(closing(RawPeer.connect(config.endpoint(link))))
            if kind:
                peer.shake_hands(kind, minor)
            return peer

        yield connect


def assert_loop_works(rig):
    command = rig.step(FRAME)
    assert command.header.state == CLOSED
    assert_close(command.values, Reference(rig.config).step(FRAME))


def set_links(config, patterns, bind, scheme):
    for link, pattern in zip((SOURCE, SINK), patterns, strict=True):
        config.update({f"{link}.pattern": pattern, f"{link}.bind": bind})
        if scheme == "tcp":
            config[f"{link}.zmq"] = free_tcp_endpoint()


@pytest.mark.parametrize("scheme", ["ipc", "tcp"])
@pytest.mark.parametrize("bind", [True, False], ids=["bind", "connect"])
@pytest.mark.parametrize("patterns", [("sub", "pub"), ("pull", "push")], ids="-".join)
def test_stock_peers_come_back_and_so_does_the_daemon(rig, patterns, bind, scheme):
    set_links(rig.config, patterns, bind, scheme)
    rig.start()
    rig.step(OTHER)
    rig.camera.close()
    rig.mirror.close()
    rig.telemetry.event(kind="mirror_detached")
    rig.add_camera().wait_subscribed()
    last = rig.mirror.history[-1].values
    rig.add_mirror()
    # Polling lets a SUB that binds send its subscription.
    eventually(lambda: rig.mirror.socket.poll(0) or rig.control.status()["attached"], "the new mirror")
    rig.control.do("flatten", {"from": last.tolist()})
    rig.mirror.ramp_to(OFFSET)
    rig.control.do("close")
    assert_loop_works(rig)
    rig.stop()
    rig.restart()
    rig.control.await_status(state="closed", settled=True)
    assert_loop_works(rig)


@pytest.mark.parametrize(
    ("host", "reached_as", "bind"),
    [
        ("lo", "127.0.0.1", True),
        ("localhost", "127.0.0.1", True),
        ("localhost", "127.0.0.1", False),
        ("[::1]", "[::1]", True),
        ("[::1]", "[::1]", False),
    ],
)
def test_forms_of_a_tcp_host(rig, host, reached_as, bind):
    if "::" in host:
        try:
            socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        except OSError:
            pytest.skip("this machine has no IPv6 loopback")
    port = free_tcp_endpoint().rpartition(":")[2]
    rig.config.update({f"{SINK}.zmq": f"tcp://{host}:{port}", f"{SINK}.bind": bind})
    rig.start_daemon()
    with closing(Peer(zmq.SUB, f"tcp://{reached_as}:{port}", bind=not bind)) as mirror:
        assert list(decode(next(mirror.incoming("the greeting"))[0])[1]) == OFFSET


def test_a_host_with_no_address_is_refused(config):
    config.update({f"{SINK}.zmq": "tcp://nowhere0:5555", f"{SINK}.allow": ["127.0.0.1"]})
    line = refusal("run", config.write())
    assert re.search(rf"loop\.yaml:\d+: {SINK}\.zmq: found no address for nowhere0.*expected", line)


@pytest.mark.parametrize(("link", "kind"), [(SOURCE, zmq.PUB), (SINK, zmq.SUB)], ids=["camera", "mirror"])
def test_stock_heartbeats_keep_a_connection(rig, link, kind):
    rig.start_daemon()
    rig.add_telemetry()
    with zmq.Context.instance().socket(kind) as peer, peer.get_monitor_socket() as monitor:
        peer.linger, peer.heartbeat_ivl, peer.heartbeat_timeout = 0, 10, 1000
        monitor.rcvtimeo = PATIENCE_S * 1000
        peer.connect(rig.config.endpoint(link))
        while recv_monitor_message(monitor)["event"] != zmq.EVENT_HANDSHAKE_SUCCEEDED:
            pass
        rig.telemetry.status_after(1.3)
        assert not monitor.poll(0)
        peer.disable_monitor()


def test_a_ping_is_echoed_even_between_two_parts(rig, raw):
    rig.start()
    camera, frame = raw(SOURCE, b"PUB"), encode(FRAME, frame=1)
    assert camera.receive() == zmtp.command(b"SUBSCRIBE")
    camera.send(zmtp.part(frame[:64], zmtp.MORE) + zmtp.ping(b"sixteen bytes..."))
    assert camera.receive() == zmtp.command(b"PONG", b"sixteen bytes...")
    camera.send(zmtp.command(b"UNKNOWN", b"is ignored") + zmtp.part(frame[64:]))
    assert_close(rig.mirror.answer_to(1).values, Reference(rig.config).step(FRAME))


def test_a_mirror_that_outlives_its_heartbeat_is_lost(rig, raw):
    rig.start_daemon()
    rig.add_telemetry()
    mirror = raw(SINK, b"SUB")
    mirror.send(zmtp.command(b"SUBSCRIBE"))
    mirror.receive()
    mirror.send(zmtp.ping(time_to_live_ds=1))
    mirror.wait_dropped()
    assert rig.telemetry.event(kind="state", state="fault")["cause"] == "mirror_lost"


@pytest.mark.parametrize("minor", [0, 1])
def test_subscriptions_in_the_form_of_each_version(rig, raw, minor):
    def subscription(topic, wanted=True):
        if minor == 0:
            return zmtp.part(bytes([wanted]) + topic)
        return zmtp.command(b"SUBSCRIBE" if wanted else b"CANCEL", topic)

    rig.start_daemon()
    control, camera, mirror = rig.add_control(), raw(SOURCE), raw(SINK)
    assert camera.shake_hands(b"PUB", minor) == zmtp.ready(b"SUB")
    assert camera.receive() == subscription(b"")
    assert mirror.shake_hands(b"SUB", minor) == zmtp.ready(b"PUB")

    def change(notices):
        """Returns how many commands that brought. The second ping leaves after them."""
        commands = 0
        for data in (notices + zmtp.ping(), zmtp.ping()):
            mirror.send(data)
            while not mirror.receive_body()[0]:
                commands += 1
        return commands

    assert change(subscription(b"other")) == 0
    assert not control.status()["attached"]
    mirror.send(subscription(b"AOR1"))
    assert list(decode(mirror.receive_body()[1])[1]) == OFFSET
    assert change(subscription(b"") + subscription(b"AOR1", False)) == 0
    assert control.status()["attached"]
    mirror.send(subscription(b"", False))
    mirror.wait_dropped()
    assert control.await_status(attached=False)["cause"] == "mirror_lost"


def test_a_conversation_byte_by_byte(rig, raw):
    rig.start()
    whole, top, bottom = encode(FRAME, frame=1), encode(OTHER, (0, 2), frame=2), (2, HEIGHT)
    stream = zmtp.greeting() + zmtp.ready(b"XPUB", key=b"socket-TYPE") + zmtp.message(whole[:64], whole[64:])
    stream += zmtp.part(top, zmtp.LONG) + zmtp.ping() + zmtp.message(encode(OTHER, bottom, frame=2))
    camera, reference = raw(SOURCE), Reference(rig.config)
    for byte in stream:
        camera.send(bytes([byte]))
    assert_close(rig.mirror.answer_to(1).values, reference.step(FRAME))
    assert_close(rig.mirror.answer_to(2).values, reference.step(OTHER))


def offences(kind):
    hello = zmtp.greeting()
    welcome = hello + zmtp.ready(kind)
    return {
        "another protocol": b"GET / HTTP/1.1\r\n",
        "version 1": b"\xff" + bytes(9),
        "version 2": zmtp.greeting(major=1)[:11],
        "another mechanism": zmtp.greeting(mechanism=b"CURVE") + zmtp.ready(kind),
        "wrong socket type": hello + zmtp.ready(b"REQ"),
        "no socket type": hello + zmtp.ready(kind, key=b"Identity"),
        "property beyond its command": hello
        + zmtp.command(b"READY", b"\x0bSocket-Type\xff\xff\xff\xff" + kind),
        "message before READY": hello + zmtp.message(encode(OTHER)),
        "error": welcome + zmtp.command(b"ERROR", b"\x02no"),
        "reserved flag": welcome + b"\x08\x00",
        "empty command": welcome + zmtp.part(b"", zmtp.COMMAND),
        "short ping": welcome + zmtp.command(b"PING", b"\0"),
        "oversize command": welcome + struct.pack(">BQ", zmtp.COMMAND | zmtp.LONG, 4097),
        "oversize part": welcome + struct.pack(">BQ", zmtp.LONG, 2**64 - 1),
    }


@pytest.mark.parametrize(("link", "kind"), [(SOURCE, b"PUB"), (SINK, b"SUB")], ids=["source", "sink"])
def test_a_peer_that_breaks_the_protocol_is_dropped_without_harm(rig, raw, link, kind):
    rig.start_daemon()
    rig.control = rig.add_control()
    witness = raw(link, kind)
    for name, data in offences(kind).items():
        peer = raw(link)
        peer.send(data)
        witness.send(zmtp.ping())
        while witness.receive() != zmtp.command(b"PONG"):
            pass
        assert peer.is_dropped(), name  # by now, and so not for taking too long
    rig.add_camera().wait_subscribed()
    rig.add_mirror().receive()
    assert_loop_works(rig)
    assert rig.control.status()["frames"]["rejected"] == 0


def test_handshakes_that_never_finish_are_given_up(rig, raw):
    rig.config[f"{SOURCE}.bind"] = False
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(rig.config.endpoint(SOURCE).removeprefix("ipc://"))
        listener.listen()
        listener.settimeout(PATIENCE_S)
        rig.start_daemon()
        stranger = raw(SINK)
        stranger.send(zmtp.greeting())
        with closing(RawPeer(listener.accept()[0])) as mute:
            mute.wait_dropped()
        stranger.wait_dropped()
        rig.daemon.wait_log("did not finish its handshake in 5 s")
        with closing(RawPeer(listener.accept()[0])) as camera:
            assert camera.shake_hands(b"PUB") == zmtp.ready(b"SUB")


def test_a_peer_beyond_the_cap_is_turned_away(rig, raw):
    rig.start()
    cameras = [raw(SOURCE, b"PUB") for _ in range(MOST_PEERS - 1)]
    assert raw(SOURCE).socket.recv(1) == b""
    assert "found 8 peers" in rig.telemetry.event(kind="no_link", cause="too_many")["message"]
    assert_loop_works(rig)
    cameras[0].close()
    eventually(lambda: raw(SOURCE).socket.recv(1), "a free place")


def test_peers_stuck_in_a_message_give_up_their_places(rig, raw):
    rig.start_daemon()
    rig.add_mirror().receive()
    for _ in range(MOST_PEERS):
        raw(SOURCE, b"PUB").send(zmtp.message(encode(OTHER))[:300])
    rig.add_camera().wait_subscribed()
    assert_loop_works(rig)


def test_a_camera_that_pauses_in_a_frame_holds_up_no_other_and_loses_nothing(rig, raw):
    rig.start()
    camera, reference, wire = raw(SOURCE, b"PUB"), Reference(rig.config), zmtp.message(encode(OTHER, frame=2))
    camera.send(wire[:400])
    assert_close(rig.step(FRAME).values, reference.step(FRAME))
    camera.send(wire[400:])
    assert_close(rig.mirror.answer_to(2).values, reference.step(OTHER))


@pytest.mark.parametrize("span", [None, (2, 9), (7, HEIGHT)], ids=["whole", "overlapping", "next"])
@pytest.mark.parametrize("ending", ["leaves", "stays"])
def test_half_a_message_mixes_with_no_frame_in_slices(rig, raw, span, ending):
    rig.start()
    camera, intruder = raw(SOURCE, b"PUB"), raw(SOURCE, b"PUB")
    wire = zmtp.message(encode(OTHER, span, frame=1))
    camera.send(zmtp.message(encode(FRAME, (0, 5), frame=1)))
    intruder.send(wire[:-200])
    camera.send(zmtp.message(encode(FRAME, (5, 11), frame=1)))
    intruder.send(wire[-200:-1])
    if ending == "leaves":
        intruder.close()
    camera.send(zmtp.message(encode(FRAME, (11, HEIGHT), frame=1)))
    assert_close(rig.mirror.answer_to(1).values, Reference(rig.config).step(FRAME))


def test_half_a_frame_outlasts_the_engine_that_it_began_in(rig, raw):
    rig.config["start"] = "open"
    rig.start()
    signed = FRAME.astype(np.int16)
    camera, wire = raw(SOURCE, b"PUB"), zmtp.message(encode(signed, frame=1))
    camera.send(wire[:400])
    for dtype in ["float32", "uint16", "uint8", "int16"]:  # each is a new engine, in the memory of older ones
        rig.change({"sensors.wfs.frame.dtype": dtype})
    rig.control.do("close")
    camera.send(wire[400:])
    assert_close(rig.mirror.answer_to(1).values, Reference(rig.config).step(signed))


def test_reuse_never_repeats_a_frame_that_the_next_has_begun_to_replace(rig, raw):
    matrix = rig.config["reconstructor.matrix"]
    rig.config.add("sensors.tt", like="sensors.wfs", sync="async", max_age_s=600)
    rig.config.update({"reconstructor.matrix": np.hstack([0 * matrix, matrix]), "controller.leak": 1})
    rig.config["mirrors.dm.limits.step"] = "none"
    rig.start()
    camera, wire = raw("sensors.tt.source", b"PUB"), zmtp.message(encode(THIRD, frame=2))
    camera.send(zmtp.message(encode(OTHER, frame=1)))
    rig.step(FRAME)
    camera.send(wire[:300])
    rig.change({"sensors.tt.reuse": True})
    assert_close(rig.step(FRAME).values, OFFSET)
    camera.send(wire[300:])
    rig.config["reconstructor.matrix"] = matrix
    for _ in range(2):
        assert_close(rig.step(FRAME).values, Reference(rig.config).step(THIRD))


LARGE_SIDE = 600


def start_with_large_frames(rig, count):
    """Returns that many frames, each larger than an ipc socket."""
    matrix = np.random.default_rng(6).normal(0, 0.01, (4000, 2 * 20 * 20)).astype(np.float32)
    rig.config.remove("mirrors.dm.offset")
    rig.config.update(
        {
            "sensors.wfs.frame.width": LARGE_SIDE,
            "sensors.wfs.frame.height": LARGE_SIDE,
            "sensors.wfs.subapertures": {"grid": [20, 20], "pitch": 30, "size": 4},
            "reconstructor.matrix": matrix,
            "mirrors.dm.actuators": len(matrix),
        }
    )
    rig.start()
    return np.random.default_rng(8).integers(1, 250, (count, LARGE_SIDE, LARGE_SIDE), np.uint16)


def skipped_of(rig, frames):
    """Checks every command up to that for the last frame."""
    rig.mirror.answer_to(len(frames) - 1)
    reference, commands = Reference(rig.config), rig.mirror.history[1:]
    for command in commands:
        assert_close(command.values, reference.step(frames[command.header.frame]))
    assert rig.telemetry.counted(len(frames))["frames"]["skipped"] == len(frames) - len(commands)
    return len(frames) - len(commands)


@pytest.mark.parametrize("scheme", ["ipc", "tcp"])
def test_no_frame_of_a_backlog_of_large_ones_is_mixed_with_the_next(rig, scheme):
    set_links(rig.config, ("sub", "pub"), True, scheme)
    frames = start_with_large_frames(rig, 60)
    for message in [encode(frame, frame=number) for number, frame in enumerate(frames)]:
        rig.camera.socket.send(message, copy=False)
    skipped_of(rig, frames)


def test_the_loop_catches_up_on_slices_that_queue_at_the_camera(rig, raw):
    frames = start_with_large_frames(rig, 30)
    spans = [(row, row + 100) for row in range(0, LARGE_SIDE, 100)]
    # Each frame seems a second older than the last, as if the loop were far too slow.
    stamps_ns = time.time_ns() - np.arange(len(frames)) * 10**9
    slices = [
        zmtp.message(encode(frame, span, frame=number, time_ns=stamps_ns[number]))
        for number, frame in enumerate(frames)
        for span in spans
    ]
    # In one write, the socket runs dry only within a slice, however busy the machine is.
    raw(SOURCE, b"PUB").send(b"".join(slices))
    assert skipped_of(rig, frames) > 0


def test_a_camera_may_hang_up_right_after_its_frame(rig):
    rig.config[f"{SOURCE}.pattern"] = "pull"
    rig.start()
    with closing(Camera(rig.config)) as camera:
        camera.socket.linger = PATIENCE_S * 1000
        camera.send(FRAME)
    assert_close(rig.mirror.answer_to(1).values, Reference(rig.config).step(FRAME))


def test_commands_and_pongs_stay_whole_for_a_mirror_that_stalls(rig, raw):
    actuators = 2000 * ACTUATORS
    rig.config.remove("mirrors.dm.offset")
    rig.config.update(
        {"mirrors.dm.actuators": actuators, "reconstructor.matrix": np.full((actuators, SLOPES), 0.01)}
    )
    rig.start_daemon()
    control, mirror = rig.add_control(), raw(SINK, b"SUB")
    rig.add_camera().wait_subscribed()
    mirror.send(zmtp.command(b"SUBSCRIBE"))
    control.await_status(state="closed")

    def stalled():
        rig.camera.send(FRAME)
        mirror.send(zmtp.ping(b"alive"))
        return control.status()["commands_dropped"]

    eventually(stalled, "a dropped command")
    sequences, pongs = [], 0
    while len(sequences) < 2 or sequences[-1] == sequences[-2] + 1:  # up to the repeat of the dropped one
        is_command, body = mirror.receive_body()
        if is_command:
            assert body == b"\x04PONGalive"
            pongs += 1
        else:
            header, values = decode(body)
            assert np.ptp(values) == 0
            sequences.append(header.sequence)
    assert len(sequences) > 128 and pongs > 0


def test_sim_plays_the_peers_of_direct_links(rig):
    rig.config["start"] = "open"
    rig.start_daemon()
    result = aortc("sim", rig.config.write(), "--frames", "20")
    assert (result.returncode, "20 frames" in result.stdout) == (0, True), result
