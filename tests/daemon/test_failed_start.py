"""A start that fails once the loop has begun."""

from contextlib import closing

from support.config import OFFSET
from support.program import Daemon
from support.ramps import assert_ramp, displace


def test_the_mirror_is_ramped_and_the_error_is_told(rig, engine):
    rig.add_camera()
    drill = {"AORTC_DRILL": "start:10"}
    with closing(Daemon(rig.config.write(), rig.config.folder / "run", drill)) as daemon:
        rig.camera.wait_subscribed()
        rig.add_mirror().receive()
        last = displace(rig, frames=10)
        assert_ramp(rig.mirror.ramp_to(OFFSET), last, OFFSET)
        daemon.wait(1)
        assert daemon.stderr.splitlines()[-1].endswith("error: the loop could not start: start drill")
        assert "READY=1" not in daemon.notices
