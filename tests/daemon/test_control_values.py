"""get and set."""

import copy

import numpy as np
import pytest

from support.config import ACTUATORS, HEIGHT, OFFSET, SLOPES, WIDTH, random_frames
from support.control import controlled_rig
from support.keys import keys_that_change
from support.messages import DTYPE_CODES, encode
from support.ramps import assert_ramp, displace
from support.reference import Reference, assert_close

rig = pytest.fixture(controlled_rig, name="rig")

FRAME = random_frames(1)[0]
RANDOM = np.random.default_rng(5)
MATRIX = RANDOM.normal(0, 0.1, (ACTUATORS, SLOPES))

# Each of these changes the next command, in this order.
ARITHMETIC = {
    "controller.gain": -0.2,
    "controller.leak": 0.5,
    "reconstructor.matrix": MATRIX,
    "sensors.wfs.dark": RANDOM.uniform(0, 30, (HEIGHT, WIDTH)),
    "sensors.wfs.flat": RANDOM.uniform(0.5, 1.5, (HEIGHT, WIDTH)),
    "sensors.wfs.centroid.threshold": 40,
    "sensors.wfs.centroid.threshold_mode": "zero",
    "sensors.wfs.reference": RANDOM.normal(0, 0.3, SLOPES),
    "sensors.wfs.min_flux": 2700,
    "mirrors.dm.limits.step": 1e-3,
}
OTHER_LIVE = {
    "rate_hz": 500,
    "deadline_us": 300,
    "mirrors.dm.offset": 0.125,
    "mirrors.dm.park": -0.125,
    "mirrors.dm.limits.min": -0.5,
    "mirrors.dm.limits.max": 0.5,
    "safety.ramp_s": 0.02,
    "safety.frame_timeout_s": 500,
    "safety.hold_s": 400,
    "safety.resume_frames": 3,
    "safety.min_lit": 0.25,
    "safety.min_flux_ratio": 0.05,
    "safety.frozen_frames": 50,
    "safety.stale_periods": 5000,
    "safety.max_swinging": 0.5,
    "safety.max_growth": 8,
    "safety.slow_mirror_s": 2,
    "safety.max_saturated": 0.75,
    "telescope.diameter_m": 8,
    "telescope.command_unit_m": 2e-6,
    "telescope.wavelength_m": 2.2e-6,
    "telemetry.interval_s": 0.05,
    "telemetry.stages": True,
}
SHAPES = {
    "sensors.wfs.frame.width": WIDTH + 1,
    "sensors.wfs.frame.height": HEIGHT + 1,
    "sensors.wfs.frame.dtype": "float32",
    "sensors.wfs.subapertures.grid": [2, 2],
    "sensors.wfs.subapertures.origin": [0, 1],
    "sensors.wfs.subapertures.pitch": 5,
    "sensors.wfs.subapertures.size": 4,
    "sensors.wfs.subapertures.valid": [[1, 0, 1], [1, 1, 0]],
    "sensors.wfs.slope_order": "xyxy",
}


def test_get_gives_values_defaults_sections_and_arrays(rig):
    rig.start_daemon()
    control = rig.add_control()
    assert control.get("controller.gain") == 0.3
    assert control.get("sensors.wfs.subapertures.grid") == [3, 2]
    assert control.get("mirrors.dm.sink.bind") is True
    assert control.get("safety.resume_frames") == 10
    assert control.get("mirrors.dm.park") is None
    assert list(control.get("mirrors.dm.offset")) == OFFSET
    assert np.array_equal(
        control.get("reconstructor.matrix"), rig.config["reconstructor.matrix"].astype("f4")
    )
    assert control.do("get", {"key": "gpu"})["result"] == {
        "gpu.device": 0,
        "gpu.launch": "while",
        "gpu.residency": True,
        "gpu.block_rows": 16,
        "gpu.sensor_blocks": 0,
        "gpu.l2_percent": 40,
        "gpu.timeout_s": 10,
        "gpu.sms": 0,
        "gpu.group_boxes": True,
    }
    assert control.do("get", {"key": "sensors"})["result"]["sensors.wfs.frame.width"] == WIDTH
    for key, hint in [("controller.gian", "controller.gain"), ("sensors.wsf.dark", "wfs")]:
        error = control.refusal("get", {"key": key})
        assert (error["code"], error["key"]) == ("invalid", key)
        assert hint in error["message"]


