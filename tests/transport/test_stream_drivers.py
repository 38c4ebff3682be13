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
from support.program import eventually

rig = pytest.fixture(driven_rig, name="rig")


@pytest.fixture
def stream(rig):
    rig.use("mirrors.dm.sink", "dm")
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
def other_process():
    with subprocess.Popen(["sleep", "600"]) as process:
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
    for writes in range(2, 50):
        take_without_sleeping(stream)
        assert rig.feed(1)["commands_dropped"] == 0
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
    successor = Reader(stream, semaphore)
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


def test_a_second_reader_neither_holds_the_loop_up_nor_takes_over(rig, stream):
    with other_process() as pid:
        driver = begin(rig, stream, 3, pid)
        onlooker = Reader(stream, 1)
        for _ in range(50):
            raise_mirror(rig, driver, 1)
            onlooker.take()
            time.sleep(0.002)  # the daemon looks for readers every 20 ms
        raise_mirror(rig, driver, 20)
        onlooker.stream.flush(1)
    assert rig.control.await_status(attached=False)["cause"] == "mirror_lost"
    time.sleep(0.1)
    assert not rig.control.status()["attached"]


def test_a_slow_onlooker_does_not_succeed_the_driver(rig, stream):
    stream.fill_semaphores()
    stream.readers[1] = os.getpid()
    with other_process() as pid:
        begin(rig, stream, 20, pid)
    rig.control.await_status(attached=False)
    stream.flush(1)
    time.sleep(0.1)
    assert not rig.control.status()["attached"]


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


def test_the_first_reader_of_a_created_stream_is_its_driver_though_the_loop_corrects(rig):
    rig.use("mirrors.dm.sink", "dm", create=True)
    rig.start_daemon()
    rig.control.await_status(state="closed")
    rig.feed(3)
    Reader(rig.await_stream("dm"))
    eventually(lambda: rig.feed(1)["commands_dropped"], "the daemon to wait for the reader")


def test_a_driver_that_is_behind_from_the_start_is_waited_for(rig, stream):
    rig.config["start"] = "open"
    rig.start_daemon()
    rig.control.await_status(attached=True)
    rig.feed(20)
    stream.readers[0] = os.getpid()
    eventually(lambda: rig.feed(1)["commands_dropped"], "the writes to pause")


def test_a_reader_that_comes_while_the_loop_corrects_is_an_onlooker(rig, stream):
    rig.start_daemon()
    rig.control.await_status(state="closed")
    rig.feed(3)
    Reader(stream)
    time.sleep(0.1)  # the daemon looks for readers every 20 ms
    assert rig.feed(20)["commands_dropped"] == 0
    assert stream.data[0, 0] == 23 * STEP


def test_the_wait_can_be_turned_off_for_a_driver_that_polls(rig, stream):
    rig.config["mirrors.dm.sink.wait_for_driver"] = False
    begin(rig, stream, 3)
    assert rig.feed(20)["commands_dropped"] == 0
    assert stream.data[0, 0] == 23 * STEP
