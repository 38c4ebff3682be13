"""Under Linux's usual limit on a socket's buffer, the daemon says when and why a camera's frames are lost."""

import signal
import socket
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest

from support.config import Config
from support.gige_camera import GigeCamera, GigeRig, random_pixels, require_aravis
from support.namespaces import call_isolated
from support.program import REPOSITORY, eventually, preloading

REMEDY = "sysctl -w net.core.rmem_max=8388608"


@contextmanager
def limited_rig(folder):
    """Gives the rig, and the environment for its daemon."""
    env = preloading(REPOSITORY / "tests/support/stock_buffer_limit.c", Path(folder))
    with closing(GigeCamera()) as camera, GigeRig(Config(Path(folder)), camera) as rig:
        yield rig, env


def await_empty_socket(rig):
    def waiting_bytes():
        rows = (line.split() for line in Path("/proc/net/udp").read_text().splitlines())
        port = f"0100007F:{rig.gige['port']:04X}"
        return next(int(row[4].partition(":")[2], 16) for row in rows if row[1] == port)

    eventually(lambda: waiting_bytes() == 0, "the loop to read its socket")


def overflow(folder):
    with limited_rig(folder) as (rig, env):
        rig.begin(env)
        rig.assert_arrives(random_pixels())
        # Neither a stranger's packet nor one that the network lost is the buffer's fault.
        with socket.socket(type=socket.SOCK_DGRAM) as stranger:
            stranger.sendto(b"noise", rig.gige.destination())
        rig.assert_arrives(random_pixels(seed=1))
        rig.gige.send(rig.gige.packets(random_pixels())[:3])
        rig.assert_arrives(random_pixels(seed=2))

        rig.daemon.suspend()
        for _ in range(300):
            rig.gige.send(rig.gige.packets(random_pixels()))
        rig.daemon.process.send_signal(signal.SIGCONT)
        await_empty_socket(rig)
        rig.gige.send(rig.gige.packets(random_pixels()))
        event = rig.telemetry.event(kind="camera", cause="socket_buffer", severity="warning")
        assert "its socket of 208 KB was full (overflows so far: 1)" in event["message"]
        assert REMEDY in event["message"]


def large_frame(folder):
    with limited_rig(folder) as (rig, env):
        rig.config.update({"sensors.wfs.frame.width": 352, "sensors.wfs.frame.height": 352})
        rig.config.update({"mirrors.dm.actuators": 1, "reconstructor.matrix": np.ones((1, 352 * 352))})
        rig.gige["packet_size"] = 1500
        rig.begin(env)
        rig.daemon.wait_log(f"its socket holds 208 KB and a frame has 242 KB; run `{REMEDY}`")
        # It is kept all the same, if the loop reads it as it comes.
        packets = rig.gige.packets(np.zeros((352, 352), int))
        for first in range(0, len(packets), 64):
            rig.gige.send(packets[first : first + 64])
            await_empty_socket(rig)
        rig.mirror.answer_to(rig.gige.block)


@pytest.mark.parametrize("case", [overflow, large_frame])
def test_the_daemon_names_the_limit_and_the_remedy(folder, case):
    require_aravis()
    call_isolated(case, repr(str(folder)))
