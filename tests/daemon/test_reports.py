"""What the daemon does with a driver's reports."""

import time

import numpy as np
import pytest

from support.config import ACTUATORS
from support.drivers import STEP, STOCK_QUEUE, Surface, driven_rig
from support.messages import CLOSED, FAULT, LAYOUT, Header, encode
from support.program import refusal

rig = pytest.fixture(driven_rig, name="rig")

SHAPE = np.array([0.125, -0.0625, 0, 0.03125, -0.125])


def test_the_daemon_starts_from_the_reported_shape(rig, links):
    rig.surface = Surface(SHAPE)
    rig.begin(reports=True)
    assert not rig.settle().any()
    assert rig.surface.commands >= 128
    status = rig.control.status()
    assert (status["state"], status["mirrors"]["dm"]["reports"]) == ("closed", True)


def test_a_shape_is_read_in_the_sinks_own_counts_and_image(rig, links):
    counts = {"dtype": "uint16", "scale": 1024, "zero": 4096}
    image = {"mirrors.dm.map": [[1, 2, 3], [0, 5, 4]], "mirrors.dm.sink.image": True}
    rig.config.update({"mirrors.dm.counts": counts, "mirrors.dm.limits.step": 2 * STEP, **image})
    rig.start_daemon()
    seen = []
    rig.surface.check = lambda _, values: seen.append(values.astype(int).tolist())
    held = np.array([[4100, 4000, 4096], [0, 4200, 4090]], np.uint16)
    rig.surface.position = np.zeros(1)  # the driver's own first report is of the wrong size
    rig.driver = rig.connect(reports=True)
    rig.driver.report = lambda shape=False: rig.driver.socket.send(
        encode(held, rows=1) if shape else LAYOUT.pack(*rig.driver.last._replace(rows=0))
    )
    rig.driver.report(shape=True)
    rig.driver.until(lambda: seen and seen[-1] == [4096, 4096, 4096, 0, 4096, 4096], "the offset")
    assert seen[0] == held.ravel().tolist()
    assert np.abs(np.diff(seen, axis=0)).max() <= 2


@pytest.mark.parametrize("ahead", [None, 4, 20])
def test_the_command_keeps_still_once_it_is_a_window_ahead(rig, links, ahead):
    rig.config["safety.slow_mirror_s"] = "none"
    if ahead:
        rig.config["mirrors.dm.sink.commands_ahead"] = ahead
    rig.begin(reports=True)
    rig.raise_mirror(3)
    status = rig.feed(50)
    assert (status["state"], status["commands_dropped"]) == ("closed", 50 - (ahead or 8))
    # The last frame is answered once there is room, so a simulator is not left waiting.
    assert rig.driver.answer(rig.camera.counter).tolist() == [(3 + (ahead or 8)) * STEP] * ACTUATORS
    rig.raise_mirror(1)
    assert rig.surface.position.tolist() == [(4 + (ahead or 8)) * STEP] * ACTUATORS


def test_a_frame_that_met_a_silent_drivers_full_link_is_answered_once_there_is_room(rig, links):
    rig.config["start"] = "open"
    rig.begin(reports=False)
    rig.settle()
    dropped = rig.control.status()["commands_dropped"]
    assert any(rig.feed(1)["commands_dropped"] > dropped for _ in range(10 * STOCK_QUEUE))
    assert not rig.driver.answer(rig.camera.counter).any()


def test_a_command_that_stays_unreported_is_a_fault(rig, links):
    rig.config.update({"start": "open", "safety.frame_timeout_s": 1})
    rig.begin(reports=True)
    rig.settle()
    began_ns = time.time_ns()
    rig.feed(1)
    event = rig.telemetry.event(kind="state", state="fault")
    assert event["cause"] == "mirror_stalled" and event["time_ns"] - began_ns >= 1e9
    assert event["mirrors"] == ["dm"]
    assert rig.control.refusal("close")["code"] == "no_mirror"


def test_required_sends_nothing_to_a_silent_driver(rig, links):
    rig.config["mirrors.dm.sink.reports"] = "required"
    rig.start_daemon()
    rig.add_telemetry()
    silent = rig.connect(reports=False)
    rig.telemetry.event(kind="report_awaited", source="dm")
    assert not rig.feed(3)["attached"]
    assert not silent.take(20)
    silent.close()
    rig.surface = Surface(SHAPE)
    rig.add_driver(reports=True)
    assert not rig.settle().any()
    assert rig.control.status()["faults"] == 0


