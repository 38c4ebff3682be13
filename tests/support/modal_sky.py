"""Turbulence as the series of 50 Zernike modes, and the laws that an offline fit gives for it.

A loop here is `sensed = optical_gain * (turbulence + lag * command) + noise`, in nanometres at 1 kHz.
"""

import functools

import numpy as np
from scipy import signal, special

from support.config import Array
from support.turbulent_plant import delay_taps

MODES, RATE_HZ = 50, 1000
DIAMETER_M, R0_M, OUTER_SCALE_M = 8.0, 0.15, 25.0
LAYERS = [(0.6, 8.0, 0.0), (0.25, 15.0, 1.2), (0.15, 28.0, 3.5)]  # share, metres a second, radians
NOISE_NM = {"bright": 2.0, "faint": 25.0}
KINDS = ["frozen", "line", "boiling"]


@functools.cache
def _spectra() -> tuple[Array, Array]:
    """Frequencies, and each mode's power: von Karman's through the mode's filter, summed across the wind."""
    orders = [(n, m) for n in range(1, 10) for m in range(-n, n + 1, 2)][:MODES]
    hz = np.geomspace(0.02, RATE_HZ / 2, 200)
    across = np.linspace(-1.5, 1.5, 600)
    power = np.zeros((MODES, len(hz)))
    for share, speed, direction in LAYERS:
        along = hz[:, None] / speed
        size, angle = np.hypot(along, across), np.arctan2(across, along) + direction
        phase = 0.0229 * share * R0_M ** (-5 / 3) * (size**2 + OUTER_SCALE_M**-2) ** (-11 / 6) * (size < 1.5)
        rim = np.pi * DIAMETER_M * size
        radial = {n: (n + 1) * (2 * special.jv(n + 1, rim) / rim) ** 2 for n in range(1, 10)}
        for mode, (n, m) in enumerate(orders):
            around = 1 + np.sign(m) * np.cos(2 * m * angle)
            power[mode] += 2 * (phase * radial[n] * around).sum(1) * (across[1] - across[0]) / speed
    return hz, power * (500 / (2 * np.pi)) ** 2


def turbulence(kind: str, frames: int, seed: int) -> Array:
    """Of shape (frames, modes). `line` has 80 nm at 47 Hz in mode 0, and `boiling` forgets in 1 s."""
    random = np.random.default_rng(seed)
    length = 1 << (frames - 1).bit_length()  # so that a power of two of frames repeats smoothly
    hz = np.fft.rfftfreq(length, 1 / RATE_HZ)
    known_hz, known_power = _spectra()
    power = np.array([np.interp(hz, known_hz, row) for row in known_power])
    if kind == "boiling":
        age_s = np.minimum(np.arange(length), length - np.arange(length)) / RATE_HZ
        power = np.fft.rfft(np.fft.irfft(power) * np.exp(-age_s)).real.clip(0)
    if kind == "line":
        resonance = 1 / ((47**2 - hz**2) ** 2 + (0.02 * 47 * hz) ** 2)
        power[0] += 80**2 * resonance / (resonance.sum() * hz[1])
    white = np.fft.rfft(random.standard_normal((MODES, length)))
    return np.fft.irfft(white * np.sqrt(power * RATE_HZ / 2)).T[:frames].copy()


def _sum(first: Array, second: Array) -> Array:
    """Of two polynomials that begin with their constants."""
    return np.asarray(np.polyadd(first[::-1], second[::-1]))[::-1]


def is_stable(numerator: Array, denominator: Array, delay_frames: float, optical_gain: float) -> bool:
    """For the law `denominator * command = -numerator * sensed`."""
    closed = _sum(denominator, optical_gain * np.convolve(numerator, delay_taps(delay_frames)))
    return bool(abs(np.roots(closed)).max(initial=0) < 1)


def keeps_margins(numerator: Array, denominator: Array, delay_frames: float, optical_gain: float) -> bool:
    return all(
        is_stable(numerator, denominator, max(1, delay_frames + late), factor * optical_gain)
        for late in (0.5, -0.5, 0, 0.25, -0.25)
        for factor in (1.4, 0.5, 1)
    )


def integrator_residual(phase: Array, measured: Array, delay_frames: float, gain: float) -> Array:
    """The true residual. `measured` is the turbulence with noise, and `gain` includes the optical gain."""
    lag = gain * delay_taps(delay_frames)
    closed = _sum(np.array([1, -0.999]), lag)
    return np.asarray(phase - signal.lfilter(lag, closed, measured, axis=0))


def best_single_gain_variance(phase: Array, measured: Array, delay_frames: float, scored: slice) -> float:
    """The least that any gain with a margin of 6 dB leaves."""
    edge = max(
        g for g in np.arange(0.05, 2, 0.01) if is_stable(np.array([g]), np.array([1, -1]), delay_frames, 1)
    )
    return min(
        float(np.mean(integrator_residual(phase, measured, delay_frames, gain)[scored] ** 2, axis=0).sum())
        for gain in np.geomspace(edge / 40, edge / 2, 24)
    )


def offline_variance(phase: Array, measured: Array, delay_frames: float, scored: slice) -> float:
    """What 32 taps a mode leave, fitted to all earlier frames with the least ridge that keeps the margins."""
    lag, taps, total = delay_taps(delay_frames), 32, 0.0
    for true, seen in zip(phase.T, measured.T, strict=True):
        past = np.lib.stride_tricks.sliding_window_view(signal.lfilter(lag, 1, seen), taps)[:, ::-1]
        inputs, wanted = past[100 : scored.start - taps], seen[99 + taps : scored.start - 1]
        gram, cross = inputs.T @ inputs, inputs.T @ wanted
        for ridge in np.trace(gram) / taps * np.geomspace(1e-9, 100, 45):
            predictor = np.linalg.solve(gram + ridge * np.eye(taps), cross)
            through_mirror = np.convolve(predictor, lag)
            if keeps_margins(predictor, _sum(np.ones(1), -through_mirror), delay_frames, 1):
                break
        total += float(np.mean((true - signal.lfilter(through_mirror, 1, seen))[scored] ** 2))
    return total
