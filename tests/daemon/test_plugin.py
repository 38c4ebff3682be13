"""A plug-in under a running loop: changes, orders, misbehaviour, and who may name its library."""

import hashlib
import json
import resource
import shutil
import signal

import numpy as np
import pytest

from support.config import ACTUATORS, OFFSET, SLOPES, random_frames
from support.control import controlled_rig
from support.laws import Instrument
from support.messages import CLOSED, FAULT, HOLD
from support.plugins import (
    CRASH,
    HANG,
    INTEGRATOR,
    MISCHIEF,
    NAN_ALWAYS,
    OWN_SUM,
    PROBING,
    SILENT,
    WILD,
    ProbingInstrument,
    basis_keys,
    use_plugin,
)
from support.program import eventually, refusal, succeeds, with_sanitizer_option
from support.ramps import assert_ramp, displace
from support.reference import assert_close

rig = pytest.fixture(controlled_rig, name="rig")

FRAMES = random_frames(6)
with_and_without_basis = pytest.mark.parametrize("keys", [{}, basis_keys()], ids=["zonal", "modal"])


def follows(rig, reference):
    for frame in FRAMES:
        reference.frame = rig.camera.counter
        assert_close(rig.step(frame).values, reference.step(frame))


@with_and_without_basis
def test_the_state_lasts_through_changes_and_pauses_but_not_a_flatten(rig, cpu_or_resident, keys):
    use_plugin(rig.config)
    rig.config.update(keys)
    rig.start()
    reference = ProbingInstrument(rig.config)
    follows(rig, reference)
    rig.change({"controller.parameters.gain": 0.1})
    follows(rig, reference)
    for leave, come_back in ("pause", "resume"), ("open", "close"):
        rig.control.do(leave)
        held = rig.mirror.history[-1].values
        assert all(np.array_equal(rig.step(frame).values, held) for frame in FRAMES)
        rig.control.do(come_back)
        follows(rig, reference)

    rig.change({"controller.parameters.spare_bytes": 3})
    reference.smoothed = None
    follows(rig, reference)
    rig.control.do("flatten")
    rig.control.do("close")
    follows(rig, ProbingInstrument(rig.config))


def test_a_dark_frame_does_not_reach_the_state(rig):
    use_plugin(rig.config)
    rig.start()
    reference = ProbingInstrument(rig.config)
    follows(rig, reference)
    assert rig.step(np.zeros_like(FRAMES[0])).header.state == HOLD
    resumed = rig.feed_until(FRAMES[0], CLOSED)
    reference.frame = rig.camera.counter - 1
    assert_close(resumed.values, reference.step(FRAMES[0]))
    follows(rig, reference)


def test_a_product_that_overflows_does_not_reach_the_state(rig):
    # The first box's x slope is 0 in one frame and 2 in the other.
    good, bad = FRAMES[0].copy(), FRAMES[0].copy()
    good[2:7, 1:6], bad[2:7, 1:6] = [0, 0, 64, 0, 0], [0, 0, 0, 0, 64]
    use_plugin(rig.config)
    rig.config["reconstructor.matrix"][0, 0] = 3e38
    rig.config["mirrors.dm.limits.step"] = 1
    rig.start()
    reference = ProbingInstrument(rig.config)
    for _ in range(2):
        reference.frame = rig.camera.counter
        before = rig.step(good).values
        assert_close(before, reference.step(good))
        assert np.array_equal(rig.step(bad).values, before)


def test_refused_parameters_change_nothing(rig):
    rig.config["controller.leak"] = 0.2
    reference = Instrument(rig.config)
    use_plugin(rig.config, INTEGRATOR)
    rig.start()
    for values, problem in [
        ({"controller.parameters.gian": 1}, "gian: unknown, expected gain or leak"),
        ({"controller.parameters.gain": [1, 2]}, "gain: expected one number, or one for each output"),
        ({"controller.parameters.gain": 0.9, "controller.parameters.leak": 2}, "leak: expected 0 to 1"),
        ({"controller.parameters": None}, "gain: missing"),
    ]:
        error = rig.control.refusal("set", values)
        assert (error["code"], error["key"]) == ("invalid", "controller.parameters")
        assert error["message"].endswith(f"the plug-in refused them: {problem}")
        follows(rig, reference)


def test_a_new_basis_or_shape_leaves_the_command_where_it_was(rig, engine):
    use_plugin(rig.config)
    rig.start()
    before = displace(rig)
    rig.change({MISCHIEF: SILENT})
    assert rig.control.refusal("set", basis_keys())["code"] == "wrong_state"
    zonal = {"reconstructor.modes_to_commands": None, "reconstructor.matrix": np.eye(ACTUATORS, SLOPES)}
    for keys in basis_keys(), basis_keys(ACTUATORS), zonal:
        rig.control.do("open")
        rig.change(keys)
        rig.control.do("close")
        assert_close([rig.step(frame).values for frame in FRAMES], [before] * len(FRAMES))


