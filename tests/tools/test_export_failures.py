"""An export of bad input, or one that cannot finish, leaves nothing. A large one takes little memory."""

import os
import resource
import signal
import subprocess

import numpy as np
import pytest
from astropy.io import fits

from support.config import SLOPES
from support.program import PATIENCE_S, PROGRAM, eventually, is_sanitized, refusal, succeeds
from support.written_recordings import WrittenRecording

SIDE = 1024


@pytest.fixture
def written(config):
    written = WrittenRecording(config)
    written.adopt(SLOPES)
    written.frames(3)
    written.event("command")
    written.frames(2)
    written.end_segment()
    return written


@pytest.fixture
def out(folder):
    (folder / "out").mkdir()
    return folder / "out" / "aot.fits"


def with_large_frames(config, frames):
    """Of 2 MB each, in a file that takes no room."""
    written = WrittenRecording(config)
    written.adopt(SLOPES)
    written.frames(frames)
    file = written.end_segment() / "000001/pixels.wfs.fits"
    header = fits.getheader(file)
    header.update(NAXIS1=SIDE, NAXIS2=SIDE)
    file.write_bytes(header.tostring().encode())
    os.truncate(file, 2 * 2880 + frames * SIDE * SIDE * 2)
    config.update({"sensors.wfs.frame.width": SIDE, "sensors.wfs.frame.height": SIDE})
    written.adopt(SLOPES)
    (written.folder / "parameters/000001.yaml").replace(written.folder / "parameters/000000.yaml")
    return written.folder


def segment_with(written, **changes):
    written.write_manifest(segments=[written.manifest["segments"][0] | changes])


def set_cell(written, table, column, value):
    with fits.open(written.folder / f"000001/{table}.fits", "update") as hdus:
        hdus[1].data[column][-1] = value


def replace_slopes(written, array):
    fits.writeto(written.folder / "000001/slopes.fits", array, overwrite=True)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda w: (w.folder / "manifest.json").unlink(), "found no manifest.json"),
        (lambda w: os.truncate(w.folder / "manifest.json", 50), "expected JSON"),
        (lambda w: (w.folder / "manifest.json").write_text("[" * 99), "nested too deeply"),
        (
            lambda w: w.write_manifest(format=3, segments=0),
            "found format 3, but this release reads up to format 2",
        ),
        (lambda w: w.write_manifest(sensors=["../wfs"]), "sensors[0]: found"),
        (lambda w: w.write_manifest(streams=["flux"]), "manifest.json: streams: found 'flux'"),
        (lambda w: w.write_manifest(gaps=[{}]), "gaps[0].after_sequence: missing"),
        (lambda w: w.write_manifest(segments=[]), "found no frames"),
        (lambda w: segment_with(w, folder="../night/000001"), "segments[0].folder: found"),
        (lambda w: segment_with(w, frames=-1), "segments[0].frames: found '-1'"),
        (lambda w: segment_with(w, frames=10**11), "found 5 rows, expected the manifest's 100000000000"),
        (lambda w: os.truncate(w.folder / "000001/frames.fits", 8700), "frames.fits: the table is truncated"),
        (lambda w: fits.setval(w.folder / "000001/frames.fits", "TTYPE4", value="X", ext=1), "no column ROW"),
        (lambda w: set_cell(w, "frames", "STATE", "ajar"), "STATE: found 'ajar' in row 4"),
        (lambda w: set_cell(w, "frames", "CLOSED", 1 << 16), "CLOSED: found 65536 in row 4"),
        (lambda w: set_cell(w, "events", "KIND", "frame"), "KIND: found 'frame' in row 0"),
        (lambda w: set_cell(w, "events", "ROW", 6), "ROW: found 6 in row 0, expected 0 to 5"),
        (lambda w: (w.folder / "parameters/000000.yaml").unlink(), "000000.yaml: cannot read"),
        (lambda w: (w.folder / "000001/commands.fits").unlink(), "commands.fits: found no file"),
        (lambda w: os.truncate(w.folder / "000001/slopes.fits", 2900), "is truncated or damaged"),
        (lambda w: replace_slopes(w, np.zeros((4, SLOPES), "f4")), "at least 5 frames of 12 values"),
        (lambda w: replace_slopes(w, np.zeros((5, SLOPES))), "found float64, expected frames of float32"),
    ],
)
def test_a_damaged_recording_is_refused(written, out, damage, message):
    damage(written)
    assert message in refusal("export", written.folder, "--aot", out)
    assert not list(out.parent.iterdir())


def test_bad_arguments_are_refused(written, out):
    export = "export", written.folder, "--aot"
    assert "less than the recording's 5 frames" in refusal(*export, out, "--first", "5")
    assert "--frames: found -1" in refusal(*export, out, "--frames=-1")
    assert "--ao-mode: found 'XAO'" in refusal(*export, out, "--ao-mode", "XAO")
    assert "in a folder that exists" in refusal(*export, out / "below.fits")
    out.write_text("earlier")
    assert "exists already" in refusal(*export, out)
    assert out.read_text() == "earlier"
    succeeds(*export, out, "--force")
    assert out.read_bytes().startswith(b"SIMPLE")


@pytest.mark.parametrize("room_bytes", [1, 20_000, 80_000, -1])
def test_a_full_disk_leaves_nothing(written, out, room_bytes):
    command = [PROGRAM, "export", written.folder, "--aot", out]
    if room_bytes < 0:
        subprocess.run(command, check=True)
        room_bytes += out.stat().st_size
        out.unlink()

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room_bytes, room_bytes))

    result = subprocess.run(command, preexec_fn=limit_files, capture_output=True, text=True)
    assert result.returncode == 1 and f"{out}: cannot write" in result.stderr
    assert not list(out.parent.iterdir())


def export_until_it_writes_pixels(recording, out):
    def is_writing():
        return any(draft.stat().st_size > 1 << 20 for draft in out.parent.glob("*/*"))

    process = subprocess.Popen(
        [PROGRAM, "export", recording, "--aot", out], stderr=subprocess.PIPE, text=True
    )
    eventually(is_writing, "the draft")
    return process


def test_an_interrupted_export_leaves_nothing(config, out):
    with export_until_it_writes_pixels(with_large_frames(config, 1000), out) as process:
        process.send_signal(signal.SIGINT)
        assert "interrupted" in process.communicate(timeout=PATIENCE_S)[1]
    assert process.returncode == 1 and not list(out.parent.iterdir())


def test_memory_does_not_grow_with_the_recording(config, out):
    recording = with_large_frames(config, 100)

    def limit_memory():
        if not is_sanitized():
            resource.setrlimit(resource.RLIMIT_DATA, (100 << 20, 100 << 20))

    subprocess.run([PROGRAM, "export", recording, "--aot", out], preexec_fn=limit_memory, check=True)
    with fits.open(out) as hdus:
        assert hdus["SENSOR0_PIXELS"].section[99, -1, -2:].tolist() == [32768, 32768]
