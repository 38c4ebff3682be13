"""The rule for replacing files, in each command that writes one."""

import subprocess

import numpy as np
import pytest
from astropy.io import fits

from support.config import ACTUATORS, HEIGHT, SLOPES, WIDTH, random_frames
from support.control import controlled_rig
from support.examples import Example
from support.patterns import lattice, spot_frame
from support.program import PROGRAM, aortc, eventually, refusal, succeeds

rig = pytest.fixture(controlled_rig, name="rig")

DARK_FILE = "sensors.wfs.dark.fits"
MATRIX_FILE = "reconstructor.matrix.fits"
INTERACTION = np.random.default_rng(1).normal(size=(SLOPES, ACTUATORS))


@pytest.fixture(autouse=True)
def in_folder(folder, config, monkeypatch):
    monkeypatch.chdir(folder)
    config["sensors.wfs.dark"] = np.full((HEIGHT, WIDTH), 7.0)
    fits.writeto("frames.fits", random_frames(2))
    fits.writeto("spots.fits", spot_frame((56, 64), lattice(6, 0, 32.5 + 26.5j, (1, 22)), 1))
    fits.writeto("interaction.fits", INTERACTION)


def contents(folder):
    """Without the files that a running daemon writes."""
    files = [path for path in folder.iterdir() if path.is_file() and path.suffix not in {".log", ".command"}]
    return {path.name: path.read_bytes() for path in files}


def take_dark(rig, level, *arguments):
    command = [PROGRAM, "calibrate", "dark", "loop.yaml", "--frames", "2", *arguments]
    frame = np.full((HEIGHT, WIDTH), level, np.uint16)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        eventually(lambda: rig.step(frame) and run.poll() is not None, "the dark")
        assert run.returncode == 0
        return run.communicate()[1]


# No daemon runs and no frame comes, so a refusal with status 2 came before any work.
@pytest.mark.parametrize(
    "command",
    [
        "calibrate dark loop.yaml --out",
        "calibrate reference loop.yaml --out",
        "calibrate delay loop.yaml --out",
        "calibrate interaction loop.yaml --out",
        "calibrate matrix loop.yaml --interaction interaction.fits --out",
        "calibrate transfer loop.yaml --out",
        "calibrate gains loop.yaml --out",
        "ctl loop.yaml get sensors.wfs.dark --out",
        "process loop.yaml frames.fits --slopes",
        "process loop.yaml frames.fits --commands",
        "tune loop.yaml --out",
        "qualify loop.yaml --out",
    ],
)
def test_no_command_replaces_what_is_not_its_own(config, folder, command):
    succeeds("keygen", "secret")
    config.update({"control.zmq": "ipc://control.sock", "control.curve.key": "secret.key"})
    config.write()
    (folder / "link.fits").symlink_to(MATRIX_FILE)
    (folder / "notes.txt").write_text("mine")
    before = contents(folder)
    flag = "--replace" if command.startswith(("tune", "qualify")) else "--force"
    for file, said in [
        (DARK_FILE, "names as sensors.wfs.dark"),
        ("link.fits", "names as reconstructor.matrix"),
        ("secret.key", "names as control.curve.key"),
        ("notes.txt", flag),
        ("spots.fits", flag),
    ]:
        assert said in refusal(*command.split(), file)
    assert "found an input" in refusal(*command.split(), "loop.yaml", flag)
    assert contents(folder) == before


@pytest.mark.parametrize("command", ["tune", "qualify"])
def test_leave_to_run_beside_a_loop_and_leave_to_replace_a_file_are_separate(rig, folder, command):
    rig.start()
    (folder / "notes.txt").write_text("mine")
    run = (command, "loop.yaml", "--seconds", "1", "--out")
    for file in "notes.txt", DARK_FILE:
        assert "--replace" in refusal(*run, file, "--force")
    assert "found a running loop" in refusal(*run, "notes.txt", "--replace", status=1)
    assert (folder / "notes.txt").read_text() == "mine"


