"""Pictures of telemetry. Each draws on `ax`, or on a new figure, and returns the axes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from aortc.cell_maps import cell_numbers
from aortc.messages import Array

try:
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes
    from matplotlib.ticker import LogFormatter, MaxNLocator
except ImportError as error:
    raise ImportError("aortc.plots needs matplotlib: install it, or the extra aortc[plots]") from error

_MARKS = (("p50", "C2", "-"), ("p99", "C1", "--"), ("p999", "C4", "-."), ("max", "C3", ":"))


def histogram(body: Mapping[str, Any], *, name: str = "latency", ax: Axes | None = None) -> Axes:
    """The body of a `latency`, `jitter`, `age` or `applied` report, or its `total`."""
    ax = _axes(ax)
    over = f", {body['overflow']:,} over 10 s" if body["overflow"] else ""
    ax.set(xlabel=f"{name} (µs)", ylabel="frames", title=f"{body['count']:,} frames{over}")
    if not body["bins"]:
        return ax
    edges_us, counts = np.transpose(body["bins"])
    ax.set(xscale="log", yscale="log", ylim=(0.5, 2 * counts.max()))
    ax.vlines(edges_us, 0.5, counts, linewidth=1.5)
    for field, color, style in _MARKS:
        time_us = body[f"{field}_us"]
        label = f"{field.replace('999', '99.9')} {time_us:,.1f} µs"
        ax.axvline(time_us, color=color, linestyle=style, linewidth=1, label=label, zorder=1)
    ax.xaxis.set_minor_formatter(LogFormatter(minor_thresholds=(2, 0.5)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def slopes(values: ArrayLike, sensor: Mapping[str, Any], *, ax: Axes | None = None) -> Axes:
    """One frame of one sensor, which `Controller.get("sensors.NAME")` describes.

    A Shack-Hartmann gets an arrow in each box, a pyramid its x and y maps side by side, `intensities` an
    image and a vector a line.
    """
    if sensor["type"] == "shack_hartmann":
        centres = _box_centres(sensor)
        return _arrows(centres, _x_and_y(values, len(centres), sensor), sensor, ax)
    if sensor["type"] == "pyramid":
        size = sensor["pupils.size"]
        valid = _mask(sensor["pupils.valid"], size, size)
        x, y = (_spread(part, valid) for part in _x_and_y(values, valid.sum(), sensor))
        gap = np.full((size, 1 + size // 10), np.nan)
        ax = _image(np.hstack([x, gap, y]), "slope", ax)
        ax.set_xticks([(size - 1) / 2, (size - 1) / 2 + size + gap.shape[1]], ["x slopes", "y slopes"])
        return ax
    valid = _mask(sensor["valid"], sensor["frame.height"] or 1, sensor["frame.width"])
    vector = _vector(values, valid.sum())
    if sensor["type"] == "intensities":
        return _image(_spread(vector, valid), "signal", ax)
    ax = _axes(ax)
    ax.plot(vector)
    ax.set(xlabel="index", ylabel="signal")
    return ax


def mirror(values: ArrayLike, actuator_map: ArrayLike | None = None, *, ax: Axes | None = None) -> Axes:
    """A value for each actuator, placed by `Controller.get("mirrors.NAME.map")`, or without one as a line."""
    vector = _vector(values, np.size(values))
    if actuator_map is None:
        ax = _axes(ax)
        ax.plot(vector, ".-")
        ax.set(xlabel="actuator", ylabel="command")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        return ax
    numbers = cell_numbers(np.atleast_2d(np.squeeze(actuator_map)), vector.size)
    used = numbers >= 0
    order = numbers[used]
    if order.size == 0 or order.max() >= vector.size:
        raise ValueError(f"found a map of {order.max(initial=-1) + 1} actuators, expected 1 to {vector.size}")
    return _image(_spread(vector[order], used), "command", ax)


def _axes(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def _vector(values: ArrayLike, count: int) -> Array:
    vector = np.asarray(values, np.float64)
    if vector.size != count or vector.squeeze().ndim > 1:
        raise ValueError(f"found values of shape {vector.shape}, expected a vector of {count}")
    return vector.ravel()


def _x_and_y(values: ArrayLike, points: int, sensor: Mapping[str, Any]) -> Array:
    vector = _vector(values, 2 * points)
    return vector.reshape(points, 2).T if sensor["slope_order"] == "xyxy" else vector.reshape(2, points)


def _numbers(valid: ArrayLike, height: int, width: int) -> Array:
    return cell_numbers(np.broadcast_to(np.ravel(valid), height * width).reshape(height, width))


def _mask(valid: ArrayLike, height: int, width: int) -> Array:
    return _numbers(valid, height, width) >= 0


def _spread(vector: Array, valid: Array) -> Array:
    image = np.full(valid.shape, np.nan)
    image[valid] = vector
    return image


def _box_centres(sensor: Mapping[str, Any]) -> Array:
    """(boxes, 2), in pixels; a fractional pitch is not rounded."""
    if sensor.get("subapertures") is not None:
        boxes = np.reshape(sensor["subapertures"], (-1, 4))
        return np.asarray(boxes[:, :2] + (boxes[:, 2:] - 1) / 2)
    if sensor.get("subapertures.grid") is None:
        raise ValueError("found a sensor without subapertures, expected one that has slopes")
    grid, origin, pitch, size = (
        np.broadcast_to(sensor[f"subapertures.{key}"], 2) for key in ("grid", "origin", "pitch", "size")
    )
    numbers = _numbers(sensor["subapertures.valid"], grid[1], grid[0])
    places = np.argwhere(numbers >= 0)[np.argsort(numbers[numbers >= 0]), ::-1]
    return np.asarray(origin + places * pitch + (size - 1) / 2)


def _arrows(centres: Array, shifts: Array, sensor: Mapping[str, Any], ax: Axes | None) -> Axes:
    ax = _axes(ax)
    width, height = sensor["frame.width"], sensor["frame.height"]
    lengths = np.hypot(*shifts)
    longest = lengths.max() or 1.0
    room = 0.9 * np.sqrt(width * height / len(centres))
    arrows = ax.quiver(
        *centres.T, *shifts, lengths, angles="xy", scale_units="xy", scale=longest / room, pivot="middle"
    )
    arrows.set_clim(0, longest)
    ax.set(xlim=(-0.5, width - 0.5), ylim=(-0.5, height - 0.5), aspect="equal")
    ax.set(xlabel="x (pixels)", ylabel="y (pixels)")
    _colour_bar(arrows, ax, "slope (pixels)")
    return ax


def _image(image: Array, label: str, ax: Axes | None) -> Axes:
    """Zero is white, and places without a value are grey."""
    ax = _axes(ax)
    limit = np.abs(image[np.isfinite(image)]).max(initial=0) or 1.0
    ax.set_facecolor("0.75")
    drawn = ax.imshow(image, cmap="RdBu_r", vmin=-limit, vmax=limit, origin="lower", interpolation="nearest")
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_locator(MaxNLocator("auto", integer=True))
    _colour_bar(drawn, ax, label)
    return ax


def _colour_bar(drawn: Any, ax: Axes, label: str) -> None:
    ax.figure.colorbar(drawn, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label=label)
