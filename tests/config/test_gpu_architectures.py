"""Which GPU architectures the demo's build and a full build compile for."""

import json
import os
import re
import shutil
import subprocess

import pytest

from support.program import REPOSITORY


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not on the path")
def test_only_the_demo_leaves_out_the_cards_that_are_absent(tmp_path):
    def architectures(only_this_gpu, nvidia_smi):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{nvidia_smi}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        env = {name: value for name, value in os.environ.items() if name != "CUDAARCHS"}
        command = ["cmake", "-G", "Ninja", "-S", REPOSITORY, "-B", tmp_path / "build", "-DAORTC_TESTS=OFF"]
        subprocess.run(
            [*command, f"-DAORTC_ONLY_THIS_GPU={only_this_gpu}"],
            env=env | {"PATH": f"{tmp_path}:{env['PATH']}"},
            check=True,
        )
        units = json.loads((tmp_path / "build/compile_commands.json").read_text())
        return set(re.findall(r"arch=compute_(\d+)", "".join(unit["command"] for unit in units)))

    assert architectures("ON", "echo 'No devices were found'; exit 6") == set()
    assert architectures("ON", "echo 8.9") == {"80"}
    assert architectures("OFF", "echo 8.9") >= {"80", "90"}
