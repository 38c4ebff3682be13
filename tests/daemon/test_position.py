"""The daemon moves a mirror only from a known position. The mirror fails a test on any jump."""

import shutil
import struct

import numpy as np
import pytest
from astropy.io import fits

from support.config import ACTUATORS
from support.drivers import STEP, STOCK_QUEUE, Surface, driven_rig
from support.program import aortc, refusal, succeeds
from support.rig import file_stem_of

rig = pytest.fixture(driven_rig, name="rig")
either_driver = pytest.mark.parametrize("reports", [True, False], ids=["reporting", "silent"])
either_ending = pytest.mark.parametrize("ending", ["stop", "kill"])


def kill_once_recorded(rig):
    """A command is recorded just after it has left, and confirmed a little later."""
    rig.raise_mirror(1)
    rig.order("open")
    rig.raise_mirror(2)
    rig.daemon.kill()


@either_driver
@either_ending
@pytest.mark.parametrize("unread", [100, STOCK_QUEUE + 100])
def test_a_driver_that_pauses_while_the_daemon_restarts(rig, links, reports, ending, unread):
    rig.config["safety.slow_mirror_s"] = "none"
    rig.begin(reports)
    rig.raise_mirror(10)
    rig.feed(unread)
    getattr(rig.daemon, ending)()
    rig.start_daemon()
    if not reports and unread > STOCK_QUEUE:
        assert rig.position() == "unknown"
    rig.recover()


@either_driver
@pytest.mark.parametrize("at_rest", [False, True], ids=["moving", "at-rest"])
def test_a_driver_that_hangs_and_is_restarted(rig, links, reports, at_rest):
    rig.begin(reports)
    rig.raise_mirror(10)
    rig.feed(200)
    if at_rest:
        rig.control.ask("open")
        rig.feed(200)
    rig.driver.close()
    rig.control.await_status(attached=False)
    assert rig.position() == "unknown"
    assert "--from SHAPE" in rig.telemetry.event(kind="position_unknown", source="dm")["message"]
    rig.add_driver(reports)
    assert rig.position() == ("known" if reports else "unknown")
    rig.recover()


def test_a_crash_and_then_a_second_mirror(rig, links):
    rig.begin(reports=True)
    rig.raise_mirror(100)
    kill_once_recorded(rig)
    rig.driver.close()  # so that only the record can tell
    rig.config.add("mirrors.tt", like="mirrors.dm")
    rig.config["reconstructor.matrix"] = np.vstack([np.eye(ACTUATORS)] * 2)
    rig.start_daemon()
    rig.connect(False, "mirrors.tt.sink", Surface())
    assert rig.position() == "known"
    rig.add_driver(reports=False)
    assert not rig.settle().any()
    assert rig.control.status()["cause"] == "unclean_exit"


@either_driver
def test_a_crash_and_then_a_reboot(rig, links, reports):
    rig.begin(reports)
    rig.raise_mirror(100)
    kill_once_recorded(rig)
    rig.lose_records()
    rig.start_daemon()
    assert rig.position() == "unknown"
    assert rig.work_until(attached=True)["cause"] == "unclean_exit"
    if not reports:
        assert "last" in rig.control.refusal("flatten", {"from": "last"})["message"]
    rig.recover()


@pytest.mark.parametrize("lost", ["nothing", "records", "marks"])
def test_park_is_edited_after_a_clean_exit(rig, links, lost):
    rig.config["mirrors.dm.park"] = 0.125
    rig.surface = Surface(0.125)
    rig.begin(reports=False)
    rig.settle()
    rig.stop()
    if lost == "records":
        rig.lose_records()
    if lost == "marks":
        shutil.rmtree(rig.marks)
    rig.config["mirrors.dm.park"] = -0.125
    rig.start_daemon()
    assert not rig.settle().any()
    assert rig.control.status()["state"] == "closed"


def test_park_counts_until_something_has_been_sent(rig):
    rig.start_daemon().stop()
    rig.config["mirrors.dm.park"] = 0.125
    rig.surface = Surface(0.125)
    rig.begin(reports=False)
    assert not rig.settle().any()


