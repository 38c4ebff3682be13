"""A linear sensor and a lagging mirror, in lock step with the daemon. The true residual is known."""

import subprocess
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import numpy as np
import zmq

from support.config import Array
from support.control import ControlledRig
from support.messages import CLOSED, decode
from support.program import SANITIZER_REPORT, launched

MODES, ACTUATORS, SLOPES = 4, 6, 9
RATE_HZ = 1000
MOST_FRAMES = 400_000  # only a failing test runs this long

INTERACTION = np.random.default_rng(1).normal(size=(SLOPES, ACTUATORS))
BASIS = np.linalg.qr(np.random.default_rng(2).normal(size=(ACTUATORS, MODES)))[0]


def delay_taps(delay_frames: float) -> Array:
    """The mirror's answer to an impulse, frame by frame."""
    return np.array([max(0, 1 - abs(age - delay_frames)) for age in range(int(delay_frames) + 2)])


class TurbulentPlant:
    """Each mode's turbulence is a first-order autoregression, and its sensor noise is white."""

    def __init__(self, rig: ControlledRig) -> None:
        self.rig = rig
        self.delay_frames = 2.5
        self.optical_gain = 1.0
        self.turbulence_rms = np.full(MODES, 0.01)
        self.noise_rms = np.full(MODES, 0.001)
        self.memory = 0.999
        self.is_dropped: Callable[[int], bool] = lambda _: False
        self.residuals: list[Array] = []
        self._frame = 0
        self._sent = deque([np.zeros(ACTUATORS)] * 17, maxlen=17)  # the newest first
        self._relay: Callable[[], None] = lambda: None
        self.reseed(0)
        rig.config.remove("sensors", "mirrors.dm.offset", "mirrors.dm.limits")
        rig.config.update(
            {
                "rate_hz": RATE_HZ,
                "sensors.wfs.type": "vector",
                "sensors.wfs.source.zmq": "ipc://wfs.sock",
                "sensors.wfs.frame.width": SLOPES,
                "reconstructor.matrix": np.linalg.pinv(INTERACTION @ BASIS),
                "reconstructor.modes_to_commands": BASIS,
                "controller.leak": 0.01,
                "mirrors.dm.actuators": ACTUATORS,
                "mirrors.dm.limits.min": -10,
                "mirrors.dm.limits.max": 10,
                "mirrors.dm.limits.step": "none",
            }
        )

    def drop_basis(self) -> None:
        self.rig.config.remove("reconstructor")
        self.rig.config["reconstructor.matrix"] = BASIS @ np.linalg.pinv(INTERACTION @ BASIS)

    def reseed(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)
        self._turbulence = np.zeros(MODES)

    def start(self) -> None:
        self.rig.start()
        self.rig.telemetry.close()  # it would queue every array
        self.step()
        self.run_until(lambda: self.rig.mirror.history[-1].header.state == CLOSED)

    def step(self) -> None:
        self._frame += 1
        fresh = np.sqrt(1 - self.memory**2) * self.turbulence_rms * self._random.normal(size=MODES)
        self._turbulence = self.memory * self._turbulence + fresh
        noise = self.noise_rms * self._random.normal(size=MODES)
        whole, late_share = int(self.delay_frames), self.delay_frames % 1
        shape = (1 - late_share) * self._sent[whole - 1] + late_share * self._sent[whole]
        self.residuals.append(self._turbulence + BASIS.T @ shape)
        command = self._sent[0]
        if not self.is_dropped(self._frame):
            slopes = INTERACTION @ (self.optical_gain * (BASIS @ self._turbulence + shape) + BASIS @ noise)
            command = self.rig.step(slopes.astype(np.float32), frame=self._frame).values
        self._sent.appendleft(command)
        self._relay()

    def run_until(self, done: Callable[[], object]) -> None:
        for _ in range(MOST_FRAMES):
            if done():
                return
            self.step()
        raise AssertionError("gave up running the plant")

    def residual_variance(self, frames: int, seed: int) -> float:
        """Summed over the modes. One seed gives the same turbulence and noise each time."""
        self.reseed(seed)
        for _ in range(500 + frames):
            self.step()
        return float(np.square(self.residuals[-frames:]).sum(axis=1).mean())

    def launch(self, step: str, *flags: str | Path) -> AbstractContextManager["subprocess.Popen[str]"]:
        folder = self.rig.config.folder
        return launched("calibrate", step, folder / "loop.yaml", *flags, cwd=folder)

    def finish(self, process: "subprocess.Popen[str]") -> "subprocess.CompletedProcess[str]":
        self.run_until(lambda: process.poll() is not None)
        stdout, stderr = process.communicate()
        assert not SANITIZER_REPORT.search(stderr), stderr
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def calibrate(self, step: str, *flags: str | Path) -> "subprocess.CompletedProcess[str]":
        with self.launch(step, *flags) as process:
            return self.finish(process)

    @contextmanager
    def lossy_telemetry(self, is_lost: Callable[[int], bool]) -> Iterator[str]:
        """An endpoint that repeats the daemon's telemetry, less the arrays of some frames."""
        endpoint = f"ipc://{self.rig.config.folder}/lossy.sock"
        context: zmq.Context[zmq.Socket[bytes]] = zmq.Context.instance()
        with context.socket(zmq.XSUB) as inlet, context.socket(zmq.XPUB) as outlet:
            inlet.linger = outlet.linger = 0
            inlet.connect(self.rig.config.endpoint("telemetry"))
            outlet.bind(endpoint)

            def relay() -> None:
                while outlet.poll(0):
                    inlet.send(outlet.recv())
                while inlet.poll(0):
                    topic, body = inlet.recv_multipart()
                    if not is_lost(decode(body)[0].frame):
                        outlet.send_multipart([topic, body])

            self._relay = relay
            yield endpoint
            self._relay = lambda: None
