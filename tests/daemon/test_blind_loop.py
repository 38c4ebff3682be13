"""A loop that cannot see, that runs away or whose driver is slow does not stay closed."""

import itertools
import signal
import time
from collections import deque

import numpy as np
import pytest

from support.config import ACTUATORS, HEIGHT, SLOPES, WIDTH, random_frames
from support.drivers import STEP, driven_rig
from support.messages import CLOSED, FAULT, HOLD, encode
from support.program import PATIENCE_S, eventually
from support.reference import Reference

rig = pytest.fixture(driven_rig, name="rig")


def answer(rig, values, **fields):
    return rig.driver.answer(rig.camera.send(values, **fields))


def test_a_frozen_camera_holds_and_the_mirror_goes_back(rig, links, engine):
    rig.begin(reports=True)
    rig.raise_mirror(10)
    frozen = rig.rising_frame()
    before_the_repeats = answer(rig, frozen).tolist()
    for _ in range(100):
        answer(rig, frozen)
        assert rig.driver.last.state == CLOSED
    for _ in range(20):  # more than resume_frames
        answer(rig, frozen)
        assert rig.driver.last.state == HOLD
    assert rig.telemetry.event(kind="state", state="hold")["cause"] == "frozen"
    assert rig.settle().tolist() == before_the_repeats
    rig.raise_mirror(11)
    assert (rig.driver.last.state, rig.surface.position[0]) == (CLOSED, 12 * STEP)


@pytest.mark.parametrize("why", ["the mirror is still", "the check is off"])
def test_repeated_slopes_alone_are_no_reason_to_hold(rig, why):
    if why == "the check is off":
        rig.config["safety.frozen_frames"] = "none"
    rig.begin(reports=True)
    repeated = rig.rising_frame() * (why == "the check is off")
    for _ in range(250):
        answer(rig, repeated)
    assert rig.driver.last.state == CLOSED


def use_spots(rig):
    rig.config.remove("sensors.wfs.type", "sensors.wfs.frame")
    rig.config.update(
        {
            "sensors.wfs.frame.width": WIDTH,
            "sensors.wfs.frame.height": HEIGHT,
            "sensors.wfs.frame.dtype": "uint16",
            "sensors.wfs.subapertures": {"grid": [3, 2], "origin": [1, 2], "pitch": 6, "size": 5},
            "sensors.wfs.reference": 0.25,
            "reconstructor.matrix": np.ones((ACTUATORS, SLOPES)),
        }
    )


def test_a_saturated_camera_holds(rig):
    use_spots(rig)
    rig.begin(reports=True)
    white = np.full((HEIGHT, WIDTH), 65535, np.uint16)
    assert Reference(rig.config).slopes(white).all()
    for _ in range(102):
        answer(rig, white)
    assert rig.control.status()["cause"] == "frozen"
    assert rig.settle().tolist() == [STEP] * ACTUATORS


def test_the_lamp_goes_off_with_no_threshold_set(rig, links, engine):
    use_spots(rig)
    rig.begin(reports=True)
    lit, noise = 8 * random_frames(40), random_frames(30, seed=2) // 2
    for frame in lit[:20]:
        last_lit = answer(rig, frame).tolist()
    for frame in noise:
        answer(rig, frame)
    assert rig.driver.last.state == HOLD
    assert rig.telemetry.event(kind="state", state="hold")["cause"] == "low_light"
    assert rig.settle().tolist() == last_lit
    for frame in lit[20:31]:
        answer(rig, frame)
    assert rig.driver.last.state == CLOSED

    # The operator may close on what light there is.
    answer(rig, noise[0])
    rig.control.await_status(state="hold")
    rig.order("close")
    for frame in noise:
        answer(rig, frame)
        assert rig.driver.last.state == CLOSED


@pytest.mark.parametrize("meanwhile", [["set"], ["pause", "resume"]], ids=" ".join)
def test_the_usual_flux_is_remembered_until_a_close(rig, meanwhile):
    use_spots(rig)
    rig.begin(reports=True)
    for frame in 8 * random_frames(20):
        answer(rig, frame)
    for op in meanwhile:
        assert rig.order(op, {"controller.gain": 0.4} if op == "set" else None)["ok"]
    for frame in random_frames(3, seed=2) // 2:
        answer(rig, frame)
    assert rig.driver.last.state == HOLD


def test_neither_a_fading_star_nor_a_flash_holds(rig):
    use_spots(rig)
    rig.config["rate_hz"] = 20
    rig.begin(reports=True)
    for at, frame in enumerate(random_frames(400)):
        answer(rig, np.uint16(frame * (250 if at == 300 else 100 * 0.01 ** (at / 400))))
        assert rig.driver.last.state == CLOSED


def run_plant(rig, frames, signs=1, delay=2):
    """Closes the loop on a drifting shape, until the daemon leaves `closed`. Returns the largest command."""
    on_mirror = deque([np.zeros(ACTUATORS)] * delay)
    largest = 0
    for at in frames:
        seen = 0.2 * np.sin(at / 300 + np.arange(ACTUATORS)) + rig.random.normal(0, 0.002, ACTUATORS)
        on_mirror.append(answer(rig, np.float32(signs * (seen + on_mirror.popleft()))))
        largest = max(largest, np.abs(on_mirror[-1]).max())
        if rig.driver.last.state != CLOSED:
            break
    return largest