def test_each_value_takes_effect_on_the_next_frame(rig, engine):
    generation = rig.start().header.generation
    reference = Reference(rig.config)
    for key, value in ARITHMETIC.items():
        unchanged = Reference(copy.copy(rig.config))
        unchanged.command, unchanged.state = reference.command, reference.state
        reply = rig.change({key: value})
        generation += 1
        assert (reply["result"], reply["generation"]) == ({"changed": [key]}, generation)
        command = rig.step(FRAME)
        assert command.header.generation == generation
        assert_close(command.values, reference.step(FRAME))
        assert np.abs(command.values - unchanged.step(FRAME)).max() > 1e-4, key


def test_every_other_live_key_is_taken_while_closed(rig):
    tested_elsewhere = (
        "sensors.",
        "reconstructor.",
        "controller.",
        "mirrors.",
        "offloads.",
        "adapt.",
        "saved_from",
    )
    live = keys_that_change("live")
    assert {key for key in live if not key.startswith(tested_elsewhere)} <= OTHER_LIVE.keys()
    assert OTHER_LIVE.keys() | ARITHMETIC.keys() <= live and SHAPES.keys() <= keys_that_change("open")
    rig.start()
    for key, value in OTHER_LIVE.items():
        assert rig.control.do("set", {key: value})["result"] == {"changed": [key]}
        assert rig.control.get(key) == value
        event = rig.telemetry.event(kind="parameters", cause="set")
        assert event["message"] == (f"set: {key}" if value is True else f"set: {key}={value}")
    rig.telemetry.status(state="closed", rate_hz=500, deadline_us=300, interval_s=0.05)
    rig.control.do("set", {"deadline_us": None, "rate_hz": 250})
    rig.telemetry.status(rate_hz=250, deadline_us=4000)
    rig.control.do("set", {"safety.frame_timeout_s": 0.01, "safety.hold_s": 0.01})
    rig.step(FRAME)
    rig.control.await_status(state="fault", cause="frame_timeout")
    rig.daemon.stop()
    rig.mirror.ramp_to([-0.125] * ACTUATORS)


def test_arrays_of_every_type(rig):
    rig.start_daemon()
    control = rig.add_control()
    for dtype in DTYPE_CODES:
        dark = (RANDOM.uniform(0 if dtype[0] == "u" else -250, 250, (HEIGHT, WIDTH))).astype(dtype)
        control.do("set", {"sensors.wfs.dark": dark})
        assert np.array_equal(control.get("sensors.wfs.dark"), dark.astype(np.float32)), dtype
    control.do("set", {"reconstructor.matrix": MATRIX.tolist()})
    assert np.array_equal(control.get("reconstructor.matrix"), MATRIX.astype(np.float32))


@pytest.mark.parametrize("form", [float, lambda x: [x] * ACTUATORS, lambda x: np.full(ACTUATORS, x)])
def test_float64_limits_round_inward(rig, form):
    assert float(np.float32(0.3)) > 0.3
    rig.start()
    limits = {"mirrors.dm.limits.min": form(-0.3), "mirrors.dm.limits.max": form(0.3)}
    rig.change(limits | {"controller.gain": 1000})
    inside = float(np.nextafter(np.float32(0.3), np.float32(0)))
    for sign in (1, -1):
        rig.change({"sensors.wfs.reference": sign * 10, "reconstructor.matrix": np.ones((ACTUATORS, SLOPES))})
        assert set([rig.step(FRAME) for _ in range(8)][-1].values) == {sign * inside}


