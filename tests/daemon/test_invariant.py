"""Whatever arrives, no command is non-finite, out of limits, or more than a step from the last."""

import itertools
import signal
import time
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

from support.config import ACTUATORS, HEIGHT, SLOPES, WIDTH, random_frames
from support.control import ORDERS, controlled_rig, request_parts
from support.messages import CLOSED, FAULT, HOLD, OPEN, encode
from support.program import eventually
from support.stages import add_every_stage

rig = pytest.fixture(controlled_rig, name="rig")

ACTIONS_IN_A_RUN = 300
ENDINGS = ["kill", "stop", "kill", "stop", "kill", "kill"]
LIMITS = [f"mirrors.dm.limits.{name}" for name in ("min", "max", "step")]
WILD = [np.nan, np.inf, -np.inf, 3e38, -3e38, 1e-42, 0]


class Storm:
    """Live limits stay inside the file's, which the mirror checks by itself."""

    def __init__(self, rig, seed):
        self.rig = rig
        self.random = np.random.default_rng(seed)
        self.frames = random_frames(16, np.float32, seed)
        self.limits = {}  # by run and generation
        self.outcomes = Counter()
        self.note_limits(rig.control.do("status"), rig.config)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def note_limits(self, reply, values):
        before = next(reversed(self.limits.values()), {})
        self.limits[reply["run"], reply["generation"]] = before | {
            k: values[k] for k in LIMITS if k in values
        }

    def act(self):
        actions = {
            self.steady_frames: 8,
            self.wild_frames: 4,
            self.slices: 2,
            self.garbage: 2,
            self.set_values: 6,
            self.set_limits: 3,
            lambda: self.request("close"): 5,
            lambda: self.request(self.pick(*ORDERS)): 2,
            lambda: self.request("reload", {"force": True}): 1,
            self.mangled_request: 1,
            self.pause: 0.3,
        }
        if "woofer" in self.rig.mirrors:
            actions[self.set_stages] = 4
            actions[lambda: self.request(self.pick(*ORDERS), {"mirrors": [self.pick("dm", "woofer")]})] = 2
        weights = np.array(list(actions.values()))
        self.random.choice(list(actions), p=weights / weights.sum())()

    def send(self, pixels):
        self.rig.camera.send(pixels)
        self.rig.mirror.socket.poll(2)  # paces the frames, without relying on an answer
        self.read_commands()

    def read_commands(self):
        for mirror in self.rig.mirrors.values():
            while mirror.socket.poll(0):
                mirror.receive()

    def spoil(self, array):
        spoilt = np.where(self.random.random(array.shape) < self.pick(0.02, 0.5, 1), self.pick(*WILD), array)
        return spoilt.astype(np.float32)

    def steady_frames(self):
        for pixels in [self.pick(*self.frames)] * self.random.integers(1, 25):
            self.send(pixels)

    def wild_frames(self):
        for _ in range(self.random.integers(1, 5)):
            self.send(self.spoil(self.pick(*self.frames)))

    def slices(self):
        camera, pixels = self.rig.camera, self.pick(*self.frames)
        camera.counter += self.pick(0, 1, 1, 50, 1 << 30)
        spans = [(0, 4), (4, 9), (9, HEIGHT)]
        for span in self.pick(spans, spans, spans[::-1], spans[:2], spans[:2] + spans[1:]):
            camera.send_parts(encode(pixels, span, frame=camera.counter))

    def mangle(self, message):
        mangled = bytearray(message[: self.pick(None, None, 0, 40, 70)])
        for at in self.random.integers(64, size=3):
            mangled[at : at + 1] = self.random.bytes(1)
        return bytes(mangled)

    def garbage(self):
        whole = encode(self.frames[0])
        noise = whole[:64] + self.random.bytes(4 * WIDTH * HEIGHT)
        self.rig.camera.send_parts(*self.pick([self.mangle(whole)], [noise], [whole, b"", noise]))

    def request(self, op, args=None):
        """Frames go on for some of the time that the reply takes."""
        self.rig.control.send(op, args)
        for _ in range(self.pick(0, 1, 20)):
            if not self.rig.control.socket.poll(0):
                self.send(self.frames[0])
        reply = self.rig.control.receive()
        self.outcomes[op, reply["ok"]] += 1
        if reply["ok"] and op in ("set", "reload"):
            self.note_limits(reply, args if op == "set" else self.rig.config)

    def set_values(self):
        matrix = self.random.normal(0, 1, (ACTUATORS, SLOPES))
        shape = self.random.uniform(-0.3, 0.3, ACTUATORS)
        self.request(
            "set",
            self.pick(
                {"controller.gain": self.pick(0, 0.5, -2, 50, 3e38, 1e39, "high")},
                {"controller.leak": self.pick(0, 0.1, 1, 2)},
                {"reconstructor.matrix": self.pick(matrix, matrix * 1e37, self.spoil(matrix), matrix.T)},
                {"sensors.wfs.reference": self.pick(0, 1e30, self.spoil(matrix[0]))},
                {"sensors.wfs.flat": self.pick(1, 1, -1, 1e37)},
                {"mirrors.dm.offset": self.pick(shape, shape, shape * 9, self.spoil(shape))},
                {"safety.ramp_s": self.pick(0, 0.005, 0.02)},
                {"sensors.wfs.subapertures.size": self.pick(4, 5, 50)},
            ),
        )

    def set_stages(self):
        shapes = self.random.uniform(-0.1, 0.1, (3, 4))
        basis = self.random.normal(0, 1, (ACTUATORS + 4, ACTUATORS))
        self.request(
            "set",
            self.pick(
                {"mirrors.woofer.dead": self.random.integers(2, size=4).tolist()},
                {"mirrors.woofer.slaves": self.pick(None, [[3, 2, 1]], [[2, 0, 1e38]], [[0, 0, 1]])},
                {"mirrors.woofer.remove_piston": self.pick(True, False)},
                {"mirrors.woofer.offsets.user": self.pick(None, shapes[0], self.spoil(shapes[0]))},
                {"mirrors.woofer.disturbance.sequence": self.pick(None, 9 * shapes, self.spoil(shapes))},
                {"offloads.low.gain": self.pick(0, 1, -50, 3e38)},
                {"reconstructor.modes_to_commands": self.pick(basis, basis * 1e30, self.spoil(basis))},
                {"controller.limit": self.pick(None, None, 0, 0.3)},
            ),
        )

    def set_limits(self):
        low, high = self.random.uniform(0.2, 0.8, (2, ACTUATORS))
        values = zip(LIMITS, (-low, high, self.random.uniform(0.02, 0.1, ACTUATORS)), strict=True)
        self.request("set", {key: value for key, value in values if self.random.random() < 0.6})

    def mangled_request(self):
        parts = request_parts("set", {"sensors.wfs.dark": self.frames[0]})
        at = self.random.integers(2)
        parts[at] = self.mangle(parts[at])
        self.rig.control.socket.send_multipart(parts)
        self.outcomes["mangled", self.rig.control.receive()["ok"]] += 1

    def pause(self):
        frozen = self.pick(False, True)
        if frozen:
            self.rig.daemon.process.send_signal(signal.SIGSTOP)
            for pixels in self.frames:
                self.rig.camera.send(pixels)
        time.sleep(self.random.uniform(0.01, 0.08))  # on either side of the time-outs
        if frozen:
            self.rig.daemon.process.send_signal(signal.SIGCONT)

    def restart(self, ending):
        rig = self.rig
        getattr(rig.daemon, ending)()
        rig.start_daemon()
        rig.camera.wait_subscribed()
        eventually(lambda: self.read_commands() or rig.control.status()["attached"], "the mirrors")
        self.read_commands()
        self.note_limits(rig.control.do("status"), {key: rig.control.get(key) for key in LIMITS})
        # A kill may have caught moves on their way, and these drivers are silent.
        for name, mirror in rig.mirrors.items():
            if rig.control.status()["mirrors"][name]["position"] == "unknown":
                rig.control.do("flatten", {"mirrors": [name], "from": mirror.history[-1].values})


