"""The command itself; doctor_test.cpp has each finding."""

import os
import re

import pytest

from support.program import REPOSITORY, aortc, refusal, succeeds

EXAMPLE = REPOSITORY / "config/examples/example.yaml"


@pytest.fixture
def root(tmp_path):
    """A machine with no running loop, whatever other tests are doing."""
    cpu = tmp_path / "sys/devices/system/cpu"
    cpu.mkdir(parents=True)
    (cpu / "online").write_text("0-1022\n")
    return tmp_path


def test_reads_this_machine_without_a_configuration():
    report = succeeds("doctor", "--seconds", "0")
    with open("/sys/devices/system/cpu/online") as online:
        assert re.search(rf"^WARN  cores .* {online.read().strip()}\n +-> set realtime.cores$", report, re.M)
    for topic in ["driver", "isolation", "governor", "idle states", "throttling", "locked memory"]:
        assert re.search(rf"^(ok  |note|WARN)  {topic}  ", report, re.M), topic
    assert "stalls" not in report


def test_needs_no_access_to_a_links_key(root, config):
    config.update({"sensors.wfs.source.bind": True, "sensors.wfs.source.curve.key": "unreadable.key"})
    config["sensors.wfs.source.zmq"] = "tcp://127.0.0.1:5555"
    assert "cores" in succeeds("doctor", config.write(), "--root", root, "--seconds", "0")


@pytest.mark.parametrize(("spin", "thread"), [("true", "spinning"), ("false", "sleeping")])
def test_measures_stalls_as_the_loop_would_wait(root, spin, thread):
    core = max(os.sched_getaffinity(0))
    settings = ["--set", f"realtime={{spin: {spin}, cores: [{core}]}}", "--set", "deadline_us=0.001"]
    report = succeeds("doctor", EXAMPLE, "--engine", "cpu", "--root", root, "--seconds", "0.05", *settings)
    assert f"pinned to core {core}\n" in report
    assert re.search(rf"^WARN  stalls +in 0.05 s a {thread} thread .* 0.001 us deadline$", report, re.M)
    assert "driver" not in report


@pytest.mark.parametrize(
    ("settings", "topic"),
    [
        (["--engine", "cpu", "--set", "realtime.cores=[1023]"], "cores"),
        (["--engine", "graph", "--set", "gpu.device=63"], "driver"),
    ],
)
def test_exits_1_if_the_loop_cannot_start(root, settings, topic):
    result = aortc("doctor", "--root", root, "--seconds", "0", *settings)
    assert result.returncode == 1
    assert re.findall(r"^FAIL  (\w+)", result.stdout, re.M) == [topic]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--seconds", "-1"], "--seconds"),
        (["--seconds", "nan"], "--seconds"),
        (["--root", "/no/such"], "--root"),
        (["missing.yaml"], "missing.yaml"),
        (["--set", "realtime.core=[1]"], "realtime.cores"),
    ],
)
def test_refuses_bad_arguments(arguments, named):
    assert named in refusal("doctor", *arguments)
