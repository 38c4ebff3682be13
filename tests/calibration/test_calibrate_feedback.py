"""`aortc calibrate transfer` against a linear plant and theory in NumPy, and what it and `gains` refuse."""

import os
import re
import subprocess
import termios

import numpy as np
import pytest
from astropy.io import fits

from support.control import ControlledRig
from support.feedback import FREQUENCIES, PSEUDO_OPEN_LOOP, calibrated, margins, open_loop
from support.program import PROGRAM, environment, refusal
from support.turbulent_plant import ACTUATORS, BASIS, INTERACTION, MODES, RATE_HZ, TurbulentPlant

QUICK = ("--period", "128", "--frames", "1024")


@pytest.fixture
def plant(config):
    with ControlledRig(config) as rig:
        yield TurbulentPlant(rig)


def failure(result, status):
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (status, "", 1), result
    return result.stderr


def assert_curve(table, **law):
    expected = 1 / (1 + open_loop(table[:, 0] / RATE_HZ, **law))
    errors_db = table[:, 1] - 20 * np.log10(abs(expected))
    print("worst error in dB:", abs(errors_db).max())
    assert abs(errors_db).max() < 1
    assert abs(np.angle(np.exp(1j * np.radians(table[:, 2])) / expected, deg=True)).max() < 7
    if table.shape[1] > 4:
        np.testing.assert_allclose(table[:, 4], 20 * np.log10(abs(expected)), atol=0.1)


def is_disturbed(plant):
    return plant.rig.control.get("mirrors.dm.disturbance.sequence") is not None


def test_transfer_measures_the_rejection_of_a_mirror_that_lags(plant):
    plant.rig.config["controller.gain"] = [0.1, 0.2, 0.3, 0.1]
    plant.start()
    table, header, result = calibrated(plant, "transfer", "--mode", "2", "--frames", "4096")
    assert_curve(table)
    assert not table[table[:, 0] > 5, 6].any()
    assert table[0, 0] < 2 and table[-1, 0] > 490 and len(table) > 30
    assert header["DELAY"] == pytest.approx(2.5, abs=0.03)
    assert header["OPTGAIN"] == pytest.approx(1, abs=0.02)
    expected = margins(open_loop(FREQUENCIES))
    assert [header[key] for key in ("BANDWID", "GMARGIN", "PMARGIN")] == pytest.approx(expected, rel=0.02)
    assert [header[key] for key in ("TBANDWID", "TGMARGIN", "TPMARGIN")] == pytest.approx(expected, rel=0.01)
    assert f"bandwidth {header['BANDWID']:.1f} Hz (theory {header['TBANDWID']:.1f} Hz)" in result.stdout
    assert (header["STEP"], header["MODE"], header["LIMITED"]) == ("transfer", 2, 0)
    assert not is_disturbed(plant)


def test_transfer_draws_its_curve_on_a_terminal(plant, folder):
    plant.start()
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 72))
    command = [PROGRAM, "calibrate", "transfer", folder / "loop.yaml", *QUICK]
    with subprocess.Popen(command, stdout=theirs, cwd=folder, env=environment(None)) as process:
        plant.run_until(lambda: process.poll() is not None)
    os.write(theirs, b"END\n")
    with open(ours) as terminal, open(theirs):
        *rows, rule, labels, legend, summary = (line.rstrip() for line in iter(terminal.readline, "END\n"))
    print(*rows, rule, labels, legend, summary, sep="\n")
    assert summary.startswith("transfer.fits: bandwidth") and legend.split() == [
        ".",
        "theory",
        "#",
        "measured",
    ]
    assert len(rows) + 4 <= 24 and max(map(len, [*rows, rule, labels])) <= 72

    # The marks are read off the picture's own axes.
    ticks = [tick.start() for tick in re.finditer(r"\+", rule)][1:]
    log_hz = np.polyfit(ticks, np.log([float(label) for label in labels.split()[1:]]), 1)
    for mark, fewest in (("#", 15), (".", 25)):
        places = [
            (at, float(row.split()[0])) for row in rows for at, letter in enumerate(row) if letter == mark
        ]
        columns, decibels = np.transpose(places)
        expected = -20 * np.log10(abs(1 + open_loop(np.exp(np.polyval(log_hz, columns)) / RATE_HZ)))
        assert len(places) >= fewest and abs(decibels - expected).max() < 1.5