def test_a_step_without_config_keeps_what_a_running_loop_names(rig, folder):
    command = ("calibrate", "matrix", "--interaction", "interaction.fits", "--actuator-axis", "last")
    succeeds(*command)
    (folder / "link.fits").symlink_to("control.fits")
    rig.start()
    succeeds(*command)
    rig.config["reconstructor.matrix"] = "link.fits"
    rig.config.write()
    rig.control.do("reload")
    for _ in range(2):
        assert "a running loop" in refusal(*command)
        succeeds(*command, "--force")
    rig.daemon.stop()
    succeeds(*command)


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("process loop.yaml frames.fits --slopes out.fits", "out.fits"),
        ("calibrate matrix loop.yaml --interaction interaction.fits", "control.fits"),
        ("calibrate matrix loop.yaml --interaction interaction.fits", "control-singular-values.fits"),
        ("calibrate geometry --frame spots.fits", "boxes.csv"),
        ("calibrate geometry --frame spots.fits", "boxes.png"),
    ],
)
def test_its_own_output_is_replaced_and_another_only_by_force(config, folder, command, file):
    config.write()
    (folder / file).write_text("mine")
    before = contents(folder)
    assert file in refusal(*command.split())
    assert contents(folder) == before
    succeeds(*command.split(), "--force")
    assert (folder / file).read_bytes() != b"mine"
    succeeds(*command.split())


def test_output_that_the_configuration_now_names_is_kept(config):
    command = ("calibrate", "matrix", config.write(), "--interaction", "interaction.fits")
    succeeds(*command)
    config["reconstructor.matrix"] = "control.fits"
    config.write()
    assert "names as reconstructor.matrix" in refusal(*command)


@pytest.mark.parametrize("name", ["~/slopes.fits", "slopes.fits[0]"])
def test_a_file_is_known_under_any_spelling(config, folder, name):
    process = ("process", config.write(), "frames.fits", "--slopes", "slopes.fits")
    succeeds(*process)
    config["sensors.wfs.reference"] = name
    config.write()
    said = refusal(*process, "--set", "sensors.wfs.reference=0", env={"HOME": str(folder)})
    assert "names as sensors.wfs.reference" in said


def test_the_output_of_another_command_is_kept(config):
    succeeds("calibrate", "matrix", config.write(), "--interaction", "interaction.fits")
    assert "--force" in refusal("process", "loop.yaml", "frames.fits", "--slopes", "control.fits")
    assert "--force" in refusal("calibrate", "dark", "loop.yaml", "--out", "control.fits")


def test_an_edited_table_is_kept(folder):
    command = ("calibrate", "geometry", "--frame", "spots.fits")
    succeeds(*command)
    lines = (folder / "boxes.csv").read_text().splitlines(keepends=True)
    del lines[-2]
    (folder / "boxes.csv").write_text("".join(lines))
    assert "boxes.csv" in refusal(*command)


def test_get_replaces_its_own_file_until_the_daemon_is_configured_with_it(rig):
    rig.start()
    get = ("get", "sensors.wfs.dark", "--out", "got.fits")
    for daemon in ("loop.yaml", "ipc://control.sock"):
        succeeds("ctl", daemon, *get)
    rig.config["sensors.wfs.dark"] = "got.fits"
    rig.config.write()
    rig.control.do("reload")
    for daemon in ("loop.yaml", "ipc://control.sock"):
        assert "names as sensors.wfs.dark" in refusal("ctl", daemon, *get)
        succeeds("ctl", daemon, *get, "--force")


def test_apply_replaces_the_file_of_its_own_key_and_keeps_each_old_one(rig):
    rig.config["start"] = "open"
    rig.start()
    assert "names as reconstructor.matrix" in refusal(
        "calibrate", "dark", "loop.yaml", "--apply", "--out", MATRIX_FILE
    )
    assert "kept as sensors.wfs.dark.old-1.fits" in take_dark(rig, 20, "--apply", "--out", DARK_FILE)
    take_dark(rig, 30, "--apply", "--out", DARK_FILE)
    for name, level in {"dark": 30, "dark.old-1": 7, "dark.old-2": 20}.items():
        assert (fits.getdata(f"sensors.wfs.{name}.fits") == level).all()


def test_apply_does_not_replace_another_sensors_file(config):
    config.add("sensors.other", like="sensors.wfs")
    command = ("calibrate", "dark", config.write(), "--sensor", "other", "--apply")
    assert "names as sensors.wfs.dark" in refusal(*command, "--out", DARK_FILE)


