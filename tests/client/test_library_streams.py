"""libaortc's camera and mirror over shared memory, against the tests' own streams and the real daemon."""

import os
import time

import numpy as np
import pytest

from support.config import ACTUATORS, HEIGHT, OFFSET, WIDTH, random_frames
from support.library import OK, SPIN, Camera, Mirror, Refused, format_of
from support.program import eventually
from support.reference import Reference, assert_close
from support.streams import CIRCULAR, Stream, stamp, stream_rig

rig = pytest.fixture(stream_rig, name="rig")


@pytest.fixture
def file(rig, monkeypatch):
    monkeypatch.setenv("MILK_SHM_DIR", str(rig.streams))
    rig.use("sensors.wfs.source", "cam")
    rig.use("mirrors.dm.sink", "dm")
    return rig.config.write()


def newest(stream):
    assert not stream["write"]
    return stream.data[stream["cnt1"]] if stream.data.ndim == 3 else stream.data


def test_a_borrowed_buffer_is_the_streams_memory_and_leaves_the_last_frame_readable(rig, file):
    with Camera(file) as camera:
        stream = Stream(rig.file("cam"))
        assert (stream.data.shape, stream["imagetype"], stream["cnt0"]) == ((2, HEIGHT, WIDTH), CIRCULAR, 0)
        last = np.zeros((HEIGHT, WIDTH))
        for frame, pixels in enumerate(random_frames(3), 1):
            buffer, time_ns = camera.buffer(), time.time_ns()
            buffer[:] = pixels
            assert np.array_equal(stream.data[1 - stream["cnt1"]], pixels)
            assert np.array_equal(newest(stream), last)
            assert camera.send(buffer, frame, time_ns) == OK
            assert np.array_equal(newest(stream), last := pixels)
            assert (stream["cnt0"], stream["atime"], stream.posts()) == (frame, stamp(time_ns), [frame] * 11)
            assert stream.part("slices", "u8", 10)[8 + stream["cnt1"]] == frame


def test_a_stream_of_one_slice_changes_only_when_a_frame_is_whole(rig, file):
    stream, (first, second) = rig.make("cam"), random_frames(2)
    with Camera(file) as camera:
        camera.send(first, 1)
        camera.buffer()[:5] = second[:5]
        camera.send_rows(camera.buffer(), 0, 5, 2)
        assert stream["cnt0"] == 1 and np.array_equal(newest(stream), first)
        camera.send_rows(second, 5, HEIGHT, 2)
        assert stream["cnt0"] == 2 and np.array_equal(newest(stream), second)


def test_a_large_frame_arrives_whole_at_any_alignment(rig, file):
    frames = np.random.default_rng(0).integers(1, 255, (3, 1001, 1003), np.uint8)
    with Camera("shm://large", format=format_of("uint8", 1003, 1001)) as camera:
        stream = Stream(rig.file("large"))
        for frame, (pixels, cut) in enumerate(zip(frames, [0, 0, 333], strict=True), 1):
            if cut:
                camera.send_rows(pixels, 0, cut, frame)
            camera.send_rows(pixels, cut, 1001, frame)
            assert np.array_equal(newest(stream), pixels)
        assert np.array_equal(stream.data[1 - stream["cnt1"]], frames[1])


def test_the_counter_keeps_the_cameras_gaps_and_always_rises(rig, file):
    (pixels,) = random_frames(1)
    counts = []
    for frames in [40, 41, 44, 44, 0], [1, 3]:
        with Camera(file) as camera:
            for frame in frames:
                camera.send(pixels, frame)
                counts.append(Stream(rig.file("cam"))["cnt0"])
    assert counts == [40, 41, 44, 45, 46, 47, 49]


def test_streams_that_do_not_fit_are_refused_and_kept(rig, file):
    rig.make("cam", (HEIGHT, WIDTH + 1))
    rig.make("dm", (1, ACTUATORS), "uint16")
    before = [rig.file(name).read_bytes() for name in ("cam", "dm")]
    with pytest.raises(Refused, match="found 21 x 14 uint16, expected 20 x 14 uint16"):
        Camera(file)
    with pytest.raises(Refused, match="expected 5 float32 values"):
        Mirror(file)
    assert [rig.file(name).read_bytes() for name in ("cam", "dm")] == before


