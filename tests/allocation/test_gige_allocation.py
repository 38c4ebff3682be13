"""The loop thread allocates nothing for a GigE Vision camera's packets."""

import numpy as np
import pytest

from support.gige_camera import gige_rig, random_pixels
from support.program import PROGRAM

COUNTER = PROGRAM.parent / "tests" / "liballocation_counter.so"

rig = pytest.fixture(gige_rig, name="rig")


def test_whole_and_flawed_frames_allocate_nothing(rig):
    if not COUNTER.exists():
        pytest.skip(f"{COUNTER} is not built, as in a build with sanitizers, which own the allocator")
    counts = rig.config.folder / "counts"
    counts.write_bytes(bytes(16))
    rig.set_features(PixelFormat="Mono12p")
    rig.begin({"LD_PRELOAD": str(COUNTER), "AORTC_ALLOCATIONS": str(counts)})
    for seed in range(8):
        flawed = rig.gige.packets(random_pixels(12))
        rig.gige.send(flawed[: seed % 5] + flawed[seed % 5 + 1 :])
        rig.assert_arrives(random_pixels(12, seed))
    rig.daemon.stop()
    assert np.fromfile(counts, np.uint64).tolist() == [0, 0]
