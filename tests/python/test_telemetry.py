"""grab and the iterators, against the real daemon."""

from contextlib import closing
from itertools import islice

import numpy as np
import pytest

import aortc
from support.config import HEIGHT, WIDTH, random_frames
from support.control import Control
from support.program import PATIENCE_S, eventually
from support.sky import REPORT, send_report


@pytest.mark.parametrize("every", [1, 3])
def test_grab_aligns_its_streams_by_sequence(bench, every):
    bench.start()
    frames = random_frames(7)
    streams = "commands.dm", "pixels.wfs", "slopes.flux.wfs"
    got = bench.feed(frames, lambda: bench.rtc.grab(*streams, frames=40, every=every))
    assert (len(got), tuple(got.arrays)) == (40, streams)
    assert (np.diff(got.sequence) > 0).all() and not (got.sequence % every).any()
    commands = [bench.commands[sequence] for sequence in got.sequence]
    assert got.frame.tolist() == [command.header.frame for command in commands]
    assert got.state.tolist() == [command.header.state for command in commands]
    np.testing.assert_array_equal(got["commands.dm"], [command.values for command in commands])
    np.testing.assert_array_equal(got["pixels.wfs"], frames[got.frame % 7], strict=True)
    np.testing.assert_array_equal(got["slopes.flux.wfs"][:, 0], got["pixels.wfs"][:, 2:7, 1:6].sum((1, 2)))


def test_a_frame_that_lacks_a_stream_is_left_out(bench):
    bench.config.add("sensors.slow", like="sensors.wfs", sync="async")
    bench.config.remove("reconstructor", "start")
    bench.start()
    slow, frames = bench.enter_context(aortc.Camera(bench.file, "slow")), random_frames(2)
    slow.wait_connected(PATIENCE_S)
    with bench.rtc.telemetry().samples("pixels.slow", "commands.dm").wait_subscribed() as samples:
        for count, pixels in enumerate(frames, 1):
            alone = bench.step(frames[0]).header.sequence
            slow.send(pixels)
            eventually(lambda n=count: bench.step(frames[0]) and slow_frames(bench) == n, "the slow frame")
            bench.step(frames[0])
            sample = next(samples)
            assert sample.header.sequence > alone
            np.testing.assert_array_equal(sample["pixels.slow"], pixels)
        samples.timeout_s = 0.1
        with pytest.raises(aortc.Timeout, match=r"^no pixels\.slow"):
            next(samples)


def slow_frames(bench):
    return bench.rtc.status()["sensors"]["slow"]["frames"]["processed"]


def test_one_thread_can_send_frames_and_then_take_those_after_a_change(bench):
    bench.start()
    frame = random_frames(1)[0]
    with bench.rtc.telemetry().samples("slopes").wait_subscribed() as samples:
        bench.step(frame)
        bench.step(frame)
        first = next(samples)
        change = bench.rtc.set({"sensors.wfs.reference": 0.5})
        counters = [bench.step(frame).header.frame for _ in range(3)]
        got = samples.take(3, after=change)
    assert (first.header.frame, got.frame.tolist()) == (1, counters)
    np.testing.assert_allclose(got["slopes"], [first["slopes"] - 0.5] * 3, atol=1e-6)


def test_one_frame_of_each_interval_comes_without_the_topics_that_begin_alike(bench):
    bench.config["telemetry.interval_s"] = 0.05
    bench.start()
    telemetry = aortc.Telemetry(bench.file, timeout_s=PATIENCE_S)
    with telemetry.samples("slopes") as _, telemetry.samples("slopes", every=None) as samples:
        got = bench.feed(random_frames(1), lambda: samples.take(4))
    assert {name: array.shape for name, array in got.arrays.items()} == {"slopes": (4, 12)}
    assert (np.diff(got.sequence) > 0).all()


def test_a_measurement_is_never_joined_across_a_restart_or_a_new_shape(bench):
    bench.config["start"] = "open"
    bench.start()
    frame = random_frames(1)[0]
    with bench.rtc.telemetry().samples("pixels.wfs").wait_subscribed() as samples:
        bench.step(frame)
        bench.rtc.set({"sensors.wfs.frame.dtype": "float32"})
        bench.camera.disconnect()
        bench.camera = bench.enter_context(aortc.Camera(bench.camera.endpoint))
        bench.camera.wait_connected(PATIENCE_S)
        bench.step(np.ones((HEIGHT, WIDTH), np.float32), frame=2)
        with pytest.raises(aortc.ProtocolError, match=r"pixels\.wfs changed shape or type after 1 frames"):
            samples.take(2)
        before = bench.rtc.request("status")
        bench.rig.daemon.stop()
        bench.rig.start_daemon()
        eventually(lambda: bench.mirror.receive(PATIENCE_S).header.run != before.run, "the new run")
        bench.camera.wait_connected(PATIENCE_S)
        with pytest.raises(aortc.ConnectionLost, match="restarted after 0 of 2 frames"):
            bench.feed([frame], lambda: samples.take(2, after=before))


def test_reports_bring_only_their_topics(bench):
    bench.start()
    with bench.rtc.telemetry().reports("event", "latency").wait_subscribed() as reports:
        bench.step(random_frames(1)[0])
        bench.rtc.set({"controller.gain": 0.125})
        seen = {}
        for topic, body in reports:
            seen[topic] = body
            changed = "gain=0.125" in seen.get("event", {}).get("message", "")
            if changed and topic == "latency" and body["total"]["count"] == 1:
                break
    assert seen.keys() == {"event", "latency"}


def test_the_sky_comes_by_name_and_by_default(bench):
    bench.start()
    telemetry = bench.rtc.telemetry()
    with (
        telemetry.reports("sky").wait_subscribed() as named,
        telemetry.reports().wait_subscribed() as usual,
        closing(Control(bench.config)) as control,
    ):
        send_report(control, REPORT)
        topic, body = next(named)
        assert topic == "sky" and body.keys() - REPORT.keys() == {"run", "time_ns"}
        assert {key: body[key] for key in REPORT} == REPORT
        assert ("sky", body) in islice(usual, 1000)


def test_grab_says_why_nothing_comes(bench):
    bench.start()
    with pytest.raises(ValueError, match=r"'pixels.wsf', expected one of: commands.dm, .*pixels.wfs"):
        bench.rtc.grab("pixels.wsf")
    for options in {"frames": 0}, {"every": 0}:
        with pytest.raises(ValueError, match="found 0, expected 1 or more"):
            bench.rtc.grab("slopes", **options)
    telemetry = bench.rtc.telemetry()
    with telemetry.samples("slopes", "modes").wait_subscribed() as samples:
        samples.timeout_s = 0.2
        with pytest.raises(
            aortc.Timeout, match=r"^no (slopes, )?modes came from .* within 0.2 s: is the camera"
        ):
            bench.feed(random_frames(1), lambda: next(samples))
    bench.rig.daemon.stop()
    telemetry.timeout_s = 0.05
    with pytest.raises(aortc.Unreachable, match=r"telemetry\.sock"):
        next(telemetry.reports())


def test_grab_needs_telemetry(bench):
    bench.config.remove("telemetry")
    bench.start()
    with pytest.raises(aortc.ConfigError, match=r"telemetry\.zmq: found none in the daemon"):
        bench.rtc.grab("slopes")
