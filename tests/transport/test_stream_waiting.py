"""How a sleeping loop hears of a stream's frames, and shares its semaphores with other readers."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.config import random_frames
from support.program import eventually
from support.streams import MOST_POSTS, stream_rig

PIXELS = random_frames(1)[0]
OURS = MOST_POSTS - 1  # what the daemon leaves in its semaphore


@pytest.fixture
def rig(config):
    for rig in stream_rig(config):
        rig.use("sensors.wfs.source", "cam")
        rig.use("mirrors.dm.sink", "dm", wait_for_driver=False)
        yield rig


def wakes_loop(rig, write):
    """The loop also wakes by its own timer, so a processed frame alone would prove nothing."""
    accounts = rig.daemon.thread("aortc-loop") / "io"
    if not accounts.exists():
        pytest.skip("this kernel does not count a thread's reads")

    def wake_ups():  # with no socket, the loop reads nothing else
        return int(accounts.read_text().split("syscr:")[1].split()[0])

    before = wake_ups()
    write()
    eventually(lambda: wake_ups() > before, "a wake-up")


def feed(rig, camera, frames):
    for _ in range(frames):
        wakes_loop(rig, lambda: camera.write(PIXELS))


def claims(rig, camera):
    return np.flatnonzero(camera.readers == rig.daemon.process.pid).tolist()


def assert_all_processed(rig, count):
    frames = rig.telemetry.counted(count)["frames"]
    assert (frames["processed"], frames["lost"]) == (count, 0)


@pytest.mark.parametrize("filled", [False, True], ids=["new", "filled_by_an_earlier_writer"])
@pytest.mark.parametrize(("posted", "claimed"), [(range(10), [9]), ([0, 1], [1]), ([], [])])
def test_each_frame_wakes_the_loop_whichever_semaphores_are_posted(rig, filled, posted, claimed):
    camera = rig.make("cam")
    if filled:
        camera.fill_semaphores()
    camera.posted = posted
    rig.launch()
    feed(rig, camera, 70)
    assert_all_processed(rig, 70)
    held = claims(rig, camera)
    # New semaphores fill one after another, and the daemon may look between two of those posts.
    assert held == claimed or (not filled and len(held) == 1 and held[0] in posted)
    if not claimed:
        rig.daemon.wait_log("found no free semaphore that its writer posts")
    assert rig.daemon.stderr.count("polling instead") == (not claimed)


def test_each_frame_wakes_the_loop_when_the_posts_stop(rig):
    camera = rig.make("cam")
    camera.fill_semaphores()
    rig.launch()
    feed(rig, camera, 5)
    camera.posted = []
    feed(rig, camera, 40)
    assert_all_processed(rig, 45)


@pytest.mark.parametrize("posts_first", [False, True])
def test_a_writer_may_post_before_it_has_finished(rig, posts_first):
    camera = rig.make("cam")
    camera.fill_semaphores()
    rig.launch()
    for frame in range(1, 13):
        camera.set(write=1, cnt0=frame)
        if posts_first:
            camera.post()
            eventually(lambda: camera.posts()[9] == OURS, "the post to be taken")
        wakes_loop(rig, lambda: camera.set(write=0))
        if not posts_first:
            camera.post()
            eventually(lambda: camera.posts()[9] == OURS, "the post to be taken")
    assert_all_processed(rig, 12)
    assert claims(rig, camera) == [9]


@pytest.mark.parametrize("reader_first", [False, True])
def test_an_unclaimed_reader_and_the_loop_both_get_every_frame(rig, reader_first):
    camera = rig.make("cam")
    camera.fill_semaphores()
    if reader_first:
        camera.flush(9)
    rig.launch()
    assert claims(rig, camera) == [8 if reader_first else 9]
    feed(rig, camera, 3)
    camera.flush(9)
    with ThreadPoolExecutor(1) as reader:
        for _ in range(30):
            woken = reader.submit(camera.wait, 9)
            feed(rig, camera, 1)
            woken.result()
    assert camera.posts()[9] == 0
    assert claims(rig, camera) == [8]
    assert_all_processed(rig, 33)


def test_a_reader_that_lags_keeps_its_posts(rig):
    camera = rig.make("cam", sem=1)
    rig.launch()
    for _ in range(3):
        feed(rig, camera, MOST_POSTS - 1)
        assert camera.posts()[0] == MOST_POSTS - 1
        camera.flush(0)
    assert claims(rig, camera) == []


def test_it_takes_a_free_semaphore_only_and_gives_it_back(rig):
    with subprocess.Popen(["true"]) as dead:
        pass
    camera = rig.make("cam", sem=3)
    camera.fill_semaphores()
    camera.readers[:] = [os.getpid(), dead.pid, os.getpid()]
    rig.launch()
    assert camera.readers.tolist() == [os.getpid(), rig.daemon.process.pid, os.getpid()]
    feed(rig, camera, 4)
    eventually(lambda: camera.posts() == [MOST_POSTS, OURS, MOST_POSTS, MOST_POSTS], "its post to be taken")

    camera.readers[:2] = [0, os.getpid()]  # another reader's claim crossed it
    eventually(lambda: claims(rig, camera) == [0], "a new claim")
    rig.daemon.stop()
    assert camera.readers.tolist() == [-1, os.getpid(), os.getpid()]


def test_a_claim_that_is_cleared_is_made_again(rig):
    camera = rig.make("cam", sem=1)
    camera.fill_semaphores()
    rig.launch()
    camera.readers[0] = 0
    eventually(lambda: feed(rig, camera, 1) or claims(rig, camera) == [0], "a new claim")


def test_without_a_free_semaphore_it_polls(rig):
    camera = rig.make("cam")
    camera.readers[:] = os.getpid()
    rig.launch()
    feed(rig, camera, 40)
    assert camera.posts() == [MOST_POSTS] * 11
    rig.daemon.wait_log("found no free semaphore")


def test_between_frames_every_thread_goes_to_sleep(rig):
    camera = rig.make("cam")
    camera.fill_semaphores()
    rig.launch()
    feed(rig, camera, 2)
    ours = [rig.daemon.thread(name) for name in ("aortc-loop", "aortc-stream")]

    def sleeps():
        texts = [(task / "status").read_text() for task in ours]
        return np.array([int(text.split("\nvoluntary_ctxt_switches:")[1].split()[0]) for text in texts])

    before = sleeps()
    eventually(lambda: all(sleeps() > before + 10), "both threads to sleep again and again")
