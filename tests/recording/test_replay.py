"""`aortc replay`."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import zmq
from astropy.io import fits

from aortc import open_recording
from support.aot import exported
from support.config import ACTUATORS, SLOPES
from support.control import controlled_rig
from support.night import FRAMES, record_night, step
from support.peers import Peer
from support.program import aortc, refusal, succeeds
from support.recordings import Recorded, recorder

rig = pytest.fixture(controlled_rig, name="rig")

FORMAT_1 = Path(__file__).parent / "format-1"
EXACT = "it matches bit for bit"


@pytest.fixture
def kept(folder):
    return Recorded(shutil.copytree(FORMAT_1, folder / "kept"))


def alter(file, index, by):
    with fits.open(file, mode="update") as opened:
        opened[0].data[index] += by


def test_a_night_replays_bit_for_bit_and_one_changed_pixel_shows(rig, engine):
    night = record_night(rig)
    rig.daemon.stop()  # it would share the GPU
    kinds = set(night.column("events", "KIND"))
    assert kinds == {"parameters", "revert", "state", "abandon", "command", "close", "release"}
    assert np.diff(night.column("frames", "FRAME")).max() > 1
    assert EXACT in succeeds("replay", night.folder)
    if engine != "cpu":
        assert "it matches" in succeeds("replay", night.folder, "--engine", "cpu")

    row = night.frames - 4
    alter(night.folder / "000001" / "pixels.wfs.fits", (row, 2, 1), 1)
    result = aortc("replay", night.folder)
    assert result.returncode == 1
    assert f"first mismatch: slopes at frame {night.column('frames', 'FRAME')[row]} " in result.stderr


def random(*shape, seed=4):
    return np.random.default_rng(seed).normal(0, 0.1, shape)


def modal(seed=1):
    return {
        "reconstructor.matrix": random(3, SLOPES, seed=seed),
        "reconstructor.modes_to_commands": 10 * random(ACTUATORS, 3, seed=seed + 1),
    }


# The keys at the start, and a change just before the recording whose effect lasts into it.
HISTORIES = {
    "iir": (
        {
            "controller.type": "iir",
            "controller.numerator": [0.3, 0.1, 0.05],
            "controller.denominator": [1, -1.2, 0.3],
        },
        {},
    ),
    "new basis": (modal() | {"controller.leak": 0.001}, modal(seed=5)),
    "pseudo-open loop": (
        {
            "controller.pseudo_open_loop.interaction": random(SLOPES, ACTUATORS),
            "controller.pseudo_open_loop.delay_frames": 2.5,
        },
        {},
    ),
    "state space": (
        {
            "controller.type": "state_space",
            "controller.a": [[0.9, 0.05], [0, 0.8]],
            "controller.b": random(2, ACTUATORS),
            "controller.c": 10 * random(ACTUATORS, 2),
        },
        {},
    ),
    "ramp": ({}, {"safety.ramp_s": 600, "mirrors.dm.offset": 0.3}),
    "disturbance": (
        {},
        {
            "mirrors.dm.disturbance.sequence": random(5000, ACTUATORS) / 5,
            "mirrors.dm.disturbance.repeat": False,
        },
    ),
    "offloads": (
        {
            f"offloads.{name}.{key}": value
            for name, to in [("glide", {"to": "tilt"}), ("far", {"to.zmq": "ipc://tcs.sock"})]
            for key, value in (
                to | {"from": "dm", "matrix": random(2, ACTUATORS), "gain": 0.5, "interval_s": 0.035}
            ).items()
        },
        {},
    ),
}


@pytest.mark.parametrize("name", HISTORIES)
def test_a_recording_begins_with_all_of_the_history(rig, name):
    keys, change = HISTORIES[name]
    if "controller.type" in keys:
        rig.config.remove("controller.leak")
    if name == "offloads":
        rig.config.add("mirrors.tilt", like="mirrors.dm", actuators=2, offset=0)
        rig.config["reconstructor.matrix"] = random(ACTUATORS + 2, SLOPES)
    rig.config.update(keys)
    telescope = Peer(zmq.SUB, f"ipc://{rig.config.folder}/tcs.sock", bind=False)
    rig.start()
    rig.control.await_status(state="closed")
    step(rig, 17)
    if change:
        rig.add_control().send("set", change)
        rig.control.await_status(generation=1)
        step(rig, 2)
    with recorder(rig) as night:
        night.begin(lambda: step(rig))
        step(rig, 20)
        night.stop()
    rig.daemon.kill()  # or it would finish its ramp
    telescope.close()
    assert any(night.column("frames", "OFFLOADED")) == (name == "offloads")
    assert EXACT in succeeds("replay", night.folder)


def test_a_sensor_that_comes_and_goes_replays(rig):
    rig.config.add("sensors.slow", like="sensors.wfs", sync="async", max_age_s=600)
    rig.config["reconstructor.matrix"] = random(ACTUATORS, 2 * SLOPES)
    rig.start()
    with recorder(rig) as night:
        night.begin(lambda: step(rig))
        while rig.control.status()["sensors"]["slow"]["frames"]["processed"] < 3:
            rig.cameras["slow"].send(FRAMES[5])
            step(rig, 3)
        night.stop()
    absent = np.array(night.column("frames", "ABSENT"))
    assert set(absent) == {0, 2}
    pixels = night.array("pixels.slow")
    assert not pixels[absent == 2].any()
    assert (pixels[absent == 0] == FRAMES[5]).all()
    assert EXACT in succeeds("replay", night.folder)


def test_a_new_shape_begins_a_segment_and_each_replays_alone(rig):
    rig.start()
    with recorder(rig) as night:
        night.begin(lambda: step(rig))
        rig.control.do("open")
        rig.change(modal())
        rig.control.do("close")
        step(rig, 5)
        night.stop()
    first, second = night.manifest["segments"]
    assert (second["frames"], second["follows_gap"], night.manifest["gaps"]) == (5, False, [])
    assert not (night.folder / first["folder"] / "modes.fits").exists()
    assert fits.getdata(night.folder / second["folder"] / "modes.fits").shape == (5, 3)
    assert EXACT in succeeds("replay", night.folder)
    night.edit_manifest(segments=[second])
    assert EXACT in succeeds("replay", night.folder)


def test_format_1_still_replays():
    """The files were written by the first release with recordings. Never write them anew."""
    output = succeeds("replay", FORMAT_1)
    assert output.startswith(f"{Recorded(FORMAT_1).frames} frame(s) in 1 segment(s)")
    assert "it matches" in output


def test_format_1_still_opens_in_python_and_exports(kept):
    night = open_recording(kept.folder)
    assert np.array_equal(night["pixels.wfs"], FRAMES[night.frames["FRAME"] % len(FRAMES)])
    assert night.parameters(1)["controller.gain"] == 0.5
    system, _ = exported(kept.folder)
    assert np.array_equal(system.loops[0].commands.data, kept.array("commands"))


def test_another_gain_is_a_mismatch_in_the_commands_alone(kept):
    result = aortc("replay", kept.folder, "--set", "controller.gain=0.1")
    assert result.returncode == 1
    assert f"first mismatch: commands at frame {kept.column('frames', 'FRAME')[0]} " in result.stderr
    assert "--set changes the configuration" in result.stdout


@pytest.mark.parametrize(("by", "status"), [(1e-6, 0), (1e-2, 1)])
@pytest.mark.parametrize("stream", ["slopes", "commands", "own_clock"])
def test_other_arithmetic_is_allowed_its_rounding_and_no_more(kept, stream, by, status):
    kept.edit_manifest(segments=[kept.manifest["segments"][0] | {"arithmetic": "an abacus"}])
    alter(kept.folder / "000001" / f"{stream}.fits", (2, 1), by)
    result = aortc("replay", kept.folder)
    assert result.returncode == status
    assert "it was recorded on cpu (an abacus)" in result.stdout
    assert ("own clock" in result.stderr) == (status == 1 and stream == "own_clock")


def damage_state(folder):
    with fits.open(folder / "000001" / "state.fits", mode="update") as state:
        state["disturbance0.row"].data[:] = [1, 0, 99]


def cut(file):
    file.write_bytes(file.read_bytes()[:3000])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "manifest.json").unlink(), "manifest.json"),
        (lambda folder: Recorded(folder).edit_manifest(format=3), "format"),
        (
            lambda folder: Recorded(folder).edit_manifest(streams=["slopes"]),
            "found slopes, expected two of pixels, slopes and commands",
        ),
        (lambda folder: (folder / "000001" / "slopes.fits").unlink(), "slopes.fits: found no file"),
        (lambda folder: cut(folder / "000001" / "pixels.wfs.fits"), "pixels.wfs.fits"),
        (lambda folder: cut(folder / "000001" / "state.fits"), "state.fits"),
        (damage_state, "disturbance0.row: found a value out of range"),
        (lambda folder: (folder / "parameters" / "000001.yaml").unlink(), "000001.yaml"),
    ],
)
def test_a_damaged_recording_is_refused_by_name(kept, damage, message):
    damage(kept.folder)
    assert message in refusal("replay", kept.folder)


@pytest.mark.parametrize(
    ("assignments", "message"),
    [
        ("mirrors.dm.actuators=4", "mirrors.dm.offset: found shape (5,)"),
        ("mirrors.dm.actuators=9 mirrors.dm.offset=0 reconstructor=null", "found other sensors, mirrors"),
        ("sensors.wfs.frame.width=21", "pixels.wfs.fits: found shape"),
        ("sensors.wfs.frame.dtype=uint8", "expected rows of 20 values of uint8"),
        ("reconstructor=null", "found parameters that do not fit"),
    ],
)
def test_an_override_that_the_recording_does_not_fit_is_refused(assignments, message):
    assert message in refusal("replay", FORMAT_1, *(f"--set={each}" for each in assignments.split()))
