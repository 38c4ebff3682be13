"""One mirror's command stages in float64, from docs/control-laws.md."""

import itertools
from typing import Any

import numpy as np

from support.config import ACTUATORS, Array, Config, step_limit


def neighbours(actuator_map: Array) -> list[tuple[int, int]]:
    lines = [*actuator_map, *actuator_map.T]
    return [(a - 1, b - 1) for line in lines for a, b in itertools.pairwise(line) if a > 0 and b > 0]


class Stages:
    """`mirror` holds the keys below mirrors.NAME, with every shape as a number or a vector."""

    def __init__(self, mirror: dict[str, Any]) -> None:
        self.mirror = mirror
        self.size: int = mirror["actuators"]
        channels = [np.zeros(self.size) + mirror[key] for key in mirror if key.startswith("offsets.")]
        self.offset = self.slaved(np.zeros(self.size) + mirror.get("offset", 0)) + sum(
            map(self.coupled, channels)
        )
        self.command: Array = self.offset.copy()
        self.restrained = 0

    def slaved(self, shape: Array) -> Array:
        rows = self.mirror.get("slaves", [])
        result = shape.copy()
        for slave in {row[0] for row in rows}:
            result[slave] = sum(weight * shape[master] for one, master, weight in rows if one == slave)
        return result

    def coupled(self, departure: Array) -> Array:
        live = np.broadcast_to(self.mirror.get("dead", 0), self.size) == 0
        result = self.slaved(departure * live)
        if self.mirror.get("remove_piston"):
            result[live] -= result[live].mean()
        return result

    def disturbance(self, frame: int) -> Array:
        sequence = np.asarray(self.mirror.get("disturbance.sequence", np.zeros((1, self.size))))
        playing = self.mirror.get("disturbance.repeat", True) or frame < len(sequence)
        return np.asarray(playing * self.mirror.get("disturbance.gain", 1) * sequence[frame % len(sequence)])

    def step(self, correction: Array, offloaded: Array, frame: int) -> tuple[Array, Array]:
        """Returns the correction that was achieved, and the limits' part in it."""
        base = self.offset + self.coupled(self.disturbance(frame) + offloaded)
        wanted = base + self.coupled(correction)
        target = wanted
        if largest := self.mirror.get("limits.neighbour"):
            a, b = np.transpose(neighbours(np.asarray(self.mirror["map"])))
            before, after = self.command[a] - self.command[b], wanted[a] - wanted[b]
            over = np.abs(after) > largest
            fractions = (np.sign(after) * largest - before)[over] / (after - before)[over]
            target = self.command + fractions.min(initial=1) * (wanted - self.command)
            self.restrained += over.any()
        step = step_limit(self.mirror)
        lowest = np.maximum(self.mirror["limits.min"], self.command - step)
        highest = np.minimum(self.mirror["limits.max"], self.command + step)
        self.command = np.clip(target, lowest, highest)
        return self.command - base, self.command - wanted


def add_every_stage(config: Config) -> None:
    """A second mirror with every stage, an offload onto it, and a basis over both."""
    config.add("mirrors.woofer", like="mirrors.dm", actuators=4, offset=0, map=[[1, 0, 2], [3, 4, 0]])
    random = np.random.default_rng(12)
    config["reconstructor.modes_to_commands"] = np.vstack(
        [np.eye(ACTUATORS), random.normal(0, 1, (4, ACTUATORS))]
    )
    woofer: dict[str, Any] = {
        "sink.image": True,
        "counts": {"dtype": "int16", "scale": 1024, "zero": -7},
        "limits.neighbour": 0.3,
    }
    woofer |= {
        "dead": [0, 1, 0, 0],
        "slaves": [[3, 0, 0.5]],
        "remove_piston": True,
        "offsets.ncpa": [0.1, 0, 0, 0],
    }
    woofer["disturbance.sequence"] = random.normal(0, 0.1, (5, 4))
    offload = {
        "from": "dm",
        "to": "woofer",
        "matrix": random.normal(0, 1, (4, ACTUATORS)),
        "gain": 1,
        "interval_s": 0.005,
    }
    config.update({f"mirrors.woofer.{key}": value for key, value in woofer.items()})
    config.update({f"offloads.low.{key}": value for key, value in offload.items()})
