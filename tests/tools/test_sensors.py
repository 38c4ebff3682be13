"""Each type of sensor and centroider through the real program, against NumPy."""

import numpy as np
import pytest
from astropy.io import fits

from support.config import HEIGHT, WIDTH, random_frames
from support.control import controlled_rig
from support.program import refusal, succeeds

rig = pytest.fixture(controlled_rig, name="rig")

PUPILS = {"origins": [[1, 0], [11, 1], [2, 7], [12, 8]], "size": 6}
BOXES = [(x, y, 5, 5) for y in (2, 8) for x in (1, 7, 13)]  # of the default configuration
SCEXAO_ORIGINS, SCEXAO_SIZE = [[6, 5], [63, 5], [6, 63], [62, 63]], 52


def of_wfs(values):
    return {f"sensors.wfs.{key}": value for key, value in values.items()}


def describe_sensor(config, values):
    """Leaves the loop without a matrix, and the default boxes only to a Shack-Hartmann sensor."""
    config.remove("reconstructor", "controller", "start")
    if "type" in values:
        config.remove("sensors.wfs.subapertures")
    config.update(of_wfs(values))


def slopes_of(config, frames):
    """For a file or an array of frames."""
    if isinstance(frames, np.ndarray):
        fits.writeto(config.folder / "frames.fits", frames, overwrite=True)
        frames = config.folder / "frames.fits"
    summary = succeeds("process", config.write(), frames, "--slopes", config.folder / "slopes.fits")
    assert f"engine {config['engine']}" in summary
    return fits.getdata(config.folder / "slopes.fits", memmap=False).astype(np.float64)


def pyramid_slopes(pixels, origins, valid, normalisation="mean"):
    size = len(valid)
    a, b, c, d = (pixels[y : y + size, x : x + size][valid].astype(np.float64) for x, y in origins)
    light = a + b + c + d
    if normalisation == "mean":
        light = light.mean()
    return np.concatenate([(b + d - a - c) / light, (c + d - a - b) / light])


def centres(pixels, boxes, weigh):
    """All x and then all y, with `weigh(patch, box)` for the weights."""
    found = []
    for box, (x0, y0, width, height) in enumerate(boxes):
        weights = weigh(pixels[y0 : y0 + height, x0 : x0 + width].astype(np.float64), box)
        y, x = np.indices(weights.shape)
        levers = x - (width - 1) / 2, y - (height - 1) / 2
        found.append([np.average(lever, weights=weights) if weights.any() else 0 for lever in levers])
    return np.ravel(found, order="F")


@pytest.fixture
def scexao(config, data):
    """Describes the camera. Returns a raw frame made from the reference, its light and the reference."""
    folder = data / "pyramid_scexao"
    reference, dark = (fits.getdata(folder / f"wfs{name}.fits").astype(float) for name in ("ref", "dark"))
    raw = np.round(2e7 * reference + dark).astype(np.uint16)
    config.update(of_wfs({"frame.width": 120, "frame.height": 120, "dark": folder / "wfsdark.fits"}))
    return raw, raw - dark, reference


@pytest.mark.parametrize("normalisation", ["mean", "pixel"])
def test_scexao_reference_as_a_pyramid(config, scexao, engine, normalisation):
    raw, light, _ = scexao
    radius = np.hypot(*(np.indices((SCEXAO_SIZE, SCEXAO_SIZE)) - 25.5))
    valid = (radius > 9) & (radius < 25)
    pupils = {"origins": SCEXAO_ORIGINS, "size": SCEXAO_SIZE, "valid": valid.astype(np.uint8)}
    describe_sensor(config, {"type": "pyramid", "pupils": pupils, "normalisation": normalisation})
    expected = pyramid_slopes(light, SCEXAO_ORIGINS, valid, normalisation)
    assert expected.std() > 0.02
    np.testing.assert_allclose(slopes_of(config, raw), [expected], rtol=0, atol=1e-5)


def test_scexao_reference_as_intensities_cancels_itself(config, scexao, engine):
    raw, light, reference = scexao
    valid = reference > 2e-5
    normalised = reference / reference[valid].sum()
    describe_sensor(config, {"type": "intensities", "valid": valid.astype(np.uint8), "reference": normalised})
    shifted = np.roll(raw, 1, axis=1)
    at_rest, moved = slopes_of(config, np.stack([raw, shifted]))
    moved_light = (light + shifted - raw)[valid]
    np.testing.assert_allclose(moved, moved_light / moved_light.sum() - normalised[valid], rtol=0, atol=1e-9)
    assert np.abs(at_rest).max() < 1e-7 < 1e-5 < np.abs(moved).max()


