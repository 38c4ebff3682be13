"""What aotpy finds in the export of recordings that astropy wrote."""

from datetime import UTC, datetime

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support.aot import exported
from support.config import ACTUATORS, HEIGHT, OFFSET, SLOPES, WIDTH
from support.plugins import use_plugin
from support.program import refusal
from support.written_recordings import WrittenRecording


def random(*shape):
    return np.random.default_rng(shape).uniform(0.1, 0.9, shape).astype(np.float32)


def record(config, slopes=SLOPES, modes=0, **options):
    """Seven frames in two segments."""
    written = WrittenRecording(config, **options)
    written.adopt(slopes, modes)
    for count in 4, 3:
        written.frames(count)
        written.end_segment(uncounted_rows=2)
    return written


def offsets_of(sensor):
    return [(offset.x, offset.y) for offset in sensor.mask_offsets]


def test_a_shack_hartmann_loop(config):
    dark, flat, bad = random(3, HEIGHT, WIDTH)
    config["sensors.wfs.subapertures"]["valid"] = np.array([[0, 1, 1], [1, 1, 1]])
    config.update(
        {"sensors.wfs.dark": dark, "sensors.wfs.flat": flat, "sensors.wfs.bad_pixels": 5 * (bad > 0.8)}
    )
    config.update({"sensors.wfs.reference": random(10), "sensors.wfs.box_weights": random(5)})
    config.update({"reconstructor.matrix": random(ACTUATORS, 10), "controller.gain": random(ACTUATORS)})
    written = record(config, slopes=10)
    system, printed = exported(written.folder)
    assert "frames 0 to 6 of 7" in printed and len(printed.splitlines()) == 2
    assert (system.name, system.ao_mode) == ("rig", "SCAO")
    assert system.date_beginning == datetime(2023, 11, 14, 22, 13, 20, 123456, UTC)
    assert system.date_end == datetime(2023, 11, 14, 22, 13, 20, 153456, UTC)

    (sensor,), (mirror,), (loop,) = system.wavefront_sensors, system.wavefront_correctors, system.loops
    assert (type(sensor).__name__, sensor.uid, sensor.n_valid_subapertures) == ("ShackHartmann", "wfs", 5)
    assert_array_equal(sensor.measurements.data, written["slopes"].reshape(7, 2, 5))
    assert_array_equal(sensor.ref_measurements.data, random(10).reshape(2, 5))
    assert_array_equal(sensor.centroid_gains.data, [random(5)] * 2)
    assert sensor.subaperture_mask.data.tolist() == [[-1, 0, 1], [2, 3, 4], [-1, -1, -1]]
    assert (offsets_of(sensor), sensor.subaperture_size, sensor.centroiding_algorithm) == (
        [(0.5, 1.5)],
        6,
        "cog",
    )
    assert_array_equal(sensor.detector.pixel_intensities.data, written["pixels.wfs"], strict=True)
    assert_array_equal(sensor.detector.dark.data, dark)
    assert_array_equal(sensor.detector.flat_field.data, flat)
    assert_array_equal(sensor.detector.bad_pixel_map.data, bad > 0.8)

    assert loop.input_sensor is sensor and loop.commanded_corrector is mirror
    assert (mirror.uid, mirror.n_valid_actuators, loop.closed, loop.framerate) == ("dm", ACTUATORS, True, 200)
    assert_array_equal(loop.commands.data, written["commands"])
    assert_array_equal(loop.ref_commands.data, OFFSET)
    assert_array_equal(loop.control_matrix.data, random(ACTUATORS, 10).reshape(ACTUATORS, 2, 5))
    assert_array_equal(loop.time_filter_num.data, random(ACTUATORS)[:, None])
    assert_allclose(loop.time_filter_den.data, [[1, -0.95]] * ACTUATORS, rtol=1e-6)
    assert loop.time is loop.commands.time is sensor.measurements.time
    assert loop.time.frame_numbers == written.column("frames", "FRAME")
    assert_allclose(loop.time.timestamps, 1_700_000_000.123456 + 0.005 * np.arange(7), rtol=0, atol=1e-6)


