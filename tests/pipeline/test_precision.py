"""`reconstructor.precision: float16`, against NumPy's own float16."""

import re

import numpy as np
import pytest

from support.config import random_frames
from support.control import controlled_rig
from support.program import refusal, succeeds
from support.reference import Reference, assert_close

rig = pytest.fixture(controlled_rig, name="rig")

FRAME = random_frames(1)[0]


def rounded(matrix):
    return matrix.astype(np.float32).astype(np.float16).astype(np.float64)


@pytest.mark.usefixtures("cpu_or_resident")
def test_first_matrix_set_live_is_stored_in_16_bits(rig):
    config = rig.config
    matrix = config.pop("reconstructor.matrix")
    config["mirrors.dm.limits.step"] = "none"
    config.update({"reconstructor.precision": "float16", "controller.leak": 1, "controller.gain": 3})
    rig.start()
    rig.control.do("set", {"reconstructor.matrix": matrix})
    rig.control.do("close")
    command = rig.step(FRAME).values

    config["reconstructor.matrix"] = matrix
    exact = Reference(config).step(FRAME)
    config["reconstructor.matrix"] = rounded(matrix)
    assert_close(command, Reference(config).step(FRAME), 2e-6)
    assert np.abs(command - exact).max() > 2e-5


@pytest.mark.parametrize("unit", [2.0**-40, 1, 2.0**40])
def test_check_prints_the_error_in_any_units(config, unit):
    matrix = config["reconstructor.matrix"].astype(np.float32)
    errors = np.linalg.norm(rounded(matrix) - matrix, axis=1) / np.linalg.norm(matrix, axis=1)
    config.update({"reconstructor.matrix": matrix * unit, "reconstructor.precision": "float16"})
    line = re.search(
        r"precision .* by (\S+) of its norm, and at most by (\S+)", succeeds("check", config.write())
    )
    assert [float(error) for error in line.groups()] == pytest.approx(
        [np.sqrt(np.mean(errors**2)), errors.max()], rel=0.01
    )


def test_the_graph_refuses_float16_and_auto_says_why(config):
    config["reconstructor.precision"] = "float16"
    line = refusal("check", config.write(), "--engine", "graph")
    assert re.search(r"loop\.yaml:\d+: reconstructor\.precision: found float16, expected float32", line)
    summary = succeeds("check", config.write(), "--engine", "auto", "--set", "gpu.launch=tail")
    assert re.search(r"engine +cpu .*has no float16", summary)
