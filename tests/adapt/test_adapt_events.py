"""How `aortc adapt` meets changes of the sky, of the daemon and of the operator's mind."""

import numpy as np
import pytest

from support import modal_sky as sky
from support.modal_bench import variance
from support.program import PATIENCE_S, eventually, refusal


def has_own_laws(bench):
    return bench.control.get("controller.adapted.numerator") is not None


@pytest.fixture
def adapting(bench):
    """The process, once its predictors are in use."""
    bench.begin()
    process = bench.adapt()
    bench.await_reports(2)
    return process


@pytest.mark.parametrize("change", [{"noise_nm": 60}, {"delay_frames": 3.6}])
def test_it_falls_back_on_the_frames_of_one_second_and_then_adapts_anew(bench, adapting, change):
    fallbacks = bench.causes().count("fallen_back")
    vars(bench).update(change)
    bench.play(100)
    # At full speed, an unstable loop would reach the limits before a slow machine had let adapt see it.
    bench.trickle_until(lambda: bench.causes().count("fallen_back") > fallbacks, 900, "the fallback")
    assert not has_own_laws(bench)
    report = bench.await_reports(2)
    assert report["delay_frames"] == pytest.approx(bench.delay_frames, abs=0.2)
    assert bench.control.status()["faults"] == 0


def test_when_it_is_killed_the_loop_returns_to_the_operators_law_without_a_jump(bench, adapting):
    adapting.kill()
    adapted = bench.play(500)
    eventually(lambda: not bench.control.status()["adapted"], "the lease to end")
    returned = bench.play(2000)
    expected = sky.integrator_residual(*bench.truth(), bench.delay_frames, 0.25)[-2000:]
    np.testing.assert_allclose(returned[200:], expected[200:], atol=0.05)
    assert 5 * variance(adapted) < variance(returned)
    assert abs(returned[:200]).max() < 1.5 * abs(expected).max()


def test_a_signal_gives_the_law_back_at_once(bench, adapting):
    adapting.terminate()
    assert adapting.wait(PATIENCE_S) == 0
    status = bench.control.status()
    assert not status["adapted"]
    assert "lease_expired" not in [event["cause"] for event in status["events"]]


def test_an_operators_gain_stays_until_it_is_undone(bench, adapting):
    bench.control.do("set", {"controller.gain": 0.1, "reconstructor.matrix": 0.99 * np.eye(12)})
    report = bench.await_reports(2, "operator")
    assert (report["adapt"]["laws"], report["adapt"]["gains"]) == ("o" * 12, [0.1] * 12)
    assert not has_own_laws(bench)
    assert "operator" in bench.causes()

    bench.control.do("reload", {"force": True})
    bench.await_reports()


def test_it_adapts_again_after_a_calibration_that_sets_the_gain(bench, adapting):
    bench.control.do("set", {"controller.gain": 0.25})
    bench.await_reports(1, "operator")
    matrices = {"reconstructor.matrix": 0.99 * np.eye(12), "reconstructor.modes_to_commands": bench.basis}
    bench.control.do("set", matrices)
    bench.await_reports()


def test_a_new_matrix_is_measured_anew(bench, adapting):
    bench.control.do("set", {"reconstructor.matrix": 0.6 * np.eye(12)})
    bench.play(500)
    assert bench.await_reports(3)["optical_gain"] == pytest.approx(0.6, rel=0.1)


def test_it_waits_through_a_hold_an_opening_and_a_restart(bench, adapting):
    for stop, go in ("pause", "resume"), ("open", "close"):
        bench.control.do(stop)
        bench.play_until(lambda: not has_own_laws(bench), "the operator's law")
        bench.play(300)
        assert not has_own_laws(bench)
        bench.control.do(go)
        bench.await_reports()

    old_run = bench.reports[-1]["run"]
    bench.stop()
    bench.restart()
    bench.play_until(lambda: bench.reports[-1]["run"] != old_run and has_own_laws(bench), "the new run")
    assert adapting.poll() is None


def test_without_frames_its_laws_are_withdrawn(bench, adapting):
    eventually(lambda: not has_own_laws(bench), "the operator's law")
    bench.await_reports(2)


def test_brief_holds_do_not_starve_it(bench):
    bench.begin()
    bench.adapt()

    def hold_briefly():
        bench.play(700)
        bench.control.do("pause")
        bench.play(1)
        bench.control.do("resume")
        return bench.reports

    eventually(hold_briefly, "a report")


def test_a_second_adapt_is_refused(bench, adapting):
    assert "another aortc adapt" in refusal("adapt", bench.config.folder / "loop.yaml")
    assert adapting.poll() is None


def test_a_loop_without_a_basis_is_refused_with_the_remedy(bench):
    bench.config.update({"reconstructor.matrix": bench.config.pop("reconstructor.modes_to_commands")})
    bench.begin()
    assert "calibrate matrix --basis svd" in refusal("adapt", bench.config.folder / "loop.yaml")
    assert "modes_to_commands" in bench.control.refusal("set", {"adapt.ncpa": 1})["message"]


@pytest.mark.parametrize("flags", ["--law lqg", "--delay 2", "--dry-run --delay 0.5", "--threads 0"])
def test_a_flag_that_is_unfit_or_would_be_ignored_is_refused(bench, flags):
    assert flags.split()[-2] in refusal("adapt", bench.config.write(), *flags.split())
