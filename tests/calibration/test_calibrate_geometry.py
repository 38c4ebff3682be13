"""`aortc calibrate geometry`."""

import subprocess

import numpy as np
import pytest
import yaml
from astropy.io import fits
from matplotlib.image import imread

from support.control import controlled_rig
from support.patterns import blobs, lattice, pyramid_frame, spoiled, spot_frame
from support.program import PROGRAM, eventually, refusal, succeeds

rig = pytest.fixture(controlled_rig, name="rig")

pytestmark = pytest.mark.filterwarnings("ignore::astropy.io.fits.verify.VerifyWarning")

SPOTS = lattice(6, 0, 32.5 + 26.5j, (1, 22))
FRAME = spot_frame((56, 64), SPOTS, 1)
SCEXAO_CENTRES = np.array([31.8 + 30.1j, 88.3 + 30.1j, 31.1 + 88.4j, 87.8 + 88.1j])


def saved(folder, frame, name="frame.fits"):
    fits.writeto(folder / name, np.float32(frame), overwrite=True)
    return folder / name


def read_table(folder):
    lines = (folder / "boxes.csv").read_text().splitlines()
    return np.genfromtxt([line for line in lines if not line.startswith("#")], delimiter=",", names=True)


def find(folder, frame, *arguments):
    """Returns the table, and what was printed."""
    file = saved(folder, frame) if isinstance(frame, np.ndarray) else frame
    printed = succeeds("calibrate", "geometry", "--frame", file, "--out", folder / "boxes.csv", *arguments)
    return read_table(folder), printed


def middles(table):
    return table["x0"] + (table["width"] - 1) / 2 + 1j * (table["y0"] + (table["height"] - 1) / 2)


def assert_on(table, spots):
    """One box for each spot, in order, and as near to it as whole pixels allow."""
    assert len(table) == len(spots)
    errors = middles(table) - spots
    assert max(abs(errors.real).max(), abs(errors.imag).max()) < 0.65


def coverage(table, shape):
    counts = np.zeros(shape, int)
    for x0, y0, width, height in np.array(table.tolist(), int)[:, :4]:
        assert min(x0, y0) >= 0 and x0 + width <= shape[1] and y0 + height <= shape[0]
        counts[y0 : y0 + height, x0 : x0 + width] += 1
    return counts


@pytest.mark.parametrize(
    ("name", "kind", "pitch", "counted"),
    [
        ("sh_mmt_f5/f5_hecto_ref.fits", "square", 29.66, 290),
        ("sh_mmt_mmirs/mmirs_camera2_ref.fits", "square", 22.68, 240),
        ("sh_mmt_f9_hex/f9_new_ref.fits", "hexagonal", 39.05, 169),
    ],
)
def test_boxes_lie_on_the_whole_spots_of_reference_frames_and_on_nothing_else(
    folder, data, name, kind, pitch, counted
):
    frame = fits.getdata(data / name)
    spots, flux = blobs(frame)
    margin = np.min(
        [spots.real, spots.imag, frame.shape[1] - 1 - spots.real, frame.shape[0] - 1 - spots.imag], 0
    )
    whole = (flux > 0.3) & (margin > 4)
    assert whole.sum() > 0.9 * counted

    table, printed = find(folder, data / name)
    on_spot = abs(middles(table)[:, None] - spots) < pitch / 4
    print(f"{len(table)} boxes; {on_spot.any(axis=0)[whole].sum()} of {whole.sum()} whole spots have one")
    assert on_spot.any(axis=0)[whole].mean() >= 0.98
    assert on_spot.any(axis=1).all()
    assert coverage(table, frame.shape).max() == 1
    assert f"{kind} lattice" in printed
    assert float(printed.split("pitch ")[1].split()[0]) == pytest.approx(pitch, abs=0.03)


@pytest.mark.parametrize(
    ("name", "counted"),
    [
        ("sh_mmt_f5/auto_wfs_0037_ave.fits", 154),
        ("sh_mmt_mmirs/mmirs_wfs_0150.fits", 157),
        ("sh_mmt_mmirs/mmirs_wfs_rename_0566.fits", 104),
        ("sh_mmt_f9_hex/test_newf9.fits", 155),
    ],
)
def test_frames_of_stars_give_about_as_many_boxes_as_they_have_spots(folder, data, name, counted):
    assert len(find(folder, data / name)[0]) == pytest.approx(counted, rel=0.03)


