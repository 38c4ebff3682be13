"""`aortc init`, by flags and on a terminal."""

import shlex
import subprocess

import numpy as np
import pytest
import yaml
from astropy.io import fits

from support.gige_camera import require_aravis
from support.program import PATIENCE_S, PROGRAM, refusal, succeeds
from support.screen import on_terminal

CAMERA = ("--width", "48", "--height", "32", "--rate", "500")
MIRROR = ("--actuators", "4", "--min", "-1", "--max", "2", "--step", "0.25")


def initialised(file, *flags):
    succeeds("init", file, *CAMERA, *MIRROR, *flags)
    succeeds("check", file)
    return yaml.safe_load(file.read_text())


def test_a_bench_has_the_answers_and_sockets_of_its_own_beside_the_file(folder):
    tree = initialised(folder / "my: bench.yaml", "--sensor", "pyramid")
    (sensor,), (mirror,) = tree["sensors"], tree["mirrors"]
    assert (sensor["type"], sensor["frame"]) == ("pyramid", {"width": 48, "height": 32, "dtype": "uint16"})
    assert (tree["rate_hz"], mirror["limits"]) == (500, {"min": -1, "max": 2, "step": 0.25})
    assert (tree["start"], tree["control"]) == ("open", {"zmq": "ipc://my__bench-control.sock"})


def test_the_service_binds_under_run_and_gets_readable_copies_of_the_arrays(folder):
    np.save(flat := folder / "flat.npy", [0.0, 0.5, 1, 1.5])
    np.save(places := folder / "places.npy", [[1, 2], [4, 3]])
    (etc := folder / "etc").mkdir()
    flags = ("--service", "null", "--flat", flat, "--map", places, "--neighbour", "2")
    subprocess.run([PROGRAM, "init", etc / "null.yaml", *CAMERA, *MIRROR, *flags], umask=0o077, check=True)
    flat.unlink()
    places.unlink()
    succeeds("check", etc / "null.yaml")
    tree = yaml.safe_load((etc / "null.yaml").read_text())
    assert tree["name"] == "null"
    assert tree["sensors"][0]["source"] == {"zmq": "ipc:///run/aortc/null/wfs.sock", "bind": True}
    assert fits.getdata(etc / tree["mirrors"][0]["offset"]).tolist() == [0, 0.5, 1, 1.5]
    assert [file.stat().st_mode & 0o777 for file in etc.iterdir()] == [0o644] * 3


def test_answers_stay_text(folder):
    require_aravis()
    text = "it's: {a, b} # *c"
    np.save(folder / f"{text}.npy", np.ones(4))
    tree = initialised(
        folder / "bench.yaml",
        *(
            "--camera",
            "genicam",
            "--camera-address",
            text,
            "--feature",
            f"Mode={text}",
            "--feature",
            "Gain=6",
        ),
        *("--mirror", "shm", "--mirror-stream", "007", "--flat", folder / f"{text}.npy"),
    )
    assert tree["sensors"][0]["source"] == {"genicam": text, "features": {"Mode": text, "Gain": 6}}
    assert (tree["mirrors"][0]["sink"]["shm"], tree["mirrors"][0]["offset"]) == ("007", f"./{text}.npy")


def test_without_a_terminal_it_names_the_missing_flags_and_guesses_no_limit(folder):
    command = [PROGRAM, "init", *CAMERA, "--camera", "shm", "--actuators", "4"]
    result = subprocess.run(command, input="1\n" * 20, cwd=folder, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "")
    assert "--camera-stream, --min, --max, --step" in result.stderr
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize(
    "flags",
    [
        ("--flat", "3"),
        ("--flat", "2"),
        ("--flat", "absent.fits"),
        ("--neighbour", "1"),
        ("--dtype", "uint16}\nstart: closed"),
        ("--camera", "usb"),
        ("--camera-stream", "unused"),
        ("--service", "../passwd"),
    ],
)
def test_a_bad_answer_is_refused_by_its_flag_and_leaves_nothing(folder, flags):
    assert flags[0] in refusal("init", folder / "bench.yaml", *CAMERA, *MIRROR, *flags)
    assert list(folder.iterdir()) == []


def test_a_mirror_whose_commands_have_one_sign_needs_a_flat_shape_between_its_limits(folder):
    flags = (folder / "bench.yaml", *CAMERA, "--actuators", "4", "--min", "0", "--max", "200", "--step", "5")
    assert "expected the flags --flat" in refusal("init", *flags)
    np.save(zeros := folder / "zeros.npy", np.zeros(4))
    assert "--flat: mirrors.dm.offset: found the flat shape at a limit" in refusal(
        "init", *flags, "--flat", zeros
    )
    assert list(folder.iterdir()) == [zeros]
    succeeds("init", *flags, "--flat", "100")


def test_the_next_commands_can_be_pasted_into_a_shell(folder):
    printed = succeeds("init", file := folder / "it's a $loop.yaml", *CAMERA, *MIRROR)
    assert shlex.split(printed.splitlines()[1]) == ["aortc", "check", str(file)]


def test_only_its_own_unedited_file_is_replaced(folder):
    initialised(file := folder / "bench.yaml")
    assert initialised(file, "--dtype", "uint8")["sensors"][0]["frame"]["dtype"] == "uint8"
    file.write_text(edited := file.read_text().replace("max: 2", "max: 1"))
    assert "--force" in refusal("init", file, *CAMERA, *MIRROR)
    assert file.read_text() == edited
    assert initialised(file, "--force")["mirrors"][0]["limits"]["max"] == 2


def test_a_terminal_is_asked_for_what_the_flags_leave_open_and_again_after_a_bad_answer(folder):
    with on_terminal([PROGRAM, "init", *CAMERA], interactive=True, cwd=folder) as terminal:
        for question, answer in [
            ("sensor", ""),
            ("frames arrive", "shm"),
            ("camera's ImageStreamIO stream", "cam"),
            ("type of a pixel", ""),
            ("mirror's driver", ""),
            ("number of actuators", "4"),
            ("lowest safe", ""),
            ("lowest safe", "-1"),
            ("highest safe", "2"),
            ("largest safe change", "0.25"),
            ("flat", ""),
            ("where the actuators lie", ""),
        ]:
            terminal.answer(question, answer)
        assert terminal.process.wait(PATIENCE_S) == 0
    asked = (folder / "bench.yaml").read_text()
    initialised(folder / "bench.yaml", "--camera", "shm", "--camera-stream", "cam")
    assert asked == (folder / "bench.yaml").read_text()
