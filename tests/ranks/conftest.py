import numpy as np
import pytest

from support.config import ACTUATORS, SLOPES
from support.control import ControlledRig
from support.ranks import use_ranks


@pytest.fixture
def rig(config):
    """A loop with three like sensors, in one process until use_ranks() is called."""
    config.add("sensors.b", like="sensors.wfs")
    config.add("sensors.c", like="sensors.wfs")
    config["reconstructor.matrix"] = np.random.default_rng(6).normal(0, 0.05, (ACTUATORS, 3 * SLOPES))
    with ControlledRig(config) as rig:
        yield rig


@pytest.fixture(params=["sensors", "rows"])
def split(request, rig):
    """Runs the test on three ranks, once for each split."""
    use_ranks(rig, 3, request.param)
    return request.param
