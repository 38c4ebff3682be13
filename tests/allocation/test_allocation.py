"""The loop thread of the real daemon allocates nothing outside libzmq."""

import numpy as np
import pytest

from support.config import random_frames
from support.messages import CLOSED, encode
from support.program import PROGRAM, succeeds

COUNTER = PROGRAM.parent / "tests" / "liballocation_counter.so"
FRAMES = 200


@pytest.mark.parametrize("threads", [1, 2])
def test_the_loop_thread_allocates_nothing_outside_libzmq(rig, engine, threads):
    if engine == "graph" and (threads > 1 or rig.config["gpu.launch"] in ("host", "stream")):
        pytest.skip("only the persistent launches promise to make no CUDA call")
    if not COUNTER.exists():
        pytest.skip(f"{COUNTER} is not built, as in a build with sanitizers, which own the allocator")
    counts = rig.config.folder / "counts"
    counts.write_bytes(bytes(16))
    rig.config.update({"cpu.threads": threads, "control.zmq": "ipc://control.sock", "mirrors.dm.park": 0})
    rig.start({"LD_PRELOAD": str(COUNTER), "AORTC_ALLOCATIONS": str(counts)})

    # Every path of the loop: whole and sliced frames, rejections, hold, changes, orders, a fault, ramps.
    frames = random_frames(FRAMES)
    for pixels in frames:
        rig.step(pixels, time_ns=1)
    rig.camera.send_parts(b"garbage")
    for first in (0, 7):
        rig.camera.send_parts(encode(frames[0], (first, first + 7), frame=900))
    rig.mirror.answer_to(900)
    rig.step(np.zeros_like(frames[0]))
    rig.feed_until(frames[0], CLOSED)
    for request in (
        ["set", "controller.gain=0.1", "mirrors.dm.offset=0.5"],
        ["pause"],
        ["flatten"],
        ["close"],
    ):
        succeeds("ctl", rig.config.folder / "loop.yaml", *request)
        rig.step(frames[0])
    rig.mirror.close()
    rig.telemetry.status(state="fault")
    rig.add_mirror().receive()
    rig.daemon.stop()

    ours, libzmqs = np.fromfile(counts, np.uint64)
    assert libzmqs >= FRAMES, "the counter did not see the loop thread"
    assert ours == 0
