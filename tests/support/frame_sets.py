"""Sends a frame from every camera of a rig."""

from typing import Any

from support.config import Array, random_frames
from support.peers import Command
from support.rig import Rig

FRAMES = random_frames(23)


def send_set(rig: Rig, number: int, without: str = "", **fields: Any) -> list[Array]:
    """Returns the pixels, in the order of the sensors."""
    names = rig.config.names("sensors")
    frames = [FRAMES[(number + 7 * at) % len(FRAMES)] for at in range(len(names))]
    for name, pixels in zip(names, frames, strict=True):
        if name != without:
            rig.cameras[name].send(pixels, frame=number, **fields)
    return frames


def step(rig: Rig) -> tuple[Command, list[Array]]:
    """Sends the next set, and returns its command and its pixels."""
    number = max(camera.counter for camera in rig.cameras.values()) + 1
    frames = send_set(rig, number)
    return rig.mirror.answer_to(number), frames
