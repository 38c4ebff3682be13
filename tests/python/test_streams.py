"""Camera and Mirror over shared memory."""

import numpy as np
import pytest

import aortc
from support.config import ACTUATORS, OFFSET, random_frames
from support.library import LIBRARY, require_library
from support.program import PATIENCE_S
from support.reference import Reference, assert_close
from support.streams import Stream, stream_rig

rig = pytest.fixture(stream_rig, name="rig")


@pytest.fixture
def file(rig, monkeypatch):
    require_library()
    monkeypatch.setenv("AORTC_LIBRARY", str(LIBRARY))
    monkeypatch.setenv("MILK_SHM_DIR", str(rig.streams))
    rig.use("sensors.wfs.source", "cam")
    rig.use("mirrors.dm.sink", "dm")
    return rig.config.write()


def test_they_close_the_loop(rig, file):
    with aortc.Camera(file) as camera, aortc.Mirror(file, position=OFFSET) as mirror:
        rig.launch()
        camera.wait_connected()
        assert mirror.receive(PATIENCE_S).values.tolist() == OFFSET
        rig.control.await_status(state="closed")
        reference = Reference(rig.config)
        for slices, pixels in enumerate(random_frames(5), 1):
            camera.send(np.asfortranarray(pixels), slices=slices)
            assert_close(mirror.receive(PATIENCE_S).values, reference.step(pixels))
        assert mirror.gaps == 0
        with pytest.raises(ValueError, match="without headers"):
            mirror.answer_to(1)
    with pytest.raises(aortc.AortcError, match="after disconnect"):
        camera.send(pixels)


def test_the_mirror_limits_its_slew_and_refuses_what_is_beyond_its_limits(rig, file):
    with aortc.Mirror(file, position=0, step=0.25) as mirror:
        stream = Stream(rig.file("dm"))
        with pytest.raises(aortc.Timeout):
            mirror.receive(0)
        stream.write(np.full(ACTUATORS, 0.5))
        steps = [mirror.receive(PATIENCE_S) for _ in range(2)]
        assert [(step.values[0], step.limited) for step in steps] == [(0.25, True), (0.5, False)]
        stream.write(np.full(ACTUATORS, 0.875))
        with pytest.raises(aortc.ProtocolError, match=r"found 0\.875"):
            mirror.receive(PATIENCE_S)


def test_a_missing_library_is_named(file, monkeypatch):
    monkeypatch.setenv("AORTC_LIBRARY", str(file.parent / "absent.so"))
    for peer in aortc.Camera, aortc.Mirror:
        with pytest.raises(aortc.ConfigError, match=r"shared memory needs libaortc .*absent\.so"):
            peer(file)
