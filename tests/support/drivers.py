"""A mirror that keeps its own position, and drivers for it in plain pyzmq, written from docs/messages.md."""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import zmq

from support.config import ACTUATORS, Array, Config
from support.messages import LAYOUT, Header, decode, encode
from support.peers import Json, Peer
from support.program import PATIENCE_S, Daemon, eventually, state_home
from support.streams import StreamRig

STEP = 1 / 1024
STOCK_QUEUE = 1000


class Surface:
    """Takes whatever it is given, and fails the test on a move of more than a step."""

    def __init__(self, position: Any = 0.0) -> None:
        self.position: Array = np.zeros(ACTUATORS) + position
        self.step = STEP
        self.commands = 0
        self.check: Callable[[Header, Array], None] = self.check_step

    def check_step(self, header: Header, values: Array) -> None:
        steps = np.abs(values - self.position).max() / self.step
        assert steps <= 1, f"a move of {steps:.1f} steps: {header}"

    def apply(self, header: Header, values: Array) -> None:
        self.check(header, values)
        self.position = values.astype(np.float64)
        self.commands += 1


class Driver(Peer):
    """Has ZeroMQ's stock queue and no slew limit of its own. It works only while the test calls it."""

    def __init__(
        self, config: Config, section: str, surface: Surface, reports: bool, **options: bytes
    ) -> None:
        pushed = config.get(f"{section}.pattern") == "push"
        kind = zmq.XSUB if reports else zmq.PULL if pushed else zmq.SUB
        binds = not config.get(f"{section}.bind", True)
        super().__init__(kind, config.endpoint(section), binds, STOCK_QUEUE, **options)
        self.surface, self.reports = surface, reports
        self.last = Header()
        self._idle_since = time.monotonic()
        if reports:
            self.socket.send(b"\x01")
            self.report(shape=True)

    def report(self, shape: bool = False, **fields: Any) -> None:
        last = self.last
        fields = {
            "frame": last.frame,
            "sequence": last.sequence,
            "run": last.run,
            "time_ns": time.time_ns(),
        } | fields
        self._idle_since = time.monotonic()
        if shape:
            self.socket.send(encode(self.surface.position.astype(np.float32), **fields))
        else:
            self.socket.send(LAYOUT.pack(*Header(rows=0)._replace(**fields)))

    def take(self, timeout_ms: int = 0) -> bool:
        """Applies one command, if one comes in time."""
        if not self.socket.poll(timeout_ms):
            if self.reports and time.monotonic() - self._idle_since >= 0.1:
                self.report(shape=True)
            return False
        self.last, values = decode(self.socket.recv())
        self.surface.apply(self.last, values)
        if self.reports:
            self.report()
        return True

    def until(self, wanted: Callable[[], object], what: str) -> None:
        """Works until something is true."""
        deadline = time.monotonic() + PATIENCE_S
        while not wanted():
            assert time.monotonic() < deadline, f"gave up waiting for {what}"
            for _ in range(20):  # the test may be slow to ask
                if not self.take(1):
                    break

    def answer(self, frame: int) -> Array:
        """Works up to and including the command for this frame."""
        deadline = time.monotonic() + PATIENCE_S
        while self.last.frame != frame or self.last.own_clock:
            assert self.take(2) or time.monotonic() < deadline, f"gave up waiting for the command for {frame}"
        return self.surface.position


HANGING_DRIVER = """
import signal, sys, numpy, zmq
endpoint, pattern, meeting, commands = sys.argv[1:]
socket = zmq.Context().socket(zmq.PULL if pattern == "push" else zmq.SUB)
socket.rcvbuf = 1 << 20  # room for all of an exit's repeats, whatever the kernel's default is
if pattern != "push":
    socket.subscribe(b"")
getattr(socket, meeting)(endpoint)
for _ in range(int(commands)):
    message = socket.recv()
print(numpy.frombuffer(message, "<f4", offset=64).tolist(), flush=True)
signal.pause()
"""


