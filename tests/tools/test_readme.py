"""The README's camera and mirror, run as printed."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
from astropy.io import fits

from support.config import random_frames
from support.measured import configure_darc, configure_mmt
from support.program import PATIENCE_S, REPOSITORY, succeeds


@pytest.mark.parametrize("frames", ["made up", "darc", "f5_hecto_ref", "auto_wfs_0037_ave"])
def test_the_script_gets_the_commands_that_process_gives(rig, request, engine, frames):
    config = rig.config
    if frames == "made up":
        file = config.folder / "frames.fits"
        fits.writeto(file, random_frames(5))
    elif frames == "darc":
        file = configure_darc(config, request.getfixturevalue("data"))[0]
    else:
        file = configure_mmt(config, request.getfixturevalue("data"), frames, "subtract")[0]
    succeeds("process", config.write(), file, "--commands", config.folder / "commands.fits")

    (script,) = re.findall(r"```python\n(.*?)```", (REPOSITORY / "README.md").read_text(), re.DOTALL)
    assert len(script.splitlines()) < 20
    rig.start_daemon()
    printed = subprocess.check_output(
        [sys.executable, "-c", script, file], cwd=config.folder, text=True, timeout=PATIENCE_S
    )

    commands = [json.loads(line) for line in printed.splitlines()]
    assert np.array_equal(commands, fits.getdata(config.folder / "commands.fits"))
