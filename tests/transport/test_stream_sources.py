"""Frames from shared-memory streams."""

import os
import signal
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from support.config import HEIGHT, WIDTH, Config, random_frames
from support.program import eventually
from support.reference import Reference, assert_close
from support.streams import CIRCULAR, PLAIN, Stream, new_stream, stamp, stream_rig

FRAMES = random_frames(12)
copied_or_in_place = pytest.mark.usefixtures("cpu_or_resident")
either_wait = pytest.mark.parametrize("spin", [False, True], ids=["asleep", "spinning"])


@pytest.fixture
def rig(config):
    for rig in stream_rig(config):
        rig.use("sensors.wfs.source", "cam")
        yield rig


def follow(rig, camera, reference, frames=FRAMES[:2]):
    for pixels in frames:
        assert_close(rig.mirror.answer_to(camera.write(pixels)).values, reference.step(pixels))


@either_wait
def test_only_frames_written_after_attaching_are_processed(rig, spin):
    rig.config["realtime.spin"] = spin
    camera = rig.make("cam", NBkw=3, sem=7, CBsize=2, cnt0=40)
    camera.write(FRAMES[-1])
    rig.launch()
    follow(rig, camera, Reference(rig.config), FRAMES[:3])
    camera.set(write=1, cnt0=46)  # two frames that nobody saw
    rig.mirror.answer_to(camera.write(FRAMES[0]))
    counts = rig.telemetry.counted(4)["frames"]
    assert [counts[fate] for fate in ("processed", "skipped", "rejected", "lost")] == [4, 0, 0, 2]


def test_it_waits_for_a_stream_and_follows_a_link(rig):
    rig.launch()
    rig.daemon.wait_log(f"sensors.wfs.source.shm: {rig.file('cam')}: found no such stream")
    camera = rig.make("ocam")
    rig.file("cam").symlink_to(camera.file.name)
    rig.await_attachments(1)
    follow(rig, camera, Reference(rig.config))
    assert rig.daemon.stderr.count("found no such stream") == 1


def test_the_librarys_own_stream_is_read(rig, data):
    sample = (data / "imagestreamio" / "t.im.shm").read_bytes()
    camera = Stream(rig.place("cam", sample))
    rig.config.update(
        {
            "sensors.wfs.frame.width": 5,
            "sensors.wfs.frame.height": 3,
            "sensors.wfs.subapertures": {"grid": [2, 1], "origin": [0, 0], "pitch": 2, "size": 3},
            "reconstructor.matrix": rig.config["reconstructor.matrix"][:, :4],
        }
    )
    rig.launch()
    assert camera.finish() == 26
    assert_close(rig.mirror.answer_to(26).values, Reference(rig.config).step(np.arange(15).reshape(3, 5)))


def test_time_is_the_acquisition_time_where_that_is_recent(rig):
    camera = rig.make("cam")
    rig.launch()
    now_ns = time.time_ns()
    for atime, expected_ns in [
        (stamp(now_ns - 1234), now_ns - 1234),
        (divmod(now_ns, 10**9), now_ns),
        ((0, 0), 0),
        ((86400, 5), 0),
        ((2**63 - 1, 0), 0),
        ((stamp()[0], 2**63 - 1), 0),
    ]:
        assert rig.mirror.answer_to(camera.write(FRAMES[0], atime=atime)).header.time_ns == expected_ns


def test_a_ring_as_milk_makes_it_is_read(rig, data):
    camera = Stream(rig.place("cam", (data / "imagestreamio" / "unflagged_ring.im.shm").read_bytes()))
    rig.config.update(
        {
            "sensors.wfs.frame.width": 4,
            "sensors.wfs.frame.height": 3,
            "sensors.wfs.subapertures": {"grid": [2, 1], "origin": [0, 0], "pitch": 1, "size": 3},
            "reconstructor.matrix": rig.config["reconstructor.matrix"][:, :4],
        }
    )
    rig.launch()
    reference = Reference(rig.config)
    for recorded in range(3, 7):  # the frames that the sample holds
        pixels = (7 * recorded + 3 * np.arange(12).reshape(3, 4)) % 101
        assert_close(rig.mirror.answer_to(camera.finish(cnt1=recorded % 4)).values, reference.step(pixels))


