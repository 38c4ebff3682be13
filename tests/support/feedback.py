"""What the tests of `transfer` and `gains` share: above all, a loop's theory in NumPy."""

from typing import Any

import numpy as np
from astropy.io import fits
from numpy.typing import ArrayLike

from support.config import Array
from support.turbulent_plant import INTERACTION, RATE_HZ, TurbulentPlant, delay_taps

FREQUENCIES = np.linspace(0, 0.5, 20_001)[1:]
PSEUDO_OPEN_LOOP = {
    "controller.pseudo_open_loop.interaction": INTERACTION,
    "controller.pseudo_open_loop.delay_frames": 2.5,
}


def response(taps: ArrayLike, frequencies: Array) -> Any:
    return np.polyval(np.asarray(taps)[::-1], np.exp(-2j * np.pi * frequencies))


def open_loop(
    frequencies: Array,
    numerator: ArrayLike = (0.3,),
    denominator: ArrayLike = (1, -0.99),
    delay_frames: float = 2.5,
) -> Any:
    lag = response(delay_taps(delay_frames), frequencies)
    return lag * response(numerator, frequencies) / response(denominator, frequencies)


def margins(loop: Array) -> tuple[float, float, float]:
    """The bandwidth in Hz, and the gain and phase margins, of an open loop over FREQUENCIES."""
    bandwidth_hz = RATE_HZ * FREQUENCIES[np.argmax(abs(1 + loop) < 1)]
    gain_db = -20 * np.log10(abs(loop[np.argmax(np.unwrap(np.angle(loop)) <= -np.pi + 1e-9)]))
    return bandwidth_hz, gain_db, 180 + np.angle(loop[np.argmax(abs(loop) < 1)], deg=True)


def calibrated(plant: TurbulentPlant, step: str, *flags: str) -> tuple[Any, ...]:
    """Runs a step, and returns its file's values and header, and the process."""
    result = plant.calibrate(step, *flags)
    assert (result.returncode, len(result.stdout.splitlines())) == (0, 1), result
    print(result.stdout, result.stderr)
    return *fits.getdata(plant.rig.config.folder / f"{step}.fits", header=True, memmap=False), result