def test_both_outlive_a_stream_that_is_truncated_and_make_one_that_is_removed(rig, file):
    (pixels,) = random_frames(1)
    with Camera(file) as camera, Mirror(file) as mirror:
        for name, call in ("cam", lambda: camera.send(pixels, 1)), ("dm", lambda: mirror.poll(0.002)):
            os.truncate(rig.file(name), 0)
            with pytest.raises(Refused, match="found a truncated file"):
                eventually(lambda call=call: call() and False, "the refusal")
            rig.file(name).unlink()
            eventually(lambda name=name, call=call: (call(), rig.file(name).exists())[1], "a new stream")
        camera.send(pixels, 2)
        assert np.array_equal(newest(Stream(rig.file("cam"))), pixels)
        Stream(rig.file("dm")).write(np.float32(OFFSET))
        assert mirror.receive().values.tolist() == OFFSET


@pytest.mark.parametrize("flags", [0, SPIN], ids=["asleep", "spinning"])
def test_the_mirror_claims_a_free_semaphore_and_gives_each_write_once(rig, file, flags):
    stream = rig.make("dm", (1, ACTUATORS), "float32")
    stream.write(np.float32([0.5] * ACTUATORS))  # by a writer that has gone
    stream.readers[9] = os.getppid()
    with Mirror(file, position=np.zeros(ACTUATORS, np.float32), flags=flags) as mirror:
        assert stream.readers.tolist() == [-1] * 8 + [os.getpid(), os.getppid()]
        assert mirror.poll() is None
        time_ns = time.time_ns()
        stream.write(np.float32([0.0625] * ACTUATORS), atime=stamp(time_ns))
        values, command = mirror.receive()
        assert (values.tolist(), command.sequence, command.time_ns) == ([0.0625] * ACTUATORS, 2, time_ns)
        assert stream.posts()[7:10] == [2, 0, 2]
        stream.post()
        stream.set(write=1, cnt0=3)
        assert mirror.poll(0.002) is None and stream.posts()[8] == 0
        stream.write(np.float32([0.25] * ACTUATORS))
        assert_close(mirror.catch_up()[:, 0], [0.1625, 0.25])
    assert stream.readers[8] == -1


def test_a_mirror_that_comes_late_gets_the_running_daemons_command(rig, file):
    rig.config["mirrors.dm.sink.create"] = True
    rig.launch()
    rig.await_stream("dm")
    assert not rig.control.status()["attached"]
    with Mirror(file) as mirror:
        assert mirror.receive().values.tolist() == OFFSET
        rig.control.await_status(attached=True)


def test_the_daemon_starts_from_the_position_and_never_waits_for_a_spinning_driver(rig, file):
    """Every move is a whole step, after which the daemon needs proof that its last write was read."""
    rig.config["mirrors.dm.limits.step"] = step = 1 / 1024
    position = np.float32(OFFSET) + np.float32(4 * step)
    frames = random_frames(1).repeat(20, axis=0)
    with Camera(rig.config.write()) as camera, Mirror(file, position=position, flags=SPIN) as mirror:
        rig.launch()
        shapes = [mirror.receive().values]
        assert shapes[0].tolist() == position.tolist()
        while shapes[-1].tolist() != OFFSET:
            shapes.append(mirror.receive().values)
        eventually(lambda: not mirror.poll() and rig.control.status()["state"] == "closed", "a closed loop")
        reference, dropped = Reference(rig.config), rig.control.status()["commands_dropped"]
        for frame, pixels in enumerate(frames, 1):
            camera.send(pixels, frame)
            values, command = mirror.receive()
            assert_close(values, reference.step(pixels))
            assert not command.limited
        assert rig.control.status()["commands_dropped"] == dropped
        assert Stream(rig.file("dm")).posts()[9] == 0
    rig.control.await_status(state="fault", cause="mirror_lost")
