"""`scripts/plot-latency`, on the rows of a real bench with times of our choosing."""

import json
import subprocess

import pytest

from support.program import REPOSITORY, succeeds


@pytest.fixture(scope="module")
def rows():
    cases = ["--shape", "small", "--engine", "cpu", "--transport", "memory,direct"]
    return json.loads(succeeds("bench", *cases, "--frames", "10", "--json"))


def plot(folder, runs, *arguments):
    files = [folder / f"{at}.json" for at in range(len(runs))]
    for file, run in zip(files, runs, strict=True):
        file.write_text(json.dumps(run))
    command = [REPOSITORY / "scripts/plot-latency", *files, "--out", folder / "plot.svg", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


def test_laws_residencies_and_floors_keep_rows_of_their_own(tmp_path, rows):
    resident = rows[0] | {"engine": "resident", "residency": True}
    changes = [{}, {"residency": False}, {"law": "modal"}, {"floor": True}, {"floor": True, "engine": "cpu"}]
    table = plot(tmp_path, [[resident | change for change in changes]]).stdout.splitlines()[2:]
    assert [line.split(" | ")[0].removeprefix("| small, ") for line in table] == [
        "resident, memory",
        "resident, memory, residency off",
        "resident, memory, modal",
        "GPU floor, memory",
        "floor, memory",
    ]


def test_each_figure_is_the_median_of_the_runs_and_a_skip_ranks_last(tmp_path, rows):
    fields = ["end_to_end_p50_us", "end_to_end_p99_us", "end_to_end_p999_us"]
    times_us = [(1, None, None), (90, 1500, 2000), (2, 100, None)]
    runs = [[row | dict(zip(fields, times, strict=True)) for row in rows] for times in times_us]
    result = plot(tmp_path, runs, "--clock", "end-to-end")
    assert result.stdout.splitlines()[2:] == ["| small, cpu, direct | 2.0 | 1,500 | inf |"], result.stderr
    picture = (tmp_path / "plot.svg").read_text()
    assert "small, cpu, direct" in picture and "skips" in picture


@pytest.mark.parametrize(
    ("second_run", "said"),
    [
        (lambda rows: rows[::-1], "the runs differ"),
        (lambda rows: [row | {"rate_hz": 1} for row in rows], "the runs differ"),
        (lambda rows: rows[0], "expected the output of aortc bench"),
    ],
)
def test_runs_that_cannot_be_compared_are_refused(tmp_path, rows, second_run, said):
    result = plot(tmp_path, [rows, second_run(rows)])
    assert result.returncode == 2 and said in result.stderr
    assert not (tmp_path / "plot.svg").exists()
