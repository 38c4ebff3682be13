"""Files in the forms that instrument teams keep, from the folder `cases` beside the measured data."""

import numpy as np
import pytest
from astropy.io import fits

from support.program import aortc, refusal, succeeds


@pytest.fixture
def enter(data, monkeypatch):
    if not (data.parent / "cases").is_dir():
        pytest.skip(f"no example cases beside {data}")
    return lambda case: monkeypatch.chdir(data.parent / "cases" / case)


@pytest.mark.parametrize(
    ("case", "arguments", "printed"),
    [
        ("index-mask-as-valid", "c.yaml", "12 boxes"),
        ("stub-primary", "rec.yaml", "rec.fits[1]"),
        ("stub-primary", "rec.yaml --set reconstructor.matrix=rec.fits[1]", "3 actuators x 4 slopes"),
        ("npy-in-config", "c.yaml --set sensors.wfs.dark=dark.npy", "dark"),
        ("text-flat", "c.yaml --set mirrors.dm.offset=flat.csv", "offset 0.468"),
        ("mode-cube", "c.yaml", "12 actuators x 3 modes"),
    ],
)
def test_check(enter, case, arguments, printed):
    enter(case)
    assert printed in succeeds("check", *arguments.split())


@pytest.mark.parametrize(
    ("case", "frames", "flag", "expected"),
    [
        ("zero-based-map", "v.fits", "--commands", [np.arange(1, 13) / 100]),
        ("blank-in-frames", "frame.fits", "--slopes", [[0, 0]]),
    ],
)
def test_process(enter, folder, case, frames, flag, expected):
    enter(case)
    succeeds("process", "c.yaml", frames, flag, folder / "o.fits")
    assert np.allclose(fits.getdata(folder / "o.fits"), expected)


def test_frame_shapes(enter):
    enter("frame-shapes")
    assert succeeds("process", "c.yaml", "rows.fits").startswith("3 frame")
    assert succeeds("process", "c.yaml", "axes.fits").startswith("1 frame")


def test_a_stub_that_fits_is_warned_of(enter):
    enter("stub-primary")
    assert "ref.fits[1]" in aortc("process", "c.yaml", "v.fits").stderr


@pytest.mark.parametrize("suffix", ["png", "tif", "npy", "mat"])
def test_geometry(enter, folder, suffix):
    enter("image-frames")
    succeeds("calibrate", "geometry", "--frame", f"spots.{suffix}", "--out", folder / "boxes.csv")
    assert sum(row[0].isdigit() for row in (folder / "boxes.csv").read_text().splitlines()) == 16


def test_matrix(enter, folder):
    matrix = ["calibrate", "matrix", "--out", folder / "control.fits", "--interaction"]
    enter("image-frames")
    succeeds(*matrix, "im.npz", "--actuator-axis", "last", "--cut", "0")
    assert np.allclose(
        fits.getdata(folder / "control.fits"), np.linalg.pinv(np.load("im.npz")["m"]), atol=1e-5
    )
    enter("weights-as-mask")
    assert "found 2.24" in refusal(*matrix, "im.fits", "--actuator-mask", "mask.fits")
