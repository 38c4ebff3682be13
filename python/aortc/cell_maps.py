"""The daemon's rule for masks and maps, for placing values in a plot: see docs/configuration.md."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def cell_numbers(mask: ArrayLike, actuators: int | None = None) -> NDArray[np.int64]:
    """Each cell's number, counted from 0, or -1 outside. The daemon has accepted the mask."""
    values = np.nan_to_num(np.asarray(mask, np.float64), nan=-1)
    inside = values > 0
    numbers = np.sort(values[inside])
    highest = numbers.max(initial=0)
    if actuators is None:
        is_numbered = np.array_equal(numbers, np.arange(1, numbers.size + 1))
        fills_image = values.flat[0] == 0
    else:
        is_numbered = np.unique(numbers).size == numbers.size
        fills_image = highest == actuators - 1
    if not is_numbered:
        return np.where(inside, inside.cumsum().reshape(values.shape) - 1, -1)
    has_room_for_0 = (values == 0).sum() == 1 and highest != actuators
    first = 0 if has_room_for_0 and ((values < 0).any() or (fills_image and highest > 1)) else 1
    return np.where(values >= first, values - first, -1).astype(np.int64)