@either_ending
def test_a_mirror_outside_new_limits_ramps_straight_inside_them(rig, links, ending):
    rig.config["mirrors.dm.park"] = [0.125, 0, 0, 0, 0]
    rig.surface = Surface(rig.config["mirrors.dm.park"])
    rig.begin(reports=ending == "kill")
    rig.settle()
    rig.raise_mirror(100)
    rig.stop() if ending == "stop" else kill_once_recorded(rig)
    rig.config.remove("mirrors.dm.park")
    rig.config["mirrors.dm.limits.max"] = 1 / 64
    rig.start_daemon()
    rig.work_until(attached=True)
    assert rig.order("close")["ok"]
    # Frames that push outward must not keep it there.
    seen = [rig.driver.answer(rig.camera.send(rig.rising_frame()))[0]]
    while seen[-1] > 1 / 64:
        seen.append(rig.driver.answer(rig.camera.send(rig.rising_frame()))[0])
    assert seen == sorted(seen, reverse=True)
    rig.raise_mirror(50)
    assert rig.surface.position.max() == 1 / 64


def test_drive_counts_that_are_rescaled_between_runs_do_not_jump(rig):
    rig.config.update({"mirrors.dm.offset": 0.125, "mirrors.dm.limits.step": 2 * STEP})
    rig.config["mirrors.dm.counts"] = {"dtype": "int16", "scale": 1024}
    rig.surface = Surface(128)
    rig.surface.step = 4
    rig.begin(reports=False)
    rig.settle()
    rig.stop()
    rig.config["mirrors.dm.counts"] = {"dtype": "int16", "scale": 2048}
    rig.start_daemon()
    assert rig.settle().tolist() == [256] * ACTUATORS


def test_a_damaged_record_makes_the_position_unknown(rig):
    rig.begin(reports=False)
    rig.raise_mirror(20)
    kill_once_recorded(rig)
    next(rig.records.glob("*.command")).write_bytes(b"damaged")
    rig.start_daemon().wait_log("is damaged")
    assert rig.position() == "unknown"
    rig.recover()


@pytest.mark.parametrize("spelling", ["ipc://dm.sock", "ipc://link/dm.sock"])
def test_two_daemons_with_different_folders_cannot_both_drive_a_mirror(rig, links, spelling):
    rig.config["mirrors.dm.sink.bind"] = False
    rig.begin(reports=False)
    folder = rig.config.folder
    (folder / "link").symlink_to(folder)
    changes = ["control=null", "telemetry=null", f"state_dir={folder}"]
    rig.config["mirrors.dm.sink.zmq"] = spelling
    arguments = ["run", rig.config.write("other.yaml"), *(f"--set={change}" for change in changes)]
    assert "a running daemon" in refusal(*arguments, env={"XDG_STATE_HOME": str(rig.marks / "other")})
    rig.raise_mirror(3)


def test_a_daemon_with_other_folders_knows_that_one_crashed(rig):
    rig.begin(reports=False)
    rig.raise_mirror(20)
    kill_once_recorded(rig)
    rig.config["state_dir"] = str(rig.config.folder)
    rig.start_daemon({"XDG_STATE_HOME": str(rig.marks / "other")})
    assert rig.position() == "unknown"
    rig.recover()
    rig.stop()
    rig.config["state_dir"] = str(rig.records)
    rig.start_daemon()
    assert rig.position() == "unknown"  # its own record is older than the other daemon's run
    rig.recover()


def test_a_stream_that_holds_a_shape_is_ramped_from_it(rig):
    rig.use("mirrors.dm.sink", "dm", wait_for_driver=False)
    rig.config["mirrors.dm.park"] = -0.5
    stream = rig.make("dm", (1, ACTUATORS), "float32", CBsize=4096)
    stream.write(np.full(ACTUATORS, 0.125))
    rig.start_daemon()
    rig.control.await_status(attached=True, settled=True, state="closed")
    written = stream.part("history", "f4", stream["cnt0"] * ACTUATORS).reshape(-1, ACTUATORS)[1:]
    assert (written[0, 0], written[-1, 0]) == (0.125, 0)
    assert np.abs(np.diff(written, axis=0)).max() <= STEP


@pytest.mark.parametrize("shape", ["last", "park", "0.0625", "file", "arrays"])
def test_ctl_says_where_the_mirror_is(rig, shape):
    rig.config["mirrors.dm.park"] = 0.03125
    rig.surface = Surface(0.03125)
    rig.begin(reports=False)
    rig.settle()
    rig.raise_mirror(20)
    rig.driver.close()
    rig.control.await_status(attached=False)
    if shape == "file":
        rig.surface.position = np.arange(ACTUATORS) / 64
        shape = rig.config.folder / "shape.fits"
        fits.writeto(shape, rig.surface.position)
    elif shape == "arrays":
        rig.surface.position = np.arange(ACTUATORS) / 64
        shape = rig.config.folder / "shapes.npz"
        np.savez(shape, dark=np.ones((3, 4)), shape=rig.surface.position, gains=np.ones(ACTUATORS + 1))
    elif shape != "last":
        rig.surface.position[:] = 0.03125 if shape == "park" else float(shape)
    rig.add_driver(reports=False)
    file = rig.config.write()
    assert "--from SHAPE" in aortc("ctl", file, "close").stderr
    for wrong in (np.zeros(3), 1e30):
        assert rig.control.refusal("close", {"from": wrong})["key"] == "from"
    succeeds("ctl", file, "close", "--from", shape)
    rig.raise_mirror(3)
    assert rig.control.status()["state"] == "closed"
    assert rig.control.refusal("close", {"from": "park"})["code"] == "wrong_state"