def test_it_is_loaded_at_the_start_for_a_matrix_that_comes_later(rig):
    use_plugin(rig.config)
    matrix = rig.config.pop("reconstructor.matrix")
    rig.config["start"] = "open"
    rig.start()
    rig.change({"reconstructor.matrix": matrix})
    rig.control.do("close")
    follows(rig, ProbingInstrument(rig.config))


def test_a_mirror_that_is_open_stays_still_while_another_is_closed(rig):
    rig.config.add("mirrors.woofer", like="mirrors.dm", actuators=4, offset=0)
    rig.config["reconstructor.matrix"] = np.random.default_rng(5).normal(0, 0.1, (ACTUATORS + 4, SLOPES))
    reference = Instrument(rig.config)
    use_plugin(rig.config, INTEGRATOR)
    rig.start()
    rig.control.do("open", {"mirrors": ["woofer"]})
    for frame in FRAMES:
        assert_close(rig.step(frame).values, reference.step(frame)[:ACTUATORS])
        assert not rig.mirrors["woofer"].answer_to(rig.camera.counter).values.any()


def test_a_law_with_its_own_sum_restarts_when_a_mirror_joins(rig):
    rig.config.add("mirrors.woofer", like="mirrors.dm", actuators=4, offset=0)
    rig.config["reconstructor.matrix"] = np.random.default_rng(5).normal(0, 0.1, (ACTUATORS + 4, SLOPES))
    use_plugin(rig.config)
    rig.config[MISCHIEF] = OWN_SUM
    rig.start()
    rig.control.do("open", {"mirrors": ["woofer"]})
    before = displace(rig)
    rig.change({"controller.parameters.gain": 0})
    rig.control.do("close")
    assert_close(rig.step(FRAMES[0]).values, before)
    assert not rig.mirrors["woofer"].answer_to(rig.camera.counter).values.any()


def test_a_law_with_its_own_sum_follows_a_basis_that_takes_several_frames_to_take_over(rig):
    use_plugin(rig.config)
    rig.config.update(
        basis_keys(200, actuators=1000) | {MISCHIEF: OWN_SUM, "controller.parameters.gain": 0.02}
    )
    rig.config.update({"mirrors.dm.actuators": 1000, "mirrors.dm.offset": 0})
    rig.start()
    before = displace(rig)
    rig.change(basis_keys(200, seed=2, actuators=1000) | {"controller.parameters.gain": 0})
    assert_close([rig.step(frame).values for frame in FRAMES], [before] * len(FRAMES))


@with_and_without_basis
def test_nan_and_wild_values_break_no_limit(rig, engine, keys):
    # The rig's mirror checks every command against all of these limits.
    use_plugin(rig.config)
    rig.config.update(keys | {MISCHIEF: WILD, "mirrors.dm.map": [[1, 2, 3, 4, 5]]})
    rig.config.update({"mirrors.dm.limits.neighbour": 0.9, "safety.max_saturated": "none"})
    rig.config["safety.max_swinging"] = "none"
    rig.start()
    commands = np.array([rig.step(FRAMES[at % len(FRAMES)]).values for at in range(200)])
    assert np.abs(commands).max() > 0.79
    assert_close(commands[3::4], commands[2::4], 1e-6)  # one value of every fourth frame is not finite
    assert rig.control.await_status(state="closed")["non_finite_products"] >= 49


def test_outputs_that_stay_nan_fault_and_do_not_spoil_the_next_close(rig):
    use_plugin(rig.config)
    rig.start()
    before = displace(rig)
    rig.change({MISCHIEF: NAN_ALWAYS})
    assert np.array_equal(rig.step(FRAMES[0]).values, before)
    rig.feed_until(FRAMES[1], FAULT)
    assert rig.control.status()["cause"] == "non_finite"
    rig.control.await_status(settled=True)
    rig.change({MISCHIEF: 0})
    rig.control.do("close")
    follows(rig, ProbingInstrument(rig.config))


def test_one_frame_of_nan_restarts_the_state(rig):
    use_plugin(rig.config)
    rig.start()
    reference = ProbingInstrument(rig.config)
    follows(rig, reference)
    rig.change({MISCHIEF: NAN_ALWAYS})
    rig.step(FRAMES[0])
    rig.change({MISCHIEF: 0})
    reference.smoothed = None
    follows(rig, reference)


