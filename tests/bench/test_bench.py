"""`aortc bench`, mostly on its smallest shape: structure, counts and correctness, never speed."""

import json
import os
import re
import signal
import subprocess
from itertools import product
from pathlib import Path

import pytest

from support.program import NO_GPU, PATIENCE_S, PROGRAM, eventually, is_sanitized, succeeds

SMALL = ("--shape", "small", "--engine", "cpu")
PERCENTILES = ["p50_us", "p99_us", "p999_us", "max_us"]


def bench(*arguments, env=None):
    return subprocess.run(
        [PROGRAM, "bench", *arguments], capture_output=True, text=True, timeout=120, env=env, check=False
    )


def small(*arguments, env=None):
    return bench(*SMALL, *arguments, env=env)


def rows_of(*arguments):
    result = small("--json", *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def check_row(row, frames):
    assert row["frames"] == frames == row["processed"] + row["skipped"]
    assert row["skipped"] <= row["misses"] <= frames
    # A mirror that is slow to read its stream misses commands.
    assert (1 if row["transport"] == "shm" else row["processed"]) <= row["verified"]
    assert row["verified"] <= row["processed"] + row["warm_up_frames"]
    assert row["wrong"] == 0
    assert row["error"] == 0 if row["floor"] else 0 < row["error"] < 1e-5
    latencies = [row[name] for name in PERCENTILES]
    assert row["first_us"] > 0
    assert 0 < latencies[0] and latencies == sorted(latencies)
    assert (row["scheduled_max_us"] is None) == (row["skipped"] > 0) or row["transport"] == "shm"
    assert (row["end_to_end_max_us"] is None) == (row["transport"] == "memory")


def test_each_transport_gives_a_row_that_adds_up():
    transports = ("--transport", "memory,zmq", "--transport", "mixed,direct,shm")
    rows = rows_of(*transports, "--floor", "--frames", "100", "--rate", "1000")
    assert [row["transport"] for row in rows] == 2 * ["memory", "zmq", "mixed", "direct", "shm"]
    assert [row["precision"] for row in rows] == 5 * ["float32"] + 5 * [None]
    for row in rows:
        check_row(row, 100)
        assert (row["shape"], row["engine"], row["launch"], row["rate_hz"]) == ("small", "cpu", None, 1000)
        assert row["machine"]["cpu"]
        assert row["machine"]["cores"] == len(os.sched_getaffinity(0))


def test_a_classic_frame_comes_in_32_packets():
    result = bench(*"--shape classic --engine cpu --transport gige --frames 100 --rate 500 --json".split())
    assert result.returncode == 0, result.stderr
    (row,) = json.loads(result.stdout)
    check_row(row, 100)
    assert (row["transport"], row["slices"]) == ("gige", 32)


@pytest.mark.parametrize(("shape", "matrix"), [("pyramid", (5316, 14464)), ("mcao", (7600, 33936))])
def test_the_large_shapes_are_verified_on_both_transports(shape, matrix):
    if shape == "mcao" and is_sanitized():
        pytest.skip("a sanitizer makes a 1 GB matrix too slow and too large")
    few = ("--frames", "100")  # at the full rate, so that a cpu falls behind and must still pair the sensors
    result = bench("--json", "--shape", shape, "--engine", "cpu", "--transport", "memory,zmq", *few)
    assert result.returncode == 0, result.stderr
    memory, zmq = json.loads(result.stdout)
    for row in memory, zmq:
        check_row(row, 100)
        assert (row["actuators"], row["slopes"]) == matrix


def test_slices_and_precisions_are_verified():
    options = ("--slices", "1,7", "--precision", "float32,float16", "--transport", "memory,direct")
    rows = rows_of(*options, "--frames", "50")
    assert [(row["precision"], row["transport"], row["slices"]) for row in rows] == list(
        product(["float32", "float16"], ["memory", "direct"], [1, 7])
    )
    for row in rows:
        check_row(row, 50)


@pytest.mark.parametrize("transport", ["zmq", "direct", "shm"])
def test_the_end_to_end_time_lies_within_the_scheduled_one(transport):
    (row,) = rows_of("--frames", "1", "--transport", transport)
    assert 0 < row["end_to_end_max_us"] <= row["scheduled_max_us"]
    assert 0 < row["camera_max_us"] < row["end_to_end_max_us"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=lambda how: how.name)
def test_an_interrupted_run_leaves_no_peer_and_no_stream(how):
    command = [PROGRAM, "bench", *SMALL, "--transport", "shm", "--frames", "1e5"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as run:
        try:
            maps = Path(f"/proc/{run.pid}/maps")
            folder = eventually(
                lambda: re.search(r"(/\S+)/\S+source\S+im\.shm", maps.read_text()), "a stream"
            )[1]
        finally:
            run.send_signal(how)
        run.communicate(timeout=PATIENCE_S)  # the peers hold the pipe too
    assert not Path(folder).exists()


def test_an_interrupt_in_the_set_up_leaves_no_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("t")
    command = [PROGRAM, "bench", "--shape", "elt", "--engine", "cpu"]
    with subprocess.Popen(command, env={**os.environ, "TMPDIR": str(folder)}) as run:
        try:
            eventually(lambda: list(folder.iterdir()), "its folder")
        finally:
            run.terminate()
    assert (run.returncode, list(folder.iterdir())) == (-signal.SIGTERM, [])


@pytest.mark.parametrize(
    ("how", "status", "said"), [(signal.SIGHUP, 0, ""), (signal.SIGKILL, 1, "the mirror ended early")]
)
def test_the_peers_outlast_a_hang_up_and_their_death_is_named(how, status, said):
    command = [PROGRAM, "bench", *SMALL, "--transport", "shm", "--frames", "4000"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        process = Path(f"/proc/{run.pid}")
        eventually(lambda: ".im.shm" in (process / "maps").read_text(), "a stream")
        os.kill(int((process / f"task/{run.pid}/children").read_text()), how)
        assert said in run.communicate()[1]
    assert run.returncode == status


LAWS = ["integrator", "iir", "pseudo_open_loop", "modal"]


def test_a_swap_keeps_the_basis():
    _, swapped = rows_of("--law", "modal", "--swap", "--rate", "500", "--frames", "600")
    assert swapped["swaps"] > 0
    check_row(swapped, 600)


def test_every_law_is_verified():
    rows = rows_of("--law", ",".join(LAWS), "--frames", "20", "--rate", "1000")
    assert [row["law"] for row in rows] == LAWS
    for row in rows:
        check_row(row, 20)


@pytest.mark.usefixtures("resident")
def test_the_resident_engine_has_residencies_and_a_floor_of_its_own():
    cases = "--shape small --engine resident --residency on,off --law integrator,modal --transport memory,shm"
    result = bench(*cases.split(), "--floor", "--frames", "50", "--rate", "1000", "--json")
    assert result.returncode == 0, result.stderr
    rows = json.loads(result.stdout)
    kinds = [(row["engine"], row["residency"], row["floor"]) for row in rows]
    measured = 4 * [("resident", True, False)] + 4 * [("resident", False, False)]
    assert kinds == measured + 2 * [("cpu", None, True)] + 2 * [("resident", None, True)]
    for row in rows:
        check_row(row, 50)


def test_launches_do_not_multiply_the_cpu_engine():
    cases = ("--shape", "small", "--launch", "while,tail", "--residency", "on,off", "--frames", "20")
    (row,) = json.loads(succeeds("bench", "--json", *cases, "--set", "cpu.threads=2", env=NO_GPU))
    check_row(row, 20)
    assert row["cpu_threads"] == 2


def test_skipped_frames_are_misses_and_rank_as_infinitely_late():
    (row,) = rows_of("--rate", "1e6", "--frames", "20000")  # no core multiplies 850 kB in a microsecond
    check_row(row, 20000)
    assert row["skipped"] > 10000
    assert row["scheduled_p50_us"] is None


@pytest.mark.parametrize(("deadline_us", "all_late"), [("0.001", True), ("1e9", False)])
def test_misses_follow_the_deadline(deadline_us, all_late):
    (row,) = rows_of("--frames", "50", "--set", f"deadline_us={deadline_us}")
    assert row["misses"] == (50 if all_late else row["skipped"])


def test_the_scheduled_time_includes_the_loops_own():
    (row,) = rows_of("--frames", "1")
    assert row["processed"] == 1
    assert row["p50_us"] == row["max_us"] <= row["scheduled_max_us"]


def test_the_reference_follows_gain_and_leak():
    (row,) = rows_of("--frames", "50", "--set", "controller.gain=0.1", "--set", "controller.leak=0.5")
    check_row(row, 50)


def test_a_loop_that_differs_from_the_reference_fails():
    other_threshold = "sensors.wfs.centroid.threshold=9"
    result = small("--json", "--transport", "memory,zmq,shm", "--frames", "10", "--set", other_threshold)
    assert result.returncode == 1
    assert "wrong command" in result.stderr
    memory, zmq, shm = json.loads(result.stdout)
    for row in memory, zmq, shm:
        assert row["wrong"] == row["verified"] > 0
        assert row["error"] > 1e-5


def test_swaps_are_verified_by_generation():
    steady, swapped = rows_of("--swap", "--rate", "200", "--frames", "400")
    check_row(steady, 400)
    check_row(swapped, 400)
    assert (steady["swap"], steady["swaps"], steady["swap_effect_max_ms"]) == (False, 0, None)
    assert swapped["swap"] and 1 <= swapped["swaps"] <= 2
    assert 0 < swapped["swap_frame_p50_us"] <= swapped["swap_frame_max_us"] <= swapped["max_us"]
    assert swapped["swap_frame_max_us"] / 1000 < swapped["swap_effect_max_ms"]


@pytest.mark.parametrize("transport", ["memory", "direct"])
def test_a_recorded_run_counts_what_reached_the_disk_and_removes_it(folder, transport):
    plain, recorded = rows_of("--record", folder, "--transport", transport, "--rate", "200", "--frames", "50")
    check_row(recorded, 50)
    assert (plain["recorded"], plain["recording_gaps"]) == (None, None)
    assert (recorded["recorded"], recorded["recording_gaps"]) == (recorded["verified"], 0)
    assert not list(folder.iterdir())


def test_the_table_names_the_machine_and_nothing_is_left_behind(tmp_path_factory):
    folder = tmp_path_factory.mktemp("t")
    result = small("--transport", "zmq", "--frames", "10", env={**os.environ, "TMPDIR": str(folder)})
    assert result.returncode == 0, result.stderr
    lines = result.stdout.splitlines()
    assert f"{len(os.sched_getaffinity(0))} cores" in lines[0]
    assert "warm-up of 100 frames" in lines[1]
    assert sum(line.split()[:4] == ["small", "cpu", "x1", "zmq"] for line in lines) == 3
    assert not list(folder.iterdir())


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("--shape small,huge", "expected small, xao, elt, pyramid, mcao, laser or classic"),
        ("--engine abacus", "--engine"),
        ("--launch never", "--launch"),
        ("--residency half", "expected on or off"),
        (
            "--law hooke",
            "expected integrator, iir, pseudo_open_loop, modal, predictor, plugin or modal_plugin",
        ),
        ("--transport gige --slices 7", "expected a divisor of the 80 rows"),
        ("--transport pigeon", "expected memory, zmq, mixed, direct, shm or gige"),
        ("--shape small --slices 81", "from 1 to the 80 rows of small"),
        ("--slices 0", "--slices"),
        ("--slices 2 --transport shm", "whole frames"),
        ("--precision float8", "float32 or float16"),
        ("--precision float16 --engine graph", "expected float32"),
        ("--set realtime.priority=10 --set realtime.cores=[]", "leave a core free"),
        ("--frames 0", "--frames"),
        ("--frames nan", "--frames"),
        ("--frames 1e12", "--frames"),
        ("--rate 0", "--rate"),
        ("--swap --frames 10", "a second's worth"),
        ("--record /dev/null", "expected a folder"),
        ("--record . --set recorder.enabled=false", "expected true with --record"),
        ("--set cpu.thread=2", "cpu.threads"),
        ("--set controller.gain=0", "controller.gain"),
        ("--set sensors.wfs.frame.width=10", "bench decides"),
    ],
)
def test_bad_usage_gets_one_line(arguments, said):
    result = bench(*arguments.split())
    assert (result.returncode, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert said in line
