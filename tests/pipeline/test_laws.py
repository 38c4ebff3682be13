"""Each control law through `aortc process`, against the float64 reference."""

import numpy as np
import pytest

from support.config import ACTUATORS, OFFSET, SLOPES, random_frames
from support.laws import Instrument, processed
from support.program import refusal, succeeds
from support.reference import Reference, assert_close

RANDOM = np.random.default_rng(7)
MODES, STATES, INPUTS = 3, 6, 4
FRAMES = random_frames(60)


def normal(*shape, size=0.3):
    return RANDOM.normal(0, size, shape)


def stable_polynomial(order):
    poles = RANDOM.uniform(0.2, 0.45, order // 2) * np.exp(1j * RANDOM.uniform(0, 3, order // 2))
    return np.poly([*poles, *poles.conj()]).real


def state_space(outputs):
    a = normal(STATES, STATES)
    return {
        "controller.type": "state_space",
        "reconstructor.matrix": normal(INPUTS, SLOPES),
        "controller.a": 0.9 * a / np.abs(np.linalg.eigvals(a)).max(),
        "controller.b": normal(STATES, INPUTS),
        "controller.c": normal(outputs, STATES),
    }


MODAL = {
    "reconstructor.matrix": normal(MODES, SLOPES),
    "reconstructor.modes_to_commands": normal(ACTUATORS, MODES, size=1),
}
IIR = {
    "controller.type": "iir",
    "controller.numerator": [0.5, -0.2, 0.1],
    "controller.denominator": [2, -2.5, 0.5],
}
POL = {
    "controller.pseudo_open_loop.interaction": normal(SLOPES, ACTUATORS),
    "controller.pseudo_open_loop.delay_frames": 2.25,
}
EACH_MODE = {
    "controller.gain": [0.2, 0.5, 0.1],
    "controller.leak": [0, 0.1, 0.3],
    "controller.limit": [1, 0.02, 1],
}
FILTERS = {
    "integrator-each-actuator": {"controller.gain": normal(ACTUATORS), "controller.limit": 0.02},
    "integrator-modal": MODAL | EACH_MODE,
    "integrator-pol": POL | {"controller.gain": 0.4},
    "integrator-pol-modal-whole-frame": MODAL
    | POL
    | EACH_MODE
    | {"controller.pseudo_open_loop.delay_frames": 1},
    "iir": IIR,
    "iir-order-0": IIR | {"controller.numerator": 0.5, "controller.denominator": 1},
    "iir-pol-longest-delay": IIR
    | POL
    | {"controller.pseudo_open_loop.delay_frames": 16, "controller.gain": 0.7},
    "iir-order-8-each-mode": MODAL
    | IIR
    | {
        "controller.numerator": normal(MODES, 9, size=0.01),
        "controller.denominator": np.array([stable_polynomial(8) for _ in range(MODES)]),
    },
}
STATE_SPACES = {
    "state-space": state_space(ACTUATORS),
    "state-space-direct-modal-pol": MODAL
    | POL
    | state_space(MODES)
    | {"controller.d": normal(MODES, INPUTS), "controller.gain": [0.5, 1, 0.2]},
}


@pytest.fixture(autouse=True)
def no_law(config, request):
    if "engine" in request.fixturenames:
        request.getfixturevalue("engine")  # it checks the configuration while that still has a law
    config.remove("controller")


def run_both(config, frames):
    reference = Instrument(config)
    expected = np.array([reference.step(frame) for frame in frames])
    assert np.abs(expected - OFFSET).max() > 2e-3
    assert_close(processed(config, frames), expected, 5e-5)  # a filter of order 8 amplifies rounding
    return reference


@pytest.mark.parametrize("law", [*FILTERS, *STATE_SPACES])
def test_each_law_follows_its_formula(config, engine, law):
    config.update((FILTERS | STATE_SPACES)[law] | {"mirrors.dm.limits.step": 1})
    assert run_both(config, FRAMES).clamped == 0


@pytest.mark.parametrize("law", FILTERS)
def test_each_filter_continues_from_what_the_limits_let_through(config, law):
    config.update(FILTERS[law] | {"mirrors.dm.limits.step": 0.002})
    assert run_both(config, FRAMES).clamped > 10


TWO_SENSOR_MATRIX = normal(ACTUATORS, SLOPES + 4)
IDENTITY = np.eye(ACTUATORS)
INTEGRATING = {
    "integrator": {"controller.gain": 1},
    "iir": IIR | {"controller.numerator": 1, "controller.denominator": [1, -1.5, 0.5]},
    "state-space": {"controller.type": "state_space"} | {f"controller.{key}": IDENTITY for key in "abcd"},
    # The output shows only one of the two states, and that one a frame late.
    "state-space-of-two-states": {
        "controller.type": "state_space",
        "controller.gain": 2,
        "controller.a": np.kron(IDENTITY, [[0.5, 0.5], [0, 1]]),
        "controller.b": np.kron(IDENTITY, [[0], [0.5]]),
        "controller.c": np.kron(IDENTITY, [[1, 0]]),
    },
}


@pytest.mark.parametrize("limit", ["mirrors.dm.limits.max", "controller.limit"])
@pytest.mark.parametrize("modal", [False, True])
@pytest.mark.parametrize("law", INTEGRATING)
def test_no_law_winds_up(config, law, modal, limit):
    check_no_wind_up(config, law, modal, limit)


@pytest.mark.parametrize("fixed_time", [True, False])
def test_each_engine_keeps_modes_and_states_from_winding_up(config, engine, fixed_time):
    config["controller.fixed_time"] = fixed_time
    check_no_wind_up(config, "state-space-of-two-states", True, "mirrors.dm.limits.max")


def test_each_engine_takes_what_the_limits_cut_off_back_into_the_modes(config, engine):
    config.update(FILTERS["integrator-modal"] | {"mirrors.dm.limits.step": 0.002})
    assert run_both(config, FRAMES).clamped > 10


def check_no_wind_up(config, law, modal, limit):
    """Pushes for 300 frames against a limit that 10 reach, then pulls."""
    push, pull = random_frames(2)
    slopes = np.array([Reference(config).slopes(frame) for frame in (push, pull)])
    row = np.linalg.pinv(slopes) @ [-0.05, 0.05]
    config.update(INTEGRATING[law] | {"reconstructor.matrix": np.tile(row, (ACTUATORS, 1))})
    config.update(
        {"mirrors.dm.offset": 0, "mirrors.dm.limits.step": 1, "mirrors.dm.limits.max": 100, limit: 0.5}
    )
    if modal:
        config["reconstructor.modes_to_commands"] = IDENTITY[::-1].copy()
    commands = processed(config, np.array([push] * 300 + [pull] * 6))
    assert_close(commands[20:300], np.full((280, ACTUATORS), 0.5))
    assert commands[-1].max() < 0.45


def test_several_sensors_are_joined_in_order(config, engine):
    config.add(
        "sensors.second",
        like="sensors.wfs",
        subapertures={"grid": [2, 1], "pitch": 7, "size": 6},
        sync="async",
    )
    config.update({"controller.gain": 0.3, "reconstructor.matrix": TWO_SENSOR_MATRIX})
    cubes = FRAMES, random_frames(len(FRAMES), np.float32, seed=2)
    reference = Instrument(config)
    assert_close(processed(config, *cubes), [reference.step(*frames) for frames in zip(*cubes, strict=True)])
    assert "one for each sensor: wfs, second" in refusal(
        "process", config.write(), config.folder / "frames0.fits"
    )


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        (IIR | {"controller.denominator": [1, -1.001]}, ["controller.denominator", "allow_unstable"]),
        (IIR | {"controller.denominator": [1, 0, 1.01]}, ["controller.denominator", "allow_unstable"]),
        (IIR | {"controller.denominator": [1, -2.2, 1.2]}, ["controller.denominator", "allow_unstable"]),
        (
            STATE_SPACES["state-space"] | {"controller.a": 1.001 * np.eye(STATES)[::-1]},
            ["controller.a", "1.001", "allow_unstable"],
        ),
        (POL | {"controller.gain": 2.5}, ["controller.gain", "allow_unstable"]),
        (IIR | {"controller.denominator": [0, 1]}, ["controller.denominator", "a0"]),
        (IIR | {"controller.numerator": [1] * 10}, ["controller.numerator", "at most 9"]),
        (IIR | {"controller.numerator": normal(2, 3)}, ["controller.numerator", "(5, taps)"]),
        (IIR | {"controller.leak": 0.1}, ["controller.leak", "controller.type: integrator"]),
        (
            MODAL | EACH_MODE | {"reconstructor.matrix": normal(4, SLOPES)},
            ["reconstructor.matrix", "reconstructor.modes_to_commands"],
        ),
        (
            MODAL | EACH_MODE | {"reconstructor.modes_to_commands": normal(MODES, ACTUATORS)},
            ["modes_to_commands", "transposed"],
        ),
        (MODAL | {"controller.gain": normal(ACTUATORS)}, ["controller.gain", "each mode"]),
        (
            STATE_SPACES["state-space"] | {"controller.b": normal(STATES, 3)},
            ["controller.b", "reconstructor.matrix"],
        ),
        (
            STATE_SPACES["state-space"] | {"controller.c": normal(ACTUATORS, 2)},
            ["controller.c", "controller.a"],
        ),
        (
            IIR | POL | {"controller.pseudo_open_loop.interaction": normal(ACTUATORS, SLOPES)},
            ["interaction", "transposed"],
        ),
    ],
)
def test_check_refuses_an_inconsistent_law(config, keys, named):
    config.update(keys)
    error = refusal("check", config.write())
    assert all(word in error for word in named), error
    if "allow_unstable" in named:
        succeeds("check", config.write(), "--set", "controller.allow_unstable=true")


@pytest.mark.parametrize(
    "poles",
    [[1], [1, 1], [1, 0.999], [-1], [1, np.exp(0.3j), np.exp(-0.3j)], [np.exp(0.01j), np.exp(-0.01j)]],
)
def test_poles_on_the_unit_circle_are_allowed(config, poles):
    config.update(IIR | {"controller.denominator": np.poly(poles).real.tolist()})
    assert "iir of order" in succeeds("check", config.write())
