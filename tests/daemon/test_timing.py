"""Stage timings, late frames, denormal numbers, and another process on the GPU."""

import json
import subprocess
from contextlib import closing

import numpy as np
import pytest
import zmq
from astropy.io import fits

from support.config import ACTUATORS, SLOPES, random_frames
from support.control import Control
from support.peers import Peer
from support.program import PROGRAM, eventually, succeeds

FRAME = random_frames(1)[0]
STAGES = ["wait", "transfer", "slopes", "product", "command", "send"]


def heavy_slopes(config):
    """A few large boxes, each of which is searched 31 times."""
    config.update({"sensors.wfs.frame.width": 192, "sensors.wfs.frame.height": 128})
    config["sensors.wfs.subapertures"] = {"grid": [3, 2], "pitch": 64, "size": 64}
    config["sensors.wfs.centroid"] = {"method": "brightest", "pixels": 50}
    return np.random.default_rng(0).integers(1, 250, (128, 192), dtype=np.uint16)


def heavy_product(config):
    """A matrix of 128 MB behind a few pixels."""
    config.remove("sensors.wfs.subapertures", "mirrors.dm.offset")
    config.update(
        {"sensors.wfs.type": "intensities", "sensors.wfs.frame.width": 128, "sensors.wfs.frame.height": 64}
    )
    config.update({"mirrors.dm.actuators": 4000, "reconstructor.matrix": np.zeros((4000, 8192), np.float32)})
    return np.ones((64, 128), np.uint16)


def stage_messages(peer):
    return (json.loads(body) for topic, body in peer.incoming("stage timings") if topic == b"stages")


@pytest.mark.parametrize(("heavy", "make"), [("slopes", heavy_slopes), ("product", heavy_product)])
def test_the_stages_add_up_to_the_latency_and_show_the_heavy_one(rig, engine, heavy, make):
    frame = make(rig.config)
    rig.config["telemetry.stages"] = True
    rig.start()
    with closing(Peer(zmq.SUB, rig.config.endpoint("telemetry"), bind=False)) as peer:
        for _ in range(15):
            rig.step(frame)
        stages = next(body for body in stage_messages(peer) if body["send"]["total"]["count"] == 15)
    latency = rig.telemetry.until("latency", lambda body: body["total"]["count"] == 15)["total"]
    assert sum(stages[name]["total"]["sum_us"] for name in STAGES) == pytest.approx(
        latency["sum_us"], rel=1e-9
    )
    # Of the engine's own work: on a shared machine the others may be anything.
    assert max(["slopes", "product"], key=lambda name: stages[name]["total"]["p50_us"]) == heavy


def test_stage_timings_are_switched_on_live(rig):
    rig.config["control.zmq"] = "ipc://control.sock"
    rig.start()
    with closing(Peer(zmq.SUB, rig.config.endpoint("telemetry"), bind=False)) as peer:
        rig.step(FRAME)
        topics = (topic for topic, _ in peer.incoming("telemetry"))
        assert b"stages" not in [next(topics) for _ in range(20)]
        with closing(Control(rig.config)) as control:
            control.do("set", {"telemetry.stages": True})
        rig.step(FRAME)
        totals = (body["wait"]["total"]["count"] for body in stage_messages(peer))
        assert next(filter(None, totals)) == 1


def test_a_late_frame_names_the_stage_that_took_the_time(rig):
    frame = heavy_product(rig.config)
    rig.config.update({"deadline_us": 1, "control.zmq": "ipc://control.sock"})
    rig.start()

    def late_events():
        rig.step(frame)
        rig.telemetry.status()
        events = [event for event in rig.telemetry.bodies("event") if event["kind"] == "late"]
        return len(events) >= 2 and events[-1]["cause"] == "product" and events

    events = eventually(late_events, "two late frames")
    assert events[0]["frame"] == next(c.header.frame for c in rig.mirror.history if not c.header.flags & 1)
    for event in events:
        assert event["cause"] == max(STAGES, key=event["stages_us"].get) and event["severity"] == "warning"
        assert sum(event["stages_us"].values()) == pytest.approx(event["latency_us"])
        assert f"stage '{event['cause']}'" in event["message"]
    with closing(Control(rig.config)) as control:
        status = control.do("status")["result"]
    assert len(events) <= 1 + status["uptime_s"] and status["frames"]["late"] == status["frames"]["processed"]
    assert [event["kind"] for event in status["events"]].count("late") == 1


def processed(config, frames, *flags):
    fits.writeto(config.folder / "frames.fits", frames)
    outputs = [config.folder / name for name in ("slopes.fits", "commands.fits")]
    succeeds(
        "process",
        config.write(),
        config.folder / "frames.fits",
        "--slopes",
        outputs[0],
        "--commands",
        outputs[1],
        *flags,
    )
    return [fits.getdata(file) for file in outputs]


@pytest.mark.parametrize("threads", [1, 3])
def test_denormal_pixels_are_dark(config, engine, threads):
    frames = random_frames(1, np.float32) * np.float32([[[1e-41]], [[1]]])
    assert 0 < frames[0].min() and frames[0].max() < np.finfo(np.float32).tiny
    slopes, _ = processed(config, frames, "--set", f"cpu.threads={threads}")
    assert not slopes[0].any() and slopes[1].all()


def test_a_leaking_integrator_ends_at_0_and_never_among_the_denormals(config):
    config.update({"controller.leak": 0.25, "mirrors.dm.offset": 0})
    config["reconstructor.matrix"] = np.ones((ACTUATORS, SLOPES))
    _, commands = processed(config, np.concatenate([FRAME[None], np.zeros((400, *FRAME.shape), np.uint16)]))
    assert commands[200].all() and not commands[-1].any()
    assert np.abs(commands[commands != 0]).min() >= np.finfo(np.float32).tiny


def test_another_process_on_the_gpu_raises_an_event(rig, resident):
    rig.start()
    with subprocess.Popen([PROGRAM, "bench", "--disturb-gpu", "0"], stdout=subprocess.PIPE) as other:
        try:
            named = (f"{other.pid} (aortc)", "outside this container")
            event = rig.telemetry.until("event", lambda body: any(name in body["message"] for name in named))
            assert (event["kind"], event["severity"]) == ("gpu_shared", "warning")
            assert rig.telemetry.status()["gpu_neighbours"] >= 1
        finally:
            other.terminate()