def test_a_bad_value_refuses_the_whole_change(rig):
    rig.start()
    for key, value, said in [
        ("controller.leak", 1.5, "1.5"),
        ("safety.ramp_s", "much", "much"),
        ("controller.leak", True, "true"),
        ("controller.leak", [0.1, 0.2], "expected"),
        ("controller.laek", 0.1, "controller.leak"),
        ("safety", {"ramp_s": 1}, "section"),
        ("safety.resume_frames", 2.5, "whole"),
        ("rate_hz", None, "missing"),
        ("mirrors.dm.limits.max", None, "missing"),
        ("mirrors.dm.limits.step", 0, "above 0"),
        ("mirrors.dm.offset", [0, 0], "(5,)"),
        ("mirrors.dm.offset", [], "expected"),
        ("mirrors.dm.offset", [[0], [0, 0]], "equal length"),
        ("mirrors.tt.offset", 0, "dm"),
        ("reconstructor.matrix", MATRIX.T, "transposed"),
        ("reconstructor.matrix", np.where(MATRIX > 0.1, np.nan, MATRIX), "nan"),
        ("reconstructor.matrix", np.full_like(MATRIX, np.inf, np.float32), "inf"),
        ("reconstructor.matrix", MATRIX * 1e300, "e+29"),
        ("reconstructor.matrix", "reconstructor.matrix.fits", "the client reads files"),
    ]:
        error = rig.control.refusal("set", {"controller.gain": 0.9, key: value})
        assert (error["code"], error["key"]) == ("invalid", key), error
        assert said in error["message"].lower(), error
        assert key in rig.telemetry.event(kind="refused", cause="set", severity="warning")["message"]
    assert_close(rig.step(FRAME).values, Reference(rig.config).step(FRAME))


def test_keys_that_need_a_restart_are_refused(rig):
    offload = {"from": "dm", "to.zmq": "ipc://tcs.sock", "matrix": OFFSET, "gain": 1, "interval_s": 1}
    rig.config.update({f"offloads.slow.{key}": value for key, value in offload.items()})
    rig.start_daemon()
    control = rig.add_control()
    others = {"engine": "auto", "gpu.launch": "tail", "start": "open", "realtime.cores": [0]}
    others |= {"sensors.wfs.source.pattern": "pull", "mirrors.dm.sink.pattern": "push"}
    others |= {"sensors.wfs.type": "pyramid", "mirrors.dm.counts.dtype": "int16", "offloads.slow.to": "dm"}
    others |= {"offloads.slow.to.pattern": "push", "offloads.slow.output": "increment"}
    others |= {"reconstructor.precision": "float16", "mirrors.dm.sink.reports": "required"}
    others |= {"ranks.split": "rows", "ranks.shares": [2, 1], "ranks.engines": ["cpu", "cpu"]}
    for key in keys_that_change("restart") - {"version"}:  # which has one valid value
        now = None if key in others else control.get(key)
        if key in others:
            value = others[key]
        elif isinstance(now, bool | int | float):
            value = not now if isinstance(now, bool) else now + 1
        else:
            value = ["a" * 40] if key.endswith("clients") else f"{now}2"
        error = control.refusal("set", {"controller.gain": 0.9, key: value})
        assert (error["code"], error["key"]) == ("needs_restart", key), error
    assert control.refusal("set", {"mirrors.dm": None})["code"] == "needs_restart"
    assert control.get("controller.gain") == 0.3


def test_limits_must_hold_the_command_the_offset_and_the_park(rig):
    rig.config["mirrors.dm.park"] = -0.5
    rig.start()
    rig.control.await_status(settled=True)
    present = displace(rig)
    rig.control.do("open")
    between = (present + OFFSET) / 2
    for values, said in [
        ({"mirrors.dm.limits.max": np.maximum(between, OFFSET)}, "present command"),
        ({"mirrors.dm.limits.max": 0.2}, "offset"),
        ({"mirrors.dm.limits.min": -0.49}, "park"),
        ({"mirrors.dm.offset": 0.9}, "offset"),
        ({"mirrors.dm.park": 0.9}, "park"),
    ]:
        error = rig.control.refusal("set", values)
        assert error["code"] == "invalid" and said in error["message"], error
    rig.control.do("flatten")
    rig.control.do("set", {"mirrors.dm.limits.max": np.maximum(between, OFFSET)})


def test_a_new_offset_ramps_and_keeps_the_correction(rig):
    rig.start()
    present = displace(rig)
    first = len(rig.mirror.history)
    reply = rig.change({"mirrors.dm.offset": [0.0] * ACTUATORS})
    last = rig.catch_up(reply).values
    assert_close(last, present - OFFSET)
    assert_ramp(rig.mirror.history[first:], present, last)


