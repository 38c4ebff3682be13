"""What a real daemon saw and sent comes back from `aortc record`, through Python and through aotpy."""

import signal
import subprocess

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import aortc
from support.aot import exported
from support.config import ACTUATORS, OFFSET, SLOPES, random_frames
from support.control import ControlledRig
from support.program import PATIENCE_S, PROGRAM, eventually
from support.reference import Reference


def test_a_recording_of_the_daemon(config):
    night, images = config.folder / "night", random_frames(7)
    commands = {}

    def step():
        command = rig.step(images[len(commands) % len(images)])
        commands[command.header.frame] = command.values

    def step_until_recorded():
        step()
        return (night / "manifest.json").exists() and len(aortc.open_recording(night))

    with ControlledRig(config) as rig:
        rig.start()
        arguments = "record", config.folder / "loop.yaml", "--out", night, "--rotate-mb", "0.01"
        with subprocess.Popen([PROGRAM, *arguments]) as recorder:
            try:
                eventually(step_until_recorded, "the first recorded frame")
                generation = rig.change({"controller.gain": 0.5})["generation"]
                for _ in range(40):
                    step()
                eventually(
                    lambda: aortc.open_recording(night).frames[-1]["FRAME"] == max(commands), "the last frame"
                )
            finally:
                recorder.send_signal(signal.SIGINT)
            assert recorder.wait(PATIENCE_S) == 0

    recording = aortc.open_recording(night)
    counters = list(commands)[-len(recording) :]
    pixels = images[np.arange(len(commands))[-len(recording) :] % len(images)]
    slopes = np.array([Reference(config).slopes(image) for image in pixels])
    sent = [commands[counter] for counter in counters]
    assert len(recording) > 40 and recording.frames["FRAME"].tolist() == counters
    assert_array_equal(recording["pixels.wfs"][:], pixels, strict=True)
    assert_allclose(recording["slopes"], slopes, atol=1e-5)
    assert_array_equal(recording["commands"], sent)
    parameters = recording.parameters(generation)
    assert (parameters["controller.gain"], parameters["sensors.wfs.frame.dtype"]) == (0.5, "uint16")
    assert_array_equal(parameters["mirrors.dm.offset"], OFFSET)

    system, printed = exported(night)
    (loop,) = system.loops
    assert f"changed at frame {len(recording) - 40}: controller.gain." in printed
    assert loop.time.frame_numbers == counters and loop.closed
    assert_array_equal(loop.input_sensor.detector.pixel_intensities.data, pixels)
    assert_array_equal(loop.input_sensor.measurements.data.reshape(-1, SLOPES), recording["slopes"])
    assert_array_equal(loop.commands.data, sent)
    matrix = config["reconstructor.matrix"].astype(np.float32)
    assert_array_equal(loop.control_matrix.data.reshape(ACTUATORS, SLOPES), matrix)
