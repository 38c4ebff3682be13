"""Runs part of a test in namespaces of its own, where the only network is loopback."""

import inspect
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import pytest

from support.program import environment

ISOLATED = ["unshare", "--map-root-user", "--net", "--mount"]


def call_isolated(function: Callable[..., object], arguments: str) -> str:
    """Returns what the function printed. `arguments` is Python, with the names of the function's own file."""
    if subprocess.run([*ISOLATED, "ip", "link"], capture_output=True).returncode != 0:
        pytest.skip("this machine gives no namespaces, or lacks ip")
    file = Path(inspect.getfile(function))
    script = f"from {file.stem} import *; {function.__name__}({arguments})"
    result = subprocess.run(
        [*ISOLATED, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable, "-c", script],
        env=environment({"PYTHONPATH": f"{Path(__file__).parents[1]}:{file.parent}"}),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
