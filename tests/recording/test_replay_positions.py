"""What the loop decides about a mirror's position, and about a frame, is in its recordings."""

import re
import time

import numpy as np
import pytest
import yaml

from support.config import ACTUATORS
from support.drivers import Surface, driven_rig
from support.messages import HOLD
from support.program import aortc, succeeds
from support.recordings import Recorded

rig = pytest.fixture(driven_rig, name="rig")


def dump(rig):
    rig.order("open")
    return Recorded(rig.order("dump")["result"]["dir"])


def test_a_found_position_a_stale_frame_and_a_rewind_replay_bit_for_bit(rig, engine):
    rig.config.remove("safety.stale_periods")
    rig.config.update(
        {"recorder.dir": str(rig.config.folder / "dumps"), "rate_hz": 10, "recorder.seconds": 600}
    )
    rig.surface = Surface(0.0625)
    rig.begin(reports=True)
    rig.settle()
    for age_s in (0, 0, 30, 0):
        rig.driver.answer(rig.camera.send(rig.rising_frame(), time_ns=time.time_ns() - age_s * 10**9))
    frozen = rig.rising_frame()
    while rig.driver.last.state != HOLD:
        rig.driver.answer(rig.camera.send(frozen))
    rig.settle()
    rig.raise_mirror(20)
    rig.surface.position = rig.surface.position + 1 / 2048
    rig.driver.report(shape=True)
    rig.work_until(settled=False)
    rig.raise_mirror(5)

    recorded = dump(rig)
    kinds = recorded.column("events", "KIND")
    assert [kinds.count(kind) for kind in ("place", "mark", "rewind")] == [2, 1, 1]
    assert recorded.column("frames", "CLOSED")[:4] == [1, 1, 0, 1]
    rig.stop()
    assert "bit for bit" in succeeds("replay", recorded.folder)


def test_format_1_has_no_step_limit_unless_it_names_one(rig):
    rig.config.update({"recorder.dir": str(rig.config.folder / "dumps"), "mirrors.dm.limits.step": "none"})
    rig.surface.step = np.inf
    rig.begin(reports=True)
    rig.raise_mirror(2)
    assert rig.surface.position.min() > 1  # two default steps would be 0.8
    recorded = dump(rig)
    settings = recorded.folder / "parameters" / "000000.yaml"
    settings.write_text(re.sub(r" *step: 'none'\n", "", settings.read_text()))
    assert "first mismatch" in aortc("replay", recorded.folder).stderr
    recorded.edit_manifest(format=1)
    assert "bit for bit" in succeeds("replay", recorded.folder)


def test_format_1_uses_every_cell_of_a_mask_that_is_not_0(rig):
    rig.config.update(
        {"recorder.dir": str(rig.config.folder / "dumps"), "sensors.wfs.valid": np.ones(ACTUATORS)}
    )
    rig.begin(reports=True)
    rig.raise_mirror(2)
    recorded = dump(rig)
    settings = recorded.folder / "parameters" / "000000.yaml"
    tree = yaml.safe_load(settings.read_text())
    tree["sensors"][0]["valid"] = [3, -1, 1, 2, -1]
    settings.write_text(yaml.safe_dump(tree))
    assert aortc("replay", recorded.folder).returncode == 2
    recorded.edit_manifest(format=1)
    assert "bit for bit" in succeeds("replay", recorded.folder)


def test_format_1_counts_a_map_from_1_even_where_it_looks_to_count_from_0(rig):
    # The last actuator has no cell, so its offset is 0.
    rig.config.update(
        {
            "recorder.dir": str(rig.config.folder / "dumps"),
            "mirrors.dm.map": np.array([[-1.0, 1, 2, 3, 4, -1]]),
            "mirrors.dm.offset": np.array([[0.5, 0.0625, 0.125, -0.125, 0.25, 0]]),
        }
    )
    rig.begin(reports=True)
    rig.settle()
    rig.raise_mirror(2)
    recorded = dump(rig)
    settings = recorded.folder / "parameters" / "000000.yaml"
    tree = yaml.safe_load(settings.read_text())
    tree["mirrors"][0]["map"] = [[0, 1, 2, 3, 4, -1]]
    settings.write_text(yaml.safe_dump(tree))
    assert "first mismatch" in aortc("replay", recorded.folder).stderr
    recorded.edit_manifest(format=1)
    assert "bit for bit" in succeeds("replay", recorded.folder)