@copied_or_in_place
@pytest.mark.parametrize("imagetype", [CIRCULAR, PLAIN], ids=["flagged", "unflagged"])
def test_a_ring_gives_its_last_slice(rig, imagetype):
    camera = rig.make("cam", (3, HEIGHT, WIDTH), imagetype=imagetype)
    rig.launch()
    reference = Reference(rig.config)
    for index, pixels in enumerate(FRAMES[:5]):
        frame = camera.write(pixels, cnt1=index % 3)
        assert_close(rig.mirror.answer_to(frame).values, reference.step(pixels))
    for count, beyond in enumerate([3, 2**40], 6):
        camera.finish(cnt1=beyond)
        assert rig.telemetry.counted(count)["rejected"]["malformed"] == count - 5
    rig.daemon.wait_log("a cnt1 that names one of its slices")
    rig.mirror.answer_to(camera.write(FRAMES[0], cnt1=0))
    frames = rig.telemetry.counted(8)["frames"]
    assert (frames["processed"], frames["lost"]) == (6, 0)


@copied_or_in_place
def test_a_stream_of_one_axis_is_a_vector(rig):
    config = rig.config
    config.remove("sensors.wfs.subapertures", "sensors.wfs.frame")
    config["mirrors.dm.limits.step"] = "none"
    config.update({"sensors.wfs.type": "vector", "sensors.wfs.frame.width": 12})
    camera = rig.make("cam", (12,), "float32")
    rig.launch()
    slopes = np.linspace(-1, 1, 12)
    expected = config["mirrors.dm.offset"] - 0.3 * config["reconstructor.matrix"] @ slopes
    assert_close(rig.mirror.answer_to(camera.write(slopes)).values, expected)


@copied_or_in_place
def test_another_format_is_named_and_fits_once_it_is_set(rig):
    rig.config["start"] = "open"
    camera = rig.make("cam", (WIDTH, HEIGHT))  # as many bytes as are expected
    rig.launch()
    camera.write(FRAMES[0].T)
    message = rig.telemetry.event(kind="rejected", cause="wrong_format")["message"]
    assert f"found {HEIGHT} x {WIDTH} uint16, expected {WIDTH} x {HEIGHT} uint16" in message

    attachments = rig.attachments()
    camera = rig.make("cam", (64, 48), "float64")
    rig.await_attachments(attachments + 1)
    rig.change(
        {f"sensors.wfs.frame.{key}": to for key, to in [("width", 48), ("height", 64), ("dtype", "float64")]}
    )
    rig.control.do("close")
    follow(rig, camera, Reference(rig.config), np.random.default_rng(2).uniform(1, 9, (2, 64, 48)))


def test_a_writer_that_dies_in_a_frame_leaves_it_unused(rig):
    camera = rig.make("cam")
    rig.launch()
    camera.set(write=1, cnt0=1)
    camera.data[:7] = FRAMES[5][:7]
    assert not any(rig.telemetry.status_after(0.1)["frames"].values())
    camera.set(cnt0=0, write=0)  # its successor counts from the start
    assert not any(rig.telemetry.status_after(0.1)["frames"].values())
    follow(rig, camera, Reference(rig.config))
    camera.set(cnt0=0)
    assert rig.telemetry.status_after(0.1)["frames"]["processed"] == 2


@either_wait
@copied_or_in_place
def test_a_free_running_writer_never_gives_a_torn_frame(rig, spin):
    side, config = 1024, rig.config
    config["mirrors.dm.limits.step"] = "none"
    config.update(
        {
            "realtime.spin": spin,
            "sensors.wfs.frame.width": side,
            "sensors.wfs.frame.height": side,
            "sensors.wfs.subapertures": {"grid": [1, 6], "origin": [0, 0], "pitch": 203, "size": 5},
            "controller.leak": 1,  # so that a command depends on its own frame alone
        }
    )
    random = np.random.default_rng(3)
    patterns = random.integers(1, 250, (7, side, side), np.uint16)
    expected = [Reference(config).step(pixels) for pixels in patterns]
    camera = rig.make("cam", (side, side))
    rig.launch()
    done = threading.Event()

    def write_freely():
        # The longest pause lets even a slow reader copy a whole frame.
        while not done.wait(random.choice([0, 1e-5, 1e-4, 1e-3] * 2 + [2e-2])):
            pixels = patterns[(camera["cnt0"] + 1) % len(patterns)]
            camera.set(write=1)
            for rows in (slice(-16, None), slice(-16)):  # ahead of a reader that has begun
                camera.data[rows] = pixels[rows]
            camera.finish()

    def enough():
        while rig.mirror.socket.poll(0):
            command = rig.mirror.receive()
            assert_close(command.values, expected[command.header.frame % len(patterns)])
        return len(rig.mirror.history) > 200 and rig.control.status()["rejected"]["partial"] >= 20

    writer = threading.Thread(target=write_freely)
    writer.start()
    try:
        eventually(enough, "both whole and torn frames")
    finally:
        done.set()
        writer.join()
    rig.daemon.wait_log("frame rejected: it was overwritten")


