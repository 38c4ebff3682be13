"""Between shared-memory streams the loop thread allocates nothing at all."""

import os

import numpy as np
import pytest

from support.config import HEIGHT, WIDTH, random_frames
from support.program import PROGRAM, eventually
from support.streams import OWN_PROGRAM, stream_rig

COUNTER = PROGRAM.parent / "tests" / "liballocation_counter.so"

rig = pytest.fixture(stream_rig, name="rig")


@pytest.mark.parametrize("spin", [False, True], ids=["asleep", "spinning"])
def test_the_loop_thread_allocates_nothing_as_streams_come_and_go(rig, spin):
    if not COUNTER.exists():
        pytest.skip(f"{COUNTER} is not built, as in a build with sanitizers, which own the allocator")
    counts = rig.config.folder / "counts"
    counts.write_bytes(bytes(16))
    rig.config["realtime.spin"] = spin
    rig.use("sensors.wfs.source", "cam")
    rig.use("mirrors.dm.sink", "dm", create=True, driver=OWN_PROGRAM)
    rig.launch({"LD_PRELOAD": str(COUNTER), "AORTC_ALLOCATIONS": str(counts)})

    def feed(camera, fate):
        def count():
            camera.write(np.resize(random_frames(1), camera.data.shape))
            return rig.control.status()["frames"][fate]

        before = count()
        eventually(lambda: count() > before + 20, f"{fate} frames")

    def claim():
        rig.await_stream("dm").readers[0] = os.getpid()
        return rig.control.await_status(attached=True)

    claim()
    feed(rig.make("cam"), "processed")
    feed(rig.make("cam", (4 * HEIGHT, WIDTH)), "rejected")
    os.truncate(rig.file("cam"), 0)
    rig.await_stream("dm").file.unlink()
    rig.control.await_status(attached=False)
    assert claim()["state"] == "fault"
    feed(rig.make("cam"), "processed")
    rig.daemon.stop()
    assert np.fromfile(counts, np.uint64).tolist() == [0, 0]
