"""A short form of scripts/bench-adapt-night."""

import pytest

from support.examples import script
from support.program import is_sanitized, succeeds
from support.scripted_night import limits_hold, play_night, stretch_ratios

STEPS = [
    "at_s: 0, seeing: 0.5, wind: 8, photons: 5000, vibration_um: 0.2, vibration_hz: 40, delay_frames: 2",
    "at_s: 4, over_s: 4, vibration_hz: 60",
    "at_s: 6, over_s: 3, seeing: 1.0, wind: 16",
    "at_s: 9, over_s: 1, delay_frames: 2.5",
    "at_s: 11, over_s: 0.3, photons: 2",
    "at_s: 12, over_s: 0.3, photons: 5000",
    # A deeper fade in so short a time would hold the loop for good, and leave two frozen shapes to compare.
    "at_s: 14, over_s: 4, photons: 500",
]


def test_no_stretch_of_a_hard_night_is_worse_than_a_safe_integrator(folder):
    if is_sanitized():
        pytest.skip("a night takes too long under a sanitizer")
    file = folder / script(folder, *STEPS)[1]
    adapted = play_night(folder / "adapted", file, 23, 19)
    fixed = play_night(folder / "fixed", file, 23, None)
    ratios = stretch_ratios(adapted, fixed)
    print(ratios.round(2))
    assert ratios.min() < 0.95, "adapt did nothing"
    assert ratios.max() <= 1.1
    assert adapted.log.count("hold: ") == adapted.log.count("the frames are good again") > 0
    assert limits_hold(adapted)
    assert "bit for bit" in succeeds("replay", adapted.recording.folder, timeout_s=300)