def test_a_pyramid_with_interleaved_slopes_and_pixels(config):
    config.remove("sensors.wfs.subapertures")
    origins = [[1, 2], [11, 2], [1, 8], [11, 8]]
    order = np.random.default_rng(0).permutation(HEIGHT * WIDTH).reshape(HEIGHT, WIDTH)
    config.update(
        {"sensors.wfs.type": "pyramid", "sensors.wfs.slope_order": "xyxy", "sensors.wfs.pixel_order": order}
    )
    config["sensors.wfs.pupils"] = {"origins": np.array(origins), "size": 3, "valid": 1 - np.eye(3)}
    config["sensors.wfs.reference"] = random(SLOPES)
    written = record(config)
    (loop,) = exported(written.folder)[0].loops
    sensor = loop.input_sensor
    assert (type(sensor).__name__, sensor.n_sides, sensor.dimensions) == ("Pyramid", 4, 2)
    assert (offsets_of(sensor), sensor.subaperture_size) == (list(map(tuple, origins)), 1)
    assert sensor.subaperture_mask.data.tolist() == [[-1, 0, 1], [2, -1, 3], [4, 5, -1]]
    for image, joined in [
        (sensor.measurements, written["slopes"]),
        (sensor.ref_measurements, random(SLOPES)),
        (loop.control_matrix, config["reconstructor.matrix"].astype(np.float32)),
    ]:
        assert_array_equal(image.data, np.stack([joined[..., 0::2], joined[..., 1::2]], axis=-2))
    assert_array_equal(sensor.detector.pixel_intensities.data, written["pixels.wfs"].reshape(7, -1)[:, order])


@pytest.fixture
def several(config):
    """Sensors of 12, 4 and 3 slopes and mirrors of 5 and 2 actuators. FITS would confuse two of the names."""
    config.add("sensors.WFS", "sensors.wfs", subapertures=np.array([[0, 0, 4, 4], [5, 5, 6, 4]]))
    config["sensors.WFS.frame.dtype"] = "int16"
    frame = {"frame.width": 3, "frame.height": 1, "frame.dtype": "float64"}
    config.update({f"sensors.{'v' * 64}.{key}": value for key, value in (frame | {"type": "vector"}).items()})
    config.add("mirrors.tilt", "mirrors.dm", actuators=2, offset=0.25)
    return {
        "wfs": np.s_[0:12],
        "WFS": np.s_[12:16],
        "v" * 64: np.s_[16:19],
        "dm": np.s_[0:5],
        "tilt": np.s_[5:7],
    }


def test_several_sensors_and_mirrors(config, several):
    config.update({"reconstructor.matrix": random(7, 19), "controller.gain": random(7)})
    offload = {"from": "dm", "matrix": random(2, 5), "gain": 0.5, "interval_s": 0.05}
    config.update({f"offloads.near.{key}": value for key, value in (offload | {"to": "tilt"}).items()})
    config.update(
        {f"offloads.far.{key}": value for key, value in (offload | {"to.zmq": "ipc://far"}).items()}
    )
    written = WrittenRecording(config)
    written.adopt(19)
    written.frames(4, CLOSED=0b10)
    system, printed = exported(written.end_segment(), "--ao-mode", "MCAO")
    *loops, offloading = system.loops
    assert system.ao_mode == "MCAO"
    assert len({(loop.input_sensor.uid, loop.commanded_corrector.uid) for loop in loops}) == 6
    for loop in loops:
        sensor, mirror = loop.input_sensor, loop.commanded_corrector
        slopes, actuators = several[sensor.uid], several[mirror.uid]
        shape = (-1, sensor.dimensions, sensor.n_valid_subapertures)
        assert_array_equal(sensor.measurements.data, written["slopes"][:, slopes].reshape(shape))
        assert_array_equal(sensor.detector.pixel_intensities.data, written[f"pixels.{sensor.uid}"])
        assert_array_equal(loop.control_matrix.data, random(7, 19)[actuators, slopes].reshape(shape))
        assert_array_equal(loop.commands.data, written["commands"][:, actuators])
        assert_array_equal(loop.time_filter_num.data[:, 0], random(7)[actuators])
        assert loop.closed is (mirror.uid == "tilt")
    assert [sensor.dimensions for sensor in system.wavefront_sensors] == [2, 2, 1]
    assert (offloading.input_corrector.uid, offloading.commanded_corrector.uid) == ("dm", "tilt")
    assert (offloading.framerate, offloading.time_filter_num.data.tolist()) == (20, [[0.5]])
    assert_array_equal(offloading.offload_matrix.data, random(2, 5))
    assert "boxes of WFS are left out" in printed and "no sensor of type vector" in printed
    assert "offload far is left out" in printed


def test_modal_control(config, several):
    config.remove("controller")
    config.update({"reconstructor.matrix": random(3, 19), "reconstructor.modes_to_commands": random(7, 3)})
    config.update({"controller.type": "iir", "controller.gain": [0.5, 0.25, 2]})
    config.update({"controller.numerator": random(3, 2), "controller.denominator": [2, -1, 0.25]})
    written = record(config, slopes=19, modes=3)
    loops = exported(written.folder)[0].loops
    assert len(loops) == 6
    for loop in loops:
        slopes, actuators = several[loop.input_sensor.uid], several[loop.commanded_corrector.uid]
        assert loop.control_matrix is None
        assert_array_equal(loop.modal_coefficients.data, written["modes"])
        assert_array_equal(loop.measurements_to_modes.data.reshape(3, -1), random(3, 19)[:, slopes])
        assert_array_equal(loop.modes_to_commands.data, random(7, 3)[actuators])
        assert_array_equal(loop.time_filter_num.data, random(3, 2) * [[0.5], [0.25], [2]])
        assert_array_equal(loop.time_filter_den.data, [[2, -1, 0.25]] * 3)


