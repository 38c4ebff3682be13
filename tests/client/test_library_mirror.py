"""libaortc's mirror over ZeroMQ, against a stand-in for the daemon in plain pyzmq."""

import itertools
import time
from contextlib import ExitStack, closing

import numpy as np
import pytest
import zmq
from astropy.io import fits

from support.command_socket import RUN, CommandSocket
from support.library import BIND, NO_HEADER, PUSH_PULL, SPIN, Mirror, Refused, format_of
from support.messages import encode
from support.peers import Peer
from support.program import PATIENCE_S, eventually
from support.reference import assert_close
from support.rig import free_tcp_endpoint

STEP = 0.1
TIP_TILT = {"format": format_of("float32", 2), "min": -1, "max": 1, "step": STEP}
ZERO = np.zeros(2, np.float32)


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def next_report(mirror, daemon):
    """The mirror reports only while it is called."""

    def reported():
        assert mirror.poll(0.002) is None
        return daemon.waiting_report()

    return eventually(reported, "a report")


@pytest.fixture
def connect(stack, folder):
    def connect(where=None, **options):
        daemon = stack.enter_context(closing(CommandSocket(f"ipc://{folder}/dm.sock")))
        mirror = stack.enter_context(Mirror(where or f"ipc://{folder}/dm.sock", **options))
        next_report(mirror, daemon)
        return mirror, daemon

    return connect


@pytest.mark.parametrize("flags", [0, SPIN, BIND], ids=["asleep", "spinning", "bound to tcp"])
def test_it_reports_its_shape_and_each_command_once_applied(stack, folder, flags):
    endpoint = free_tcp_endpoint() if flags == BIND else f"ipc://{folder}/dm.sock"
    mirror = stack.enter_context(Mirror(endpoint, position=np.float32([0.5, 0]), flags=flags, **TIP_TILT))
    with closing(CommandSocket(endpoint, bind=flags != BIND)) as daemon:
        header, shape = next_report(mirror, daemon)
        assert (header.run, header.sequence, header.time_ns, shape.tolist()) == (0, 0, 0, [0.5, 0])

        daemon.send([0.5625, 0], sequence=3, time_ns=55, generation=4, state=1)
        values, command = mirror.receive()
        assert values.tolist() == [0.5625, 0] and not command.limited and not command.own_clock
        fields = (
            command.frame,
            command.time_ns,
            command.generation,
            command.sequence,
            command.run,
            command.state,
        )
        assert fields == (103, 55, 4, 3, RUN, 1)
        before_ns, before_s = time.time_ns(), time.monotonic()
        mirror.applied()
        header, _ = daemon.report(lambda header: header.sequence != 0)
        assert (header.run, header.sequence, header.frame, header.rows) == (RUN, 3, 103, 0)
        assert before_ns <= header.time_ns <= time.time_ns()

        assert next_report(mirror, daemon).shape.tolist() == [0.5625, 0]
        assert time.monotonic() - before_s >= 0.1
    with closing(CommandSocket(endpoint, bind=flags != BIND)) as daemon:
        header, shape = next_report(mirror, daemon)
        assert (header.run, header.sequence, shape.tolist()) == (RUN, 3, [0.5625, 0])


def test_it_does_not_guess_its_shape_and_takes_the_first_command_as_it_is(connect):
    mirror, daemon = connect(**TIP_TILT)
    assert daemon.history[0].header.rows == next_report(mirror, daemon).header.rows == 0
    daemon.send([0.75, -0.5], sequence=1)
    assert mirror.catch_up().tolist() == [[0.75, -0.5]]
    shapes = (next_report(mirror, daemon).shape.tolist() for _ in itertools.count())
    assert next(filter(None, shapes)) == [0.75, -0.5]


def test_a_distant_command_is_reached_in_steps_along_a_line(connect):
    start, target = np.float32([0.0625, -0.03125]), np.float32([-0.875, 0.4375])
    mirror, daemon = connect(position=start, **TIP_TILT)
    daemon.send(target, sequence=1)
    taken = mirror.catch_up()
    assert_close(taken, [*(start + np.arange(1, 10)[:, None] * STEP * np.array([-1, 0.5])), target])
    assert np.abs(np.diff([start, *taken], axis=0)).max() <= STEP


def test_a_new_daemon_is_told_where_an_unfinished_move_ended(stack, folder):
    endpoint = f"ipc://{folder}/dm.sock"
    mirror = stack.enter_context(Mirror(endpoint, position=ZERO, **TIP_TILT | {"step": 1e-6}))
    with closing(CommandSocket(endpoint)) as daemon:
        next_report(mirror, daemon)
        daemon.send([1, 0], sequence=1)
        reached = mirror.receive().values
    with closing(CommandSocket(endpoint)) as daemon:
        deadline_s = time.monotonic() + PATIENCE_S
        while step := mirror.poll(0.05):
            reached = step.values
            assert time.monotonic() < deadline_s, "the move goes on"
        assert next_report(mirror, daemon).shape.tolist() == reached.tolist() != [1, 0]


