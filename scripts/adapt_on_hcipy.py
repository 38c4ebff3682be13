"""Runs `aortc adapt` on the tutorial's telescope in HCIPy. It exits 1 if a trial misses its target."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hcipy
import numpy as np
import optics
import zmq
from optics import Array
from telescope import Telescope

import aortc

PROGRAM = os.environ["AORTC"]
SCORED_FRAMES, SETTLING_FRAMES = 2000, 100
SHAPING_FRAMES = 12_000  # by then an NCPA shape is held in full
LOGGED_FIGURES = (
    "state fallbacks ncpa_share delay_frames optical_gain r0_m error_nm strehl true_strehl".split()
)
SEEING_TIMES_R0 = 0.1011  # arcseconds times metres, at 500 nm


class Observatory:
    """The telescope, with two frames of delay, and a daemon that is calibrated on it."""

    def __init__(self, config: Path, frames: int, seed: int) -> None:
        self.config, self.frames = config, frames
        self.telescope = Telescope(config, optics.PHOTONS)
        self.telescope.join_daemon(config)
        self.rtc = aortc.Controller(config)
        self.sky: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.SUB)
        self.sky.subscribe(b"sky")
        self.sky.connect(f"ipc://{config.parent}/telemetry.sock")
        self.reports: list[dict[str, Any]] = []
        self.optics = self.telescope.optics
        strength = hcipy.Cn_squared_from_fried_parameter(SEEING_TIMES_R0, 500e-9)
        layer = hcipy.InfiniteAtmosphericLayer(self.optics.grid, strength, L0=20, velocity=10, seed=seed)
        self.paths_at_1_arcsec_m = []
        for frame in range(frames):
            layer.evolve_until(frame * optics.PERIOD_S)
            self.paths_at_1_arcsec_m.append(np.float32(layer.phase_for(1) / (2 * np.pi)))

    def calibrate(self) -> None:
        np.save(self.config.with_name("map.npy"), np.ones((optics.ACTUATORS_ACROSS,) * 2))
        steps = ["dark --apply", "geometry --apply", "reference --apply", "interaction --delay 1"]
        for step in [*steps, "matrix --interaction interaction.fits --basis kl --map map.npy --apply"]:
            name, *flags = step.split()
            command = [PROGRAM, "calibrate", name, str(self.config), *flags]
            with subprocess.Popen(command, cwd=self.config.parent, stdout=sys.stderr) as process:
                while process.poll() is None:
                    self.telescope.expose_lamp(lit=name != "dark")
            if process.returncode != 0:
                sys.exit(f"calibrate {name} failed")
        # A command is in microns of surface.
        self.rtc.set({"telescope.diameter_m": optics.DIAMETER_M, "telescope.command_unit_m": 2e-6})

    def observe(self, seeing_arcsec: float, first: int = 0, vibration_m: float = 0) -> tuple[float, Array]:
        """Returns the Strehl ratio of the last frames, and the mean residual path after the shaping."""
        tip = 4 * self.optics.grid.x / optics.DIAMETER_M  # of 1 rms
        self.rtc.flatten()
        self.telescope.expose_lamp(lit=True)
        self.rtc.close()
        shape, strehls, mean_m = self.telescope.command, [], np.zeros(self.optics.grid.size)
        for frame in range(first, self.frames):
            path_m = seeing_arcsec ** (5 / 6) * self.paths_at_1_arcsec_m[frame]
            path_m = path_m + vibration_m * np.sin(2 * np.pi * 47 * frame * optics.PERIOD_S) * tip
            photons, strehl = self.optics.observe(shape, path_m)
            strehls.append(strehl)
            if self.sky.poll(0):
                truth = {"true_strehl": round(float(np.mean(strehls[-SCORED_FRAMES:])), 3)}
                self.reports.append(json.loads(self.sky.recv_multipart()[1]) | truth)
            if frame >= SHAPING_FRAMES:
                mean_m += (path_m + self.optics.mirror.opd) / (self.frames - SHAPING_FRAMES)
            shape = self.telescope.command
            self.telescope.expose(photons)
        return float(np.mean(strehls[-SCORED_FRAMES:])), mean_m

    def adapted(self, seeing_arcsec: float, vibration_m: float = 0) -> tuple[float, Array]:
        self.reports.clear()
        with running("adapt", self.config):
            result = self.observe(seeing_arcsec, 0, vibration_m)
        for report in self.reports:
            shown = report | report["adapt"]
            print(*(f"{name} {shown.get(name)};" for name in LOGGED_FIGURES), file=sys.stderr)
        return result

    def fixed(self, seeing_arcsec: float, gain: float, vibration_m: float = 0) -> float:
        with self.rtc.lease({"controller.gain": gain}, 60):
            return self.observe(seeing_arcsec, self.frames - SCORED_FRAMES - SETTLING_FRAMES, vibration_m)[0]


@contextmanager
def running(*arguments: str | Path) -> Iterator[None]:
    with subprocess.Popen([PROGRAM, *arguments]) as process:
        try:
            yield
        finally:
            process.terminate()


def vibration(observatory: Observatory, seeing_arcsec: float) -> bool:
    """A vibration that costs the best integrator 0.15 of Strehl must cost adapt at most 0.03."""
    shakes_m = 0, 245e-9
    fixed = [
        max(observatory.fixed(seeing_arcsec, gain, shake) for gain in (0.5, 0.7, 0.9)) for shake in shakes_m
    ]
    adapted = [observatory.adapted(seeing_arcsec, shake)[0] for shake in shakes_m]
    print(
        f"without and with the vibration: best integrator {np.round(fixed, 3)}, adapt {np.round(adapted, 3)}"
    )
    return fixed[0] - fixed[1] >= 0.15 and max(fixed[0], adapted[0]) - adapted[1] <= 0.03


def seeing(observatory: Observatory, seeing_arcsec: float) -> bool:
    """Each report must have r0 within 10%, and the Strehl ratio of its own frames within 0.05."""
    observatory.adapted(seeing_arcsec)
    reports = [report for report in observatory.reports if report.get("strehl") is not None]
    if not reports:
        print("no report had the figures")
        return False
    ratios = np.array([report["r0_m"] * seeing_arcsec / SEEING_TIMES_R0 for report in reports])
    errors = np.array([report["strehl"] - report["true_strehl"] for report in reports])
    print(
        f"r0 over the truth {ratios.round(2)}; Strehl {reports[-1]['true_strehl']}, off by {errors.round(3)}"
    )
    return bool(abs(ratios - 1).max() <= 0.1 and abs(errors).max() <= 0.05)


def safety(observatory: Observatory, seeing_arcsec: float) -> bool:
    """Adapt must do no worse than the configured integrator, even where the sensor saturates."""
    fixed, adapted = observatory.fixed(seeing_arcsec, 0.4), observatory.adapted(seeing_arcsec)[0]
    print(f"Strehl {adapted:.3f} with adapt, {fixed:.3f} without")
    return adapted >= fixed - 0.01


def ncpa(observatory: Observatory, seeing_arcsec: float) -> bool:
    """A shape of 50 nm rms in six low modes must be held to 10%, on average from frame 12,000."""
    inside = observatory.optics.aperture > 0.5

    def path_m(command: Array) -> Array:
        observatory.optics.mirror.actuators = 1e-6 * command
        path = np.array(observatory.optics.mirror.opd[inside])
        return np.asarray(path - path.mean())

    basis = observatory.rtc.get("reconstructor.modes_to_commands")
    shape = basis[:, 2:8] @ [1, -0.7, 0.8, 0.5, -0.5, 0.4]
    shape *= 50e-9 / path_m(shape).std()
    without_m = observatory.adapted(seeing_arcsec)[1]
    observatory.rtc.set({"adapt.ncpa": shape})
    held_m = (observatory.adapted(seeing_arcsec)[1] - without_m)[inside]
    observatory.rtc.set({"adapt.ncpa": None})
    missed_m = held_m - held_m.mean() - path_m(shape)
    own_modes = np.linalg.qr(np.array([path_m(mode) for mode in basis.T[2:8]]).T)[0]
    error = float((own_modes @ (own_modes.T @ missed_m)).std() / 50e-9)
    print(f"the NCPA shape is off by {error:.1%} in its own modes, and {missed_m.std() / 50e-9:.1%} in all")
    return bool(missed_m.std() <= 0.1 * 50e-9)


def main() -> None:
    trials = {trial.__name__: trial for trial in (vibration, seeing, safety, ncpa)}
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=" ".join(f"{name}: {trial.__doc__}" for name, trial in trials.items())
    )
    parser.add_argument("sensor", choices=["pyramid", "shack_hartmann"])
    parser.add_argument("trials", nargs="+", metavar="TRIAL:SEEING", help="such as seeing:1.5, in arcseconds")
    parser.add_argument(
        "--frames", type=int, default=14_000, help="of each observation; the last 2,000 count"
    )
    parser.add_argument("--seed", type=int, default=1, help="of the turbulence")
    parser.add_argument("--sensor-um", type=float, default=0.7, help="the wavelength that is sensed")
    parser.add_argument(
        "--modulation-points",
        type=int,
        default=optics.MODULATION_POINTS,
        help="on a pyramid's circle; 20 are as good as a smooth circle, and take 2.5 times as long",
    )
    options = parser.parse_args()
    optics.MODULATION_POINTS = options.modulation_points
    optics.SENSOR_WAVELENGTH_M = 1e-6 * options.sensor_um

    with tempfile.TemporaryDirectory(prefix="aortc-", dir="/tmp") as folder:
        os.environ["XDG_STATE_HOME"] = folder
        config = Path(shutil.copy(Path(optics.__file__).with_name(f"{options.sensor}.yaml"), folder))
        with running("run", config, "--set", "safety.ramp_s=0.05", "--set", "safety.stale_periods=none"):
            observatory = Observatory(config, options.frames, options.seed)
            observatory.calibrate()
            passed = []
            for name, seeing_arcsec in (trial.split(":") for trial in options.trials):
                print(f"{options.sensor} at {seeing_arcsec} arcsec: ", end="")
                passed.append(trials[name](observatory, float(seeing_arcsec)))
                sys.stdout.flush()
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
