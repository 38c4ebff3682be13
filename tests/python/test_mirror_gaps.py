"""Mirror, against a stand-in for the daemon that loses and garbles commands to order."""

import numpy as np
import pytest
import zmq

import aortc
from aortc.slew import step_towards
from support.messages import encode
from support.peers import Peer
from support.program import PATIENCE_S


@pytest.fixture
def sink(folder):
    peer = Peer(zmq.PUSH, f"ipc://{folder}/dm", bind=True)
    yield peer.socket
    peer.close()


def test_a_gap_is_crossed_in_steps_on_a_straight_line(folder, sink):
    with aortc.Mirror(f"ipc://{folder}/dm", pattern="pull", step=[0.25, 1]) as mirror:
        sink.send(encode(np.float32([0, 0]), sequence=7, frame=7))
        assert not mirror.receive(PATIENCE_S).limited
        sink.send(encode(np.float32([1, -0.5]), sequence=12, frame=12))
        commands = [mirror.receive(PATIENCE_S) for _ in range(4)]
        assert [command.values.tolist() for command in commands] == [[n / 4, -n / 8] for n in (1, 2, 3, 4)]
        assert [command.limited for command in commands] == [True, True, True, False]
        assert [command.header.own_clock for command in commands] == [False, True, True, True]
        assert mirror.gaps == 1


def test_a_newer_command_takes_over_at_once_while_steps_wait_for_their_time(folder, sink):
    with aortc.Mirror(f"ipc://{folder}/dm", pattern="pull", step=0.25, position=0, rate_hz=0.001) as mirror:
        sink.send(encode(np.float32([1, 1]), sequence=1))
        mirror.receive(PATIENCE_S).values[:] = 9  # a driver may convert them in place
        with pytest.raises(aortc.Timeout):
            mirror.receive(0.02)
        sink.send(encode(np.float32([-1, 0.25]), sequence=2))
        assert mirror.receive(PATIENCE_S).values.tolist() == [0, 0.25]
        assert mirror.gaps == 0


@pytest.mark.parametrize(
    ("message", "words"),
    [
        (encode(np.float32([0, np.nan])), "not finite"),
        (encode(np.float32([0, 0, 0])), r"shape \(3,\), expected \(2,\)"),
        (encode(np.float32([0, 0]))[:-1], "found 7 bytes of values"),
        (encode(np.float32([0, 0]), dtype=2), "found dtype 2"),
        (np.float32([0, 0]).tobytes(), "expected a 64-byte AOR1 header"),
    ],
    ids=["nan", "size", "cut", "dtype", "bare"],
)
def test_a_bad_command_is_refused_and_leaves_the_position(folder, sink, message, words):
    with aortc.Mirror(f"ipc://{folder}/dm", pattern="pull", step=0.25, position=[1, 1]) as mirror:
        sink.send(message)
        sink.send(encode(np.float32([0, 0])))
        with pytest.raises(aortc.ProtocolError, match=words):
            mirror.receive(PATIENCE_S)
        assert mirror.receive(PATIENCE_S).values.tolist() == [0.75, 0.75]


@pytest.mark.parametrize(("dtype", "stroke"), [(np.float32, 1), (np.uint8, 255), (np.uint32, 2**32 - 1)])
def test_rounding_never_breaks_the_step_or_leaves_the_span(dtype, stroke):
    rng = np.random.default_rng(0)
    for _ in range(100):
        position, target = rng.uniform(0, stroke, (2, 50)).astype(dtype)
        step = rng.uniform(0.02, 0.2, 50) * stroke
        path = [position]
        while path[-1] is not target:
            path.append(step_towards(path[-1], target, step))
            assert len(path) < 100 and path[-1].dtype == dtype
        assert (np.abs(np.diff(np.float64(path), axis=0)) <= step).all()
        assert (np.minimum(position, target) <= path).all() and (np.maximum(position, target) >= path).all()
