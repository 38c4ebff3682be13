"""Conditions that change while `aortc sim` runs."""

from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import zmq

from support.alarms import alarms_in
from support.examples import Example
from support.messages import decode
from support.peers import Peer
from support.program import launched


@pytest.fixture
def example(folder):
    example = Example("brightest", folder)
    example.calibrate()
    return example


def test_twice_the_seeing_is_the_same_turbulence_only_stronger(example):
    changed = example.close("--seeing-factor", "2", frames=20)
    assert changed.open_nm == pytest.approx(example.close("--seeing", "1.4", frames=20).open_nm, abs=1)


def test_twice_the_wind_is_the_same_turbulence_only_faster(example):
    changed = example.close("--wind-factor", "2")
    assert list(changed) == pytest.approx(list(example.close("--wind", "20")), abs=1)


def test_a_shift_spoils_the_loop_from_its_time_on(example):
    aligned = example.close()
    assert example.close("--added-shift-pitches", "0.7", "--change-at-s", "1000") == aligned
    shifted = example.close("--shift-pitches", "0.7")
    assert shifted.closed_nm > 1.5 * aligned.closed_nm
    assert example.close("--added-shift-pitches", "0.7") == shifted


def test_the_star_fades_linearly_and_stays_faint(config):
    config.remove("mirrors", "reconstructor", "sensors.wfs.dark")
    config["rate_hz"] = 100
    calm = ("--seeing", "0", "--read-noise", "0", "--photons", "2e4", "--outer-scale", "8")
    fade = ("--change-at-s", "0.1", "--change-over-s", "0.2", "--photons-factor", "0.1")
    with (
        launched("sim", config.write(), *calm, *fade, cwd=config.folder),
        closing(Peer(zmq.SUB, config.endpoint("sensors.wfs.source"), bind=False)) as reader,
    ):
        headers, pixels = zip(*(decode(*next(reader.incoming("a frame"))) for _ in range(40)), strict=True)
    flux = np.sum(pixels, axis=1)
    expected = np.interp([header.frame - 1 for header in headers], [10, 30], [1, 0.1])
    np.testing.assert_allclose(flux / flux[0], expected, atol=0.02)


@pytest.mark.parametrize(
    ("change", "frames"),
    [
        (("--seeing-factor", "2"), 7000),
        (("--wind-factor", "2"), 7000),
        (("--photons-factor", "0.1", "--change-over-s", "8"), 14000),  # far faster than a setting star
    ],
    ids=["seeing", "wind", "fading"],
)
def test_a_change_of_the_sky_raises_no_alarm(example, change, frames):
    del example.tree["safety"]["stale_periods"]
    example.close("--change-at-s", "3", *change, frames=frames)
    assert alarms_in(Path(example.tree["state_dir"]).with_suffix(".log").read_text()) == []
