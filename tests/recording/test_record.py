"""`aortc record`."""

import itertools
import os
import resource
import signal
import subprocess
import time

import numpy as np
import pytest
from astropy.io import fits

from aortc import open_recording
from support.config import HEIGHT, OFFSET, WIDTH, random_frames
from support.control import controlled_rig
from support.night import FRAMES, record_night, step
from support.program import eventually, refusal, succeeds
from support.recordings import await_tape, recorder
from support.reference import Reference, assert_close
from support.streams import stream_rig

rig = pytest.fixture(controlled_rig, name="rig")
streams = pytest.fixture(stream_rig, name="streams")

LARGE = np.random.default_rng(2).integers(1, 250, (512, 512), np.uint16)  # 32 fill the smallest tape


def use_large_frames(rig):
    rig.config.update(
        {"sensors.wfs.frame.width": 512, "sensors.wfs.frame.height": 512, "recorder.memory_mb": 16}
    )
    rig.config["safety.frozen_frames"] = "none"  # one frame is repeated for as long as the recorder takes


def assert_commands_are_those_sent(recorded, mirror):
    sent = {command.header.sequence: command.values for command in mirror.history}
    assert recorded.frames > 0
    assert np.array_equal(
        recorded.array("commands"), [sent[n] for n in recorded.column("frames", "SEQUENCE")]
    )


def test_it_holds_what_the_camera_sent_and_the_mirror_got(rig):
    night = record_night(rig)
    assert (
        night.manifest.items() >= {"format": 2, "reason": "record", "ending": "complete", "gaps": []}.items()
    )
    pixels = FRAMES[np.array(night.column("frames", "FRAME")) % len(FRAMES)]
    assert np.array_equal(night.array("pixels.wfs"), pixels)
    assert_close(night.array("slopes"), [Reference(rig.config).slopes(frame) for frame in pixels])
    assert_commands_are_those_sent(night, rig.mirror)

    start = night.manifest["segments"][0]["sequence"]
    sent = [command for command in rig.mirror.history if command.header.sequence > start]
    framed = [command.header for command in sent if not command.header.own_clock]
    assert night.column("frames", "SEQUENCE") == [header.sequence for header in framed]
    assert night.column("frames", "GENERATION") == [header.generation for header in framed]
    own_clock = [command.values for command in sent if command.header.own_clock]
    assert np.array_equal(fits.getdata(night.folder / "000001" / "own_clock.fits"), own_clock)
    assert ("fault", "frame_timeout") in zip(
        night.column("events", "STATE"), night.column("events", "CAUSE"), strict=True
    )
    assert min(night.column("frames", "LATENCY_NS")) > 0
    assert np.all(np.diff(night.column("frames", "UTC_NS")) > 0)

    # An array is written once for each time that it changed.
    first, second = sorted(night.folder.glob("parameters/reconstructor.matrix.*"))
    assert (first.name[-11:], second.name[-11:]) == ("000000.fits", "000002.fits")
    assert np.array_equal(fits.getdata(second), rig.config["reconstructor.matrix"].astype(np.float32))
    assert sorted(path.name for path in night.folder.iterdir()) == ["000001", "manifest.json", "parameters"]


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint32", "int32", "float32", "float64"])
def test_pixels_keep_their_type(rig, dtype):
    rig.config["sensors.wfs.frame.dtype"] = dtype
    rig.start()
    frame = random_frames(1, dtype)[0]
    frame[0, :2] = (
        (np.iinfo if "int" in dtype else np.finfo)(dtype).min,
        (np.iinfo if "int" in dtype else np.finfo)(dtype).max,
    )
    with recorder(rig, "--frames", "3") as night:
        eventually(lambda: rig.step(frame) and night.process.poll() is not None, "three frames")
        night.wait()
    pixels = night.array("pixels.wfs")
    assert pixels.dtype.name == dtype
    assert np.array_equal(pixels, [frame] * 3)
    assert "bit for bit" in succeeds("replay", night.folder)


