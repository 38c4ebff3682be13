"""`aortc tune`. Which candidate is fastest depends on the machine, so no test here says."""

import json
import os

import numpy as np
import pytest
from astropy.io import fits

from support.config import ACTUATORS, HEIGHT, SLOPES, WIDTH, random_frames
from support.examples import Example
from support.program import NO_GPU, aortc, refusal, succeeds

ONE_CANDIDATE = ("--engine", "cpu", "--set", "cpu.threads=1")


def tuned(folder, *arguments, seconds=8, env=NO_GPU):
    """With --force, since other tests' daemons may be running."""
    out = folder / "tuning.json"
    flags = ("--out", out, "--seconds", str(seconds), "--force", "--json")
    return json.loads(succeeds("tune", *arguments, *flags, env=env))


def failure(folder, *arguments, status=2, env=NO_GPU):
    result = aortc("tune", *arguments, "--force", "--json", "--out", folder / "tuning.json", env=env)
    assert (result.returncode, result.stdout) == (status, ""), result
    assert not (folder / "tuning.json").exists()
    return result.stderr.splitlines()[-1]


def write_recording(config, frames):
    """As docs/recording.md says, of a loop that ran on two threads."""
    root = config.folder / "night"
    (root / "000001").mkdir(parents=True)
    config.folder = root / "parameters"
    config.folder.mkdir()
    config.update({"cpu.threads": 2, "reconstructor.precision": "float16"})
    config.write("000003.yaml")
    numbers = "SEQUENCE FRAME TIME_NS UTC_NS LATENCY_NS MIRRORS CLOSED ABSENT OFFLOADED RAMP_NS".split()
    table = {name: ("K", [0] * len(frames)) for name in numbers}
    table |= {"ROW": ("K", range(len(frames))), "GENERATION": ("K", [3] * len(frames))}
    for name, text in {"KIND": "frame", "STATE": "closed", "CAUSE": "start"}.items():
        table[name] = ("16A", [text] * len(frames))
    columns = [fits.Column(name, form, array=list(values)) for name, (form, values) in table.items()]
    fits.BinTableHDU.from_columns(columns).writeto(root / "000001/frames.fits")
    fits.writeto(root / "000001/pixels.wfs.fits", frames)
    segment = {"folder": "000001", "generation": 3, "sequence": 0, "frames": len(frames), "events": 0}
    segment |= {"follows_gap": False, "engine": "cpu", "arithmetic": ""}
    manifest = {"format": 1, "program": "0.1.0", "name": "rig", "run": 1, "reason": "record", "gaps": []}
    manifest |= {"sensors": ["wfs"], "mirrors": ["dm"], "streams": ["pixels"], "ending": "complete"}
    (root / "manifest.json").write_text(json.dumps(manifest | {"segments": [segment]}))
    return root


def test_a_configuration_takes_the_file_that_was_tuned_for_it(config):
    config["tuning"] = "tuning.json"  # which is not there yet
    report = tuned(config.folder, config.write())
    default, *others = report["candidates"]
    assert default["settings"] == {"engine": "cpu"}
    assert {candidate["verdict"] for candidate in report["candidates"]} == {"right"}
    assert bool(others) + report["untried"] > 0 or len(os.sched_getaffinity(0)) == 1
    for other in others:
        assert f"{other['settings']['cpu.threads']} thread(s)" in other["description"]
    written = json.loads((config.folder / "tuning.json").read_text())
    assert written == {key: report[key] for key in ("format", "made_for", "settings")}
    threads = written["settings"].get("cpu.threads", 1)
    assert f"cpu ({threads} thread(s)), tuned by {config.folder}" in succeeds("check", config.write())


def test_a_benchmark_shape_and_the_text(folder):
    flags = ("--seconds", "8", "--force", "--out", folder / "small.json")
    text = succeeds("tune", "--shape", "small", *ONE_CANDIDATE, *flags)
    assert "matrix 349 x 608 float32" in text
    assert "Kept the default, cpu cpu.threads=1, with a p99 of" in text


