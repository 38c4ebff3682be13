"""Moving the mirror away from its offset, and checking its way back."""

import numpy as np

from support.config import Array, random_frames
from support.peers import Command
from support.reference import assert_close
from support.rig import Rig


def displace(rig: Rig, frames: int = 10) -> Array:
    """Returns the last command, which is more than a step from the offset."""
    frame = random_frames(1)[0]
    last = [rig.step(frame) for _ in range(frames)][-1].values
    assert np.abs(last - rig.config["mirrors.dm.offset"]).max() > rig.config["mirrors.dm.limits.step"]
    return last


def assert_ramp(ramp: list[Command], start: Array | list[float], goal: Array | list[float]) -> None:
    """The commands go straight from start to goal, in several steps and never backwards."""
    span = np.subtract(goal, start)
    values = np.array([command.values for command in ramp])
    progress = (values - start) @ span / (span @ span)
    assert_close(values, start + np.outer(progress, span))
    assert np.all(np.diff(progress, prepend=0) > -1e-6)
    assert len(set(progress)) >= 3
    assert np.array_equal(values[-1], goal)
