"""`aortc calibrate interaction`, against a linear plant and against the simulator."""

import subprocess

import numpy as np
import pytest
from astropy.io import fits

from support.control import ControlledRig
from support.linear_plant import LinearPlant, lag_of
from support.program import PROGRAM, Daemon, eventually, refusal, succeeds

MATRIX_KEY = "controller.pseudo_open_loop.interaction"
ZONAL = pytest.mark.parametrize("pattern", ["actuator", "hadamard"])


@pytest.fixture
def plant(config):
    with ControlledRig(config) as rig:
        yield LinearPlant(rig)


def measure(plant, *flags):
    plant.start()
    line = plant.calibrate("interaction", *flags)
    return *fits.getdata(plant.config.folder / "interaction.fits", header=True), line


def assert_within_1_percent(found, expected):
    assert found.shape == expected.shape
    assert np.linalg.norm(found - expected) < 0.01 * np.linalg.norm(expected)


def write_modes(plant, modes):
    fits.writeto(plant.config.folder / "modes.fits", modes)
    return "--modes", "modes.fits"


def add_tip_tilt_mirror(plant):
    plant.config.add("mirrors.tt", like="mirrors.dm", **{"actuators": 2, "limits.min": -50, "limits.max": 50})
    plant.matrix = np.hstack([plant.matrix, plant.random.normal(0, 0.02, (24, 2))])


def use_pseudo_open_loop(plant):
    plant.config.update(
        {
            "reconstructor.matrix": np.linalg.pinv(plant.matrix),
            MATRIX_KEY: np.ones_like(plant.matrix),
            "controller.pseudo_open_loop.delay_frames": 1,
        }
    )


@ZONAL
def test_the_matrix_is_the_plants_and_a_dead_actuator_is_named(plant, pattern):
    plant.matrix[:, 4] = 0
    matrix, header, line = measure(plant, "--pattern", pattern)
    assert_within_1_percent(matrix, plant.matrix)
    assert "1 dead (4)" in line
    assert (header["PATTERN"], header["WAIT"], header["NDEAD"], header["DEAD1"]) == (pattern, 3, 1, 4)
    assert header["DELAY"] == pytest.approx(2.5, abs=0.01)
    assert np.abs(plant.departures()).max() == pytest.approx(0.02 * 1.6)
    assert plant.is_at_rest()


@pytest.mark.parametrize(("delay", "given"), [(2.1, 2), (2.5, 2), (11, 1), (23, 2), (30, 2), (3, 3)])
def test_a_delay_that_is_too_short_is_lengthened(plant, delay, given):
    plant.lag = lag_of(delay)
    matrix, header, printed = measure(plant, "--delay", given)
    assert_within_1_percent(matrix, plant.matrix)
    assert delay <= header["WAIT"] < 2 * delay
    assert ("too short" in printed) == (given < delay)


@ZONAL
def test_the_noise_that_it_reports_is_the_error(plant, pattern):
    plant.noise, plant.matrix = 0.02, plant.random.normal(size=(240, 6))
    plant.matrix[:, 1] = 0
    matrix, header, line = measure(
        plant, "--pattern", pattern, "--delay", 2.5, "--seconds", 0, "--max-noise", 1
    )
    error = np.linalg.norm(matrix - plant.matrix) / np.linalg.norm(plant.matrix)
    assert header["NOISE"] == pytest.approx(error, rel=0.15)
    assert "1 dead (1)" in line


def test_modes_give_slopes_for_a_unit_of_each(plant):
    modes = plant.random.normal(size=(6, 4)) * [1, 100, 0.01, 0]
    matrix, header, line = measure(plant, *write_modes(plant, modes), "--amplitude", 0.1)
    for mode in range(3):
        assert_within_1_percent(matrix[:, mode], plant.matrix @ modes[:, mode])
    assert not matrix[:, 3].any()
    assert "0 dead, 1 not poked (3)" in line
    assert header["BASIS"] == "modes.fits"
    assert np.abs(plant.departures()).max() == pytest.approx(0.1)


