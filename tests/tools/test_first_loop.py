"""Runs the rehearsal of docs/first-loop.md as it stands there, up to the section on keeping it running."""

import os
import re
import signal
import subprocess
from contextlib import ExitStack

import numpy as np
from astropy.io import fits

from support.program import PATIENCE_S, PROGRAM, REPOSITORY, aortc, environment, eventually, succeeds

MANUAL = (REPOSITORY / "docs/first-loop.md").read_text().partition("## 5. Keep it running")[0]
LINES = "".join(re.findall(r"```sh\n(.*?)```", MANUAL, re.DOTALL)).splitlines()


class Terminals:
    """Types commands as a reader would, with a terminal for each one that stays running."""

    def __init__(self, folder, stack):
        self.folder, self.stack = folder, stack
        self.env = environment(None) | {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}"}
        self.variables = self.printed = ""
        self.running = {}

    def type(self, line):
        if re.match(r"\w+=", line):
            self.variables += f"{line}\n"
        elif (tool := line.split()[1]) in ("run", "top", "sim"):
            self.leave_running(tool, line)
        else:
            shell = {"shell": True, "cwd": self.folder, "env": self.env, "text": True, "timeout": 600}
            result = subprocess.run(self.variables + line, capture_output=True, **shell)
            assert result.returncode == 0, (line, result.stderr)
            self.printed += result.stdout

    def leave_running(self, tool, line):
        if tool in self.running:
            self.interrupt(tool)
            self.await_status('"attached":false')
        with (self.folder / f"{tool}.log").open("w") as log:
            shell = {"shell": True, "cwd": self.folder, "env": self.env, "stdin": subprocess.DEVNULL}
            process = subprocess.Popen(f"{self.variables}exec {line}", stdout=log, stderr=log, **shell)
        self.running[tool] = self.stack.enter_context(process)
        self.stack.callback(process.kill)
        self.await_status('"attached":true' if tool == "sim" else '"state"')

    def await_status(self, text):
        eventually(lambda: text in aortc("ctl", self.folder / "bench.yaml", "status", "--json").stdout, text)

    def interrupt(self, tool):
        self.running[tool].send_signal(signal.SIGINT)
        assert self.running[tool].wait(PATIENCE_S) == 0, self.log(tool)

    def log(self, tool):
        return (self.folder / f"{tool}.log").read_text()


def test_the_rehearsal_closes_a_good_loop(folder):
    (folder / "bench.yaml").write_text(re.search(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)[1])
    with ExitStack() as stack:
        terminals = Terminals(folder, stack)
        for line in LINES:
            terminals.type(line)
        print(terminals.printed)
        eventually(
            lambda: re.search(r"closed .* Strehl 0\.[89]", terminals.log("sim")), "a good Strehl ratio"
        )
        for tool in "top", "run", "sim":
            terminals.interrupt(tool)
    assert "0 unlit" in terminals.printed and " 0 dead" in terminals.printed
    assert 0.9 < fits.getval(folder / "transfer.fits", "OPTGAIN") < 1.1
    assert "97" in succeeds("check", folder / "calibrated/config.yaml")

    # The simulator's own matrix is free of noise, and does not come through the daemon.
    sensor = ["sensors.wfs.subapertures={grid: [10, 10], pitch: 6, size: 6}"]
    succeeds("sim", folder / "bench.yaml", "--calibrate", "--set", *sensor)
    measured, true = (
        fits.getdata(folder / file) for file in ("interaction.fits", "bench.sim/interaction.fits")
    )
    assert np.linalg.norm(measured - true) < 0.05 * np.linalg.norm(true)
