"""Mirror's reports, as a stand-in for the daemon reads them."""

import math
import subprocess
import sys
import threading
import time
from contextlib import closing

import numpy as np
import pytest

import aortc
from support.command_socket import RUN, CommandSocket
from support.config import ACTUATORS
from support.program import PATIENCE_S, REPOSITORY

QUIET_S = 0.4  # several times as long as the mirror leaves between two reports of its shape


@pytest.fixture
def endpoint(folder):
    return f"ipc://{folder}/dm"


@pytest.fixture
def daemon(endpoint):
    with closing(CommandSocket(endpoint)) as daemon:
        yield daemon


@pytest.fixture
def mirror(endpoint, daemon):
    with aortc.Mirror(endpoint, step=0.5, position=[0.25, 0]) as mirror:
        header, shape = daemon.report()
        assert (header.run, header.sequence, header.time_ns, shape.tolist()) == (0, 0, 0, [0.25, 0])
        yield mirror


def command_report(daemon, sequence):
    return daemon.report(lambda header: header.sequence == sequence).header


def test_a_mirror_that_does_not_know_its_shape_invents_none(endpoint, daemon):
    with aortc.Mirror(endpoint, step=0.5) as mirror:
        for _ in range(2):
            header, _ = daemon.report()
            assert (header.rows, header.run, header.sequence) == (0, 0, 0)
        daemon.send([3, 4], sequence=1)
        assert mirror.receive(PATIENCE_S).values.tolist() == [3, 4]
        assert daemon.shape().shape.tolist() == [3, 4]


def test_a_command_is_reported_when_the_program_comes_back_and_not_while_it_hangs(daemon, mirror):
    daemon.send([0.5, 0], sequence=1)
    daemon.send([0.75, 0], sequence=2)
    mirror.receive(PATIENCE_S)
    assert all(header.sequence == 0 for header, _ in daemon.reports_within(QUIET_S))
    assert not daemon.reports_within(QUIET_S)
    before_ns = time.time_ns()
    mirror.receive(PATIENCE_S)
    header = command_report(daemon, 1)
    assert (header.rows, header.run, header.frame) == (0, RUN, 101)
    assert before_ns <= header.time_ns <= time.time_ns()


def test_a_program_that_thinks_with_nothing_waiting_has_applied_its_command(daemon, mirror):
    daemon.send([0.5, 0], sequence=1)
    mirror.receive(PATIENCE_S).values[:] = 9  # a driver may convert them in place
    received_ns = time.time_ns()
    assert command_report(daemon, 1).time_ns <= received_ns
    assert daemon.shape().shape.tolist() == [0.5, 0]


def test_a_program_that_says_when_it_has_applied_a_command_is_not_guessed_at(daemon, mirror):
    for sequence in 1, 2:
        daemon.send([0.5, 0], sequence)
        mirror.receive(PATIENCE_S)
        if sequence == 2:
            assert all(header.sequence == 1 for header, _ in daemon.reports_within(QUIET_S))
        mirror.applied()
        assert command_report(daemon, sequence).rows == 0


def test_a_greeting_may_wait_for_the_program_but_a_ramp_may_not(daemon, mirror):
    daemon.send([0.25, 0], sequence=1, flags=1)
    command_report(daemon, 1)
    daemon.send([0.5, 0], sequence=2, flags=1)
    assert not daemon.reports_within(QUIET_S)
    assert [mirror.receive(PATIENCE_S).header.sequence for _ in range(2)] == [1, 2]
    assert daemon.report().header.sequence == 2


def test_a_simulator_follows_a_ramp_while_it_is_away(daemon, mirror):
    daemon.send([0, 0], sequence=1)
    mirror.answer_to(101, PATIENCE_S)
    for sequence in range(2, 30):
        daemon.send([sequence / 4, 0], sequence, flags=1)
        command_report(daemon, sequence)
    daemon.send([7.5, 0], sequence=30)
    assert not mirror.answer_to(130, PATIENCE_S).limited
    assert daemon.shape().shape.tolist() == [7.5, 0]
    sequences = [header.sequence for header, _ in daemon.history]
    assert sequences == sorted(sequences)


def test_the_shape_reported_is_the_one_that_the_slew_limit_reached(endpoint, daemon):
    with aortc.Mirror(endpoint, step=0.25, position=[0, 0], rate_hz=0.001) as mirror:
        daemon.report()
        daemon.send([1, 0.5], sequence=1)
        assert mirror.receive(PATIENCE_S).limited
        command_report(daemon, 1)
        assert daemon.shape().shape.tolist() == [0.25, 0.125]


@pytest.mark.parametrize("bind", [False, True])
def test_a_new_daemon_is_told_only_the_present(endpoint, bind):
    with aortc.Mirror(endpoint, step=1, position=[0, 0], bind=bind) as mirror:
        with closing(CommandSocket(endpoint, not bind)) as daemon:
            daemon.report()
            daemon.send([1, 1], sequence=1)
            mirror.receive(PATIENCE_S)
            command_report(daemon, 1)
        with pytest.raises(aortc.Timeout):
            mirror.receive(0.6)  # long enough for several reports to pile up, if they did
        with closing(CommandSocket(endpoint, not bind)) as daemon:
            began_s = time.monotonic()
            assert [daemon.report().shape.tolist() for _ in range(4)] == [[1, 1]] * 4
            assert time.monotonic() - began_s > 0.25


def test_a_position_is_reported_in_the_sinks_type_and_size(config):
    config["mirrors.dm.counts"] = {"dtype": "uint16", "scale": 100, "zero": 1000}
    with closing(CommandSocket(config.endpoint("mirrors.dm.sink"))) as daemon:
        with aortc.Mirror(config.write(), position=1000):
            shape = daemon.report().shape
        assert (shape.dtype.name, shape.tolist()) == ("uint16", [1000] * ACTUATORS)
    with pytest.raises(ValueError, match="position: found a value beyond uint16"):
        aortc.Mirror(config.write(), position=-1)


@pytest.mark.parametrize(
    ("limits", "step"),
    [
        ({"min": -2, "max": 3}, 0.5),
        ({"min": -2, "max": [0.5, 3, 3, 3, 3]}, 0.25),
        ({"min": np.full(ACTUATORS, -7.0), "max": 3}, 1),
        ({"min": -2, "max": 3, "step": "none"}, math.inf),
    ],
    ids=["numbers", "list", "file", "none"],
)
def test_the_step_defaults_to_a_tenth_of_the_stroke(config, limits, step):
    config.remove("mirrors.dm.limits")
    config.update({f"mirrors.dm.limits.{key}": value for key, value in limits.items()})
    with (
        closing(CommandSocket(config.endpoint("mirrors.dm.sink"))) as daemon,
        aortc.Mirror(config.write(), position=0) as mirror,
    ):
        daemon.report()
        daemon.send([-2, 0, 0, 0, 0], sequence=1)
        assert mirror.receive(PATIENCE_S).values[0] == -min(step, 2)


def test_its_thread_ends_with_it_and_holds_up_no_exit(endpoint, daemon):
    before = threading.active_count()
    aortc.Mirror(endpoint, step=1)
    assert threading.active_count() == before
    script = f"import aortc; kept = aortc.Mirror({endpoint!r}, step=1)"
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=REPOSITORY / "python", capture_output=True, timeout=PATIENCE_S
    )
    assert (result.returncode, result.stderr) == (0, b"")