def test_two_repeats_cancel_a_drift(plant):
    plant.drift = 2e-4  # 2% of the matrix from one push to its pull
    matrix, _, _ = measure(plant, "--delay", 3)
    assert_within_1_percent(matrix, plant.matrix)


@ZONAL
def test_lost_frames_are_made_up_for(plant, pattern):
    plant.lost = 0.4
    matrix, _, _ = measure(plant, "--pattern", pattern, "--delay", 2.5)
    assert_within_1_percent(matrix, plant.matrix)


def test_a_pose_whose_command_was_held_up_is_played_again(plant):
    plant.matrix = plant.random.normal(size=(24, 60))
    plant.config["mirrors.dm.actuators"] = 60
    plant.held_up = 0.04
    matrix, _, _ = measure(plant, "--delay", 2.5)
    assert_within_1_percent(matrix, plant.matrix)


def test_a_camera_of_100_hz_outlasts_the_lease(plant):
    plant.period_s = 0.01
    matrix, _, _ = measure(plant, "--delay", 2.5, "--frames", 20, "--repeats", 1)
    assert_within_1_percent(matrix, plant.matrix)


def test_a_large_set_goes_in_batches(plant):
    plant.matrix = plant.random.normal(size=(24, 400))
    plant.config["mirrors.dm.actuators"] = 400
    matrix, _, _ = measure(plant, "--pattern", "hadamard", "--delay", 2.5, "--frames", 1, "--repeats", 1)
    assert_within_1_percent(matrix, plant.matrix)


@ZONAL
def test_pokes_fit_every_limit(plant, pattern):
    plant.config.update(
        {
            "mirrors.dm.map": np.ones((2, 3)),
            "mirrors.dm.offset": [0.8, 0.7, 0.55, 0.6, 0.5, 0.4],
            "mirrors.dm.limits.step": 0.03,
            "mirrors.dm.limits.neighbour": 0.3,
        }
    )
    matrix, _, line = measure(plant, "--pattern", pattern, "--amplitude", 0.2)
    assert_within_1_percent(matrix, plant.matrix * [0, 1, 1, 1, 1, 1])
    assert "1 not poked (0)" in line
    assert "reduced" in line
    assert plant.rig.control.status()["neighbour_limited"] == 0
    assert (plant.rest + plant.departures())[:, 1:].max() < 0.7995


@ZONAL
def test_dead_slaved_and_pistonless_pokes_give_the_part_that_can_be_reached(plant, pattern):
    plant.config.update(
        {
            "mirrors.dm.dead": [0, 0, 1, 0, 0, 0],
            "mirrors.dm.slaves": [[5, 0, 0.5], [5, 1, 0.5]],
            "mirrors.dm.remove_piston": True,
        }
    )
    matrix, _, line = measure(plant, "--pattern", pattern, "--delay", 3)
    never = np.array([[0, 0, 1, 0, 0, 0], [0.5, 0.5, 0, 0, 0, -1], [1, 1, 0, 1, 1, 1]])
    assert_within_1_percent(matrix, plant.matrix @ (np.eye(6) - np.linalg.pinv(never) @ never))
    assert "0 dead, 2 not poked (2 5)" in line


def test_coarse_drive_counts_are_allowed_for(plant):
    plant.config["mirrors.dm.counts"] = {"dtype": "uint8", "scale": 104, "zero": 128}
    matrix, _, _ = measure(plant, "--delay", 3)
    assert_within_1_percent(matrix, plant.matrix)
    assert "do not follow" in plant.calibrate("interaction", "--delay", 3, "--amplitude", 0.001, status=1)


def test_all_mirrors_are_poked_in_their_own_units(plant):
    add_tip_tilt_mirror(plant)
    matrix, header, line = measure(plant)
    assert_within_1_percent(matrix[:, :6], plant.matrix[:, :6])
    assert_within_1_percent(matrix[:, 6:], plant.matrix[:, 6:])
    assert (header["MIRROR2"], header["AMPLIT2"]) == ("tt", 2)
    assert "0 dead" in line
    control = plant.config.folder / "control.fits"
    succeeds("calibrate", "matrix", "--interaction", control.with_name("interaction.fits"), "--out", control)
    assert_within_1_percent(fits.getdata(control)[6:], np.linalg.pinv(plant.matrix)[6:])


