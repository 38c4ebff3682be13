"""Commands to shared-memory streams. test_stream_drivers.py has the wait for a driver."""

import os
import stat
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.config import ACTUATORS, OFFSET, random_frames
from support.program import eventually, refusal
from support.reference import Reference, assert_close
from support.streams import CIRCULAR, FIELDS, HEADER_BYTES, OWN_PROGRAM, Stream, new_stream, stamp, stream_rig

FRAMES = random_frames(12)
MAP = [[1, 2, 3], [0, 4, 5]]


@pytest.fixture
def rig(config):
    for rig in stream_rig(config):
        rig.use("mirrors.dm.sink", "dm", wait_for_driver=False)
        yield rig


def make_mirror(rig, shape=(1, ACTUATORS), **fields):
    return rig.make("dm", shape, "float32", **fields)


def step(rig, mirror, pixels, **fields):
    count = mirror["cnt0"]
    rig.camera.send(pixels, **fields)
    return mirror.await_count(count + 1).ravel()


@pytest.mark.parametrize("spin", [False, True], ids=["asleep", "spinning"])
def test_the_loop_closes_from_stream_to_stream(rig, engine, spin):
    rig.config["realtime.spin"] = spin
    rig.use("sensors.wfs.source", "cam")
    camera, mirror = rig.make("cam"), make_mirror(rig)
    rig.launch()
    mirror.wait()
    assert mirror.data.tolist() == [OFFSET]
    reference = Reference(rig.config)
    for pixels in FRAMES:
        camera.write(pixels)
        mirror.wait()
        assert_close(mirror.data[0], reference.step(pixels))
        assert mirror["atime"] == camera["atime"]
    rig.daemon.stop()
    assert mirror.data.tolist() == [OFFSET]


def test_a_write_follows_the_librarys_protocol(rig):
    mirror = make_mirror(rig, cnt0=70, cnt1=3, write=1, NBkw=2, sem=3)  # its last writer died in a write
    mirror.data[:] = OFFSET  # so that no ramp follows the first write
    rig.launch()
    mirror.await_count(71)
    assert mirror["atime"] == mirror["writetime"]
    for pixels in FRAMES:
        before, exposed_ns = stamp(), time.time_ns() - 5000
        step(rig, mirror, pixels, time_ns=exposed_ns)
        assert mirror["atime"] == stamp(exposed_ns)
        assert before <= mirror["writetime"] <= stamp()
    assert (mirror["cnt0"], mirror["cnt1"]) == (71 + len(FRAMES), 0)
    assert mirror.posts() == [10] * 4
    assert mirror.writers.tolist() == [rig.daemon.process.pid] * 3


def test_a_sleeping_driver_is_woken(rig):
    mirror = make_mirror(rig)
    rig.launch()
    mirror.wait(4)
    sleepers = mirror.part("semaphores", "u4", 80)[4 * 8 + 1 :]
    with ThreadPoolExecutor(1) as driver:
        woken = driver.submit(mirror.wait, 4)
        eventually(lambda: sleepers[0], "the driver to sleep")
        rig.camera.send(FRAMES[0])
        woken.result()


def test_slice_records_and_the_history_are_kept(rig):
    mirror = make_mirror(rig, (1, 1, ACTUATORS), imagetype=CIRCULAR, CBsize=3)
    rig.launch()
    mirror.await_count(1)
    commands = [step(rig, mirror, pixels, time_ns=time.time_ns()) for pixels in FRAMES[:3]]
    assert mirror.part("slices", "i8", 5).tolist() == [*mirror["atime"], *mirror["writetime"], 4]
    assert (mirror["CBindex"], mirror["CBcycle"]) == (1, 1)
    history = mirror.part("history", "f4", 3 * ACTUATORS).reshape(3, -1)
    assert np.array_equal(history[[2, 0, 1]], commands)


@pytest.mark.parametrize("shape", [(6,), (6, 1), (2, 3)])
def test_a_vector_fills_any_stream_of_as_many_values(rig, shape):
    rig.config.remove("reconstructor")
    rig.config.update({"start": "open", "mirrors.dm.actuators": 6, "mirrors.dm.offset": [*OFFSET, 0.5]})
    mirror = make_mirror(rig, shape)
    rig.launch()
    assert mirror.await_count(1).ravel().tolist() == [*OFFSET, 0.5]


