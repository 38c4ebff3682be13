"""Changing the command stages under a running loop."""

import numpy as np
import pytest
from astropy.io import fits

from support.config import ACTUATORS, OFFSET, random_frames
from support.control import controlled_rig
from support.laws import Instrument
from support.messages import FAULT, OPEN
from support.program import eventually, succeeds
from support.ramps import assert_ramp, displace
from support.reference import assert_close

rig = pytest.fixture(controlled_rig, name="rig")

FRAME = random_frames(1)[0]
SEQUENCE = np.random.default_rng(4).uniform(-0.04, 0.04, (4, ACTUATORS))


def test_offset_channels_add_up_and_ramp(rig):
    rig.start()
    flat = np.array(OFFSET)
    assert rig.control.do("get", {"key": "mirrors.dm.offsets"})["result"] == {}
    for values, start, goal in [
        ({"mirrors.dm.offsets.ncpa": 0.25}, flat, flat + 0.25),
        ({"mirrors.dm.offsets.user": -0.5}, flat + 0.25, flat - 0.25),
        ({"mirrors.dm.offsets.ncpa": None}, flat - 0.25, flat - 0.5),
    ]:
        rig.control.do("set", values)
        assert_ramp(rig.mirror.ramp_to(goal), start, goal)
    assert rig.control.do("get", {"key": "mirrors.dm.offsets"})["result"] == {"mirrors.dm.offsets.user": -0.5}


@pytest.mark.parametrize("stage", [{"dead": [1, 1, 0, 1, 1]}, {"remove_piston": True}])
def test_a_new_coupling_is_reached_by_a_ramp(rig, stage):
    rig.config["mirrors.dm.limits.step"] = 0.05
    rig.start()
    before = displace(rig)
    rig.control.do("open")
    seen = len(rig.mirror.history)
    rig.catch_up(rig.change({f"mirrors.dm.{key}": value for key, value in stage.items()}))
    goal = OFFSET + Instrument(rig.config).mirrors["dm"].coupled(before - OFFSET)
    ramp = rig.mirror.history[seen:]
    assert_close(ramp[-1].values, goal)
    assert_ramp(ramp, before, ramp[-1].values)


def test_a_disturbance_follows_the_frame_counter_until_a_fault(rig):
    rig.config.update({"start": "open", "mirrors.dm.disturbance.sequence": SEQUENCE})
    rig.start()
    for frame in (1, 2, 3, 4, 7, 1001):
        assert_close(rig.step(FRAME, frame=frame).values, OFFSET + SEQUENCE[frame % 4])
    rig.control.do("set", {"safety.hold_s": 0})
    rig.control.do("close")
    rig.feed_until(0 * FRAME, FAULT)
    rig.control.await_status(settled=True)
    for state in (FAULT, OPEN):
        command = rig.step(FRAME)
        assert (command.header.state, list(command.values)) == (state, OFFSET)
        rig.control.do("flatten")

    rig.change({"mirrors.dm.disturbance.sequence": SEQUENCE, "mirrors.dm.disturbance.repeat": False})
    assert_close([rig.step(FRAME).values for _ in range(6)], OFFSET + np.vstack([SEQUENCE, 0 * SEQUENCE[:2]]))


def test_ctl_sends_a_cube_of_images_and_dropping_it_ramps(rig):
    rig.config.update(
        {"start": "open", "mirrors.dm.map": [[1, 2, 3], [4, 5, 0]], "mirrors.dm.sink.image": True}
    )
    rig.start()
    fits.writeto(rig.config.folder / "cube.fits", np.pad(SEQUENCE, ((0, 0), (0, 1))).reshape(4, 2, 3))
    succeeds(
        "ctl",
        rig.config.folder / "loop.yaml",
        "set",
        f"mirrors.dm.disturbance.sequence={rig.config.folder}/cube.fits",
    )
    played = rig.step(FRAME, frame=2).values
    assert_close(played, OFFSET + SEQUENCE[2])
    rig.control.do("set", {"mirrors.dm.disturbance": None})
    assert_ramp(rig.mirror.ramp_to(OFFSET), played, OFFSET)
    error = rig.control.refusal("set", {"mirrors.dm.map": [[1, 2, 3], [4, 0, 5]]})
    assert (error["code"], error["key"]) == ("needs_restart", "mirrors.dm.map")


