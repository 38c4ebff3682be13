"""The plug-ins that the build makes for the tests, and the law of probing_plugin.c in float64."""

from pathlib import Path

import numpy as np

from support.config import ACTUATORS, SLOPES, Array, Config
from support.laws import Instrument
from support.program import PROGRAM

INTEGRATOR = PROGRAM.parent / "tests" / "libintegrator_plugin.so"
PROBING = PROGRAM.parent / "tests" / "libprobing_plugin.so"
WILD, NAN_ALWAYS, SILENT, HANG, CRASH, OWN_SUM = range(1, 7)
MISCHIEF = "controller.parameters.mischief"


def use_plugin(config: Config, library: Path | str = PROBING) -> None:
    """The integrator's gain and leak become parameters."""
    for name in "gain", "leak":
        config[f"controller.parameters.{name}"] = config.pop(f"controller.{name}")
    config.update({"controller.type": "plugin", "controller.library": library})


def basis_keys(modes: int = 3, seed: int = 1, actuators: int = ACTUATORS) -> dict[str, Array]:
    random = np.random.default_rng(seed)
    return {
        "reconstructor.matrix": random.normal(0, 0.1, (modes, SLOPES)),
        "reconstructor.modes_to_commands": random.normal(0, 1, (actuators, modes)),
    }


class ProbingInstrument(Instrument):
    def __init__(self, config: Config, first_counter: int = 1) -> None:
        super().__init__(config)
        self.first_counter = first_counter
        self.smoothed: Array | None = None  # None after a restart

    def step_slopes(self, slopes: Array) -> Array:
        self.slopes = slopes
        return super().step_slopes(slopes)

    def plugin(self) -> Array:
        restarted = self.smoothed is None
        rest = self.slopes[-1] + self.corrections[0][-1] + (self.first_counter + self.frame) % 3 + restarted
        self.smoothed = self.products[0] + (0 if self.smoothed is None else 0.5 * self.smoothed)
        gain = self.config["controller.parameters.gain"]
        return np.asarray(0.9 * self.outputs[0] - gain * self.smoothed + 0.01 * rest)
