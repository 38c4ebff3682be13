"""Changing the law, the basis and the command stages under a running loop."""

import numpy as np
import pytest
from astropy.io import fits

from support.config import ACTUATORS, OFFSET, SLOPES, random_frames
from support.control import controlled_rig
from support.laws import Instrument
from support.messages import FAULT, OPEN, decode
from support.program import eventually, succeeds
from support.ramps import assert_ramp, displace
from support.reference import Reference, assert_close

rig = pytest.fixture(controlled_rig, name="rig")

FRAME = random_frames(1)[0]
MODES = 3
SEQUENCE = np.random.default_rng(4).uniform(-0.04, 0.04, (4, ACTUATORS))


def modal(seed=1):
    random = np.random.default_rng(seed)
    return {
        "reconstructor.matrix": random.normal(0, 0.1, (MODES, SLOPES)),
        "reconstructor.modes_to_commands": random.normal(0, 1, (ACTUATORS, MODES)),
    }


def test_a_new_basis_leaves_the_command_where_it_was_and_takes_it_over(rig, engine):
    rig.config.update(modal() | {"controller.gain": 0.4, "controller.leak": 0})
    rig.config["mirrors.dm.limits.step"] = 1
    rig.start()
    before = [rig.step(FRAME) for _ in range(10)][-1].values
    assert np.abs(before - OFFSET).max() > 0.05
    rig.change(modal(seed=2) | {"controller.gain": 0})
    assert_close(rig.step(FRAME).values, before)

    # A full leak on one mode now removes just that mode's share of the old correction.
    basis = rig.config["reconstructor.modes_to_commands"]
    modes = np.linalg.pinv(basis) @ (before - OFFSET)
    rig.change({"controller.leak": [0, 1, 0]})
    assert_close(rig.step(FRAME).values, before - modes[1] * basis[:, 1])


def test_the_number_of_modes_changes_only_while_open(rig, engine):
    rig.config.update({"controller.leak": 0})
    rig.start()
    before = displace(rig, 20)
    assert rig.control.refusal("set", modal())["code"] == "wrong_state"
    rig.control.do("open")
    rig.change(modal() | {"controller.gain": 0.1})
    rig.control.do("close")
    move = Instrument(rig.config).step(FRAME) - OFFSET
    assert_close(rig.step(FRAME).values, before + move)


def test_a_new_filter_continues_from_the_present_command(rig):
    rig.start()
    before = displace(rig)
    rig.change(
        {
            "controller.type": "iir",
            "controller.leak": None,
            "controller.numerator": [0.3, 0.1],
            "controller.denominator": [1, -1.5, 0.5],
        }
    )
    rig.config.remove("controller.leak")
    from_rest = Instrument(rig.config)
    for _ in range(4):
        assert_close(rig.step(FRAME).values, before + from_rest.step(FRAME) - OFFSET)


def test_a_state_space_law_takes_over_without_a_jump(rig):
    rig.start()
    before = displace(rig)
    rig.control.do("open")
    law = {
        "controller.a": [[0.5]],
        "controller.b": np.zeros((1, ACTUATORS)),
        "controller.c": np.ones((ACTUATORS, 1)),
    }
    rig.change(law | {"controller.type": "state_space", "controller.leak": None})
    rig.control.do("close")
    commands = [rig.step(FRAME).values for _ in range(21)]
    assert_close(commands[0], before)
    assert np.abs(commands[-1] - OFFSET).max() < 0.01 * np.abs(before - OFFSET).max()


def test_modes_and_flux_go_to_telemetry(rig, engine):
    rig.config.update(modal() | {"controller.gain": 0.1, "controller.leak": 1})
    rig.start()
    arrays = {}
    for topic, body in rig.telemetry.incoming("the arrays"):
        if topic.startswith((b"modes", b"slopes")):
            arrays[topic.decode()] = decode(body)
        if len(arrays) == 3:
            break
        last = rig.step(FRAME).header
    reference = Reference(rig.config)
    products = rig.config["reconstructor.matrix"] @ reference.slopes(FRAME)
    assert_close(arrays["modes"][1], products)
    assert_close(arrays["modes.applied"][1], -0.1 * products)
    assert_close(
        arrays["slopes.flux.wfs"][1], [FRAME[y : y + h, x : x + w].sum() for x, y, w, h in reference.boxes()]
    )
    assert all(
        header.run == last.run and 0 < header.sequence <= last.sequence for header, _ in arrays.values()
    )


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
    rig.mirror.close()
    rig.control.await_status(state="fault")
    rig.add_mirror().ramp_to(OFFSET)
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
    rig.config.update({"mirrors.dm.offset": 0, "mirrors.dm.map": [[1, 2, 3, 4, 5]]})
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


