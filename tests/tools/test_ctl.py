"""aortc ctl."""

import json
import subprocess

import numpy as np
import pytest
from astropy.io import fits

from support.alarms import lose_position
from support.config import ACTUATORS, OFFSET, SLOPES, random_frames
from support.control import controlled_rig
from support.program import PATIENCE_S, PROGRAM, aortc, refusal, succeeds
from support.ramps import displace
from support.reference import Reference, assert_close

rig = pytest.fixture(controlled_rig, name="rig")

FRAME = random_frames(1)[0]
MATRIX = np.random.default_rng(2).normal(0, 0.1, (ACTUATORS, SLOPES)).astype(np.float32)


@pytest.fixture
def ctl(rig, folder, monkeypatch):
    """The start of a command line, for a running daemon, in a folder that is not the daemon's."""
    rig.start()
    (folder / "desk").mkdir()
    monkeypatch.chdir(folder / "desk")
    return ("ctl", "../loop.yaml")


def test_orders_and_status(rig, ctl):
    displace(rig)
    lines = succeeds(*ctl, "status").splitlines()
    assert lines[0].startswith("rig: closed (start), engine cpu, generation ")
    assert lines[1].startswith("processed 10  skipped 0  lost 0  rejected 0  late ")
    assert lines[-1].endswith("info: closed: as configured for the start")
    for op, state in dict(pause="hold", resume="closed", open="open", close="closed", flatten="open").items():
        assert succeeds(*ctl, op, "dm") == f"{state}\n"
        assert rig.control.status()["state"] == state
    assert rig.is_at(OFFSET)
    reply = json.loads(succeeds("ctl", rig.config.endpoint("control"), "status", "--json"))
    assert reply["ok"] and reply["result"]["frames"]["processed"] == 10
    assert succeeds("ctl", "ipc://../control.sock", "get", "name") == "rig\n"


def troubles(*ctl):
    result = aortc(*ctl, "status", "--check")
    assert (result.returncode, result.stdout[:5]) == (1, "rig: ")
    return result.stderr.strip().partition("not healthy: ")[2].split("; ")


def test_check_passes_only_a_loop_that_is_correcting(rig, ctl):
    assert troubles(*ctl) == ["no frame has been processed"]
    rig.change({"rate_hz": 0.1})  # so slow that the test ends before the frame rate is measured
    rig.step(FRAME)
    rig.change({"controller.gain": 0.125})
    assert "unsaved: controller.gain" in succeeds(*ctl, "status", "--check")
    for op, state in (("pause", "hold"), ("open", "open")):
        rig.control.do(op)
        assert troubles(*ctl) == [f"the loop is {state} (request)"]
    assert "--check only with status" in refusal(*ctl, "close", "--check")


def test_check_names_a_mirror_that_is_open_beside_a_closed_one(rig):
    rig.config.add("mirrors.second", like="mirrors.dm")
    rig.config["reconstructor.matrix"] = np.vstack([MATRIX, MATRIX])
    rig.config["rate_hz"] = 0.1
    rig.start()
    rig.step(FRAME)
    rig.control.do("open", {"mirrors": ["second"]})
    assert troubles("ctl", rig.config.write()) == ["second is open"]


def test_check_names_a_lost_mirror(rig):
    lose_position(rig)
    found = troubles("ctl", rig.config.write())
    assert found[0].startswith("position of dm unknown")
    assert "dm has no driver" in found


def test_set_reads_files_from_the_working_folder(rig, ctl, folder):
    fits.writeto("new matrix.fits", MATRIX)
    (folder / "reconstructor.matrix.fits").unlink()  # the configuration's own files are not needed
    generation = rig.control.status()["generation"] + 1
    printed = succeeds(*ctl, "set", "reconstructor.matrix=new matrix.fits", "controller.gain=-0.25")
    assert printed == f"generation {generation}: changed controller.gain, reconstructor.matrix\n"
    rig.config.update({"reconstructor.matrix": MATRIX, "controller.gain": -0.25})
    assert_close(rig.step(FRAME).values, Reference(rig.config).step(FRAME))

    succeeds(*ctl, "set", "mirrors.dm.park=[0, 0.5, 0, 0, 0]", "controller.leak=null")
    assert list(rig.control.get("mirrors.dm.park")) == [0, 0.5, 0, 0, 0]
    assert rig.control.get("controller.leak") == 0


