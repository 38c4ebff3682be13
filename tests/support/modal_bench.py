"""A linear sensor and a lagging mirror of many modes, in lock step with a daemon and with `aortc adapt`."""

import json
import struct
import subprocess
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

import numpy as np
import zmq

from support.config import Array, Config
from support.control import ControlledRig
from support.messages import LAYOUT, decode, encode
from support.modal_sky import RATE_HZ
from support.peers import Command, Json, Peer
from support.program import PATIENCE_S, PROGRAM, SANITIZER_REPORT, environment
from support.turbulent_plant import delay_taps

MOST_FRAMES = 200_000  # only a failing test runs this long
# A camera that ran as fast as it is answered would overflow the queue of telemetry.
BURST_FRAMES, BURST_S = 50, 0.01
TRICKLE_MS = 100
COUNTER, COUNTER_OFFSET = struct.Struct("<Q"), 24


class ModalBench(ControlledRig):
    """Alter `config` and the plant's attributes, then call `begin()`. The turbulence repeats."""

    def __init__(
        self, config: Config, turbulence: Array, noise_nm: float = 2.0, basis: Array | None = None
    ) -> None:
        super().__init__(config)
        modes = turbulence.shape[1]
        self.turbulence, self.noise_nm = turbulence, noise_nm
        self.delay_frames, self.optical_gain, self.strength = 2.5, np.ones(modes), 1.0
        self.random = np.random.default_rng(7)
        self.basis = np.linalg.qr(self.random.normal(size=(modes + 3, modes)))[0] if basis is None else basis
        self.response = self.basis.copy()  # the modes that each actuator really makes
        self.commands = deque([np.zeros(modes)] * 18, maxlen=18)  # as modes, the newest first
        self._burst_due_s = 0.0
        self.residuals: list[Array] = []
        self.noises: list[Array] = []
        self.reports: list[Json] = []
        self.events: list[Json] = []
        config.remove("sensors", "mirrors.dm.offset", "safety.ramp_s", "telemetry.interval_s")
        config.update(
            {
                "rate_hz": RATE_HZ,
                "sensors.wfs.type": "vector",
                "sensors.wfs.source.zmq": "ipc://wfs.sock",
                "sensors.wfs.frame": {"width": modes, "height": 1, "dtype": "float32"},
                "reconstructor.matrix": np.eye(modes),
                "reconstructor.modes_to_commands": self.basis,
                "controller.gain": 0.25,
                "controller.leak": 0.001,
                "mirrors.dm.actuators": len(self.basis),
                "mirrors.dm.limits.min": -1e4,
                "mirrors.dm.limits.max": 1e4,
                "mirrors.dm.limits.step": 2e3,
                "safety.slow_mirror_s": "none",
            }
        )

    def begin(self) -> None:
        """Starts the daemon."""
        self.start()
        self.telemetry.close()
        self._watcher = Peer(zmq.SUB, self.config.endpoint("telemetry"), bind=False)
        self._watcher.socket.unsubscribe(b"")
        for topic in b"sky", b"event":
            self._watcher.socket.subscribe(topic)
        self._peers.callback(self._watcher.close)
        self.mirror.socket.rcvtimeo = PATIENCE_S * 1000

    def launch(self, *arguments: str | Path) -> "subprocess.Popen[str]":
        """Runs a command beside the bench. `output()` then gives all that it has printed."""
        log = self.config.folder / f"{arguments[0]}{next(self._runs)}.log"
        with log.open("w") as file:
            process = subprocess.Popen(
                [PROGRAM, *arguments], stdout=file, stderr=file, env=environment(None), text=True
            )
        self.output = log.read_text

        @self._daemons.callback
        def end() -> None:
            process.kill()
            process.wait()
            print(log.read_text())
            assert not SANITIZER_REPORT.search(log.read_text())

        return process

    def adapt(self, *flags: str) -> "subprocess.Popen[str]":
        return self.launch("adapt", self.config.folder / "loop.yaml", *flags)

    def play(self, frames: int) -> Array:
        """Returns the true residuals of these frames."""
        taps = [(age - 1, tap) for age, tap in enumerate(delay_taps(self.delay_frames)) if tap]
        message = bytearray(encode(np.zeros(len(self.optical_gain), np.float32)))
        sensed = np.frombuffer(message, np.float32, offset=LAYOUT.size)
        for noise in self.noise_nm * self.random.standard_normal((frames, len(sensed))):
            residual = self.strength * self.turbulence[len(self.residuals) % len(self.turbulence)]
            for age, tap in taps:
                residual += tap * self.commands[age]
            sensed[:] = self.optical_gain * residual + noise
            self.residuals.append(residual)
            self.noises.append(noise)
            if self.camera.counter % BURST_FRAMES == 0:
                time.sleep(max(0, self._burst_due_s - time.monotonic()))
                self._burst_due_s = time.monotonic() + BURST_S
            self.camera.counter += 1
            COUNTER.pack_into(message, COUNTER_OFFSET, self.camera.counter)
            self.camera.socket.send(message)
            answer = self.mirror.socket.recv()
            while COUNTER.unpack_from(answer, COUNTER_OFFSET)[0] != self.camera.counter:
                answer = self.mirror.socket.recv()
            self.commands.appendleft(np.frombuffer(answer, np.float32, offset=LAYOUT.size) @ self.response)
        self.mirror.history[:] = [Command(decode(answer)[0], decode(answer)[1].astype(np.float64))]
        self.read_reports()
        return np.array(self.residuals[-frames:])

    def read_reports(self) -> None:
        while self._watcher.socket.poll(0):
            topic, body = self._watcher.socket.recv_multipart()
            (self.reports if topic == b"sky" else self.events).append(json.loads(body))

    def play_until(self, happened: Callable[[], object], what: str) -> None:
        for _ in range(MOST_FRAMES // 50):
            if happened():
                return
            self.play(50)
        raise AssertionError(f"gave up waiting for {what}")

    def trickle_until(self, happened: Callable[[], object], most_frames: int, what: str) -> None:
        """Plays so slowly that even a starved adapt sees each frame, but never takes the camera for dead."""
        for _ in range(most_frames):
            self._watcher.socket.poll(TRICKLE_MS)
            self.play(1)
            if happened():
                return
        raise AssertionError(f"gave up waiting for {what}")

    def await_reports(self, count: int = 1, state: str = "adapting") -> Json:
        """Plays until this many further reports on the sky have had this state, and returns the last."""
        first = len(self.reports)

        def in_state() -> list[Json]:
            return [report for report in self.reports[first:] if report["adapt"]["state"] == state]

        self.play_until(lambda: len(in_state()) >= count, f"{count} reports in state {state}")
        return in_state()[-1]

    def causes(self) -> list[str]:
        """Of adapt's events so far."""
        return [event["cause"] for event in self.events if event["kind"] == "adapt"]

    def truth(self) -> tuple[Array, Array]:
        """The turbulence so far, without and with the noise, if the plant has not changed."""
        phase = self.turbulence[np.arange(len(self.residuals)) % len(self.turbulence)]
        return phase, phase + np.array(self.noises) / self.optical_gain


def variance(residuals: Array) -> float:
    return float(np.mean(residuals**2, axis=0).sum())
