"""`aortc calibrate delay`, against a linear plant whose lag is known."""

import numpy as np
import pytest
from astropy.io import fits

from support.control import ControlledRig
from support.linear_plant import LinearPlant, lag_of

DELAY_KEY = "controller.pseudo_open_loop.delay_frames"


@pytest.fixture
def plant(config):
    with ControlledRig(config) as rig:
        yield LinearPlant(rig)


def measure(plant, *flags):
    plant.start()
    line = plant.calibrate("delay", *flags)
    shown, header = fits.getdata(plant.config.folder / "step-response.fits", header=True)
    assert f"delay {header['DELAY']:.2f} " in line
    return shown, header


@pytest.mark.parametrize(("delay", "settle"), [(1, 1), (1.2, 2), (2.5, 3), (7.9, 8)])
def test_the_delay_and_the_step_response_are_the_plants(plant, delay, settle):
    plant.lag = lag_of(delay)
    shown, header = measure(plant)
    assert header["DELAY"] == pytest.approx(delay, abs=0.01)
    assert (header["SETTLE"], header["STEP"], header["MIRROR"]) == (settle, "delay", "dm")
    np.testing.assert_allclose(shown, np.clip(np.arange(len(shown)) - delay + 1, 0, 1), atol=0.005)
    assert plant.is_at_rest()


def test_a_slow_mirror_gives_its_mean_delay_and_a_longer_settling(plant):
    plant.lag = 0.5 ** np.arange(1, 21)
    _, header = measure(plant)
    assert header["DELAY"] == pytest.approx(plant.lag @ np.arange(1, 21), abs=0.02)
    assert header["SETTLE"] == 8  # the first power of a half under 0.5%


def test_noise_drift_lost_frames_and_a_step_limit_leave_it_right(plant):
    plant.noise, plant.drift, plant.lost = 0.005, 1e-5, 0.2
    plant.config["mirrors.dm.limits.step"] = 0.02
    _, header = measure(plant)
    assert header["DELAY"] == pytest.approx(2.5, abs=0.1)
    assert 0.003 < header["DELAYERR"] < 0.05
    assert header["AMPLITUD"] <= 0.01


def test_a_camera_of_100_hz_outlasts_the_lease(plant):
    plant.period_s = 0.01
    _, header = measure(plant)
    assert header["DELAY"] == pytest.approx(2.5, abs=0.01)
    assert len({command.header.generation for command in plant.rig.mirror.history}) > 6


@pytest.mark.parametrize("delay", [6, 12, 21])
def test_a_delay_past_the_longest_is_an_error_until_that_is_raised(plant, delay):
    plant.lag = lag_of(delay)
    plant.start()
    plant.calibrate("delay", "--longest", 4, "--steps", 16, status=1)
    assert not (plant.config.folder / "step-response.fits").exists()
    assert f"delay {delay}.00" in plant.calibrate("delay", "--longest", delay)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_sensor_that_is_blind_to_the_mirror_is_an_error(plant, noise):
    plant.matrix[:], plant.noise = 0, noise
    plant.start()
    assert "do not show" in plant.calibrate("delay", "--longest", 4, "--steps", 40, status=1)
    assert plant.is_at_rest()


def test_a_counter_that_stands_still_is_an_error(plant):
    plant.counter_step = 0
    plant.start()
    assert "stuck at 1000" in plant.calibrate("delay", status=1)


def test_apply_sets_the_delay_of_pseudo_open_loop_control(plant):
    plant.config.update(
        {
            "reconstructor.matrix": np.linalg.pinv(plant.matrix),
            "controller.pseudo_open_loop.interaction": plant.matrix,
            DELAY_KEY: 1,
        }
    )
    measure(plant, "--apply")
    assert plant.rig.control.get(DELAY_KEY) == pytest.approx(2.5, abs=0.01)


def test_apply_says_when_no_law_takes_a_delay(plant):
    plant.start()
    assert "Nothing was set" in plant.calibrate("delay", "--apply")
