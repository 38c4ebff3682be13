"""The control laws and offloads in float64, from docs/control-laws.md."""

import numpy as np
from astropy.io import fits

from support.config import Array, Config
from support.program import succeeds
from support.reference import Reference
from support.stages import Stages


class Instrument:
    """The loop that a Config describes, closed from the offset on. A state-space law must not be clamped."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.law = config.section("controller")
        self.mirrors = {name: Stages(config.section(f"mirrors.{name}")) for name in config.names("mirrors")}
        self.offloaded = {name: np.zeros(mirror.size) for name, mirror in self.mirrors.items()}
        self.offloads = [Offload(config, name) for name in config.names("offloads")]
        actuators = sum(mirror.size for mirror in self.mirrors.values())
        self.basis = np.asarray(config.get("reconstructor.modes_to_commands", np.eye(actuators)))
        # The newest first.
        self.products = [np.zeros(len(config["reconstructor.matrix"]))] * 9
        self.outputs = [np.zeros(self.basis.shape[1])] * 9
        self.corrections = [np.zeros(actuators)] * 20
        self.states = np.zeros(len(self.law.get("a", [])))
        self.frame = self.clamped = 0

    def step(self, *frames: Array) -> Array:
        names = self.config.names("sensors")
        slopes = [
            Reference(self.config, name).slopes(frame) for name, frame in zip(names, frames, strict=True)
        ]
        return self.step_slopes(np.concatenate(slopes))

    def step_slopes(self, slopes: Array) -> Array:
        if "pseudo_open_loop.interaction" in self.law:
            whole, part = divmod(self.law["pseudo_open_loop.delay_frames"], 1)
            newer, older = self.corrections[int(whole) - 1 : int(whole) + 1]
            slopes = slopes - self.law["pseudo_open_loop.interaction"] @ ((1 - part) * newer + part * older)
        self.products = [self.config["reconstructor.matrix"] @ slopes, *self.products[:-1]]
        limit = np.asarray(self.law.get("limit", np.inf))
        wanted = np.clip(getattr(self, self.law.get("type", "integrator"))(), -limit, limit)

        parts = np.split(
            self.basis @ wanted, np.cumsum([mirror.size for mirror in self.mirrors.values()])[:-1]
        )
        results = {
            name: mirror.step(part, self.offloaded[name], self.frame)
            for (name, mirror), part in zip(self.mirrors.items(), parts, strict=True)
        }
        achieved, excess = (np.concatenate(vectors) for vectors in zip(*results.values(), strict=True))
        modal = "reconstructor.modes_to_commands" in self.config
        self.outputs = [
            wanted + np.linalg.pinv(self.basis) @ excess if modal else achieved,
            *self.outputs[:-1],
        ]
        self.corrections = [achieved, *self.corrections[:-1]]
        borne = {name: results[name][0] + self.offloaded[name] for name in results}
        for offload in self.offloads:
            self.offloaded[offload.keys["to"]] = offload.step(borne[offload.keys["from"]])
        self.frame += 1
        self.clamped += excess.any()
        return np.concatenate([mirror.command for mirror in self.mirrors.values()])

    def integrator(self) -> Array:
        gain, leak = np.asarray(self.law["gain"]), np.asarray(self.law.get("leak", 0))
        own_share = gain if "pseudo_open_loop.interaction" in self.law else 0
        return np.asarray((1 - leak - own_share) * self.outputs[0] - gain * self.products[0])

    def iir(self) -> Array:
        b, a = (np.atleast_2d(self.law[key]).T for key in ("numerator", "denominator"))
        inputs = (b * self.products[: len(b)]).sum(axis=0)
        past = (a[1:] * np.array(self.outputs)[: len(a) - 1]).sum(axis=0)
        return np.asarray((-np.asarray(self.law.get("gain", 1)) * inputs - past) / a[0])

    def state_space(self) -> Array:
        output = self.law["c"] @ self.states + (self.law["d"] @ self.products[0] if "d" in self.law else 0)
        self.states = self.law["a"] @ self.states + self.law["b"] @ self.products[0]
        return np.asarray(-np.asarray(self.law.get("gain", 1)) * output)


class Offload:
    """Onto a mirror."""

    def __init__(self, config: Config, name: str) -> None:
        self.keys = config.section(f"offloads.{name}")
        self.frames = round(self.keys["interval_s"] * config["rate_hz"])
        self.seen: list[Array] = []
        self.before = self.total = np.zeros(len(self.keys["matrix"]))

    def step(self, correction: Array) -> Array:
        """What the mirror gets with the next frame."""
        self.seen.append(correction)
        if len(self.seen) == self.frames:
            step = self.keys.get("limits.step", np.inf)
            move = np.clip(self.keys["gain"] * self.keys["matrix"] @ np.mean(self.seen, axis=0), -step, step)
            total = np.clip(
                self.total + move, self.keys.get("limits.min", -np.inf), self.keys.get("limits.max", np.inf)
            )
            self.before, self.total, self.seen = self.total, total, []
        return np.asarray(self.before + (self.total - self.before) * (len(self.seen) + 1) / self.frames)


def processed(config: Config, *cubes: Array) -> Array:
    """The commands from `aortc process`, given the frames of each sensor."""
    files = [config.folder / f"frames{at}.fits" for at in range(len(cubes))]
    for file, cube in zip(files, cubes, strict=True):
        fits.writeto(file, cube, overwrite=True)
    summary = succeeds("process", config.write(), *files, "--commands", config.folder / "commands.fits")
    assert f"engine {config['engine']}" in summary
    return np.array(fits.getdata(config.folder / "commands.fits"), np.float64)
