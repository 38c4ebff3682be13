"""A stream holds one write, so the daemon waits for the reader that counts as the driver."""

import os
import subprocess
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest

from support.config import ACTUATORS
from support.drivers import STEP, driven_rig
from support.program import eventually, refusal
from support.streams import OWN_PROGRAM

rig = pytest.fixture(driven_rig, name="rig")


@pytest.fixture
def stream(rig):
    rig.use("mirrors.dm.sink", "dm", driver=OWN_PROGRAM)
    return rig.make("dm", (1, ACTUATORS), "float32")


class Reader:
    """Claims a semaphore as the library does, and keeps the first actuator of each write that it reads."""

    def __init__(self, stream, semaphore=0, pid=None):
        self.stream, self.semaphore = stream, semaphore
        self.seen = []
        stream.flush(semaphore)
        stream.readers[semaphore] = pid or os.getpid()

    def take(self, delay_s=0):
        self.stream.wait(self.semaphore)
        time.sleep(delay_s)
        self.read()

    def read(self):
        self.seen.append(float(self.stream.data[0, 0]))

    def take_until(self, value, delay_s=0):
        while self.seen[-1:] != [value]:
            self.take(delay_s)


def largest_steps(*readers):
    return np.abs(np.diff(np.concatenate([reader.seen for reader in readers]))).max() / STEP


def raise_mirror(rig, reader, steps):
    for _ in range(steps):
        rig.camera.send(rig.rising_frame())
        reader.take_until(reader.seen[-1] + STEP)


def begin(rig, stream, steps, pid=None):
    driver = Reader(stream, pid=pid)
    rig.start_daemon()
    driver.take()
    raise_mirror(rig, driver, steps)
    return driver


@contextmanager
def other_process(program=OWN_PROGRAM):
    with subprocess.Popen([f"/opt/{program}", "600"], executable="sleep") as process:
        try:
            yield process.pid
        finally:
            process.kill()


def test_a_driver_that_pauses_misses_no_step(rig, stream):
    rig.config["safety.slow_mirror_s"] = "none"
    driver = begin(rig, stream, 10)
    assert rig.feed(100)["state"] == "closed"
    rig.daemon.wait_log(f"process {os.getpid()}, has stopped reading")
    rig.control.send("flatten")
    driver.take_until(0, delay_s=0.003)
    assert largest_steps(driver) == 1


def take_without_sleeping(stream):
    eventually(lambda: stream.posts()[0], "a post")
    stream.wait(0)


def test_a_driver_that_spins_and_stalls_before_some_reads_misses_no_step(rig, stream):
    rig.config |= {"safety.slow_mirror_s": "none", "safety.frame_timeout_s": 600}
    driver = Reader(stream)
    rig.start_daemon()
    rig.control.await_status(state="closed")
    while driver.seen[-1:] < [20 * STEP]:
        take_without_sleeping(stream)
        stalls = len(driver.seen) % 3 == 2
        if not stalls:
            driver.read()
        eventually(lambda: rig.feed(1) and stream.posts()[0], "the daemon to post again")
        if stalls:
            driver.read()
    assert largest_steps(driver) == 1


def test_a_driver_that_spins_gets_one_post_for_each_small_move(rig, stream):
    rig.config["mirrors.dm.limits.step"] = 0.5
    rig.config["controller.gain"] = 0.001
    Reader(stream)
    rig.start_daemon()
    rig.control.await_status(state="closed")

    def drops_a_frame():
        stream.flush(0)
        before = rig.control.status()["commands_dropped"]
        return rig.feed(1)["commands_dropped"] > before

    def has_made_first_moves():
        writes = stream["cnt0"]
        if not drops_a_frame():
            return stream["cnt0"] > 3
        # The daemon repeats a dropped command, which must not take the next frame's turn.
        eventually(lambda: stream.flush(0) or stream["cnt0"] > writes, "the repeat")
        return False

    # Only the first move needs proof that the driver has read the position.
    eventually(has_made_first_moves, "the first moves")
    assert stream["cnt0"] < 25
    for writes in range(stream["cnt0"] + 1, 50):
        assert not drops_a_frame()
        assert (stream["cnt0"], stream.posts()[0]) == (writes, 1)
    assert stream.data[0, 0] > 0


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_driver_that_pauses_while_the_daemon_restarts(rig, stream, ending):
    driver = begin(rig, stream, 50)
    rig.feed(20)
    getattr(rig.daemon, ending)()
    rig.start_daemon()
    rig.feed(20)
    driver.take_until(0)
    assert largest_steps(driver) == 1


