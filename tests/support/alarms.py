"""Finds the alarms in a daemon's log, and raises some for a display to show."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

import zmq

from support.config import random_frames
from support.peers import Peer
from support.rig import Rig

FRAMES_FOR_CHECKS = 4000  # at 1 kHz, longer than any check takes to decide

# These come from a busy machine, whatever the loop does.
OF_THE_MACHINE = re.compile(r"was late|the system refused")


def alarms_in(log: str) -> list[str]:
    """The warnings, errors and holds up to the moment when a mirror leaves."""
    lines = re.split(r".*(?:detached|went away).*", log)[0].splitlines()
    return [
        line for line in lines if re.search("warning|error|hold:", line) and not OF_THE_MACHINE.search(line)
    ]


def lose_position(rig: Rig) -> None:
    """Starts the rig, and has its silent driver leave while the mirror moves."""
    rig.start()
    for frame in random_frames(5):
        rig.step(frame)
    rig.mirror.close()
    rig.telemetry.until("status", lambda status: status["mirrors"]["dm"]["position"] == "unknown")


@contextmanager
def diverging_loop(rig: Rig) -> Iterator[None]:
    """Repeats a real daemon's telemetry in its place, with `diverging` set and ten commands applied."""
    rig.start()
    bodies = {topic: rig.telemetry.until(topic) for topic in ("latency", "jitter", "age")}
    applied = {"count": 10, "sum_us": 2e4, "p50_us": 1500, "p99_us": 2500, "p999_us": 3000, "max_us": 4000}
    applied |= {"bins": [[1500, 6], [4000, 4]], "overflow": 0}
    bodies["applied"] = bodies["age"] | applied | {"total": applied}
    bodies["status"] = rig.telemetry.status(state="closed") | {"diverging": True}
    rig.daemon.stop()
    done = threading.Event()

    def publish() -> None:
        with closing(Peer(zmq.PUB, rig.config.endpoint("telemetry"), bind=True)) as daemon:
            while not done.wait(0.05):
                for topic, body in bodies.items():
                    daemon.socket.send_multipart([topic.encode(), json.dumps(body).encode()])

    publisher = threading.Thread(target=publish)
    publisher.start()
    try:
        yield
    finally:
        done.set()
        publisher.join()
