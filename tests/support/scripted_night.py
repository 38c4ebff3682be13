"""A night in `aortc sim` on the modal example, with or without `aortc adapt`, recorded and traced."""

import csv
import signal
import subprocess
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from support.config import Array
from support.examples import Example
from support.program import PATIENCE_S, Daemon, eventually, launched
from support.recordings import Recorded

SAFE_GAIN = 0.35  # 7 dB of margin at the night's longest delay
ROWS_IN_STRETCH = 20  # five seconds of the trace


class Night(NamedTuple):
    residuals_nm: Array  # for each quarter of a second
    log: str
    recording: Recorded


def _trace(file: Path) -> Array:
    lines = file.read_text().split("\n")[:-1] if file.exists() else []
    return np.array([float(row["residual_nm"]) for row in csv.DictReader(x for x in lines if x[0] != "#")])


def play_night(folder: Path, script: Path, seconds: int, killed_at_s: float | None) -> Night:
    """Adapt runs until `killed_at_s` of simulated time, or not at all if that is None."""
    folder.mkdir()
    example = Example("modal", folder)
    example.tree["controller"]["gain"] = SAFE_GAIN
    # These count real time, and a busy machine simulates slowly.
    example.tree["safety"] |= {"hold_s": 600, "frame_timeout_s": 600, "slow_mirror_s": "none"}
    example.tree["state_dir"] = str(folder)
    example.calibrate()
    trace, recording = folder / "trace.csv", Recorded(folder / "night")
    with closing(Daemon(example.file, folder / "run")) as daemon, ExitStack() as running:
        daemon.wait_ready()

        def launch(*arguments: str | Path) -> "subprocess.Popen[str]":
            return running.enter_context(launched(arguments[0], example.file, *arguments[1:], cwd=folder))

        if killed_at_s is not None:
            adapt, recorder = launch("adapt"), launch("record", "--out", recording.folder)
            assert adapt.stderr is not None
            assert "watching" in adapt.stderr.readline()
            eventually((recording.folder / "manifest.json").exists, "the recorder")
        simulator = launch("sim", "--script", script, "--trace", trace, "--frames", str(1000 * seconds))
        while simulator.poll() is None:
            if killed_at_s is not None and len(_trace(trace)) >= 4 * killed_at_s:
                adapt.kill()
            time.sleep(0.05)
        assert simulator.returncode == 0, simulator.communicate()
        if killed_at_s is not None:
            eventually(lambda: recording.frames >= 1000 * seconds, "the whole night on the disk")
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait(PATIENCE_S) == 0, recorder.communicate()
    return Night(_trace(trace), daemon.stderr, recording)


def stretch_ratios(adapted: Night, fixed: Night) -> Array:
    """For every five seconds, the residual variance with adapt over that without."""
    window = np.ones(ROWS_IN_STRETCH)
    with_adapt, without = (np.convolve(night.residuals_nm**2, window, "valid") for night in (adapted, fixed))
    return np.asarray(with_adapt / without)


def limits_hold(night: Night) -> bool:
    """Those of config/examples/modal.yaml."""
    commands = night.recording.array("commands").astype(np.float64)
    return bool(abs(commands).max() <= 5 and abs(np.diff(commands, axis=0)).max() <= 0.5)
