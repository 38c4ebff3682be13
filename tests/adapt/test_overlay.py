"""The keys `controller.adapted.*`, through which adapt changes the daemon's law."""

import numpy as np
import pytest
from scipy import signal

from support.program import eventually, refusal

KEYS = [f"controller.adapted.{name}" for name in ("numerator", "denominator", "probe", "bias")]


def lay(bench, lease_s=600, **values):
    values = {key: values.get(key.rpartition(".")[2]) for key in KEYS}
    return bench.control.do("set", values | {"lease_s": lease_s})


def step(bench, frames):
    """Returns what the daemon sensed, and the modes of its commands."""
    sensed, applied = [], []
    for _ in range(frames):
        sensed.append(bench.play(1)[0] + bench.noises[-1])
        applied.append(bench.commands[0])
    return np.array(sensed), np.array(applied)


def test_a_long_filter_starts_from_the_true_history_and_the_integrator_from_its_last_command(bench, engine):
    bench.begin()
    lay(bench, bias=0)
    before = step(bench, 60)
    numerator, denominator = np.r_[0.2, np.linspace(0.004, -0.003, 31)], np.r_[1, -0.9, np.full(47, -0.002)]
    lay(bench, numerator=numerator, denominator=denominator, bias=np.arange(12.0))
    sensed, applied = (np.vstack(parts) for parts in zip(before, step(bench, 60), strict=True))
    balance = signal.lfilter(denominator, 1, applied, axis=0) + signal.lfilter(numerator, 1, sensed, axis=0)
    np.testing.assert_allclose(balance[60:], np.tile(np.arange(12.0), (60, 1)), atol=2e-3)

    lay(bench)
    (last_sensed,), (last_applied,) = step(bench, 1)
    np.testing.assert_allclose(last_applied, 0.999 * applied[-1] - 0.25 * last_sensed, atol=2e-3)


def test_a_filter_on_pseudo_open_loop_keeps_its_history_as_adapt_comes_and_goes(bench):
    del bench.config["controller.leak"]
    bench.config.update(
        {
            "controller.type": "iir",
            "controller.gain": 1,
            "controller.numerator": [0.1, 0.1, 0.1],
            "controller.denominator": [1, -0.7],
            "controller.pseudo_open_loop": {"interaction": bench.basis.T, "delay_frames": 2},
        }
    )
    bench.begin()
    parts = [step(bench, 51)]
    for probe in 0, None:
        lay(bench, probe=probe)
        parts.append(step(bench, 52))
    sensed, applied = map(np.vstack, zip(*parts, strict=True))
    open_loop = sensed - signal.lfilter([0, 0, 1], 1, applied, axis=0)
    np.testing.assert_allclose(applied, -signal.lfilter([0.1] * 3, [1, -0.7], open_loop, axis=0), atol=0.01)


def test_the_probe_is_white_and_independent_between_modes(bench):
    bench.begin()
    sizes = np.linspace(1, 4, 12)
    lay(bench, probe=sizes)
    sensed, applied = step(bench, 2001)
    signs = (applied[1:] - 0.999 * applied[:-1] + 0.25 * sensed[1:]) / sizes
    np.testing.assert_allclose(abs(signs), 1, atol=2e-3)
    lagged = np.hstack([np.roll(signs, lag, axis=0) for lag in range(4)])
    np.testing.assert_allclose(lagged.T @ lagged / len(signs), np.eye(48), atol=0.11)  # five deviations


def test_a_renewal_makes_no_generation_and_an_expiry_restores_the_law(bench):
    bench.begin()
    generation = lay(bench, probe=1)["generation"]
    assert bench.control.status()["adapted"]
    assert lay(bench, lease_s=0.01, probe=1)["generation"] == generation
    eventually(lambda: not bench.control.status()["adapted"], "the expiry")
    assert bench.control.get("controller.adapted.probe") is None


@pytest.mark.parametrize(
    "change",
    [
        {"controller.gain": 0.25},
        {"controller.limit": 5000, "lease_s": 600},
        {"reconstructor.matrix": np.eye(12) / 2},
    ],
)
def test_an_operators_change_to_the_law_drops_it(bench, change):
    bench.begin()
    generation = lay(bench, probe=1)["generation"]
    bench.control.do("set", {"mirrors.dm.offsets.static": 1})
    assert bench.control.status()["adapted"]
    bench.control.do("set", change)
    assert not bench.control.status()["adapted"]
    renewal = {"controller.adapted.probe": 1, "lease_s": 1}
    assert bench.control.refusal("set", renewal, if_generation=generation)["code"] == "conflict"
    assert "refused" not in [event["kind"] for event in bench.control.status()["events"]]


def test_it_is_never_kept_saved_or_read_from_a_file(bench):
    bench.begin()
    assert "under a lease" in bench.control.refusal("set", {"controller.adapted.probe": 1})["message"]
    lay(bench, probe=1)
    assert bench.control.status()["unsaved"] == []
    assert not set(KEYS) & bench.control.do("save")["result"]["values"].keys()
    file = bench.config.folder / "loop.yaml"
    assert "stop it first" in refusal("calibrate", "gains", file, "--out", file.with_name("g.fits"), status=1)
    bench.control.do("reload")
    assert not bench.control.status()["adapted"]

    bench.config["controller.adapted.probe"] = 1
    assert "under a lease" in refusal("check", bench.config.write())
    assert "under a lease" in bench.control.refusal("reload")["message"]
