"""Camera and Mirror, against the real daemon."""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
import zmq

import aortc
from aortc.command_queue import CommandQueue
from aortc.sockets import Deadline
from support.alarms import lose_position
from support.config import ACTUATORS, HEIGHT, OFFSET, WIDTH, random_frames
from support.messages import decode
from support.peers import Peer
from support.program import PATIENCE_S, eventually
from support.reference import Reference


@pytest.mark.parametrize("slices", [1, 3, HEIGHT])
def test_a_loop_through_camera_and_mirror_is_the_numpy_integrator(bench, links, slices):
    bench.start()
    eventually(lambda: bench.rtc.status()["state"] == "closed", "a closed loop")
    reference = Reference(bench.config)
    for number, frame in enumerate(random_frames(8), 1):
        command = bench.step(frame, slices=slices, time_ns=1000 + number)
        np.testing.assert_allclose(command.values, reference.step(frame), atol=1e-6)
        assert (command.header.frame, command.header.time_ns) == (number, 1000 + number)
        assert command.header.state is aortc.State.CLOSED
        assert not command.limited
    assert bench.mirror.gaps == 0


@pytest.mark.parametrize("header", [True, False])
def test_the_peers_take_their_ends_from_the_file(bench, header):
    bench.config.update({"sensors.wfs.source.bind": True, "sensors.wfs.source.pattern": "pull"})
    bench.config.update({"mirrors.dm.sink.bind": False, "mirrors.dm.sink.pattern": "push"})
    bench.config.update({"sensors.wfs.source.header": header, "mirrors.dm.sink.header": header})
    bench.config.update({"sensors.wfs.frame.dtype": "float32", "start": "open"})
    assert bench.start().values.tolist() == OFFSET
    bench.rtc.close()
    frames = random_frames(1, np.float32)
    bench.camera.send(np.asfortranarray(frames[0]).astype(">f4"))  # as a FITS reader may give it
    moved = next(command for command in bench.mirror if command.values.tolist() != OFFSET)
    np.testing.assert_allclose(moved.values, Reference(bench.config).step(frames[0]), atol=1e-6)


def test_slices_are_sent_in_row_order_under_one_counter(folder):
    frame = random_frames(1)[0]
    with aortc.Camera(f"ipc://{folder}/wfs") as camera:
        reader = Peer(zmq.SUB, camera.endpoint, bind=False)
        camera.wait_connected(PATIENCE_S)
        assert camera.send(frame, frame=41, slices=3) == 41
        assert camera.send_rows(frame[:5], 0, HEIGHT) == 42
        assert camera.send_rows(frame[5:], 5, HEIGHT) == 42
        headers, values = zip(*(decode(*next(reader.incoming("a slice"))) for _ in range(5)), strict=True)
        reader.close()
    spans = [(header.frame, header.first_row, header.rows) for header in headers]
    assert spans == [(41, 0, 4), (41, 4, 5), (41, 9, 5), (42, 0, 5), (42, 5, 9)]
    assert {(header.height, header.width) for header in headers} == {(HEIGHT, WIDTH)}
    np.testing.assert_array_equal(np.concatenate(values), np.tile(frame.ravel(), 2))


@pytest.mark.parametrize(
    ("pixels", "options", "words"),
    [
        (np.zeros((WIDTH, HEIGHT), np.uint16), {}, r"\(20, 14\) of uint16, expected \(14, 20\) of uint16"),
        (np.zeros((HEIGHT, WIDTH)), {}, r"of float64, expected \(14, 20\) of uint16"),
        (np.zeros((2, HEIGHT, WIDTH), np.uint16), {}, r"shape \(2, 14, 20\)"),
        (np.zeros((HEIGHT, WIDTH), np.uint16), {"slices": 15}, "slices: found 15"),
        (np.zeros((HEIGHT, WIDTH), np.uint16), {"frame": -1}, "frame=-1"),
    ],
)
def test_the_camera_refuses_a_frame_that_the_daemon_would_reject(config, pixels, options, words):
    with aortc.Camera(config.write()) as camera:
        with pytest.raises(ValueError, match=words):
            camera.send(pixels, **options)
        assert camera.frame == 0


@pytest.mark.parametrize("pattern", ["pub", "push"])
def test_a_camera_without_a_daemon_never_blocks(folder, pattern):
    with aortc.Camera(f"ipc://{folder}/wfs", pattern=pattern) as camera:
        assert [camera.send(np.zeros(3, np.uint8)) for _ in range(3000)][-1] == 3000
        with pytest.raises(aortc.Unreachable, match=r"no daemon listened .*/wfs within 0.02 s"):
            camera.wait_connected(0.02)


def test_a_silent_mirror_holds_no_commands_beside_zeromqs_own_queue():
    def fill(daemon):
        sent = 0
        while daemon.poll(0, zmq.POLLOUT):
            daemon.send(np.zeros(3, np.float32))
            sent += 1
        return sent

    # Within a process no kernel buffer hides what the mirror has read.
    context = zmq.Context.instance()
    with context.socket(zmq.PUSH) as daemon, context.socket(zmq.PULL) as driver:
        daemon.linger, daemon.sndhwm = 0, 1
        daemon.bind("inproc://silent")
        with closing(CommandQueue(driver, reports=False, binds=False, bare_dtype=np.dtype("f4"))) as queue:
            driver.connect("inproc://silent")
            assert fill(daemon) == 1001
            assert queue.take(Deadline(PATIENCE_S))
            assert fill(daemon) == 0