def test_a_created_image_of_counts_is_the_librarys_stream_byte_for_byte(rig, data):
    sample = data / "imagestreamio" / "t.im.shm"
    rig.config.remove("reconstructor", "mirrors.dm")
    rig.use("mirrors.dm.sink", "t", create=True, image=True, wait_for_driver=False)
    rig.config.update(
        {
            "start": "open",
            "mirrors.dm.actuators": 15,
            "mirrors.dm.map": np.ones((3, 5)),
            "mirrors.dm.offset": list(range(15)),
            "mirrors.dm.limits": {"min": 0, "max": 20},
            "mirrors.dm.counts.dtype": "uint16",
        }
    )
    rig.launch()
    ours = rig.await_stream("t")
    for _ in range(24):
        step(rig, ours, FRAMES[0])
    rig.daemon.stop()

    expected = Stream(sample, "c")  # changes stay in memory
    assert (ours["inode"], ours["creatorPID"]) == (ours.file.stat().st_ino, rig.daemon.process.pid)
    own = ["inode", "creatorPID", *(name for name in FIELDS if name.endswith("time"))]
    expected.set(**{name: ours[name] for name in own})
    expected.writers[:] = rig.daemon.process.pid
    assert ours.memory.tobytes() == expected.memory.tobytes()


def test_a_created_stream_appears_with_a_command_and_stays(rig):
    rig.use("mirrors.dm.sink", "dm00.disp-3", create=True, wait_for_driver=False)
    rig.launch()
    mirror = rig.await_stream("dm00.disp-3")
    eventually(lambda: mirror.posts()[-1], "the last post")
    assert (mirror["cnt0"], mirror.data.tolist()) == (1, [OFFSET])
    assert stat.S_IMODE(mirror.file.stat().st_mode) == 0o660
    expected = rig.make("expected", (1, ACTUATORS), "float32")
    expected.write(OFFSET)
    expected.writers[:] = rig.daemon.process.pid
    assert mirror.memory[HEADER_BYTES:].tobytes() == expected.memory[HEADER_BYTES:].tobytes()
    expected.file.unlink()
    rig.daemon.stop()

    count = mirror["cnt0"]
    rig.start_daemon()
    mirror.await_count(count + 1)  # through the mapping that a driver still has
    assert list(rig.streams.iterdir()) == [mirror.file]


def add_offload(rig, wait_for_driver=False):
    rig.config.remove("mirrors.dm.sink")
    rig.config["mirrors.dm.sink.zmq"] = "ipc://dm.sock"
    offload = {"from": "dm", "matrix": np.eye(2, ACTUATORS), "gain": 0.5, "interval_s": 0.005}
    rig.config.update({f"offloads.tilt.{key}": value for key, value in offload.items()})
    rig.use("offloads.tilt.to", "tilt", create=True, wait_for_driver=wait_for_driver)


def test_a_created_stream_is_hidden_until_it_is_written(rig):
    add_offload(rig)
    rig.launch()
    assert rig.telemetry.status_after(0.1)["offloads"]["tilt"]["attached"]
    assert not list(rig.streams.iterdir())  # nor is there a draft that a kill would leave behind
    rig.daemon.stop()
    assert not list(rig.streams.iterdir())

    rig.restart()
    command = rig.step(FRAMES[0])
    assert_close(rig.await_stream("tilt").await_count(1)[0], 0.5 * (command.values - OFFSET)[:2])


@pytest.mark.parametrize("output", ["absolute", "increment"])
def test_an_offloads_new_stream_shows_no_move_until_its_driver_has_come(rig, output):
    add_offload(rig, wait_for_driver=True)
    rig.config.update({"offloads.tilt.output": output, "offloads.tilt.to.driver": OWN_PROGRAM})
    rig.launch()
    tilt = rig.await_stream("tilt")
    assert tilt.await_count(1).tolist() == [[0, 0]]
    assert rig.control.refusal("close")["code"] == "no_mirror"
    tilt.wait()
    tilt.readers[0] = os.getpid()
    rig.control.await_status(state="closed")
    with ThreadPoolExecutor(1) as driver:
        woken = driver.submit(tilt.wait)
        eventually(lambda: tilt.part("semaphores", "u4", 2)[1], "the driver to sleep")
        command = rig.step(FRAMES[0])
        woken.result()
    assert_close(tilt.await_count(2)[0], 0.5 * (command.values - OFFSET)[:2])