@pytest.mark.parametrize("raw", [False, True])
def test_the_scexao_pupils_are_found_to_a_pixel(folder, data, raw):
    frame = fits.getdata(data / "pyramid_scexao/wfsref.fits")
    dark = data / "pyramid_scexao/wfsdark.fits"
    table, _ = find(folder, 1e6 * frame + fits.getdata(dark), "--dark", dark) if raw else find(folder, frame)
    assert abs(table["x"] + 1j * table["y"] - SCEXAO_CENTRES).max() < 1
    assert abs(middles(table) - SCEXAO_CENTRES).max() < 1
    assert table["diameter"].mean() == pytest.approx(51, abs=1)
    valid = fits.getdata(folder / "boxes-valid.fits")
    radius = np.hypot(*(np.indices(valid.shape) - (len(valid) - 1) / 2))
    assert valid[(radius > 9) & (radius < 24)].all() and not valid[(radius < 4.5) | (radius > 27)].any()


@pytest.mark.parametrize(
    ("pitch", "degrees", "folds", "sigma"),
    [(4, 0, 4, 0.4), (4.3, 1, 4, 0.7), (5, 0, 4, 0.3), (6.5, -2, 4, 0.45), (8, 0, 4, 2), (7.4, 3, 6, 1)],
)
def test_close_spots_in_clean_frames(folder, pitch, degrees, folds, sigma):
    spots = lattice(pitch, degrees, 60 + 52j, (1.5 * pitch, 46), folds)
    assert_on(find(folder, spot_frame((104, 120), spots, sigma))[0], spots)


@pytest.mark.parametrize(
    ("pitch", "degrees", "folds", "sigma"),
    [(7.7, 0.7, 4, 1.1), (13.37, -3, 4, 1.5), (17.2, 12, 6, 2), (41.5, 1, 4, 7)],
)
def test_hot_pixels_and_an_uneven_background_get_no_boxes(folder, pitch, degrees, folds, sigma):
    spots = lattice(pitch, degrees, 170.3 + 150.8j, (40, 125), folds)
    frame = spoiled(spot_frame((300, 340), spots, sigma), hot_pixels=300)
    frame[151, 170] += 10 * frame.max()  # on the node behind the obstruction
    table, _ = find(folder, frame)
    assert_on(table, spots)
    assert coverage(table, frame.shape).max() == 1


@pytest.mark.parametrize("shift", [0, 0.5])
def test_boxes_of_a_whole_pitch_tile_the_frame(folder, shift):
    rows, columns = np.mgrid[:8, :10]
    spots = (6 * (columns + 1j * rows) + (2.5 + shift) * (1 + 1j)).ravel()
    frame = np.random.default_rng(1).poisson(spot_frame((48, 60), spots, 0.9))
    assert (coverage(find(folder, frame)[0], frame.shape) == 1).all()


def test_boxes_at_the_frames_edge_shrink_about_their_spots(folder):
    spots = lattice(20, 0, 105.5 + 101.5j, (0, 200))
    whole = spots[(spots.real > 0) & (spots.real < 160) & (spots.imag > 10) & (spots.imag < 135)]
    table, printed = find(folder, spot_frame((135, 160), spots, 1.2))
    assert_on(table, whole)
    assert list(table["width"][:2]) == [12, 20] and "6 trimmed" in printed


@pytest.mark.parametrize(("folds", "sigma"), [(4, 1.2), (4, 0.45), (6, 1.2)])
@pytest.mark.parametrize("seed", [1, 2])
def test_spots_a_fifth_of_a_pitch_off_their_nodes_all_get_boxes(folder, folds, sigma, seed):
    random = np.random.default_rng(seed)
    nodes = lattice(15, 0, 70 + 66j, (0, 55), folds)
    spots = nodes + 3 * np.sqrt(random.uniform(0.3, 1, len(nodes))) * 1j ** random.uniform(0, 4, len(nodes))
    table, _ = find(folder, random.poisson(spot_frame((132, 140), spots, sigma, 2000) + 10))
    assert len(table) == len(nodes) and abs(middles(table) - nodes).max() < 2


def test_a_spot_far_from_its_node_is_reported(folder):
    spots = lattice(15, 0, 70 + 66j, (0, 55))
    spots[0] -= 6j
    table, printed = find(folder, spot_frame((132, 140), spots, 1.2))
    assert_on(table, spots[1:])
    assert "1 faint, stray or cut" in printed


def test_min_light_decides_on_faint_spots(folder):
    flux = np.where(np.arange(len(SPOTS)) % 9 == 0, 2000, 5000)
    frame = spot_frame(FRAME.shape, SPOTS, 1, flux)
    assert_on(find(folder, frame)[0], SPOTS)
    assert_on(find(folder, frame, "--min-light", "0.6")[0], SPOTS[flux == 5000])


