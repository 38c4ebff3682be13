"""One step of a mirror towards a command that is too far away."""

import numpy as np

from aortc.messages import Array


def step_towards(position: Array, target: Array, step: Array) -> Array:
    """`target` itself if it is within `step`, and otherwise as far along the straight line to it as is.

    The line keeps to every limit that both of its ends do, that between neighbours included, up to rounding.
    """
    start = position.astype(np.float64)
    move = target - start
    in_counts = target.dtype.kind != "f"
    if in_counts:
        step = np.floor(step)
        if (step < 1).any():
            raise ValueError("step: found under one count, expected at least 1")
    if (np.abs(move) <= step).all():
        return target
    move /= (np.abs(move) / step).max()
    if in_counts:
        return np.asarray(
            np.rint(start + move).clip(np.ceil(start - step), np.floor(start + step)), target.dtype
        )
    reached = (start + move.clip(-step, step)).astype(target.dtype)
    rounded_past = np.abs(reached - start) > step
    back = np.where(move > 0, -np.inf, np.inf).astype(target.dtype)
    return np.asarray(np.where(rounded_past, np.nextafter(reached, back), reached))
