"""What a driver takes from its mirror's section of the configuration, in the units and the layout sent."""

import math
import warnings

import numpy as np

from aortc import mapped_fits
from aortc.config import Section
from aortc.errors import RecordingError
from aortc.messages import Array

_FITS_BLOCK_BYTES = 2880


def configured_step(mirror: Section) -> Array:
    key = "limits.step"
    if mirror.find(key) is None:
        return _default_step(mirror)
    if str(mirror.find(key)).lower() == "none":
        return np.array(math.inf)
    try:
        step = np.array(mirror.find(key), np.float64).squeeze()
    except (TypeError, ValueError):
        raise mirror.error(key, "found a file, expected numbers; pass its values as step") from None
    if _needs_map(mirror, step):
        raise mirror.error(key, "found values that need the map; pass step as the sink lays it out")
    return _in_units_sent(mirror, step)


def configured_size(mirror: Section) -> int | None:
    """The number of values in a command, if that is known without reading a file."""
    if not mirror.flag("sink.image", False):
        return int(mirror.number("actuators"))
    return int(np.size(mirror.find("map"))) if isinstance(mirror.find("map"), list) else None


def _default_step(mirror: Section) -> Array:
    """A tenth of the stroke. Where the actuators cannot be told apart, the widest stroke serves for all."""
    try:
        low, high = _limit(mirror, "limits.min"), _limit(mirror, "limits.max")
    except RecordingError as error:
        warnings.warn(
            f"the slew is not limited, since the stroke is not known ({error}); pass step", stacklevel=4
        )
        return np.array(math.inf)
    if _needs_map(mirror, low) or _needs_map(mirror, high):
        low, high = np.nanmin(low), np.nanmax(high)
    step = _in_units_sent(mirror, np.asarray((high - low) / 10))
    if mirror.find("counts.dtype") is not None:
        return np.asarray(np.maximum(step, 1))
    return np.asarray(np.where(step > 0, step, step.max() or math.inf))  # a pinned actuator has no stroke


def _limit(mirror: Section, key: str) -> Array:
    if mirror.find(key) is None:
        raise mirror.error(key, "found none, expected the mirror's limit")
    try:
        return np.array(mirror.find(key), np.float64).squeeze()
    except (TypeError, ValueError):
        stored = mapped_fits.image(mirror.path(key))
    values = stored.map()
    if stored.file.stat().st_size >= stored.offset_bytes + values.nbytes + _FITS_BLOCK_BYTES:
        raise RecordingError(f"{stored.file}: found several HDUs, of which the daemon may take another")
    return mapped_fits.native(values).astype(np.float64).squeeze()


def _needs_map(mirror: Section, values: Array) -> bool:
    return values.ndim > 1 or (values.ndim == 1 and mirror.flag("sink.image", False))


def _in_units_sent(mirror: Section, step: Array) -> Array:
    if mirror.find("counts.dtype") is None:
        return step
    return np.asarray(np.round(step * mirror.number("counts.scale", "1"), 6))  # 0.29 * 100 is under 29
