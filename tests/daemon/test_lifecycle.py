"""Starting, stopping and restarting, and what systemd is told."""

import signal
import time

import numpy as np
import pytest

from support.config import OFFSET, SLOPES, random_frames
from support.messages import CLOSED, FAULT, OPEN
from support.peers import stalled_subscriber
from support.program import eventually
from support.ramps import assert_ramp, displace
from support.reference import Reference, assert_close

FRAME = random_frames(1)[0]
PARK = [-0.5, 0.5, 0.25, -0.125, 0.0]
WATCHDOG = {"WATCHDOG_USEC": "80000"}


def test_start_ramp_waits_for_the_mirror(rig, links):
    rig.config.update({"mirrors.dm.park": PARK, "start": "open", "safety.ramp_s": 0.2})
    rig.add_camera()
    rig.start_daemon()
    rig.add_telemetry()
    rig.camera.wait_subscribed()
    rig.camera.send(FRAME)
    assert not rig.telemetry.status_after(0.3)["settled"]

    began = time.monotonic()
    assert list(rig.add_mirror().receive().values) == PARK
    ramp = rig.mirror.ramp_to(OFFSET)
    assert time.monotonic() - began >= 0.2
    assert_ramp(ramp, PARK, OFFSET)
    assert {(command.header.state, command.header.own_clock) for command in ramp} == {(OPEN, True)}
    rig.telemetry.status(settled=True, sequence=ramp[-1].header.sequence)


def test_step_makes_a_ramp_longer(rig):
    rig.config.update({"mirrors.dm.park": PARK, "safety.ramp_s": 0, "mirrors.dm.limits.step": 0.02})
    rig.start()
    ramp = rig.mirror.ramp_to(OFFSET)
    assert_ramp(ramp, PARK, OFFSET)
    assert len(ramp) >= 0.75 / 0.02


def test_frames_carry_a_ramp(rig):
    rig.config.update({"mirrors.dm.park": PARK, "start": "open", "safety.ramp_s": 0.5, "rate_hz": 10})
    began = time.monotonic()
    rig.start()
    eventually(lambda: list(rig.step(FRAME).values) == OFFSET, "the offset")
    assert time.monotonic() - began >= 0.5
    assert_ramp(rig.mirror.history, PARK, OFFSET)
    assert len({tuple(c.values) for c in rig.mirror.history if not c.header.own_clock}) > 2


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "SIGINT"])
def test_signal_ramps_to_park_and_exits_0(rig, links, engine, how):
    rig.config["mirrors.dm.park"] = PARK
    rig.start()
    rig.mirror.ramp_to(OFFSET)
    last = displace(rig)
    began = time.monotonic()
    rig.stop(how)
    assert time.monotonic() - began >= rig.config["safety.ramp_s"]
    assert_ramp(rig.mirror.ramp_to(PARK), last, PARK)
    assert rig.telemetry.event(kind="state", cause="exit")["state"] == "open"
    rig.daemon.wait_notice("STOPPING=1")

    greeting = rig.restart()
    assert (greeting.header.state, list(greeting.values)) == (CLOSED, PARK)


def test_neither_frames_nor_more_signals_disturb_the_exit(rig):
    rig.start()
    last = displace(rig)

    def pester():
        rig.daemon.process.send_signal(signal.SIGINT)
        rig.daemon.process.send_signal(signal.SIGTERM)
        rig.camera.send(FRAME)
        return rig.daemon.process.poll() is not None

    rig.daemon.process.terminate()
    rig.telemetry.event(kind="state", cause="exit")
    eventually(pester, "the exit")
    rig.daemon.wait(0)
    assert_ramp(rig.mirror.ramp_to(OFFSET), last, OFFSET)


def test_other_signals_do_not_end_the_loop(rig):
    rig.start()
    reference = Reference(rig.config)
    for how in [signal.SIGHUP, signal.SIGPIPE, signal.SIGWINCH, signal.SIGCONT]:
        rig.daemon.process.send_signal(how)
        rig.telemetry.status(state="closed")
        assert_close(rig.step(FRAME).values, reference.step(FRAME))


