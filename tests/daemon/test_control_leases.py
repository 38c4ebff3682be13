"""Changes that revert unless they are renewed."""

import numpy as np
import pytest

from support.config import ACTUATORS, OFFSET, SLOPES, random_frames
from support.control import controlled_rig
from support.ramps import displace
from support.reference import Reference, assert_close

rig = pytest.fixture(controlled_rig, name="rig")

FRAME = random_frames(1)[0]


def expire_something_after(rig, seconds):
    """Leases run out in order, so this shows that any shorter one would have."""
    rig.control.do("set", {"safety.min_lit": 0.125, "lease_s": seconds})
    return rig.telemetry.event(kind="parameters", cause="lease_expired")


def test_leased_values_revert_together_to_what_came_before_the_first_lease(rig):
    rig.start()
    rig.change({"controller.gain": 0.2})
    values = {"controller.gain": 0.7, "sensors.wfs.reference": np.ones(SLOPES)}
    rig.control.do("set", values | {"lease_s": 600})
    assert rig.control.get("controller.gain") == 0.7
    renewal = rig.control.do("set", values | {"controller.gain": 0.8, "lease_s": 0.05})
    event = rig.telemetry.event(kind="parameters", cause="lease_expired")
    command = rig.step(FRAME)
    assert event["generation"] == command.header.generation == renewal["generation"] + 1
    assert_close(command.values, Reference(rig.config).step(FRAME))


def test_a_leased_offset_ramps_back(rig):
    rig.start()
    rig.control.do("set", {"mirrors.dm.offset": 0.5, "lease_s": 600})
    assert rig.is_at([0.5] * ACTUATORS)
    rig.control.send("set", {"mirrors.dm.offset": 0.5, "lease_s": 0.01})
    assert len(rig.mirror.ramp_to(OFFSET)) >= 8  # 0.75 in steps of 0.1


def test_a_lease_that_cannot_revert_yet_holds_up_no_other(rig):
    rig.config.update({"mirrors.dm.limits.min": -0.26, "mirrors.dm.limits.max": 0.26})
    rig.start()
    rig.mirror.min[:], rig.mirror.max[:] = -0.8, 0.8
    wider = {"mirrors.dm.limits.min": -0.8, "mirrors.dm.limits.max": 0.8}
    rig.control.do("set", wider | {"lease_s": 600})
    assert np.abs(displace(rig)).max() > 0.26
    rig.control.do("set", wider | {"lease_s": 0.01})
    assert "present command" in rig.telemetry.event(kind="refused", cause="lease_expired")["message"]
    assert expire_something_after(rig, 0.01)["message"] == "lease_expired: safety.min_lit"
    rig.control.do("flatten")
    rig.telemetry.event(kind="parameters", cause="lease_expired")
    assert rig.control.get("mirrors.dm.limits.max") == 0.26


def test_a_lease_does_not_bring_back_a_section_that_was_dropped(rig):
    rig.config["mirrors.dm.offsets.ncpa"] = 0.0625
    rig.start()
    rig.control.send("set", {"mirrors.dm.offsets.ncpa": 0.125, "lease_s": 1})
    rig.control.send("set", {"mirrors.dm.offsets": None})
    assert rig.control.receive()["ok"] and rig.control.receive()["ok"]
    assert "mirrors.dm.offsets.ncpa" not in rig.control.do("save")["result"]["values"]
    assert expire_something_after(rig, 1)["message"] == "lease_expired: safety.min_lit"
    assert rig.control.do("get", {"key": "mirrors.dm.offsets"})["result"] == {}
    assert rig.is_at(OFFSET)


def test_a_lease_that_is_given_back_is_not_said_to_have_expired(rig):
    rig.start()
    rig.change({"controller.gain": 0.25})
    for lease_s, cause in ((0, "lease_released"), (0.01, "lease_expired")):
        for seconds in (600, lease_s):
            rig.control.do("set", {"controller.gain": 0.75, "lease_s": seconds})
        assert rig.telemetry.event(kind="parameters", cause=cause)["message"].startswith(
            f"{cause}: controller.gain"
        )
        assert rig.control.get("controller.gain") == 0.25


def test_leases_that_are_refused(rig):
    rig.start_daemon()
    control = rig.add_control()
    for seconds in (-1, 1e9, "1"):
        assert control.refusal("set", {"controller.gain": 1, "lease_s": seconds})["key"] == "lease_s"
    assert control.refusal("set", {"lease_s": 1})["code"] == "bad_request"
    shape = "sensors.wfs.subapertures.size"
    assert control.refusal("set", {shape: 4, "lease_s": 1})["key"] == shape


def test_save_leaves_out_leased_values(rig):
    rig.start()
    rig.control.do("set", {"controller.gain": 0.7, "sensors.wfs.dark": 3, "lease_s": 600})
    values = rig.control.do("save")["result"]["values"]
    assert values["controller.gain"] == 0.3 and "sensors.wfs.dark" not in values
