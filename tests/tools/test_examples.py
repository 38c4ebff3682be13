"""Every example, closed against `aortc sim` by the commands that it gives."""

from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits

from support.alarms import FRAMES_FOR_CHECKS, alarms_in
from support.examples import EXAMPLES, Example
from support.program import refusal, succeeds

# The GigE Vision camera needs a namespace: see test_sim_gige.py.
NAMES = sorted({file.stem for file in EXAMPLES.glob("*.yaml")} - {"gige"})
# The service's example has only a weak tip-tilt loop, and says nothing of the simulator.
SLOW_TIP = ("--seeing", "0", "--vibration-hz", "2", "--vibration-um", "0.5", "--photons", "2e4")


def calibrated(name, folder):
    example = Example(name, folder)
    example.calibrate()
    return example


def written(example, name):
    return fits.getdata(example.file.with_suffix(".sim") / f"{name}.fits").astype(float)


@pytest.mark.parametrize("name", NAMES)
def test_each_example_lowers_the_residual_with_no_alarm(name, folder):
    example = calibrated(name, folder)
    del example.tree["safety"]["stale_periods"]
    open_nm, closed_nm = example.close(*(SLOW_TIP if name == "example" else ()), frames=FRAMES_FOR_CHECKS)
    assert closed_nm < 0.4 * open_nm
    assert alarms_in(Path(example.tree["state_dir"]).with_suffix(".log").read_text()) == []


def test_both_predictive_laws_beat_every_integrator_on_a_vibration(folder):
    integrated = []
    for gain in 0.1, 0.4, 0.7, 1.0, 1.3, 1.6, 1.8, 1.9, 1.97:  # with one frame of delay it is stable below 2
        example = Example("iir", folder)
        example.tree["controller"] = {"type": "integrator", "gain": gain}
        integrated.append(example.close().closed_nm)
    # An integrator leaves |1 - 1/z| / |1 - (1 - gain) / z| of a line.
    line_nm, delay = 2000 / np.sqrt(2), np.exp(-2j * np.pi * 0.12)
    assert integrated[3] == pytest.approx(line_nm * abs(1 - delay), rel=0.05)
    for name in "iir", "state-space":
        assert Example(name, folder).close().closed_nm < 0.6 * min(integrated)


def test_only_the_slow_sensor_corrects_tip(folder):
    example = calibrated("several-sensors", folder)
    open_nm, closed_nm = example.close(*SLOW_TIP)
    assert closed_nm < 0.3 * open_nm
    control = written(example, "control")
    control[:, -2:] = 0
    fits.writeto(folder / "fast.fits", control)
    example.tree["reconstructor"]["matrix"] = "fast.fits"
    open_nm, closed_nm = example.close(*SLOW_TIP)
    assert closed_nm > 0.8 * open_nm


def test_offloads_relieve_mirrors_of_little_stroke(folder):
    example = calibrated("woofer-tweeter", folder)
    assert not written(example, "control")[2:23].any()
    tip_tilt, _, tweeter = example.tree["mirrors"]
    tip_tilt["limits"] = {"min": -0.2, "max": 0.2}
    tweeter["limits"] = {"min": -0.3, "max": 0.3}
    example.tree["safety"]["max_saturated"] = 1
    offloads = example.tree["offloads"]
    for offload in offloads:
        offload["interval_s"] = 0.005
    both_nm = example.close("--wind", "1").closed_nm
    for alone in offloads:
        example.tree["offloads"] = [alone]
        assert both_nm < 0.85 * example.close("--wind", "1").closed_nm


def test_counts_images_and_scrambled_pixels_change_nothing(folder):
    example = calibrated("command-stages", folder)
    plain = Example("command-stages", folder)
    del plain.tree["mirrors"][0]["counts"], plain.tree["mirrors"][0]["sink"]["image"]
    for each in plain, example:  # at that limit, rounding decides whether the whole mirror moves
        del each.tree["mirrors"][0]["limits"]["neighbour"]
    example.tree["sensors"][0]["pixel_order"] = np.random.default_rng(1).permutation(48 * 48).tolist()
    plain_nm = plain.close().closed_nm
    assert example.close().closed_nm == pytest.approx(plain_nm, rel=0.02)


def test_channels_bend_a_mirror_that_is_flat_at_its_offset(folder):
    example = calibrated("command-stages", folder)
    example.tree["start"] = "open"
    del example.tree["mirrors"][1]["disturbance"]
    assert example.close("--seeing", "0", frames=5) == (0, round(np.hypot(200, 100)))


def test_the_modal_matrix_undoes_its_basis(folder):
    example = calibrated("modal", folder)
    basis, modal = written(example, "basis"), written(example, "modal-control")
    np.testing.assert_allclose(modal @ written(example, "interaction") @ basis, np.eye(40), atol=1e-4)
    np.testing.assert_allclose(basis @ modal, written(example, "control"), atol=1e-5)
    assert np.all(np.diff(np.linalg.norm(basis, axis=0)) > -1e-4)


def test_calibrating_again_gives_the_same_files(folder):
    example = calibrated("pyramid", folder)
    before = written(example, "reference-wfs")
    succeeds("sim", example.file, "--calibrate", "--force")
    assert before.any()
    np.testing.assert_array_equal(written(example, "reference-wfs"), before)


@pytest.mark.parametrize(
    ("name", "flags", "said"),
    [
        ("modal", "--calibrate --modes 500", "--modes: found 500, expected at most"),
        ("brightest", "--calibrate --set sensors.wfs.min_flux=1e9", "sensors.wfs: found no response"),
        ("iir", "--modes 2", "--calibrate"),
        ("iir", "--async-frames 0", "--async-frames"),
        ("iir", "--vibration-um nan", "--vibration-um"),
        ("vector", "--calibrate --set sensors.modes.frame.width=500", "sensors.modes.frame: found 500"),
        ("intensities", "--calibrate --set sensors.wfs.frame.width=4", "four pupils"),
        ("woofer-tweeter", "--calibrate --set offloads.woofer.to=horn", "offloads.woofer.to: found 'horn'"),
    ],
)
def test_what_cannot_be_simulated_is_refused_and_writes_nothing(folder, name, flags, said):
    assert said in refusal("sim", Example(name, folder).file, *flags.split())
    assert not list(folder.glob("*.sim"))