@pytest.mark.parametrize("mischief", [HANG, CRASH], ids=["hang", "crash"])
def test_after_a_hang_or_a_crash_the_next_run_ramps_from_where_the_mirror_is(rig, mischief):
    rig.mirrors_report = True
    use_plugin(rig.config)
    rig.start({"WATCHDOG_USEC": "80000"} | with_sanitizer_option("handle_segv=0"))
    resource.prlimit(rig.daemon.process.pid, resource.RLIMIT_CORE, (0, 0))
    before = displace(rig)
    rig.change({MISCHIEF: mischief})
    rig.camera.send(FRAMES[0])

    def no_ping_for_four_time_outs():
        pings = rig.daemon.notices.count("WATCHDOG=1")
        rig.telemetry.status_after(0.32)
        return rig.daemon.notices.count("WATCHDOG=1") == pings > 0

    if mischief == HANG:
        eventually(no_ping_for_four_time_outs, "the pings to stop")
        rig.daemon.kill()
    else:
        rig.daemon.wait(-signal.SIGSEGV)
    first = rig.restart()
    assert first.header.state == FAULT and np.array_equal(first.values, before)
    assert_ramp(rig.mirror.ramp_to(OFFSET), before, OFFSET)


@pytest.mark.parametrize("running", ["integrator", "plugin"])
def test_no_request_loads_a_library(rig, running):
    if running == "plugin":
        use_plugin(rig.config, INTEGRATOR)
    sign = rig.config.folder / "sign"
    rig.start({"PLUGIN_SIGN": str(sign)})
    values = {"controller.type": "plugin", "controller.library": str(PROBING)}
    assert rig.control.refusal("set", values)["code"] == "needs_restart"
    assert rig.control.refusal("set", values | {"lease_s": 1})["key"] == "controller.library"
    other_type = "plugin" if running == "integrator" else "iir"
    assert rig.control.refusal("set", {"controller.type": other_type})["key"] == "controller.library"
    rig.config.remove("controller")
    rig.config.update(values)
    rig.config.write()
    assert rig.control.refusal("reload")["code"] == "needs_restart"
    assert not sign.exists()


def checksum_of(stored):
    """As a change file has it, so that a forged one does not merely count as damaged."""
    text = (
        stored["config_checksum"] + json.dumps(stored["changes"], separators=(",", ":"), sort_keys=True)
    ).encode()
    whole = len(text) // 8 * 8
    state = 0xCBF29CE484222325
    for word in len(text), *np.frombuffer(text[:whole], "<u8").tolist(), *text[whole:]:
        state = (state ^ word) * 0x100000001B3 % 2**64
        state ^= state >> 29
    return f"{state:016x}"


def test_stored_changes_keep_parameters_but_cannot_name_a_library(rig):
    use_plugin(rig.config, INTEGRATOR)
    sign = rig.config.folder / "sign"
    env = {"PLUGIN_SIGN": str(sign), "STATE_DIRECTORY": str(rig.config.folder / "state")}
    rig.start(env)
    rig.control.do("set", {"controller.parameters.gain": 0.5})
    rig.daemon.kill()
    rig.start_daemon(env)
    assert rig.add_control().get("controller.parameters.gain") == 0.5
    rig.daemon.kill()

    [file] = rig.config.folder.glob("state/live-changes/**/changes.json")
    stored = json.loads(file.read_text())
    stored["changes"]["controller.library"] = str(PROBING)
    file.write_text(json.dumps(stored | {"checksum": checksum_of(stored)}))
    rig.start_daemon(env).wait_log("only the configuration file may choose a plug-in's library")
    assert not sign.exists()


def test_a_library_that_is_overwritten_runs_on_as_it_was_loaded(rig):
    reference = Instrument(rig.config)
    library = shutil.copy(INTEGRATOR, rig.config.folder / "law.so")
    use_plugin(rig.config, library)
    rig.start()
    library.write_bytes(PROBING.read_bytes())
    rig.control.do("reload")
    rig.change({"controller.parameters.gain": [0.3] * ACTUATORS})
    follows(rig, reference)
    digest = hashlib.sha256(INTEGRATOR.read_bytes()).hexdigest()
    assert digest in rig.daemon.stderr
    succeeds("ctl", rig.config.folder / "loop.yaml", "save", rig.config.folder / "saved")
    assert str(library) in succeeds("check", rig.config.folder / "saved/config.yaml")


@pytest.mark.parametrize("step", ["gains", "transfer"])
def test_steps_that_assume_a_linear_law_refuse_it(rig, step):
    use_plugin(rig.config)
    rig.config.update(basis_keys())
    rig.start()
    error = refusal(
        "calibrate", step, rig.config.folder / "loop.yaml", "--out", rig.config.folder / "out.fits"
    )
    assert "controller.type: found plugin in the daemon" in error
