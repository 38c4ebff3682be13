"""What a fault says: which mirror caused it, the shapes at that moment, and what to do."""

import re

import numpy as np
import pytest

from support.config import ACTUATORS, OFFSET, SLOPES, random_frames
from support.control import controlled_rig
from support.messages import FAULT
from support.program import REPOSITORY, eventually, succeeds
from support.reference import Reference

rig = pytest.fixture(controlled_rig, name="rig")

FRAME = random_frames(1)[0]


def start_with_two_mirrors(rig, tilt_products):
    """On FRAME, the matrix gives the second mirror these products, and the first one small ones."""
    rig.config.add("mirrors.tilt", like="mirrors.dm", actuators=2, offset=0.0)
    matrix = rig.config["reconstructor.matrix"] = np.zeros((ACTUATORS + 2, SLOPES))
    slopes = Reference(rig.config).slopes(FRAME)
    matrix[:] = np.outer([0.01] * ACTUATORS + tilt_products, slopes / (slopes @ slopes))
    rig.config["safety.frozen_frames"] = "none"
    rig.start()


def test_a_saturated_mirror_is_named_and_its_shape_outlasts_the_ramp(rig):
    start_with_two_mirrors(rig, [1, -1])

    def faults():
        return rig.mirrors["tilt"].answer_to(rig.step(FRAME).header.frame).header.state == FAULT

    eventually(faults, "the fault")
    before = {
        name: next(command for command in mirror.history[::-1] if command.header.state != FAULT).values
        for name, mirror in rig.mirrors.items()
    }
    status = rig.control.await_status(state="fault", settled=True)
    assert rig.is_at(OFFSET) and not np.allclose(before["dm"], OFFSET)
    shapes, fault = rig.fault_shapes(), status["last_fault"]
    assert (shapes["time_ns"], fault["mirrors"]) == (fault["time_ns"], ["tilt"])
    assert {mirror["name"]: mirror["shape"] for mirror in shapes["mirrors"]} == {
        name: values.tolist() for name, values in before.items()
    }

    lines = succeeds("ctl", rig.config.write(), "status").splitlines()
    words = [
        "fault: too many actuators were at their limits for a second (tilt)",
        "tilt from -0.8 to 0.8, rms 0.8, 2 of 2 actuators at a limit",
        "and the control matrix. Then close the loop.",
    ]
    first = lines.index(words[0])
    assert [line.endswith(end) for line, end in zip(lines[first:], words, strict=False)] == [True] * 3
    rig.daemon.wait_log(words[2])
    (logged,) = (line for line in rig.daemon.stderr.splitlines() if words[0] in line)
    assert words[1] in logged and logged.endswith(words[2])


def test_a_lost_mirror_is_named_and_a_blind_loop_blames_none(rig):
    start_with_two_mirrors(rig, [0.1, 0.1])
    rig.step(FRAME)
    rig.change({"safety.min_lit": 1})
    rig.step(FRAME)
    assert "resumes by itself" in rig.control.await_status(state="hold")["remedy"]
    rig.change({"safety.hold_s": 0})
    fault = rig.telemetry.event(kind="state", state="fault")
    assert fault["mirrors"] == [] and re.fullmatch("dm from .*; tilt from -0.03 to -0.03, .*", fault["shape"])

    rig.control.do("flatten")
    assert rig.control.status()["remedy"] == ""
    rig.mirrors["tilt"].close()
    fault = rig.telemetry.event(kind="state", state="fault")
    assert (fault["mirrors"], fault["cause"]) == (["tilt"], "mirror_lost")
    assert fault["shape"].startswith("tilt (as last sent) from 0 to 0")


def test_no_number_of_warnings_pushes_a_fault_out_of_the_status(rig):
    rig.start()
    rig.mirror.close()
    rig.telemetry.event(kind="state", state="fault")
    for number in range(40):
        rig.control.refusal("set", {f"key{number}": 1})
    events = rig.control.status()["events"]
    assert [event["cause"] for event in events] == ["mirror_lost"] + ["set"] * 31
    assert "key39" in events[-1]["message"]


def test_the_runbook_covers_every_cause_that_has_a_remedy():
    rows = re.findall(
        r'\{"(\w+)",\s+"[^"]+",\s+"([^"]*)"\}', (REPOSITORY / "telemetry/causes.cpp").read_text()
    )
    assert {name for name, remedy in rows if not remedy} == {"start", "request", "resumed", "exit"}
    runbook = (REPOSITORY / "docs/runbook.md").read_text()
    assert [name for name, remedy in rows if remedy and f"| `{name}` |" not in runbook] == []
