"""Live changes across a restart."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support.config import ACTUATORS, HEIGHT, SLOPES, WIDTH, random_frames
from support.control import ControlledRig
from support.program import PROGRAM, eventually, launched, refusal, succeeds
from support.reference import Reference, assert_close
from support.stalling_disk import StallingDisk

FRAMES = random_frames(3)
RANDOM = np.random.default_rng(8)
MATRIX = RANDOM.normal(0, 0.1, (ACTUATORS, SLOPES)).astype(np.float32)
CHANGES = {
    "controller.gain": 1 / 3,
    "controller.leak": None,
    "mirrors.dm.limits.max": [0.5, 0.6, 0.7, 0.4, 0.3],
    "mirrors.dm.remove_piston": True,
    "reconstructor.matrix": MATRIX,
    "safety.frozen_frames": "none",
    "sensors.wfs.dark": RANDOM.uniform(0, 30, (HEIGHT, WIDTH)),
}


class StoringRig(ControlledRig):
    """Its daemons have a state folder of their own."""

    def start_daemon(self, env=None):
        return super().start_daemon({"STATE_DIRECTORY": str(self.config.folder / "state")} | (env or {}))

    def run_again(self):
        """Returns the event that tells what became of the changes, if there is one."""
        self.restart()
        self.control = self.add_control()
        events = [event for event in self.control.status()["events"] if event["kind"].startswith("changes_")]
        assert len(events) <= 1
        return events[0] if events else None

    def stored(self, pattern):
        return sorted(self.config.folder.glob(f"state/live-changes/*/{pattern}"))

    def values(self):
        saved = self.control.do("save")["result"]["values"]
        return {key: np.asarray(value).tolist() for key, value in saved.items()}

    def unsaved(self):
        return self.control.status()["unsaved"]


@pytest.fixture
def rig(config):
    with StoringRig(config) as rig:
        yield rig


def apply_as_told(event):
    command = event["message"].partition("to apply them, run: ")[2].replace(" aortc ", f" {PROGRAM} ")
    subprocess.run(command, shell=True, check=True)


def assert_set_aside(rig, event, cause):
    assert (event["kind"], event["severity"], event["cause"]) == ("changes_set_aside", "warning", cause)
    assert str(rig.stored("set-aside-*")[-1]) in event["message"]
    rig.daemon.wait_log(event["message"])
    assert rig.unsaved() == []
    rig.step(FRAMES[0])
    assert rig.control.status()["state"] != "closed"


def test_status_lists_what_differs_from_the_file(rig):
    rig.start()
    assert rig.unsaved() == [] and rig.stored("*") == []
    rig.control.do("set", {"controller.gain": 0.5, "controller.leak": None})
    rig.control.do("set", {"safety.min_lit": 0.125, "controller.gain": 0.3, "lease_s": 600})
    rig.control.refusal("set", {"mirrors.dm.limits.max": 0.1, "reconstructor.matrix": MATRIX})
    rig.control.do("save", {"dir": str(rig.config.folder / "copy")})
    assert rig.unsaved() == ["controller.gain", "controller.leak"]
    assert [file.name for file in rig.stored("kept/*")] == ["changes.json"]
    rig.control.do("set", {"controller.leak": 0.05})
    assert rig.unsaved() == ["controller.gain"]
    rig.control.do("reload", {"force": True})
    assert rig.unsaved() == []
    rig.daemon.kill()
    assert rig.run_again() is None
    assert rig.control.get("controller.gain") == 0.3


def test_a_matrix_that_is_set_back_to_the_files_is_saved(rig):
    rig.start()
    own = np.array(rig.control.get("reconstructor.matrix"), np.float32)
    for matrix, unsaved in [(MATRIX, True), (own, False), (None, True), (own, False)]:
        rig.control.do("open")
        rig.control.do("set", {"reconstructor.matrix": matrix})
        assert rig.unsaved() == ["reconstructor.matrix"] * unsaved
        assert len(rig.stored("kept/changes.json")) == unsaved
    rig.control.do("reload")


def test_a_kill_loses_no_change_and_keeps_no_lease(rig):
    rig.start()
    rig.control.do("set", {"safety.min_lit": 0.125, "lease_s": 600})
    rig.control.do("set", CHANGES)
    rig.control.do("set", {"controller.gain": 0.9, "reconstructor.matrix": -MATRIX, "lease_s": 600})
    rig.control.do("set", {"safety.ramp_s": 0.05})
    values, keys = rig.values(), sorted([*CHANGES, "safety.ramp_s"])
    for _ in range(2):
        rig.daemon.kill()
        event = rig.run_again()
        assert (event["kind"], event["cause"]) == ("changes_resumed", "unclean_exit")
        assert rig.values() == values
        assert rig.control.get("controller.gain") == 1 / 3
        assert rig.unsaved() == keys
    assert rig.control.refusal("reload")["code"] == "live_changes"


def test_a_plain_set_of_a_leased_key_ends_the_lease(rig):
    rig.start()
    rig.control.do("set", {"controller.gain": 0.875, "lease_s": 600})
    rig.control.do("set", {"controller.gain": 0.75})
    rig.control.do("set", {"safety.ramp_s": 0.05})
    rig.daemon.kill()
    rig.run_again()
    assert rig.control.get("controller.gain") == 0.75


def test_after_a_crash_the_mirror_stays_within_a_narrowed_limit(rig):
    rig.config.update({"mirrors.dm.offset": 0, "controller.leak": 0, "safety.max_saturated": 1})
    rig.start({"AORTC_DRILL": "crash:0"})
    rig.control.do("set", {"mirrors.dm.limits.min": -0.0625, "mirrors.dm.limits.max": 0.0625})
    rig.camera.send(FRAMES[0])
    rig.await_exit(1)
    assert rig.run_again()["kind"] == "changes_resumed"
    rig.control.do("close")
    assert max(np.abs(rig.step(FRAMES[count % 2]).values).max() for count in range(30)) == 0.0625


def test_a_new_shape_is_resumed(rig):
    rig.config["start"] = "open"
    rig.start()
    boxes = np.array([[1, 2, 5, 5], [8, 2, 4, 4]])
    table = rig.config.folder / "boxes.csv"
    table.write_text("x0,y0,width,height\n" + "".join(",".join(map(str, box)) + "\n" for box in boxes))
    file = rig.config.folder / "loop.yaml"
    succeeds("ctl", file, "set", f"sensors.wfs.subapertures={table}", "reconstructor.matrix=null")
    values = rig.values()
    rig.daemon.kill()
    assert rig.run_again()["kind"] == "changes_resumed"
    assert rig.values() == values
    rig.stop()
    apply_as_told(rig.run_again())
    assert rig.values() == values


def test_a_stop_sets_them_aside_and_the_loop_stays_open_once(rig):
    rig.start()
    from_file = rig.values()
    rig.control.do("set", CHANGES)
    changed = rig.values()
    rig.stop()
    event = rig.run_again()
    assert_set_aside(rig, event, "clean_exit")
    assert ", ".join(sorted(CHANGES)) in event["message"]
    assert rig.control.status()["state"] == "open"
    assert rig.values() == from_file
    assert rig.control.do("reload")["result"] == {"changed": []}

    apply_as_told(event)
    assert rig.values() == changed
    rig.control.do("reload", {"force": True})
    rig.stop()
    assert rig.run_again() is None
    rig.control.await_status(state="closed")
    assert_close(rig.step(FRAMES[0]).values, Reference(rig.config).step(FRAMES[0]))


@pytest.mark.parametrize(
    "edit",
    [{"controller.leak": 0.1}, {"reconstructor.matrix": MATRIX}, {"name": "other"}],
    ids=lambda edit: next(iter(edit)),
)
def test_they_are_not_resumed_on_a_changed_configuration(rig, edit):
    rig.start()
    rig.control.do("set", {"controller.gain": 0.5})
    rig.daemon.kill()
    rig.config.update(edit)
    assert_set_aside(rig, rig.run_again(), "file_changed")
    assert rig.control.get("controller.gain") == 0.3
    assert rig.stored("set-aside-*/changes.txt")[0].read_text() == "controller.gain=0.5\n"


def test_a_change_after_a_reload_belongs_to_the_new_file(rig):
    rig.start()
    rig.config["controller.leak"] = 0.1
    rig.config.write()
    rig.control.do("reload")
    rig.control.do("set", {"controller.gain": 0.5})
    rig.daemon.kill()
    assert rig.run_again()["kind"] == "changes_resumed"
    assert rig.unsaved() == ["controller.gain"]


def test_changes_that_were_put_into_the_file_make_a_normal_start(rig):
    rig.start()
    rig.change({"controller.gain": 0.5, "reconstructor.matrix": MATRIX})
    rig.stop()
    assert rig.run_again() is None
    rig.control.await_status(state="closed", unsaved=[])
    assert rig.stored("kept/*") == rig.stored("set-aside-*") == []


def alter(file, old, new):
    assert old in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(old, new))


@pytest.mark.parametrize(
    ("pattern", "damage", "said"),
    [
        ("changes.json", lambda file: file.write_bytes(b""), "truncated or damaged"),
        ("changes.json", lambda file: alter(file, b":0.5", b":0.9"), "other values"),
        ("changes.json", lambda file: alter(file, b'"format":1', b'"format":2'), "found format"),
        ("*.fits", Path.unlink, "No such file"),
        (
            "*.fits",
            lambda file: alter(file, MATRIX[0].astype(">f4").tobytes(), bytes(4 * SLOPES)),
            "other values",
        ),
    ],
    ids=["empty", "edited", "later format", "lost array", "altered array"],
)
def test_a_damaged_store_is_set_aside(rig, pattern, damage, said):
    rig.start()
    rig.control.do("set", {"controller.gain": 0.5, "reconstructor.matrix": MATRIX})
    rig.daemon.kill()
    damage(*rig.stored(f"kept/{pattern}"))
    event = rig.run_again()
    assert_set_aside(rig, event, "damaged")
    assert said in event["message"]
    assert rig.control.get("controller.gain") == 0.3


def test_changes_that_worked_only_beside_a_lease_are_set_aside(rig):
    rig.start()
    rig.control.do("set", {"mirrors.dm.limits.max": 0.9, "lease_s": 600})
    rig.control.do("set", {"mirrors.dm.park": 0.85})
    rig.daemon.kill()
    assert_set_aside(rig, rig.run_again(), "refused")


def test_a_start_that_fails_leaves_them_for_the_next(rig):
    rig.start()
    rig.control.do("set", {"controller.gain": 0.5})
    rig.stop()
    env = {"STATE_DIRECTORY": str(rig.config.folder / "state")}
    succeeds("check", rig.config.write(), env=env)
    refusal("run", rig.config.write(), "--set", "control.zmq=ipc:///no/such/folder/control.sock", env=env)
    assert_set_aside(rig, rig.run_again(), "clean_exit")


def test_the_reply_waits_for_the_disk_but_the_loop_does_not(rig, folder):
    disk = StallingDisk(folder, after_syncs=0)
    rig.start(disk.env)
    asker = rig.add_control()
    asker.send("set", {"controller.gain": 0.5})
    disk.wait_stalled()
    rig.step(FRAMES[0])
    rig.control.do("open")
    assert not asker.socket.poll(0)
    disk.release()
    assert asker.receive()["ok"]
    assert json.loads(rig.stored("kept/changes.json")[0].read_text())["changes"] == {"controller.gain": 0.5}


def test_an_array_is_written_once_and_removed_when_it_is_replaced(rig):
    rig.start()
    rig.control.do("set", {"reconstructor.matrix": MATRIX})
    (first,) = rig.stored("kept/*.fits")
    written = first.stat()
    rig.control.do("set", {"controller.gain": 0.5, "reconstructor.matrix": MATRIX})
    rig.daemon.kill()
    rig.run_again()
    rig.control.do("set", {"controller.gain": 0.6})
    assert (first.stat().st_ino, first.stat().st_mtime_ns) == (written.st_ino, written.st_mtime_ns)
    rig.control.do("set", {"reconstructor.matrix": -MATRIX})
    (second,) = rig.stored("kept/*.fits")
    assert second != first


def test_a_change_that_cannot_be_kept_is_refused_whole(rig, folder):
    rig.start()
    rig.control.do("set", {"reconstructor.matrix": MATRIX})
    store = folder / "state" / "live-changes"
    shutil.rmtree(store)
    store.touch()
    error = rig.control.refusal("set", {"controller.gain": 0.5})
    assert error["code"] == "failed" and str(store) in error["message"]
    rig.control.do("set", {"controller.leak": 0.5, "lease_s": 600})
    store.unlink()
    rig.control.do("set", {"controller.gain": 0.6})
    rig.daemon.kill()
    rig.run_again()
    assert rig.unsaved() == ["controller.gain", "reconstructor.matrix"]


def test_only_the_last_ten_that_were_set_aside_stay(rig):
    rig.config["safety.ramp_s"] = 0.01
    rig.start()
    for count in range(1, 13):
        rig.control.do("set", {"controller.gain": count / 16})
        rig.stop()
        rig.run_again()
    texts = [file.read_text() for file in rig.stored("set-aside-*/changes.txt")]
    assert texts == [f"controller.gain={count / 16}\n" for count in range(3, 13)]


def run_briefly(folder, file, overrides, *operation):
    """Kills the daemon after one `ctl`. Returns what that printed."""
    sets = [f"--set={override}" for override in overrides]
    with launched("run", file, *sets, cwd=folder) as daemon:
        eventually(lambda: re.search("ready|error|^$", daemon.stderr.readline()), "the start")
        return succeeds("ctl", file, *operation).strip()


def test_each_file_and_each_loop_has_its_own(rig, folder):
    first, second = rig.config.write(), rig.config.write("second.yaml")
    loops = [(first, []), (second, []), (first, ["name=b"]), (first, ["mirrors.dm.sink.zmq=ipc://b.sock"])]
    for place, (file, overrides) in enumerate(loops):
        run_briefly(folder, file, overrides, "set", f"controller.gain=0.{place + 5}")
    gains = [run_briefly(folder, file, overrides, "get", "controller.gain") for file, overrides in loops]
    assert gains == ["0.5", "0.6", "0.7", "0.8"]
    status = run_briefly(folder, first, ["controller.leak=0.1"], "status", "--json")
    assert ("changes_set_aside", "file_changed") in [
        (event["kind"], event["cause"]) for event in json.loads(status)["result"]["events"]
    ]


def test_the_folders_of_files_that_are_gone_do_not_pile_up(rig, folder):
    rig.start()
    rig.control.do("set", {"controller.gain": 0.5})
    rig.daemon.kill()
    (own,) = [link.parent for link in rig.stored("config")]
    for age in range(12):
        orphan = shutil.copytree(own, own.with_name(f"gone{age:02}"), symlinks=True)
        (orphan / "config").unlink()
        (orphan / "config").symlink_to(folder / "gone.yaml")
        os.utime(orphan, (1000 - age, 1000 - age))
    assert rig.run_again()["kind"] == "changes_resumed"
    assert [kept.parent.name for kept in rig.stored("kept")] == [f"gone{age:02}" for age in range(10)] + [
        own.name
    ]
