"""Ranks that die, hang or are asked to stop."""

import signal

import numpy as np
import pytest

from support.config import OFFSET
from support.frame_sets import send_set, step
from support.laws import Instrument
from support.program import eventually
from support.ranks import KILLS_AT_ONCE, SHARED_MEMORY, use_ranks
from support.reference import assert_close


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["dies", "hangs"])
def test_a_rank_that_is_lost_is_an_engine_failure(rig, split, how):
    if how == signal.SIGKILL:
        use_ranks(rig, 3, split, [*SHARED_MEMORY, "--mca", "odls_base_sigkill_timeout", "4"])
    rig.config["gpu.timeout_s"] = 1.5
    rig.start()
    assert not np.array_equal(step(rig)[0].values, OFFSET)
    rig.daemon.signal_rank(2, how)
    assert rig.telemetry.event(state="fault")["cause"] == "engine_failure"
    rig.mirror.ramp_to(OFFSET)
    rig.daemon.wait_failed()
    assert "the engine failed: rank 2 on " in rig.daemon.stderr
    assert np.array_equal(rig.restart().values, OFFSET)
    assert rig.control.status()["state"] == "fault"


def test_where_the_launcher_kills_every_rank_the_restart_begins_at_the_last_command(rig):
    use_ranks(rig, 3, "sensors", [*SHARED_MEMORY, *KILLS_AT_ONCE])
    rig.config["safety.ramp_s"] = 60
    rig.start()
    last = [step(rig)[0] for _ in range(20)][-1]
    assert abs(last.values - OFFSET).max() > 0.1, "a jump to the offset would not show"
    rig.daemon.signal_rank(1, signal.SIGKILL)
    rig.daemon.wait_failed()
    np.testing.assert_allclose(rig.restart().values, last.values, atol=0.01)
    assert rig.control.status()["state"] == "fault"
    rig.daemon.kill()


def test_frames_are_skipped_while_a_rank_is_suspended_and_none_is_mixed_afterwards(rig, split):
    rig.start()
    reference = Instrument(rig.config)
    command, pixels = step(rig)
    assert_close(command.values, reference.step(*pixels))
    rig.daemon.signal_rank(1, signal.SIGSTOP)
    sets = {number: send_set(rig, number) for number in range(2, 12)}
    eventually(lambda: rig.control.status()["frames"]["skipped"] == 9, "all but the last to be skipped")
    assert not rig.mirror.socket.poll(0)
    rig.daemon.signal_rank(1, signal.SIGCONT)
    command = rig.mirror.receive()
    assert command.header.frame == 11
    assert_close(command.values, reference.step(*sets[11]))


@pytest.mark.parametrize("rank", [0, 2])
def test_sigterm_to_any_rank_stops_the_loop_cleanly(rig, rank):
    use_ranks(rig, 3, "rows")
    rig.start()
    step(rig)
    rig.daemon.signal_rank(rank, signal.SIGTERM)
    rig.mirror.ramp_to(OFFSET)
    rig.await_exit()
    rig.restart()
    assert rig.control.status()["state"] != "fault"
