"""A short night in which everything happens that a replay must follow."""

import itertools
import signal

import numpy as np

from support.config import ACTUATORS, OFFSET, SLOPES, random_frames
from support.control import ControlledRig
from support.peers import Command
from support.recordings import Recorded, recorder

FRAMES = random_frames(37)


def step(rig: ControlledRig, count: int = 1) -> Command:
    return [rig.step(FRAMES[(rig.camera.counter + 1) % len(FRAMES)]) for _ in range(count)][-1]


def record_night(rig: ControlledRig) -> Recorded:
    rig.start()
    step(rig, 10)
    with recorder(rig) as night:
        night.begin(lambda: step(rig))
        rig.change({"controller.gain": 0.5})
        step(rig, 3)
        rig.change({"reconstructor.matrix": np.random.default_rng(9).normal(0, 0.1, (ACTUATORS, SLOPES))})
        step(rig, 3)

        def burst() -> bool:
            rig.daemon.process.send_signal(signal.SIGSTOP)
            for _ in range(20):
                rig.camera.send(FRAMES[(rig.camera.counter + 1) % len(FRAMES)])
            rig.daemon.process.send_signal(signal.SIGCONT)
            rig.mirror.answer_to(rig.camera.counter)
            return bool(rig.control.status()["frames"]["skipped"])

        assert any(burst() for _ in itertools.repeat(None, 100))

        leased = rig.control.do("set", {"mirrors.dm.offsets.poke": 0.05, "lease_s": 0.05})
        step(rig, 3)
        rig.control.await_status(generation=leased["generation"] + 1)
        step(rig, 3)

        rig.change({"safety.frame_timeout_s": 0.05, "safety.hold_s": 0})
        rig.control.await_status(state="fault")
        rig.mirror.ramp_to(OFFSET)
        rig.change({"safety.frame_timeout_s": 600, "safety.hold_s": 600})
        rig.control.do("close")
        step(rig, 5)
        rig.control.send("flatten")
        step(rig, 3)
        assert rig.control.receive()["ok"]
        rig.control.do("close")
        step(rig, 3)
        night.stop()
    return night
