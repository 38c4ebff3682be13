"""Runs the daemon under changes and faults, and fails on a leak, a miscount or an unsafe command."""

import argparse
import contextlib
import io
import signal
import statistics
import sys
import tempfile
import time
from collections import Counter, deque
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import zmq

from support.config import ACTUATORS, HEIGHT, SLOPES, WIDTH, Config, random_frames
from support.control import Control, ControlledRig
from support.messages import CLOSED, encode
from support.peers import Json, stalled_subscriber
from support.program import PATIENCE_S, eventually

RATE_HZ = 300
FRAMES_BETWEEN_ACTIONS = 15
VISITORS = 4
MOST_RSS_GROWTH_KB = 1024
FATES = ("processed", "skipped", "rejected", "lost")


class Sample(NamedTuple):
    rss_kb: int
    descriptors: int


class Soak:
    """A rig under a paced camera. Its mirror raises on any command outside the limits or the step."""

    def __init__(self, rig: ControlledRig) -> None:
        self.rig = rig
        self.random = np.random.default_rng(1)
        self.frames = random_frames(101)
        self.visitors: deque[zmq.Socket[bytes]] = deque()
        self.tally: Counter[str] = Counter()
        self.next_frame_s = time.monotonic()
        self.actions: list[Callable[[], object]] = [
            lambda: self.request("set", {"controller.gain": self.random.uniform(0.1, 0.6)}),
            lambda: self.request("set", {"reconstructor.matrix": self.noise(0.3, ACTUATORS, SLOPES)}),
            lambda: self.request("set", {"sensors.wfs.dark": self.noise(0.3, HEIGHT, WIDTH)}),
            lambda: self.request("set", {"mirrors.dm.offset": self.random.uniform(-0.3, 0.3, ACTUATORS)}),
            lambda: self.request("set", {"controller.leak": 0.5, "lease_s": 0.1}),
            lambda: self.request("set", {"controller.leak": -1}, ok=False),
            lambda: self.request("get", {"key": "reconstructor"}),
            lambda: self.request("reload", {"force": True}),
            lambda: rig.daemon.process.send_signal(signal.SIGHUP),
            lambda: self.interrupt("pause", "resume"),
            lambda: self.interrupt("flatten", "close"),
            self.reshape,
            self.replace_subscriber,
            self.send_bad_request,
            self.send_garbage,
            self.drop_frames,
            self.restart_camera,
        ]

    def round(self) -> Sample:
        """Takes every action once, so that all samples see the daemon after the same load."""
        for at in self.random.permutation(len(self.actions)):
            self.actions[at]()
            self.tally["actions"] += 1
            self.expose(FRAMES_BETWEEN_ACTIONS)
        self.rig.daemon.notices.clear()
        process = Path("/proc") / str(self.rig.daemon.process.pid)
        rss_kb = (process / "smaps_rollup").read_text().partition("Rss:")[2].split()[0]
        return Sample(int(rss_kb), len(list((process / "fd").iterdir())))

    def expose(self, frames: int) -> None:
        rig = self.rig
        for _ in range(frames):
            self.next_frame_s = max(self.next_frame_s + 1 / RATE_HZ, time.monotonic() - 0.02)
            time.sleep(max(self.next_frame_s - time.monotonic(), 0))
            rig.camera.send(self.frames[rig.camera.counter % len(self.frames)], time_ns=time.time_ns())
            self.tally["frames"] += 1
            while rig.mirror.socket.poll(0):
                self.tally["commands"] += 1
                self.tally["closed"] += rig.mirror.receive().header.state == CLOSED
        del rig.mirror.history[:-1]
        for socket in (rig.telemetry.socket, *self.visitors):
            while socket.rcvhwm != 1 and socket.poll(0):  # those with the shortest queue never read
                socket.recv_multipart()

    def request(self, op: str, args: Json | None = None, ok: bool = True) -> None:
        self.rig.control.send(op, args)
        deadline_s = time.monotonic() + PATIENCE_S
        while not self.rig.control.socket.poll(0):
            assert time.monotonic() < deadline_s, f"no reply to {op}"
            self.expose(1)
        reply = self.rig.control.receive()
        assert reply["ok"] == ok, reply

    def noise(self, sigma: float, *shape: int) -> object:
        return self.random.normal(0, sigma, shape)

    def interrupt(self, order: str, then: str) -> None:
        self.request(order)
        self.expose(5)
        self.request(then)

    def reshape(self) -> None:
        """Has the daemon build a new engine, twice."""
        self.request("open")
        for size in (4, 5):
            self.request("set", {"sensors.wfs.subapertures.size": size})
        self.request("close")

    def replace_subscriber(self) -> None:
        endpoint = self.rig.config.endpoint("telemetry")
        self.tally["subscribers"] += 1
        if self.tally["subscribers"] % 2:
            self.visitors.append(stalled_subscriber(endpoint))
        else:
            self.visitors.append(zmq.Context.instance().socket(zmq.SUB))
            self.visitors[-1].subscribe(b"")
            self.visitors[-1].connect(endpoint)
        if len(self.visitors) > VISITORS:
            self.visitors.popleft().close(linger=0)

    def send_bad_request(self) -> None:
        with contextlib.closing(Control(self.rig.config, zmq.REQ)) as stranger:
            stranger.socket.send(self.random.bytes(200))
            assert stranger.receive()["error"]["code"] == "bad_request"

    def send_garbage(self) -> None:
        camera = self.rig.camera
        camera.send_parts(self.random.bytes(int(self.random.integers(1, 2000))))
        camera.send(self.frames[0][1:])
        camera.counter += 1
        camera.send_parts(encode(self.frames[0], (0, 3), frame=camera.counter))
        self.tally.update(frames=3, rejected=3)

    def drop_frames(self) -> None:
        self.rig.camera.counter += 7
        self.tally.update(frames=7, lost=7)

    def restart_camera(self) -> None:
        self.settled_status()  # frames still in the old camera's queue would never have been sent
        self.rig.camera.close()
        self.rig.add_camera().wait_subscribed()
        self.tally["camera_restarts"] += 1

    def settled_status(self) -> Json:
        def settled() -> Json | None:
            status = self.rig.control.status()
            return status if sum(status["frames"][fate] for fate in FATES) >= self.tally["frames"] else None

        return eventually(settled, f"the daemon to count {self.tally['frames']} frames")


