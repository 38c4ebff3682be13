"""A sink serves one peer at a time. Each test looks at what the peers received."""

import subprocess
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import numpy as np
import pytest
import zmq

from support import zmtp
from support.config import ACTUATORS, OFFSET, SLOPES, Config, random_frames
from support.control import controlled_rig
from support.messages import CLOSED, decode
from support.namespaces import call_isolated
from support.peers import Peer
from support.program import PATIENCE_S, eventually
from support.reference import Reference, assert_close
from support.rig import Rig, free_tcp_endpoint
from support.zmtp import RawPeer

rig = pytest.fixture(controlled_rig, name="rig")
pytestmark = pytest.mark.usefixtures("links")

SINK = "mirrors.dm.sink"
FRAME = random_frames(1)[0]
KINDS = {"pub": zmq.SUB, "push": zmq.PULL}


class Latecomer(Peer):
    """A stock peer, which counts its connections' ends."""

    def __init__(self, config, link=SINK):
        kind = KINDS[config.get(f"{link}.pattern", "pub")]
        super().__init__(kind, config.endpoint(link), bind=False)
        self.monitor = self.socket.get_monitor_socket(zmq.EVENT_DISCONNECTED)

    def is_turned_away(self):
        """Waits to be hung up on or to be sent something."""
        ready, _, _ = zmq.select([self.socket, self.monitor], [], [], PATIENCE_S)
        return ready == [self.monitor]

    def close(self):
        if not self.socket.closed:
            self.socket.disable_monitor()
            self.monitor.close()
        super().close()


@pytest.mark.parametrize("scheme", ["ipc", "tcp"])
@pytest.mark.parametrize("pattern", KINDS)
def test_the_first_peer_gets_every_command_and_a_second_none_until_the_first_has_gone(rig, pattern, scheme):
    rig.config[f"{SINK}.pattern"] = pattern
    if scheme == "tcp":
        rig.config[f"{SINK}.zmq"] = free_tcp_endpoint()
    rig.start()
    reference = Reference(rig.config)
    with closing(Latecomer(rig.config)) as second:
        assert second.is_turned_away()
        assert rig.telemetry.event(kind="peer_turned_away")["source"] == "dm"
        for frame in random_frames(20):
            assert_close(rig.step(frame).values, reference.step(frame))
        sequences = [command.header.sequence for command in rig.mirror.history]
        assert sequences == list(range(sequences[0], sequences[0] + 21))
        assert not second.socket.poll(0)
        assert rig.control.status()["state"] == "closed"

        rig.mirror.close()
        rig.telemetry.event(kind="mirror_detached")
        # Polling lets a SUB repeat its subscription on the new connection.
        eventually(
            lambda: second.socket.poll(0) or rig.control.status()["attached"], "the second peer's turn"
        )


@pytest.mark.parametrize("second_peer", ["leaves", "stays"])
def test_a_driver_that_pauses_after_a_second_subscriber_came_is_given_no_jump(rig, second_peer):
    actuators, step = 2000 * ACTUATORS, 2.0**-12
    rig.config.remove("mirrors.dm.offset")
    rig.config.update(
        {
            "mirrors.dm.actuators": actuators,
            "mirrors.dm.limits.step": step,
            "reconstructor.matrix": np.full((actuators, SLOPES), 1.0),
            "sensors.wfs.reference": 1,
            "safety.slow_mirror_s": "none",
        }
    )
    rig.start_daemon()
    control, frames = rig.add_control(), random_frames(400)
    rig.add_camera().wait_subscribed()
    with closing(Peer(zmq.SUB, rig.config.endpoint(SINK), bind=False, queue=1)) as driver:
        received = [decode(next(driver.incoming("the greeting"))[0])[1][0]]
        with closing(Latecomer(rig.config)) as second:
            second.is_turned_away()
            if second_peer == "leaves":
                second.close()
            for count, frame in enumerate(frames, 1):  # far more than the link holds
                rig.camera.send(frame)
                eventually(lambda count=count: control.status()["frames"]["processed"] >= count, "the frame")
            while len(received) < len(frames):
                if not driver.socket.poll(0):
                    rig.camera.send(frames[len(received)])
                received.append(decode(next(driver.incoming("a command"))[0])[1][0])
        assert np.abs(np.diff(received)).max() == step
        assert control.status()["commands_dropped"] > 0


def test_an_offload_has_one_peer_too(rig, links):
    link = "offloads.slow.to"
    rig.config.update(
        {
            "offloads.slow.from": "dm",
            f"{link}.zmq": "ipc://slow.sock",
            f"{link}.pattern": "push",
            f"{link}.direct": links == "direct",
            "offloads.slow.matrix": np.ones((1, ACTUATORS)),
            "offloads.slow.gain": 0.1,
            "offloads.slow.interval_s": 0.005,
            "offloads.slow.output": "increment",
        }
    )
    rig.start()
    with closing(Peer(zmq.PULL, rig.config.endpoint(link), bind=False)) as first:
        rig.telemetry.event(kind="offload_attached")
        with closing(Latecomer(rig.config, link)) as second:
            for frame in random_frames(7):
                rig.step(frame)
            assert second.is_turned_away()
            assert rig.telemetry.event(kind="peer_turned_away")["source"] == "slow"
            assert [decode(next(first.incoming("a move"))[0])[0].frame for _ in range(7)] == [*range(1, 8)]


@pytest.mark.parametrize(
    ("pattern", "said"),
    [
        ("pub", b""),
        ("pub", zmtp.greeting() + zmtp.ready(b"SUB")),
        ("push", b""),
        ("push", zmtp.greeting()),
    ],
    ids=["pub-mute", "pub-unsubscribed", "push-mute", "push-unready"],
)
def test_connections_that_never_attach_do_not_lock_the_driver_out(rig, pattern, said):
    rig.config[f"{SINK}.pattern"] = pattern
    rig.start_daemon()
    rig.add_camera().wait_subscribed()
    with ExitStack() as strangers:
        for _ in range(10):
            stranger = strangers.enter_context(closing(RawPeer.connect(rig.config.endpoint(SINK))))
            with suppress(ConnectionError):  # it may have been hung up on already
                stranger.socket.sendall(said)
        assert list(rig.add_mirror().receive().values) == OFFSET
        assert rig.step(FRAME).header.state == CLOSED


def lose_the_network(folder, direct, commands_flow):
    """Runs in a network namespace of its own, and prints the seconds until the driver is given up."""
    config = Config(Path(folder))
    config.set_direct(direct)
    config[f"{SINK}.zmq"] = free_tcp_endpoint()
    with Rig(config) as rig:
        rig.start()
        subprocess.run(["ip", "link", "set", "lo", "down"], check=True)
        start_s = time.monotonic()
        if commands_flow:
            rig.camera.send(FRAME)
        rig.telemetry.event(kind="mirror_detached")
        print(time.monotonic() - start_s)
        rig.daemon.kill()


@pytest.mark.parametrize("commands_flow", [False, True], ids=["idle", "sending"])
def test_a_driver_whose_machine_vanishes_is_given_up_within_seconds(folder, links, commands_flow):
    printed = call_isolated(lose_the_network, f"{str(folder)!r}, {links == 'direct'}, {commands_flow}")
    assert float(printed.splitlines()[0]) < 10