def test_a_failed_step_leaves_no_copy(config, folder):
    config["control.zmq"] = "ipc://control.sock"
    command = ("calibrate", "dark", config.write(), "--timeout", "0.01", "--apply", "--out", DARK_FILE)
    before = contents(folder)
    assert "no daemon" in refusal(*command, status=1)
    assert contents(folder) == before


def test_a_result_that_the_daemon_refuses_does_not_stay_in_the_configuration(rig, folder):
    fits.writeto("basis.fits", np.eye(ACTUATORS)[:, :4])
    modal = ("calibrate", "matrix", "--interaction", "interaction.fits", "--basis", "basis.fits")
    modal += ("--actuator-axis", "last")
    succeeds(*modal)
    rig.config["reconstructor"] = {"matrix": "control.fits", "modes_to_commands": "control-basis.fits"}
    rig.config.update({"controller.gain": 0.25, "controller.leak": 0})
    rig.start()
    before = contents(folder)
    # A closed loop takes no new number of modes.
    result = aortc(*modal, "loop.yaml", "--modes", "3", "--apply")
    assert result.returncode == 1 and "is as it was" in result.stderr, result
    for name in "control.fits", "control-basis.fits":
        assert (folder / name).read_bytes() == before[name]
    assert fits.getdata("control.unapplied-1.fits").shape == (3, SLOPES)


@pytest.mark.parametrize("daemon", ["loop.yaml", "ipc://control.sock"])
def test_apply_leaves_a_configuration_with_a_gain_for_each_old_mode_able_to_start(rig, folder, daemon):
    fits.writeto("basis.fits", np.eye(ACTUATORS)[:, :4])
    modal = ("calibrate", "matrix", "--interaction", "interaction.fits", "--basis", "basis.fits")
    modal += ("--actuator-axis", "last")
    succeeds(*modal)
    rig.config["reconstructor"] = {"matrix": "control.fits", "modes_to_commands": "control-basis.fits"}
    rig.config.remove("reconstructor.matrix")
    rig.config.update({"controller.gain": [0.1, 0.2, 0.3, 0.4], "start": "open"})
    rig.start()
    # The second time, the running loop has one gain and only its file has four.
    for run, modes in enumerate([3, 2], 1):
        result = aortc(*modal, daemon, "--modes", str(modes), "--apply")
        assert result.returncode == 0 and "controller.gain" in result.stderr and " save " in result.stderr
        assert np.array_equal(
            rig.control.get("reconstructor.matrix"), fits.getdata(f"control.unsaved-{run}.fits")
        )
        succeeds("check", "loop.yaml")
    succeeds("check", succeeds("ctl", daemon, "save", "saved").strip())
    rig.control.do("reload", {"force": True})
    assert rig.control.get("reconstructor.matrix").shape == (4, SLOPES)


def test_apply_replaces_no_file_with_one_that_a_restart_would_misread(rig, folder):
    rig.config["start"] = "open"
    rig.config["sensors.wfs.flat"] = "flats.fits[FLAT]"
    fits.HDUList([fits.PrimaryHDU(), fits.ImageHDU(np.ones((HEIGHT, WIDTH)), name="FLAT")]).writeto(
        "flats.fits"
    )
    rig.config["sensors.wfs.dark"] = "darks.fits[FLAT]"
    (folder / "darks.fits").write_bytes((folder / "flats.fits").read_bytes())
    fits.writeto("basis.fits", np.eye(ACTUATORS)[::-1])
    rig.start()
    before = contents(folder)
    modal = ("matrix", "loop.yaml", "--interaction", "interaction.fits", "--basis", "basis.fits")
    assert "names as reconstructor.matrix" in refusal("calibrate", *modal, "--apply", "--out", MATRIX_FILE)
    assert "names as sensors.wfs.dark" in refusal(
        "calibrate", "dark", "loop.yaml", "--apply", "--out", "darks.fits"
    )
    assert "in brackets" in refusal(
        "ctl", "loop.yaml", "get", "sensors.wfs.dark", "--out", "flats.fits[FLAT]"
    )
    assert contents(folder) == before


def test_sim_keeps_the_matrices_that_its_configuration_names(folder):
    example = Example("brightest", folder)
    example.calibrate()
    assert "the configuration names" in refusal("sim", example.file, "--calibrate")
