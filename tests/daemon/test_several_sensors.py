"""Pairing the frames of several cameras."""

import time

import numpy as np
import pytest

from support.config import ACTUATORS, HEIGHT, SLOPES, random_frames
from support.control import controlled_rig
from support.laws import Instrument
from support.messages import CLOSED, HOLD, encode
from support.program import eventually, refusal
from support.reference import Reference, assert_close

rig = pytest.fixture(controlled_rig, name="rig")

FRAMES = random_frames(12)
MATRIX = np.random.default_rng(6).normal(0, 0.1, (ACTUATORS, 2 * SLOPES))


@pytest.fixture(autouse=True)
def second_sensor(config):
    config.add("sensors.tt", like="sensors.wfs")
    config["reconstructor.matrix"] = MATRIX


def counts(rig, sensor):
    return rig.control.status()["sensors"][sensor]["frames"]


def deliver(rig, sensor, *parts):
    """Returns once the daemon has read them, which a rejected message behind them shows."""
    rejected = counts(rig, sensor)["rejected"]
    for part in (*parts, b"marker"):
        rig.cameras[sensor].send_parts(part)
    eventually(lambda: counts(rig, sensor)["rejected"] > rejected, "the marker")


@pytest.mark.parametrize("sync", ["frame", "time"])
def test_frames_pair_in_either_order_and_a_lone_one_is_skipped(rig, links, engine, sync):
    rig.config["sensors.tt.sync"] = sync
    rig.start()
    reference = Instrument(rig.config)

    def message(sensor, number, pixels):
        late = sensor == "tt" and sync == "time"
        return encode(pixels, frame=number + 70 * late, time_ns=number * 5_000_000 + 2_000_000 * late)

    for number, order in enumerate(
        [("wfs", "tt"), ("tt", "wfs"), ("wfs",), ("tt", "wfs"), ("tt",), ("wfs", "tt")], 1
    ):
        pixels = {"wfs": FRAMES[number], "tt": FRAMES[-number]}
        for sensor in order:
            deliver(rig, sensor, message(sensor, number, pixels[sensor]))
        if len(order) == 2:
            assert_close(rig.mirror.answer_to(number).values, reference.step(*pixels.values()))
    for sensor in rig.cameras:
        assert {"processed": 4, "skipped": 1, "lost": 1}.items() <= counts(rig, sensor).items()


def test_the_next_frames_slices_do_not_tear_one_that_waits(rig, links, engine):
    rig.start()
    top, bottom = (0, 9), (9, HEIGHT)
    deliver(rig, "tt", encode(FRAMES[0], top, frame=1), encode(FRAMES[0], bottom, frame=1))
    deliver(rig, "tt", encode(FRAMES[1], top, frame=2))
    reference = Instrument(rig.config)
    assert_close(rig.step(FRAMES[2]).values, reference.step(FRAMES[2], FRAMES[0]))
    rig.cameras["tt"].send_parts(encode(FRAMES[1], bottom, frame=2))
    assert_close(rig.step(FRAMES[3]).values, reference.step(FRAMES[3], FRAMES[1]))


def test_slices_interleave_and_a_frame_that_lacks_one_spoils_no_set(rig, links, engine):
    rig.config["safety.frame_timeout_s"] = 60
    rig.start()
    reference = Instrument(rig.config)
    cuts = [(0, 5), (5, 9), (9, HEIGHT)]
    for number, turns in enumerate(["wtwtwt", "tttwww", "wwtttw", "wwwtt", "twtwtw"], 1):
        pixels = {"wfs": FRAMES[number], "tt": FRAMES[-number]}
        left = {sensor: iter(cuts) for sensor in pixels}
        for sensor in ("wfs" if turn == "w" else "tt" for turn in turns):
            deliver(rig, sensor, encode(pixels[sensor], next(left[sensor]), frame=number))
        if len(turns) == 6:
            assert_close(rig.mirror.answer_to(number).values, reference.step(*pixels.values()))
    assert counts(rig, "wfs")["processed"] == 4