@pytest.mark.parametrize(
    ("diameter", "apart", "modulation", "obstruction"),
    [(20, 20, 3, 0), (24, 30, 5, 0.3), (31, 40, 2, 0.15), (40, 44, 3, 0.3)],
)
def test_simulated_pupils_are_registered_exactly(folder, diameter, apart, modulation, obstruction):
    frame = np.random.default_rng(1).poisson(pyramid_frame(diameter, apart, modulation, obstruction))
    frame[3, 5] = frame[apart // 2, 9] = 60000
    table, printed = find(folder, frame)
    centres = (apart - 1) / 2 * (1 + 1j) + apart * np.array([0, 1, 1j, 1 + 1j])
    assert abs(middles(table) - centres).max() < 0.01
    assert abs(table["x"] + 1j * table["y"] - centres).max() < 0.5

    pupils = yaml.safe_load(printed.splitlines()[-1])["pupils"]
    assert pupils["origins"] == [[row["x0"], row["y0"]] for row in table]
    valid, header = fits.getdata(pupils["valid"], header=True)
    assert valid.shape == (pupils["size"],) * 2 and header["STEP"] == "geometry"
    assert valid.sum() == pytest.approx(np.pi / 4 * diameter**2 * (1 - obstruction**2), rel=0.1)


def test_a_cube_is_averaged_and_its_dark_taken_off(folder):
    dark = 3 * spot_frame(FRAME.shape, lattice(9, 5, 30 + 30j, (0, 30)), 1)
    halves = [spot_frame(FRAME.shape, part, 1) + dark for part in np.array_split(SPOTS, 2)]
    assert_on(find(folder, np.array(halves), "--dark", saved(folder, dark, "dark.fits"))[0], SPOTS)


def test_the_table_is_read_as_subapertures_and_the_overlay_shows_it(config, folder):
    table, _ = find(folder, FRAME)
    config.remove("reconstructor")
    config.update({"start": "open", "sensors.wfs.subapertures": "boxes.csv"})
    config.update({"sensors.wfs.frame.width": 64, "sensors.wfs.frame.height": 56})
    assert f"from {len(SPOTS)} boxes" in succeeds("check", config.write())
    assert f"# SOURCE = {folder / 'frame.fits'}" in (folder / "boxes.csv").read_text()

    picture = imread(folder / "boxes.png")
    zoom = len(picture) // len(FRAME)
    coloured = np.ptp(picture, axis=2) > 0
    assert coloured[table["y0"].astype(int) * zoom, table["x0"].astype(int) * zoom].all()
    assert not coloured[np.kron(coverage(table, FRAME.shape), np.ones((zoom, zoom))) == 0].any()
    assert picture[(SPOTS.imag * zoom).astype(int), (SPOTS.real * zoom).astype(int)].min() > 0.9


RANDOM = np.random.default_rng(2)
NO_PATTERN = {
    "blank": np.full((64, 64), 100),
    "one pixel": np.ones((1, 1)),
    "one row": RANDOM.normal(size=(1, 200)),
    "noise": RANDOM.normal(size=(200, 240)),
    "hot pixels": spoiled(np.ones((120, 120)), hot_pixels=60),
    "stars": spot_frame((200, 200), RANDOM.uniform(0, 200, (80, 2)) @ [1, 1j], 1.5),
    "a line of spots": spot_frame((40, 200), np.arange(10, 190, 9) + 20j, 1.5),
    "one disc": np.hypot(*(np.indices((100, 100)) - 50)) < 40,
    "three pupils": pyramid_frame(24, 30, 5, 0) * (np.indices((60, 60)).min(axis=0) < 30),
}


@pytest.mark.parametrize("name", NO_PATTERN)
def test_a_frame_with_no_pattern_is_refused_and_the_old_table_kept(folder, name):
    (folder / "boxes.csv").write_text("old")
    file = saved(folder, NO_PATTERN[name])
    said = refusal("calibrate", "geometry", "--frame", file, "--out", folder / "boxes.csv", "--force")
    assert f"{file}: found no four pupils and no lattice of spots, expected" in said
    assert (folder / "boxes.csv").read_text() == "old"
    assert sorted(path.name for path in folder.iterdir()) == ["boxes.csv", "frame.fits"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("", "neither CONFIG nor --frame"),
        ("--frame absent.fits", "absent.fits"),
        ("--frame list.fits", "list.fits: found shape (5,)"),
        ("--frame wide.fits", "at most 4096"),
        ("--frame frame.fits --dark small.fits", "small.fits: found shape (3, 4), expected a dark"),
        ("--frame frame.fits --type pyramid", "found no four pupils, expected"),
        ("--frame frame.fits --type curvature", "--type: found 'curvature'"),
        ("--frame frame.fits --min-light nan", "--min-light: found 'nan'"),
        ("--frame frame.fits --apply", "--apply: found no CONFIG"),
        ("--frame frame.fits --out frame.fits", "--out: found 'frame.fits'"),
        ("--frame mine-valid.fits --out mine.csv", "mine-valid.fits: found an input"),
        ("--frame frame.fits --out absent/boxes.csv", "absent/boxes.csv"),
        ("--frame frame.fits --out taken.csv", "taken.png: found a directory"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(folder, monkeypatch, arguments, said):
    monkeypatch.chdir(folder)
    for name, shape in {"list": 5, "wide": (2, 4097), "small": (3, 4), "mine-valid": (3, 4)}.items():
        saved(folder, np.ones(shape), f"{name}.fits")
    saved(folder, FRAME)
    (folder / "taken.png").mkdir()
    before = set(folder.iterdir())
    assert said in refusal("calibrate", "geometry", *arguments.split())
    assert set(folder.iterdir()) == before


def describe(config, frame, **keys):
    config.remove("reconstructor", "sensors.wfs.subapertures")
    config.update({"start": "open", "sensors.wfs.frame.width": frame.shape[1]})
    config.update(
        {f"sensors.wfs.{key}": value for key, value in {"frame.height": len(frame), **keys}.items()}
    )


def apply_from_camera(rig, frame):
    command = [PROGRAM, "calibrate", "geometry", rig.config.write(), "--frames", "3", "--apply"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=rig.config.folder) as run:
        eventually(lambda: rig.camera.send(np.uint16(frame)) and run.poll() is not None, "the step to end")
        assert run.returncode == 0
    return read_table(rig.config.folder)


def test_boxes_come_from_a_scrambled_camera_less_its_dark(rig):
    dark = np.random.default_rng(1).integers(0, 5000, FRAME.shape).astype(float)
    order = np.random.default_rng(2).permutation(FRAME.size).reshape(FRAME.shape)
    describe(rig.config, FRAME, dark=dark, pixel_order=order.astype(float))
    rig.start()
    sent = np.empty(FRAME.shape)
    sent.flat[order] = FRAME + dark
    table = apply_from_camera(rig, sent)
    assert_on(table, SPOTS)
    assert np.array_equal(rig.control.get("sensors.wfs.subapertures"), table.tolist())


def test_a_pyramid_starts_without_pupils_and_is_given_them(rig):
    frame = pyramid_frame(20, 24, 3, 0.3)
    describe(rig.config, frame, type="pyramid")
    rig.start()
    apply_from_camera(rig, frame)
    assert np.array_equal(rig.control.get("sensors.wfs.pupils.origins"), [[2, 2], [26, 2], [2, 26], [26, 26]])
    valid = fits.getdata(rig.config.folder / "boxes-valid.fits")
    assert np.array_equal(rig.control.get("sensors.wfs.pupils.valid"), valid)
    rig.change({"reconstructor.matrix": np.zeros((5, 2 * int(valid.sum())))})


def test_only_a_new_geometry_clears_the_reference_and_the_matrix(rig, folder):
    matrix = rig.config["reconstructor.matrix"]
    describe(rig.config, FRAME, subapertures={"grid": [3, 2], "pitch": 6, "size": 5}, reference=np.ones(12))
    rig.config.update(
        {"start": "closed", "reconstructor.matrix": matrix, "sensors.wfs.centroid.threshold": 3}
    )
    rig.start()
    command = [
        "calibrate",
        "geometry",
        rig.config.write(),
        "--out",
        folder / "boxes.csv",
        "--apply",
        "--frame",
    ]
    assert "state closed, expected open" in refusal(*command, saved(folder, FRAME), status=1)
    rig.control.do("open")
    assert "expected the sensor's 64 x 56" in refusal(*command, saved(folder, FRAME.T))
    assert "expected the sensor's, shack_hartmann" in refusal(*command, "any.fits", "--type", "pyramid")

    assert "old geometry: sensors.wfs.reference, reconstructor.matrix" in succeeds(
        *command, saved(folder, FRAME)
    )
    assert rig.control.refusal("close")["code"] == "no_matrix"
    assert (rig.control.get("sensors.wfs.reference"), rig.control.get("sensors.wfs.centroid.threshold")) == (
        0,
        3,
    )

    fitting = np.ones((5, 2 * len(SPOTS)))
    rig.change({"reconstructor.matrix": fitting})
    assert "has this geometry already" in succeeds(*command, saved(folder, FRAME))
    assert np.array_equal(rig.control.get("reconstructor.matrix"), fitting)
    assert "reconstructor.matrix" in succeeds(*command, saved(folder, np.roll(FRAME, 2, axis=1)))
    assert rig.control.refusal("close")["code"] == "no_matrix"
