"""The documented arithmetic in float64, sharing nothing with the program."""

import math

import numpy as np

from support.config import Array, Config, step_limit


class Reference:
    """The loop that a Config describes, closed from the offset on."""

    def __init__(self, config: Config, sensor: str = "wfs") -> None:
        self.config = config
        self.sensor = f"sensors.{sensor}"
        self.offset = np.zeros(config.get("mirrors.dm.actuators", 0)) + config.get("mirrors.dm.offset", 0)
        self.command: Array = self.offset.copy()
        self.state: Array = np.zeros_like(self.offset)

    def boxes(self) -> list[tuple[int, int, int, int]]:
        """x0, y0, width and height of each box in use."""
        grid = self.config[f"{self.sensor}.subapertures"]
        across, down = grid["grid"]
        x0, y0 = grid.get("origin", (0, 0))
        pitch_x, pitch_y = np.broadcast_to(grid["pitch"], 2)
        width, height = np.broadcast_to(grid["size"], 2)
        valid = np.broadcast_to(grid.get("valid", 1), (down, across))
        return [
            (math.floor(x0 + i * pitch_x + 0.5), math.floor(y0 + j * pitch_y + 0.5), width, height)
            for j, i in np.argwhere(valid)
        ]

    def slopes(self, frame: Array) -> Array:
        sensor = self.config.section(self.sensor)
        pixels = (frame.astype(np.float64) - sensor.get("dark", 0)) * sensor.get("flat", 1)
        pixels[~np.isfinite(pixels)] = 0
        threshold = sensor.get("centroid.threshold", 0)
        floor = 0 if sensor.get("centroid.threshold_mode") == "zero" else threshold
        weights = np.where(pixels > threshold, pixels - floor, 0)

        pairs = np.full((len(self.boxes()), 2), np.nan)
        for pair, (x0, y0, width, height) in zip(pairs, self.boxes(), strict=True):
            box = weights[y0 : y0 + height, x0 : x0 + width]
            if box.sum() > sensor.get("min_flux", 0):
                pair[0] = box.sum(axis=0) @ np.arange(width) / box.sum() - (width - 1) / 2
                pair[1] = box.sum(axis=1) @ np.arange(height) / box.sum() - (height - 1) / 2
        ordered = pairs if sensor.get("slope_order") == "xyxy" else pairs.T
        return np.asarray(np.nan_to_num(ordered.ravel() - sensor.get("reference", 0)))

    def step(self, frame: Array) -> Array:
        config = self.config
        product = config["reconstructor.matrix"] @ self.slopes(frame)
        wanted = (1 - config.get("controller.leak", 0)) * self.state - config["controller.gain"] * product
        step = step_limit(config.section("mirrors.dm"))
        lowest = np.maximum(config["mirrors.dm.limits.min"], self.command - step)
        highest = np.minimum(config["mirrors.dm.limits.max"], self.command + step)
        self.command = np.asarray(np.clip(self.offset + wanted, lowest, highest))
        self.state = self.command - self.offset
        return self.command


def assert_close(found: Array, expected: Array | list[float] | list[Array], tolerance: float = 1e-5) -> None:
    assert np.shape(found) == np.shape(expected)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, equal_nan=False)