@pytest.mark.usefixtures("cpu_or_resident")
def test_frames_from_shared_memory_are_recorded(streams):
    streams.use("sensors.wfs.source", "cam")
    camera = streams.make("cam")
    streams.launch()

    def write():
        streams.mirror.answer_to(camera.write(FRAMES[(camera["cnt0"] + 1) % len(FRAMES)]))
        await_tape(streams)

    with recorder(streams) as night:
        night.begin(write)
        for _ in range(10):
            write()
        night.stop()
    streams.daemon.stop()
    assert np.array_equal(
        night.array("pixels.wfs"), FRAMES[np.array(night.column("frames", "FRAME")) % len(FRAMES)]
    )
    assert "bit for bit" in succeeds("replay", night.folder)


def test_only_the_named_streams_are_written(rig):
    rig.start()
    with recorder(rig, "--streams", "slopes") as night:
        night.begin(lambda: step(rig))
        night.stop()
    files = {path.name for path in (night.folder / "000001").iterdir()}
    assert files == {"slopes.fits", "frames.fits", "events.fits", "state.fits"}


def test_it_ends_on_time_even_without_frames(rig):
    rig.start()
    with recorder(rig, "--seconds", "0.1") as night:
        assert night.wait().startswith("0 frame(s)")
    assert night.manifest["ending"] == "complete"


def test_under_nohup_it_outlasts_a_hang_up(rig):
    rig.start()
    with recorder(rig, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)) as night:
        night.begin(lambda: step(rig))
        night.process.send_signal(signal.SIGHUP)
        for _ in range(3):
            last = step(rig).header.frame
            # astropy takes a file that grows under it for a truncated one.
            eventually(lambda last=last: last in open_recording(night.folder).frames["FRAME"], "that frame")
        assert night.process.poll() is None
        night.stop()


def test_it_rotates_by_size_and_loses_nothing(rig):
    use_large_frames(rig)
    rig.config["recorder.memory_mb"] = 32
    rig.start()

    def paced_step():
        """The ring holds only about 100 frames, which must last while a slow recorder starts."""
        rig.step(LARGE)
        time.sleep(0.05)

    with recorder(rig, "--rotate-mb", "2") as night:
        night.begin(paced_step)
        for _ in range(20):
            rig.step(LARGE)
        night.stop()
    assert len(night.manifest["segments"]) >= 3
    assert max(segment["frames"] for segment in night.manifest["segments"]) <= 8
    assert set(np.diff(night.column("frames", "FRAME"))) == {1}
    assert "bit for bit" in succeeds("replay", night.folder)


def test_a_stalled_writer_leaves_the_loop_alone_and_lists_its_gap(rig):
    use_large_frames(rig)
    rig.start()
    with recorder(rig) as night:
        night.begin(lambda: rig.step(LARGE))
        night.process.send_signal(signal.SIGSTOP)
        os.waitpid(night.process.pid, os.WUNTRACED)
        for _ in range(50):
            rig.step(LARGE)
        night.process.send_signal(signal.SIGCONT)
        eventually(lambda: rig.step(LARGE) and night.manifest["segments"][-1]["follows_gap"], "a new segment")
        output = night.stop(status=1)
    assert rig.control.status()["frames"]["skipped"] == 0
    assert rig.telemetry.event(kind="telemetry_lost", cause="slow_recording")["severity"] == "warning"
    sequences = np.array(night.column("frames", "SEQUENCE"))
    jumps = [
        {"after_sequence": before, "missing": after - before - 1, "cause": "overrun"}
        for before, after in itertools.pairwise(sequences)
        if after - before > 1
    ]
    if sequences[-1] < rig.mirror.history[-1].header.sequence:  # a slow writer falls behind again
        jumps.append({"after_sequence": sequences[-1], "missing": None, "cause": "overrun"})
    assert night.manifest["gaps"] == jumps
    assert f"gap after sequence {jumps[0]['after_sequence']} (overrun): {jumps[0]['missing']} " in output
    assert_commands_are_those_sent(night, rig.mirror)
    assert "bit for bit" in succeeds("replay", night.folder)


