"""A 4 m telescope in HCIPy, with a mirror of 9 x 9 actuators and either kind of sensor."""

from collections.abc import Callable, Iterator, Sequence

import hcipy
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Detector = Callable[[hcipy.Wavefront], hcipy.Field]

DIAMETER_M = 4.0
SENSOR_WAVELENGTH_M, SCIENCE_WAVELENGTH_M = 0.7e-6, 1.65e-6
PERIOD_S = 1e-3
STAR_FRAMES, SETTLING_FRAMES = 200, 50
ACTUATORS_ACROSS = 9
PHOTONS = 20_000  # in a frame, for each lenslet or each pixel of a pyramid's pupil

LENSLETS_ACROSS, LENSLET_PIXELS = 10, 8
PUPIL_PIXELS = 32  # across each of a pyramid's four images
# So few are quick. A real modulation is a smooth circle, which takes a point for every lambda / D.
MODULATION_POINTS = 8


def settled_strehl(strehls: Sequence[float]) -> float:
    return float(np.mean(strehls[SETTLING_FRAMES:]))


class Optics:
    """The light's way from the aperture to the camera. Commands are the mirror's surface in microns."""

    def __init__(self, sensor: str, photons: float = PHOTONS) -> None:
        is_pyramid = sensor == "pyramid"
        self.photons = photons * np.pi / 4 * (PUPIL_PIXELS if is_pyramid else LENSLETS_ACROSS) ** 2
        pixels_across = PUPIL_PIXELS if is_pyramid else LENSLETS_ACROSS * LENSLET_PIXELS
        grid_pixels = pixels_across + (8 if is_pyramid else 2 * LENSLET_PIXELS)
        self.grid = hcipy.make_pupil_grid(grid_pixels, DIAMETER_M * grid_pixels / pixels_across)
        self.aperture = hcipy.evaluate_supersampled(hcipy.make_circular_aperture(DIAMETER_M), self.grid, 4)
        pitch_m = DIAMETER_M / (ACTUATORS_ACROSS - 1)
        influences = hcipy.make_gaussian_influence_functions(
            self.grid, ACTUATORS_ACROSS, pitch_m, crosstalk=0.4
        )
        self.mirror = hcipy.DeformableMirror(influences)
        self._detect = self._pyramid() if is_pyramid else self._lenslets()

    def star(self) -> Iterator[Array]:
        """The optical path that turbulence adds in each frame of one observation; the same each time."""
        strength = hcipy.Cn_squared_from_fried_parameter(0.3, 500e-9)
        layer = hcipy.InfiniteAtmosphericLayer(self.grid, strength, L0=20, velocity=10, seed=1)
        for frame in range(STAR_FRAMES):
            layer.evolve_until(frame * PERIOD_S)
            yield layer.phase_for(1) / (2 * np.pi)

    def observe(self, command_um: Array, path_m: Array | float = 0) -> tuple[Array, float]:
        """The photons on each pixel, and the Strehl ratio, behind turbulence of this optical path."""
        self.mirror.actuators = 1e-6 * command_um
        residual_m = path_m + self.mirror.opd
        science = self.aperture * np.exp(2j * np.pi * residual_m / SCIENCE_WAVELENGTH_M)
        light = self.aperture * np.exp(2j * np.pi * residual_m / SENSOR_WAVELENGTH_M)
        image = np.asarray(self._detect(hcipy.Wavefront(light, SENSOR_WAVELENGTH_M)).shaped)
        return self.photons * image / image.sum(), float(abs(science.sum() / self.aperture.sum()) ** 2)

    def _lenslets(self) -> Detector:
        array_m = 4e-3
        shrink = hcipy.Magnifier(array_m / DIAMETER_M)
        pitch_m = array_m / LENSLETS_ACROSS
        centres = hcipy.make_pupil_grid(LENSLETS_ACROSS, array_m)
        small_grid = self.grid.scaled(array_m / DIAMETER_M)
        # A spot is two pixels wide.
        focal_length_m = 2 * pitch_m**2 / (LENSLET_PIXELS * SENSOR_WAVELENGTH_M)
        lenslets = hcipy.MicroLensArray(small_grid, centres, focal_length_m)
        sensor = hcipy.ShackHartmannWavefrontSensorOptics(small_grid, lenslets)
        return lambda wavefront: sensor(shrink(wavefront)).power

    def _pyramid(self) -> Detector:
        separation_m = 1.25 * DIAMETER_M
        camera_grid = hcipy.make_pupil_grid(2 * self.grid.shape[0], 2 * separation_m)
        prism = hcipy.PyramidWavefrontSensorOptics(
            self.grid,
            camera_grid,
            separation=separation_m,
            wavelength_0=SENSOR_WAVELENGTH_M,
            q=3,
            pupil_diameter=DIAMETER_M,
            num_airy=PUPIL_PIXELS // 2,
        )
        modulated = hcipy.ModulatedPyramidWavefrontSensorOptics(
            prism, 3 * SENSOR_WAVELENGTH_M / DIAMETER_M, MODULATION_POINTS
        )
        return lambda wavefront: sum(part.power for part in modulated(wavefront))