def flatness(samples: list[Sample]) -> dict[str, bool]:
    """Compares the third sixth of the run with the last. What comes before is warm-up."""
    sixth = len(samples) // 6
    if sixth < 2:
        return {f"{len(samples)} samples, of at least 12": False}
    early, late = (
        Sample(*map(statistics.median_low, zip(*window, strict=True)))
        for window in (samples[2 * sixth : 3 * sixth], samples[-sixth:])
    )
    memory = f"RSS {early.rss_kb} kB, then {late.rss_kb} kB; it may grow by {MOST_RSS_GROWTH_KB} kB"
    return {
        memory: late.rss_kb - early.rss_kb <= MOST_RSS_GROWTH_KB,
        f"descriptors {early.descriptors}, then {late.descriptors}": late.descriptors <= early.descriptors,
    }


def accounts(tally: Counter[str], status: Json) -> dict[str, bool]:
    counted = status["frames"] | {"camera_restarts": status["camera_restarts"]}
    total = " + ".join(f"{counted[fate]} {fate}" for fate in FATES)
    commands = f"{tally['commands']} commands within limits and step, {tally['closed']} of them closed"
    return {
        f"{total}, of {tally['frames']} frames": sum(counted[fate] for fate in FATES) == tally["frames"],
        commands: tally["closed"] > tally["frames"] / 2,
    } | {
        f"{name} {counted[name]}, of {tally[name]} caused": counted[name] == tally[name]
        for name in ("rejected", "lost", "camera_restarts")
    }


def run(rig: ControlledRig, minutes: float) -> dict[str, bool]:
    """Returns each finding, and whether it is good."""
    rig.start()
    soak = Soak(rig)
    soak.expose(RATE_HZ)
    began_s = time.monotonic()
    samples: list[Sample] = []
    reported = -1
    # One subscriber never reads and never leaves.
    with stalled_subscriber(rig.config.endpoint("telemetry")):
        while (minute := (time.monotonic() - began_s) / 60) < minutes:
            samples.append(soak.round())
            if int(minute) > reported:
                reported = int(minute)
                rss_kb, descriptors = samples[-1]
                print(f"minute {reported}: RSS {rss_kb} kB, {descriptors} descriptors", flush=True)
    status = soak.settled_status()
    for visitor in soak.visitors:
        visitor.close(linger=0)
    print(f"engine {status['engine']}: {soak.tally['actions']} actions, generation {status['generation']}")
    return flatness(samples) | accounts(soak.tally, status)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="default: 30")
    parser.add_argument("--engine", default="cpu", help="default: cpu")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="aortc-", dir="/tmp") as folder:
        config = Config(Path(folder))
        config.update({"engine": arguments.engine, "rate_hz": RATE_HZ, "safety.max_saturated": 1})
        rig, log = ControlledRig(config), io.StringIO()
        try:
            findings = run(rig, arguments.minutes)
        finally:
            with contextlib.redirect_stdout(log), rig:  # leaving it stops the daemon and prints the log
                pass
            if sys.exc_info()[0]:
                print(*log.getvalue().splitlines()[-20:], sep="\n", file=sys.stderr)
    for finding, good in findings.items():
        print(f"{'ok  ' if good else 'FAIL'} {finding}")
    return 0 if all(findings.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