def test_a_neighbour_limit_must_hold_the_present_command(rig):
    rig.config.update(
        {"mirrors.dm.offset": 0, "mirrors.dm.map": [[1, 2, 3, 4, 5]], "safety.frozen_frames": "none"}
    )
    rig.start()
    largest = np.abs(np.diff(displace(rig))).max()
    assert (
        "too far from its neighbour"
        in rig.control.refusal("set", {"mirrors.dm.limits.neighbour": 0.9 * largest})["message"]
    )
    rig.change({"mirrors.dm.limits.neighbour": 1.01 * largest})
    assert np.abs(np.diff(displace(rig))).max() == pytest.approx(1.01 * largest, abs=1e-6)
    assert rig.control.status()["neighbour_limited"] >= 9
    eventually(lambda: rig.step(FRAME) and "neighbour limit has held" in rig.daemon.stderr, "the warning")


def test_a_new_sequence_replaces_the_old_one_at_once(rig):
    rig.config.update({"start": "open", "mirrors.dm.limits.step": 1})
    rig.start()
    for poke in (0.25, 0.25, -0.25):
        rig.change({"mirrors.dm.disturbance.sequence": [poke] * ACTUATORS})
        assert_close(rig.step(FRAME).values, np.add(OFFSET, poke))


def test_the_end_of_a_lease_does_not_restart_a_stopped_disturbance(rig):
    rig.config.update({"start": "open", "mirrors.dm.disturbance.sequence": SEQUENCE})
    rig.start()
    rig.mirror.close()
    rig.control.await_status(state="fault")
    rig.control.do("set", {"mirrors.dm.disturbance.gain": 2, "lease_s": 1})
    rig.add_mirror()
    rig.control.await_status(attached=True)
    rig.control.do("flatten")
    rig.mirror.close()
    rig.control.await_status(state="fault")
    rig.add_mirror()
    rig.telemetry.event(cause="lease_expired")
    rig.control.do("flatten")
    assert list(rig.step(FRAME).values) == OFFSET


def test_a_pair_that_travels_at_the_neighbour_limit_reaches_its_goal(rig):
    offset, park = [0.25, 0.5, 0.25, 0.5, 0.25], [-0.5, -0.25, -0.5, -0.25, -0.5]
    rig.config.update(
        {"mirrors.dm.offset": offset, "mirrors.dm.park": park, "mirrors.dm.map": [[1, 2, 3, 4, 5]]}
    )
    rig.config.update({"mirrors.dm.limits.neighbour": 0.25, "mirrors.dm.limits.step": 0.01})
    rig.start()
    rig.mirror.ramp_to(offset)
    rig.daemon.stop()
    rig.mirror.ramp_to(park)


def test_close_continues_from_what_a_passing_coupling_left(rig):
    rig.start()
    displace(rig)
    rig.control.do("open")
    rig.change({"controller.gain": 0, "controller.leak": 0, "mirrors.dm.dead": [1, 1, 0, 1, 1]})
    before = rig.catch_up(rig.change({"mirrors.dm.dead": 0})).values
    rig.control.do("close")
    assert_close(rig.step(FRAME).values, before)


@pytest.mark.parametrize("repeats", [True, False])
def test_after_a_lease_only_a_repeating_sequence_plays_on(rig, repeats):
    key = "mirrors.dm.disturbance"
    rig.config.update({"start": "open", f"{key}.sequence": SEQUENCE, f"{key}.repeat": repeats})
    rig.start()
    for lease_s in (600, 0.01):
        rig.control.do(
            "set", {f"{key}.sequence": [0.01] * ACTUATORS, f"{key}.repeat": False, "lease_s": lease_s}
        )
        for _ in range(3):
            rig.step(FRAME)
    rig.telemetry.event(cause="lease_expired")
    assert_close(rig.step(FRAME, frame=9).values, OFFSET + repeats * SEQUENCE[1])
