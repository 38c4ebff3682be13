"""Runs the rehearsal of docs/first-loop.md as it stands there, with a shell for each of its two terminals."""

import json
import os
import re
import signal
import subprocess
from contextlib import contextmanager, suppress

import numpy as np
import pytest
from astropy.io import fits

from support.gige_camera import require_aravis
from support.namespaces import ISOLATED
from support.program import PROGRAM, REPOSITORY, aortc, environment, eventually, succeeds

MANUAL = (REPOSITORY / "docs/first-loop.md").read_text()
REHEARSAL = MANUAL.partition("## Rehearse on a simulated camera")[2].partition("\n## ")[0]
FIRST_TERMINAL, SECOND_TERMINAL = re.findall(r"```sh\n(.*?)```", REHEARSAL, re.DOTALL)


@contextmanager
def typed(lines, log):
    """The lines go to a shell's input, so that the shell which `unshare` starts reads those after it."""
    env = environment({"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}"})
    with log.open("w") as output:
        streams = {"stdin": subprocess.PIPE, "stdout": output, "stderr": output}
        shell = subprocess.Popen(["bash", "-e"], cwd=log.parent, env=env, start_new_session=True, **streams)
    try:
        shell.stdin.write(lines.encode())
        shell.stdin.close()

        def shows(text):
            assert shell.poll() is None, log.read_text()
            return text in log.read_text()

        yield lambda text: eventually(lambda: shows(text), text)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        shell.wait()
        print(log.read_text())


def test_the_rehearsal_ends_in_a_closed_loop_that_adapt_improves(folder):
    require_aravis()
    if subprocess.run([*ISOLATED, "ip", "link"], capture_output=True).returncode != 0:
        pytest.skip("this machine gives no namespaces, or lacks ip")
    config, first_log = folder / "bench.yaml", folder / "first.log"

    def star_strehls():
        return [float(text) for text in re.findall(r"Strehl (\S+).* light: star", first_log.read_text())]

    with typed(FIRST_TERMINAL, first_log) as first_shows:
        first_shows("light: lamp")
        with typed(SECOND_TERMINAL, folder / "second.log") as second_shows:
            for text in "Step 5", "Step 6", " 0 dead", "The loop is closed", "predictors":
                second_shows(text)
            before = star_strehls()
            eventually(lambda: np.mean(star_strehls()[len(before) :][-3:] or 0) > 0.5, "a better image")
            assert 0.3 < np.median(before[1:]) < 0.5
            status = json.loads(aortc("ctl", config, "status", "--json").stdout)["result"]
            assert (status["state"], status["adapted"], status["unsaved"]) == ("closed", True, [])

    # The simulator's own matrix is free of noise, and does not come through the daemon.
    succeeds("sim", config, "--calibrate", "--photons", "10000")
    measured, true = (
        fits.getdata(folder / f"bench.{name}/interaction.fits") for name in ("calibration-1", "sim")
    )
    assert np.linalg.norm(measured - true) < 0.05 * np.linalg.norm(true)