def for_seconds(seconds):
    began, at = time.monotonic(), 0
    while time.monotonic() - began < seconds:
        yield (at := at + 1)


@pytest.mark.parametrize("step", [None, 0.05])
def test_a_gain_of_1_9_is_a_fault(rig, links, step):
    rig.config.remove("mirrors.dm.limits.step")
    rig.config.update({"controller.gain": 1.9} | ({"mirrors.dm.limits.step": step} if step else {}))
    rig.surface.step = step or 0.4
    rig.begin(reports=True)
    began = time.monotonic()
    run_plant(rig, for_seconds(PATIENCE_S))
    assert time.monotonic() - began >= 1
    assert (rig.driver.last.state, rig.control.status()["cause"]) == (FAULT, "unstable")
    assert rig.control.status()["last_fault"]["mirrors"] == ["dm"]
    assert not rig.settle().any()


@pytest.mark.parametrize(("wrong", "cause"), [(2, "saturation"), (1, "start"), (0, "start")])
def test_a_wrong_sign_on_two_actuators_in_five_is_a_fault(rig, links, wrong, cause):
    rig.config.remove("mirrors.dm.limits.step")
    rig.config["controller.gain"] = 0.3
    rig.surface.step = 0.4
    rig.begin(reports=True)
    signs = np.where(np.arange(ACTUATORS) < wrong, -1, 1)
    largest = run_plant(rig, for_seconds(PATIENCE_S if wrong == 2 else 1.5), signs)
    assert largest == 2 if wrong else largest < 0.4
    assert rig.control.status()["cause"] == cause


def test_a_residual_that_has_grown_and_stays_brings_one_warning(rig):
    rig.config.update({"rate_hz": 100, "controller.gain": 0})
    rig.begin(reports=True)

    def is_diverging_after(seconds, size):
        for _ in range(int(100 * seconds)):
            answer(rig, np.float32(size * rig.rising_frame()))
        return rig.control.status()["diverging"]

    assert not is_diverging_after(2, size=1)
    assert not is_diverging_after(0.25, size=10)
    assert not is_diverging_after(2, size=2)
    assert is_diverging_after(2, size=10)
    assert not is_diverging_after(1, size=1)
    events = rig.control.status()["events"]
    assert [(e["severity"], e["state"]) for e in events if e["kind"] == "diverging"] == [
        ("warning", "closed")
    ]


@pytest.mark.parametrize("reports", [True, False], ids=["reporting", "silent"])
def test_a_driver_that_is_slower_than_the_frames_is_a_fault(rig, links, reports):
    rig.config.update({"mirrors.dm.limits.min": -100, "mirrors.dm.limits.max": 100})
    rig.begin(reports)

    def faults_while_two_in_three_are_taken():
        for _ in range(2):
            rig.driver.take()
        return rig.feed(3)["state"] == "fault"

    deadline = time.monotonic() + PATIENCE_S
    while not faults_while_two_in_three_are_taken():
        assert time.monotonic() < deadline
    assert rig.control.status()["cause"] == "mirror_stalled"


@pytest.mark.parametrize("stamped", [True, False], ids=["stamped", "unstamped"])
@pytest.mark.parametrize("sliced", [False, True], ids=["whole", "sliced"])
def test_frames_that_waited_for_a_suspended_daemon_are_never_integrated(rig, links, sliced, stamped):
    use_spots(rig)
    rig.config.remove("safety.stale_periods")
    rig.config.update({"rate_hz": 50, "sensors.wfs.reference": 3, "safety.frozen_frames": "none"})
    rig.begin(reports=True)
    frame = random_frames(1)[0]

    def send():
        rig.camera.counter += 1
        fields = {"frame": rig.camera.counter, "time_ns": time.time_ns() * stamped}
        for span in [(0, 7), (7, HEIGHT)] if sliced else [None]:
            rig.camera.send_parts(encode(frame, span, **fields))
        return rig.camera.counter

    eventually(lambda: rig.driver.answer(send())[0] >= 5 * STEP, "five steps")
    before = rig.surface.position[0]
    rig.daemon.suspend()
    last = [send() for _ in range(2000)][-1]
    time.sleep(1)  # their age, which is five times the margin
    rig.daemon.process.send_signal(signal.SIGCONT)
    assert rig.driver.answer(last)[0] == before
    # It is counted after its command has left, and may be the only one that was not skipped.
    eventually(lambda: rig.control.status()["stale_frames"], "a stale frame to be counted")
    eventually(lambda: rig.driver.answer(send())[0] > before, "a fresh frame to count")


def test_a_frame_with_an_old_stamp_is_answered_with_the_unchanged_command(rig, links):
    rig.config.remove("safety.stale_periods")
    rig.config["rate_hz"] = 2
    rig.begin(reports=True)

    def steps_after(age_s):
        return answer(rig, rig.rising_frame(), time_ns=time.time_ns() - age_s * 10**9)[0] / STEP

    assert [steps_after(age_s) for age_s in (20, 20, 30, 40, 50, 20)] == [1, 2, 2, 2, 2, 3]
    assert rig.control.status()["stale_frames"] == 3
    ages_s = itertools.count(30, 10)
    eventually(lambda: steps_after(next(ages_s)) == 3 and "stale_periods" in rig.daemon.stderr, "the warning")
