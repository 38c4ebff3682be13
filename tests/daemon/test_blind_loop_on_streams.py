"""The checks on a blind or runaway loop, and the default step, from a stream to a stream."""

import signal
import time

import numpy as np
import pytest

from support.config import ACTUATORS, HEIGHT, SLOPES, WIDTH, random_frames
from support.program import PATIENCE_S
from support.streams import stream_rig

HISTORY = 1 << 18
DEFAULT_STEP = 0.25


class StreamLoop:
    """The mirror's stream keeps a history, so every command is seen."""

    def __init__(self, rig):
        self.rig = rig
        rig.use("sensors.wfs.source", "cam")
        rig.use("mirrors.dm.sink", "dm", wait_for_driver=False)
        rig.config.remove("mirrors.dm.offset", "mirrors.dm.limits", "controller.leak")
        rig.config.update({"mirrors.dm.limits": {"min": -1.25, "max": 1.25}, "rate_hz": 1000})
        self.mirror = rig.make("dm", (1, ACTUATORS), "float32", CBsize=HISTORY)

    def start(self, vector=False):
        if vector:
            self.rig.config.remove("sensors.wfs.subapertures", "sensors.wfs.frame")
            self.rig.config.update({"sensors.wfs.type": "vector", "sensors.wfs.frame.width": ACTUATORS})
            self.rig.config["reconstructor.matrix"] = np.eye(ACTUATORS)
        self.camera = self.rig.make("cam", *(((1, ACTUATORS), "float32") if vector else ((HEIGHT, WIDTH),)))
        self.rig.launch()
        self.status = self.rig.control.await_status(state="closed", sequence=1)
        self.mirror.await_count(1)

    def step(self, frame):
        count = self.mirror["cnt0"]
        self.camera.write(frame)
        return self.await_command(count + 1)

    def await_command(self, count):
        deadline = time.monotonic() + PATIENCE_S
        while self.mirror["cnt0"] < count:
            assert time.monotonic() < deadline, "gave up waiting for a command"
            self.mirror.wait()
        self.status = self.rig.control.status()
        return self.commands()[count]

    def commands(self):
        return self.mirror.part("history", "f4", (self.mirror["cnt0"] + 1) * ACTUATORS).reshape(-1, ACTUATORS)

    def settled(self, cause):
        self.rig.control.await_status(cause=cause, settled=True)
        assert np.abs(np.diff(self.commands().astype(float), axis=0)).max() <= DEFAULT_STEP
        return self.commands()[-1].tolist()


@pytest.fixture
def loop(config):
    for rig in stream_rig(config):
        yield StreamLoop(rig)


def test_a_frozen_camera_holds(loop):
    loop.start()
    frozen = random_frames(1)[0]
    before_the_repeats = loop.step(frozen).tolist()
    for _ in range(100):
        loop.step(frozen)
    assert loop.settled("frozen") == before_the_repeats


def test_the_lamp_goes_off(loop):
    loop.start()
    last_lit = [loop.step(frame) for frame in 8 * random_frames(10)][-1].tolist()
    loop.step(random_frames(1, seed=2)[0] // 2)
    assert loop.settled("low_light") == last_lit


@pytest.mark.parametrize(
    ("gain", "signs", "cause"), [(1.9, 1, "unstable"), (0.3, [-1, -1, 1, 1, 1], "saturation")]
)
def test_a_runaway_is_a_fault(loop, gain, signs, cause):
    loop.rig.config["controller.gain"] = gain
    loop.start(vector=True)
    random, deadline = np.random.default_rng(1), time.monotonic() + PATIENCE_S
    older = newer = np.zeros(ACTUATORS)
    while loop.status["state"] == "closed" and time.monotonic() < deadline:
        older, newer = newer, loop.step(np.multiply(signs, older + random.normal(0.1, 0.01, ACTUATORS)))
    assert loop.settled(cause) == [0] * ACTUATORS
    assert np.abs(loop.commands()).max() > DEFAULT_STEP


def test_a_frame_that_waited_for_a_suspended_daemon_is_not_integrated(loop):
    loop.rig.config.remove("safety.stale_periods")
    loop.rig.config.update({"rate_hz": 20, "reconstructor.matrix": np.full((ACTUATORS, SLOPES), 0.01)})
    loop.start()
    frames = random_frames(5)
    before = [loop.step(frame) for frame in frames[:3]][-1].tolist()
    loop.rig.daemon.suspend()
    loop.camera.write(frames[3])
    time.sleep(1.5)  # its age, which is three times the margin
    loop.rig.daemon.process.send_signal(signal.SIGCONT)
    assert loop.await_command(5).tolist() == before
    assert loop.step(frames[4]).tolist() != before
