"""Dumps that meet an exit or a kill."""

import numpy as np
import pytest

import aortc
from support.config import ACTUATORS, OFFSET, SLOPES
from support.control import controlled_rig
from support.program import eventually, succeeds
from support.recordings import Recorded, await_tape
from support.stalling_disk import StallingDisk

rig = pytest.fixture(controlled_rig, name="rig")

IMAGES = np.random.default_rng(2).integers(1, 250, (7, 256, 256), np.uint16)
COUNT = 100  # 13 MB, which the ring holds
EXTENSION = "EXTEND_TIMEOUT_USEC=5000000"


def fill_ring(rig, env=None):
    """The matrix changes early and the gain late, so the newest frames need an array from long before."""
    rig.config.update(
        {"sensors.wfs.frame.width": 256, "sensors.wfs.frame.height": 256, "recorder.memory_mb": 16}
    )
    rig.start(env)
    for frame in range(1, COUNT + 1):
        rig.step(IMAGES[frame % len(IMAGES)])
        if frame == 20:
            rig.change({"reconstructor.matrix": np.full((ACTUATORS, SLOPES), 0.01)})
        if frame == 95:
            rig.change({"controller.gain": 0.2})
    await_tape(rig)


def cause_fault(rig):
    rig.control.do("set", {"safety.frame_timeout_s": 0.05, "safety.hold_s": 0})
    rig.control.await_status(state="fault")


def dumps(rig):
    return [Recorded(folder) for folder in sorted((rig.config.folder / "dumps").iterdir())]


def await_dump_notices(rig, count):
    """They come a second apart."""
    notice = "STATUS=finishing a dump before the exit"
    eventually(
        lambda: rig.daemon.notices.count(notice) >= count or rig.daemon.process.poll() is not None, notice
    )
    assert rig.daemon.process.poll() is None, "the exit did not wait"


def assert_holds_the_newest_frames(dumped):
    frames = list(range(COUNT + 1 - dumped.frames, COUNT + 1))
    assert frames and dumped.column("frames", "FRAME") == frames
    assert np.array_equal(dumped.array("pixels.wfs"), IMAGES[np.array(frames) % len(IMAGES)])
    assert dumped.manifest["gaps"] == []
    opened = aortc.open_recording(dumped.folder)
    assert np.array_equal(opened["pixels.wfs"][:], dumped.array("pixels.wfs"))
    assert opened.parameters(opened.segments[-1].generation)["reconstructor.matrix"][0, 0] == np.float32(0.01)
    assert ("cut short" in repr(opened)) == (opened.ending != "complete")
    assert "bit for bit" in succeeds("replay", dumped.folder)


def test_an_exit_parks_the_mirror_and_then_finishes_the_dump(rig, folder):
    disk = StallingDisk(folder, after_bytes=0)
    rig.config["mirrors.dm.park"] = 0.5
    fill_ring(rig, disk.env)
    cause_fault(rig)
    disk.wait_stalled()
    rig.mirror.ramp_to(OFFSET)
    rig.daemon.process.terminate()
    rig.mirror.ramp_to([0.5] * ACTUATORS)
    await_dump_notices(rig, 2)
    assert rig.daemon.notices.count(EXTENSION) >= 2
    disk.release()
    rig.daemon.wait(0)
    (dumped,) = dumps(rig)
    assert (dumped.manifest["ending"], dumped.frames) == ("complete", COUNT)
    assert_holds_the_newest_frames(dumped)
    matrices = sorted(file.name for file in dumped.folder.glob("parameters/reconstructor.*"))
    assert matrices == ["reconstructor.matrix.000000.fits", "reconstructor.matrix.000001.fits"]
    segments = [segment["folder"] for segment in dumped.manifest["segments"]]
    assert len(segments) > 1 and segments == sorted(set(segments))


def test_an_exit_with_no_dump_due_waits_for_none(rig):
    fill_ring(rig)
    rig.daemon.stop()
    assert not any("dump" in notice for notice in rig.daemon.notices)


@pytest.mark.parametrize("end", ["kill", "stop"], ids=["killed", "out of time"])
def test_a_dump_that_is_cut_short_says_so_and_has_the_frames_nearest_the_fault(rig, folder, end):
    disk = StallingDisk(folder, after_bytes=4 << 20)
    fill_ring(rig, disk.env)
    cause_fault(rig)
    disk.wait_stalled()
    getattr(rig.daemon, end)()
    (dumped,) = dumps(rig)
    assert dumped.manifest["ending"] == "cut_short"
    assert 16 <= dumped.frames <= 32
    assert_holds_the_newest_frames(dumped)
    assert "fault" in dumped.column("events", "STATE")
    assert ("the exit cut a dump short after 10 s" in rig.daemon.stderr) == (end == "stop")


def test_a_slow_dump_gives_way_to_a_later_fault_before_the_exit(rig, folder):
    disk = StallingDisk(folder, after_bytes=4 << 20)
    fill_ring(rig, disk.env)
    rig.add_control().send("dump")
    disk.wait_stalled()
    cause_fault(rig)
    rig.daemon.process.terminate()
    await_dump_notices(rig, 7)
    disk.release()
    rig.daemon.wait(0)
    requested, of_fault = dumps(rig)
    assert (requested.manifest["reason"], requested.manifest["ending"]) == ("dump", "cut_short")
    assert (of_fault.manifest["reason"], of_fault.manifest["ending"]) == ("fault: frame_timeout", "complete")
    for dumped in requested, of_fault:
        assert_holds_the_newest_frames(dumped)


def test_an_interrupted_clean_up_leaves_no_recording_and_is_finished_later(rig, folder):
    disk = StallingDisk(folder, after_removals=1)
    rig.config["recorder.quota_mb"] = 8
    fill_ring(rig, disk.env)
    rig.control.do("dump")
    rig.control.send("dump")
    disk.wait_stalled()
    rig.daemon.kill()
    (remains,) = dumps(rig)
    assert any(remains.folder.rglob("pixels.*"))
    assert not (remains.folder / "manifest.json").exists()
    rig.start_daemon()
    assert dumps(rig) == []
