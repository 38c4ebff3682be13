"""`aortc process` against measured data and the float64 reference."""

import numpy as np
import pytest
from astropy.io import fits

from support.config import ACTUATORS, HEIGHT, OFFSET, SLOPES, WIDTH, random_frames
from support.measured import MMT_BACKGROUNDS, configure_darc, configure_mmt
from support.messages import DTYPE_CODES
from support.program import aortc, refusal, succeeds
from support.reference import Reference, assert_close


def saved(config, frames):
    fits.writeto(config.folder / "frames.fits", frames, overwrite=True)
    return config.folder / "frames.fits"


def process(config, frames, *options):
    """Returns the slopes and the commands, for a file or an array of frames."""
    file = saved(config, frames) if isinstance(frames, np.ndarray) else frames
    outputs = [config.folder / "slopes.fits", config.folder / "commands.fits"]
    summary = succeeds(
        "process", config.write(), file, "--slopes", outputs[0], "--commands", outputs[1], *options
    )
    assert f"engine {config['engine']}" in summary
    return [fits.getdata(output, memmap=False).astype(np.float64) for output in outputs]


def assert_matches_reference(config, frames):
    slopes, commands = process(config, frames)
    reference = Reference(config)
    assert_close(slopes, [reference.slopes(frame) for frame in frames], 5e-5)
    assert_close(commands, [reference.step(frame) for frame in frames])
    return slopes, commands


@pytest.mark.parametrize("mode", ["subtract", "zero"])
@pytest.mark.parametrize("name", MMT_BACKGROUNDS)
def test_mmt_frames_give_scipys_centroids(config, data, engine, name, mode):
    frame, expected = configure_mmt(config, data, name, mode)
    slopes, commands = process(config, frame)
    assert_close(slopes, [expected], 1e-4)
    assert_close(commands, [expected], 1e-4)


def test_darc_frame_gives_darcs_slopes_and_commands(config, data, engine):
    frame, expected_slopes, expected_commands = configure_darc(config, data)
    slopes, commands = process(config, frame)
    assert_close(slopes, [expected_slopes])
    assert_close(commands, [expected_commands])


@pytest.mark.parametrize("order", ["xxyy", "xyxy"])
def test_cube_is_calibrated_and_integrated(config, engine, order):
    random = np.random.default_rng(2)
    config.update(
        {
            "sensors.wfs.dark": random.uniform(0, 20, (HEIGHT, WIDTH)),
            "sensors.wfs.flat": random.uniform(0.8, 1.2, (HEIGHT, WIDTH)),
            "sensors.wfs.subapertures": {
                "grid": [4, 2],
                "origin": [0.5, 1.4],
                "pitch": [4.6, 6.2],
                "size": [4, 5],
                "valid": np.array([[1, 0, 1, 1], [1, 1, 1, 0]], np.uint8),
            },
            "sensors.wfs.centroid.threshold": 30,
            "sensors.wfs.min_flux": 1500,
            "sensors.wfs.reference": random.uniform(-0.2, 0.2, SLOPES),
            "sensors.wfs.slope_order": order,
        }
    )
    slopes, _ = assert_matches_reference(config, random_frames(40))
    assert 0 < np.mean(slopes == 0) < 0.5, "min_flux should darken some boxes"


def test_single_frame_gives_one_row(config):
    frame = random_frames(1)[0]
    slopes, commands = process(config, frame)
    assert_close(slopes, [Reference(config).slopes(frame)])
    assert_close(commands, [Reference(config).step(frame)])


@pytest.mark.parametrize("dtype", DTYPE_CODES)
def test_every_pixel_type_over_its_range(config, engine, dtype):
    bounds = np.iinfo("int32" if dtype.startswith("float") else dtype)
    frames = np.random.default_rng(3).uniform(bounds.min, bounds.max, (3, HEIGHT, WIDTH)).astype(dtype)
    assert_matches_reference(config, frames)


def test_non_finite_pixels_count_as_zero_and_darkness_does_not_hold(config, engine):
    frames = random_frames(4, np.float32)
    frames[0, 3, 2:5] = [np.nan, np.inf, -np.inf]
    frames[1] = np.nan
    assert_matches_reference(config, frames)


def test_limits_and_step_hold_exactly_without_windup(config, engine):
    config.update({"controller.gain": 5, "controller.leak": 0})
    frame = random_frames(1)[0]
    _, commands = assert_matches_reference(config, np.array([frame] * 20 + [frame[::-1, ::-1]] * 20))
    assert 0.8 - 1e-6 < np.abs(commands).max() <= 0.8
    assert 0.1 - 1e-6 < np.abs(np.diff(commands, axis=0, prepend=[OFFSET])).max() <= 0.1


