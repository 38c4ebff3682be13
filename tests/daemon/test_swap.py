"""Parameters change whole and between frames, however fast both come."""

import itertools
import threading

import numpy as np
import pytest

from support.control import controlled_rig
from support.messages import CLOSED
from support.reference import Reference

rig = pytest.fixture(controlled_rig, name="rig")

SWAPS = 1000
SIDE, SLOPES, ACTUATORS = 64, 512, 160
GAIN, LEAK = 0.5, 0.75


def test_every_command_matches_the_generation_in_its_header(rig, engine):
    random = np.random.default_rng(3)
    # Primes, so that no engine that rotates its buffers finds the right values left over in one.
    matrices = random.normal(0, 0.05, (7, ACTUATORS, SLOPES)).astype(np.float32)
    references = random.normal(0, 0.3, (11, SLOPES)).astype(np.float32)
    frames = random.integers(1, 250, (13, SIDE, SIDE), np.uint16)

    def pair(swap):
        return {"reconstructor.matrix": matrices[swap % 7], "sensors.wfs.reference": references[swap % 11]}

    rig.config.remove("mirrors.dm.offset", "mirrors.dm.limits")
    rig.config.update(
        {
            "rate_hz": 1000,
            "sensors.wfs.frame.width": SIDE,
            "sensors.wfs.frame.height": SIDE,
            "sensors.wfs.subapertures": {"grid": [16, 16], "pitch": 4, "size": 4},
            "controller.gain": GAIN,
            "controller.leak": LEAK,
            "mirrors.dm.actuators": ACTUATORS,
            "mirrors.dm.limits.min": -100,
            "mirrors.dm.limits.max": 100,
            "telemetry.interval_s": 0.1,
        }
    )
    centroids = [Reference(rig.config).slopes(frame) for frame in frames]
    rig.config.update(pair(0))
    first = rig.start().header.generation

    done = threading.Event()

    def expose():
        while not done.wait(0.0005):
            rig.camera.send(frames[(rig.camera.counter + 1) % 13])

    camera = threading.Thread(target=expose)
    camera.start()
    try:
        for swap in range(1, SWAPS + 1):
            assert rig.control.do("set", pair(swap))["generation"] == first + swap
            rig.mirror.until(lambda command, now=first + swap: command.header.generation == now, "the swap")
    finally:
        done.set()
        camera.join()

    checked = set()
    for before, (header, values) in itertools.pairwise(rig.mirror.history):
        assert header.state == CLOSED and not header.own_clock
        assert header.generation >= before.header.generation
        if header.sequence != before.header.sequence + 1:
            continue  # a busy machine dropped the command that this one builds on
        swap = header.generation - first
        matrix, reference = (array.astype(np.float64) for array in pair(swap).values())
        slopes = centroids[header.frame % 13] - reference
        error = values - ((1 - LEAK) * before.values - GAIN * matrix @ slopes)
        assert np.all(np.abs(error) <= 1e-5 * np.abs(matrix) @ np.abs(slopes)), header
        checked.add(swap)
    assert len(checked) > 0.99 * SWAPS
