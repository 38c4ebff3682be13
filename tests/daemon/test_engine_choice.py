"""Which engine runs, at the start and after a change of shape."""

import re
import subprocess

import numpy as np
import pytest

from support.config import random_frames
from support.control import controlled_rig
from support.program import NO_GPU, REPOSITORY, refusal, succeeds

rig = pytest.fixture(controlled_rig, name="rig")

METHOD = "sensors.wfs.centroid.method"
IMAGE = "sensors.wfs.centroid.image"
CORRELATION = {METHOD: "correlation", IMAGE: np.eye(5)}


def chosen(config, *arguments):
    return re.search(r"^engine +(.*)$", succeeds("check", config.write(), *arguments), re.MULTILINE)[1]


def test_resident_without_a_gpu_is_an_error(config):
    line = refusal("check", config.write(), "--engine", "resident", status=1, env=NO_GPU)
    assert "engine: found resident, which cannot run here" in line


def test_a_driver_that_is_too_old_is_a_warning_that_names_the_one_needed(rig):
    rig.config["engine"] = "auto"
    if "without CUDA" in chosen(rig.config):
        pytest.skip("this build has no CUDA")
    library = rig.config.folder / "libcuda.so.1"
    subprocess.run(["cc", "-shared", "-o", library, REPOSITORY / "tests/support/old_driver.c"], check=True)
    env = {"LD_LIBRARY_PATH": str(library.parent)}
    complaint = r"supports CUDA 12\.2, .* needs driver 5[58]0"
    assert re.search(f"WARN +driver .*{complaint}", succeeds("doctor", "--seconds", "0", env=env))
    assert re.search(f"warning: engine cpu .*{complaint}", rig.start_daemon(env).stderr)


@pytest.mark.usefixtures("resident")
def test_auto_prefers_resident_and_says_why_not(config):
    config["engine"] = "auto"
    assert chosen(config).startswith("resident ")
    assert chosen(config, "--set", "reconstructor.precision=float16").startswith("resident ")
    assert re.match("graph .*gpu.launch asks for the graph", chosen(config, "--set", "gpu.launch=host"))
    assert re.match(
        "cpu .*asks for the graph, and the graph has no float16",
        chosen(config, "--set", "gpu.launch=host", "--set", "reconstructor.precision=float16"),
    )


@pytest.mark.usefixtures("resident")
def test_auto_stays_on_resident_for_a_new_method(rig):
    rig.config.update({"engine": "auto", "start": "open"})
    rig.start()
    rig.control.do("set", CORRELATION)
    assert rig.control.status()["engine"] == "resident"
    rig.step(random_frames(1)[0])