def record_until_a_write_fails(rig, reason, **options):
    rig.start()
    with recorder(rig, **options) as night:
        night.begin(lambda: step(rig))
        eventually(lambda: step(rig) and night.process.poll() is not None, "the disk to fill")
        assert reason in night.wait(status=1)
    last = night.column("frames", "SEQUENCE")[-1]
    assert night.manifest["gaps"] == [{"after_sequence": last, "missing": None, "cause": "write_failed"}]
    assert night.manifest["ending"] == "write_failed"
    assert rig.control.status()["state"] == "closed"
    assert_commands_are_those_sent(night, rig.mirror)
    assert "bit for bit" in succeeds("replay", night.folder)
    return night


def test_after_a_limit_on_file_size_what_was_written_opens(rig):
    most_bytes = 300_000

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

    night = record_until_a_write_fails(rig, "pixels.wfs.fits: File too large", preexec_fn=limit_files)
    assert night.frames * 2 * WIDTH * HEIGHT < most_bytes


@pytest.fixture
def small_disk(tmp_path):
    """A file system of 1 MB, mounted in the namespace of a process that lasts as long as the test."""
    mount = 'mount -t tmpfs -o size=1m none "$0" && echo mounted && exec cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this system lets no user mount a file system")
        yield f"/proc/{holder.pid}/root{tmp_path}"


def test_after_a_full_disk_what_was_written_opens(rig, small_disk):
    record_until_a_write_fails(rig, "No space left on device", name=f"{small_disk}/night")


def test_after_a_kill_what_was_written_opens(rig):
    rig.start()
    with recorder(rig) as night:
        night.begin(lambda: step(rig))
        counted = night.frames
        step(rig, 30)
        eventually(lambda: night.frames >= counted + 30, "the manifest to follow")
        step(rig, 30)
        night.process.kill()
    assert night.manifest["ending"] is None
    assert_commands_are_those_sent(night, rig.mirror)
    assert "bit for bit" in succeeds("replay", night.folder)


def test_it_follows_a_stopping_daemon_to_its_last_command(rig):
    rig.start()
    with recorder(rig) as night:
        night.begin(lambda: step(rig))
        rig.daemon.stop()
        night.wait()
    assert night.manifest["ending"] == "daemon_stopped"
    assert "park" in night.column("events", "KIND")
    assert list(fits.getdata(night.folder / "000001" / "own_clock.fits")[-1]) == OFFSET
    assert "bit for bit" in succeeds("replay", night.folder)


def test_a_killed_daemon_ends_it_with_an_error(rig):
    rig.start()
    with recorder(rig) as night:
        night.begin(lambda: step(rig))
        rig.daemon.kill()
        assert "cut short" in night.wait(status=1)
    assert night.manifest["ending"] == "daemon_lost"
    assert_commands_are_those_sent(night, rig.mirror)


def test_bad_arguments_are_refused_and_leave_nothing(rig):
    rig.start()
    file, out = rig.config.folder / "loop.yaml", rig.config.folder / "out"
    for arguments, message in [
        (["--frames", "0"], "--frames: found '0'"),
        (["--frames", "1.5"], "a whole number"),
        (["--seconds", "nan"], "--seconds"),
        (["--frames", "1", "--seconds", "1"], "one of the two"),
        (["--rotate-mb", "-1"], "--rotate-mb"),
        (["--streams", "slopes,flux"], "found 'flux'"),
    ]:
        assert message in refusal("record", file, "--out", out, *arguments)
    assert not out.exists()
    before = set(rig.config.folder.iterdir())
    assert "expected a new or empty folder" in refusal("record", file, "--out", rig.config.folder)
    assert set(rig.config.folder.iterdir()) == before
