"""status, and the orders that change the loop's state."""

import numpy as np
import pytest
import zmq

from support.config import OFFSET, random_frames
from support.control import ORDERS, controlled_rig
from support.messages import CLOSED, FAULT, HOLD, OPEN, encode
from support.ramps import assert_ramp, displace
from support.reference import Reference, assert_close

rig = pytest.fixture(controlled_rig, name="rig")

FRAME, OTHER_FRAME = random_frames(2)


def assert_continues_from(rig, present):
    reference = Reference(rig.config)
    reference.command, reference.state = present, present - OFFSET
    command = rig.step(OTHER_FRAME)
    assert command.header.state == CLOSED
    assert_close(command.values, reference.step(OTHER_FRAME))


def test_status_is_the_telemetry_with_recent_events(rig):
    rig.start()
    header = [rig.step(FRAME) for _ in range(3)][-1].header
    reply = rig.control.do("status")
    status = reply["result"]
    for field in ("run", "generation", "sequence"):
        assert reply[field] == status[field] == getattr(header, field)
    assert status.keys() == rig.telemetry.status().keys() | {"events"}
    assert (status["state"], status["settled"], status["engine"]) == ("closed", True, "cpu")
    assert status["frames"]["processed"] == 3
    last = [event for event in status["events"] if event["kind"] == "state"][-1]
    assert (last["state"], last["cause"]) == ("closed", "start")


@pytest.mark.parametrize("kind", [zmq.REQ, zmq.DEALER], ids=["REQ", "DEALER"])
def test_open_and_pause_keep_the_correction(rig, kind):
    rig.start()
    control = rig.add_control(kind)
    for stop, name, state, start in [("open", "open", OPEN, "close"), ("pause", "hold", HOLD, "resume")]:
        present = displace(rig)
        assert control.do(stop)["result"] == {"state": name}
        rig.telemetry.event(kind="state", state=name, cause="request")
        for _ in range(12):  # more than would end a hold that the daemon chose
            command = rig.step(FRAME)
            assert command.header.state == state
            assert_close(command.values, present, 1e-7)
        assert control.do(start, {"mirrors": ["dm"]})["result"] == {"state": "closed"}
        assert_continues_from(rig, present)


def test_flatten_replies_at_the_end_of_its_ramp_and_forgets_the_correction(rig):
    rig.start()
    present = displace(rig)
    first = len(rig.mirror.history)
    reply = rig.control.do("flatten")
    assert reply["result"] == {"state": "open"}
    assert list(rig.catch_up(reply).values) == OFFSET
    assert_ramp(rig.mirror.history[first:], present, OFFSET)
    rig.control.do("close")
    assert_continues_from(rig, np.array(OFFSET))


def test_status_is_answered_during_a_flatten_and_close_continues_from_its_middle(rig):
    rig.config["safety.ramp_s"] = 100
    rig.start()
    before = displace(rig)
    flatten = rig.control.send("flatten")
    rig.mirror.until(lambda command: np.abs(command.values - before).max() > 1e-4, "the ramp")
    assert not rig.control.status()["settled"]  # the same socket, so this overtook the other reply

    present = rig.catch_up(rig.add_control().do("close")).values
    assert np.abs(present - OFFSET).max() > 0.1
    reply = rig.control.receive()
    assert (reply["id"], reply["error"]["code"]) == (flatten, "interrupted")
    assert_continues_from(rig, present)
    rig.control.do("set", {"safety.ramp_s": 0})  # for the exit


@pytest.mark.parametrize("way_out", ["close", "flatten"])
def test_only_close_or_flatten_ends_a_fault(rig, way_out):
    rig.config["safety.ramp_s"] = 100
    rig.start()
    before = displace(rig)
    rig.control.do("set", {"safety.hold_s": 0})
    rig.feed_until(0 * FRAME, FAULT)
    rig.mirror.until(lambda command: np.abs(command.values - before).max() > 1e-4, "the ramp")
    for order in ("open", "pause", "resume"):
        assert rig.control.refusal(order)["code"] == "wrong_state"
    assert rig.control.status()["state"] == "fault"

    if way_out == "close":
        present = rig.catch_up(rig.control.do("close")).values
        assert np.abs(present - OFFSET).max() > 0.1
        assert_continues_from(rig, present)
        rig.control.do("set", {"safety.ramp_s": 0})  # for the exit
    else:
        rig.control.do("set", {"safety.ramp_s": 0.02})
        assert list(rig.catch_up(rig.control.do("flatten")).values) == OFFSET
        assert rig.control.status()["state"] == "open"


def test_orders_are_refused_without_a_mirror_and_open_cancels_start_closed(rig):
    rig.start_daemon()
    control = rig.add_control()
    assert control.refusal("close")["code"] == "no_mirror"
    for order in ("pause", "resume"):
        assert control.refusal(order)["code"] == "wrong_state"
    for order in ORDERS:
        error = control.refusal(order, {"mirrors": ["tt"]})
        assert (error["code"], error["key"]) == ("invalid", "mirrors")
    control.do("open")
    control.do("flatten")  # with no mirror to ramp, it must not wait
    assert rig.add_mirror().receive().header.state == OPEN


def test_a_stopping_daemon_takes_no_order_and_no_change(rig):
    rig.config["safety.ramp_s"] = 100
    rig.start()
    displace(rig)
    rig.daemon.process.terminate()
    rig.control.await_status(cause="exit")
    assert rig.control.refusal("close")["code"] == "stopping"
    assert rig.control.refusal("set", {"controller.gain": 1})["code"] == "stopping"
    rig.daemon.kill()


def test_close_follows_the_change_that_was_sent_before_it(rig):
    matrix = rig.config.pop("reconstructor.matrix")
    rig.start()
    rig.control.send("set", {"reconstructor.matrix": matrix})
    rig.control.send("close")
    assert [rig.control.receive()["ok"] for _ in range(2)] == [True, True]


def test_open_cancels_a_close_that_waits_for_a_change(rig):
    rig.config["start"] = "open"
    rig.start()
    # A frame that has begun holds up the change.
    rig.camera.send_parts(encode(FRAME, (0, 4), frame=1), b"")
    rig.camera.send_parts(encode(FRAME, (0, 4), frame=2))
    rig.telemetry.counted(1)
    change, close = rig.control.send("set", {"controller.gain": 1}), rig.control.send("close")
    rig.control.do("open")
    rig.camera.send_parts(encode(FRAME, (4, len(FRAME)), frame=2))
    replies = {reply["id"]: reply for reply in (rig.control.receive(), rig.control.receive())}
    assert replies[change]["ok"] and replies[close]["error"]["code"] == "interrupted"
    assert rig.control.status()["state"] == "open"
