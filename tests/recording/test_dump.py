"""The flight recorder."""

from pathlib import Path

import numpy as np
import pytest

from support.config import ACTUATORS, SLOPES
from support.control import controlled_rig
from support.night import FRAMES, step
from support.program import aortc, succeeds
from support.recordings import Recorded, await_tape

rig = pytest.fixture(controlled_rig, name="rig")

LARGE = np.random.default_rng(2).integers(1, 250, (256, 256), np.uint16)


def use_large_frames(rig):
    rig.config.update(
        {"sensors.wfs.frame.width": 256, "sensors.wfs.frame.height": 256, "recorder.memory_mb": 16}
    )


def dump(rig):
    await_tape(rig)
    return Recorded(rig.control.do("dump")["result"]["dir"])


def bytes_in(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def test_a_fault_writes_what_led_to_it(rig):
    rig.start()
    step(rig, 5)
    rig.change({"reconstructor.matrix": np.full((ACTUATORS, SLOPES), 0.01)})
    step(rig, 5)
    rig.mirror.close()
    event = rig.telemetry.event(kind="dump")
    (folder,) = (rig.config.folder / "dumps").iterdir()
    assert (event["cause"], event["message"]) == ("mirror_lost", f"wrote the last 10 frames to {folder}")
    dumped = Recorded(folder)
    assert (dumped.manifest["reason"], dumped.manifest["ending"]) == ("fault: mirror_lost", "complete")
    assert np.array_equal(dumped.array("pixels.wfs"), FRAMES[1:11])
    assert "fault" in dumped.column("events", "STATE")
    assert "bit for bit" in succeeds("replay", folder)


def test_a_service_with_several_state_folders_dumps_into_the_first(rig):
    first, second = rig.config.folder / "first", rig.config.folder / "second"
    rig.start(env={"STATE_DIRECTORY": f"{first}:{second}"})
    step(rig, 2)
    await_tape(rig)
    assert Path(rig.control.do("dump")["result"]["dir"]).parent == first / "dumps"


@pytest.mark.parametrize("recovers", [False, True])
def test_a_fault_after_a_long_hold_keeps_what_led_to_that_hold(rig, recovers):
    use_large_frames(rig)
    rig.config["safety.resume_frames"] = 1
    rig.start()
    for image, count in [(LARGE, 20), (0 * LARGE, 200)] + recovers * [(LARGE, 200)]:
        for shift in range(count):
            last = rig.step(np.roll(image, shift))  # a frame that repeats would begin a hold of its own
            rig.control.status()  # lets the daemon's own thread keep up
    if recovers:
        rig.mirror.close()
    else:
        rig.change({"safety.hold_s": 0})
    rig.telemetry.event(kind="dump")
    (folder,) = (rig.config.folder / "dumps").iterdir()
    dumped = Recorded(folder)
    frames = dumped.column("frames", "FRAME")
    assert frames[-1] == last.header.frame
    assert (frames[:20] == list(range(1, 21))) != recovers
    assert [gap["cause"] for gap in dumped.manifest["gaps"]] == ([] if recovers else ["overrun"])
    assert "fault" in dumped.column("events", "STATE")
    assert "bit for bit" in succeeds("replay", folder)


def test_a_large_state_does_not_push_the_frames_out(rig):
    actuators = 30_000
    rig.config.update({"mirrors.dm.actuators": actuators, "mirrors.dm.offset": 0, "recorder.memory_mb": 16})
    rig.config["reconstructor.matrix"] = np.zeros((actuators, SLOPES))
    rig.start()
    step(rig, 30)
    assert dump(rig).frames == 30


def test_a_fault_that_ends_the_daemon_is_dumped_first(rig):
    rig.start({"AORTC_DRILL": "crash:3"})
    step(rig, 3)
    rig.camera.send(FRAMES[0])
    rig.daemon.wait(1)
    (folder,) = (rig.config.folder / "dumps").iterdir()
    assert Recorded(folder).manifest["reason"] == "fault: engine_failure"
    assert succeeds("replay", folder).startswith("3 frame(s)")


def test_a_start_after_a_kill_is_no_new_fault(rig):
    rig.start()
    rig.daemon.kill()
    rig.restart()
    dumped = dump(rig)
    assert list((rig.config.folder / "dumps").iterdir()) == [dumped.folder]
    assert dumped.manifest["reason"] == "dump"


def test_ctl_dump_holds_the_newest_frames_within_the_memory(rig):
    use_large_frames(rig)
    rig.start({"STATE_DIRECTORY": str(rig.config.folder / "state")})
    for _ in range(300):
        rig.step(LARGE)
    await_tape(rig)
    output = succeeds("ctl", rig.config.folder / "loop.yaml", "dump")
    (folder,) = (rig.config.folder / "state" / "dumps").iterdir()
    dumped = Recorded(folder)
    assert output == f"dir: {folder}\nframes: {dumped.frames}\n"
    assert 14 << 20 < dumped.frames * LARGE.nbytes < 16 << 20
    assert dumped.column("frames", "FRAME") == list(range(301 - dumped.frames, 301))
    assert "bit for bit" in succeeds("replay", folder)


def test_dumps_stay_within_the_quota_and_only_they_are_removed(rig):
    use_large_frames(rig)
    dumps = rig.config.folder / "kept"
    rig.config.update({"recorder.dir": str(dumps), "recorder.quota_mb": 4})
    rig.start()
    rig.step(LARGE)
    first, second = dump(rig), dump(rig)
    assert set(dumps.iterdir()) == {first.folder, second.folder}
    saved = first.folder.rename(f"{first.folder} was the bad night")
    (dumps / "rig-notes").mkdir()

    for _ in range(100):
        rig.step(LARGE)
    last = dump(rig)
    assert 2 << 20 < bytes_in(last.folder) <= 4 << 20
    assert last.column("frames", "FRAME")[-1] == 101
    newest = dump(rig)
    assert set(dumps.iterdir()) == {saved, dumps / "rig-notes", newest.folder}


def test_a_loop_without_a_name_calls_its_dumps_after_its_file(rig):
    del rig.config["name"]
    rig.start()
    assert dump(rig).folder.name.startswith("loop-2")


def test_a_dump_that_cannot_be_written_is_reported_and_the_loop_goes_on(rig):
    (rig.config.folder / "dumps").touch()
    rig.start()
    assert "dumps will fail" in rig.daemon.stderr
    for below, warns in (rig.config.folder / "dumps", True), (rig.config.folder, False):
        checked = aortc("check", rig.config.folder / "loop.yaml", "--set", f"recorder.dir={below}/a/b")
        assert ("dumps will fail" in checked.stderr) == warns
    error = rig.control.refusal("dump")
    assert error["code"] == "failed"
    assert str(rig.config.folder / "dumps") in error["message"]
    assert rig.telemetry.event(kind="dump_failed")["cause"] == "request"
    step(rig)


def test_a_frame_too_large_for_the_tape_is_a_listed_gap(rig):
    rig.config.update(
        {"sensors.wfs.frame.width": 2100, "sensors.wfs.frame.height": 2100, "recorder.memory_mb": 16}
    )
    rig.start()
    last = [rig.step(np.ones((2100, 2100), np.uint16)) for _ in range(2)][-1]
    rig.control.do("open")
    assert "too little to record frames" in rig.daemon.stderr
    gap = {"after_sequence": last.header.sequence - 2, "missing": 2, "cause": "frame_lost"}
    assert dump(rig).manifest["gaps"] == [gap]


def test_switched_off_it_refuses_by_its_key(rig):
    rig.config["recorder.enabled"] = False
    rig.start()
    assert rig.control.refusal("dump")["key"] == "recorder.enabled"
    result = aortc("record", rig.config.folder / "loop.yaml", "--out", rig.config.folder / "out")
    assert result.returncode == 1
    assert "recorder.enabled" in result.stderr
