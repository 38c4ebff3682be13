"""The one rule for masks and maps, in the configuration and in `calibrate matrix`."""

import numpy as np
import pytest
from astropy.io import fits

from support.array_files import processed, use_vector_sensor
from support.config import ACTUATORS, OFFSET, SLOPES, random_frames
from support.control import controlled_rig
from support.program import refusal, succeeds

FROM_0 = np.array([[2, -1, 0], [4, 1, 3]])
INSIDE = FROM_0 >= 0
MAPS = {
    "from 0": FROM_0,
    "from 0 with NaN": np.where(INSIDE, FROM_0, np.nan),
    "from 1": FROM_0 + 1,
    "from 1 with negatives": np.where(INSIDE, FROM_0 + 1, -1),
    "with axes of length 1": FROM_0.reshape(1, 2, 3, 1),
}
FRAMES = random_frames(2)

rig = pytest.fixture(controlled_rig)


def as_images(vectors):
    return np.where(INSIDE, np.asarray(vectors)[..., FROM_0], np.nan)


def commands(config):
    return processed(config, FRAMES, "--commands")


@pytest.mark.parametrize("name", MAPS)
def test_a_mirrors_arrays_through_its_map(config, name):
    basis = np.random.default_rng(0).normal(size=(ACTUATORS, 3))
    step = np.linspace(0.01, 0.05, ACTUATORS)
    config["reconstructor.matrix"] = config["reconstructor.matrix"][:3]
    config.update({"reconstructor.modes_to_commands": basis, "mirrors.dm.limits.step": step})
    expected = commands(config)
    config.update(
        {
            "mirrors.dm.map": MAPS[name],
            "mirrors.dm.offset": as_images(OFFSET),
            "mirrors.dm.limits.step": np.nan_to_num(as_images(step)),
            "reconstructor.modes_to_commands": as_images(basis.T),
        }
    )
    assert np.array_equal(commands(config), expected)


def test_a_map_from_0_that_fills_its_image(config):
    expected = commands(config)
    config.update({"mirrors.dm.map": np.arange(5)[::-1], "mirrors.dm.dead": 0})
    assert np.array_equal(commands(config), expected)


def test_nan_inside_a_map_is_refused_also_after_a_live_change(rig):
    rig.config.update({"mirrors.dm.map": FROM_0, "mirrors.dm.offset": as_images(OFFSET)})
    rig.start()
    config = rig.config.endpoint("control")
    assert "no value differs" in succeeds("ctl", config, "reload")
    line = refusal("ctl", config, "set", "mirrors.dm.map=[[0, 1, 2], [3, 4, -1]]")
    assert "mirrors.dm.offset: found nan at index [0, 1]" in line
    assert "found nan at index [1]" in refusal("ctl", config, "set", "mirrors.dm.park=[0, .nan, 0, 0, 0]")


def test_nan_outside_a_map_can_be_set_and_saved(rig):
    rig.config["mirrors.dm.map"] = FROM_0
    rig.start()
    folder, control = rig.config.folder, rig.config.endpoint("control")
    np.savetxt(folder / "flat.txt", as_images(np.full(ACTUATORS, 0.25)))
    succeeds("ctl", control, "set", f"mirrors.dm.offset={folder}/flat.txt")
    succeeds("ctl", control, "save", folder / "saved")
    assert "offset 0.25," in succeeds("check", folder / "saved" / "config.yaml")


def test_a_cube_of_modes_follows_a_live_change_of_the_map(rig):
    rig.config["reconstructor.matrix"] = rig.config["reconstructor.matrix"][:3]
    rig.config.update(
        {"mirrors.dm.map": FROM_0, "reconstructor.modes_to_commands": as_images(np.eye(3, ACTUATORS))}
    )
    rig.start()
    control = rig.config.endpoint("control")
    succeeds("ctl", control, "set", "controller.gain=0.1")
    line = refusal("ctl", control, "set", "mirrors.dm.map=[[0, 1, 2], [3, 4, -1]]")
    assert "modes_to_commands: found nan at index [0, 0, 1]" in line


@pytest.mark.parametrize(
    ("valid", "cells"),
    [(valid, [2, 4, 0, 5, 3]) for valid in MAPS.values()]
    + [(INSIDE * factor, [0, 2, 3, 4, 5]) for factor in (1, 255, np.linspace(0.2, 1, 3))]
    + [(np.arange(6).reshape(2, 3), range(6))],
)
def test_the_boxes_in_use(config, valid, cells):
    config.remove("reconstructor", "controller")
    thresholds = np.arange(6.0) * 10
    config.update({"start": "open", "sensors.wfs.centroid.threshold": thresholds})
    expected = processed(config, FRAMES).reshape(2, 2, 6)[..., cells].reshape(2, -1)
    config["sensors.wfs.subapertures"]["valid"] = valid
    config["sensors.wfs.centroid.threshold"] = np.where(np.isin(range(6), cells), thresholds, np.nan).reshape(
        2, 3
    )
    assert np.array_equal(processed(config, FRAMES), expected)
    assert f"from {len(cells)} boxes" in succeeds("check", config.write())


def test_pixels_in_use(config):
    use_vector_sensor(config, 2, 3)
    frame = np.arange(6.0).reshape(2, 3)
    config["sensors.wfs.valid"] = np.array([[0, -1, 1], [2, 3, 4]])
    config["sensors.wfs.reference"] = np.where(INSIDE, 1, np.nan)
    assert np.array_equal(processed(config, frame), [frame[INSIDE] - 1])
    config["sensors.wfs.valid"] = FROM_0
    assert "numbers that run row by row" in refusal("check", config.write())


def invert(folder, *arguments, run=succeeds, **arrays):
    for flag, array in arrays.items():
        np.save(folder / f"{flag}.npy", array)
        arguments += (f"--{flag.replace('_', '-')}", folder / f"{flag}.npy")
    return run("calibrate", "matrix", *arguments, "--cut", "0", "--out", folder / "control.fits")


@pytest.mark.parametrize("applied", [False, True])
def test_an_interaction_matrix_before_or_after_its_mask(folder, applied):
    matrix = np.random.default_rng(1).normal(size=(5, 3))
    invert(folder, interaction=matrix if applied else as_images(matrix.T), slope_mask=FROM_0)
    assert np.allclose(fits.getdata(folder / "control.fits"), np.linalg.pinv(matrix), atol=1e-5)


def test_a_cube_of_modes_goes_through_the_configured_map(config):
    random = np.random.default_rng(2)
    basis = random.normal(size=(ACTUATORS, 3)).astype(np.float32)
    config["mirrors.dm.map"] = FROM_0
    invert(
        config.folder,
        config.write(),
        interaction=random.normal(size=(SLOPES, ACTUATORS)),
        basis=as_images(basis.T),
    )
    assert np.array_equal(fits.getdata(config.folder / "control-basis.fits"), basis)


def test_weights_given_as_a_mask_are_blamed(folder):
    line = invert(folder, run=refusal, interaction=np.ones((4, 9)), actuator_mask=[[1, 1], [2.5, 1]])
    assert "found 2.5 at [1, 0]" in line