def check_commands(history, limits_by_generation):
    """Returns how often each clamp was seen to act, and under live limits."""
    clamped = Counter()
    for before, (header, values) in itertools.pairwise(history):
        known = ((header.run, generation) for generation in range(header.generation, -1, -1))
        limits = limits_by_generation[next(key for key in known if key in limits_by_generation)]
        low, high, step = (np.broadcast_to(np.float64(limits[key]), ACTUATORS) for key in LIMITS)
        assert np.all((low <= values) & (values <= high)), (header, values, limits)
        moved = np.abs(values - before.values)
        for at in np.flatnonzero(moved > 0.999 * step):
            exact = abs(Fraction(values[at]) - Fraction(before.values[at]))
            assert exact <= Fraction(step[at]), (before, header, values, limits)
        for key, margin in zip(LIMITS, (values - low, high - values, step - moved), strict=True):
            clamped[key, "live" if np.ndim(limits[key]) else "file"] += np.abs(margin).min() < 1e-6
    return clamped


@pytest.mark.parametrize(
    ("staged", "direct"),
    [(False, False), (True, False), (False, True)],
    ids=["plain", "every-stage", "direct"],
)
def test_no_command_is_unsafe_in_a_storm(rig, staged, direct):
    rig.config.set_direct(direct)
    if staged:
        add_every_stage(rig.config)
    rig.config.update(
        {
            "rate_hz": 1000,
            "sensors.wfs.frame.dtype": "float32",
            "controller.gain": 5,
            "mirrors.dm.park": [0.1, -0.1, 0.15, 0, -0.15],
            "safety.ramp_s": 0.01,
            "safety.frame_timeout_s": 0.03,
            "safety.hold_s": 0.04,
            "safety.resume_frames": 2,
            "telemetry.interval_s": 0.1,
        }
    )
    rig.start()
    storm = Storm(rig, seed=11)
    non_finite_products = 0
    for ending in ENDINGS:
        for _ in range(ACTIONS_IN_A_RUN):
            storm.act()
        non_finite_products += rig.control.status()["non_finite_products"]
        storm.restart(ending)
    rig.catch_up(rig.control.do("flatten"))

    clamped = check_commands(rig.mirror.history, storm.limits)
    assert len(clamped) == 6 and min(clamped.values()) >= 20, clamped
    assert non_finite_products > 0
    assert {command.header.state for command in rig.mirror.history} == {OPEN, CLOSED, HOLD, FAULT}
    assert min(storm.outcomes["set", True], storm.outcomes["set", False]) >= 50, storm.outcomes
    assert storm.outcomes["mangled", False] > 0
    if staged:
        woofer = np.array([command.values for command in rig.mirrors["woofer"].history])
        assert np.sum(np.abs(woofer[:, 0] - woofer[:, 2]) > 0.298) >= 20
        assert np.sum(np.abs(np.diff(woofer, axis=0)) > 0.099) >= 20


@pytest.mark.parametrize("key", ["mirrors.dm.offset", "mirrors.dm.park"])
def test_a_restart_does_not_jump_from_a_shape_that_was_set_live(rig, key):
    rig.start()
    rig.control.do("set", {key: 0.6})
    rig.stop()
    rig.mirror.ramp_to(np.full(ACTUATORS, np.float32(0.6)))
    assert np.abs(rig.restart().values - 0.6).max() <= rig.config["mirrors.dm.limits.step"]
