"""libaortc's camera over ZeroMQ, against plain pyzmq."""

import itertools
from contextlib import closing

import numpy as np
import pytest
import zmq

from support.config import HEIGHT, random_frames
from support.library import AGAIN, OK, SPIN, Camera, Refused, format_of
from support.messages import encode
from support.peers import Peer
from support.program import eventually

PULLED_BARE = {"pattern": "pull", "bind": True, "header": False}


def received(peer):
    (message,) = next(peer.incoming("a frame"))
    return message


def test_frames_and_slices_reach_every_subscriber(config):
    first, second = random_frames(2)
    endpoint = config.endpoint("sensors.wfs.source")
    with Camera(config.write()) as camera:
        assert camera.send(first, 1) == camera.wait(0) == AGAIN
        with closing(Peer(zmq.SUB, endpoint, False)) as one, closing(Peer(zmq.SUB, endpoint, False)) as other:
            eventually(
                lambda: camera.send(first, 1) == OK and one.socket.poll(0) and other.socket.poll(0), "both"
            )
            camera.buffer()[:] = second
            assert camera.send(camera.buffer(), 7, time_ns=123) == OK
            assert camera.send_rows(first, 0, 5, 8) == camera.send_rows(first, 5, HEIGHT, 8) == OK
            for peer in one, other:
                messages = iter(lambda peer=peer: received(peer), None)
                later = itertools.dropwhile(encode(first, frame=1).__eq__, messages)
                assert list(itertools.islice(later, 3)) == [
                    encode(second, frame=7, time_ns=123),
                    encode(first, (0, 5), frame=8),
                    encode(first, (5, HEIGHT), frame=8),
                ]
        with pytest.raises(Refused, match="found 3 from row 12"):
            camera.send_rows(first, 12, 15, 9)


def test_slices_are_gathered_for_a_source_without_headers(config):
    config |= {f"sensors.wfs.source.{key}": value for key, value in PULLED_BARE.items()}
    (frame,) = random_frames(1)
    with closing(Peer(zmq.PULL, config.endpoint("sensors.wfs.source"), True)) as daemon:
        with Camera(config.write()) as camera:
            assert camera.wait() == OK
            camera.send_rows(frame + 1, 0, 5, 1)
            with pytest.raises(Refused, match="found row 6 of frame 1, expected row 5"):
                camera.send_rows(frame + 1, 6, HEIGHT, 1)
            camera.send_rows(frame, 0, 5, 2)
            camera.send_rows(frame, 5, HEIGHT, 2)
        assert received(daemon) == frame.tobytes()


@pytest.mark.parametrize("flags", [0, SPIN], ids=["asleep", "spinning"])
def test_a_stalled_daemon_costs_frames_but_never_gets_part_of_one(folder, flags):
    endpoint = f"ipc://{folder}/wfs.sock"
    pixels = np.random.default_rng(0).integers(0, 65535, (1000, 1000), np.uint16)
    with (
        Camera(endpoint, flags=flags, format=format_of("uint16", 1000, 1000)) as camera,
        closing(Peer(zmq.SUB, endpoint, False, queue=1)) as daemon,
    ):
        assert camera.wait() == OK
        dropped = next(frame for frame in range(1, 50) if camera.send(pixels, frame) == AGAIN)
        for frame in range(1, dropped):
            eventually(lambda: (camera.wait(0.002), daemon.socket.poll(0))[1], "a queued frame")
            assert received(daemon) == encode(pixels, frame=frame)
        assert camera.wait() == camera.send(pixels, 99) == camera.wait() == OK
        assert received(daemon) == encode(pixels, frame=99)
