"""A loop's name in place of /etc/aortc/NAME.yaml."""

import subprocess

import pytest

from support.loop_folder import private_etc
from support.program import NO_GPU, PATIENCE_S, PROGRAM, environment

LOOP_FILE = "/etc/aortc/bench.yaml"


class Host:
    """Has the loops `bench` and `tiptilt`. Each file has an unknown key, so an error shows which was read."""

    def __init__(self, folder):
        self.prefix, self.work = private_etc(folder / "etc"), folder / "work"
        self.loops = folder / "etc/aortc"
        self.work.mkdir()
        for name in ("bench.yaml", "tiptilt.yaml", "bench.ranks"):
            self.write(self.loops / name)

    def write(self, name):
        (self.work / name).parent.mkdir(exist_ok=True)
        (self.work / name).write_text("control: {wrong: 1}\ntelemetry: {wrong: 1}\n")

    def says(self, line, **env):
        """Returns the warning about CONFIG, if there is one, and the error."""
        result = subprocess.run(
            [*self.prefix, PROGRAM, *line.split()],
            cwd=self.work,
            env=environment(NO_GPU | env),
            capture_output=True,
            text=True,
            timeout=PATIENCE_S,
        )
        assert result.returncode == 2, result
        *warnings, error = result.stderr.splitlines()
        return "".join(line for line in warnings if "taking" in line), error.partition("error: ")[2]


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path)


def test_every_kind_of_command_takes_a_name(host):
    for line in [
        "run bench",
        "check bench tiptilt",
        "ctl bench status",
        "top bench",
        "calibrate dark bench",
        "calibrate geometry bench",
        "adapt bench",
        "tune bench --force",
        "doctor bench",
        "qualify bench --out report.html",
    ]:
        warning, error = host.says(line)
        assert not warning and error.startswith(LOOP_FILE), line


def test_an_unknown_name_lists_the_loops(host):
    host.write("spare.yaml")
    assert host.says("top spare")[1].endswith("which has bench, tiptilt; did you mean 'spare.yaml'?")
    assert host.says("top missing.yaml")[1].startswith("missing.yaml")
    # A further rank never reads its CONFIG, and so must not refuse it for being unknown on its node.
    assert "which has" not in host.says("run spare", OMPI_COMM_WORLD_RANK="1")[1]


def test_a_file_of_that_name_comes_first_with_a_warning(host):
    host.write("bench")
    host.write("other")
    warning, error = host.says("ctl bench close")
    assert LOOP_FILE in warning and error.startswith("bench:")
    warning, error = host.says("ctl other close")
    assert not warning and error.startswith("other:")


@pytest.mark.parametrize("local", ["bench.yaml", "bench/config.yaml"])
def test_a_similar_file_is_not_taken_but_is_named(host, local):
    host.write(local)
    warning, error = host.says("ctl bench close")
    assert warning.endswith(f"give {local}") and error.startswith(LOOP_FILE)


def test_the_loops_own_file_gives_no_warning(host):
    host.work = host.loops
    assert host.says("ctl bench close")[0] == ""


def test_a_folder_comes_first_only_as_a_recording_and_where_one_is_taken(host):
    (host.work / "bench").mkdir()
    assert host.says("adapt bench")[1].startswith(LOOP_FILE)
    host.write("bench/manifest.json")
    assert host.says("top bench")[1].startswith(LOOP_FILE)
    for line in ("adapt bench --dry-run", "tune bench --force"):
        warning, error = host.says(line)
        assert "recording" in warning and LOOP_FILE in warning and error.startswith("bench/manifest.json")