@pytest.mark.parametrize("delay_frames", [1, 3.25])
def test_transfer_needs_no_basis(plant, delay_frames):
    plant.drop_basis()
    plant.delay_frames = delay_frames
    plant.rig.config["mirrors.dm.offset"] = [1, -2, 0, 3, 0.5, 0]
    plant.start()
    table, header, _ = calibrated(plant, "transfer", *QUICK)
    assert_curve(table, delay_frames=delay_frames)
    gain_db = margins(open_loop(FREQUENCIES, delay_frames=delay_frames))[1]
    assert [header["GMARGIN"], header["TGMARGIN"]] == pytest.approx([gain_db] * 2, abs=0.4)


def test_transfer_shows_that_a_shape_is_not_controlled(plant, folder):
    plant.drop_basis()
    plant.start()
    unseen = np.linalg.svd(plant.rig.config["reconstructor.matrix"] @ INTERACTION)[2][-1]
    fits.writeto(folder / "shape.fits", unseen)
    table, header, _ = calibrated(plant, "transfer", "--shape", "shape.fits", *QUICK)
    assert abs(table[:, 1]).max() < 0.1
    assert abs(header["OPTGAIN"]) < 0.02
    assert table[0, 4] < -10


LAWS = {
    "iir": (
        {"type": "iir", "gain": 0.5, "numerator": [0.8, -0.4], "denominator": [1, -0.95]},
        {"numerator": [0.4, -0.2], "denominator": [1, -0.95]},
    ),
    "state_space": (
        {"type": "state_space", "d": 0.3 * np.eye(MODES), "c": 0.27 * np.eye(MODES)}
        | {"a": 0.9 * np.eye(MODES), "b": np.eye(MODES)},
        {"denominator": [1, -0.9]},
    ),
    "pseudo_open_loop": (
        {"gain": 0.3, "leak": 0.01} | {k.removeprefix("controller."): v for k, v in PSEUDO_OPEN_LOOP.items()},
        {"denominator": [1, -0.69, -0.15, -0.15]},
    ),
}


@pytest.mark.parametrize("name", LAWS)
def test_transfer_follows_other_laws(plant, name):
    controller, law = LAWS[name]
    plant.rig.config.remove("controller")
    plant.rig.config.update({f"controller.{key}": value for key, value in controller.items()})
    plant.start()
    table, _, _ = calibrated(plant, "transfer", "--delay", "2.5", *QUICK)
    assert table.shape[1] == (4 if name == "state_space" else 7)
    assert_curve(table, **law)


def test_transfer_measures_a_weak_sensor_as_it_is(plant):
    plant.optical_gain = 0.5
    plant.start()
    table, header, _ = calibrated(plant, "transfer", *QUICK)
    assert_curve(table[:, :4], numerator=[0.15])
    assert header["OPTGAIN"] == pytest.approx(0.5, abs=0.02)
    assert header["GMARGIN"] - header["TGMARGIN"] == pytest.approx(6, abs=0.4)


def test_transfer_copes_with_lost_telemetry(plant):
    plant.start()
    with plant.lossy_telemetry(lambda frame: frame % 16 == 0 or frame % 701 < 60) as endpoint:
        table, header, _ = calibrated(plant, "transfer", "--telemetry", endpoint, *QUICK)
    assert header["MISSED"] > 100
    assert_curve(table)


def test_transfer_gives_error_bars_that_match_the_errors(plant):
    plant.noise_rms[:] = 0.1
    plant.start()
    table, _, result = calibrated(plant, "transfer", "--frames", "2048")
    measured = 10 ** (table[:, 1] / 20) * np.exp(1j * np.radians(table[:, 2]))
    errors = abs(measured - 1 / (1 + open_loop(table[:, 0] / RATE_HZ)))
    bars = abs(measured) * (10 ** (table[:, 3] / 20) - 1)
    assert 0.5 < np.sqrt(np.mean((errors / bars) ** 2)) < 2
    assert "uncertain by over 1 dB" in result.stderr


def test_transfer_takes_the_lowest_tones_from_the_sensor_under_turbulence(plant):
    plant.turbulence_rms[:] = 0.15
    plant.optical_gain = 0.7
    plant.start()
    table, _, _ = calibrated(plant, "transfer", "--frames", "4096", "--amplitude", "2")
    assert table[0, 6] == 1 and not table[table[:, 0] > 20, 6].any()
    assert_curve(table[:, :4], numerator=[0.21])


def test_transfer_keeps_clear_of_the_limits(plant):
    plant.rig.config["mirrors.dm.limits.step"] = 0.1
    plant.turbulence_rms[:] = plant.noise_rms[:] = 1e-4
    plant.start()
    assert "--amplitude: found 0.5, expected at most" in failure(
        plant.calibrate("transfer", "--amplitude", "0.5"), 2
    )
    table, header, _ = calibrated(plant, "transfer", *QUICK)
    assert_curve(table)
    steps = np.diff([command.values for command in plant.rig.mirror.history], axis=0)
    assert 0.03 < abs(steps).max() < 0.09
    assert header["LIMITED"] == 0


