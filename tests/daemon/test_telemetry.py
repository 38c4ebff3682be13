"""The JSON topics."""

import json
import time
from contextlib import closing

import numpy as np
import pytest
import zmq

from support.config import random_frames
from support.peers import Peer, Telemetry, stalled_subscriber
from support.program import eventually
from support.reference import Reference, assert_close

FRAME = random_frames(1)[0]


def total_of(rig, topic, count):
    return rig.telemetry.until(topic, lambda body: body["total"]["count"] >= count)["total"]


def assert_consistent(histogram):
    edges, counts = np.reshape(histogram["bins"], (-1, 2)).T
    assert counts.sum() + histogram["overflow"] == histogram["count"]
    assert np.all(np.diff(edges) > 0)
    assert histogram["p50_us"] <= histogram["p99_us"] <= histogram["p999_us"] <= histogram["max_us"]
    if histogram["count"] and not histogram["overflow"]:
        assert histogram["max_us"] <= edges[-1] <= 1.01 * histogram["max_us"]


def test_status_agrees_with_the_commands(rig):
    rig.start()
    header = rig.step(FRAME).header
    status = rig.telemetry.counted(1)
    expected = {
        "name": "rig",
        "state": "closed",
        "cause": "start",
        "settled": True,
        "attached": True,
        "engine": "cpu",
        "run": header.run,
        "generation": header.generation,
        "sequence": header.sequence,
        "rate_hz": 200,
        "deadline_us": 5000,
    }
    assert {key: status[key] for key in expected} == expected
    assert set(status["frames"]) == {"processed", "skipped", "lost", "rejected", "late"}


def test_events_tell_of_the_start_in_order(rig):
    began_ns = time.time_ns()
    greeting = rig.start().header
    rig.telemetry.event(kind="mirror_attached")
    event = rig.telemetry.event(kind="state", state="closed")
    assert (event["cause"], event["severity"], event["run"]) == ("start", "info", greeting.run)
    assert event["sequence"] == greeting.sequence - 1
    assert began_ns < event["time_ns"] < time.time_ns()
    rig.daemon.wait_log(event["message"])


def test_change_of_state_is_published_without_waiting_for_the_interval(rig):
    rig.config.update({"telemetry.interval_s": 3600, "safety.frame_timeout_s": 0.01})
    rig.config["safety.resume_frames"] = 1
    rig.add_camera()
    rig.start_daemon()
    rig.camera.wait_subscribed()
    rig.add_mirror().receive()
    with closing(Telemetry(rig.config)) as telemetry:
        # Each frame changes the state, and one of them comes after the subscription.
        eventually(lambda: rig.step(FRAME) and telemetry.socket.poll(50), "any telemetry")
        rig.step(FRAME)
        statuses = (json.loads(body) for topic, body in telemetry.incoming("a hold") if topic == b"status")
        assert any(status["state"] == "hold" for status in statuses)


@pytest.mark.parametrize(("topic", "samples"), [("latency", 200), ("jitter", 199), ("age", 200)])
def test_intervals_add_up_to_the_total(rig, topic, samples):
    rig.start()
    for _ in range(4):
        for _ in range(50):
            rig.step(FRAME, time_ns=time.time_ns())
        rig.telemetry.until(topic)
    total = total_of(rig, topic, samples)
    intervals = rig.telemetry.bodies(topic)
    assert sum(interval["count"] for interval in intervals) == total["count"] == samples
    assert max(interval["max_us"] for interval in intervals) == total["max_us"] > 0
    for histogram in [*intervals, total]:
        assert_consistent(histogram)


def test_latency_lies_within_the_round_trip(rig):
    rig.start()
    rig.telemetry.status()  # time spent idle must not count
    began_ns = time.monotonic_ns()
    rig.step(FRAME)
    rig.step(FRAME)  # by whose command the first frame's clock has stopped
    round_trips_us = (time.monotonic_ns() - began_ns) / 1e3
    assert 0 < total_of(rig, "latency", 2)["p50_us"] < 1.01 * round_trips_us


