"""Conditions that a script changes while `aortc sim` runs, and the trace of the run."""

from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import zmq

from support.alarms import alarms_in
from support.examples import Example, script
from support.messages import decode
from support.peers import Peer
from support.program import REPOSITORY, launched, refusal


@pytest.fixture
def example(folder):
    example = Example("brightest", folder)
    example.calibrate()
    return example


def rows_of(trace):
    return np.genfromtxt(trace, delimiter=",", names=True, dtype=None, encoding="ascii", ndmin=1)


def frames_under(config, count, *flags):
    """The first frames that the simulator sends at 100 Hz, and the simulated time of each."""
    config.remove("mirrors", "reconstructor", "sensors.wfs.dark")
    config["rate_hz"] = 100
    calm = ("--seeing", "0", "--read-noise", "0", "--photons", "2e4", "--outer-scale", "8")
    with (
        launched("sim", config.write(), *calm, *flags, cwd=config.folder),
        closing(Peer(zmq.SUB, config.endpoint("sensors.wfs.source"), bind=False)) as reader,
    ):
        headers, pixels = zip(*(decode(*next(reader.incoming("a frame"))) for _ in range(count)), strict=True)
    return np.array([(header.frame - 1) / 100 for header in headers]), np.array(pixels, dtype=float)


def test_a_step_at_the_start_does_what_the_flags_do(example, folder):
    step = (
        "at_s: 0, seeing: 1.1, wind: 20, photons: 900, vibration_um: 0.5, vibration_hz: 31, delay_frames: 1.5"
    )
    flags = "--seeing 1.1 --wind 20 --photons 900 --vibration-um 0.5 --vibration-hz 31 --delay-frames 1.5"
    scripted = example.close(*script(folder, step), "--seeing", "0", "--wind", "0", "--photons", "0")
    assert list(scripted) == pytest.approx(list(example.close(*flags.split())), rel=0.01)


def test_a_shift_spoils_the_loop_from_its_time_on(example, folder):
    aligned = example.close()
    assert example.close(*script(folder, "at_s: 1000, shift_pitches: 0.7")) == aligned
    shifted = example.close("--shift-pitches", "0.7")
    assert shifted.closed_nm > 1.5 * aligned.closed_nm
    assert example.close(*script(folder, "at_s: 0, shift_pitches: 0.7")) == shifted


def test_the_star_fades_by_equal_factors_and_steps_may_come_in_any_order(config):
    steps = script(config.folder, "at_s: 0.35, photons: 1e4", "at_s: 0.1, over_s: 0.2, photons: 2e3")
    time_s, pixels = frames_under(config, 40, *steps)
    flux = pixels.sum(axis=1)
    expected = np.where(time_s < 0.35, 10 ** np.interp(time_s, [0.1, 0.3], [0, -1]), 0.5)
    np.testing.assert_allclose(flux / flux[0], expected, rtol=0.04)


def test_a_vibration_drifts_with_a_continuous_phase(config):
    steps = script(config.folder, "at_s: 0.1, over_s: 0.2, vibration_hz: 13")
    time_s, pixels = frames_under(config, 50, *steps, "--vibration-um", "1", "--vibration-hz", "5")
    fine_s = np.arange(0, time_s[-1] + 0.01, 1e-5)
    turns = np.cumsum(np.interp(fine_s, [0.1, 0.3], [5, 13])) * 1e-5
    swing = np.sin(2 * np.pi * np.interp(time_s, fine_s, turns))
    # Only the tip varies, so it is the frames' first principal component.
    tip = np.linalg.svd(pixels - pixels.mean(axis=0), full_matrices=False)[0][:, 0]
    assert abs(np.corrcoef(tip, swing)[0, 1]) > 0.995