@pytest.mark.parametrize("semaphore", [0, 3])
@pytest.mark.parametrize("daemon_restarts", [False, True])
def test_a_driver_that_hangs_and_is_restarted(rig, stream, semaphore, daemon_restarts):
    with other_process() as pid:
        driver = begin(rig, stream, 50, pid)
        rig.feed(20)
    assert rig.control.await_status(attached=False)["state"] == "fault"
    if daemon_restarts:
        rig.daemon.stop()
        rig.start_daemon()
    rig.daemon.wait_log("wait_for_driver: false")
    rig.feed(20)
    with other_process() as pid:
        successor = Reader(stream, semaphore, pid)
        successor.take_until(0)
    assert largest_steps(driver, successor) == 1


def test_a_slow_driver_is_a_fault_and_misses_no_step(rig, stream):
    rig.config["safety.max_saturated"] = 1
    driver = begin(rig, stream, 1)

    def drive():
        while driver.seen[-1] != 0:
            driver.take(delay_s=0.005)

    thread = threading.Thread(target=drive)
    thread.start()
    eventually(lambda: stream.part("semaphores", "u4", 2)[1], "the driver to sleep")

    def has_faulted():
        for _ in range(10):  # at the camera's pace, however slowly the daemon answers
            rig.camera.send(rig.rising_frame())
            time.sleep(0.001)
        return rig.control.status()["state"] == "fault"

    eventually(has_faulted, "the fault")
    thread.join()
    assert rig.control.status()["cause"] == "mirror_stalled"
    assert (driver.seen[-1], largest_steps(driver)) == (0, 1)


def test_a_viewer_neither_holds_the_loop_up_nor_takes_over(rig, stream):
    with other_process("viewer") as viewer_pid:
        with other_process() as pid:
            driver = begin(rig, stream, 3, pid)
            Reader(stream, 1, viewer_pid)
            raise_mirror(rig, driver, 20)
            stream.flush(1)
        assert rig.control.await_status(attached=False)["cause"] == "mirror_lost"
        rig.daemon.wait_log(f"only the readers {viewer_pid}")
        assert not rig.control.status()["attached"]


@pytest.mark.parametrize("is_driver_named", [False, True])
def test_a_viewer_that_comes_before_the_driver_is_not_taken_for_it(rig, stream, is_driver_named):
    if not is_driver_named:
        rig.config.remove("mirrors.dm.sink.driver")
    with other_process(f"not-{OWN_PROGRAM}") as pid:
        Reader(stream, 1, pid)
        rig.start_daemon()
        rig.daemon.wait_log(f"only the readers {pid} (/opt/not-")
        assert not rig.feed(20)["attached"]
        assert stream["cnt0"] == 0


def test_a_driver_cannot_be_named_where_none_is_waited_for(rig, stream):
    rig.config["mirrors.dm.sink.wait_for_driver"] = False
    assert "mirrors.dm.sink.driver: found it beside wait_for_driver" in refusal("check", rig.config.write())


@pytest.mark.parametrize("how", ["released", "replaced"])
def test_a_driver_that_left_is_waited_for(rig, stream, how):
    driver = begin(rig, stream, 50)
    if how == "released":
        stream.readers[0] = 0
        rig.control.await_status(attached=False)
        rig.daemon.stop()
        rig.start_daemon()
    else:
        stream = rig.make("dm", (1, ACTUATORS), "float32")
        rig.await_attachments(1)
    assert not rig.feed(100)["attached"]
    successor = Reader(stream, 2)
    successor.take_until(0)
    assert largest_steps(driver, successor) == 1


def test_nothing_is_written_for_a_driver_that_claims_no_semaphore(rig, stream):
    rig.start_daemon()
    assert not rig.feed(20)["attached"]
    rig.daemon.wait_log("set wait_for_driver: false")
    assert stream["cnt0"] == 0


