"""Holds and faults, and the ramp that follows a fault."""

import time

import numpy as np
import pytest

from support.config import ACTUATORS, OFFSET, SLOPES, random_frames
from support.messages import CLOSED, FAULT, HOLD, OPEN
from support.program import eventually, refusal, succeeds
from support.ramps import assert_ramp, displace
from support.reference import Reference, assert_close

FRAME = random_frames(1)[0]
DARK = np.zeros_like(FRAME)


def assert_faulted_from(rig, shape, cause):
    """The fault was announced, and took the mirror straight from this shape to the offset."""
    event = rig.telemetry.event(kind="state", state="fault")
    assert (event["cause"], event["severity"]) == (cause, "error")
    assert_stays_faulted(rig, cause)
    first = [command.header.state for command in rig.mirror.history].index(FAULT)
    assert_close(rig.mirror.history[first - 1].values, shape)
    assert_ramp(rig.mirror.history[first:], shape, OFFSET)
    return event


def assert_stays_faulted(rig, cause):
    assert rig.telemetry.status(state="fault", settled=True)["cause"] == cause
    for _ in range(15):  # more than resume_frames
        command = rig.step(FRAME)
        assert (command.header.state, list(command.values)) == (FAULT, OFFSET)


@pytest.mark.parametrize("bind", [True, False], ids=["bind", "connect"])
def test_camera_restart_keeps_the_correction(rig, links, bind):
    rig.config["sensors.wfs.source.bind"] = bind
    rig.start()
    reference = Reference(rig.config)
    assert_close(rig.step(FRAME, frame=500).values, reference.step(FRAME))
    rig.camera.close()
    rig.telemetry.status(state="closed")
    rig.add_camera().wait_subscribed()
    assert_close(rig.step(FRAME, frame=0).values, reference.step(FRAME))
    assert "found frame 0, expected 501" in rig.telemetry.event(kind="camera_restart")["message"]


def test_silence_holds_and_good_frames_resume(rig, engine):
    rig.config.update({"safety.frame_timeout_s": 0.5, "safety.resume_frames": 1})
    rig.start()
    reference, began_ns = Reference(rig.config), time.time_ns()
    held = rig.step(FRAME).values
    assert_close(held, reference.step(FRAME))
    event = rig.telemetry.event(kind="state", state="hold")
    assert (event["cause"], event["severity"]) == ("frame_timeout", "warning")
    assert event["time_ns"] - began_ns >= 0.5e9

    assert np.array_equal(rig.step(FRAME).values, held)
    assert_close(rig.feed_until(FRAME, CLOSED).values, reference.step(FRAME))
    assert rig.telemetry.event(kind="state")["cause"] == "resumed"


def test_darkness_holds_at_once_and_only_a_run_of_good_frames_resumes(rig, engine):
    rig.config["safety.resume_frames"] = 3
    rig.start()
    reference = Reference(rig.config)
    held = rig.step(FRAME).values
    assert_close(held, reference.step(FRAME))
    for frame in [DARK, DARK, FRAME, FRAME, DARK, FRAME, FRAME, FRAME]:
        command = rig.step(frame)
        assert command.header.state == HOLD
        assert np.array_equal(command.values, held)
    command = rig.step(FRAME)
    assert command.header.state == CLOSED
    assert_close(command.values, reference.step(FRAME))
    assert rig.telemetry.event(kind="state", state="hold")["cause"] == "low_light"
    assert rig.telemetry.event(kind="state")["cause"] == "resumed"


def test_min_lit_is_the_largest_fraction_that_holds(rig, engine):
    rig.config.update({"safety.min_lit": 0.5, "sensors.wfs.min_flux": 25})
    rig.start()
    for dim_boxes, state in [(2, CLOSED), (3, HOLD)]:
        frame = FRAME.copy()
        for x0, y0, width, height in Reference(rig.config).boxes()[:dim_boxes]:
            frame[y0 : y0 + height, x0 : x0 + width] = 1  # exactly min_flux in all
        assert rig.step(frame).header.state == state


@pytest.mark.parametrize("cause", ["frame_timeout", "low_light"])
def test_long_hold_becomes_a_fault(rig, cause):
    rig.config.update({"safety.hold_s": 0.2, "controller.gain": 5})
    if cause == "frame_timeout":
        rig.config["safety.frame_timeout_s"] = 0.05
    rig.start()
    began_ns = time.time_ns()
    held = rig.step(FRAME)
    if cause == "low_light":
        rig.feed_until(DARK, FAULT)
    assert assert_faulted_from(rig, held.values, cause)["time_ns"] - began_ns >= 0.2e9


def saturate(config, actuators):
    """Makes any frame drive this many actuators to a limit, and leave the others alone."""
    matrix = np.zeros((ACTUATORS, SLOPES))
    matrix[:actuators] = 100 * Reference(config).slopes(FRAME)
    config.update({"reconstructor.matrix": matrix, "safety.frozen_frames": "none"})


def test_a_second_of_saturation_is_a_fault(rig):
    saturate(rig.config, 3)
    rig.start()
    began = time.monotonic()
    rig.feed_until(FRAME, FAULT)
    assert time.monotonic() - began >= 1
    assert_faulted_from(rig, [-0.8, -0.8, -0.8, *OFFSET[3:]], "saturation")