def test_bad_commands_are_refused_and_not_reported(connect):
    mirror, daemon = connect(position=ZERO, **TIP_TILT)

    def command(values, **fields):
        return encode(np.float32(values), run=RUN, sequence=9, **fields)

    for problem, *parts in [
        ("malformed", b"AOR"),
        ("malformed", command([0, 0], magic=b"AOR2")),
        ("malformed", command([0, 0]), b"more"),
        ("found 7 bytes", command([0, 0])[:-1]),
        ("found 12 bytes", command([0, 0]) + bytes(4)),
        ("found 2 x 1 int32, expected 2 x 1 float32", command([0, 0], dtype=6)),
        ("found 3 x 1 float32", command([0, 0, 0])),
        ("found nan at index 1", command([0, np.nan])),
        ("found -inf at index 0", command([-np.inf, 0])),
    ]:
        daemon.socket.send_multipart(parts)
        with pytest.raises(Refused, match=problem):
            mirror.receive()
    daemon.send([0.0625, 0], sequence=10)
    assert mirror.catch_up().tolist() == [[0.0625, 0]]
    mirror.applied()
    assert daemon.report(lambda header: header.sequence != 0).header.sequence == 10


def test_a_mirror_outside_its_limits_may_only_come_closer(connect):
    mirror, daemon = connect(position=np.float32([1.5, 0]), **TIP_TILT)
    daemon.send([1.4375, 0], sequence=1)
    assert mirror.catch_up().tolist() == [[1.4375, 0]]
    daemon.send([1.5, 0], sequence=2)
    with pytest.raises(Refused, match=r"found 1\.5 at index 0, expected a finite value from -1 to 1"):
        mirror.receive()


@pytest.mark.parametrize(
    ("beyond", "problem"),
    [([[0, 0, 0], [0, 0, 801]], "from 1200 to 2800"), ([[1, 0, 0], [0, 0, 0]], "0 to 0")],
)
def test_the_file_gives_limits_in_counts_on_an_image_and_its_matrix_is_not_read(
    connect, config, beyond, problem
):
    config |= {
        "mirrors.dm.map": np.array([[0, 2, 1], [3, 5, 4]]),
        "mirrors.dm.sink.image": True,
        "mirrors.dm.counts": {"dtype": "uint16", "scale": 1000, "zero": 2000},
        "mirrors.dm.limits.step": np.array([0.1, 0.02, 0.1, 0.1, 0.1]),
    }
    file = config.write()
    (config.folder / "reconstructor.matrix.fits").unlink()
    start = np.uint16([[0, 2000, 2000], [2000, 2000, 2000]])
    mirror, daemon = connect(file, position=start)
    assert daemon.history[0].shape.tolist() == start.ravel().tolist()

    daemon.socket.send(encode(start + np.uint16([[0, 20, 100], [0, 0, 0]])))
    assert mirror.catch_up()[:, 1:3].tolist() == [[2020, 2100]]
    daemon.socket.send(encode(start + np.uint16([[0, 80, 130], [0, 0, 0]])))
    assert mirror.catch_up()[:, 1:3].tolist() == [[2040, 2110], [2060, 2120], [2080, 2130]]
    daemon.socket.send(encode(start + np.uint16(beyond)))
    with pytest.raises(Refused, match=problem):
        mirror.receive()


def test_bare_commands_are_pulled(stack, folder):
    endpoint = f"ipc://{folder}/dm.sock"
    daemon = stack.enter_context(closing(Peer(zmq.PUSH, endpoint, bind=True)))
    mirror = stack.enter_context(Mirror(endpoint, flags=PUSH_PULL | NO_HEADER, **TIP_TILT))
    eventually(lambda: not mirror.poll(0.002) and daemon.socket.poll(0, zmq.POLLOUT), "the connection")
    daemon.socket.send(np.float32([0.25, 0.5]).tobytes())
    assert mirror.receive().values.tolist() == [0.25, 0.5]


@pytest.mark.parametrize(
    ("where", "options", "problem"),
    [
        ("absent.yaml", {}, "absent.yaml"),
        ("FILE", {"name": "tt"}, "found the name 'tt', expected one of: dm"),
        ("FILE", {"format": format_of("float32", 4)}, "expected the configuration's 5 x 1 float32"),
        ("FILE", {"position": ZERO}, "found 8 bytes, expected the 20"),
        ("FILE", {"position": np.float32([0, 0, np.nan, 0, 0])}, "not finite"),
        ("FILE", {"flags": BIND}, "only with a ZeroMQ endpoint"),
        ("FILE", {"flags": 1 << 20}, "that this library lacks"),
        ("FILE", {"step": -1}, "expected above 0"),
        ("FILE", {"endpoint": b"tcp://127.0.0.1"}, "^endpoint: found"),
        ("ipc://dm.sock", {}, "options.format"),
        ("ipc://dm.sock", TIP_TILT | {"step": 0}, "options.step: found none"),
        ("ipc://dm.sock", TIP_TILT | {"min": 0, "max": 0}, "found no limits"),
        ("ipc://dm.sock", TIP_TILT | {"min": 2}, "expected at most max"),
        ("shm://no/name", TIP_TILT, "^endpoint: found"),
    ],
)
def test_a_bad_opening_says_why(config, capfd, where, options, problem):
    with pytest.raises(Refused, match=problem):
        Mirror(config.write() if where == "FILE" else where, **options)
    assert capfd.readouterr() == ("", "")


def test_curve_is_refused(config):
    config["mirrors.dm.sink.curve.key"] = "secret.key"
    with pytest.raises(Refused, match="found CURVE"):
        Mirror(config.write())


def test_a_file_that_the_daemon_warns_of_prints_nothing(config, capfd):
    arrays = [np.full(5, 0.1), np.full(5, 0.2)]
    fits.HDUList([fits.PrimaryHDU(arrays[0]), fits.ImageHDU(arrays[1])]).writeto(config.folder / "steps.fits")
    config["mirrors.dm.limits.step"] = "steps.fits"
    with Mirror(config.write()):
        assert capfd.readouterr() == ("", "")
