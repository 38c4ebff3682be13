"""libaortc's mirror and the real daemon, when their limits differ or exclude where the mirror is."""

from contextlib import suppress

import numpy as np
import pytest

from support.config import ACTUATORS
from support.drivers import STEP, driven_rig
from support.library import Mirror, Refused
from support.messages import Header
from support.program import eventually

rig = pytest.fixture(driven_rig, name="rig")


@pytest.fixture(params=["zmq", "shm"], autouse=True)
def sink(request, rig, monkeypatch):
    monkeypatch.setenv("MILK_SHM_DIR", str(rig.streams))
    if request.param == "shm":
        rig.use("mirrors.dm.sink", "dm")


def work_until(rig, mirror, wanted):
    """The rig's surface fails the test on any jump."""

    def is_reached():
        with suppress(Refused):
            while shape := mirror.poll(0.002):
                rig.surface.apply(Header(), shape.values)
        return wanted(rig.control.status())

    eventually(is_reached, "the loop")


def test_a_mirror_of_unknown_shape_is_ramped_into_new_limits(rig):
    with Mirror(rig.config.write(), position=np.zeros(ACTUATORS, np.float32)) as mirror:
        rig.start_daemon()
        work_until(rig, mirror, lambda status: status["state"] == "closed" and rig.surface.commands)
        rig.daemon.process.terminate()
        eventually(lambda: not mirror.poll(0.002) and rig.daemon.process.poll() is not None, "the exit")
        rig.daemon.wait(0)
    rig.config |= {
        "mirrors.dm.limits.min": 20 * STEP,
        "mirrors.dm.offset": 30 * STEP,
        "mirrors.dm.park": 30 * STEP,
    }
    with Mirror(rig.config.write()) as mirror:
        rig.start_daemon()
        work_until(rig, mirror, lambda _: np.all(rig.surface.position == 30 * STEP))


def test_a_command_beyond_the_drivers_limits_is_a_fault_that_ramps_back(rig):
    zeros = np.zeros(ACTUATORS, np.float32)
    with Mirror(rig.config.write(), position=zeros, min=-10 * STEP, max=10 * STEP) as mirror:
        rig.start_daemon()
        work_until(rig, mirror, lambda status: status["state"] == "closed")

        def has_faulted(status):
            rig.camera.send(rig.rising_frame())
            return status["state"] == "fault"

        work_until(rig, mirror, has_faulted)
        assert rig.control.status()["cause"] == "mirror_lost"
        work_until(rig, mirror, lambda status: status["attached"] and not rig.surface.position.any())
        assert rig.surface.commands > 20
