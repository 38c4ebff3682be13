"""The forms in which people keep a table of boxes."""

import numpy as np
import pytest
from astropy.io import fits

from support.config import random_frames
from support.program import refusal, succeeds

BOXES = np.array([[1, 2, 5, 4], [12, 0, 6, 7], [7, 8, 3, 5]])
ALIGNED = 'Bench B\n\n  height  note\tx0   y0 width\n  4  "top left"  1   2  5\n\n 7 b\t12 0 6 \n5 c 7 8 3'
FORMS = {
    "savetxt": lambda file: np.savetxt(file, BOXES, header="x0 y0 width height"),
    "commas only above": lambda file: np.savetxt(file, BOXES, "%4d", header="x0,y0,width,height"),
    "commas only below": lambda file: np.savetxt(file, BOXES, "%d", ",", header="x0 y0 width height"),
    "aligned": lambda file: file.write_text(ALIGNED),
    "a title that names the columns": lambda file: np.savetxt(
        file, BOXES, "%d", ",", header="height width y0 x0\nx0,y0,width,height"
    ),
    "fits": lambda file: fits.writeto(file, BOXES),
}


def slopes_with(config, boxes):
    config.remove("reconstructor", "mirrors")
    config["sensors.wfs.subapertures"] = boxes
    frames, slopes = config.folder / "frames.fits", config.folder / "slopes.fits"
    fits.writeto(frames, random_frames(1), overwrite=True)
    succeeds("process", config.write(), frames, "--slopes", slopes)
    return fits.getdata(slopes, memmap=False)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_slopes_of_the_list(config, folder, form):
    file = folder / ("boxes.fits" if form == "fits" else "boxes.txt")
    FORMS[form](file)
    assert np.array_equal(slopes_with(config, file), slopes_with(config, BOXES.tolist()))


def test_a_gap_between_spaces_does_not_shift_the_columns(config, folder):
    (folder / "boxes.txt").write_text("id x0 y0 width height flux\n1 0 0 4 4 9\n  4 1 4 4 9\n")
    config["sensors.wfs.subapertures"] = "boxes.txt"
    assert "boxes.txt:3: found 5 fields" in refusal("check", config.write())
