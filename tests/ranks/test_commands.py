"""`check`, `bench` and `qualify` on several ranks, and what `run` refuses there."""

import json
from pathlib import Path

import pytest

from support.program import PATIENCE_S, refusal, succeeds
from support.ranks import mpirun, require_mpi


def rank_lines(config, ranks):
    lines = succeeds("check", config.write(), "--ranks", str(ranks)).splitlines()
    return [" ".join(line.split()) for line in lines if line.strip().startswith("rank")]


def test_check_says_who_holds_what(rig):
    rig.config["ranks.shares"] = [1, 2]
    assert rank_lines(rig.config, 2) == [
        "ranks 2, which share the sensors",
        "rank 0 engine cpu; wfs; rows 0 to 4 x 12 slopes, 0.0 MB; the law and the mirrors",
        "rank 1 engine cpu; b, c; rows 0 to 4 x 24 slopes, 0.0 MB",
    ]
    rig.config.update({"ranks.shares": [2, 1, 1, 1], "ranks.engines": ["auto", "cpu", "cpu", "cpu"]})
    assert rank_lines(rig.config, 4)[:3] == [
        "ranks 4, which share the rows",
        "rank 0 engine auto; wfs, b, c; rows 0 to 1 x 36 slopes, 0.0 MB; the law and the mirrors",
        "rank 1 engine cpu; wfs, b, c; rows 2 to 2 x 36 slopes, 0.0 MB",
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"ranks.split": "sensors"}, "no more ranks than the 3 sensor(s)"),
        ({"ranks.shares": [1, 2]}, "ranks.shares: found 2 entries, expected one for each of the 4 ranks"),
        ({"ranks.engines": ["cpu", "cpu", "cpu", "gpu"]}, "ranks.engines: found 'gpu', expected auto"),
        ({"sensors.c.sync": "async"}, "sensors.c.sync: found async"),
        (
            {"sensors.b.source.bind": True},
            "sensors.b.source.zmq: found a source that only one rank can follow",
        ),
        (
            {"sensors.b.source.header": False},
            "sensors.b.source.zmq: found a source that only one rank can follow",
        ),
    ],
)
def test_what_four_ranks_cannot_share_is_refused(rig, keys, message):
    rig.config.update(keys)
    assert message in refusal("check", rig.config.write(), "--ranks", "4")


def test_a_bad_configuration_ends_the_job_with_one_message(rig):
    require_mpi()
    rig.config["controller.gian"] = 0.3
    result = mpirun(3, "run", rig.config.write())
    assert (result.returncode, result.stderr.count("gian")) == (2, 1), result


def test_a_rank_that_cannot_build_its_engine_is_named(rig):
    require_mpi()
    rig.config.update({"ranks.engines": ["cpu", "cpu", "graph"], "gpu.device": 99})
    result = mpirun(3, "run", rig.config.write())
    assert result.returncode == 1
    assert "rank 2 on " in result.stderr and "cannot run here" in result.stderr, result


def test_a_single_process_does_not_load_mpi(rig):
    rig.start()
    assert "libmpi" not in Path(f"/proc/{rig.daemon.process.pid}/maps").read_text()
    assert "ranks" not in rig.control.status()


def test_bench_verifies_the_commands_of_ranks_and_times_bare_mpi():
    require_mpi()
    local = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader", "OMPI_MCA_oob_tcp_if_include": "lo"}
    flags = "--ranks 2 --shape small --engine cpu --law integrator,modal --rate 200 --frames 100 --json"
    patient = "--set", "gpu.timeout_s=20"
    for row in json.loads(succeeds("bench", *flags.split(), *patient, env=local, timeout_s=4 * PATIENCE_S)):
        assert (row["ranks"], len(row["parts_p50_us"]), row["wrong"]) == (2, 2, 0)
        assert row["verified"] > 0 and row["bare_mpi_p50_us"] > 0 and row["exchange_p50_us"] > 0


def test_qualify_times_a_job(rig):
    require_mpi()
    rig.config["rate_hz"] = 20
    page = rig.config.folder / "page.html"
    result = mpirun(
        3, "qualify", rig.config.write(), "--out", page, "--seconds", "2", "--against", "clipped", "--force"
    )
    assert result.returncode in (0, 1) and result.stdout.count("quiet") == 1, result
    assert "as rank 0 of 3 that share the sensors" in page.read_text()