def test_pseudo_open_loop(config):
    config["controller.pseudo_open_loop"] = {"interaction": random(SLOPES, ACTUATORS), "delay_frames": 1.5}
    system, printed = exported(record(config).folder)
    (loop,) = system.loops
    assert_array_equal(loop.interaction_matrix.data, np.stack(np.split(random(SLOPES, ACTUATORS), 2), axis=1))
    assert_allclose(loop.time_filter_den.data, [[1, -0.65]] * ACTUATORS, rtol=1e-6)
    assert loop.delay == 1.5 and "pseudo-open-loop slopes" in printed


def test_a_state_space_law_is_left_out(config):
    config.remove("controller")
    config["controller"] = {
        "type": "state_space",
        "a": np.eye(2),
        "b": random(2, ACTUATORS),
        "c": random(ACTUATORS, 2),
    }
    system, printed = exported(record(config).folder)
    assert (system.loops[0].control_matrix, system.loops[0].time_filter_num) == (None, None)
    assert "no state-space law" in printed


def test_a_plugin_has_no_filter_and_is_not_loaded(config):
    use_plugin(config, "absent.so")
    system, printed = exported(record(config).folder)
    assert system.loops[0].control_matrix is not None and system.loops[0].time_filter_num is None
    assert "cannot describe a plug-in" in printed


@pytest.mark.parametrize("dtype", ["uint8", "uint32", "int32", "float32"])
def test_a_loop_that_is_not_calibrated_yet(config, dtype):
    config.remove("sensors.wfs.subapertures", "reconstructor", "controller", "rate_hz")
    config["sensors.wfs.frame.dtype"] = dtype
    written = record(config, slopes=0)
    (loop,) = exported(written.folder)[0].loops
    assert_array_equal(loop.input_sensor.detector.pixel_intensities.data, written["pixels.wfs"])
    assert (loop.input_sensor.measurements, loop.control_matrix, loop.framerate) == (None, None, None)


def test_streams_that_were_not_recorded(config):
    written = record(config, streams=["slopes"])
    system, printed = exported(written.folder)
    (loop,) = system.loops
    assert (loop.commands, loop.input_sensor.detector.pixel_intensities) == (None, None)
    assert_array_equal(loop.input_sensor.measurements.data.reshape(7, -1), written["slopes"])
    assert "left empty: pixels, commands." in printed


def test_gaps_and_changes_are_told_and_can_be_cut_out(config):
    written = WrittenRecording(config)
    written.adopt(SLOPES)
    written.frames(2, STATE="hold")
    written.event("command")
    written.frames(1, ABSENT=1)
    config["controller.gain"] = 0.5
    written.adopt(SLOPES)
    written.frames(700)
    written.gap(40)
    written.frames(600)
    written.end_segment()

    system, printed = exported(written.folder)
    (loop,) = system.loops
    assert "before frame 703 (40 lost, overrun)." in printed
    assert "those of frame 0. They changed at frame 3: controller.gain." in printed
    assert "own clock, are left out: 1." in printed and "absent, with pixels of 0: 1." in printed
    assert "closed for 1301 of the 1303 frames" in printed and loop.closed is None
    assert loop.time.frame_numbers == written.column("frames", "FRAME")
    assert_array_equal(loop.commands.data, written["commands"])
    assert_allclose(loop.time_filter_num.data, 0.3)

    system, printed = exported(written.folder, "--first", "3", "--frames", "700")
    (loop,) = system.loops
    assert "frames 3 to 702 of 1303" in printed and len(printed.splitlines()) == 2 and loop.closed
    assert loop.time.frame_numbers == written.column("frames", "FRAME")[3:703]
    assert_array_equal(loop.commands.data, written["commands"][3:703])
    assert_allclose(loop.time_filter_num.data, 0.5)


def test_a_change_of_shape_needs_two_files(config):
    written = record(config)
    # As many slopes as before, from other boxes.
    config["sensors.wfs.subapertures"] = {"grid": [2, 3], "pitch": 4, "size": 4}
    written.adopt(SLOPES)
    written.frames(2)
    error = refusal("export", written.end_segment(), "--aot", config.folder / "out.fits")
    assert "changes shape at frame 7" in error and "--first 0 --frames 7 and --first 7" in error
    (sensor,) = exported(written.folder, "--first", "7")[0].wavefront_sensors
    assert sensor.subaperture_size == 4
    assert_array_equal(sensor.measurements.data.reshape(2, -1), written["slopes"][7:])
