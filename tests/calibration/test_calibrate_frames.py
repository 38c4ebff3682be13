"""`aortc calibrate dark` and `reference`."""

import itertools
import subprocess

import numpy as np
import pytest
from astropy.io import fits

from support.config import HEIGHT, SLOPES, WIDTH, random_frames
from support.control import controlled_rig
from support.program import PROGRAM, SHORT_TIMEOUT, eventually, refusal
from support.reference import Reference, assert_close

rig = pytest.fixture(controlled_rig, name="rig")

FRAMES = random_frames(2)


def calibrate(rig, step, frames, *arguments, daemon=None):
    """Feeds the frames in turn until the step ends."""
    command = [PROGRAM, "calibrate", step, daemon or rig.config.write(), *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": rig.config.folder}
    turns = itertools.cycle(frames)
    with subprocess.Popen(command, **pipes) as run:
        eventually(lambda: rig.step(next(turns)) and run.poll() is not None, f"calibrate {step} to end")
        return run.returncode, *run.communicate()


def test_the_dark_is_the_mean_in_the_images_order(rig):
    order = np.random.default_rng(1).permutation(HEIGHT * WIDTH)
    rig.config.update({"start": "open", "sensors.wfs.dark": 7})
    rig.config["sensors.wfs.pixel_order"] = order.reshape(HEIGHT, WIDTH).astype(float)
    rig.start()
    frames = np.array([np.full((HEIGHT, WIDTH), level, np.uint16) for level in (99, 103)])
    frames[:, 3, 4] += 500
    status, printed, said = calibrate(rig, "dark", frames, "--frames", "10", "--apply")
    assert status == 0, said
    assert printed == "dark.fits: 10 frames, median 101, noise 2.11, 1 hot pixel(s)\n"
    dark, header = fits.getdata(rig.config.folder / "dark.fits", header=True)
    assert_close(dark, frames.mean(axis=0).ravel()[order].reshape(HEIGHT, WIDTH))
    assert [header[key] for key in ("STEP", "SENSOR", "FRAMES", "HOT")] == ["dark", "wfs", 10, 1]
    assert_close(rig.control.get("sensors.wfs.dark"), dark)


def test_the_reference_replaces_the_old_one_whatever_the_weights(rig):
    expected = np.mean([Reference(rig.config).slopes(frame) for frame in FRAMES], axis=0)
    old = np.linspace(-1, 1, SLOPES)
    weights = np.array([1, 0.5, 0, 2, 1, 1])
    rig.config.update({"start": "open", "sensors.wfs.reference": old, "sensors.wfs.box_weights": weights})
    rig.start()
    endpoint = rig.config.endpoint("control")
    status, _, said = calibrate(rig, "reference", FRAMES, "--frames", "6", "--out", "r.fits", daemon=endpoint)
    assert status == 0, said
    assert_close(fits.getdata(rig.config.folder / "r.fits"), np.where(np.tile(weights, 2) > 0, expected, old))
    assert_close(rig.control.get("sensors.wfs.reference"), old)


@pytest.mark.parametrize(
    ("start", "light", "said"), [("closed", 1, "state closed, expected open"), ("open", 0, "found no light")]
)
def test_no_reference_is_taken_in_a_closed_loop_or_in_the_dark(rig, start, light, said):
    rig.config["start"] = start
    rig.start()
    status, _, stderr = calibrate(rig, "reference", FRAMES[:1] * light, "--frames", "3", "--apply")
    assert status == 1 and said in stderr
    assert not (rig.config.folder / "reference.fits").exists()


def test_a_slope_is_averaged_over_its_lit_frames(rig):
    expected = Reference(rig.config).slopes(FRAMES[0]).reshape(2, -1).T.ravel()
    rig.config.update({"start": "open", "sensors.wfs.reference": 1, "sensors.wfs.slope_order": "xyxy"})
    rig.start()
    half_dark = FRAMES[0] * (np.arange(WIDTH) > 6).astype(np.uint16)
    status, _, said = calibrate(rig, "reference", [FRAMES[0], half_dark, 0 * half_dark], "--frames", "9")
    assert status == 0, said
    assert_close(fits.getdata(rig.config.folder / "reference.fits"), expected)


def test_a_silent_camera_and_bad_flags_are_named(rig):
    rig.start()
    file, out = rig.config.write(), ("--out", rig.config.folder / "dark.fits")
    assert "is the camera running" in refusal("calibrate", "dark", file, *out, SHORT_TIMEOUT, status=1)
    assert "expected one of the daemon's sensors: wfs" in refusal(
        "calibrate", "dark", file, *out, "--sensor", "x"
    )
    assert "--frames: found 0" in refusal("calibrate", "dark", file, *out, "--frames", "0")
    assert "cannot write" in refusal(
        "calibrate", "dark", file, "--out", rig.config.folder / "no" / "dark.fits"
    )
    assert "expected one of all, dark, geometry" in refusal("calibrate")


PUPILS = {"origins": [[1, 1], [7, 1], [1, 7], [7, 7]], "size": 4}


def exposures(photons):
    """From a camera with a bias of 100 counts and a read noise of 2."""
    random = np.random.default_rng(5)
    electrons = random.poisson(photons, (200, HEIGHT, WIDTH))
    return random.normal(100 + electrons, 2).round().astype(np.uint16)


def lamp(sensor):
    photons = np.zeros((HEIGHT, WIDTH))
    if sensor == "pyramid":
        for x, y in PUPILS["origins"]:
            photons[y : y + 4, x : x + 4] = 20
    else:
        photons[4:11:6, 3:16:6] = 20
    return photons


@pytest.mark.parametrize(
    ("sensor", "dark"), [("shack_hartmann", 0), ("shack_hartmann", 100), ("pyramid", 0), ("intensities", 100)]
)
def test_read_noise_is_no_reference_but_a_faint_lamp_is(rig, sensor, dark):
    if sensor != "shack_hartmann":
        rig.config.remove("sensors.wfs.subapertures", "reconstructor")
    if sensor == "pyramid":
        rig.config["sensors.wfs.pupils"] = PUPILS
    rig.config.update({"start": "open", "sensors.wfs.type": sensor, "sensors.wfs.dark": dark})
    rig.start()
    status, _, said = calibrate(rig, "reference", exposures(0), "--frames", "20", "--apply")
    assert status == 1 and "found no light" in said
    assert not np.any(rig.control.get("sensors.wfs.reference"))
    status, printed, said = calibrate(rig, "reference", exposures(lamp(sensor)), "--frames", "20")
    assert status == 0 and " 0 unlit" in printed, said


@pytest.mark.parametrize("step", ["delay", "interaction"])
def test_no_mirror_is_poked_in_the_dark(rig, step):
    rig.config["start"] = "open"
    rest = rig.start().values
    status, _, said = calibrate(rig, step, exposures(0))
    assert all(np.array_equal(command.values, rest) for command in rig.mirror.history)
    assert status == 1 and "found no light" in said


def test_no_geometry_is_taken_through_a_correction(rig):
    rig.start()
    rig.step(FRAMES[0])
    rig.control.do("open")
    status, _, said = calibrate(rig, "geometry", FRAMES[:1], "--frames", "2")
    assert status == 1 and "ctl CONFIG flatten" in said
    assert "spots" in calibrate(rig, "geometry", FRAMES[:1], "--frames", "2", "--keep-correction")[2]


def test_a_box_with_only_read_noise_is_unlit(rig):
    rig.config.update({"start": "open", "sensors.wfs.dark": 100})
    rig.start()
    photons = lamp("shack_hartmann") * (np.arange(WIDTH) > 6)
    assert " 4 unlit" in calibrate(rig, "reference", exposures(photons), "--frames", "20")[1]


def test_a_dark_with_light_is_not_applied_but_one_with_offsets_is(rig):
    rig.start()
    most_pixels = np.arange(WIDTH) > WIDTH / 3
    status, _, said = calibrate(rig, "dark", exposures(200 * most_pixels), "--apply")
    assert status == 1 and "found light on" in said
    assert not (rig.config.folder / "dark.fits").exists()
    status, printed, said = calibrate(rig, "dark", exposures(0) + np.uint16(200) * ~most_pixels, "--apply")
    assert status == 0 and "light" not in printed, said


def test_a_reference_needs_no_mirror_driver(rig):
    rig.config["start"] = "open"
    camera = rig.add_camera()
    rig.start_daemon()
    camera.wait_subscribed()
    rig.step = lambda pixels: camera.send(pixels) is not None
    status, _, said = calibrate(rig, "reference", FRAMES[:1], "--frames", "3")
    assert status == 0, said
