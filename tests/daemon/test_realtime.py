"""The `realtime` section, against what the kernel says of the daemon's threads."""

import os
import re
import resource
import shlex
import subprocess
from pathlib import Path

import pytest

from support.config import random_frames
from support.control import controlled_rig
from support.messages import CLOSED
from support.program import PROGRAM, is_sanitized, refusal

rig = pytest.fixture(controlled_rig, name="rig")

CAP_IPC_LOCK = 14
CORES = sorted(os.sched_getaffinity(0))
FRAME = random_frames(1)[0]


def threads_of(daemon):
    tasks = sorted(Path(f"/proc/{daemon.process.pid}/task").iterdir(), key=lambda task: int(task.name))
    return [
        {
            "name": (task / "comm").read_text().strip(),
            "cores": sorted(os.sched_getaffinity(int(task.name))),
            "priority": os.sched_getparam(int(task.name)).sched_priority,
        }
        for task in tasks
    ]


def named(name, threads):
    return [thread for thread in threads if thread["name"] == name]


def refused(rig, key):
    """The one refusal, which must also be an event and in the log."""
    status = rig.control.status()
    [message] = status["realtime"]["refused"]
    assert message.startswith(f"{key}: ")
    assert [event["message"] for event in status["events"] if event["kind"] == "realtime"] == [message]
    rig.daemon.wait_log(f"warning: {message}")
    return message


@pytest.mark.skipif(len(CORES) < 2, reason="needs two cores")
def test_the_loop_has_its_core_to_itself(rig):
    rig.config["realtime.cores"] = CORES[-1:]
    rig.start()
    threads = threads_of(rig.daemon)
    loop = [{"name": "aortc-loop", "cores": CORES[-1:], "priority": 0}]
    assert [thread for thread in threads if CORES[-1] in thread["cores"]] == loop
    assert rig.control.status()["realtime"] == {"threads": loop, "memory_locked": False, "refused": []}


@pytest.mark.skipif(len(CORES) < 2, reason="needs two cores")
def test_workers_are_pinned_in_order_and_again_in_a_new_engine(rig):
    rig.config.update({"cpu.threads": 2, "realtime.cores": [CORES[1], CORES[0]], "start": "open"})
    rig.start()
    for order in ["xxyy", "xyxy"]:
        rig.change({"sensors.wfs.slope_order": order})
        threads = threads_of(rig.daemon)
        found = named("aortc-loop", threads) + named("aortc-worker", threads)
        assert [thread["cores"] for thread in found] == [[CORES[1]], [CORES[0]]]
        assert rig.control.status()["realtime"]["threads"] == found


def has_locked_memory(daemon):
    return int(re.search(r"VmLck:\s*(\d+)", Path(f"/proc/{daemon.process.pid}/status").read_text())[1]) > 0


def test_priority_goes_to_the_loops_threads_alone(rig):
    if subprocess.run(["chrt", "--fifo", "7", "true"], capture_output=True).returncode != 0:
        pytest.skip("this user may not have a real-time priority")
    rig.config.update({"cpu.threads": 2, "realtime.priority": 7})
    rig.start()
    raised = [thread for thread in threads_of(rig.daemon) if thread["priority"] > 0]
    assert sorted((thread["name"], thread["priority"]) for thread in raised) == [
        ("aortc-loop", 7),
        ("aortc-worker", 7),
    ]
    assert rig.control.status()["realtime"]["threads"] == named("aortc-loop", raised) + named(
        "aortc-worker", raised
    )
    assert rig.step(FRAME).header.state == CLOSED


def test_memory_is_locked(rig):
    if is_sanitized():
        pytest.skip("a sanitizer turns mlockall into a call that does nothing")
    capabilities = int(re.search(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text())[1], 16)
    if resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] >= 0 and not capabilities >> CAP_IPC_LOCK & 1:
        pytest.skip("this user may not lock memory without limit")
    rig.config["realtime.lock_memory"] = True
    rig.start()
    assert has_locked_memory(rig.daemon)
    assert rig.control.status()["realtime"]["memory_locked"]
    assert rig.step(FRAME).header.state == CLOSED


@pytest.mark.parametrize(
    ("key", "value", "remedy"),
    [("realtime.priority", 7, "LimitRTPRIO"), ("realtime.lock_memory", True, "LimitMEMLOCK")],
)
def test_what_the_system_refuses_is_reported_and_the_loop_runs(rig, monkeypatch, key, value, remedy):
    rights = "-sys_nice,-ipc_lock"
    drop = f"setpriv --bounding-set={rights} --inh-caps={rights}" if os.geteuid() == 0 else ""
    humbled = rig.config.folder / "humbled"
    humbled.write_text(
        f'#!/bin/sh\nexec prlimit --rtprio=0 --memlock=65536 {drop} {shlex.quote(str(PROGRAM))} "$@"\n'
    )
    humbled.chmod(0o700)
    monkeypatch.setattr("support.program.PROGRAM", humbled)
    rig.config[key] = value
    rig.start()
    assert remedy in refused(rig, key)
    realtime = rig.control.status()["realtime"]
    assert (realtime["threads"][0]["priority"], realtime["memory_locked"]) == (0, False)
    assert not has_locked_memory(rig.daemon)
    assert rig.step(FRAME).header.state == CLOSED


@pytest.mark.parametrize("cores", [[], list(range(os.sysconf("SC_NPROCESSORS_CONF")))], ids=["none", "all"])
def test_spinning_with_priority_must_leave_a_core(config, cores):
    config["realtime"] = {"spin": True, "priority": 50, "cores": cores}
    assert re.search(
        r"loop\.yaml:\d+: realtime\.priority: .*leave a core free", refusal("check", config.write())
    )