def test_a_frame_that_has_begun_finishes_under_its_old_generation(rig, links, engine):
    generation = rig.start().header.generation
    reference = Reference(rig.config)
    rig.camera.send_parts(encode(FRAME, (0, 8), frame=1))
    rig.camera.send_parts(b"counted once the slice before it has been taken")
    rig.telemetry.counted(1)
    values = {"sensors.wfs.dark": ARITHMETIC["sensors.wfs.dark"], "reconstructor.matrix": MATRIX}
    rig.control.send("set", values)
    assert rig.telemetry.status_after(0.1)["generation"] == generation

    rig.camera.send_parts(encode(FRAME, (8, HEIGHT), frame=1))
    command = rig.mirror.answer_to(1)
    assert command.header.generation == generation
    assert_close(command.values, reference.step(FRAME))
    assert rig.control.receive()["generation"] == generation + 1
    rig.config.update(values)
    assert_close(rig.step(FRAME, frame=2).values, reference.step(FRAME))


def test_shapes_change_only_while_open_and_the_mirror_holds_still(rig, links, engine):
    rig.start()
    present = displace(rig)
    for order in ("close", "pause"):
        rig.control.do(order)
        for key, value in SHAPES.items():
            narrower = {"reconstructor.matrix": MATRIX[:, :8]} if key.endswith(("grid", "valid")) else {}
            assert rig.control.refusal("set", {key: value} | narrower)["code"] == "wrong_state", key
    rig.control.do("open")

    shape = {
        "sensors.wfs.frame.width": 12,
        "sensors.wfs.frame.dtype": "float32",
        "sensors.wfs.subapertures.grid": [2, 2],
    }
    assert rig.control.refusal("set", shape)["key"] == "reconstructor.matrix"
    shape["reconstructor.matrix"] = MATRIX[:, :8]
    tight = {"mirrors.dm.limits.max": np.maximum((present + OFFSET) / 2, OFFSET)}
    assert "present command" in rig.control.refusal("set", shape | tight)["message"]
    assert_close(rig.step(FRAME).values, present, 1e-7)

    rig.control.do("set", shape)
    rig.config["reconstructor.matrix"] = MATRIX[:, :8]
    rig.config["sensors.wfs.subapertures"]["grid"] = [2, 2]
    frame = FRAME[:, :12].astype(np.float32)
    assert_close(rig.step(frame).values, present, 1e-7)
    rig.control.do("close")
    reference = Reference(rig.config)
    reference.command, reference.state = present, present - OFFSET
    assert_close(rig.step(frame).values, reference.step(frame))


@pytest.mark.parametrize("as_table", [False, True], ids=["grid", "table"])
def test_a_first_geometry_and_matrix(rig, engine, as_table):
    reference = Reference(copy.copy(rig.config))
    grid = {f"sensors.wfs.subapertures.{k}": v for k, v in rig.config["sensors.wfs.subapertures"].items()}
    table = {"sensors.wfs.subapertures": np.array(reference.boxes(), np.int32)}
    matrix = {"reconstructor.matrix": rig.config["reconstructor.matrix"], "controller.gain": 0.3}
    rig.config.remove("sensors.wfs.subapertures", "reconstructor", "controller.gain")
    rig.config["start"] = "open"
    rig.start()
    for values in (table if as_table else grid, matrix):
        assert list(rig.step(FRAME).values) == OFFSET
        assert rig.control.refusal("close")["code"] == "no_matrix"
        rig.control.do("set", values)
    rig.control.do("close")
    assert_close(rig.step(FRAME).values, reference.step(FRAME))
    assert rig.control.refusal("set", {"reconstructor.matrix": None})["code"] == "wrong_state"


def test_wider_limits_free_a_held_correction_by_a_ramp(rig):
    rig.config["mirrors.dm.limits.step"] = "none"
    rig.config.update({"mirrors.dm.offset": 0, "reconstructor.matrix": np.ones((ACTUATORS, SLOPES))})
    rig.start()
    rig.control.do("set", {"sensors.wfs.reference": 10})
    rig.step(random_frames(1)[0])
    rig.control.do("open")
    present = rig.catch_up(rig.control.do("set", {"mirrors.dm.offset": 0.5})).values  # hidden by the limit
    rig.mirror.max[:] = 2
    first = len(rig.mirror.history)
    last = rig.catch_up(rig.control.do("set", {"mirrors.dm.limits.max": 2})).values
    assert_close(last, present + 0.5)
    assert_ramp(rig.mirror.history[first:], present, last)