def add_offload(rig, reports=False):
    offload = {"from": "dm", "to.zmq": "ipc://tcs.sock", "gain": 1, "interval_s": 0.001, "limits.step": STEP}
    offload |= {"matrix": np.eye(ACTUATORS), "to.direct": rig.config["mirrors.dm.sink.direct"]}
    rig.config.update({f"offloads.tcs.{key}": value for key, value in offload.items()})
    rig.start_daemon()
    rig.add_telemetry()
    return rig.connect(reports, "offloads.tcs.to", Surface())


def move_offload(rig, peer, steps):
    for _ in range(steps):
        rig.raise_mirror(1)
        peer.answer(rig.camera.counter)


@either_driver
def test_an_absolute_offload_goes_on_from_where_it_was(rig, links, reports):
    peer = add_offload(rig, reports)
    rig.add_driver(reports=True)
    rig.work_until(state="closed")
    move_offload(rig, peer, 100)
    rig.stop()
    rig.lose_records()
    rig.start_daemon()

    def is_ready():
        peer.take()
        status = rig.control.status()
        offload = status["offloads"]["tcs"]
        return status["state"] == "closed" and offload["attached"]

    rig.driver.until(is_ready, "the loop to close")
    assert rig.position("tcs") == ("known" if reports else "unknown")
    if not reports:
        rig.control.do("close", {"mirrors": ["tcs"], "from": "last"})
    move_offload(rig, peer, 5)
    assert peer.surface.position.min() > 100 * STEP


def test_an_offload_of_unknown_position_is_suspended(rig, links):
    peer = add_offload(rig)
    rig.add_driver(reports=True)
    rig.work_until(state="closed")
    move_offload(rig, peer, 20)
    rig.raise_mirror(20)
    peer.close()
    assert rig.telemetry.event(kind="position_unknown", source="tcs")["severity"] == "warning"
    peer = rig.connect(False, "offloads.tcs.to", peer.surface)
    rig.telemetry.event(kind="offload_attached")
    rig.raise_mirror(5)
    assert (rig.control.status()["state"], peer.take(20)) == ("closed", False)
    rig.control.do("close", {"mirrors": ["tcs"], "from": peer.surface.position})
    move_offload(rig, peer, 5)
    assert peer.surface.position.tolist() == [25 * STEP] * ACTUATORS


def test_the_step_defaults_to_a_tenth_of_the_stroke(rig, links):
    rig.config.remove("mirrors.dm.limits.step")
    rig.config.update({"mirrors.dm.limits.max": [3, 3, 3, 8, -2], "mirrors.dm.offset": [0, 0, 0, 0, -2]})
    rig.surface = Surface(rig.config["mirrors.dm.offset"])
    rig.surface.step = np.inf
    rig.begin(reports=True)
    huge = np.full(ACTUATORS, -1000, np.float32)
    assert rig.driver.answer(rig.camera.send(huge)).tolist() == [0.5, 0.5, 0.5, 1, -2]
    rig.control.do("set", {"mirrors.dm.limits.step": "none"})
    assert rig.control.get("mirrors.dm.limits.step") == "none"
    assert rig.driver.answer(rig.camera.send(huge)).tolist() == [3, 3, 3, 8, -2]


@pytest.mark.parametrize(("ending", "cause"), [(0, "unclean_exit"), (1, "earlier_fault"), (2, "start")])
def test_the_record_of_release_0_2_is_migrated(rig, ending, cause):
    stem = file_stem_of(f"{rig.config.endpoint('mirrors.dm.sink')} {ACTUATORS} ")
    old = rig.records / f"{stem}.command"
    shape = np.arange(ACTUATORS, dtype="<f4") / 32
    old.write_bytes(struct.pack("<II", 2, ending) + (-shape).tobytes() + shape.tobytes())
    rig.surface = Surface(shape)
    rig.begin(reports=False)
    assert not rig.settle().any()
    assert rig.control.status()["cause"] == cause
    assert not old.exists()