def test_saturation_up_to_the_allowed_fraction_is_no_fault(rig):
    saturate(rig.config, 2)
    rig.config["safety.max_saturated"] = 0.4
    rig.start()
    eventually(lambda: np.sum(rig.step(FRAME).values < -0.799) == 2, "saturation")
    began = time.monotonic()
    eventually(lambda: rig.step(FRAME).header.state != CLOSED or time.monotonic() - began > 1.2, "1.2 s")
    assert rig.step(FRAME).header.state == CLOSED


def test_non_finite_products_change_nothing_and_fault_after_a_second(rig, engine):
    # The first box's x slope is 0 in one frame and 2 in the other, which overflows float32.
    good, bad = FRAME.copy(), FRAME.copy()
    good[2:7, 1:6], bad[2:7, 1:6] = [0, 0, 64, 0, 0], [0, 0, 0, 0, 64]
    rig.config["reconstructor.matrix"][0, 0] = 3e38
    rig.start()
    reference = Reference(rig.config)
    for _ in range(2):
        before = rig.step(good).values
        assert_close(before, reference.step(good))
        began = time.monotonic()
        assert np.array_equal(rig.step(bad).values, before)
    assert rig.telemetry.status(non_finite_products=2)["state"] == "closed"

    rig.feed_until(bad, FAULT)
    assert time.monotonic() - began >= 1
    assert_faulted_from(rig, before, "non_finite")


@pytest.mark.parametrize("bind", [True, False], ids=["bind", "connect"])
@pytest.mark.parametrize("pattern", ["pub", "push"])
def test_losing_the_mirror_is_a_fault(rig, links, pattern, bind):
    rig.config.update({"mirrors.dm.sink.pattern": pattern, "mirrors.dm.sink.bind": bind})
    rig.config["control.zmq"] = "ipc://control.sock"
    rig.start()
    last = displace(rig)
    rig.mirror.close()
    rig.telemetry.event(kind="mirror_detached")
    assert rig.telemetry.event(kind="state", state="fault")["cause"] == "mirror_lost"
    status = rig.telemetry.status_after(0.2)  # twice the ramp, which waits for the mirror
    assert not status["attached"] and not status["settled"]
    succeeds("ctl", rig.config.write(), "flatten", "--from", "last")
    assert np.array_equal(rig.add_mirror().receive().values, last)
    assert_ramp(rig.mirror.ramp_to(OFFSET), last, OFFSET)
    assert rig.step(FRAME).header.state == OPEN


@pytest.mark.parametrize("pattern", ["pub", "push"])
def test_a_mirror_that_stops_reading_is_a_fault_and_misses_no_step(rig, links, pattern):
    rig.config.remove("mirrors.dm.offset")
    rig.config.update(
        {
            "mirrors.dm.sink.pattern": pattern,
            "mirrors.dm.actuators": 8192,
            "mirrors.dm.limits.step": 0.001,
            "reconstructor.matrix": np.tile(Reference(rig.config).slopes(FRAME), (8192, 1)),
            "safety.frame_timeout_s": 0.2,
            "safety.slow_mirror_s": "none",  # or a slow daemon would fault before the queue is full
        }
    )
    rig.add_camera()
    rig.start_daemon()
    rig.add_telemetry()
    rig.add_mirror(queue=1).receive()
    rig.camera.wait_subscribed()

    def faulted():
        rig.camera.send(FRAME)
        return "stopped taking commands" in rig.daemon.stderr

    eventually(faulted, "the fault")
    assert rig.telemetry.status(cause="mirror_stalled")["commands_dropped"] > 0
    rig.mirror.until(lambda command: command.header.state == FAULT and not command.values.any(), "the offset")
    values = np.array([command.values[0] for command in rig.mirror.history])
    assert values.min() < -0.01
    assert np.abs(np.diff(values)).max() <= 0.001  # whatever the gaps in the sequence
    sent = next(command for command in rig.mirror.history[::-1] if command.header.state != FAULT)
    assert rig.fault_shapes()["mirrors"][0]["shape"] == sent.values.tolist()


def break_engine(rig, drill):
    rig.start({"AORTC_DRILL": f"{drill}:10"})
    last = displace(rig, frames=10)
    rig.camera.send(FRAME)
    ramp = rig.mirror.ramp_to(OFFSET)
    assert_ramp(ramp, last, OFFSET)
    assert {(command.header.state, command.header.own_clock) for command in ramp} == {(FAULT, True)}
    assert rig.telemetry.event(kind="state", state="fault")["cause"] == "engine_failure"
    rig.await_exit(1)
    assert "the engine failed" in rig.daemon.stderr.splitlines()[-1]


def test_engine_crash_ramps_from_the_host_and_exits_1(rig, links, engine):
    rig.config["gpu.timeout_s"] = 2
    break_engine(rig, "crash")
    assert rig.restart().header.state == FAULT
    assert_stays_faulted(rig, "earlier_fault")


def test_engine_hang_ramps_from_the_host_and_exits_1(rig):
    rig.config["gpu.timeout_s"] = 0.2
    break_engine(rig, "hang")


def test_unknown_drill_is_refused(config):
    assert "AORTC_DRILL" in refusal("run", config.write(), env={"AORTC_DRILL": "fire:1"})
