"""reload and save."""

import json
import shutil
import signal

import numpy as np
import pytest
import yaml
from astropy.io import fits

from support.config import ACTUATORS, HEIGHT, SLOPES, WIDTH, random_frames
from support.control import controlled_rig
from support.program import eventually, succeeds
from support.reference import Reference, assert_close

rig = pytest.fixture(controlled_rig, name="rig")

FRAMES = random_frames(6)
RANDOM = np.random.default_rng(8)
MATRIX = RANDOM.normal(0, 0.1, (ACTUATORS, SLOPES))


def assert_runs_on_config(rig):
    assert_close(rig.step(FRAMES[0]).values, Reference(rig.config).step(FRAMES[0]))


def await_reloads(rig, count):
    def notices():
        return [notice for notice in rig.daemon.notices if notice in ("RELOADING=1", "READY=1")]

    eventually(lambda: notices() == ["READY=1"] + ["RELOADING=1", "READY=1"] * count, f"{count} reloads")


@pytest.mark.parametrize("by_signal", [False, True], ids=["request", "SIGHUP"])
def test_reload_takes_the_file_and_its_arrays(rig, by_signal):
    generation = rig.start().header.generation
    rig.config.update({"controller.gain": 0.5, "reconstructor.matrix": MATRIX})
    rig.config.write()
    if by_signal:
        rig.daemon.process.send_signal(signal.SIGHUP)
    else:
        assert rig.control.do("reload")["result"] == {"changed": ["controller.gain", "reconstructor.matrix"]}
    event = rig.telemetry.event(kind="parameters", cause="reload")
    assert (event["generation"], event["state"]) == (generation + 1, "closed")
    await_reloads(rig, 1)
    assert_runs_on_config(rig)


def test_reload_discards_live_changes_only_by_force(rig):
    rig.start()
    rig.control.do("set", {"controller.gain": 0.9, "sensors.wfs.dark": 3})
    rig.change({"controller.leak": 0.5})
    rig.config.write()
    error = rig.control.refusal("reload")
    assert error["code"] == "live_changes"
    assert "to controller.gain, sensors.wfs.dark;" in error["message"]  # the file has caught up on the leak
    rig.daemon.process.send_signal(signal.SIGHUP)
    await_reloads(rig, 2)
    assert rig.control.get("controller.gain") == 0.9
    rig.control.do("reload", {"force": True})
    assert_runs_on_config(rig)
    assert rig.control.do("reload")["result"] == {"changed": []}


def test_a_bad_file_changes_nothing(rig):
    rig.start()
    file = rig.config.write()
    good = file.read_text().replace("gain: 0.3", "gain: 0.9")
    cases = [
        (good + "a: [", "invalid", "loop.yaml:"),
        (good.replace("leak: 0.05", "leak: 5"), "invalid", "controller.leak"),
        (good.replace("matrix.fits", "missing.fits"), "invalid", "missing.fits"),
        (good.replace("rate_hz: 200\n", ""), "invalid", "rate_hz"),
        (good.replace("dm.sock", "other.sock"), "needs_restart", "mirrors.dm.sink.zmq"),
        (good.replace("size: 5", "size: 4"), "wrong_state", "open"),
        ("", "invalid", "loop.yaml"),
    ]
    for text, code, said in cases:
        file.write_text(text)
        error = rig.control.refusal("reload", {"force": True})
        assert error["code"] == code and said in error["message"], error
        assert said in rig.telemetry.event(kind="refused", cause="reload")["message"]
    await_reloads(rig, len(cases))
    assert_runs_on_config(rig)


def test_a_saved_configuration_gives_the_commands_that_the_daemon_gave(rig, folder):
    rig.start()
    rig.change(
        {
            "controller.gain": 1 / 3,
            "reconstructor.matrix": MATRIX,
            "sensors.wfs.dark": RANDOM.uniform(0, 30, (HEIGHT, WIDTH)),
            "mirrors.dm.limits.step": RANDOM.uniform(0.005, 0.02, ACTUATORS),
        }
    )
    live = [rig.step(frame).values for frame in FRAMES]
    fits.writeto(folder / "frames.fits", FRAMES)

    by_daemon = rig.control.do("save", {"dir": str(folder / "by-daemon")})["result"]["file"]
    by_client = succeeds("ctl", folder / "loop.yaml", "save", folder / "by-client").strip()
    for saved in (by_daemon, by_client):
        succeeds("check", saved)
        succeeds("process", saved, folder / "frames.fits", "--commands", f"{saved}.fits")
        assert np.array_equal(fits.getdata(f"{saved}.fits"), live)

    result = rig.control.do("save")["result"]
    assert (result["sensors"], result["mirrors"]) == (["wfs"], ["dm"])
    assert np.array_equal(result["values"]["reconstructor.matrix"], MATRIX.astype(np.float32))

    before = {file: file.read_bytes() for file in (folder / "by-daemon").iterdir()}
    rig.change({"controller.gain": 0.1, "reconstructor.matrix": -MATRIX})
    for directory in ("by-daemon", "frames.fits/below"):
        assert directory in rig.control.refusal("save", {"dir": str(folder / directory)})["message"]
    assert before == {file: file.read_bytes() for file in (folder / "by-daemon").iterdir()}


def test_saves_can_share_a_folder_far_from_their_sources(rig, folder):
    tuning = {"made_for": {"cpu": "", "gpu": "", "shape": "", "spin": False}, "settings": {"engine": "cpu"}}
    (folder / "tuning.json").write_text(json.dumps({"format": 1, **tuning}))
    rig.config["tuning"] = "tuning.json"
    rig.start()
    shared = folder / "etc"
    for name, matrix in {"first": MATRIX, "second": -MATRIX}.items():
        rig.change({"reconstructor.matrix": matrix})
        succeeds("ctl", folder / "loop.yaml", "save", folder / name)
        shutil.copytree(folder / name, shared, dirs_exist_ok=True)
        (shared / "config.yaml").rename(shared / f"{name}.yaml")
        shutil.rmtree(folder / name)
    (folder / "tuning.json").unlink()
    for name, matrix in {"first": MATRIX, "second": -MATRIX}.items():
        file = yaml.safe_load((shared / f"{name}.yaml").read_text())["reconstructor"]["matrix"]
        assert file.startswith("rig.")
        assert np.array_equal(fits.getdata(shared / file), np.float32(matrix))
        succeeds("check", shared / f"{name}.yaml")
