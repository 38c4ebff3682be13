"""What `aortc adapt` makes of a linear plant whose truth is known."""

import numpy as np
import pytest

from support import modal_sky as sky
from support.modal_bench import variance
from support.turbulent_plant import delay_taps


def laws_in_use(bench):
    laws = bench.control.do("get", {"key": "controller.adapted"})["result"]
    return list(
        zip(laws["controller.adapted.numerator"], laws["controller.adapted.denominator"], strict=True)
    )


def factor_below_best_gain(bench):
    adapted = variance(np.vstack([bench.play(500) for _ in range(6)]))
    return sky.best_single_gain_variance(*bench.truth(), bench.delay_frames, slice(-3000, None)) / adapted


@pytest.mark.parametrize(("delay_frames", "optical_gain", "least_factor"), [(1.5, 0.5, 4), (3.5, 1, 10)])
def test_it_measures_the_plant_and_beats_every_integrator_within_the_margins(
    bench, delay_frames, optical_gain, least_factor
):
    bench.delay_frames = delay_frames
    bench.optical_gain *= optical_gain
    bench.begin()
    bench.adapt()
    report = bench.await_reports(6)
    assert report["delay_frames"] == pytest.approx(delay_frames, abs=0.1)
    assert report["optical_gain"] == pytest.approx(optical_gain, rel=0.1)
    assert report["adapt"]["laws"][0] == "p"
    laws = laws_in_use(bench)
    assert factor_below_best_gain(bench) > least_factor
    for law in laws:
        assert law[1].sum() > 0.0009  # the configured leak's pull towards the flat shape
        # The margins are about the measured plant, so these leave it its error.
        for late, factor in (0.42, 1.28), (0.42, 0.55), (-0.42, 1.28), (-0.42, 0.55):
            assert sky.is_stable(*law, delay_frames + late, factor * optical_gain)


def test_gains_alone_are_tuned_to_each_modes_signal(bench):
    bench.turbulence[:, 0] = bench.turbulence[::-1, 1]
    bench.turbulence[:, -1] *= 0.01
    bench.noise_nm = 10
    bench.begin()
    bench.adapt("--law", "gains")
    bench.play_until(lambda: bench.reports and bench.reports[-1]["adapt"]["laws"] == "i" * 12, "every gain")
    numerators, denominators = map(np.array, zip(*laws_in_use(bench), strict=True))
    np.testing.assert_allclose(denominators, [[1, -0.999]] * 12)
    assert numerators[-1] < 0.1 < 0.3 < numerators[1] < 0.62 / 1.4 * 1.1  # 0.62 is the edge at a delay of 3
    assert factor_below_best_gain(bench) > 0.9


def test_pseudo_open_loop_and_a_matrix_of_the_other_sign_adapt_alike(bench):
    signs = np.resize([1, -1], 12)
    bench.config.update(
        {
            "reconstructor.matrix": np.diag(signs * 1.0),
            "controller.type": "iir",
            "controller.gain": signs * 0.25,
            "controller.numerator": [1],
            "controller.denominator": [1, -0.749],
            "controller.pseudo_open_loop": {"interaction": bench.basis.T, "delay_frames": 2},
        }
    )
    del bench.config["controller.leak"]
    bench.begin()
    bench.adapt()
    assert bench.await_reports(3)["delay_frames"] == pytest.approx(2.5, abs=0.1)
    assert factor_below_best_gain(bench) > 8


def test_a_mode_that_is_switched_off_or_unseen_gets_no_law_and_a_weak_one_its_own_gain(bench):
    bench.config["controller.gain"] = [0.25] * 11 + [0]
    bench.config["adapt.ncpa"] = 10 * bench.basis[:, 10]
    bench.optical_gain[9:11] = 0.4, 0
    bench.begin()
    bench.adapt()
    report = bench.await_reports(8)
    assert report["adapt"]["laws"][-2:] == "oo"
    np.testing.assert_allclose(report["optical_gains"][:10], bench.optical_gain[:10], rtol=0.25)
    assert abs(bench.commands[0][11]) < 1e-3
    assert abs(bench.commands[0][10]) < 100  # the noise alone walks it to about 11


def test_the_probe_costs_a_few_percent(bench):
    bench.begin()
    bench.adapt()
    bench.await_reports(4)
    adapted = bench.control.do("get", {"key": "controller.adapted"})["result"]
    # A predictor passes the probe straight to the mirror, and takes it off again.
    cost = (adapted["controller.adapted.probe"] ** 2).sum() * (delay_taps(2.5) ** 2).sum()
    assert 0.001 < cost / variance(bench.play(1500)) < 0.03


def test_an_ncpa_shape_is_held_through_the_optical_gain_and_given_up_when_the_residual_rises(bench):
    held = np.r_[0, 0, 90, -60, 70, np.zeros(7)]
    bench.optical_gain *= 0.6
    bench.config["adapt.ncpa"] = bench.basis @ held
    bench.begin()
    bench.adapt()
    bench.play_until(
        lambda: bench.reports and bench.reports[-1]["adapt"]["ncpa_share"] == 1, "the whole shape"
    )
    bench.await_reports(2)
    assert np.linalg.norm(bench.play(2000).mean(axis=0) - held) < 0.1 * np.linalg.norm(held)

    bench.strength = 3
    bench.play_until(lambda: bench.reports[-1]["adapt"]["ncpa_share"] < 0.75, "it to back off")


def test_an_ncpa_shape_does_not_wind_up_a_mode_that_the_matrix_drops(bench):
    dropped = np.ones(12) / 12**0.5
    held = np.r_[0, 0, 90, -60, 70, np.zeros(7)]
    bench.config["reconstructor.matrix"] = np.eye(12) - np.outer(dropped, dropped)
    bench.config["adapt.ncpa"] = bench.basis @ held
    bench.turbulence -= np.outer(bench.turbulence @ dropped, dropped)
    bench.begin()
    bench.adapt()
    bench.play_until(
        lambda: bench.reports and bench.reports[-1]["adapt"]["ncpa_share"] == 1, "the whole shape"
    )
    missed = bench.play(2000).mean(axis=0) - held
    # Laws that differ from mode to mode stir what is dropped, but a wound-up one holds fifty times the shape.
    assert abs(missed @ dropped) < 3 * np.linalg.norm(held)
    assert np.linalg.norm(missed - (missed @ dropped) * dropped) < 0.15 * np.linalg.norm(held)


def test_the_part_of_an_ncpa_shape_outside_the_modes_is_told(bench):
    outside = np.linalg.svd(bench.basis)[0][:, -1]
    bench.config["adapt.ncpa"] = 60 * outside + 80 * bench.basis[:, 3]
    bench.begin()
    bench.adapt()
    bench.play_until(bench.causes, "an event")
    assert "60% of adapt.ncpa lies outside" in bench.events[-1]["message"] + bench.output()
