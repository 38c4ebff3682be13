"""`aortc bench --inputs` and `--against`: what ran and that it was right, never its speed."""

import json
import os
from itertools import product

import pytest

from support.program import NO_GPU, aortc, refusal, succeeds

INPUTS = ["usual", "dark", "saturated", "noisy", "half_lit", "denormal", "non_finite", "clipping"]
METHODS = ["cog", "weighted_cog", "brightest", "correlation", "matched_filter"]
SMALL = ("bench", "--shape", "small")


def rows_of(config, *arguments):
    engine = ("--engine", config["engine"], "--set", f"gpu.launch={config.get('gpu.launch', 'while')}")
    return json.loads(succeeds(*SMALL, *engine, "--json", "--set", "gpu.timeout_s=10", *arguments))


def test_every_input_is_timed_and_verified_for_every_centroider(config, engine):
    rows = rows_of(config, "--inputs", "--frames", "3", "--rate", "200", "--boxes", "mixed")
    assert [(row["method"], row["input"]) for row in rows] == list(product(METHODS, INPUTS))
    for row in rows:
        assert row["frames"] == 3 == row["processed"] + row["skipped"] and row["mixed_boxes"]
        assert (row["verified"], row["wrong"]) == (row["processed"], 0) and row["error"] < 1e-5
    assert any(row["error"] > 0 and row["p50_us"] > 0 for row in rows)


def test_the_inputs_run_under_a_modal_law_but_under_no_filter(config, engine):
    rows = rows_of(config, "--inputs", "--method", "cog", "--law", "modal", "--frames", "3", "--rate", "200")
    assert [row["input"] for row in rows] == INPUTS and any(row["verified"] > 0 for row in rows)
    assert {(row["law"], row["wrong"]) for row in rows} == {("modal", 0)}
    result = aortc(*SMALL, "--inputs", "--law", "modal,iir")
    assert result.returncode == 2 and "found iir with --inputs, expected integrator or modal" in result.stderr


def test_the_table_gives_the_spread_of_the_inputs():
    table = succeeds(
        *SMALL, "--engine", "cpu", "--inputs", "--method", "cog", "--frames", "20", "--rate", "500"
    )
    medians = [float(line.split()[6]) for line in table.splitlines()[5:13]]
    assert [float(word) for word in table.splitlines()[-1].split()[5:7]] == [min(medians), max(medians)]


def test_a_wrong_reference_fails_the_inputs():
    result = aortc(
        *SMALL, "--engine", "cpu", "--inputs", "--frames", "9", "--set", "mirrors.dm.limits.min=-0.5"
    )
    assert result.returncode == 1 and "clipped by the clipping input, expected 349" in result.stderr


def check_against(config, names, *arguments):
    rows = rows_of(
        config, "--against", ",".join(names), "--force", "--frames", "100", "--rate", "500", *arguments
    )
    assert [row["against"] for row in rows] == [None, *names]
    assert all(row["wrong"] == 0 and row["verified"] > 0 for row in rows)
    assert all(row["aggressor_rounds"] > 0 for row in rows[1:]), rows


def test_the_hosts_aggressors_work_beside_the_loop_and_leave_nothing(config, monkeypatch):
    (temporary := config.folder / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    check_against(config, ["cpu", "cpu-shared", "memory", "subscribers", "loop"])
    assert not os.listdir(temporary)


def test_the_gpus_aggressors_work_beside_a_partition(config, gpu_engine):
    names = ["pcie", "long-kernels", "short-kernels", "gpu-memory", "gpu-process", "loop"]
    check_against(config, names, "--set", "gpu.sms=16")


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--against", "disk"], 2, "--against: found 'disk', expected one of cpu, cpu-shared"),
        (["--against", "pcie"], 1, "found pcie, which cannot run here: there is no GPU"),
        (["--method", "cog"], 2, "--method: found it without --inputs"),
        (["--inputs", "--swap"], 2, "--swap: found it with --inputs"),
        (["--inputs", "--boxes", "round"], 2, "--boxes: found 'round', expected equal or mixed"),
        (["--disturb-gpu", "one"], 2, "--disturb-gpu"),
    ],
)
def test_refusals(arguments, status, words):
    assert words in refusal(*SMALL, *arguments, status=status, env=NO_GPU)


def test_aggressors_are_not_set_on_a_running_loop(rig):
    rig.start()
    assert str(rig.daemon.process.pid) in refusal(*SMALL, "--engine", "cpu", "--against", "cpu", status=1)