def test_a_set_that_has_begun_keeps_its_generation(rig):
    rig.config["safety.frame_timeout_s"] = 60
    rig.start()
    before = rig.control.await_status(settled=True)["generation"]
    for sensor in rig.cameras:
        deliver(rig, sensor, encode(FRAMES[0], (0, 9), frame=1))
    rig.control.send("set", {"controller.gain": 0.1})
    assert rig.telemetry.status_after(0.2)["generation"] == before
    for camera in rig.cameras.values():
        camera.send_parts(encode(FRAMES[0], (9, HEIGHT), frame=1))
    assert rig.mirror.answer_to(1).header.generation == before
    assert rig.control.receive()["generation"] == before + 1


@pytest.mark.parametrize("restarted", ["wfs", "tt"])
def test_the_loop_recovers_when_one_camera_restarts(rig, restarted):
    rig.config.update(
        {
            "controller.leak": 1,
            "mirrors.dm.limits.step": 1,
            "safety.frame_timeout_s": 0.2,
            "safety.resume_frames": 2,
        }
    )
    rig.start()
    cameras = rig.cameras
    for camera in cameras.values():
        camera.send(FRAMES[0], frame=5000)
    rig.mirror.answer_to(5000)
    cameras[restarted].close()
    rig.control.await_status(state="hold", cause="frame_timeout")
    cameras[restarted] = rig.add_camera(restarted)
    rig.camera.wait_subscribed()

    def expose(pixels):
        for camera in cameras.values():
            camera.send(pixels)

    def closed_again():
        expose(FRAMES[cameras["wfs"].counter % len(FRAMES)])
        time.sleep(0.02)  # the cameras' period
        return rig.control.status()["state"] == "closed"

    eventually(closed_again, "the loop to close")
    assert rig.telemetry.event(kind="counters_paired")["source"] == "tt"
    rig.change({"safety.frame_timeout_s": 600})
    rig.control.do("close")
    expose(FRAMES[1])
    assert_close(
        rig.mirror.answer_to(cameras["wfs"].counter).values, Instrument(rig.config).step(FRAMES[1], FRAMES[1])
    )
    assert [one["camera_restarts"] for one in rig.control.status()["sensors"].values()].count(1) == 1


@pytest.mark.parametrize("reuse", [False, True])
def test_an_async_sample_enters_once_or_repeats(rig, links, engine, reuse):
    rig.config.update({"sensors.tt.sync": "async", "sensors.tt.reuse": reuse, "sensors.tt.reference": 0.5})
    rig.start()
    reference = Instrument(rig.config)
    sample = np.zeros(SLOPES)
    for number, pixels in enumerate(FRAMES):
        if number % 4 == 2:
            deliver(rig, "tt", encode(FRAMES[-number], frame=number // 4))
            sample = Reference(rig.config, "tt").slopes(FRAMES[-number])
        command = rig.step(pixels)
        assert command.header.state == CLOSED
        assert_close(
            command.values,
            reference.step_slopes(np.concatenate([Reference(rig.config).slopes(pixels), sample])),
        )
        sample = sample * reuse
    assert [counts(rig, name)["processed"] for name in ("wfs", "tt")] == [len(FRAMES), 3]


def test_an_async_sensor_that_stops_or_goes_dark_holds_the_loop(rig):
    rig.config.update({"sensors.tt.sync": "async", "sensors.tt.max_age_s": 0.05})
    rig.start()
    rig.feed_until(FRAMES[0], HOLD)
    assert rig.control.status()["cause"] == "frame_timeout"
    rig.change({"sensors.tt.max_age_s": 600})
    deliver(rig, "tt", encode(FRAMES[0]))
    rig.feed_until(FRAMES[0], CLOSED)
    deliver(rig, "tt", encode(0 * FRAMES[0]))
    assert {rig.step(FRAMES[0]).header.state for _ in range(15)} == {HOLD}
    assert rig.control.status()["cause"] == "low_light"


@pytest.mark.parametrize(("key", "value"), [("sensors.wfs.sync", "async"), ("sensors.tt.reuse", True)])
def test_check_refuses_a_pairing_key_that_would_do_nothing(config, key, value):
    config[key] = value
    assert f"{key}: " in refusal("check", config.write())


def test_a_camera_in_step_that_never_starts_holds_the_loop(rig):
    rig.config["safety.frame_timeout_s"] = 0.05
    rig.start()
    rig.camera.send(FRAMES[0])
    rig.control.await_status(state="hold", cause="frame_timeout")
