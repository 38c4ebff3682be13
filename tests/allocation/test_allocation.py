"""The loop thread of the real daemon allocates nothing outside libzmq, and with direct links nothing."""

import socket
import time

import numpy as np
import pytest

from support.config import ACTUATORS, SLOPES, random_frames
from support.drivers import DrivenRig, Surface
from support.messages import CLOSED, encode
from support.plugins import MISCHIEF, WILD, basis_keys, use_plugin
from support.program import PATIENCE_S, PROGRAM, succeeds
from support.stages import add_every_stage

COUNTER = PROGRAM.parent / "tests" / "liballocation_counter.so"
FRAMES = 200


def assert_none_of_ours(counts, links):
    ours, libzmqs = np.fromfile(counts, np.uint64)
    assert ours == 0
    if links == "direct":
        assert libzmqs == 0
    else:
        assert libzmqs >= FRAMES, "the counter did not see the loop thread"


@pytest.mark.parametrize("threads", [1, 2])
def test_the_loop_thread_allocates_nothing_outside_libzmq(rig, links, engine, threads):
    if engine != "cpu" and (threads > 1 or rig.config["gpu.launch"] in ("host", "stream")):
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
    rig.add_mirror()
    succeeds("ctl", rig.config.folder / "loop.yaml", "flatten", "--from", "0.25")
    rig.mirror.receive()
    rig.camera.close()
    rig.add_camera().wait_subscribed()
    rig.step(frames[0])
    rig.daemon.stop()

    assert_none_of_ours(counts, links)


def test_nor_does_it_with_reports_and_a_frozen_camera(config, links):
    if not COUNTER.exists():
        pytest.skip(f"{COUNTER} is not built, as in a build with sanitizers, which own the allocator")
    counts = config.folder / "counts"
    counts.write_bytes(bytes(16))
    with DrivenRig(config) as rig:
        rig.config.remove("safety.stale_periods")
        rig.env |= {"LD_PRELOAD": str(COUNTER), "AORTC_ALLOCATIONS": str(counts)}
        rig.surface = Surface(0.125)
        rig.begin(reports=True)
        rig.driver.socket.send(b"a bad report")
        rig.raise_mirror(FRAMES)
        frozen = rig.rising_frame()
        while rig.driver.last.state == CLOSED:
            rig.driver.answer(rig.camera.send(frozen, time_ns=time.time_ns()))
        rig.stop()

    assert_none_of_ours(counts, links)


def test_nor_does_it_to_look_up_a_name_or_refuse_a_peer(rig):
    if not COUNTER.exists():
        pytest.skip(f"{COUNTER} is not built, as in a build with sanitizers, which own the allocator")
    counts = rig.config.folder / "counts"
    counts.write_bytes(bytes(16))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE_S)
        rig.config["sensors.wfs.source.zmq"] = f"tcp://localhost:{listener.getsockname()[1]}"
        rig.start_daemon({"LD_PRELOAD": str(COUNTER), "AORTC_ALLOCATIONS": str(counts)})
        for _ in range(2):
            with listener.accept()[0] as stranger:
                stranger.sendall(b"another protocol")
                rig.daemon.wait_log("was refused")
    rig.daemon.stop()

    assert_none_of_ours(counts, "direct")


def test_nor_does_it_with_every_stage_and_several_sensors(rig, links):
    if not COUNTER.exists():
        pytest.skip(f"{COUNTER} is not built, as in a build with sanitizers, which own the allocator")
    config, counts = rig.config, rig.config.folder / "counts"
    counts.write_bytes(bytes(16))
    add_every_stage(config)
    config.add("sensors.tt", like="sensors.wfs", sync="async")
    config.update(
        {
            "control.zmq": "ipc://control.sock",
            "reconstructor.matrix": np.tile(config["reconstructor.matrix"], 2),
        }
    )
    config["controller.pseudo_open_loop"] = {
        "interaction": np.full((2 * SLOPES, 9), 0.1),
        "delay_frames": 1.5,
    }
    rig.start({"LD_PRELOAD": str(COUNTER), "AORTC_ALLOCATIONS": str(counts)})
    for request in (
        ["set", f"reconstructor.modes_to_commands={np.eye(9, ACTUATORS).tolist()}", "mirrors.woofer.dead=0"],
        [
            "set",
            "controller.leak=null",
            "controller={type: iir, numerator: [0.1, 0.1], denominator: [1, 0, -0.5]}",
        ],
        ["flatten", "woofer"],
        ["close"],
    ):
        for number, pixels in enumerate(random_frames(FRAMES // 4)):
            for first in (0, 7):
                rig.cameras["tt"].send_parts(encode(pixels, (first, first + 7), frame=number))
            rig.step(pixels)
        succeeds("ctl", config.folder / "loop.yaml", *request)
    rig.daemon.stop()

    assert_none_of_ours(counts, links)


def test_nor_does_it_under_a_plugin(rig):
    if not COUNTER.exists():
        pytest.skip(f"{COUNTER} is not built, as in a build with sanitizers, which own the allocator")
    config, counts = rig.config, rig.config.folder / "counts"
    counts.write_bytes(bytes(16))
    use_plugin(config)
    config.update(basis_keys() | {"control.zmq": "ipc://control.sock"})
    config.set_direct()
    rig.start({"LD_PRELOAD": str(COUNTER), "AORTC_ALLOCATIONS": str(counts)})
    for request in (
        ["set", "controller.parameters.spare_bytes=999"],
        ["flatten"],
        ["close"],
        ["set", f"{MISCHIEF}={WILD}"],
    ):
        succeeds("ctl", config.folder / "loop.yaml", *request)
        for pixels in random_frames(8):
            rig.step(pixels)
    rig.daemon.stop()

    assert_none_of_ours(counts, "direct")
