"""`aortc adapt --dry-run`, on a running loop and on recordings."""

import re

import numpy as np
import pytest
from scipy import signal

from support.aot import exported
from support.program import aortc, refusal, succeeds
from support.recordings import recorder
from support.turbulent_plant import delay_taps


def variances(table):
    return {
        law: float(figure)
        for law, figure in re.findall(r"^([a-z][a-z ]+?)[,\d. ]* +(\S+) +\S+$", table, re.M)[1:]
    }


def sensed_variance(bench, gain):
    """Under an integrator, over all frames but the first."""
    closed = np.polynomial.polynomial.polyadd([1, -0.999], gain * delay_taps(bench.delay_frames))
    return np.mean(signal.lfilter([1, -0.999], closed, bench.truth()[1], axis=0)[200:] ** 2, axis=0).sum()


def test_a_dry_run_says_what_it_would_gain_and_changes_nothing(bench):
    bench.turbulence[:, 0] = 100 * np.sin(2 * np.pi * 0.047 * np.arange(len(bench.turbulence)))
    bench.begin()
    bench.play(200)
    generation = bench.control.status()["generation"]
    process = bench.adapt("--dry-run", "--delay", "2.5")
    bench.play_until(lambda: process.poll() is not None, "the dry run")
    assert process.returncode == 0
    assert "delay 2.50 frames (given), optical gain 1.00 (assumed" in bench.output()
    assert "adapt would give 12 modes a predictor" in bench.output()
    found = variances(bench.output())
    assert found["as it ran"] == pytest.approx(sensed_variance(bench, 0.25), rel=0.15)
    assert found["as configured"] == pytest.approx(found["as it ran"], rel=1e-3)
    assert 5 * found["predictors"] < found["a gain for each mode"] <= found["best single gain"]
    assert bench.control.status()["generation"] == generation


def test_a_recording_under_adapt_gives_the_plant_and_what_the_integrator_would_have_left(bench, engine):
    bench.turbulence[:, 0] = 100 * np.sin(2 * np.pi * 0.047 * np.arange(len(bench.turbulence)))
    bench.config.update({"mirrors.dm.offset": 40, "recorder.seconds": 100})
    bench.begin()
    bench.adapt()
    bench.await_reports()
    with recorder(bench) as night:
        night.begin(lambda: bench.play(1))
        bench.await_reports(4)
        night.stop()
    table = succeeds("adapt", night.folder, "--dry-run")
    assert float(re.search(r"delay (\S+) frames \(measured\)", table)[1]) == pytest.approx(2.5, abs=0.1)
    found = variances(table)
    assert found["as configured"] == pytest.approx(sensed_variance(bench, 0.25), rel=0.25)
    assert found["predictors"] == pytest.approx(found["as it ran"], rel=0.3)
    assert "bit for bit" in succeeds("replay", night.folder, "--engine", engine)


def test_an_export_has_the_adapted_filters_and_a_replay_can_try_another_gain(bench):
    bench.begin()
    numerator = np.outer(np.linspace(1, 2, 12), [0.1, 0.05])
    laws = {"controller.adapted.numerator": numerator, "controller.adapted.denominator": [1, -0.9]}
    bench.control.do("set", laws | {"lease_s": 600})
    with recorder(bench) as night:
        night.begin(lambda: bench.play(1))
        bench.play(10)
        night.stop()
    assert "first mismatch" in aortc("replay", night.folder, "--set", "controller.gain=0.05").stderr
    [loop] = exported(night.folder)[0].loops
    np.testing.assert_allclose(loop.time_filter_num.data, numerator, rtol=1e-6)


def test_a_recording_that_is_too_short_is_refused(bench):
    bench.begin()
    with recorder(bench) as night:
        night.begin(lambda: bench.play(1))
        night.stop()
    assert "too few closed frames" in refusal("adapt", night.folder)
