"""`aortc calibrate matrix`, against NumPy."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits

from support.config import ACTUATORS, SLOPES
from support.control import controlled_rig
from support.program import PROGRAM, aortc, refusal, succeeds

rig = pytest.fixture(controlled_rig)

MATRIX = ("calibrate", "matrix")
LAST = ("--actuator-axis", "last")
DISC = np.hypot(*np.mgrid[-3.5:4, -3.5:4]) < 3.6  # 44 actuators


@pytest.fixture(autouse=True)
def in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


def random(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32).astype(float)


def graded(slopes, actuators, least=1e-3):
    """With singular values from 7 down to `least` of that."""
    u, s, vt = np.linalg.svd(random(slopes, actuators), full_matrices=False)
    return (u * 7 * np.geomspace(1, least, len(s)) @ vt).astype(np.float32).astype(float)


def saved(name, array, **cards):
    if name.endswith(".npy"):
        np.save(name, array)
    else:
        fits.writeto(name, np.asarray(array, float), fits.Header(cards), overwrite=True)
    return name


def measured(array, **cards):
    """As `calibrate interaction` writes it."""
    return saved("measured.fits", array, CREATOR="aortc 0.1.0", STEP="interaction", **cards)


def invert(file, *flags):
    """Returns the line of diagnostics."""
    [line] = succeeds(*MATRIX, "--interaction", file, *flags).splitlines()
    return line


def refused(file, *flags, status=2):
    before = set(Path().iterdir())
    error = refusal(*MATRIX, "--interaction", file, *flags, status=status)
    assert set(Path().iterdir()) == before
    return error


def result(part=""):
    return fits.getdata(f"control{part}.fits").astype(float)


def assert_close(found, expected, tolerance=1e-6):
    assert found.shape == expected.shape
    assert np.abs(found - expected).max() <= tolerance * np.abs(expected).max()


def spaced(numbers):
    return " ".join(map(str, numbers))


def test_the_svd_basis_has_the_kept_singular_vectors_and_leaves_the_inverse_as_it_is():
    interaction = graded(30, 12)
    invert(saved("graded.npy", interaction), *LAST, "--basis", "svd", "--modes", "7")
    u, s, vt = np.linalg.svd(interaction, full_matrices=False)
    assert_close(np.abs(vt[6::-1] @ result("-basis")), np.sqrt(12) * np.eye(7), 1e-4)
    assert_close(result("-basis") @ result(), vt[:7].T / s[:7] @ u[:, :7].T, 1e-5)


@pytest.mark.parametrize("cut", [1e-5, 0.01, 0.05, 0.3])
def test_kalao_agrees_with_numpy_and_its_dead_actuators_are_named(data, cut):
    cube, slopes, actuators = (
        data / f"matrix_kalao/{name}.fits" for name in ["respM", "WFSmask", "DMmaskCTRL"]
    )
    line = invert(cube, "--slope-mask", slopes, "--actuator-mask", actuators, "--cut", str(cut))
    planes = np.flatnonzero(fits.getdata(actuators))
    matrix = fits.getdata(cube).astype(float)[planes][:, fits.getdata(slopes) > 0].T
    assert_close(result(), np.linalg.pinv(matrix, cut))
    dead = np.flatnonzero(~matrix.any(axis=0))
    assert line.endswith(f"; 11 dead actuators: {spaced(dead)} (in the file: {spaced(planes[dead])})")
    assert fits.getval("control.fits", "DEAD") == spaced(dead)
    assert not result()[dead].any()


@pytest.mark.parametrize("cut", [0.01, 0.1])
def test_the_compressed_maps_cube_agrees_with_numpy(data, cut):
    cube = data / "matrix_maps_pyramid/respM.fits.fz"
    assert invert(cube, "--cut", str(cut)).endswith("no dead actuators")
    assert_close(result(), np.linalg.pinv(fits.getdata(cube).astype(float).reshape(336, -1).T, cut))


@pytest.mark.parametrize("shape", [(30, 17), (17, 30), (9, 9), (4, 1), (1, 4)])
@pytest.mark.parametrize(("flags", "cut"), [([], 0.01), (["--cut", "0.2"], 0.2), (["--cut", "0"], 1e-6)])
def test_a_cut_is_numpys_rcond(shape, flags, cut):
    matrix = graded(*shape, least=3e-5)
    line = invert(measured(matrix), *flags)
    expected, values = np.linalg.pinv(matrix, cut), np.linalg.svd(matrix, compute_uv=False)
    assert_close(result(), expected)
    assert_close(result("-singular-values"), values)
    kept, noise_gain = (values > cut * values[0]).sum(), np.sqrt((expected**2).sum(axis=1).mean())
    assert f"kept {kept} of {len(values)} singular values" in line
    assert f"noise gain {noise_gain:.3g};" in line
    header = fits.getheader("control.fits")
    assert [header[key] for key in ["STEP", "INTERACT", "CUT", "KEPT"]] == [
        "matrix",
        "measured.fits",
        cut,
        kept,
    ]


def with_noise(true, noise):
    """Returns a measurement, and the largest singular value of its noise as a fraction of its own."""
    error = noise * np.sqrt(np.mean(true**2)) * random(*true.shape, seed=2)
    return true + error, np.linalg.norm(error, 2) / np.linalg.norm(true + error, 2)


@pytest.mark.parametrize("basis", [False, True])
def test_the_default_cut_drops_what_only_noise_gave(basis):
    matrix, edge = with_noise(random(400, 20) @ random(20, 40, seed=1), 0.1)
    flags = ["--basis", saved("basis.npy", 5 * np.eye(40))] if basis else []
    assert "kept 20 of 40" in invert(measured(matrix, NOISE=0.1), *flags)
    assert fits.getval("control.fits", "CUT") == pytest.approx(edge, rel=0.05)
    assert_close(result() * (5 if basis else 1), np.linalg.pinv(matrix, 1.1 * edge))


def test_much_noise_is_damped_so_that_weak_shapes_are_still_controlled():
    true = graded(400, 40, least=0.01)
    matrix, edge = with_noise(true, 0.5)
    assert "damped below" in invert(measured(matrix, NOISE=0.5))
    _, values, shapes = np.linalg.svd(true)
    weak = shapes[np.argmax(values < 0.5 * edge * values[0])]
    assert weak @ result() @ true @ weak > 0.1
    assert np.linalg.norm(result(), 2) < 0.6 * np.linalg.norm(np.linalg.pinv(matrix), 2)


@pytest.mark.parametrize(
    ("noise", "flags", "advice"), [(0.3, ["--cut", "0.01"], "leave out --cut"), (5, [], "measure the")]
)
def test_a_matrix_of_noise_is_not_applied(rig, noise, flags, advice):
    rig.start()
    before = rig.control.get("reconstructor.matrix")
    file = measured(with_noise(random(SLOPES, 2) @ random(2, ACTUATORS, seed=1), noise)[0], NOISE=noise)
    assert advice in refused(file, "loop.yaml", *flags, "--apply", status=1)
    assert np.array_equal(rig.control.get("reconstructor.matrix"), before)
    assert "too poor to apply" in succeeds(*MATRIX, "--interaction", file, *flags)


def test_the_gains_of_the_old_modes_do_not_block_another_number(rig):
    old = {"gain": [0.5, 0, 0.2, 0.3, 0], "leak": [0, 0, 0, 0.1, 0.1], "limit": [1, 2, 3, 4, 5]}
    rig.config.update({f"controller.{key}": np.array(values, float) for key, values in old.items()})
    rig.config["start"] = "open"
    rig.start()
    flags = [
        "--interaction",
        measured(random(SLOPES, ACTUATORS)),
        "--basis",
        saved("b.npy", random(ACTUATORS, 3)),
    ]
    assert "Set controller.gain to 0.3," in succeeds(*MATRIX, "loop.yaml", *flags, "--apply")
    assert rig.control.get("reconstructor.matrix").shape == (3, SLOPES)
    assert [rig.control.get(f"controller.{key}") for key in old] == pytest.approx([0.3, 0, 1])


def apply_three_modes(rig, law):
    rig.config.remove("controller")
    rig.config.update({"start": "open"} | {f"controller.{key}": value for key, value in law.items()})
    rig.start()
    flags = ["--basis", saved("b.npy", random(ACTUATORS, 3)), "--apply"]
    return aortc(*MATRIX, "loop.yaml", "--interaction", measured(random(SLOPES, ACTUATORS)), *flags)


# With these gains, the third of the five old outputs has the median of those that are on.
OLD_GAINS, OLD_POLES = np.array([0.5, 0, 0.25, 0.125, 0]), np.array([0.5, 0.25, 0.75, 0.875, 0.125])


def test_the_iir_filters_of_the_old_modes_give_way_to_their_median(rig):
    denominators = np.c_[np.ones(ACTUATORS), -OLD_POLES]
    law = {"type": "iir", "gain": OLD_GAINS * [2, 1, 1, 1, 1], "numerator": [1, 0.5]}
    outcome = apply_three_modes(rig, law | {"denominator": denominators})
    assert "the filter and the gain of old output 2" in outcome.stdout, outcome
    assert rig.control.get("controller.gain") == 0.25
    assert list(rig.control.get("controller.numerator")) == [1, 0.5]
    assert list(rig.control.get("controller.denominator")) == [1, -0.75]


def state_space_law():
    """Output i has the states i and i + 5."""
    one = np.eye(ACTUATORS)
    a = np.block([[np.diag(OLD_POLES), 0 * one], [0.5 * one, 0 * one]])
    gain = OLD_GAINS * [2, 1, 1, 1, 1]
    return {
        "type": "state_space",
        "gain": gain,
        "a": a,
        "b": np.vstack([one, 0 * one]),
        "c": np.hstack([0 * one, 2 * one]),
        "d": one,
    }


def test_the_states_of_the_old_modes_give_way_to_those_of_their_median(rig):
    outcome = apply_three_modes(rig, state_space_law())
    assert "the filter and the gain of old output 2" in outcome.stdout, outcome
    for key, block in {"a": [[0.75, 0], [0.5, 0]], "b": [[1], [0]], "c": [[0, 2]], "d": [[1]]}.items():
        assert np.array_equal(rig.control.get(f"controller.{key}"), np.kron(np.eye(3), block))


def test_a_law_that_couples_the_old_modes_is_not_guessed_for_new_ones(rig):
    law = state_space_law()
    law["a"][0, 1] = 0.125
    outcome = apply_three_modes(rig, law)
    assert outcome.returncode == 1 and "couples its 5 outputs" in outcome.stderr
    assert not Path("control.fits").exists()


@pytest.mark.parametrize("unit", [1e-4, 1e4])
@pytest.mark.parametrize("flags", [[], ["--basis", "kl"]])
def test_no_mirror_is_dropped_for_its_unit(config, unit, flags):
    config.add("mirrors.tilt", like="mirrors.dm", actuators=2, offset=0)
    config["mirrors.dm.map"] = np.array([[3, 0, 1], [5, 2, 4]])
    matrix = random(SLOPES, ACTUATORS + 2) * np.repeat([1, unit], [ACTUATORS, 2])
    invert(measured(matrix, NOISE=0.01), config.write(), *flags)
    response = matrix @ result("-basis") if flags else matrix
    for found, expected in zip(result(), np.linalg.pinv(response), strict=True):
        assert_close(found, expected, 1e-4)


def test_modes_counts_singular_values():
    matrix = graded(30, 17)
    invert(measured(matrix), "--modes", "15")
    u, s, vt = np.linalg.svd(matrix)
    assert_close(result(), vt[:15].T / s[:15] @ u[:, :15].T)
    assert "at most the 2 singular" in refused(measured(random(9, 2) @ random(2, 5)), "--modes", "3")


@pytest.mark.parametrize("shape", [(30, 17), (17, 30)])
def test_tikhonov_solves_the_damped_normal_equations(shape):
    matrix = graded(*shape)
    invert(measured(matrix), "--tikhonov", "0.03")
    damping = (0.03 * np.linalg.norm(matrix, 2)) ** 2 * np.eye(shape[1])
    assert_close(result(), np.linalg.solve(matrix.T @ matrix + damping, matrix.T))


def test_an_actuator_that_shows_only_noise_is_dead():
    file = measured(random(200, 6) * [1, 0.02, 1, 0.1, 1, 1])
    assert invert(file).endswith("1 dead actuator: 1")
    assert invert(file, "--dead-below", "0.2").endswith("2 dead actuators: 1 3")
    assert invert(measured(random(200, 6), NDEAD=2, DEAD1=0, DEAD2=5)).endswith("2 dead actuators: 0 5")


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8", ">f8", ">i2", "<i8", "i1"])
def test_npy_cubes_in_any_order(order, dtype):
    cube, mask = (30 * random(5, 4, 6)).round(), random(4, 6, seed=1) > -0.5
    invert(saved("cube.npy", cube.astype(dtype, order=order)), "--slope-mask", saved("mask.npy", mask))
    assert_close(result(), np.linalg.pinv(cube[:, mask].T))


def test_a_numbered_mask_reorders_the_slopes_of_a_cube_with_actuators_last():
    cube = random(2, 3, 4)
    invert(saved("cube.npy", cube), "--slope-mask", saved("mask.fits", [[1, 3, 0], [2, 5, 4]]))
    assert_close(result(), np.linalg.pinv(cube.reshape(6, 4)[[0, 3, 1, 5, 4]]))


def test_what_is_masked_but_in_the_loop_gets_zeros(config):
    matrix, slopes, actuators = random(SLOPES, ACTUATORS), np.arange(SLOPES) != 3, np.arange(ACTUATORS) != 1
    masks = [
        "--slope-mask",
        saved("slopes.npy", slopes),
        "--actuator-mask",
        saved("actuators.npy", actuators),
    ]
    assert invert(saved("m.npy", matrix), config.write(), *masks).endswith("no dead actuators")
    assert_close(result(), np.linalg.pinv(matrix * np.outer(slopes, actuators), 0.01))


@pytest.mark.parametrize(("transposed", "axis"), [(False, "last"), (True, "first")])
def test_the_orientation_is_never_guessed(config, transposed, axis):
    matrix = random(SLOPES, ACTUATORS)
    file = saved("other.fits", matrix.T if transposed else matrix)
    assert "either axis; expected --actuator-axis" in refused(file)
    config["reconstructor.matrix"] = config["sensors.wfs.reference"] = "not-yet.fits"
    for evidence in [["--actuator-axis", axis], [config.write()]]:
        invert(file, *evidence)
        assert_close(result(), np.linalg.pinv(matrix))
    assert f"expected {SLOPES} slopes and {ACTUATORS} actuators" in refused(
        measured(matrix.T), config.write()
    )
    config.update({"mirrors.dm.actuators": SLOPES})
    assert "either axis" in refused(saved("square.fits", random(SLOPES, SLOPES)), config.write())


def assert_karhunen_loeve(basis, places):
    """Pairs of modes share a variance, so this checks the properties and not the vectors."""
    count = len(places)
    without_piston = np.eye(count) - 1 / count
    covariance = (
        without_piston @ -(np.linalg.norm(places[:, None] - places, axis=2) ** (5 / 3)) @ without_piston
    )
    variances = np.linalg.eigvalsh(covariance)[::-1][: basis.shape[1]]
    assert_close(basis.T @ basis / count, np.eye(basis.shape[1]))
    assert_close(basis.T @ covariance @ basis / count / variances, np.eye(basis.shape[1]), 1e-4)
    assert np.abs(basis.mean(axis=0)).max() < 1e-6


@pytest.mark.parametrize(("flags", "modes"), [([], DISC.sum() - 2), (["--modes", "10"], 10)])
def test_kl_modes_leave_out_piston_and_the_dead(flags, modes):
    live = np.arange(DISC.sum()) != 7
    matrix = random(90, DISC.sum()) * live
    line = invert(measured(matrix), "--basis", "kl", "--map", saved("map.fits", DISC), *flags)
    basis = result("-basis")
    assert basis.shape == (DISC.sum(), modes)
    assert not basis[7].any()
    assert_karhunen_loeve(basis[live], np.argwhere(DISC)[live])
    assert_close(result(), np.linalg.pinv(matrix @ basis))
    assert f"noise gain {np.sqrt(((basis @ result()) ** 2).sum(axis=1).mean()):.3g};" in line


def test_kl_on_the_maps_mirror_whose_actuators_cover_cells_and_count_from_0(data):
    cube, mapping = data / "matrix_maps_pyramid/respM.fits.fz", data / "matrix_maps_pyramid/mapping.fits"
    invert(cube, "--basis", "kl", "--map", mapping, "--modes", "60")
    places = [np.argwhere(fits.getdata(mapping) == actuator).mean(axis=0) for actuator in range(336)]
    assert_karhunen_loeve(result("-basis"), np.array(places))


def test_kl_takes_each_mirror_from_the_configuration(config):
    config.add("mirrors.tilt", like="mirrors.dm", actuators=2, offset=0)
    config.update({"mirrors.dm.map": np.array([[3, 0, 1], [5, 2, 4]]), "mirrors.dm.dead": [0, 1, 0, 0, 0]})
    invert(measured(random(SLOPES, ACTUATORS + 2)), config.write(), "--basis", "kl")
    basis = result("-basis")
    assert np.array_equal(basis[:, :2], np.eye(7)[:, 5:])
    assert not basis[[1, 5, 6], 2:].any()
    assert_karhunen_loeve(basis[[0, 2, 3, 4], 2:], np.array([[0, 2], [0, 0], [1, 2], [1, 0]]))


def test_a_basis_from_a_file():
    matrix, basis = random(20, 8), random(8, 5, seed=1)
    invert(measured(matrix), "--basis", saved("basis.npy", basis), "--modes", "4")
    assert np.array_equal(result("-basis"), basis[:, :4])
    assert_close(result(), np.linalg.pinv(matrix @ basis[:, :4]))
    assert "with 8 actuators" in refused("measured.fits", "--basis", saved("basis.npy", basis.T))
    assert "an input where a result would go" in refused("measured.fits", "--basis", "control-basis.fits")


def test_a_matrix_of_poked_modes_brings_its_basis():
    matrix, basis = random(20, 5), random(8, 5, seed=1)
    file = measured(matrix, BASIS=saved("poked.fits", basis))
    invert(file, "--modes", "3")
    assert np.array_equal(result("-basis"), basis[:, :3])
    assert_close(result(), np.linalg.pinv(matrix[:, :3]))
    assert "measured on the modes of poked.fits" in refused(file, "--basis", "poked.fits")
    Path("kept").mkdir()
    file = Path(file).rename("kept/measured.fits")
    saved("kept/poked.fits", -basis)
    assert "found both 'poked.fits' and 'kept/poked.fits'" in refused(file)
    Path("poked.fits").unlink()
    invert(file)
    assert np.array_equal(result("-basis"), -basis)
    Path("kept/poked.fits").unlink()
    assert "which is missing" in refused(file)
    invert(measured(matrix, BASIS=saved("longer-than-a-card" * 5 + ".fits", basis)))
    assert np.array_equal(result("-basis"), basis)


def test_kalaos_cube_of_poked_shapes(data):
    cube, shapes, mask = (data / f"matrix_kalao/{name}.fits" for name in ["loRM", "loRMmodes", "DMmaskCTRL"])
    invert(cube, "--poked", shapes, "--actuator-mask", mask)
    assert np.array_equal(result("-basis"), fits.getdata(shapes)[:, fits.getdata(mask) > 0].T)
    assert_close(result(), np.linalg.pinv(fits.getdata(cube).astype(float).reshape(58, -1).T, 0.01))


def test_apply_sets_or_drops_the_basis_in_the_same_change(rig):
    rig.config.remove("reconstructor")
    rig.config.update({"start": "open", "mirrors.dm.map": np.array([[3, 0, 1], [5, 2, 4]])})
    rig.start()
    file = saved("m.npy", random(SLOPES, ACTUATORS))
    for flags, parts in [
        (["--basis", "kl"], {"matrix": "", "modes_to_commands": "-basis"}),
        ([], {"matrix": ""}),
    ]:
        generation = rig.control.status()["generation"]
        invert(file, rig.config.endpoint("control"), "--apply", *flags)
        reply = rig.control.do("get", {"key": "reconstructor"})
        assert reply["generation"] == generation + 1
        arrays = {key: value for key, value in reply["result"].items() if isinstance(value, np.ndarray)}
        assert arrays.keys() == {f"reconstructor.{key}" for key in parts}
        for key, part in parts.items():
            assert np.array_equal(arrays[f"reconstructor.{key}"], result(part))


def test_a_refused_apply_keeps_the_files_and_the_running_matrix(rig):
    rig.start()  # closed, so a basis cannot be turned on
    before = rig.control.get("reconstructor.matrix")
    flags = [
        "--interaction",
        measured(random(SLOPES, ACTUATORS)),
        "--basis",
        saved("b.npy", random(ACTUATORS, 3)),
    ]
    outcome = aortc(*MATRIX, "loop.yaml", *flags, "--apply")
    assert outcome.returncode == 1
    assert "open" in outcome.stderr
    assert result().shape == (3, SLOPES)
    assert np.array_equal(rig.control.get("reconstructor.matrix"), before)


def test_the_daemon_never_loads_openblas(rig):
    rig.start()
    invert(measured(random(SLOPES, ACTUATORS)), "loop.yaml", "--apply")
    assert "openblas" not in Path(f"/proc/{rig.daemon.process.pid}/maps").read_text()
    assert "blas" not in subprocess.check_output(["ldd", PROGRAM], text=True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--cut", "1"], "--cut: found '1'"),
        (["--cut", "nan"], "--cut: found 'nan'"),
        (["--tikhonov", "-0.1"], "--tikhonov: found '-0.1'"),
        (["--modes", "0"], "--modes: found '0'"),
        (["--modes", "2.5"], "--modes: found '2.5'"),
        (["--actuator-axis", "rows"], "expected first or last"),
        (["--basis", "kl"], "found no actuator map"),
        (["--basis", "kl", "--map", "disc.fits"], "disc.fits: found a mask with 44 ones"),
        (["--basis", "kl", "--map", "twice.fits"], "twice.fits: found 9 at [0, 2]"),
        (["--map", "disc.fits"], "only with --basis kl"),
        (["--slope-mask", "disc.fits"], "expected slopes under a mask of shape (8, 8)"),
        (["--actuator-mask", "twice.fits"], "twice.fits: found 2 at [0, 0]"),
        (["--apply"], "found no CONFIG"),
        (["--out", "measured.fits"], "an input where a result would go"),
        (["--out", "absent/control.fits"], "cannot write"),
    ],
)
def test_bad_flags(flags, message):
    saved("disc.fits", DISC)
    saved("twice.fits", [[2, 2, 9]])
    assert message in refused(measured(random(6, 4)), *flags)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((6, 4)), "only zeros"),
        (np.ones(6), "found shape (6,)"),
        (np.ones((0, 4)), "found shape (0, 4)"),
        (np.array(1.0), "bad.npy: found"),
        (np.ones((6, 4), complex), "found dtype '<c16'"),
        (np.array([[1, None]]), "found dtype '|O'"),
        (np.asfortranarray([[1, 2, np.nan], [4, 5, 6]]), "found nan at index [0, 2]"),
        (np.eye(3) * 1e-42, "beyond float32's range"),
    ],
)
def test_bad_matrices_leave_an_earlier_result(array, message):
    Path("control.fits").write_text("earlier")
    assert message in refused(saved("bad.npy", array), *LAST, "--force")
    assert Path("control.fits").read_text() == "earlier"


def test_damaged_npy_files():
    whole = Path(saved("whole.npy", random(6, 4))).read_bytes()
    for damaged, message in [
        (whole[:7], "cut short"),
        (whole[:40], "cut short"),
        (whole[:-1], "found 191 bytes of values, expected 192"),
        (whole.replace(b"shape", b"shope"), "expected descr, fortran_order and shape"),
        (whole.replace(b"(6, 4), }" + b" " * 12, b"(99999999, 9999999),}"), "which is too large"),
    ]:
        Path("bad.npy").write_bytes(damaged)
        assert message in refused("bad.npy", *LAST)