def test_the_trace_follows_a_delay_that_grows(example, folder):
    trace = folder / "trace.csv"
    example.close("--delay-frames", "3", "--trace", trace, frames=750)
    late = rows_of(trace)
    whole = example.close(*script(folder, "at_s: 0.25, delay_frames: 3"), "--trace", trace, frames=750)
    rows = rows_of(trace)
    assert rows.dtype.names == ("time_s", "state", "residual_nm", "strehl")
    assert rows[["time_s", "state"]].tolist() == [(0.25, "closed"), (0.5, "closed"), (0.75, "closed")]
    assert np.sqrt(np.mean(rows["residual_nm"] ** 2)) == pytest.approx(whole.closed_nm, abs=0.51)
    assert rows["residual_nm"][0] < 0.97 * late["residual_nm"][0]
    # The photon noise of the two runs differs, by up to 2%. Without the delay the residual is 15% lower.
    assert rows["residual_nm"][2] == pytest.approx(late["residual_nm"][2], rel=0.05)
    # Marechal's approximation holds for so small a residual.
    marechal = np.exp(-((2 * np.pi * rows["residual_nm"][2] / 1650) ** 2))
    assert rows["strehl"][2] == pytest.approx(marechal, abs=0.05)


def test_the_trace_grows_during_the_run_and_replaces_only_a_trace(config):
    trace = config.folder / "trace.csv"
    trace.write_text("my notes\n")
    assert "--force" in refusal("sim", config.write(), "--trace", trace)
    steps = script(config.folder, "at_s: 0, wind: 1")
    assert "found an input" in refusal("sim", config.write(), *steps, "--trace", steps[1], "--force")
    assert trace.read_text() == "my notes\n"

    config.remove("mirrors", "reconstructor")
    with (
        launched("sim", config.write(), "--outer-scale", "8", "--trace", trace, "--force", cwd=config.folder),
        closing(Peer(zmq.SUB, config.endpoint("sensors.wfs.source"), bind=False)) as reader,
    ):
        while decode(*next(reader.incoming("a frame")))[0].frame <= config["rate_hz"] / 4 + 1:
            pass
        assert trace.read_text().splitlines()[1].startswith("0.25,unknown,")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("at_s: 1\nwind: 3", ":1: found a mapping, expected a list of steps"),
        ("- {at_s: 1, wind: 3}\n- 5", ":2: found '5', expected a step"),
        ("- at_s: 1\n  wnid: 3", ":2: found the key 'wnid', expected at_s, over_s, seeing, wind,"),
        ("# calm\n- {wind: 3}", ":2: found a step without at_s"),
        ("- {at_s: 1, over_s: 2}", ":1: found a step that changes nothing"),
        (
            "- at_s: 1\n\n  delay_frames: 0.5",
            ":3: delay_frames: found '0.5', expected a number from 1 to 100",
        ),
        ("- {at_s: .nan, wind: 3}", ":1: at_s: found '.nan'"),
        (
            "- {at_s: 2, over_s: 1, photons: 9}\n- {at_s: 1, photons: 0}",
            ":1: photons: found a gradual change",
        ),
    ],
)
def test_a_bad_script_is_refused_with_its_line(config, text, message):
    (config.folder / "night.yaml").write_text(text)
    assert "night.yaml" + message in refusal("sim", config.write(), "--script", config.folder / "night.yaml")


def test_the_example_night_closes(example):
    open_nm, closed_nm = example.close("--script", REPOSITORY / "examples/night.yaml")
    assert closed_nm < open_nm / 2


@pytest.mark.parametrize(
    ("change", "frames"),
    [
        ("seeing: 1.4", 7000),
        ("wind: 20", 7000),
        ("photons: 50, over_s: 8", 14000),  # far faster than a setting star
    ],
    ids=["seeing", "wind", "fading"],
)
def test_a_change_of_the_sky_raises_no_alarm(example, folder, change, frames):
    del example.tree["safety"]["stale_periods"]
    example.close(*script(folder, f"at_s: 3, {change}"), frames=frames)
    assert alarms_in(Path(example.tree["state_dir"]).with_suffix(".log").read_text()) == []
