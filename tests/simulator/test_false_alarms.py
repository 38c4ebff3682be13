"""Under default settings the checks leave a sound loop alone, and warn of a mirror that has moved."""

import subprocess

import pytest

from support.config import Config
from support.control import Control
from support.examples import script
from support.program import NO_GPU, PROGRAM, Daemon, environment, is_sanitized, succeeds

# These depend on how busy the machine is, or come with the simulator's end.
HARMLESS = {"late", "mirror_detached", "position_unknown", "mirror_lost", "telemetry_lost"}


def alarms_of(folder, seconds, *conditions, without=()):
    """Simulates the demo's telescope for this much of its own time, and returns the warnings and errors."""
    succeeds("demo", "--out", folder, "--seconds", "0.1", env=NO_GPU)
    config = Config(folder)
    config["control.zmq"] = "ipc://control.sock"
    daemon = Daemon(folder / "config.yaml", folder / "run", NO_GPU)
    control = Control(config)
    try:
        daemon.wait_ready()
        for check in without:
            control.do("set", {check: "none"})
        simulator = [PROGRAM, "sim", folder / "config.yaml", "--frames", str(1000 * seconds), *conditions]
        subprocess.run(simulator, env=environment(None), check=True, timeout=600)
        status = control.status()
    finally:
        control.close()
        daemon.close()
    assert status["frames"]["processed"] >= 1000 * seconds
    events = [event for event in status["events"] if event["severity"] != "info"]
    return [event for event in events if not {event["kind"], event["cause"]} & HARMLESS]


@pytest.mark.parametrize(
    ("seconds", "change", "seed"),
    [
        (8, "seeing: 1.4", "1"),
        (8, "wind: 20", "1"),
        (8, "seeing: 1.4, wind: 20", "2"),
        (64, "photons: 50, over_s: 60", "1"),
    ],
)
def test_a_change_of_weather_raises_no_alarm(folder, seconds, change, seed):
    if seconds > 10 and is_sanitized():
        pytest.skip("a minute of frames takes too long under a sanitizer")
    assert alarms_of(folder, seconds, *script(folder, f"at_s: 2, {change}"), "--seed", seed) == []


@pytest.mark.parametrize("at_s", [0, 2])
def test_a_mirror_that_is_shifted_by_0_7_pitch_is_diverging_within_3_s(folder, at_s):
    shift = script(folder, f"at_s: {at_s}, shift_pitches: 0.7") if at_s else ("--shift-pitches", "0.7")
    # These two checks count a second of the clock, which is only a few frames of a slow simulation.
    first = alarms_of(folder, at_s + 3, *shift, without=["safety.max_saturated", "safety.max_swinging"])[0]
    assert (first["kind"], first["state"]) == ("diverging", "closed")
    assert 1000 * at_s < first["sequence"] <= 1000 * (at_s + 3)