@pytest.mark.parametrize("sink", [{"pattern": "push"}, {"header": False}, {"shm": "dm"}], ids=str)
def test_required_is_refused_where_no_report_can_come(config, sink):
    if "shm" in sink:
        config.remove("mirrors.dm.sink")
    config.update(
        {f"mirrors.dm.sink.{key}": value for key, value in (sink | {"reports": "required"}).items()}
    )
    for command in ("check", "run"):
        assert "mirrors.dm.sink.reports: found required" in refusal(command, config.write())


def test_applied_runs_from_the_exposure_to_the_report(rig, links):
    rig.begin(reports=True)
    rig.settle()
    rig.driver.reports = False
    for delay_us in (100, 200, 5000):
        exposed_ns = time.time_ns()
        rig.driver.answer(rig.camera.send(rig.rising_frame(), time_ns=exposed_ns))
        for _ in range(2):  # a repeated report counts once
            rig.driver.report(time_ns=exposed_ns + 1000 * delay_us)
    total = rig.telemetry.until("applied", lambda body: body["total"]["max_us"] == 5000)["total"]
    assert (total["count"], total["sum_us"]) == (3, 5300)


BAD_REPORTS = {
    "malformed": lambda _: b"AOR1 but short",
    "wrong_format": lambda last: encode(np.zeros(ACTUATORS + 1, np.float32), run=last.run),
    "unusable_value": lambda last: encode(
        np.full(ACTUATORS, np.nan, np.float32), run=last.run, sequence=last.sequence
    ),
    "never_sent": lambda last: LAYOUT.pack(*Header(rows=0, run=last.run, sequence=1 << 40)),
}


@pytest.mark.parametrize("cause", BAD_REPORTS)
def test_a_bad_report_is_counted_and_changes_nothing(rig, links, cause):
    rig.begin(reports=True)
    rig.raise_mirror(3)
    rig.driver.socket.send(BAD_REPORTS[cause](rig.driver.last))
    assert rig.telemetry.event(kind="bad_report")["cause"] == cause
    rig.raise_mirror(3)
    assert (rig.driver.last.state, rig.surface.position[0]) == (CLOSED, 6 * STEP)
    assert rig.control.status()["bad_reports"] == 1


def test_a_mirror_that_was_moved_by_other_means_is_ramped_from_where_it_is(rig, links):
    rig.begin(reports=True)
    rig.raise_mirror(3)
    rig.surface.position = SHAPE
    rig.driver.report(shape=True)
    rig.telemetry.event(kind="state", state="fault", cause="mirror_moved", mirrors=["dm"])
    assert not rig.settle().any()
    assert rig.driver.last.state == FAULT


def test_reports_that_were_queued_before_the_daemon_ran_are_not_believed(rig, links):
    actuators = 4096  # so that the queue takes many reads
    rig.config.update(
        {"mirrors.dm.actuators": actuators, "reconstructor.matrix": np.eye(actuators, ACTUATORS)}
    )
    rig.surface.position = np.full(actuators, 0.5)
    rig.driver = rig.connect(reports=True)
    for _ in range(300):
        rig.driver.report(shape=True)
    rig.surface.position = np.full(actuators, 0.03125)
    rig.driver.report(shape=True)
    rig.start_daemon()
    assert not rig.settle().any()


def test_an_order_is_answered_while_the_driver_is_stalled(rig):
    rig.config["safety.frame_timeout_s"] = 1
    rig.begin(reports=True)
    rig.raise_mirror(100)
    rig.feed(10)
    rig.control.await_status(cause="mirror_stalled")
    assert rig.control.refusal("flatten")["code"] == "interrupted"
    rig.control.do("set", {"mirrors.dm.offset": 0.125})


def test_a_shape_that_is_reported_before_the_queue_is_empty_is_not_believed(rig, links):
    rig.config["safety.slow_mirror_s"] = "none"
    rig.begin(reports=True)
    rig.raise_mirror(3)
    rig.feed(8)
    rig.driver.until(lambda: rig.driver.socket.poll(100), "the queued commands")
    rig.daemon.kill()
    rig.start_daemon()
    rig.driver.report(shape=True)
    rig.recover()
