"""With no flags, `aortc calibrate` gives a good result or none."""

import subprocess

import numpy as np
import pytest
from astropy.io import fits

from support.control import ControlledRig
from support.linear_plant import LinearPlant, lag_of
from support.program import PROGRAM, REPOSITORY, environment

STROKE = 1.6


@pytest.fixture
def plant(config):
    with ControlledRig(config) as rig:
        plant = LinearPlant(rig)
        plant.matrix, plant.lag = plant.random.normal(size=(240, 6)), lag_of(1)
        yield plant


def measure(plant, *flags):
    """Returns the true error as a fraction of the matrix, the header, and what was printed."""
    printed = plant.calibrate("interaction", "--delay", 1, *flags)
    matrix, header = fits.getdata(plant.config.folder / "interaction.fits", header=True)
    return np.linalg.norm(matrix - plant.matrix) / np.linalg.norm(plant.matrix), header, printed


def refusal(plant, *flags):
    said = plant.calibrate("interaction", "--delay", 1, *flags, status=1)
    assert not (plant.config.folder / "interaction.fits").exists()
    return said


@pytest.mark.parametrize("pattern", ["hadamard", "actuator"])
def test_the_amplitude_comes_down_until_a_saturating_sensor_is_linear(plant, pattern):
    plant.saturation, plant.noise = 0.01, 1e-5
    plant.start()
    error, header, printed = measure(plant, "--pattern", pattern)
    assert error < 0.025
    assert f"dm: amplitude {header['AMPLIT1']:.3g}, {100 * header['NONLIN1']:.1f}% from linear" in printed


def test_a_given_amplitude_is_kept_and_its_nonlinearity_is_the_error(plant):
    plant.saturation = 0.1
    plant.start()
    assert "from linear at this --amplitude" in refusal(plant, "--amplitude", 0.1)
    error, header, _ = measure(plant, "--amplitude", 0.01)
    assert header["AMPLIT1"] == pytest.approx(0.01)
    assert header["NONLIN1"] == pytest.approx(error, rel=0.3)


def test_a_sensor_that_is_linear_at_no_amplitude_gives_no_matrix(plant):
    plant.saturation, plant.noise = 1e-4, 1e-6
    plant.start()
    assert "from linear at the best amplitude" in refusal(plant)


def test_the_delay_is_right_although_the_sensor_saturates(plant):
    plant.saturation, plant.noise, plant.lag = 0.01, 1e-5, lag_of(2.25)
    plant.start()
    plant.calibrate("delay", "--longest", 4)
    assert fits.getval(plant.config.folder / "step-response.fits", "DELAY") == pytest.approx(2.25, abs=0.02)


def test_noise_brings_larger_pokes_and_more_repeats(plant):
    plant.noise = 0.05
    plant.start()
    error, header, printed = measure(plant, "--seconds", 600)
    assert error < 0.022
    assert header["NOISE"] == pytest.approx(error, rel=0.15)
    assert header["REPEATS"] > 2 and f"{header['REPEATS']} repeats" in printed
    assert np.abs(plant.departures()).max() == pytest.approx(0.08 * STROKE)


def test_noise_that_outlasts_the_time_is_a_failure_unless_it_is_allowed(plant):
    # With fewer slopes, so much noise would now and then pass for nonlinearity.
    plant.noise, plant.matrix = 0.2, plant.random.normal(size=(4800, 6))
    plant.start()
    said = refusal(plant, "--seconds", 0, "--amplitude", 0.1)
    assert "found noise of" in said and "expected at most 10%" in said
    error, header, _ = measure(plant, "--seconds", 0, "--amplitude", 0.1, "--max-noise", 0.5)
    assert header["NOISE"] == pytest.approx(error, rel=0.15)


def test_noise_that_is_slower_than_a_pose_is_counted(plant):
    plant.start()
    step = plant.step

    def wander():
        plant.static += plant.random.normal(0, 0.005, len(plant.static))
        step()

    plant.step = wander
    error, header, _ = measure(plant, "--seconds", 0, "--amplitude", 0.05, "--frames", 8)
    assert header["NOISE"] == pytest.approx(error, rel=0.25)


@pytest.mark.parametrize("step", ["reference", "delay --longest 4", "interaction --delay 1"])
def test_a_correction_that_was_left_on_the_mirror_is_refused(plant, step):
    plant.config["reconstructor.matrix"] = np.linalg.pinv(plant.matrix)
    plant.start()
    plant.rig.control.do("close")
    plant.run_until(lambda: not plant.is_at_rest())
    plant.rig.control.do("open")
    assert "ctl CONFIG flatten" in plant.calibrate(*step.split(), status=1)
    plant.calibrate(*step.split(), "--keep-correction", "--out", "kept.fits")
    plant.rig.control.do("flatten")
    plant.rig.catch_up(plant.rig.control.do("status"))
    plant.calibrate(*step.split())


def test_the_defaults_reach_the_best_strehl_on_the_simulator():
    command = [
        REPOSITORY / "scripts/bench-calibration",
        "--bench",
        "sim",
        "--light",
        "bright",
        "--limits",
        "50",
    ]
    env = environment({"AORTC": str(PROGRAM)})
    result = subprocess.run(
        [*command, "--sweep=--cut 0.05"], env=env, capture_output=True, text=True, timeout=600
    )
    assert result.returncode == 0, result.stdout + result.stderr
    default, best = map(float, result.stdout.splitlines()[-1].split("|")[4:6])
    assert best > 0.5 and default > best - 0.02
