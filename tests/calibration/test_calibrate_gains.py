"""`aortc calibrate gains`, against a linear plant and theory in NumPy."""

import numpy as np
import pytest

from support.control import ControlledRig
from support.feedback import FREQUENCIES, PSEUDO_OPEN_LOOP, calibrated, margins, open_loop, response
from support.turbulent_plant import TurbulentPlant


@pytest.fixture
def plant(config):
    with ControlledRig(config) as rig:
        yield TurbulentPlant(rig)


def faint_star(plant):
    """The first mode is far above the noise, and the last is below it."""
    plant.turbulence_rms = np.array([1, 0.3, 0.1, 0.04])
    plant.noise_rms = np.array([0.03, 0.1, 0.15, 0.2])
    plant.memory = 0.995


def variances_in_theory(plant, gains):
    """The true residual of each mode, at a gain for each or for all."""
    loop = np.reshape(gains, (-1, 1)) * open_loop(FREQUENCIES, numerator=[1])
    spectrum = (1 - plant.memory**2) / abs(response([1, -plant.memory], FREQUENCIES)) ** 2
    turbulence = (spectrum / abs(1 + loop) ** 2).mean(axis=1)
    return plant.turbulence_rms**2 * turbulence + plant.noise_rms**2 * (abs(loop / (1 + loop)) ** 2).mean(
        axis=1
    )


def assert_near_optimum(plant, gains, highest_gain):
    """Returns the best single gain."""
    candidates = np.geomspace(0.002, highest_gain, 80)
    table = np.array([variances_in_theory(plant, gain) for gain in candidates])
    excess = variances_in_theory(plant, gains) / table.min(axis=0)
    print("gains:", gains, "best:", candidates[table.argmin(axis=0)], "excess:", excess)
    assert excess.max() < 1.25 and variances_in_theory(plant, gains).sum() < 1.03 * table.min(axis=0).sum()
    return candidates[table.sum(axis=1).argmin()]


def test_on_a_faint_star_gains_beats_the_best_single_gain(plant):
    faint_star(plant)
    plant.start()
    gains, header, _ = calibrated(plant, "gains", "--delay", "2.5", "--frames", "16384", "--apply")
    np.testing.assert_array_equal(plant.rig.control.get("controller.gain"), gains)
    single_gain = assert_near_optimum(plant, gains, header["MAXGAIN"])
    assert header["ONEGAIN"] == pytest.approx(single_gain, rel=0.2)
    sensed = variances_in_theory(plant, gains).sum() + (plant.noise_rms**2).sum()
    assert header["VARBEST"] == pytest.approx(sensed, rel=0.1)
    assert header["VARBEST"] < header["VARONE"] <= header["VARNOW"] * 1.001

    with_gains = plant.residual_variance(3000, seed=5)
    plant.rig.control.do("set", {"controller.gain": single_gain})
    with_single_gain = plant.residual_variance(3000, seed=5)
    print("true residual variance:", with_gains, "against", with_single_gain, "at", single_gain)
    assert with_gains < 0.85 * with_single_gain


def test_gains_copes_with_dropped_frames_and_lost_telemetry(plant):
    faint_star(plant)
    plant.is_dropped = lambda frame: frame % 53 == 0
    plant.start()
    with plant.lossy_telemetry(lambda frame: frame % 17 == 0 or frame % 1001 < 50) as endpoint:
        gains, header, _ = calibrated(plant, "gains", "--delay", "2.5", "--telemetry", endpoint)
    assert header["MISSED"] > 800
    sensed = variances_in_theory(plant, gains).sum() + (plant.noise_rms**2).sum()
    assert header["VARBEST"] == pytest.approx(sensed, rel=0.07)
    assert_near_optimum(plant, gains, header["MAXGAIN"])
    assert plant.rig.control.get("controller.gain") == pytest.approx(0.3)


def test_frequent_long_gaps_in_telemetry_do_not_raise_a_noisy_mode_s_gain(plant):
    faint_star(plant)
    plant.start()
    with plant.lossy_telemetry(lambda frame: frame % 150 < 30) as endpoint:
        flags = ("--delay", "2.5", "--frames", "16384", "--telemetry", endpoint)
        gains, header, _ = calibrated(plant, "gains", *flags)
    assert header["MISSED"] > 4000
    assert_near_optimum(plant, gains, header["MAXGAIN"])


@pytest.mark.parametrize(
    ("optical_gain", "flags", "least"), [(1.6, (), (6, 35)), (1, ("--phase-margin", "60"), (6, 60))]
)
def test_gains_keeps_the_margins_and_leaves_modes_that_are_off(plant, optical_gain, flags, least):
    plant.optical_gain = optical_gain
    plant.rig.config["controller.gain"] = [0, 0.2, 0.2, 0.2]
    plant.noise_rms[:] = 0
    plant.memory = 0.9999
    plant.start()
    gains, header, _ = calibrated(plant, "gains", "--frames", "2048", *flags)
    assert header["DELAY"] == pytest.approx(2.5, abs=0.05)
    assert gains[0] == 0 and gains.max() == pytest.approx(header["MAXGAIN"])
    for factor, is_kept in ((0.98, True), (1.05, False)):
        kept = margins(open_loop(FREQUENCIES, numerator=[factor * optical_gain * gains.max()]))[1:]
        assert np.all(np.greater(kept, least)) == is_kept


def test_gains_takes_the_delay_of_pseudo_open_loop_and_predicts_that_law(plant):
    faint_star(plant)
    plant.rig.config.update(PSEUDO_OPEN_LOOP)
    plant.start()
    gains, header, result = calibrated(plant, "gains", "--frames", "4096")
    assert "delay 2.50 frames as configured" in result.stdout
    spectrum = (1 - plant.memory**2) / abs(response([1, -plant.memory], FREQUENCIES)) ** 2
    sensed = 0
    for gain, turbulence, noise in zip(gains, plant.turbulence_rms, plant.noise_rms, strict=True):
        loop = open_loop(FREQUENCIES, [gain], [1, gain - 0.99, -gain / 2, -gain / 2])
        sensed += ((turbulence**2 * spectrum + noise**2) / abs(1 + loop) ** 2).mean()
    assert header["VARBEST"] == pytest.approx(sensed, rel=0.1)
    assert gains[0] > 0.7 and gains[3] < 0.05


@pytest.mark.parametrize(
    ("step", "noise_rms", "cause"), [(20, 6, "too uncertain"), (0.002, 0.1, "limits acted")]
)
def test_gains_asks_for_a_delay_that_it_cannot_measure(plant, step, noise_rms, cause):
    plant.rig.config.update({"mirrors.dm.limits.step": step, "safety.max_swinging": "none"})
    plant.noise_rms[0] = noise_rms
    plant.start()
    result = plant.calibrate("gains", "--apply")
    print(result.stderr)
    assert result.returncode == 1 and cause in result.stderr and "give --delay" in result.stderr
    assert plant.rig.control.get("controller.gain") == pytest.approx(0.3)
