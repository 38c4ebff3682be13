"""Ranks that die, hang or are asked to stop."""

import os
import signal

import numpy as np
import pytest

from support.config import OFFSET
from support.frame_sets import FRAMES, send_set, step
from support.laws import Instrument
from support.program import eventually
from support.ranks import KILLS_AT_ONCE, SHARED_MEMORY, use_ranks
from support.reference import assert_close


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["dies", "hangs"])
def test_a_rank_that_is_lost_is_an_engine_failure(rig, split, how):
    # mpirun asks rank 0 to stop two seconds after a death, which is before this timeout.
    use_ranks(rig, 3, split, [*SHARED_MEMORY, "--mca", "odls_base_sigkill_timeout", "2"])
    rig.config["gpu.timeout_s"] = 60 if how == signal.SIGKILL else 2
    rig.mirrors_report = True
    rig.start()
    assert not np.array_equal(step(rig)[0].values, OFFSET)
    rig.daemon.signal_rank(2, how)
    assert rig.telemetry.event(state="fault")["cause"] == "engine_failure"
    rig.mirror.ramp_to(OFFSET)
    rig.daemon.wait_failed()
    assert "the engine failed: rank 2 on " in rig.daemon.stderr
    assert np.array_equal(rig.restart().values, OFFSET)
    assert rig.control.status()["state"] == "fault"


@pytest.mark.parametrize(("rank", "message"), [(0, "crash drill"), (1, "rank 1 on ")])
def test_an_engine_that_crashes_on_one_rank_ends_the_job(rig, rank, message):
    drill = f'test "$OMPI_COMM_WORLD_RANK" != {rank} || export AORTC_DRILL=crash:3; exec "$@"'
    use_ranks(rig, 2, "sensors", [*SHARED_MEMORY, "sh", "-c", drill, "sh"])
    rig.start()
    for _ in range(3):
        step(rig)
    send_set(rig, 4)
    rig.mirror.ramp_to(OFFSET)
    rig.daemon.wait(1)
    assert f"the engine failed: {message}" in rig.daemon.stderr
    assert "Segmentation" not in rig.daemon.stderr


def test_where_the_launcher_kills_every_rank_the_restart_begins_at_the_last_command(rig):
    use_ranks(rig, 3, "sensors", [*SHARED_MEMORY, *KILLS_AT_ONCE])
    rig.config.update({"safety.ramp_s": 60, "controller.gain": 1})
    rig.mirrors_report = True
    rig.start()
    last = [step(rig)[0] for _ in range(20)][-1]
    assert abs(last.values - OFFSET).max() > 0.05, "a jump to the offset would not show"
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


@pytest.mark.parametrize("rank", [0, 2, None])
def test_sigterm_to_any_rank_or_sigusr1_to_the_launcher_stops_the_loop_cleanly(rig, rank):
    use_ranks(rig, 3, "rows")
    rig.start()
    step(rig)
    if rank is None:
        os.kill(rig.daemon.process.pid, signal.SIGUSR1)
    else:
        rig.daemon.signal_rank(rank, signal.SIGTERM)
    rig.mirror.ramp_to(OFFSET)
    rig.await_exit()
    rig.restart()
    assert rig.control.status()["state"] != "fault"


def test_a_frame_that_waited_for_a_suspended_rank_is_not_integrated(rig, split):
    rig.config["safety.stale_periods"] = 40
    rig.start()
    before = eventually(lambda: (command := step(rig)[0]).values.tolist() != OFFSET and command, "a step")
    rig.daemon.signal_rank(1, signal.SIGSTOP)
    send_set(rig, before.header.frame + 1)
    rig.telemetry.status_after(1)  # which is five times the margin
    rig.daemon.signal_rank(1, signal.SIGCONT)
    assert np.array_equal(rig.mirror.answer_to(before.header.frame + 1).values, before.values)
    assert rig.control.status()["ranks"][1]["late"] > 0


def test_a_rank_whose_camera_is_ahead_loses_only_the_frame_that_it_dropped(rig):
    use_ranks(rig, 3, "sensors")
    rig.start()
    reference = Instrument(rig.config)

    def await_marker():
        """A rejected message shows that the rank has taken a turn, and rank 0 one after it."""
        rejected = rig.control.status()["sensors"]["c"]["frames"]["rejected"]
        rig.cameras["c"].send_parts(b"marker")
        eventually(
            lambda: rig.control.status()["sensors"]["c"]["frames"]["rejected"] > rejected, "the marker"
        )

    def send_ahead(number):
        # The rank must first hear that its last part was used and send the next, or that one is lost.
        for _ in range(4):
            await_marker()
        rig.cameras["c"].send(FRAMES[(number + 14) % len(FRAMES)], frame=number)
        await_marker()

    send_ahead(2)
    send_set(rig, 1, without="c")
    for number in range(2, 6):
        send_ahead(number + 1)
        pixels = send_set(rig, number, without="c")
        assert_close(rig.mirror.answer_to(number).values, reference.step(*pixels))