@pytest.mark.parametrize("create", [False, True])
def test_a_driver_that_starts_after_the_daemon_misses_no_step(rig, stream, create):
    rig.use("mirrors.dm.sink", "new" if create else "dm", create=create, driver=OWN_PROGRAM)
    rig.start_daemon()
    stream = rig.await_stream("new") if create else stream
    rig.feed(20)
    driver = Reader(stream)
    driver.read()
    driver.take()
    rig.control.await_status(state="closed")
    rig.feed(20)
    raise_mirror(rig, driver, 5)
    assert (driver.seen[0], largest_steps(driver)) == (0, 1)


def test_a_created_stream_that_is_removed_comes_back_where_the_mirror_is(rig):
    rig.use("mirrors.dm.sink", "dm", create=True, driver=OWN_PROGRAM)
    rig.start_daemon()
    driver = Reader(rig.await_stream("dm"))
    driver.take()
    rig.control.await_status(state="closed")
    raise_mirror(rig, driver, 50)
    rig.file("dm").unlink()
    rig.control.await_status(cause="mirror_lost")
    stream = rig.await_stream("dm")
    rig.feed(20)
    successor = Reader(stream)
    successor.take_until(0)
    assert largest_steps(driver, successor) == 1


def test_a_driver_that_is_behind_at_the_start_attaches_once_it_has_caught_up(rig, stream):
    stream.fill_semaphores()
    stream.readers[0] = os.getpid()
    rig.start_daemon()
    assert not rig.feed(20)["attached"]
    stream.flush(0)
    rig.control.await_status(attached=True)


def test_of_two_drivers_that_come_at_once_neither_is_taken(rig, stream):
    Reader(stream, 3)
    with other_process() as pid:
        Reader(stream, 0, pid)
        rig.start_daemon()
        rig.daemon.wait_log(f"found the drivers {pid} (")
        assert stream["cnt0"] == 0
    rig.daemon.wait_log(f"process {os.getpid()} counts as its driver")


@pytest.mark.parametrize("is_stream_new", [False, True])
def test_a_viewer_does_not_take_the_place_of_a_driver_that_is_restarted(rig, stream, is_stream_new):
    with other_process() as pid:
        driver = begin(rig, stream, 50, pid)
        rig.feed(20)
    rig.control.await_status(attached=False)
    if is_stream_new:
        stream = rig.make("dm", (1, ACTUATORS), "float32")
    with other_process("viewer") as viewer_pid, other_process() as pid:
        Reader(stream, 1, viewer_pid)
        rig.daemon.wait_log(f"only the readers {viewer_pid}")
        successor = Reader(stream, 2, pid)
        successor.take_until(0)
    assert largest_steps(driver, successor) == 1


@pytest.mark.parametrize(("first_stall", "killed_asleep"), [(0, False), (1, True)])
def test_a_successor_that_stalls_before_its_reads_misses_no_step(rig, stream, first_stall, killed_asleep):
    rig.config |= {"safety.slow_mirror_s": "none", "safety.frame_timeout_s": 600}
    rig.config["safety.ramp_s"] = 0.001  # so that each command of the ramp is a whole step
    driver = begin(rig, stream, 12)
    rig.control.send("flatten")
    while driver.seen[-1] > 10 * STEP:
        driver.take()
    while stream.data[0, 0] == driver.seen[-1]:  # it ends with a command unread
        take_without_sleeping(stream)
    stream.readers[0] = 0
    rig.daemon.wait_log("error: fault")
    stream.part("semaphores", "u4", 2)[1] = killed_asleep  # glibc's count of sleepers
    successor = Reader(stream)
    while successor.seen[-1:] != [0]:
        take_without_sleeping(stream)
        if len(successor.seen) % 2 == first_stall:
            eventually(lambda: stream.posts()[0] or stream.data[0, 0] == 0, "the daemon to post again")
        successor.read()
    assert largest_steps(driver, successor) == 1


def test_the_wait_can_be_turned_off_for_a_driver_that_polls(rig, stream):
    rig.use("mirrors.dm.sink", "dm", wait_for_driver=False)
    begin(rig, stream, 3)
    assert rig.feed(20)["commands_dropped"] == 0
    assert stream.data[0, 0] == 23 * STEP