def test_commands_start_from_the_offset_not_the_park_shape(config):
    config.update({"mirrors.dm.park": -0.75, "start": "open"})
    assert_matches_reference(config, random_frames(3))


def test_two_runs_agree_bit_for_bit(config, engine):
    frames = random_frames(20)
    assert np.array_equal(process(config, frames)[1], process(config, frames)[1])


def test_set_replaces_a_configured_value(config):
    frame = random_frames(1)[0]
    _, commands = process(config, frame, "--set", "controller.gain=-0.125")
    config["controller.gain"] = -0.125
    assert_close(commands, [Reference(config).step(frame)])


def test_slopes_need_only_a_sensor(config):
    config.remove("rate_hz", "sensors.wfs.source", "reconstructor", "controller", "mirrors", "telemetry")
    frame, output = random_frames(1)[0], config.folder / "out.fits"
    succeeds("process", config.write(), saved(config, frame), "--slopes", output)
    assert_close(fits.getdata(output), [Reference(config).slopes(frame)])
    assert "reconstructor.matrix" in refusal(
        "process", config.write(), saved(config, frame), "--commands", output
    )


@pytest.mark.parametrize("name", ["two words.fits", "a[1].fits", "n.fits(copy.fits)", "!x.fits"])
def test_file_names_are_taken_literally(config, name):
    frame, inputs, outputs = random_frames(1)[0], config.folder / "in [0]", config.folder / "out (0)"
    inputs.mkdir()
    outputs.mkdir()
    saved(config, frame).rename(inputs / name)
    succeeds("process", config.write(), inputs / name, "--commands", outputs / name)
    assert [file.name for file in [*inputs.iterdir(), *outputs.iterdir()]] == [name, name]
    assert_close(fits.getdata(outputs / name), [Reference(config).step(frame)])


@pytest.mark.parametrize("hdu", [fits.ImageHDU, fits.CompImageHDU])
def test_frames_in_an_extension(config, hdu):
    frames, file = random_frames(3), config.folder / "extension.fits"
    fits.HDUList([fits.PrimaryHDU(), hdu(frames)]).writeto(file)
    assert_close(process(config, file)[0], [Reference(config).slopes(frame) for frame in frames])


@pytest.mark.parametrize("shape", [(SLOPES,), (1, SLOPES), (SLOPES, 1)])
def test_vectors_in_any_orientation(config, shape):
    frame, reference = random_frames(1)[0], np.linspace(-1, 1, SLOPES)
    expected = Reference(config).slopes(frame) - reference
    config["sensors.wfs.reference"] = reference.reshape(shape)
    assert_close(process(config, frame)[0], [expected])


def test_integer_matrix(config):
    config["reconstructor.matrix"] = np.random.default_rng(4).integers(-3, 4, (ACTUATORS, SLOPES), np.int16)
    config["controller.gain"] = 0.02
    assert_matches_reference(config, random_frames(3))


def test_box_table_from_a_spreadsheet(config):
    frame, reference = random_frames(1)[0], Reference(config)
    expected = reference.slopes(frame)
    rows = [f"{height},{y0},{width},{x0}" for x0, y0, width, height in reference.boxes()]
    (config.folder / "my boxes.csv").write_text("\r\n".join(["Height,Y0,WIDTH,x0", *rows, ""]), "utf-8-sig")
    config["sensors.wfs.subapertures"] = "my boxes.csv"
    assert_close(process(config, frame)[0], [expected])


def test_frames_of_the_wrong_shape_are_refused(config):
    line = refusal("process", config.write(), saved(config, random_frames(1)[0].T))
    assert "frames.fits" in line
    assert f"found shape ({WIDTH}, {HEIGHT}), expected ({HEIGHT}, {WIDTH})" in line


def test_truncated_cube_leaves_the_old_output(config):
    file, output = saved(config, random_frames(200)), config.folder / "out.fits"
    file.write_bytes(file.read_bytes()[:50_000])
    output.write_text("earlier results")
    assert "frames.fits" in refusal("process", config.write(), file, "--slopes", output)
    assert output.read_text() == "earlier results"


def test_an_input_is_never_overwritten(config):
    file = saved(config, random_frames(2))
    before = file.read_bytes()
    assert "frames.fits" in refusal("process", config.write(), file, "--slopes", file)
    assert file.read_bytes() == before


def test_engine_failure_leaves_no_output(config):
    file, output = saved(config, random_frames(5)), config.folder / "out.fits"
    result = aortc("process", config.write(), file, "--slopes", output, env={"AORTC_DRILL": "crash:2"})
    assert result.returncode == 1
    assert "the engine failed" in result.stderr
    assert not output.exists()
