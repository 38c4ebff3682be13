"""Controller, against the real daemon."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import aortc
from support.config import ACTUATORS, HEIGHT, OFFSET, SLOPES, WIDTH, random_frames
from support.program import PATIENCE_S, eventually, succeeds
from support.rig import free_tcp_endpoint


def test_orders_change_the_state(bench):
    bench.config["start"] = "open"
    bench.start()
    rtc, frame = bench.rtc, random_frames(1)[0]
    for order, state in (rtc.close, "closed"), (rtc.pause, "hold"), (rtc.resume, "closed"):
        order()
        assert rtc.status()["state"] == state
    moved = bench.step(frame).values.tolist()
    rtc.open("dm")
    assert bench.step(frame).values.tolist() == moved != OFFSET
    rtc.flatten()
    assert bench.step(frame).values.tolist() == OFFSET


def test_a_dump_opens_as_a_recording(bench):
    bench.start()
    sent = [bench.step(frame).values for frame in random_frames(3)]
    bench.rtc.open()  # obeyed only once the last frame is on the tape
    assert np.array_equal(aortc.open_recording(bench.rtc.dump())["commands"], sent)


def test_values_are_set_together_and_come_back(bench):
    bench.config["start"] = "open"
    bench.start()
    rtc = bench.rtc
    values = {
        "controller.gain": np.float32(0.25),
        "reconstructor.matrix": np.arange(60.0).reshape(SLOPES, ACTUATORS).T / 64,
        "sensors.wfs.dark": random_frames(1, ">i2")[0],
        "sensors.wfs.reference": list(range(SLOPES)),
        "sensors.wfs.slope_order": "xyxy",
        "sensors.wfs.subapertures.origin": np.array([0, 1]),
        "mirrors.dm.dead": np.arange(ACTUATORS) == 2,
        "mirrors.dm.remove_piston": True,
        "mirrors.dm.map": [[1, 2, 3], [4, 5, 0]],
        "mirrors.dm.disturbance.sequence": np.arange(24).reshape(4, 2, 3) / 256,
    }
    before = rtc.status()["generation"]
    reply = rtc.set(values)
    assert (reply.generation, set(reply.result["changed"])) == (before + 1, set(values))
    for key, value in values.items():
        np.testing.assert_array_equal(rtc.get(key), value, key)
    assert rtc.get("sensors.wfs.frame") == {"width": WIDTH, "height": HEIGHT, "dtype": "uint16"}
    rtc.set({"controller.leak": None})
    assert rtc.get("controller.leak") == 0


def test_refusals_carry_their_code_and_key(bench):
    bench.start()
    rtc = bench.rtc
    for call, code, key in [
        (
            lambda: rtc.set({"controller.gain": 0.1, "sensors.wfs.dark": np.ones(3)}),
            "invalid",
            "sensors.wfs.dark",
        ),
        (lambda: rtc.set({"controller.gain": 0.1}, if_generation=99), "conflict", "if_generation"),
        (lambda: rtc.set({"name": "other"}), "needs_restart", "name"),
        (lambda: rtc.get("controller.gian"), "invalid", "controller.gian"),
        (lambda: rtc.flatten("tt"), "invalid", "mirrors"),
    ]:
        with pytest.raises(aortc.Refused, match=key) as refusal:
            call()
        assert (refusal.value.code, refusal.value.key) == (code, key)
    for value in np.nan, 1j, [[1], [2, 3]], np.zeros(0), {"min": 1}:
        with pytest.raises((ValueError, TypeError), match=r"^controller.gain: found"):
            rtc.set({"controller.gain": value})
    assert rtc.get("controller.gain") == 0.3


def test_a_lease_runs_out_unless_it_is_held(bench):
    bench.start()
    rtc, frame = bench.rtc, random_frames(1)[0]
    bench.step(frame)  # from here on the mirror is a simulator's, which follows ramps by itself
    assert rtc.set({"controller.gain": 0.1}, lease_s=0.05).result["changed"] == ["controller.gain"]
    eventually(lambda: rtc.get("controller.gain") == 0.3, "the old gain")

    rtc.flatten()
    with pytest.raises(KeyError), rtc.lease({"mirrors.dm.offsets.poke": 0.25}):
        until_s = time.monotonic() + 3.1
        eventually(lambda: rtc.get("mirrors.dm.offsets.poke") != 0.25 or time.monotonic() > until_s, "time")
        np.testing.assert_array_equal(bench.step(frame).values, np.add(OFFSET, 0.25))
        raise KeyError
    assert bench.step(frame).values.tolist() == OFFSET


def test_a_lease_that_changes_nothing_still_ends(bench):
    bench.start()
    with bench.rtc.lease({"controller.gain": 0.3}) as reply:
        assert reply.result["changed"] == []


def test_a_block_does_not_begin_if_its_ramp_outlasts_the_lease(bench):
    bench.start()
    bench.step(random_frames(1)[0])
    with pytest.raises(aortc.LeaseLost, match="expected a longer lease_s"):
        with bench.rtc.lease({"mirrors.dm.offset": 0.5}, lease_s=0.001):
            pytest.fail("the block began")


def test_a_lease_is_not_renewed_in_a_fault(bench):
    bench.start()
    eventually(lambda: bench.rtc.status()["state"] == "closed", "a closed loop")
    with pytest.raises(aortc.LeaseLost, match="in fault"), bench.rtc.lease({"controller.gain": 0.1}):
        bench.mirror.disconnect()
        eventually(lambda: bench.rtc.status()["state"] == "fault", "a fault")


@pytest.mark.parametrize("later_changes", [0, 40])  # 40 push the fault out of the status's events
def test_a_lease_is_not_renewed_after_a_fault_that_has_been_cleared(bench, later_changes):
    bench.start()
    with (
        pytest.raises(aortc.LeaseLost, match="in fault"),
        bench.rtc.lease({"controller.gain": 0.1}, lease_s=600),
    ):
        bench.mirror.disconnect()
        eventually(lambda: bench.rtc.status()["state"] == "fault", "a fault")
        bench.rtc.flatten()
        assert bench.rtc.status()["state"] == "open"
        for change in range(later_changes):
            bench.rtc.set({"controller.leak": change / 100})


def test_an_order_that_found_no_daemon_never_reaches_a_later_one(bench):
    with aortc.Controller(bench.config.write(), timeout_s=0.05) as rtc:
        with pytest.raises(aortc.Unreachable, match=r"no daemon answered at .*control.sock within 0.05 s"):
            rtc.set({"controller.gain": 0.9})
        rtc.timeout_s = PATIENCE_S
        bench.start()
        first = rtc.request("status")
        bench.rig.daemon.stop()
        bench.rig.start_daemon()
        assert rtc.get("controller.gain") == 0.3
        with pytest.raises(aortc.Refused, match="if_run"):
            rtc.set({"controller.gain": 0.9}, if_run=first.run)


def test_a_late_reply_is_not_taken_for_the_next(bench):
    bench.start()
    rtc, process = bench.rtc, bench.rig.daemon.process
    rtc.status()
    process.send_signal(signal.SIGSTOP)
    try:
        os.waitpid(process.pid, os.WUNTRACED)
        rtc.timeout_s = 0.05
        with pytest.raises(aortc.Timeout, match=r"no reply to get .* it may still take effect"):
            rtc.get("controller.gain")
    finally:
        process.send_signal(signal.SIGCONT)
    rtc.timeout_s = PATIENCE_S
    assert rtc.get("controller.leak") == 0.05


def test_status_is_answered_during_a_ramp_and_a_death_ends_the_wait(bench):
    bench.config["safety.ramp_s"] = 600
    bench.start()
    with ThreadPoolExecutor() as threads:
        ramp = threads.submit(bench.rtc.set, {"mirrors.dm.offset": 0.5})
        eventually(lambda: not bench.rtc.status()["settled"], "the ramp")
        bench.rig.daemon.kill()
        with pytest.raises(aortc.ConnectionLost, match="hung up without a reply to set"):
            ramp.result()


def test_curve_admits_the_listed_keys_to_control_and_telemetry(bench, folder):
    for name in "daemon", "desk", "other":
        succeeds("keygen", folder / name)
    endpoint = bench.config["control.zmq"] = free_tcp_endpoint()
    bench.config["telemetry.zmq"] = free_tcp_endpoint()
    for section in "control", "telemetry":
        bench.config[f"{section}.curve"] = {
            "key": "daemon.key",
            "clients": [(folder / "desk.pub").read_text().strip()],
        }
    bench.start()

    def connect(key, server_key=folder / "daemon.pub", timeout_s=PATIENCE_S):
        return aortc.Controller(endpoint, key=folder / key, server_key=server_key, timeout_s=timeout_s)

    for rtc in (
        bench.rtc,
        connect("desk.key"),
        connect("desk.key", (folder / "daemon.pub").read_text().strip()),
    ):
        with rtc, rtc.telemetry().reports("status") as reports:
            assert rtc.status()["run"] == next(reports).body["run"]
    with pytest.raises(aortc.AccessDenied, match=r"curve\.clients"):
        connect("other.key").status()
    with pytest.raises(aortc.AccessDenied):
        next(aortc.Telemetry(bench.file, key=folder / "other.key", timeout_s=PATIENCE_S).reports())
    with pytest.raises(aortc.Unreachable, match="server_key"):
        connect("desk.key", folder / "other.pub", 0.1).status()
    with pytest.raises(aortc.Unreachable, match="without a key"):
        aortc.Controller(endpoint, timeout_s=0.1).status()
    with pytest.raises(aortc.ConfigError, match=r"loop.yaml: found no key"):
        connect("loop.yaml")
    with pytest.raises(aortc.ConfigError, match="expected the daemon's too"):
        connect("desk.key", None)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "found no file"),
        ("", "control.zmq: found none"),
        ("control: {zmq: [a, b]}", "control.zmq: found several values"),
        ("control: {zmq: ", "found no readable YAML"),
        ("#" * (2**20 + 1), "expected at most 1 MB"),
    ],
    ids=["missing", "empty", "list", "cut", "large"],
)
def test_an_unfit_file_is_named_in_one_line(folder, text, words):
    if text is not None:
        (folder / "loop.yaml").write_text(text)
    with pytest.raises(aortc.ConfigError, match=rf"^{folder}/loop.yaml: .*{words}.*\Z"):
        aortc.Controller(folder / "loop.yaml")