def test_what_takes_the_name_meanwhile_is_left_alone(rig):
    add_offload(rig)
    rig.launch()
    rig.place("tilt", b"notes")
    rig.step(FRAMES[0])
    rig.daemon.wait_log("found a truncated file of 5 bytes")
    assert [file.read_bytes() for file in rig.streams.iterdir()] == [b"notes"]


@pytest.mark.parametrize("loss", ["removed", "replaced", "overwritten", "shrunk"])
def test_losing_the_stream_is_losing_the_mirror(rig, loss):
    rig.launch()
    assert not rig.control.status()["attached"]
    assert not rig.control.ask("close")["ok"]
    mirror = make_mirror(rig)
    mirror.await_count(1)
    last = step(rig, mirror, FRAMES[0])

    fresh = new_stream((1, ACTUATORS), "float32")
    if loss == "removed":
        mirror.file.unlink()
    elif loss == "replaced":
        rig.place("dm", fresh)
    elif loss == "overwritten":
        mirror.memory[:] = np.frombuffer(fresh, np.uint8)
    else:
        os.truncate(mirror.file, 0)
        rig.camera.send(FRAMES[1])  # to be written where there is no file
    rig.control.await_status(state="fault", cause="mirror_lost")

    if loss in ("removed", "shrunk"):
        rig.control.await_status(attached=False)
        rig.place("dm", fresh)
    mirror = Stream(mirror.file)
    assert not np.array_equal(last, OFFSET)
    eventually(lambda: mirror.data.tolist() == [OFFSET], "the ramp to the offset")
    rig.control.do("close")


def test_with_create_a_removed_stream_faults_and_is_made_again(rig):
    rig.config["mirrors.dm.sink.create"] = True
    rig.launch()
    rig.await_stream("dm").file.unlink()
    rig.control.await_status(state="fault", cause="mirror_lost")
    assert rig.await_stream("dm").data.tolist() == [OFFSET]


@pytest.mark.parametrize("create", [False, True])
@pytest.mark.parametrize(
    ("image", "content", "named"),
    [
        (False, new_stream((1, 6), "float32"), "found 6 x 1 float32, expected 5 float32 values"),
        (False, new_stream((1, 5), "int32"), "found 5 x 1 int32, expected 5 float32 values"),
        (True, new_stream((3, 2), "float32"), "found 2 x 3 float32, expected 3 x 2 float32"),
        (False, new_stream((2, 1, 5), "float32", imagetype=CIRCULAR), "found a circular buffer of 2 slices"),
    ],
    ids=["size", "type", "transposed", "circular"],
)
def test_a_stream_that_does_not_fit_stops_the_start(rig, create, image, content, named):
    rig.use("mirrors.dm.sink", "dm", create=create, image=image)
    rig.config["mirrors.dm.map"] = MAP
    file = rig.place("dm", content)
    error = refusal("run", rig.config.write(), env=rig.env)
    assert "loop.yaml:" in error
    assert f"mirrors.dm.sink.shm: {file}: {named}" in error
    assert file.read_bytes() == content


def test_one_that_comes_later_is_logged_once_and_left_alone(rig):
    rig.launch()
    content = new_stream((1, 6), "float32")
    file = rig.place("dm", content)
    rig.daemon.wait_log("found 6 x 1 float32")
    assert not rig.telemetry.status_after(0.1)["attached"]
    assert (rig.daemon.stderr.count("found 6 x 1 float32"), file.read_bytes()) == (1, content)
    make_mirror(rig).await_count(1)


def test_a_stream_takes_one_sink(rig, folder):
    mirror = make_mirror(rig)
    rig.launch()
    mirror.await_count(1)
    rig.file("alias").symlink_to(mirror.file)
    rig.config.remove("control", "telemetry")
    rig.use("mirrors.dm.sink", "alias")
    assert "in use by another sink" in refusal("run", rig.config.write("second.yaml"), env=rig.env)
    assert mirror["cnt0"] == 1


def test_a_stream_that_cannot_be_created_stops_the_start(rig):
    rig.config["mirrors.dm.sink.create"] = True
    config = rig.config.write()
    missing = {"MILK_SHM_DIR": str(rig.streams / "missing")}
    assert "cannot create it: No such file or directory" in refusal("run", config, env=missing)
    rig.file("dm").symlink_to("nothing")
    assert "found a link to nothing" in refusal("run", config, env=rig.env)
    assert list(rig.streams.iterdir()) == [rig.file("dm")]