@contextmanager
def driver_process(config: Config, commands: int) -> Iterator["subprocess.Popen[str]"]:
    """A silent driver that takes so many commands, prints the last and hangs. It is killed on leaving."""
    link = [config.endpoint("mirrors.dm.sink"), config.get("mirrors.dm.sink.pattern", "pub")]
    meeting = "connect" if config.get("mirrors.dm.sink.bind", True) else "bind"
    command = [sys.executable, "-c", HANGING_DRIVER, *link, meeting, str(commands)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


class DrivenRig(StreamRig):
    """A sensor that sees the actuators one by one, and a mirror with a small step."""

    driver: Driver

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        config.remove("sensors.wfs.subapertures", "sensors.wfs.frame", "mirrors.dm.offset", "controller.leak")
        config.update(
            {
                "rate_hz": 1000,
                "state_dir": str(config.folder / "records"),
                "sensors.wfs.type": "vector",
                "sensors.wfs.frame.width": ACTUATORS,
                "reconstructor.matrix": np.eye(ACTUATORS),
                "controller.gain": 0.5,
                "mirrors.dm.limits.min": -2,
                "mirrors.dm.limits.max": 2,
                "mirrors.dm.limits.step": STEP,
                "recorder.memory_mb": 16,
            }
        )
        self.records = config.folder / "records"
        self.records.mkdir()
        self.marks = Path(state_home()) / config.folder.name
        self.env["XDG_STATE_HOME"] = str(self.marks)
        self.surface = Surface()
        self.driver_options: dict[str, bytes] = {}
        self.random = np.random.default_rng(5)

    def __exit__(self, *details: object) -> None:
        if hasattr(self, "driver"):
            self._idle_drivers.append(self.driver)
        super().__exit__(*details)

    def start_daemon(self, env: Mapping[str, str] | None = None) -> Daemon:
        """Also connects the camera and the control socket."""
        if not hasattr(self, "camera"):
            self.add_camera()
        daemon = super().start_daemon(env)
        self.control = self.add_control()
        self.camera.wait_subscribed()
        return daemon

    def connect(
        self, reports: bool, section: str = "mirrors.dm.sink", surface: Surface | None = None
    ) -> Driver:
        driver = Driver(self.config, section, surface or self.surface, reports, **self.driver_options)
        self._peers.callback(driver.close)
        return driver

    def add_driver(self, reports: bool) -> Driver:
        """Returns once the daemon counts it as attached."""
        self.driver = self.connect(reports)
        self.work_until(attached=True)
        return self.driver

    def begin(self, reports: bool) -> None:
        self.start_daemon()
        self.add_telemetry()
        self.add_driver(reports)

    def work_until(self, **fields: Any) -> Json:
        """Lets the driver work until the status has these fields."""
        status: Json = {}
        self.driver.until(
            lambda: status.update(self.control.status()) or fields.items() <= status.items(), str(fields)
        )
        return status

    def settle(self) -> Array:
        """Lets the driver work until it has applied the end of the ramp."""
        status = self.work_until(settled=True, attached=True)
        return self.await_command(status)

    def await_command(self, reply: Json) -> Array:
        def arrived() -> bool:
            return bool(
                self.driver.last.run == reply["run"] and self.driver.last.sequence >= reply["sequence"]
            )

        self.driver.until(arrived, f"command {reply['sequence']}")
        return self.surface.position

    def order(self, op: str, args: Json | None = None) -> Json:
        """The driver works while the reply takes its time."""
        self.control.send(op, args)
        self.driver.until(lambda: self.control.socket.poll(0), f"the reply to {op}")
        return self.control.receive()

    def await_exit(self, status: int = 0) -> None:
        """The driver works meanwhile."""
        self.driver.until(lambda: self.daemon.process.poll() is not None, "the exit")
        self.daemon.wait(status)

    def rising_frame(self) -> Array:
        """Moves every actuator up by a step, and is never the same twice."""
        return self.random.uniform(-2, -1, ACTUATORS).astype(np.float32)

    def raise_mirror(self, steps: int) -> None:
        """On busy cores libzmq can sit on reports. A frame that is held back for that is made up for."""
        while steps > 0:
            before, sequence, commands = (
                self.surface.position,
                self.driver.last.sequence,
                self.surface.commands,
            )
            after = self.driver.answer(self.camera.send(self.rising_frame()))
            dropped = self.driver.last.sequence - sequence > self.surface.commands - commands
            steps -= not (self.driver.reports and dropped and np.array_equal(before, after))

    def feed(self, frames: int) -> Json:
        """Has the daemon process frames while the driver does nothing."""
        status = self.control.status()
        for _ in range(frames):
            processed = status["frames"]["processed"]
            self.camera.send(self.rising_frame())
            deadline = time.monotonic() + PATIENCE_S
            while (status := self.control.status())["frames"]["processed"] == processed:
                assert time.monotonic() < deadline, "gave up waiting for a frame"
        # A frame is counted just before its command leaves or is dropped. The loop sleeps only after that.
        stat = self.daemon.thread("aortc-loop") / "stat"
        eventually(lambda: "(aortc-loop) S" in stat.read_text(), "the loop to sleep")
        return self.control.status()

    def position(self, name: str = "dm") -> str:
        status = self.control.status()
        return str((status["mirrors"] | status["offloads"])[name]["position"])

    def lose_records(self) -> None:
        """As a reboot does."""
        shutil.rmtree(self.records)
        self.records.mkdir()

    def assert_nothing_is_sent(self, name: str = "dm") -> None:
        """For a mirror of unknown position whose driver is attached."""
        while self.driver.take():
            pass
        commands = self.surface.commands
        for op in ("close", "flatten"):
            error = self.control.refusal(op)
            assert error["code"] == "position_unknown" and "--from" in error["message"]
        assert self.feed(3)["state"] == "fault"
        assert self.position(name) == "unknown"
        assert not self.driver.take(20)
        assert self.surface.commands == commands

    def recover(self) -> None:
        """Brings the mirror to its offset. An operator says where it is only if its driver does not."""
        self.work_until(attached=True)
        if self.position() == "unknown":
            assert not self.driver.reports
            self.assert_nothing_is_sent()
            assert self.order("flatten", {"from": self.surface.position})["ok"]
        assert self.order("flatten")["ok"]
        np.testing.assert_allclose(self.settle(), self.config.get("mirrors.dm.offset", 0), atol=1e-7)


def driven_rig(config: Config) -> Iterator[DrivenRig]:
    """For a test module's own `rig` fixture."""
    with DrivenRig(config) as rig:
        yield rig
