"""aortc.open_recording, on recordings that astropy wrote."""

import os
import re
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from astropy.io import fits
from numpy.testing import assert_array_equal

import aortc
from support.config import ACTUATORS, HEIGHT, OFFSET, SLOPES, WIDTH
from support.program import REPOSITORY
from support.written_recordings import NUMBERS, TEXTS, WrittenRecording


@pytest.fixture
def written(config):
    """Segments of 5, 0, 4 and 3 frames, with a gap before the last."""
    written = WrittenRecording(config)
    written.adopt(SLOPES)
    written.frames(2)
    written.event("command")
    written.frames(3)
    written.end_segment()
    written.event("state", STATE="hold", CAUSE="frame_timeout")
    written.event("command")
    written.end_segment()
    written.frames(1)
    config["controller.gain"] = 0.5
    written.adopt(SLOPES)
    written.frames(3)
    written.gap(40)
    written.frames(3, ABSENT=1)
    written.end_segment()
    return written


def test_streams_and_tables_are_joined_across_segments(written):
    night = aortc.open_recording(written.folder)
    assert (len(night), night.name, night.run, night.ending) == (12, "rig", 77, "complete")
    assert night.streams == ("pixels.wfs", "slopes", "commands", "own_clock")
    assert night["pixels.wfs"].shape == (12, HEIGHT, WIDTH) and night["own_clock"].shape == (2, ACTUATORS)
    for stream in night.streams:
        assert_array_equal(np.asarray(night[stream]), written[stream], strict=True)
        assert_array_equal(list(night[stream]), written[stream])
    for name in {*TEXTS, *NUMBERS} - {"ROW"}:
        assert night.frames[name].tolist() == written.column("frames", name)
        assert night.events[1:][name].tolist() == written.column("events", name)[1:]
    assert night.frames["ROW"].tolist() == list(range(12)) and night.events["ROW"].tolist() == [2, 5, 5, 6]
    assert night.frames[-1]["ABSENT"] == 1
    assert night.gaps == (aortc.Gap(after_sequence=111, missing=40, cause="overrun"),)
    assert (night.part(0, 2).gaps, night.part(2, 3).gaps) == ((), night.gaps)


def test_a_stream_is_indexed_as_an_array_is(written):
    stream, pixels = aortc.open_recording(written.folder)["pixels.wfs"], written["pixels.wfs"]
    ends = [None, -20, -3, 0, 4, 5, 6, 9, 12, 20]
    keys = [slice(start, stop, step) for start in ends for stop in ends for step in (1, 3, 7, -1, -4)]
    keys += [0, 5, -1, np.int64(9), [11, 0, 5, 5, -2], [], np.arange(12) % 5 == 0, ..., ()]
    keys += [np.s_[3, 2, 1], np.s_[2:11:2, 1:3, ::-2], np.s_[..., 4], np.s_[[9, 1], 3], np.s_[4:7, [0, 2]]]
    for key in keys:
        assert_array_equal(stream[key], pixels[key], str(key), strict=True)
    for key in 12, -13, [0, 12], [0.5], np.ones(11, bool), np.s_[0, HEIGHT]:
        with pytest.raises(IndexError):
            stream[key]


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint32", "int32", "float32", "float64"])
def test_pixels_keep_the_type_of_their_camera(config, dtype):
    config["sensors.wfs.frame.dtype"] = dtype
    written = WrittenRecording(config)
    written.adopt(SLOPES)
    written.frames(2, FRAME=-1)
    night = aortc.open_recording(written.end_segment())
    assert_array_equal(night["pixels.wfs"][:], written["pixels.wfs"], strict=True)
    assert night.frames["FRAME"].tolist() == [2**64 - 1] * 2


def test_parameters_come_by_generation(written, config):
    first_matrix = config["reconstructor.matrix"]
    boxes = np.array([[1, 2, 5, 5], [7, 2, 4, 6]])
    config.update({"reconstructor.matrix": first_matrix[:, :4], "sensors.wfs.subapertures": boxes})
    config.update({"state_dir": "/o'clock, [1]: x", "controller.leak": 1e-7, "realtime.spin": True})
    written.adopt(4)
    night = aortc.open_recording(written.folder)
    first, second, third = map(night.parameters, range(3))
    assert (first["controller.gain"], second["controller.gain"]) == (0.3, 0.5)
    assert (first["mirrors.dm.offset"], first["sensors.wfs.subapertures.grid"]) == (OFFSET, [3, 2])
    assert_array_equal(second["reconstructor.matrix"], first_matrix.astype(np.float32))
    assert third.keys() == config.keys()
    for key, value in config.items():
        assert_array_equal(third[key], value.astype(np.float32) if isinstance(value, np.ndarray) else value)
    with pytest.raises(aortc.RecordingError, match=r"000003\.yaml: found no such file"):
        night.parameters(3)