@pytest.mark.parametrize(
    "name", ["pyramid", "correlation", "state-space", "pseudo-open-loop", "several-sensors"]
)
def test_the_reference_follows_other_sensors_and_laws(name, folder):
    example = Example(name, folder)
    example.calibrate()
    assert tuned(folder, example.write(), *ONE_CANDIDATE)["candidates"][0]["verdict"] == "right"


def test_a_recording_gives_its_frames_and_precision_but_not_its_knobs(config, folder):
    frames = random_frames(6)
    frames[:5] = 0
    report = tuned(folder, write_recording(config, frames))
    assert report["made_for"]["shape"].startswith(f"shack_hartmann {WIDTH} x {HEIGHT} uint16")
    assert report["made_for"]["shape"].endswith(f"matrix {ACTUATORS} x {SLOPES} float16")
    assert "1 thread(s)" in report["candidates"][0]["description"]


def test_a_recording_needs_pixels_with_light(config, folder):
    recording = write_recording(config, 0 * random_frames(3))
    assert "found only slopes of 0" in failure(folder, recording)
    (recording / "000001/pixels.wfs.fits").unlink()
    assert "found no uint16 pixels of sensor wfs" in failure(folder, recording)


@pytest.mark.parametrize(
    ("drill", "seconds", "problem"), [("crash:5", 8, "crash drill"), ("stall:5", 1, "the time")]
)
def test_an_engine_that_breaks_is_reported_and_nothing_is_written(config, drill, seconds, problem):
    line = failure(
        config.folder, config.write(), "--seconds", str(seconds), status=1, env={"AORTC_DRILL": drill}
    )
    assert problem in line


def test_a_running_daemon_is_never_disturbed_silently(rig):
    made_for = {"cpu": "", "gpu": "", "shape": "", "spin": False}
    old = json.dumps({"format": 1, "made_for": made_for, "settings": {"engine": "cpu"}})
    tuning = rig.config["tuning"] = rig.config.folder / "own.json"
    tuning.write_text(old)
    process = str(rig.start_daemon().process.pid)
    arguments = ("tune", rig.config.write(), *ONE_CANDIDATE, "--out", rig.config.folder / "tuning.json")
    line = refusal(*arguments, status=1)
    assert process in line and "--force" in line
    assert "names as tuning" in refusal(*arguments[:-1], tuning)
    forced = aortc(*arguments[:-1], tuning, "--force", "--seconds", "8")
    assert forced.returncode == 0
    assert tuning.with_suffix(".old-1.json").read_text() == old != tuning.read_text()
    assert process in forced.stderr and "may miss frames" in forced.stderr


def test_bad_arguments_are_refused_before_the_search(config):
    file = config.write()
    for arguments, problem in [
        ((), "nothing to tune"),
        ((file, "--shape", "small"), "two things to tune"),
        ((file, "--seconds", "0"), "--seconds: found 0"),
        ((file, "--out", file), "found an input"),
        ((file, "--out", config.folder / "missing/tuning.json"), "a folder that exists and can be written"),
    ]:
        assert problem in refusal("tune", *arguments)
    assert "the shape decides" in failure(config.folder, "--shape", "small", "--set", "sensors.wfs.dark=1")


@pytest.mark.usefixtures("resident")
def test_on_a_gpu_every_candidate_is_right_and_the_knobs_reach_the_plan(config):
    config.remove("gpu.launch", "mirrors.dm.offset")
    matrix = np.random.default_rng(0).normal(0, 0.1, (349, SLOPES))
    config.update({"engine": "auto", "mirrors.dm.actuators": 349, "reconstructor.matrix": matrix})
    held = ("--set", "gpu.block_rows=64", "--set", "gpu.sensor_blocks=2", "--set", "gpu.l2_percent=20")
    report = tuned(config.folder, config.write(), *held, seconds=16, env={})
    print(json.dumps(report, indent=1))
    assert "2 sensor blocks, 6 product blocks of 64 rows" in report["candidates"][0]["description"]
    for candidate in report["candidates"]:
        assert candidate["verdict"] == "right" or "in the time that it had" in candidate["problem"]
    assert report["made_for"]["gpu"] != "none"
    config["tuning"] = "tuning.json"
    assert f"), tuned by {config.folder}" in succeeds("check", config.write())