@either_wait
@copied_or_in_place
def test_a_stream_is_followed_however_it_is_made_again(rig, spin):
    rig.config["realtime.spin"] = spin
    rig.launch()
    reference, file = Reference(rig.config), rig.file("cam")

    def fresh(**fields):
        return new_stream((HEIGHT, WIDTH), "uint16", **fields)

    def remove_first():
        file.unlink()
        rig.daemon.wait_log("the stream was removed")
        rig.place("cam", fresh())

    def overwrite():
        with file.open("r+b") as same:
            same.write(fresh(cnt0=900))

    def shrink_first():
        os.truncate(file, 0)
        rig.daemon.wait_log("found a truncated file of 0 bytes")
        file.write_bytes(fresh(NBkw=50))

    def replace():
        rig.place("cam", fresh())

    for count, make in enumerate([replace, replace, remove_first, overwrite, shrink_first], 1):
        make()
        rig.await_attachments(count)
        follow(rig, Stream(file), reference)
    assert rig.telemetry.counted(10)["frames"]["processed"] == 10


@copied_or_in_place
def test_a_stream_that_is_emptied_and_filled_as_it_was_gives_its_new_frames(rig):
    camera = rig.make("cam")
    rig.launch()
    reference = Reference(rig.config)
    follow(rig, camera, reference)
    content = camera.file.read_bytes()
    rig.daemon.process.send_signal(signal.SIGSTOP)
    eventually(lambda: all(state == "T" for state in thread_states(rig)), "every thread to stop")
    camera.file.write_bytes(content)
    rig.daemon.process.send_signal(signal.SIGCONT)
    follow(rig, Stream(camera.file), reference, FRAMES[2:5])
    assert rig.attachments() <= 1


def thread_states(rig):
    tasks = Path(f"/proc/{rig.daemon.process.pid}/task").iterdir()
    return [(task / "stat").read_text().rpartition(")")[2].split()[0] for task in tasks]


@pytest.mark.usefixtures("gpu_engine")
def test_a_gpu_engine_reads_in_place(rig):
    rig.launch()
    camera = rig.make("cam")
    rig.await_attachments(1)
    if "cannot pin it" in rig.daemon.stderr and os.environ.get("AORTC_REQUIRE_GPU") != "1":
        pytest.skip("this driver does not pin files")
    assert "the GPU reads it in place" in rig.daemon.stderr
    follow(rig, camera, Reference(rig.config), FRAMES)


def test_sizes_in_a_live_header_are_never_trusted(rig):
    camera = rig.make("cam")
    rig.launch()
    camera.set(size=(4096, 4096, 0), nelement=2**24, imdatamemsize=2**25)
    camera.finish()
    rig.daemon.wait_log("found a truncated file")
    assert not any(rig.control.status()["frames"].values())


def test_a_reused_sample_outlasts_a_bad_frame(rig):
    config = rig.config
    config.update({f"sensors.slow.{key}": value for key, value in config.section("sensors.wfs").items()})
    rig.use("sensors.slow.source", "slow")
    matrix = config["reconstructor.matrix"]
    config.update({"sensors.slow.sync": "async", "sensors.slow.reuse": True, "sensors.slow.max_age_s": 600})
    config["reconstructor.matrix"] = np.hstack([0 * matrix, matrix])
    camera, slow = rig.make("cam"), rig.make("slow")
    rig.launch()
    reference = Reference(Config(config.folder))  # of one sensor

    def slow_frames(fate):
        return rig.control.status()["sensors"]["slow"]["frames"][fate]

    slow.write(FRAMES[7])
    rig.telemetry.status_after(0.05)
    assert_close(rig.mirror.answer_to(camera.write(FRAMES[0])).values, reference.step(FRAMES[7]))
    attachments = rig.attachments()
    slow = rig.make("slow", dtype="int16")
    rig.await_attachments(attachments + 1)
    slow.write(FRAMES[8])
    eventually(lambda: slow_frames("rejected"), "the rejection")
    assert_close(rig.mirror.answer_to(camera.write(FRAMES[0])).values, reference.step(FRAMES[7]))