def test_jitter_is_the_distance_from_the_nominal_period(rig):
    rig.config["rate_hz"] = 0.125
    rig.start()
    began_ns = time.monotonic_ns()
    rig.step(FRAME)
    rig.step(FRAME)
    jitter = total_of(rig, "jitter", 1)
    assert 8e6 - (time.monotonic_ns() - began_ns) / 1e3 < jitter["max_us"] < 8e6


def test_age_counts_from_the_exposure(rig):
    rig.start()
    began_ns = time.time_ns()
    rig.step(FRAME)
    rig.step(FRAME, time_ns=began_ns + 3600 * 10**9)
    for age_s in [2, 2, 50]:
        rig.step(FRAME, time_ns=began_ns - age_s * 10**9)
    age = total_of(rig, "age", 3)
    elapsed_us = (time.time_ns() - began_ns) / 1e3
    assert (age["count"], age["overflow"]) == (3, 1)
    assert 2e6 < age["p50_us"] < 1.01 * (2e6 + elapsed_us)
    assert 50e6 < age["max_us"] < 50e6 + elapsed_us
    assert rig.telemetry.status()["frames_from_future"] == 1


def test_subscriber_that_never_reads_is_counted_and_delays_nothing(rig):
    rig.config["telemetry.interval_s"] = 0.01
    rig.start()
    assert rig.telemetry.status()["telemetry"]["overruns"] == 0
    reference = Reference(rig.config)

    def overrun():
        assert_close(rig.step(FRAME).values, reference.step(FRAME))
        return rig.telemetry.status()["telemetry"]["overruns"] > 0

    with stalled_subscriber(rig.config.endpoint("telemetry")):
        eventually(overrun, "an overrun")
        for _ in range(20):
            assert overrun()
        rig.daemon.stop()


def test_slow_subscribers_raise_one_event_a_minute(rig):
    rig.config["telemetry.interval_s"] = 0.01
    rig.start()
    for overruns in (1, 2):
        with stalled_subscriber(rig.config.endpoint("telemetry")):
            rig.telemetry.until("status", lambda body, least=overruns: body["telemetry"]["overruns"] >= least)
    rig.mirror.close()
    rig.telemetry.event(kind="mirror_detached")
    (event,) = (event for event in rig.telemetry.bodies("event") if event["kind"] == "telemetry_lost")
    assert (event["cause"], event["severity"]) == ("slow_subscriber", "warning")


def test_telemetry_is_optional(rig):
    rig.config.remove("telemetry")
    rig.add_camera()
    rig.start_daemon()
    rig.camera.wait_subscribed()
    rig.add_mirror().receive()
    assert_close(rig.step(FRAME).values, Reference(rig.config).step(FRAME))


def test_the_status_keeps_the_last_fault(rig):
    rig.start()
    assert rig.telemetry.status()["last_fault"] is None
    rig.mirror.close()
    event = rig.telemetry.event(kind="state", state="fault")
    del event["run"]
    assert rig.telemetry.status(state="fault")["last_fault"] == event


def test_the_layout_is_sent_only_once_it_is_asked_for_by_name(rig):
    rig.config["mirrors.dm.map"] = np.array([[0.0, 5, 4], [3, 2, 1]])
    rig.start()
    with closing(Peer(zmq.SUB, rig.config.endpoint("telemetry"), bind=False)) as peer:
        messages = peer.incoming("telemetry")
        # At 50 intervals a second, that is longer than from one layout to the next.
        assert b"layout" not in [next(messages)[0] for _ in range(4 * 60)]
        peer.socket.subscribe(b"layout")
        layout = next(json.loads(body) for topic, body in messages if topic == b"layout")
    (sensor,), (mirror,) = layout["sensors"], layout["mirrors"]
    assert (sensor["width"], sensor["height"]) == FRAME.shape[::-1]
    assert sensor["boxes"] == [[1 + 6 * x, 2 + 6 * y, 5, 5] for y in range(2) for x in range(3)]
    assert mirror["map"] == {"width": 3, "height": 2, "pixels": [5, 4, 3, 2, 1]}
    assert mirror["max"] == 5 * [float(np.nextafter(np.float32(0.8), np.float32(0)))]
