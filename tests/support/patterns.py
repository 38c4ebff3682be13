"""Frames of spots and pupils whose positions are known, and a spot finder that knows nothing of lattices."""

import numpy as np
from scipy import ndimage

from support.config import Array


def lattice(pitch: float, degrees: float, centre: complex, radii: tuple[float, float], folds: int = 4) -> Array:
    """The nodes within an annulus as x + iy, row by row."""
    across = pitch * np.exp(1j * np.radians(degrees))
    rows, columns = np.mgrid[-60:61, -60:61]
    nodes = (across * (columns + rows * np.exp(2j * np.pi / folds))).ravel()
    inside: Array = nodes[(abs(nodes) >= radii[0]) & (abs(nodes) <= radii[1])]
    return inside + centre


def spot_frame(shape: tuple[int, int], spots: Array, sigma: float, flux: float | Array = 5000) -> Array:
    def profiles(length: int, centres: Array) -> Array:
        gaussians: Array = np.exp(-((np.arange(length) - centres[:, None]) ** 2) / (2 * sigma**2))
        return gaussians / float(np.sqrt(2 * np.pi) * sigma)

    frame: Array = (profiles(shape[0], spots.imag).T * flux) @ profiles(shape[1], spots.real)
    return frame


def pyramid_frame(diameter: int, apart: int, modulation: float, obstruction: float) -> Array:
    """By Fourier optics, with the modulation in lambda / D. Each pupil is in the middle of its quarter."""
    side = 8 * apart
    y, x = np.mgrid[:side, :side] - (side - 1) / 2
    radius = np.hypot(x, y) / (diameter / 2)
    pupil = (radius <= 1) & (radius >= obstruction)
    frequency = abs(np.fft.fftfreq(side))
    faces = np.exp(-1j * np.pi * apart * (frequency + frequency[:, None]))
    frame = np.zeros((side, side))
    for angle in np.linspace(0, 2 * np.pi, 16, endpoint=False) + np.pi / 16:
        tilt = np.exp(2j * np.pi * modulation / diameter * (x * np.cos(angle) + y * np.sin(angle)))
        frame += abs(np.fft.ifft2(np.fft.fft2(pupil * tilt) * faces)) ** 2
    return 250 * frame[3 * apart : 5 * apart, 3 * apart : 5 * apart]


def spoiled(frame: Array, hot_pixels: int, seed: int = 1) -> Array:
    """With a sloping bias, a glow, noise, and hot pixels that are brighter than anything else."""
    random = np.random.default_rng(seed)
    y, x = np.indices(frame.shape) / max(frame.shape)
    background = 1000 + frame.max() * (0.4 * x + 0.5 * np.exp(-((x - 0.3) ** 2 + (y - 0.2) ** 2) / 0.1))
    result: Array = random.normal(frame + background, 0.01 * frame.max())
    result.flat[random.choice(frame.size, hot_pixels, replace=False)] += 10 * frame.max()
    return result


def blobs(frame: Array) -> tuple[Array, Array]:
    """The centre as x + iy of each connected bright patch, and its flux over that of the median patch."""
    smooth = ndimage.gaussian_filter(ndimage.median_filter(frame.astype(float), 3), 1.5)
    light = smooth - ndimage.grey_opening(smooth, 13)
    labels, count = ndimage.label(light > 0.08 * np.percentile(light, 99.9))
    numbers = np.arange(1, count + 1)
    peaks = np.array(ndimage.maximum(light, labels, numbers))
    cores = labels * (light > 0.5 * np.append(np.inf, peaks)[labels])
    y, x = np.transpose(ndimage.center_of_mass(light, cores, numbers))
    flux = ndimage.sum_labels(light, labels, numbers)
    return x + 1j * y, flux / np.median(flux)