def hexagonal_boxes(side=31):
    """On the lattice of the MMT's f/9 reference frame."""
    axes = 39.05 * np.exp(1j * np.radians([28.5, 88.5]))
    steps = [(i, j) for i in range(-4, 5) for j in range(-4, 5) if abs(i + j) <= 4]
    nodes = 420.07 + 398.54j + np.array(steps) @ axes
    return nodes, [(round(node.real) - side // 2, round(node.imag) - side // 2, side, side) for node in nodes]


def above(patch, level):
    return np.maximum(patch - max(level, 100), 0)


HEXAGONAL_CENTROIDS = {
    "cog": ({"peak_fraction": 0.25}, lambda patch, _: above(patch, patch.max() / 4)),
    "brightest": ({"pixels": 40}, lambda patch, _: above(patch, np.sort(patch, axis=None)[-41])),
}


@pytest.mark.parametrize("method", HEXAGONAL_CENTROIDS)
@pytest.mark.parametrize("name", ["f9_new_ref", "test_newf9"])
def test_hexagonal_sensor(config, data, engine, name, method):
    file = data / "sh_mmt_f9_hex" / f"{name}.fits"
    raw = fits.getdata(file)
    nodes, boxes = hexagonal_boxes()
    keys, weigh = HEXAGONAL_CENTROIDS[method]
    bad = np.zeros(raw.shape, np.uint8)
    bad[503, 439] = 1
    config.remove("sensors.wfs.frame")
    describe_sensor(
        config,
        {
            "frame": {"width": 845, "height": 845, "dtype": raw.dtype.name},
            "dark": 2575,
            "bad_pixels": bad,
            "subapertures": [list(box) for box in boxes],
            "centroid": {"method": method, "threshold": 100} | keys,
        },
    )
    (slopes,) = slopes_of(config, file)
    np.testing.assert_allclose(slopes, centres((raw - 2575.0) * (1 - bad), boxes, weigh), rtol=0, atol=3e-4)
    if name == "f9_new_ref":
        spots = np.round(nodes) + slopes[: len(boxes)] + 1j * slopes[len(boxes) :]
        assert np.sqrt(np.mean(np.abs(spots - nodes) ** 2)) < 0.5  # the lattice was fitted to 0.3


def test_correlation_and_matched_filter_find_how_far_a_laser_spot_moved(config, engine):
    y, x = np.indices((14, 16)) - np.reshape([6.5, 7.5], (2, 1, 1))

    def spot(shift_x, shift_y):
        return np.exp(-(((x - shift_x) / 3.5) ** 2) - ((y - shift_y) / 2) ** 2)

    def measured(centroid, shifts, background):
        frame = {"frame.width": 16, "frame.height": 14, "frame.dtype": "float64"}
        describe_sensor(config, frame | {"subapertures": [[0, 0, 16, 14]], "centroid": centroid})
        return slopes_of(config, np.array([900 * spot(*shift) + background for shift in shifts]))

    shifts = np.array([[0, 0], [0.3, -0.2], [-1.6, 0.45], [2.25, 2.8]])
    correlation = {"method": "correlation", "image": spot(0, 0), "search": 3}
    if engine != "resident":
        np.testing.assert_allclose(measured(correlation, shifts, 5000), shifts, atol=0.03)

    gradients = np.array([spot(*step) - spot(*-step) for step in 1e-3 * np.eye(2)]) / 2e-3 / spot(0, 0).sum()
    filter_x, filter_y = np.linalg.pinv(gradients.reshape(2, -1).T).reshape(gradients.shape)
    matched = {"method": "matched_filter", "filter_x": filter_x, "filter_y": filter_y}
    np.testing.assert_allclose(measured(matched, shifts / 10, 0), shifts / 10, atol=0.005)


def test_a_scrambled_camera_gives_the_slopes_of_its_image(config, engine):
    random = np.random.default_rng(4)
    order = random.permutation(HEIGHT * WIDTH).astype(np.int32).reshape(HEIGHT, WIDTH)
    dark, (image,) = random.uniform(0, 100, order.shape), random_frames(1)
    sent = np.empty(image.size, image.dtype)
    sent[order] = image
    describe_sensor(config, {"pixel_order": order, "dark": dark})
    expected = centres(image - dark, BOXES, lambda patch, _: np.maximum(patch, 0))
    np.testing.assert_allclose(slopes_of(config, sent.reshape(image.shape)), [expected], rtol=0, atol=5e-5)


def test_a_vector_needs_only_its_width(config, engine):
    config.remove("sensors.wfs.frame")
    describe_sensor(config, {"type": "vector", "frame.width": 5316, "reference": 0.25})
    values = np.random.default_rng(5).normal(size=(2, 1, 5316)).astype(np.float32)
    values[1, 0, 7] = np.nan
    assert np.array_equal(slopes_of(config, values), np.nan_to_num(values[:, 0] - np.float32(0.25)))


def pyramid(**pupils):
    return {"type": "pyramid", "pupils": PUPILS | pupils}


def centroid(method, **keys):
    return {"centroid": {"method": method} | keys}


def order_with(place):
    return {"pixel_order": np.append(np.arange(HEIGHT * WIDTH - 1.0), place)}


UNEQUAL_BOXES = {"subapertures": [[0, 0, 5, 5], [5, 0, 3, 2]]}

# The sensor's keys, the key that is blamed, and words of the message.
REFUSED = {
    "overlapping pupils": (
        pyramid(origins=[[0, 0], [5, 0], [0, 7], [7, 7]]),
        "pupils.origins",
        "A and B overlap at x 5, y 0, with sensors.wfs.pupils.size 6",
    ),
    "pupil off the frame": (pyramid(size=7), "pupils.origins", "pupil D at x 12, y 8"),
    "B and C exchanged": (pyramid(origins=[[1, 0], [2, 7], [11, 1], [12, 8]]), "pupils.origins", "[x, y]"),
    "three pupils": (pyramid(origins=PUPILS["origins"][:3]), "pupils.origins", "(4, 2)"),
    "fractional origin": (pyramid(origins=np.add(PUPILS["origins"], 0.5)), "pupils.origins", "whole"),
    "empty pupil": (pyramid(valid=0), "pupils.valid", "found 0 in use"),
    "wrong pupil mask": (pyramid(valid=np.ones((5, 5))), "pupils.valid", "(6, 6)"),
    "no origins": ({"type": "pyramid", "pupils": {"size": 6}}, "pupils.origins", "missing"),
    "centroid of a pyramid": (pyramid() | centroid("cog"), "centroid", "type: shack_hartmann"),
    "pupils of boxes": ({"pupils": PUPILS}, "pupils", "type: pyramid"),
    "valid of a pyramid": (pyramid() | {"valid": 1}, "valid", "intensities or vector"),
    "order of intensities": ({"type": "intensities", "slope_order": "xyxy"}, "slope_order", "pyramid"),
    "dark of a vector": ({"type": "vector", "dark": 1}, "dark", "intensities"),
    "short reference": ({"type": "intensities", "reference": [1, 2]}, "reference", f"({HEIGHT * WIDTH},)"),
    "wide vector of many rows": ({"type": "vector", "frame.width": 4097}, "frame.width", "4096"),
    "repeated place": (order_with(3), "pixel_order", "3 again at x 19, y 13"),
    "place off the frame": (order_with(HEIGHT * WIDTH), "pixel_order", "0 to 279 once"),
    "key of another method": (centroid("cog", pixels=3), "centroid.pixels", "method: brightest"),
    "no weights": (centroid("weighted_cog"), "centroid.weights", "missing"),
    "negative weight": (centroid("weighted_cog", weights=-1), "centroid.weights", "0 or more"),
    "wrong weights": (centroid("weighted_cog", weights=np.ones((4, 4))), "centroid.weights", "(5, 5)"),
    "one box's weights for unequal boxes": (
        UNEQUAL_BOXES | centroid("weighted_cog", weights=np.ones((5, 5))),
        "centroid.weights",
        "differ in size",
    ),
    "every pixel": (UNEQUAL_BOXES | centroid("brightest", pixels=6), "centroid.pixels", "fewer than the 6"),
    "wide search": (centroid("correlation", image=np.eye(5), search=3), "centroid.search", "5 x 5 box"),
    "blank image": (centroid("correlation", image=1), "centroid.image", "uniform"),
    "half a filter": (centroid("matched_filter", filter_x=np.eye(5)), "centroid.filter_y", "missing"),
    "too few thresholds": (centroid("cog", threshold=[1, 2]), "centroid.threshold", "(6,)"),
    "too few box weights": ({"box_weights": [1, 2]}, "box_weights", "(6,)"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_check_refuses(config, case):
    values, key, words = REFUSED[case]
    describe_sensor(config, values)
    line = refusal("check", config.write())
    assert f" sensors.wfs.{key}: " in line
    assert words in line


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (pyramid(), "72 from 36 pixels of each pupil"),
        # The squares overlap, but the valid pixels do not.
        (pyramid(origins=[[0, 0], [1, 0], [0, 7], [1, 7]], valid=np.eye(6)), "[0, 0], [1, 0], [0, 7]"),
        ({"type": "intensities", "bad_pixels": np.eye(HEIGHT, WIDTH)}, "bad pixels   14"),
        ({"type": "vector", "valid": np.eye(HEIGHT, WIDTH)}, "14 values"),
        (
            centroid("brightest", pixels=4, threshold=[1, 2, 3, 4, 5, 6], peak_fraction=0.5),
            "brightest 4 pixels, threshold 1 to 6 or 0.5 of the peak",
        ),
    ],
)
def test_check_describes(config, values, words):
    describe_sensor(config, values)
    assert words in succeeds("check", config.write())


def test_values_change_while_closed_and_shapes_only_while_open(rig, engine):
    # With these, each command is that frame's slopes.
    rig.config.remove("mirrors.dm.offset", "mirrors.dm.limits")
    rig.config |= {
        "reconstructor.matrix": np.eye(12),
        "controller.gain": -1,
        "controller.leak": 1,
        "mirrors.dm.actuators": 12,
        "mirrors.dm.limits.min": -100,
        "mirrors.dm.limits.max": 100,
    }
    rig.start()
    (frame,) = random_frames(1)

    def assert_slopes(expected):
        np.testing.assert_allclose(rig.step(frame).values, expected, rtol=0, atol=5e-5)

    assert_slopes(centres(frame, BOXES, lambda patch, _: patch))
    thresholds, weights = np.linspace(50, 200, 6), np.linspace(0, 1, 6)
    rig.control.do("set", of_wfs({"centroid.threshold": thresholds, "box_weights": weights}))
    assert_slopes(np.tile(weights, 2) * centres(frame, BOXES, lambda p, box: (p - thresholds[box]).clip(0)))

    bad = frame > 220
    changes = {"centroid.threshold": 0, "box_weights": 1, "centroid.peak_fraction": 0.5}
    rig.control.do("set", of_wfs(changes | {"bad_pixels": bad.astype(np.float32)}))
    assert_slopes(centres(frame * ~bad, BOXES, lambda patch, _: (patch - patch.max() / 2).clip(0)))

    as_pyramid = of_wfs(
        {
            "type": "pyramid",
            "subapertures": None,
            "centroid": None,
            "box_weights": None,
            "pupils.origins": PUPILS["origins"],
            "pupils.size": 6,
            "pupils.valid": np.eye(6),
        }
    )
    assert rig.control.refusal("set", as_pyramid)["code"] == "wrong_state"
    rig.control.do("open")
    rig.control.do("set", as_pyramid)
    rig.control.do("close")
    assert_slopes(pyramid_slopes(frame * ~bad, PUPILS["origins"], np.eye(6, dtype=bool)))


def test_values_of_boxes_may_be_an_image_of_the_grid(config):
    frames = random_frames(1)
    describe_sensor(config, {})
    config["sensors.wfs.subapertures"]["valid"] = [[1, 0, 1], [1, 1, 0]]
    plain = slopes_of(config, frames)
    config["sensors.wfs.box_weights"] = [[1, 9, 2], [3, 4, 9]]
    np.testing.assert_allclose(slopes_of(config, frames), plain * [1, 2, 3, 4, 1, 2, 3, 4], atol=1e-6)


def test_a_vectors_reference_may_cover_the_values_left_out(config):
    config.remove("sensors.wfs.frame")
    describe_sensor(
        config, {"type": "vector", "frame.width": 4, "valid": [1, 1, 0, 1], "reference": [1, 2, 3, 4]}
    )
    assert slopes_of(config, np.full((1, 4), 10, np.float32)).tolist() == [[9, 8, 6]]
