"""What one step of `aortc calibrate` writes, as the next one reads it."""

from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits

from support.control import ControlledRig
from support.linear_plant import LinearPlant
from support.program import refusal, succeeds

MATRIX = ("calibrate", "matrix", "loop.yaml", "--interaction", "interaction.fits")


@pytest.fixture
def plant(config, monkeypatch):
    monkeypatch.chdir(config.folder)
    with ControlledRig(config) as rig:
        yield LinearPlant(rig)


def modes_seen(response):
    """What the matrix makes of a unit of each of its own modes, given the slopes of each actuator."""
    return fits.getdata("control.fits") @ response @ fits.getdata("control-basis.fits")


def poke_modes(plant, modes):
    fits.writeto("modes.fits", modes)
    plant.start()
    return plant.calibrate("interaction", "--modes", "modes.fits", "--delay", 3)


@pytest.mark.parametrize(
    "arguments",
    [
        *(
            f"{step} --out loop.yaml"
            for step in ("dark", "reference", "delay", "interaction", "transfer", "gains")
        ),
        "matrix --interaction in.fits --out loop.yaml",
        "interaction --modes in.fits --out ./in.fits",
        "transfer --shape in.fits --out ./in.fits",
        "dark --key in.fits --server-key daemon.pub --out in.fits",
        "geometry --key desk.key --server-key boxes.csv",
    ],
)
def test_no_step_replaces_one_of_its_inputs(config, monkeypatch, arguments):
    monkeypatch.chdir(config.folder)
    config.write()
    fits.writeto("in.fits", config["reconstructor.matrix"].T)
    Path("boxes.csv").write_text("a key")
    step, *flags = arguments.split()
    assert "input" in refusal("calibrate", step, "loop.yaml", *flags)


def test_a_mirror_with_smaller_units_is_not_dead(plant):
    plant.config.add("mirrors.tt", like="mirrors.dm", **{"actuators": 2, "limits.min": -50, "limits.max": 50})
    plant.config["mirrors.dm.map"] = np.ones((2, 3))
    plant.matrix = np.hstack([plant.matrix, plant.random.normal(0, 0.03, (24, 2))])
    plant.noise = 1e-6  # the inverse magnifies it 200 times in the weak columns
    plant.start()
    assert "0 dead" in plant.calibrate("interaction", "--delay", 3)
    assert "no dead actuators" in succeeds(*MATRIX, "--basis", "kl", "--cut", "0.001")
    np.testing.assert_allclose(modes_seen(plant.matrix), np.eye(7), atol=0.05)


def test_a_small_mode_is_not_dead(plant):
    assert "0 dead" in poke_modes(plant, plant.random.normal(size=(6, 3)) * [1, 1, 0.02])
    assert "no dead modes" in succeeds(*MATRIX)


def test_a_basis_is_inverted_as_slaving_leaves_it(plant):
    plant.config.update({"mirrors.dm.map": np.ones((2, 3)), "mirrors.dm.slaves": [[5, 0, 1]]})
    plant.start()
    plant.calibrate("interaction", "--delay", 3)
    succeeds(*MATRIX, "--basis", "kl", "--modes", "3")
    slaving = np.eye(6)[[0, 1, 2, 3, 4, 0]]
    np.testing.assert_allclose(modes_seen(plant.matrix @ slaving), np.eye(3), atol=0.01)


def test_one_poked_mode_may_be_a_vector(plant):
    poke_modes(plant, plant.random.normal(size=6))
    succeeds(*MATRIX)
    np.testing.assert_allclose(modes_seen(plant.matrix), [[1]], atol=0.01)


def test_a_basis_that_changed_since_it_was_poked_is_refused(plant):
    modes = plant.random.normal(size=(6, 3))
    poke_modes(plant, modes)
    fits.writeto("modes.fits", -modes, overwrite=True)
    assert "has changed since it was poked" in refusal(*MATRIX)
    np.save("kept.npy", modes)
    succeeds(*MATRIX, "--poked", "kept.npy")
    fits.writeto("modes.fits", modes, overwrite=True)
    succeeds(*MATRIX)
    np.testing.assert_allclose(modes_seen(plant.matrix), np.eye(3), atol=0.01)


def test_a_control_matrix_is_not_taken_for_an_interaction_matrix(config, monkeypatch):
    monkeypatch.chdir(config.folder)
    config.write()
    fits.writeto("interaction.fits", config["reconstructor.matrix"].T)
    succeeds(*MATRIX)
    assert "found a result of calibrate 'matrix'" in refusal(
        *MATRIX[:-1], "control.fits", "--out", "again.fits"
    )
