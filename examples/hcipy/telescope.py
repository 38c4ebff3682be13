"""Plays camera and mirror for a daemon, in step with its commands.

Usage: telescope.py CONFIG [PHOTONS]            until it is interrupted; the light starts off
       telescope.py CONFIG off|lamp|star        changes the light of the one that is running

PHOTONS is the number in a frame for each lenslet, or each pixel of a pyramid's pupil.
"""

import contextlib
import functools
import sys
from pathlib import Path

import numpy as np
import zmq
from optics import PHOTONS, Array, Optics, settled_strehl

import aortc

BIAS, READ_NOISE = 100, 1
LIGHTS = ["off", "lamp", "star"]


def switch_endpoint(config: Path) -> str:
    return f"ipc://{config.resolve().with_name('light.sock')}"


class Telescope:
    def __init__(self, config: Path, photons: float) -> None:
        self.optics = Optics(config.stem, photons)
        # A calibration repeats the same few hundred shapes, and the optics take far longer than the noise.
        self.lamp_image = functools.lru_cache(1024)(
            lambda shape: self.optics.observe(np.frombuffer(shape))[0]
        )
        self.command: Array = np.zeros(self.optics.mirror.num_actuators)
        # The daemon starts from the position that the mirror reports, so either may be restarted.
        self.camera, self.mirror = aortc.Camera(config), aortc.Mirror(config, position=self.command)
        self.random = np.random.default_rng(2)

    @functools.cached_property
    def turbulence(self) -> list[Array]:
        return list(self.optics.star())

    def observe_star(self) -> float:
        """Returns the Strehl ratio."""
        strehls = []
        for path_m in self.turbulence:
            photons, strehl = self.optics.observe(self.command, path_m)
            self.expose(photons)
            strehls.append(strehl)
        return settled_strehl(strehls)

    def expose_lamp(self, lit: bool) -> None:
        self.expose(self.lamp_image(self.command.tobytes()) * lit)

    def expose(self, photons: Array) -> None:
        """Sends one frame, and takes the command that answers it."""
        counts = self.random.normal(BIAS + self.random.poisson(photons), READ_NOISE)
        frame = self.camera.send(counts.round().astype(np.uint16))
        with contextlib.suppress(aortc.Timeout):  # frames are skipped while the daemon changes shape
            self.command = self.mirror.answer_to(frame, timeout_s=2).values.astype(np.float64)

    def join_daemon(self, config: Path) -> None:
        """Waits for the daemon, and ends the fault that the last telescope caused by leaving."""
        self.mirror.receive(timeout_s=None)
        self.expose_lamp(lit=False)
        with aortc.Controller(config) as rtc:
            if rtc.status()["state"] == "fault":
                rtc.flatten()


def serve(config: Path, photons: float) -> None:
    telescope = Telescope(config, photons)
    switch = zmq.Context().socket(zmq.REP)
    switch.bind(switch_endpoint(config))
    telescope.join_daemon(config)
    light = "off"
    while True:
        telescope.expose_lamp(lit=light != "off")
        if not switch.poll(0):
            continue
        light = switch.recv_string()
        if light == "star":
            switch.send_string(f"Strehl {telescope.observe_star():.3f}")
        else:
            switch.send_string(f"the light is {'on' if light == 'lamp' else 'off'}")


def change_light(config: Path, light: str) -> None:
    with zmq.Context().socket(zmq.REQ) as switch:
        switch.linger = 0
        switch.connect(switch_endpoint(config))
        switch.send_string(light)
        if not switch.poll(300_000):
            sys.exit(f"no telescope answers for {config}")
        print(switch.recv_string())


if __name__ == "__main__":
    match sys.argv[1:]:
        case [file, light] if light in LIGHTS:
            change_light(Path(file), light)
        case [file, *photons] if len(photons) <= 1 and all(map(str.isdigit, photons)):
            with contextlib.suppress(KeyboardInterrupt):
                serve(Path(file), float(photons[0]) if photons else PHOTONS)
        case _:
            sys.exit(__doc__)
