"""A linear instrument in lock step with a daemon: slopes = matrix @ lagged commands + noise."""

import subprocess
import time
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np

from support.config import Array
from support.control import ControlledRig
from support.program import PATIENCE_S, SANITIZER_REPORT, launched


def lag_of(delay_frames: float) -> Array:
    """The weights of the commands made 1, 2, ... frames ago."""
    weights: Array = np.maximum(0, 1 - np.abs(np.arange(1, int(delay_frames) + 2) - delay_frames))
    return weights


class LinearPlant:
    """Alter its attributes and `rig.config`, then call `start()`. The rig's mirrors check every limit."""

    def __init__(self, rig: ControlledRig) -> None:
        self.rig, self.config = rig, rig.config
        self.random = np.random.default_rng(3)
        self.matrix = self.random.normal(size=(24, 6))
        self.lag = lag_of(2.5)
        self.noise = 1e-4
        self.saturation = 0.0  # the largest change that a slope can show; 0 for no limit
        self.drift = 0.0  # of every slope in each frame
        self.lost = 0.0  # the share of frames that never reach the daemon
        self.held_up = 0.0  # the share of frames in which the mirror misses its command
        self.period_s = 0.0
        self.counter_step = 1
        self.frame = 1000
        self.config.remove("sensors", "reconstructor", "mirrors.dm.offset")
        self.config["mirrors.dm.limits.step"] = "none"
        self.config.update(
            {
                "start": "open",
                "sensors.wfs.type": "vector",
                "sensors.wfs.source.zmq": "ipc://wfs.sock",
                "sensors.wfs.frame.dtype": "float32",
                "mirrors.dm.actuators": 6,
                "mirrors.dm.offset": 0.125,
            }
        )

    def start(self) -> None:
        self.config["sensors.wfs.frame.width"] = len(self.matrix)
        self.rig.start()
        self.mirrors = [self.rig.mirrors[name] for name in self.config.names("mirrors")]
        self.rest = self.command()
        self.recent = deque([self.rest] * len(self.lag), len(self.lag))
        self.static = self.random.normal(size=len(self.matrix))

    def command(self) -> Array:
        return np.concatenate([mirror.history[-1].values for mirror in self.mirrors])

    def departures(self) -> Array:
        """Of every command so far from the first, for the first mirror."""
        sent = np.array([command.values for command in self.mirrors[0].history])
        departures: Array = sent - sent[0]
        return departures

    def step(self) -> None:
        time.sleep(self.period_s)
        self.frame += self.counter_step
        self.static += self.drift
        slopes = self.matrix @ (self.lag @ np.array(self.recent) - self.rest)
        if self.saturation:
            slopes = self.saturation * np.tanh(slopes / self.saturation)
        slopes += self.static
        slopes += self.random.normal(0, self.noise, len(slopes))
        if self.random.random() >= self.lost:
            self.rig.camera.send(slopes.astype(np.float32), self.frame)
            for mirror in self.mirrors:
                mirror.answer_to(self.frame)
        self.recent.appendleft(self.recent[0] if self.random.random() < self.held_up else self.command())

    def run_until(self, done: Callable[[], object]) -> None:
        deadline = time.monotonic() + 3 * PATIENCE_S
        while not done():
            assert time.monotonic() < deadline, "gave up running the plant"
            self.step()

    def is_at_rest(self) -> bool:
        return bool(np.array_equal(self.command(), self.rest))

    def launch(self, step: str, *flags: object) -> AbstractContextManager["subprocess.Popen[str]"]:
        return launched("calibrate", step, "loop.yaml", *map(str, flags), cwd=self.config.folder)

    def finish(self, process: "subprocess.Popen[str]", status: int) -> str:
        """Returns what it printed: the output, or else the one line of its error."""
        self.run_until(lambda: process.poll() is not None)
        output, error = process.communicate()
        self.rig.catch_up(self.rig.control.do("status"))  # a ramp may have ended between two frames
        assert not SANITIZER_REPORT.search(error), error
        assert (process.returncode, len(error.splitlines())) == (status, 1 if status else 0), output + error
        return error if status else output

    def calibrate(self, step: str, *flags: object, status: int = 0) -> str:
        with self.launch(step, *flags) as process:
            return self.finish(process, status)