def test_only_what_the_manifest_counts_is_read_after_a_kill(written):
    written.frames(2)
    written.event("command")
    written.end_segment(uncounted_rows=300)
    written.write_manifest(ending=None)
    for file in (written.folder / "000005").iterdir():
        os.truncate(file, file.stat().st_size - 3001)
    (written.folder / "000006").mkdir()
    night = aortc.open_recording(written.folder)
    assert (night.ending, len(night.frames), len(night.events)) == (None, 14, 5)
    for stream in "pixels.wfs", "slopes", "own_clock":
        assert_array_equal(night[stream], written[stream])


def test_a_change_of_shape_is_read_in_parts(written, config):
    before = written["slopes"]
    config["sensors.wfs.subapertures"] = {"grid": [2, 2], "pitch": 6, "size": 5}
    written.adopt(8)
    written.frames(2)
    night = aortc.open_recording(written.end_segment())
    with pytest.raises(aortc.RecordingError, match=r"another shape.*segment 4"):
        night["slopes"]
    assert_array_equal(night.part(0, 3)["slopes"], before)
    assert_array_equal(night.part(-1)["slopes"], fits.getdata(written.folder / "000005/slopes.fits"))
    assert_array_equal(night["commands"], written["commands"])


def test_a_large_stream_takes_neither_memory_nor_descriptors(written):
    frames, file = 10**7, written.folder / "000001/pixels.wfs.fits"
    header = fits.getheader(file)
    header["NAXIS3"] = frames
    with file.open("r+b") as stream:
        stream.write(header.tostring().encode())
        stream.truncate(2880 + frames * HEIGHT * WIDTH * 2)
    written.write_manifest(segments=[written.manifest["segments"][0] | {"frames": frames}] * 50)
    descriptors = len(os.listdir("/proc/self/fd"))
    tracemalloc.start()
    try:
        pixels = aortc.open_recording(written.folder)["pixels.wfs"]
        taken = pixels[3::frames]
        assert tracemalloc.get_traced_memory()[1] < 2 << 20
    finally:
        tracemalloc.stop()
    assert_array_equal(taken, [written["pixels.wfs"][3]] * 50)
    assert len(os.listdir("/proc/self/fd")) <= descriptors


def segments_with(written, **changes):
    written.write_manifest(segments=[written.manifest["segments"][0] | changes])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda w: (w.folder / "manifest.json").unlink(), "manifest.json: found no such file"),
        (lambda w: os.truncate(w.folder / "manifest.json", 50), "expected JSON"),
        (lambda w: w.write_manifest(format=3, segments=0), "found format 3.*newer aortc"),
        (lambda w: w.write_manifest(sensors=["../wfs"]), "sensors: found .*expected names"),
        (lambda w: segments_with(w, folder="../night/000001"), r"segments\[0\].folder: found"),
        (lambda w: segments_with(w, frames=-1), r"segments\[0\].frames: found -1"),
        (lambda w: segments_with(w, frames=6), "found 5 rows, expected the manifest's 6"),
        (lambda w: os.truncate(w.folder / "000003/slopes.fits", 2900), "slopes.fits: is truncated"),
        (lambda w: os.truncate(w.folder / "000003/frames.fits", 3000), "frames.fits: is truncated"),
        (lambda w: (w.folder / "000003/slopes.fits").unlink(), "slopes.fits: found no such file"),
        (lambda w: fits.setval(w.folder / "000001/frames.fits", "TTYPE4", value="X", ext=1), "no column ROW"),
        (lambda w: (w.folder / "parameters/000000.yaml").write_text("a: {b: 1}"), "yaml:1: found 'a: "),
        (lambda w: None, "no stream 'modes', only: pixels.wfs, slopes"),
    ],
)
def test_bad_input_is_named(written, damage, message):
    damage(written)
    with pytest.raises(aortc.RecordingError, match=message):
        night = aortc.open_recording(written.folder)
        night["slopes"], night.frames, night.parameters(0), night["modes"]


def test_the_example_in_the_manual_runs_without_astropy(written):
    section = (REPOSITORY / "docs/python.md").read_text().partition("## Recordings")[2]
    example = re.findall(r"```py\n(.*?)```", section, re.DOTALL)[0]
    script = f"import sys; sys.modules.update(astropy=None); import aortc\n{example}"
    env = os.environ | {"PYTHONPATH": str(REPOSITORY / "python")}
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=written.folder.parent, env=env, text=True
    )
    assert printed.split() == ["6", "0.5"]
