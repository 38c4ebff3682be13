"""Which of a file's arrays is taken, and in what shapes."""

import gzip

import numpy as np
import pytest
import scipy.io
from astropy.io import fits

from support.array_files import processed, read_back, use_vector_sensor, write_hdus
from support.config import ACTUATORS, HEIGHT, SLOPES, WIDTH
from support.control import controlled_rig
from support.program import aortc, refusal, succeeds

A, B, C = FRAMES = np.random.default_rng(0).integers(0, 250, (3, 2, 3)).astype(np.float32)
STUB = np.zeros(2)

rig = pytest.fixture(controlled_rig)


def checked(config, name):
    use_vector_sensor(config, 2, 3)
    config["sensors.wfs.reference"] = str(name)
    return aortc("check", config.write())


def test_the_only_array_that_fits_is_taken_and_named(config):
    file = write_hdus(config.folder / "a.fits", STUB, A.T, ("REF", B))
    assert np.array_equal(read_back(config, file, 2, 3), B)
    result = checked(config, file)
    assert f"sensors.wfs.reference from {file}[REF]" in result.stdout
    assert result.stderr == ""


def test_the_first_is_taken_with_one_warning_if_another_fits(config):
    file = write_hdus(config.folder / "a.fits", A, B)
    assert np.array_equal(read_back(config, file, 2, 3), A)
    [warning] = checked(config, file).stderr.splitlines()
    assert "fits too" in warning
    assert "a.fits[1]" in warning


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.fits", "several arrays that fit: [ONE] of shape (2, 3), [2] of shape (2, 3)"),
        ("a.fits[3]", "found no array '3', expected one of [0] of shape (2,), [ONE]"),
        ("a.fits[0]", "found shape (2,), expected"),
        ("b.fits", "found [0] of shape (2,), [1] of shape (3, 2); expected"),
    ],
)
def test_otherwise_they_are_listed(config, name, message):
    write_hdus(config.folder / "a.fits", STUB, ("ONE", A), B)
    write_hdus(config.folder / "b.fits", STUB, A.T)
    result = checked(config, name)
    assert result.returncode == 2
    assert message in result.stderr


def test_brackets_choose_unless_a_file_has_them(config):
    write_hdus(config.folder / "a.fits", A, ("TWO", B), C)
    np.savez(config.folder / "a.npz", one=A, two=B)
    scipy.io.savemat(config.folder / "a.mat", {"one": A, "two": B})
    for name in ["a.fits[1]", "a.fits[two]", "a.npz[two]", "a.npz[1]", "a.mat[two]"]:
        assert np.array_equal(read_back(config, name, 2, 3), B), name
    write_hdus(config.folder / "a.fits[1]", C)
    assert np.array_equal(read_back(config, "a.fits[1]", 2, 3), C)


@pytest.mark.parametrize(
    "hdus",
    [
        [FRAMES.reshape(3, 6)],
        [FRAMES.reshape(1, 3, 1, 2, 3)],
        [A, B, C],
        [STUB, ("FRAME1", A), ("FRAME2", B.astype(np.int16)), ("FRAME3", C)],
        [None, ("SCI", A), ("ERR", C), ("SCI", B), ("ERR", C), ("SCI", C)],
    ],
    ids=["rows", "axes", "extensions", "numbered", "with errors"],
)
def test_frames_in_rows_or_extensions(config, hdus):
    use_vector_sensor(config, 2, 3)
    assert np.array_equal(
        processed(config, write_hdus(config.folder / "a.fits", *hdus)), FRAMES.reshape(3, 6)
    )


def test_arrays_far_into_a_gzipped_file(config):
    plain = write_hdus(config.folder / "a.fits", A, np.zeros(40 << 20, np.uint8), B, C)
    file = config.folder / "a.fits.gz"
    file.write_bytes(gzip.compress(plain.read_bytes(), 1))
    assert np.array_equal(read_back(config, f"{file}[3]", 2, 3), C)
    use_vector_sensor(config, 2, 3)
    assert np.array_equal(processed(config, file), FRAMES.reshape(3, 6))


def test_a_series_that_ends_in_damage_is_refused(config):
    use_vector_sensor(config, 2, 3)
    file = write_hdus(config.folder / "a.fits", A, B, C)
    file.write_bytes(file.read_bytes()[: 4 * 2880 + 1000])
    assert "damage" in refusal("process", config.write(), file)


def test_ctl_chooses_by_the_running_loops_shapes(rig):
    rig.start()
    config = rig.config.endpoint("control")
    matrix, dark = np.full((ACTUATORS, SLOPES), 0.25), np.full((HEIGHT, WIDTH), 3.0)
    file = rig.config.folder / "all.npz"
    np.savez(file, stub=STUB, matrix=matrix, dark=dark)
    succeeds("ctl", config, "set", f"reconstructor.matrix={file}", f"sensors.wfs.dark={file}")
    assert np.array_equal(rig.control.get("reconstructor.matrix"), matrix)
    assert np.array_equal(rig.control.get("sensors.wfs.dark"), dark)
    assert "[matrix] of shape (5, 12)" in refusal("ctl", config, "set", f"mirrors.dm.offset={file}")


def test_reload_and_save_keep_the_chosen_array(rig):
    folder = rig.config.folder
    matrix = np.full((ACTUATORS, SLOPES), 0.25)
    rig.config["reconstructor.matrix"] = write_hdus(folder / "m.fits", STUB, matrix)
    rig.start()
    assert "no value differs" in succeeds("ctl", rig.config.endpoint("control"), "reload")
    write_hdus(folder / "m.fits", STUB, STUB, -matrix)
    succeeds("ctl", rig.config.endpoint("control"), "reload")
    succeeds("ctl", rig.config.endpoint("control"), "save", folder / "saved")
    [saved] = (folder / "saved").glob("*reconstructor.matrix*")
    assert np.array_equal(fits.getdata(saved), -matrix)
