"""Arrays on telemetry."""

from collections import defaultdict

import numpy as np
import pytest
import zmq

from support.config import HEIGHT, WIDTH, random_frames
from support.messages import decode
from support.program import eventually
from support.reference import Reference, assert_close
from support.streams import stream_rig

FRAMES = random_frames(7)
rig = pytest.fixture(stream_rig, name="rig")


class Watcher:
    """Files what comes by topic and then by frame."""

    def __init__(self, config, *subscriptions, queue=1000):
        self.socket = zmq.Context.instance().socket(zmq.SUB)
        self.socket.rcvhwm = queue
        self.socket.connect(config.endpoint("telemetry"))
        for subscription in subscriptions:
            self.socket.subscribe(subscription)
        self.seen = defaultdict(dict)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close(0)

    def has(self, topics, count):
        while self.socket.poll(0):
            topic, body = self.socket.recv_multipart()
            header, values = decode(body)
            self.seen[topic.decode()][header.frame] = header, values
        return all(len(self.seen[topic]) >= count for topic in topics)


def feed(rig, watcher, topics, count, send):
    """Returns the commands by frame; frame n has the pixels FRAMES[n % 7]."""
    commands = {}

    def step():
        frame = len(commands) + 1
        assert send(FRAMES[frame % 7], frame) == frame
        commands[frame] = rig.mirror.answer_to(frame)
        return watcher.has(topics, count)

    eventually(step, f"{count} of each of {topics}")
    return commands


def check_pixels(watcher, topic):
    for frame, (header, values) in watcher.seen[topic].items():
        assert values.dtype == np.uint16
        np.testing.assert_array_equal(values.reshape(header.height, header.width), FRAMES[frame % 7])


@pytest.mark.usefixtures("engine")
def test_every_array_of_a_frame_is_that_frames(rig):
    rig.launch()
    topics = ["pixels.wfs[1]", "slopes[1]", "slopes.wfs[1]", "commands.dm[1]"]
    with Watcher(rig.config, *topics) as watcher:
        commands = feed(rig, watcher, topics, 10, lambda pixels, frame: rig.camera.send(pixels, frame=frame))
    check_pixels(watcher, "pixels.wfs[1]")
    for topic in topics[1:]:
        frames = list(watcher.seen[topic])
        assert frames == list(range(frames[0], frames[-1] + 1))
        for frame, (header, values) in watcher.seen[topic].items():
            command = commands[frame]
            assert header._replace(width=0) == command.header._replace(width=0)
            slopes = Reference(rig.config).slopes(FRAMES[frame % 7])
            assert_close(values, command.values if topic == "commands.dm[1]" else slopes)


def test_topics_are_decimated_apart_and_samples_share_a_frame(rig):
    rig.launch()
    topics = ["slopes[3]", "commands.dm[5]", "pixels.wfs", "slopes.flux.wfs"]
    with Watcher(rig.config, "slopes[3]", "commands.dm[5]", "pix", "slopes.flux") as watcher:
        feed(rig, watcher, topics, 4, lambda pixels, frame: rig.camera.send(pixels, frame=frame))
    assert set(watcher.seen) == set(topics)
    for topic, period in [("slopes[3]", 3), ("commands.dm[5]", 5)]:
        sequences = np.array([header.sequence for header, _ in watcher.seen[topic].values()])
        assert sequences[0] % period == 0 and set(np.diff(sequences)) == {period}
    assert len(watcher.seen["pixels.wfs"].keys() & watcher.seen["slopes.flux.wfs"].keys()) >= 2


@pytest.mark.usefixtures("cpu_or_resident")
@pytest.mark.parametrize("topic", ["pixels.wfs", "pixels.wfs[2]"])
def test_a_streams_pixels_are_published_even_where_it_is_read_in_place(rig, topic):
    rig.use("sensors.wfs.source", "cam")
    camera = rig.make("cam", (HEIGHT, WIDTH))
    rig.launch()
    with Watcher(rig.config, topic) as watcher:
        feed(rig, watcher, [topic], 5, lambda pixels, _: camera.write(pixels))
    check_pixels(watcher, topic)


def test_a_slow_sensor_is_sampled_as_often_as_the_others(rig):
    config = rig.config
    config.add("sensors.slow", like="sensors.wfs")
    config.update({"sensors.slow.sync": "async", "sensors.slow.max_age_s": 600, "telemetry.interval_s": 0.2})
    config["reconstructor.matrix"] = np.tile(config["reconstructor.matrix"], 2)
    rig.start()
    with Watcher(config, "slopes.flux") as watcher:
        feed(rig, watcher, ["slopes.flux.wfs"], 1, lambda pixels, frame: rig.camera.send(pixels, frame=frame))
        rig.change({"telemetry.interval_s": 3600})
        for _ in range(2):  # one that was asked for before the change may still be due
            rig.step(FRAMES[0])
        rig.cameras["slow"].send(FRAMES[0])
        eventually(
            lambda: rig.step(FRAMES[0]) and watcher.has(["slopes.flux.slow"], 1), "the slow sensor's flux"
        )


def test_large_frames_arrive_whole(rig):
    rig.config.update({"sensors.wfs.frame.width": 500, "sensors.wfs.frame.height": 400})
    rig.start()
    pixels = np.random.default_rng(4).integers(1, 999, (400, 500), np.uint16)
    with Watcher(rig.config, "pixels.wfs[1]") as watcher:
        eventually(lambda: rig.step(pixels) and watcher.has(["pixels.wfs[1]"], 3), "three frames")
    for _, values in watcher.seen["pixels.wfs[1]"].values():
        np.testing.assert_array_equal(values, pixels.ravel())


def test_a_stalled_subscriber_holds_at_most_512_mb_of_large_arrays(rig):
    rig.config.update({"sensors.wfs.frame.width": 2048, "sensors.wfs.frame.height": 2048})
    rig.start()
    pixels, topic = np.ones((2048, 2048), np.uint16), "pixels.wfs[1]"
    fitting = 512 * 2**20 // pixels.nbytes

    def overruns():
        rig.step(pixels)
        return rig.telemetry.status()["telemetry"]["overruns"]

    with Watcher(rig.config, topic, queue=1) as stalled:
        eventually(lambda: not overruns() and stalled.socket.poll(0), "the first array")
        # Its own libzmq takes a few. The daemon's queue alone would hold 256.
        assert any(overruns() for _ in range(fitting + 10))
        assert rig.camera.counter >= fitting
    with Watcher(rig.config, topic) as watcher:
        eventually(lambda: rig.step(pixels) and watcher.has([topic], 1), "arrays to resume")