class Optics:
    """A sensor that measures the correction of the frame before, plus a fixed error."""

    ERROR = np.array([0.2, -0.1, 0.3, 0.1, 0.25])
    IDENTITY = np.eye(ACTUATORS)

    def __init__(self, rig, law):
        self.rig, self.correction = rig, np.zeros(ACTUATORS)
        rig.config.remove("controller", "sensors.wfs.subapertures", "sensors.wfs.frame")
        rig.config.update({"sensors.wfs.type": "vector", "sensors.wfs.frame.width": ACTUATORS})
        rig.config.update({"reconstructor.matrix": self.IDENTITY, "mirrors.dm.limits.step": 1} | law)
        rig.config["safety.ramp_s"] = 3600  # so that whatever is ramped stays away
        rig.start()
        self.run(100)

    def run(self, frames):
        """Returns how far the mirror strayed."""
        start, strayed = self.correction, 0
        for _ in range(frames):
            self.correction = self.rig.step(np.float32(self.ERROR + self.correction)).values - OFFSET
            strayed = max(strayed, np.abs(self.correction - start).max())
        return strayed

    def change(self, values):
        """Waits for the change, but not for its ramp."""
        generation = self.rig.control.status()["generation"]
        self.rig.add_control().send("set", values)
        self.rig.control.await_status(generation=generation + 1)


@pytest.fixture(name="optics")
def optics_fixture(rig):
    yield lambda law: Optics(rig, law)
    rig.daemon.kill()  # its ramp to park would take an hour


def state_space(**matrices):
    return {"controller.type": "state_space"} | {
        f"controller.{k}": v * Optics.IDENTITY for k, v in matrices.items()
    }


def test_a_state_space_gain_changes_without_a_jump_and_zero_does_not_wind_up(optics):
    loop = optics(state_space(a=1, b=1, c=1, d=1) | {"controller.gain": 0.2})
    assert_close(loop.correction, -loop.ERROR)
    for gain in (0.6, 0, 0.05):
        loop.change({"controller.gain": gain})
        assert loop.run(20) < 0.01

    loop.change({"controller.gain": 0, "safety.ramp_s": 0})
    loop.run(200)
    loop.change({"controller.gain": 0.05})
    assert loop.run(2) < 0.05


def test_pseudo_open_loop_does_not_correct_twice_after_a_new_basis(optics):
    law = {"reconstructor.modes_to_commands": Optics.IDENTITY, "controller.pseudo_open_loop.delay_frames": 1}
    loop = optics(
        law | state_space(a=0.5, b=0.5, c=1) | {"controller.pseudo_open_loop.interaction": Optics.IDENTITY}
    )
    assert_close(loop.correction, -loop.ERROR)
    loop.change(
        {"reconstructor.modes_to_commands": 2 * Optics.IDENTITY, "reconstructor.matrix": Optics.IDENTITY / 2}
    )
    assert loop.run(20) < 0.01


def test_with_a_basis_a_revived_actuator_does_not_jump(optics):
    law = {
        "reconstructor.modes_to_commands": Optics.IDENTITY,
        "controller.gain": 0.01,
        "controller.leak": 0.02,
    }
    loop = optics(law | {"mirrors.dm.dead": [0, 0, 1, 0, 0]})
    loop.change({"mirrors.dm.dead": 0})
    assert loop.run(2) < 0.01


def test_a_pause_keeps_a_coupled_mirror_still(rig):
    rig.config.update(modal() | {"mirrors.dm.slaves": [[1, 0, 0.5]], "mirrors.dm.remove_piston": True})
    rig.start()
    before = [rig.step(FRAME) for _ in range(10)][-1].values
    rig.control.do("pause")
    assert_close(rig.step(FRAME).values, before, 1e-7)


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
