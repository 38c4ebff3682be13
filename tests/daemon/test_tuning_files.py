"""The key `tuning`: a file is applied only where it holds."""

import json
import os
import platform
import re
from contextlib import suppress
from pathlib import Path

import pytest

from support.config import random_frames
from support.control import controlled_rig
from support.program import NO_GPU, aortc, eventually, refusal
from support.reference import Reference, assert_close

rig = pytest.fixture(controlled_rig, name="rig")
pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="the tuning here is for two cores")

MODEL = re.search(r"^model name\s*: *(.*?) *$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
SHAPE = "shack_hartmann 20 x 14 uint16, 12 slopes by cog from 150 pixels; matrix 5 x 12 float32"
HERE = {"cpu": MODEL[1] if MODEL else platform.machine(), "gpu": "none", "shape": SHAPE, "spin": False}
TUNING = {"format": 1, "made_for": HERE, "settings": {"engine": "cpu", "cpu.threads": 2}}


def name_tuning(config, tuning):
    config["tuning"] = "tuning.json"
    (config.folder / "tuning.json").write_text(tuning if isinstance(tuning, str) else json.dumps(tuning))


def checked(config):
    """The engine's line, and the warnings."""
    result = aortc("check", config.write(), env=NO_GPU)
    assert result.returncode == 0, result.stderr
    return re.search(r"^engine +(.*)$", result.stdout, re.MULTILINE)[1], result.stderr


@pytest.mark.parametrize("engine_key", ["auto", "cpu"])
def test_a_tuning_fills_in_only_the_keys_that_are_not_given(config, engine_key):
    config["engine"] = engine_key
    name_tuning(config, TUNING)
    assert checked(config) == (f"cpu (2 thread(s)), tuned by {config.folder}/tuning.json", "")
    config["cpu.threads"] = 1
    assert checked(config)[0].startswith("cpu (1 thread(s))")


@pytest.mark.parametrize(
    ("in_file", "in_config", "why"),
    [
        ({"made_for": HERE | {"cpu": "Z80"}}, {}, "another CPU (Z80)"),
        ({"made_for": HERE | {"gpu": "A100"}}, {"engine": "auto"}, "another GPU (A100), and this is (none)"),
        ({}, {"reconstructor.precision": "float16"}, "another shape"),
        ({}, {"sensors.wfs.frame.width": 21}, "another shape"),
        ({}, {"realtime.spin": True}, "made with realtime.spin: false"),
        ({}, {"realtime.cores": [0]}, "it needs 2 cores, and the loop has 1"),
        ({"settings": {"engine": "graph", "cpu.threads": 2}}, {}, "the configuration asks for cpu"),
        ({"settings": {"engine": "resident"}}, {"engine": "auto", "gpu.launch": "host"}, "asks for cpu"),
        ({"settings": {"engine": "resident"}}, {"engine": "auto"}, "cannot run here"),
    ],
)
def test_a_tuning_for_something_else_is_ignored_with_a_warning(config, in_file, in_config, why):
    name_tuning(config, TUNING | in_file)
    config.update(in_config)
    engine, warnings = checked(config)
    assert engine.startswith("cpu (1 thread(s))") and "tuned" not in engine
    assert "warning: tuning: " in warnings and why in warnings


@pytest.mark.parametrize(
    ("tuning", "problem"),
    [
        (json.dumps(TUNING)[:-9], "found no JSON object"),
        ({"format": 2}, "format: found 2, expected 1"),
        (TUNING | {"made_for": {}}, "cpu: missing"),
        (TUNING | {"settings": {"cpu.threads": 2}}, "found no engine"),
        (TUNING | {"settings": {"engine": "cpu", "cpu.threads": 0}}, "cpu.threads: found 0"),
        (TUNING | {"settings": {"engine": "cpu", "cpu.threads": [2]}}, "cpu.threads: found a JSON array"),
        (
            TUNING | {"settings": {"engine": "cpu", "reconstructor.precision": "float16"}},
            "expected only engine",
        ),
    ],
)
def test_a_damaged_or_newer_file_is_an_error(config, tuning, problem):
    name_tuning(config, tuning)
    line = refusal("check", config.write())
    assert "tuning.json: " in line and problem in line


def test_each_change_of_shape_judges_the_tuning_again(rig):
    def engines():
        return re.findall(r"engine cpu \(.*, (\d) thread", rig.daemon.stderr)

    name_tuning(rig.config, TUNING)
    rig.config["start"] = "open"
    rig.start()
    rig.change({"sensors.wfs.subapertures.size": 4})
    rig.change({"sensors.wfs.subapertures.size": 5})
    assert eventually(lambda: len(engines()) == 3 and engines(), "three engines") == ["2", "1", "2"]
    assert rig.daemon.stderr.count("is ignored: it was made for another shape") == 1
    rig.control.do("close")
    pixels = random_frames(1)[0]
    assert_close(rig.step(pixels).values, Reference(rig.config).step(pixels))


@pytest.mark.usefixtures("resident")
def test_the_gpu_is_watched_while_auto_is_on_it(rig):
    def watches():
        names = Path(f"/proc/{rig.daemon.process.pid}/task").glob("*/comm")
        with suppress(FileNotFoundError, ProcessLookupError):  # a thread has just ended
            return [name.read_text() for name in names].count("aortc-gpu-watch\n")
        return None

    rig.config.update({"engine": "auto", "start": "open"})
    name_tuning(rig.config, TUNING)
    gpu = re.search(r"and this is \((.*)\)", aortc("check", rig.config.write()).stderr)[1]
    name_tuning(rig.config, TUNING | {"made_for": HERE | {"gpu": gpu}})
    rig.start()
    for _ in range(2):
        assert rig.control.status()["engine"] == "cpu"
        eventually(lambda: watches() == 0, "no watch")
        assert not rig.control.status()["gpu_neighbours"]
        rig.control.do("set", {"sensors.wfs.subapertures.size": 4})
        assert rig.control.status()["engine"] == "resident"
        eventually(lambda: watches() == 1, "the watch")
        rig.control.do("set", {"sensors.wfs.subapertures.size": 5})