def test_an_async_sensor_is_measured_with_a_given_delay(plant):
    plant.config.add("sensors.slow", like="sensors.wfs", **{"frame.width": 24, "sync": "async"})
    plant.start()
    step = plant.step

    def step_both():
        if plant.frame % 5 == 0:
            plant.rig.cameras["slow"].send((2 * plant.matrix @ plant.recent[-1]).astype(np.float32))
        step()

    plant.step = step_both
    assert "delay 2.50 " in plant.calibrate("delay")
    assert "async sensor slow" in plant.calibrate("interaction", status=2)
    plant.calibrate("interaction", "--delay", 30)
    matrix = fits.getdata(plant.config.folder / "interaction.fits")
    assert_within_1_percent(matrix, np.vstack([plant.matrix, 2 * plant.matrix]))
    assert plant.rig.control.get("sensors.slow.reuse") is False


def test_apply_replaces_the_columns_of_one_mirror(plant):
    add_tip_tilt_mirror(plant)
    use_pseudo_open_loop(plant)
    matrix, _, _ = measure(plant, "--mirror", "tt", "--apply")
    assert_within_1_percent(matrix, plant.matrix * (np.arange(8) >= 6))
    assert not plant.departures().any()
    np.testing.assert_array_equal(plant.rig.control.get(MATRIX_KEY), matrix + (np.arange(8) < 6))


def test_a_matrix_that_the_daemon_refuses_does_not_stay_in_the_configuration(plant):
    use_pseudo_open_loop(plant)
    # Its product with the measured matrix is beyond float32, and with the configured one is 0.
    plant.config.update({"reconstructor.matrix": np.full((6, 24), 3e38), MATRIX_KEY: np.zeros((24, 6))})
    plant.start()
    file = plant.config.folder / f"{MATRIX_KEY}.fits"
    before = file.read_bytes()
    with plant.launch("interaction", "--delay", 3, "--apply", "--out", file) as process:
        plant.run_until(lambda: process.poll() is not None)
        said = process.communicate()[1]
    assert process.returncode != 0 and "beyond float32" in said and "is as it was" in said
    assert file.read_bytes() == before
    assert not plant.rig.control.get(MATRIX_KEY).any()
    assert_within_1_percent(fits.getdata(file.with_suffix(".unapplied-1.fits")), plant.matrix)


def test_a_disturbance_is_silenced_and_comes_back(plant):
    sequence = plant.random.uniform(-0.1, 0.1, (7, 6)).astype(np.float32)
    plant.config.update({"mirrors.dm.disturbance.sequence": sequence, "mirrors.dm.disturbance.gain": 2})
    matrix, _, line = measure(plant, "--delay", 3, "--apply")
    assert_within_1_percent(matrix, plant.matrix)
    assert "Nothing was set" in line
    plant.rig.telemetry.event(kind="parameters", cause="lease_released")
    assert "lease_expired" not in plant.rig.daemon.stderr
    plant.step()
    np.testing.assert_allclose(plant.command(), 0.125 + 2 * sequence[plant.frame % 7], atol=1e-6)


@pytest.mark.parametrize("step", [("delay", "--longest", 200), ("interaction", "--delay", 1000)])
def test_the_mirror_is_restored_after_a_kill(plant, step):
    plant.start()
    plant.period_s = 0.002
    with plant.launch(*step) as process:
        plant.run_until(lambda: not plant.is_at_rest())
        process.kill()
    plant.step()
    assert not plant.is_at_rest()
    plant.rig.telemetry.event(kind="parameters", cause="lease_expired")
    plant.run_until(plant.is_at_rest)
    for _ in range(50):
        plant.step()
        assert plant.is_at_rest()
    assert not list(plant.config.folder.glob("*response*")) + list(plant.config.folder.glob("*interaction*"))