def test_boxes_go_in_and_out_as_a_table(rig, ctl, folder):
    table = "x0,y0,width,height\n0,0,4,4\n"
    (folder / "desk" / "boxes.csv").write_text(table)
    succeeds(*ctl, "open")
    succeeds(*ctl, "set", "sensors.wfs.subapertures=boxes.csv", "reconstructor.matrix=null")
    succeeds(*ctl, "get", "sensors.wfs.subapertures", "--out", "out.csv")
    assert (folder / "desk" / "out.csv").read_text().partition("# written by")[0] == table
    succeeds(*ctl, "get", "sensors.wfs.subapertures", "--out", "out.csv")
    succeeds("check", succeeds(*ctl, "save", "saved").strip())
    succeeds(*ctl, "set", "sensors.wfs.subapertures={grid: [2, 1], pitch: 5, size: 4}")
    assert rig.control.get("sensors.wfs.subapertures.grid") == [2, 1]


def test_get(rig, ctl):
    matrix = rig.config["reconstructor.matrix"].astype(np.float32)
    assert succeeds(*ctl, "get", "controller.gain") == "0.3\n"
    assert succeeds(*ctl, "get", "sensors.wfs.frame.width") == "20\n"
    assert succeeds(*ctl, "get", "sensors.wfs.subapertures.grid") == "[3,2]\n"
    assert "controller.leak: 0.05\n" in succeeds(*ctl, "get", "controller")
    assert json.loads(succeeds(*ctl, "get", "mirrors.dm.offset")) == OFFSET
    assert "(5, 12)" in succeeds(*ctl, "get", "reconstructor.matrix")
    reply = json.loads(succeeds(*ctl, "get", "reconstructor.matrix", "--json"))
    assert np.array_equal(reply["result"]["reconstructor.matrix"], matrix)
    succeeds(*ctl, "get", "reconstructor.matrix", "--out", "out.fits")
    assert np.array_equal(fits.getdata("out.fits"), matrix)
    assert "--out" in refusal(*ctl, "get", "controller.gain", "--out", "gain.fits")


def test_leases_conditions_and_reload(rig, ctl):
    for lease in (["--lease", "0.01"], ["lease_s=0.01"]):
        succeeds(*ctl, "set", "controller.gain=0.9", *lease)
        rig.telemetry.event(cause="lease_expired")
    status = rig.control.status()
    conditions = ("--if-run", str(status["run"]), "--if-generation", str(status["generation"]))
    succeeds(*ctl, "set", "controller.gain=0.8", *conditions)
    assert "if_generation" in refusal(*ctl, "set", "controller.gain=0.7", *conditions, status=1)
    assert "controller.gain" in refusal(*ctl, "reload", status=1)
    assert succeeds(*ctl, "reload", "--force").endswith("changed controller.gain\n")


def test_exit_statuses(rig, ctl):
    generation = rig.control.status()["generation"]
    for *arguments, said in [
        ("explode", "explode"),
        ("get", "KEY"),
        ("get", "controller.gian", "controller.gain"),
        ("set", "KEY=VALUE"),
        ("set", "controller.gain", "KEY=VALUE"),
        ("set", "controller.gain=", "controller.gain"),
        ("set", "controller.gain=1", "controller.gain=2", "twice"),
        ("set", "controller.gain=1", "controller.gain=null", "twice"),
        ("set", "controller.gain=1", "--lease", "-1", "lease"),
        ("set", "controller.gain=1", "--if-generation", "x", "if_generation"),
        ("set", "controller.leak=2", "controller.leak"),
        ("set", "reconstructor.matrix=missing.fits", "missing.fits"),
        ("set", "engine=auto", "restart"),
        ("close", "tt", "dm"),
        ("open", "--force", "--force"),
        ("status", "now", "no further"),
        ("save", "DIR"),
    ]:
        assert said in refusal(*ctl, *arguments), arguments
    assert rig.control.status()["generation"] == generation
    succeeds(*ctl, "open")
    assert "open" in refusal(*ctl, "pause", status=1)
    result = aortc(*ctl, "pause", "--json")
    assert (result.returncode, json.loads(result.stdout)["error"]["code"]) == (1, "wrong_state")


def test_no_daemon(config):
    assert "control.zmq" in refusal("ctl", config.write(), "status")
    config["control.zmq"] = "ipc://control.sock"
    assert config.endpoint("control") in refusal(
        "ctl", config.write(), "status", "--timeout", "0.1", status=1
    )


def test_no_reply(rig, ctl):
    rig.control.do("set", {"safety.ramp_s": 100})
    displace(rig)
    assert "may still take effect" in refusal(*ctl, "set", "mirrors.dm.offset=0", "--timeout", "1", status=1)
    with subprocess.Popen([PROGRAM, *ctl, "flatten"], stderr=subprocess.PIPE, text=True) as client:
        rig.control.await_status(state="open")
        rig.daemon.kill()
        assert "hung up" in client.communicate(timeout=PATIENCE_S)[1]
    assert client.returncode == 1


def test_a_slip_elsewhere_in_the_file_does_not_keep_the_loop_closed(rig, ctl, folder):
    file = folder / "loop.yaml"
    file.write_text(file.read_text().replace("gain:", "gian:"))
    assert succeeds(*ctl, "open") == "open\n"