def shapes_up_to(mirror, last):
    commands = [mirror.receive(PATIENCE_S)]
    while commands[-1].values.tolist() != last:
        commands.append(mirror.receive(PATIENCE_S))
    assert not any(command.limited for command in commands)
    return np.array([command.values for command in commands], np.float64)


def test_a_new_daemon_starts_from_where_the_mirror_is(bench):
    bench.start()
    bench.rig.daemon.kill()
    far = [-0.75, 0.5, 0.0, 0.125, 0.25]
    bench.config.update({"mirrors.dm.offset": far})
    bench.rig.start_daemon()
    assert bench.mirror.receive(PATIENCE_S).values.tolist() == OFFSET
    with ThreadPoolExecutor() as threads:
        flattened = threads.submit(bench.rtc.flatten)
        shapes = shapes_up_to(bench.mirror, far)
        bench.mirror.applied()
        flattened.result()
    assert np.abs(np.diff([OFFSET, *shapes], axis=0)).max() <= 0.1
    assert bench.mirror.gaps == 1
    with pytest.raises(aortc.Timeout, match=r"no command came from ipc://.*dm.sock within 0.05 s"):
        while True:
            bench.mirror.receive(0.05)


def test_counts_and_images_ramp_from_a_known_position(bench):
    bench.config["mirrors.dm.counts"] = {"dtype": "uint16", "scale": 100, "zero": 1000}
    bench.config.update({"mirrors.dm.map": [[1, 2, 3], [4, 5, 0]], "mirrors.dm.sink.image": True})
    bench.config.update({"mirrors.dm.limits.step": 0.29, "mirrors.dm.offset": [0.6, -0.3, 0, 0, 0]})
    bench.config["safety.ramp_s"] = 0
    start = [[1000, 1000, 1000], [1000, 1000, 0]]
    first = bench.start(position=start)
    assert (first.values.dtype, first.values.tolist()) == (np.uint16, start)
    shapes = shapes_up_to(bench.mirror, [[1060, 970, 1000], [1000, 1000, 0]])
    assert 20 <= np.abs(np.diff([start, *shapes], axis=0)).max() <= 29


@pytest.mark.parametrize("step", [0.1, None])
def test_a_ramp_at_the_full_step_is_passed_on_untouched(bench, step):
    bench.config.update({"safety.ramp_s": 0, "start": "open"})
    if step is None:
        bench.config.remove("mirrors.dm.limits.step")
    bench.start()
    with ThreadPoolExecutor() as threads:
        moved = threads.submit(bench.rtc.set, {"mirrors.dm.offset": -0.75})
        shapes = shapes_up_to(bench.mirror, [-0.75] * ACTUATORS)
        moved.result()
    assert np.abs(np.diff(shapes, axis=0)).max() > 0.9 * (step or 0.16)


def test_the_mirror_needs_to_know_its_step(config):
    with pytest.raises(ValueError, match="step: found none"):
        aortc.Mirror(config.endpoint("mirrors.dm.sink"))
    with pytest.raises(ValueError, match="step: found nan"):
        aortc.Mirror(config.write(), step=math.nan)
    config["mirrors.dm.limits.step"] = np.full(ACTUATORS, 0.1)
    with pytest.raises(aortc.ConfigError, match=r"loop.yaml: mirrors.dm.limits.step: found a file"):
        aortc.Mirror(config.write())
    with pytest.raises(aortc.ConfigError, match="found the name 'tt', expected one of: dm"):
        aortc.Mirror(config.write(), "tt")


def test_the_daemon_starts_from_the_position_given_and_times_the_mirror(bench, links):
    start = [0.5, -0.5, 0.25, 0, 0.75]
    assert bench.start(position=start).values.tolist() == start
    bench.feed(
        random_frames(1), lambda: eventually(lambda: bench.rtc.status()["state"] == "closed", "closed")
    )
    assert not any(command.limited for command in bench.commands.values())
    with bench.rtc.telemetry().reports("applied") as reports:
        for frame in random_frames(5):
            bench.step(frame, time_ns=time.time_ns() - 20_000_000)
        total = next(body["total"] for _, body in reports if body["total"]["count"] == 5)
    assert total["p50_us"] >= 20_000


def test_a_lock_step_program_may_think_but_a_driver_may_not_hang(bench, links):
    bench.config.update({"safety.frame_timeout_s": 0.5, "start": "open"})
    bench.start()
    bench.camera.send(random_frames(1)[0])
    bench.mirror.receive(PATIENCE_S)
    until_s = bench.rtc.status()["uptime_s"] + 2
    eventually(lambda: bench.rtc.status()["uptime_s"] > until_s, "2 s of thought")
    assert bench.rtc.status()["faults"] == 0

    bench.rtc.close()

    def stalled():
        bench.camera.send(random_frames(1)[0])
        return bench.rtc.status()["cause"] == "mirror_stalled"

    eventually(stalled, "a stall")


@pytest.mark.parametrize(
    ("order", "from_shape", "first"),
    [("flatten", "park", OFFSET), ("close", 0.5, [0.5] * 5), ("flatten", np.arange(5) / 8, np.arange(5) / 8)],
)
def test_an_unknown_position_is_given_with_the_order(bench, order, from_shape, first):
    lose_position(bench.rig)
    with aortc.Controller(bench.config.write(), timeout_s=PATIENCE_S) as rtc:
        mirror = bench.rig.add_mirror()
        eventually(lambda: rtc.status()["attached"], "the mirror")
        with pytest.raises(aortc.Refused) as refusal:
            getattr(rtc, order)()
        assert refusal.value.code == "position_unknown"
        getattr(rtc, order)(from_shape=from_shape)
        assert mirror.receive().values.tolist() == list(first)