def test_it_needs_an_open_loop_throughout(plant):
    plant.config["reconstructor.matrix"] = np.zeros((6, 24))
    plant.start()
    (plant.config.folder / "interaction.fits").write_text("earlier")
    with plant.launch("interaction", "--delay", 1000, "--force") as process:
        plant.run_until(lambda: not plant.is_at_rest())
        plant.rig.control.do("close")
        assert "went to state closed" in plant.finish(process, 1)
    assert "expected open" in plant.calibrate("interaction", "--force", status=1)
    assert (plant.config.folder / "interaction.fits").read_text() == "earlier"


def test_a_blind_sensor_gives_no_matrix(plant):
    plant.matrix = np.zeros((240, 6))
    plant.start()
    assert "none of the pokes" in plant.calibrate("interaction", "--delay", 3, status=1)


def test_what_does_not_suit_the_daemon_is_refused_before_anything_moves(plant):
    use_pseudo_open_loop(plant)
    plant.config.update({"mirrors.dm.map": np.ones((2, 3)), "mirrors.dm.limits.neighbour": 0.01})
    modes = write_modes(plant, np.ones((5, 2)))
    plant.start()
    for flags, words in [
        (("--amplitude", 10), "--amplitude: found 10, expected at most the 0.668"),
        (("--amplitude", 0.5), "neighbour limit"),
        (("--amplitude", 0.5, "--delay", 3), "neighbour limit"),
        (("--mirror", "other"), "--mirror: found 'other'"),
        (modes, "modes.fits: found shape (5, 2)"),
        ((*modes, "--apply"), "--apply: found it with --modes"),
    ]:
        assert words in plant.calibrate("interaction", *flags, status=2)
    assert not plant.departures().any()


@pytest.mark.parametrize(
    "flags",
    [
        "interaction --pattern sine",
        "interaction --modes m.fits --pattern hadamard",
        "interaction --mirror dm --modes m.fits",
        "interaction --amplitude -1",
        "interaction --amplitude nan",
        "interaction --repeats 0",
        "interaction --frames 0",
        "interaction --delay 0.5",
        "delay --longest 1000",
        "delay --steps 1",
    ],
)
def test_bad_flags_are_refused_without_a_daemon(folder, flags):
    step, *flags = flags.split()
    assert flags[0] in refusal("calibrate", step, folder / "none.yaml", *flags)


def test_a_simulated_mirror_that_lags_two_and_a_half_frames(config):
    config.remove("reconstructor", "mirrors.dm.offset", "mirrors.dm.limits")
    config.update(
        {
            "start": "open",
            "rate_hz": 1000,
            "control.zmq": "ipc://control.sock",
            "sensors.wfs.frame.width": 48,
            "sensors.wfs.frame.height": 48,
            "sensors.wfs.frame.dtype": "float32",
            "sensors.wfs.subapertures": {"grid": [6, 6], "origin": [0, 0], "pitch": 8, "size": 8},
            "mirrors.dm.actuators": 21,
            "mirrors.dm.limits": {"min": -5, "max": 5, "step": 0.5},
        }
    )
    file, out = config.write(), config.folder / "measured.fits"
    succeeds("sim", file, "--calibrate")
    conditions = ["--seeing", "0", "--photons", "1e9", "--delay-frames", "2.5"]
    daemon = Daemon(file, config.folder / "run")
    with subprocess.Popen([PROGRAM, "sim", file, *conditions], stdout=subprocess.DEVNULL) as simulator:
        try:
            daemon.wait_ready()
            eventually(
                lambda: '"attached":true' in succeeds("ctl", file, "status", "--json"), "the simulator"
            )
            succeeds("calibrate", "delay", file, "--out", out)
            assert fits.getval(out, "DELAY") == pytest.approx(2.5, abs=0.1)
            succeeds("calibrate", "interaction", file, "--out", out, "--force")
        finally:
            try:
                daemon.close()
            finally:
                simulator.kill()
    assert_within_1_percent(fits.getdata(out), fits.getdata(config.folder / "loop.sim/interaction.fits"))
