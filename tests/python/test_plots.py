"""What the plots draw, from what the real daemon reports."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pytest

from aortc import plots
from support.config import HEIGHT, WIDTH, random_frames

NAN = np.nan


@pytest.fixture(autouse=True)
def rendered():
    plt.switch_backend("agg")
    yield
    for number in plt.get_fignums():
        plt.figure(number).savefig(io.BytesIO(), dpi=30)
    plt.close("all")


def measure(bench, frame):
    bench.config.remove("reconstructor", "start")
    bench.start()
    got = bench.feed([frame], lambda: bench.rtc.grab("slopes.wfs"))
    return got["slopes.wfs"][0], bench.rtc.get("sensors.wfs")


def image_of(ax):
    return ax.images[0].get_array().filled(NAN)


def test_a_histogram_shows_every_frame(bench):
    bench.start()
    for frame in random_frames(30):
        bench.step(frame)
    with bench.rtc.telemetry().reports("latency") as reports:
        body = next(body for _, body in reports if body["total"]["count"] == 30 and body["count"] == 0)
    ax = plots.histogram(body["total"])
    assert [top.tolist() for _, top in ax.collections[0].get_segments()] == body["total"]["bins"]
    assert ax.lines[-1].get_xdata()[0] == body["total"]["max_us"]
    assert (ax.get_title(), plots.histogram(body).get_title()) == ("30 frames", "0 frames")


@pytest.mark.parametrize("order", ["xxyy", "xyxy"])
@pytest.mark.parametrize(
    "boxes",
    [
        {"grid": [3, 2], "origin": [1, 2], "pitch": 6, "size": 5, "valid": [[0, 0, 1], [1, 0, 0]]},
        [[13, 2, 5, 5], [1, 8, 5, 5]],
    ],
    ids=["grid", "table"],
)
def test_arrows_lead_from_the_centres_of_boxes_to_their_spots(bench, boxes, order):
    bench.config.update({"sensors.wfs.subapertures": boxes, "sensors.wfs.slope_order": order})
    frame = np.zeros((HEIGHT, WIDTH), np.uint16)
    frame[3, 17] = frame[10, 4] = 100
    values, sensor = measure(bench, frame)
    arrows = plots.slopes(values, sensor).collections[0]
    assert np.column_stack([arrows.X + arrows.U, arrows.Y + arrows.V]).tolist() == [[17, 3], [4, 10]]
    with pytest.raises(ValueError, match=r"shape \(3,\), expected a vector of 4"):
        plots.slopes(values[1:], sensor)


def test_a_pyramid_is_drawn_as_two_pupils(bench):
    bench.config.remove("sensors.wfs.subapertures")
    pupils = {"origins": [[0, 0], [4, 0], [0, 4], [4, 4]], "size": 2, "valid": [[1, 1], [0, 1]]}
    bench.config.update({"sensors.wfs.type": "pyramid", "sensors.wfs.pupils": pupils})
    frame = np.zeros((HEIGHT, WIDTH), np.uint16)
    frame[0, 0] = frame[0, 5] = frame[5, 1] = 100  # one pixel each of A, B and C
    expected = [[-1, 1, NAN, -1, -1], [NAN, -1, NAN, NAN, 1]]
    np.testing.assert_allclose(image_of(plots.slopes(*measure(bench, frame))), expected, atol=1e-6)


def test_intensities_are_drawn_as_the_frame(bench):
    bench.config.remove("sensors.wfs.subapertures")
    frame = random_frames(1)[0]
    bench.config.update({"sensors.wfs.type": "intensities", "sensors.wfs.valid": np.uint8(frame > 99)})
    expected = np.where(frame > 99, frame / frame[frame > 99].sum(), NAN)
    np.testing.assert_allclose(image_of(plots.slopes(*measure(bench, frame))), expected, atol=1e-6)


def test_a_vector_is_drawn_as_a_line(bench):
    bench.config.remove("sensors.wfs.subapertures", "sensors.wfs.frame")
    bench.config.update({"sensors.wfs.type": "vector", "sensors.wfs.frame.width": 3})
    ax = plots.slopes(*measure(bench, np.float32([1, -2, 3])))
    assert ax.lines[0].get_ydata().tolist() == [1, -2, 3]


def test_a_mirror_is_drawn_by_its_map():
    values = [10, 20, 30]
    np.testing.assert_array_equal(image_of(plots.mirror(values, [[3, 0], [-1, 1]])), [[30, NAN], [NAN, 10]])
    np.testing.assert_array_equal(image_of(plots.mirror(values, [[1, 0], [1, 1]])), [[10, NAN], [20, 30]])
    assert plots.mirror(values).lines[0].get_ydata().tolist() == values
    with pytest.raises(ValueError, match="found a map of 4 actuators, expected 1 to 3"):
        plots.mirror(values, [[1, 4]])


def test_a_map_from_0_is_drawn_as_the_daemon_reads_it():
    for outside in (-1, NAN):
        drawn = image_of(plots.mirror([10, 20, 30], [[2, 0], [outside, 1]]))
        np.testing.assert_array_equal(drawn, [[30, 10], [NAN, 20]])