def test_exit_needs_no_peer(rig, links):
    rig.config.update({"mirrors.dm.park": PARK, "mirrors.dm.sink.bind": False})
    rig.start_daemon().stop()
    assert rig.start().header.state == CLOSED


def test_mirror_that_never_reads_stops_neither_frames_nor_the_exit(rig, links):
    rig.config.remove("mirrors.dm.offset")
    rig.config.update({"mirrors.dm.actuators": 8192, "reconstructor.matrix": np.full((8192, SLOPES), 0.01)})
    rig.config.update({"safety.frozen_frames": "none", "safety.slow_mirror_s": "none"})
    rig.add_camera()
    rig.start_daemon()
    rig.camera.wait_subscribed()
    with stalled_subscriber(rig.config.endpoint("mirrors.dm.sink")):
        rig.add_telemetry().status(state="closed")
        eventually(
            lambda: rig.camera.send(FRAME) and rig.telemetry.status()["commands_dropped"], "a full queue"
        )
        assert rig.telemetry.counted(rig.camera.send(FRAME))["state"] == "closed"
        rig.daemon.stop()


def test_start_after_a_kill_is_a_fault_that_ramps_from_the_last_command(rig, links):
    rig.mirrors_report = True
    rig.config["mirrors.dm.park"] = PARK
    rig.start()
    rig.mirror.ramp_to(OFFSET)
    last = displace(rig)
    rig.telemetry.status()  # the command is recorded just after it is sent
    rig.daemon.kill()

    greeting = rig.restart()
    assert greeting.header.state == FAULT
    assert np.array_equal(greeting.values, last)
    assert_ramp(rig.mirror.ramp_to(OFFSET), last, OFFSET)
    assert rig.step(FRAME).header.state == FAULT
    assert rig.telemetry.status()["cause"] == "unclean_exit"
    rig.daemon.wait_log("the last run did not end cleanly")


def test_start_after_a_fault_is_a_fault_even_after_a_clean_exit(rig):
    rig.config.update({"mirrors.dm.park": PARK, "safety.hold_s": 0})
    rig.start()
    rig.feed_until(np.zeros_like(FRAME), FAULT)
    rig.stop()

    greeting = rig.restart()
    assert (greeting.header.state, list(greeting.values)) == (FAULT, PARK)
    assert_ramp(rig.mirror.ramp_to(OFFSET), PARK, OFFSET)
    assert rig.telemetry.status(state="fault")["cause"] == "earlier_fault"


def test_systemd_hears_ready_and_then_each_state(rig):
    rig.start_daemon()
    assert rig.daemon.notices[0] == "READY=1"
    rig.daemon.wait_notice("STATUS=open")
    rig.add_mirror().receive()
    rig.daemon.wait_notice("STATUS=closed")
    rig.mirror.close()
    assert "mirror_lost" in rig.daemon.wait_notice("STATUS=fault")
    assert "STOPPING=1" not in rig.daemon.notices


def test_watchdog_is_fed_without_frames_but_not_by_a_stalled_loop(rig):
    rig.start(WATCHDOG | {"AORTC_DRILL": "stall:1"})
    eventually(lambda: rig.daemon.notices.count("WATCHDOG=1") >= 10, "ten pings")
    rig.step(FRAME)
    rig.camera.send(FRAME)

    def no_ping_for_four_time_outs():
        pings = rig.daemon.notices.count("WATCHDOG=1")
        rig.telemetry.status_after(0.32)  # telemetry goes on
        return rig.daemon.notices.count("WATCHDOG=1") == pings

    eventually(no_ping_for_four_time_outs, "the pings to stop")
    assert no_ping_for_four_time_outs()
    rig.daemon.kill()


def test_an_offset_edited_between_runs_is_reached_by_a_ramp(rig):
    rig.start()
    rig.stop()
    rig.config["mirrors.dm.offset"] = PARK
    assert list(rig.restart().values) == OFFSET
    assert_ramp(rig.mirror.ramp_to(PARK), OFFSET, PARK)
