"""A command refuses a flag or a key that it would not act on."""

import pytest

from support.control import controlled_rig
from support.program import refusal, succeeds

rig = pytest.fixture(controlled_rig, name="rig")

GAIN = "--set controller.gain=0.01"


def test_close_with_a_new_gain_leaves_the_loop_open(rig, folder):
    rig.config["start"] = "open"
    rig.start()
    for daemon in (folder / "loop.yaml", rig.config.endpoint("control")):
        assert "ctl CONFIG set KEY=VALUE" in refusal("ctl", daemon, "close", *GAIN.split())
    assert rig.control.status()["state"] == "open"


def test_a_client_takes_the_endpoint_from_set(rig):
    rig.start()
    endpoint = rig.config.endpoint("control")
    rig.config["control.zmq"] = "ipc://elsewhere.sock"
    file = rig.config.write("other.yaml")
    assert succeeds("ctl", file, "get", "name", "--set", f"control={{zmq: '{endpoint}'}}") == "rig\n"


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("ctl loop.yaml status --engine cpu", "--engine"),
        ("ctl loop.yaml status --set control.max_message_mb=5", "control.max_message_mb"),
        ("ctl loop.yaml status --set controller=null", "controller"),
        ("ctl loop.yaml get name --force", "--force"),
        (f"record loop.yaml --out night {GAIN}", "controller.gain"),
        ("top loop.yaml --set control.zmq=ipc://other.sock", "control.zmq"),
        (f"calibrate gains loop.yaml {GAIN}", "controller.gain"),
        ("calibrate reference loop.yaml --set sensors.wfs.dark=5", "sensors.wfs.dark"),
        ("calibrate geometry --frame frame.fits --frames 5", "--frames"),
        ("calibrate geometry --frame frame.fits --timeout 5", "--timeout"),
        (f"calibrate geometry --frame frame.fits {GAIN}", "--set"),
        ("calibrate matrix loop.yaml --interaction i.fits --telemetry ipc://t.sock", "--telemetry"),
        ("calibrate matrix loop.yaml --interaction i.fits --set mirrors.dm.actuators=4 --apply", "actuators"),
        (f"calibrate matrix loop.yaml --interaction i.fits {GAIN}", "controller.gain"),
        ("process loop.yaml frames.fits --set start=open", "start"),
        ("process loop.yaml frames.fits --set sensors.wfs.frame.dtype=uint8", "frame.dtype"),
        ("process loop.yaml frames.fits --force", "--force"),
        ("replay night --set safety.max_saturated=0.5", "safety.max_saturated"),
        ("tune loop.yaml --set mirrors.dm.sink.direct=false", "sink.direct"),
        ("qualify loop.yaml --out report.html --set sensors.wfs.source.direct=true", "source.direct"),
        (f"doctor loop.yaml {GAIN}", "controller.gain"),
        (f"sim loop.yaml {GAIN}", "controller.gain"),
        ("sim loop.yaml --engine cpu", "--engine"),
        ("sim loop.yaml --calibrate --seconds 1", "--seconds"),
        ("sim loop.yaml --calibrate --shift-pitches 0.7", "--shift-pitches"),
        ("sim loop.yaml --vibration-hz 30", "--vibration-um"),
        ("sim loop.yaml --calibrate --script night.yaml", "--script"),
        ("sim loop.yaml --force", "--trace"),
        ("sim loop.yaml --modulation 5", "pyramid"),
        ("demo --async-frames 5", "--async-frames"),
        ("bench --disturb-gpu 0 --frames 5", "--frames"),
        ("bench --shape small --force", "--against"),
        ("bench --shape small --engine cpu --launch tail", "--launch"),
        ("bench --shape pyramid --inputs --method cog", "--method"),
        ("check loop.yaml --engine cpu --set engine=graph", "--engine"),
    ],
)
def test_what_would_be_ignored_is_refused(config, folder, monkeypatch, arguments, named):
    monkeypatch.chdir(folder)
    config["control.zmq"] = "ipc://control.sock"
    config.write()
    assert named in refusal(*arguments.split())


def test_an_empty_value_is_not_an_absent_flag(config):
    assert "--lease: found nothing" in refusal("ctl", config.write(), "set", "name=x", "--lease", "")
