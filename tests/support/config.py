"""A small working configuration for tests to alter, and frames that suit it."""

from pathlib import Path
from typing import Any

import numpy as np
import yaml
from astropy.io import fits
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]

# No two sizes are equal, so that swapped axes show.
WIDTH, HEIGHT, SLOPES, ACTUATORS = 20, 14, 12, 5
OFFSET = [0.125, -0.25, 0.0, 0.0625, 0.25]


def random_frames(count: int, dtype: DTypeLike = np.uint16, seed: int = 1) -> Array:
    return np.random.default_rng(seed).uniform(1, 250, (count, HEIGHT, WIDTH)).astype(dtype)


def step_limit(mirror: dict[str, Any]) -> Array:
    """From the keys of a mirror's section."""
    step = mirror.get("limits.step", np.subtract(mirror["limits.max"], mirror["limits.min"]) / 10)
    return np.asarray(np.inf if isinstance(step, str) else step)


class Config(dict[str, Any]):
    """Settings by their dotted keys. NumPy arrays are written as FITS files."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        super().__init__(
            {
                "version": 1,
                "name": "rig",
                "rate_hz": 200,
                "engine": "cpu",
                "gpu.timeout_s": 10,
                "start": "closed",
                "state_dir": str(folder),
                "sensors.wfs.type": "shack_hartmann",
                "sensors.wfs.source.zmq": "ipc://wfs.sock",
                "sensors.wfs.frame.width": WIDTH,
                "sensors.wfs.frame.height": HEIGHT,
                "sensors.wfs.frame.dtype": "uint16",
                "sensors.wfs.subapertures": {"grid": [3, 2], "origin": [1, 2], "pitch": 6, "size": 5},
                "reconstructor.matrix": np.random.default_rng(0).normal(0, 0.1, (ACTUATORS, SLOPES)),
                "controller.gain": 0.3,
                "controller.leak": 0.05,
                "mirrors.dm.actuators": ACTUATORS,
                "mirrors.dm.sink.zmq": "ipc://dm.sock",
                "mirrors.dm.offset": OFFSET,
                # The nearest float32 to each of these lies outside it.
                "mirrors.dm.limits.min": -0.8,
                "mirrors.dm.limits.max": 0.8,
                "mirrors.dm.limits.step": 0.1,
                "safety.ramp_s": 0.1,
                # So that a test on a busy machine meets no time-out that it did not ask for.
                "safety.frame_timeout_s": 600,
                "safety.hold_s": 600,
                "safety.stale_periods": "none",
                "telemetry.zmq": "ipc://telemetry.sock",
                "telemetry.interval_s": 0.02,
            }
        )

    def remove(self, *sections: str) -> None:
        for key in list(self):
            if any(f"{key}.".startswith(f"{section}.") for section in sections):
                del self[key]

    def names(self, section: str) -> list[str]:
        return list(dict.fromkeys(key.split(".")[1] for key in self if key.startswith(f"{section}.")))

    def section(self, path: str) -> dict[str, Any]:
        return {key.removeprefix(f"{path}."): self[key] for key in self if key.startswith(f"{path}.")}

    def add(self, path: str, like: str, **changes: Any) -> None:
        """A further sensor or mirror, on an endpoint of its own."""
        entry = self.section(like)
        entry["source.zmq" if "source.zmq" in entry else "sink.zmq"] = f"ipc://{path.split('.')[1]}.sock"
        self.update({f"{path}.{key}": value for key, value in (entry | changes).items()})

    def set_direct(self, direct: bool = True) -> None:
        """On every source and sink so far, and so on those that are added like them."""
        for key in [key for key in self if key.endswith((".source.zmq", ".sink.zmq", ".to.zmq"))]:
            self[key.removesuffix("zmq") + "direct"] = direct

    def endpoint(self, section: str) -> str:
        address: str = self[f"{section}.zmq"]
        scheme, path = address.split("://")
        return f"ipc://{self.folder / path}" if scheme == "ipc" else address

    def write(self, name: str = "loop.yaml") -> Path:
        tree: dict[str, Any] = {}
        for key, value in self.items():
            *sections, last = key.split(".")
            node = tree
            for section in sections:
                node = node.setdefault(section, {})
            node[last] = self._plain(key, value)
        for section in {"sensors", "mirrors", "offloads"} & tree.keys():
            tree[section] = [{"name": name} | entry for name, entry in tree[section].items()]
        (self.folder / name).write_text(yaml.safe_dump(tree, sort_keys=False))
        return self.folder / name

    def _plain(self, key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._plain(f"{key}.{name}", part) for name, part in value.items()}
        if isinstance(value, np.ndarray):
            name = f"{key}.fits"
            fits.writeto(self.folder / name, value, overwrite=True)
            return name
        if isinstance(value, list):
            return list(value)  # a shared list would be written as an alias
        return str(value) if isinstance(value, Path) else value
