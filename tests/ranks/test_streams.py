"""Ranks that read their cameras from shared-memory streams."""

import pytest

from support.config import random_frames
from support.laws import Instrument
from support.ranks import use_ranks
from support.reference import assert_close
from support.streams import stream_rig

rig = pytest.fixture(stream_rig)


@pytest.mark.parametrize("spin", [False, True], ids=["asleep", "spinning"])
def test_ranks_that_share_the_rows_read_one_stream(rig, spin):
    use_ranks(rig, 2, "rows")
    rig.config["realtime.spin"] = spin
    rig.use("sensors.wfs.source", "cam")
    camera = rig.make("cam")
    rig.launch()
    rig.control.await_status(state="closed")
    reference = Instrument(rig.config)
    for pixels in random_frames(30):
        assert_close(rig.mirror.answer_to(camera.write(pixels)).values, reference.step(pixels))
