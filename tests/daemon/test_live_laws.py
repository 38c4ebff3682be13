"""Changing the law and the basis under a running loop."""

import numpy as np
import pytest

from support.config import ACTUATORS, OFFSET, SLOPES, random_frames
from support.control import controlled_rig
from support.laws import Instrument
from support.messages import decode
from support.ramps import displace
from support.reference import Reference, assert_close

rig = pytest.fixture(controlled_rig, name="rig")

FRAME = random_frames(1)[0]
MODES = 3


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
        if topic in (b"modes", b"modes.applied", b"slopes.flux.wfs"):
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


def test_with_a_basis_a_revived_actuator_converges_without_its_wind_up(optics):
    law = {
        "reconstructor.modes_to_commands": Optics.IDENTITY,
        "controller.gain": 0.1,
    }
    loop = optics(law | {"mirrors.dm.dead": [0, 0, 1, 0, 0]})
    loop.change({"mirrors.dm.dead": 0})
    assert loop.run(1) < 0.04
    assert loop.run(150) < 0.3
    assert_close(loop.correction, -loop.ERROR)


def test_with_a_basis_a_wider_limit_causes_no_jump(optics):
    basis = np.ones((ACTUATORS, 1))
    law = {
        "reconstructor.modes_to_commands": basis,
        "reconstructor.matrix": basis.T / 5,
        "controller.gain": 0.1,
    }
    loop = optics(law | {"mirrors.dm.limits.min": [0.125, -0.8, -0.8, -0.8, -0.8]})
    assert loop.correction[0] == 0 and loop.correction[1] < -0.05
    loop.change({"mirrors.dm.limits.min": -0.8})
    loop.rig.mirror.min[:] = -0.8
    assert loop.run(1) < 0.02


def test_a_pause_keeps_a_coupled_mirror_still(rig):
    rig.config.update(modal() | {"mirrors.dm.slaves": [[1, 0, 0.5]], "mirrors.dm.remove_piston": True})
    rig.start()
    before = [rig.step(FRAME) for _ in range(10)][-1].values
    rig.control.do("pause")
    assert_close(rig.step(FRAME).values, before, 1e-7)
