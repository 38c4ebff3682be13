"""Runs the worked example of docs/calibration.md as it stands there, against HCIPy."""

import os
import re
import shutil
import subprocess
from contextlib import ExitStack, closing

import pytest

from support.alarms import alarms_in
from support.program import PROGRAM, REPOSITORY, Daemon, environment, eventually, succeeds

VENV = REPOSITORY / ".cache" / "hcipy"


def tutorial_commands():
    page = (REPOSITORY / "docs/calibration.md").read_text()
    section = page.split("\n## A worked example\n")[1].partition("\n## ")[0]
    blocks = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
    return [line for line in "".join(blocks).splitlines() if not line.startswith("SENSOR=")]


def prepared(folder, sensor):
    """Copies the example, and returns the environment for its commands."""
    if not VENV.is_dir():
        pytest.skip(f"no HCIPy in {VENV}; scripts/test installs it")
    shutil.copytree(REPOSITORY / "examples/hcipy", folder, dirs_exist_ok=True)
    return environment(None) | {
        "SENSOR": sensor,
        "PATH": f"{PROGRAM.parent}:{VENV / 'bin'}:{os.environ['PATH']}",
        "PYTHONPATH": str(REPOSITORY / "python"),
        "OMP_NUM_THREADS": "1",
    }


@pytest.mark.parametrize("sensor", ["shack_hartmann", "pyramid"])
def test_it_reaches_the_strehl_of_a_numpy_integrator(folder, sensor):
    env = prepared(folder, sensor)
    printed = ""
    with ExitStack() as running:
        log = running.enter_context((folder / "background.log").open("w"))
        for command in tutorial_commands():
            if command.endswith("&"):
                process = subprocess.Popen(
                    f"exec {command[:-1]}", shell=True, cwd=folder, env=env, stderr=log
                )
                running.enter_context(process)
                running.callback(process.terminate)
                eventually((folder / "control.sock").exists, "the daemon")
                continue
            result = subprocess.run(
                command, shell=True, cwd=folder, env=env, capture_output=True, text=True, timeout=600
            )
            assert result.returncode == 0, (command, result.stderr)
            printed += result.stdout
        assert ": closed (request)" in succeeds("ctl", folder / f"{sensor}.yaml", "status")
        assert alarms_in((folder / "background.log").read_text()) == []
    print(printed)
    opened, closed, plain_numpy = map(float, re.findall(r"^Strehl (\S+)$", printed, re.MULTILINE))
    assert opened < 0.5 and plain_numpy > 0.9
    assert closed == pytest.approx(plain_numpy, abs=0.01)
    (saved,) = (folder / "calibrated").glob("*.yaml")
    assert "81" in succeeds("check", saved)


def test_it_can_be_begun_again_after_its_telescope_was_killed(folder):
    env = prepared(folder, "shack_hartmann")
    config = folder / "shack_hartmann.yaml"
    run_telescope, turn_light_off = tutorial_commands()[1:3]
    for run in "first", "second":
        with closing(Daemon(config, folder / run)) as daemon:
            daemon.wait_ready()
            with subprocess.Popen(f"exec {run_telescope[:-1]}", shell=True, cwd=folder, env=env) as telescope:
                try:
                    subprocess.run(turn_light_off, shell=True, cwd=folder, env=env, check=True, timeout=600)
                    assert ": open (" in succeeds("ctl", config, "status").splitlines()[0]
                finally:
                    telescope.kill()
            daemon.wait_log("went away")