def test_transfer_counts_the_frames_that_the_neighbour_limit_held_back(plant):
    plant.rig.config.update({"mirrors.dm.map": np.ones((2, 3)), "mirrors.dm.limits.neighbour": 1})
    plant.noise_rms[:] = 1
    plant.start()
    _, header, result = calibrated(plant, "transfer", *QUICK)
    share = plant.rig.control.status()["neighbour_limited"] / len(plant.residuals)
    assert share > 0.1 and header["LIMITED"] / header["FRAMES"] == pytest.approx(share, rel=0.3)
    assert "limits acted" in result.stderr


def test_the_probe_ends_when_transfer_is_killed(plant):
    plant.turbulence_rms[:] = plant.noise_rms[:] = 0
    plant.start()
    with plant.launch("transfer", "--frames", "1000000") as process:
        plant.run_until(lambda: abs(plant.residuals[-1]).max() > 0.1)
        assert is_disturbed(plant)
        process.kill()
    plant.run_until(lambda: abs(np.array(plant.residuals[-20:])).max() < 1e-6)
    assert not is_disturbed(plant)


def test_transfer_stops_when_the_loop_opens_and_keeps_the_old_file(plant, folder):
    (folder / "transfer.fits").write_text("old")
    plant.start()
    with plant.launch("transfer", "--frames", "1000000", "--force") as process:
        plant.run_until(lambda: abs(plant.residuals[-1]).max() > 0.1)
        plant.rig.control.do("open")
        assert "went to state open" in failure(plant.finish(process), 1)
    assert (folder / "transfer.fits").read_text() == "old"
    assert not is_disturbed(plant)
    for step in ("transfer", "gains"):
        assert "expected closed" in refusal(
            "calibrate", step, folder / "loop.yaml", "--out", folder / "x", status=1
        )


def test_a_camera_that_counts_in_twos_is_reported(plant):
    plant.is_dropped = lambda frame: frame % 2 == 0
    plant.start()
    assert "count in ones" in failure(plant.calibrate("transfer", *QUICK), 1)


@pytest.mark.parametrize(
    ("step", "flag", "value"),
    [
        ("transfer", "--period", "100"),
        ("transfer", "--frames", "10"),
        ("transfer", "--amplitude", "-1"),
        ("transfer", "--delay", "0.5"),
        ("transfer", "--mode", "-2"),
        ("gains", "--delay", "17"),
        ("gains", "--frames", "0"),
        ("gains", "--gain-margin", "0"),
        ("gains", "--phase-margin", "nan"),
        ("gains", "--optical-gain", "-1"),
    ],
)
def test_bad_flags_are_refused_before_the_daemon_is_asked(config, step, flag, value):
    assert f"{flag}: found {value}, expected" in refusal("calibrate", step, config.write(), flag, value)


def test_what_does_not_suit_the_loop_is_refused(plant, folder):
    def refused(step, *flags):
        return refusal("calibrate", step, folder / "loop.yaml", "--out", folder / "out.fits", *flags)

    plant.rig.config["controller.gain"] = [0.3, 0, 0.3, 0.3]
    plant.start()
    fits.writeto(folder / "shape.fits", np.ones(ACTUATORS + 1))
    assert "found 4, expected 0 to 3" in refused("transfer", "--mode", "4")
    assert "found 0 at mode 1" in refused("transfer", "--mode", "1")
    assert "expected --mode" in refused("transfer", "--shape", folder / "shape.fits")
    iir = {"type": "iir", "leak": None, "numerator": [1], "denominator": [1, -0.9], "gain": 0.3}
    plant.rig.control.do("set", {f"controller.{key}": value for key, value in iir.items()})
    assert "found iir in the daemon, expected integrator" in refused("gains")

    plant.rig.control.do("open")
    zonal = BASIS @ plant.rig.config["reconstructor.matrix"]
    plant.rig.control.do("set", {"reconstructor.modes_to_commands": None, "reconstructor.matrix": zonal})
    plant.rig.control.do("close")
    assert "expected a basis" in refused("gains")
    assert "expected --shape" in refused("transfer", "--mode", "0")
    assert "found shape (7,), expected (6,)" in refused("transfer", "--shape", folder / "shape.fits")
    assert not (folder / "out.fits").exists()
