"""`aortc demo` and `aortc sim`, as a user runs them."""

import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
import urllib.request
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
import zmq
from astropy.io import fits

from support.alarms import FRAMES_FOR_CHECKS, alarms_in
from support.config import HEIGHT, WIDTH
from support.messages import decode
from support.peers import Peer
from support.program import PATIENCE_S, PROGRAM, Daemon, aortc, environment, eventually, refusal, succeeds
from support.rig import free_tcp_endpoint

# A small outer scale makes the screen quick to build.
QUICK = ("--outer-scale", "8")
BRIEF = ("--seconds", "0", *QUICK)


def strehl(output, label):
    return float(re.search(rf"^Strehl {label} +([\d.]+)", output, re.MULTILINE)[1])


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@contextmanager
def started(folder, *arguments, env=None):
    """Yields the process, and a function that waits for some text in its output and returns all of it."""
    log = folder / "output.log"
    with log.open("w") as output:
        process = subprocess.Popen([PROGRAM, *arguments], stdout=output, stderr=output, env=environment(env))

    def printed(text):
        eventually(lambda: process.poll() is not None or text in log.read_text(), text)
        assert text in log.read_text()
        return log.read_text()

    try:
        yield process, printed
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def first_run():
    with tempfile.TemporaryDirectory(prefix="aortc-", dir="/tmp") as name:
        out = Path(name) / "out"
        yield out, succeeds("demo", "--out", out, "--seconds", "0")


@pytest.fixture
def left(first_run, folder):
    """A copy of what the demo left, in a folder whose name needs quoting."""
    return shutil.copytree(first_run[0], folder / "it's [mine]")


def test_demo_improves_the_strehl_and_draws_every_frames_latency(first_run):
    _, output = first_run
    assert strehl(output, "open") < 0.1
    # Fitting alone leaves 0.3 (d / r0)^(5/3) square radians: a Strehl of 0.75 for d = 0.57 m, r0 = 0.60 m.
    assert 0.65 < strehl(output, "closed") < 0.85
    frames = int(re.search(r"^(\d+) frames", output, re.MULTILINE)[1])
    drawn = sum(int(count) for count in re.findall(r"(\d+) \| #", output))
    assert 200 <= frames <= drawn <= frames + 1


def test_demo_raises_no_alarm_and_leaves_no_state(folder):
    state = folder / "state"
    state.mkdir()
    env = {"TMPDIR": str(folder), "XDG_STATE_HOME": str(state), "STATE_DIRECTORY": str(state)}
    with started(folder, "demo", "--out", folder / "out", "--seconds", "600", env=env) as (demo, printed):
        printed("residual")
        (scratch,) = folder.glob("aortc-*")

        def status():
            return json.loads(succeeds("ctl", folder / "out/config.yaml", "status", "--json"))["result"]

        eventually(lambda: status()["frames"]["processed"] > FRAMES_FOR_CHECKS, "enough frames")
        assert (status()["state"], status()["mirrors"]["dm"]["reports"]) == ("closed", True)
        assert alarms_in((scratch / "daemon.log").read_text()) == []
        demo.send_signal(signal.SIGINT)
        assert demo.wait(PATIENCE_S) == 0
    assert list(state.iterdir()) == []


def test_a_watched_demo_serves_its_dashboard_on_a_free_port_and_gains_by_adapt(folder):
    with socket.socket() as default_port:
        with suppress(OSError):  # another demo has it
            default_port.bind(("127.0.0.1", 9640))
            default_port.listen()
        with started(folder, "demo", "--out", folder / "out", "--watch", *QUICK) as (demo, printed):
            if "no dashboard" not in (output := printed("Ctrl-C ends the demo")):
                url = re.search(r"http://127\.0\.0\.1:\d+/", output)[0]
                assert "aortc" in urllib.request.urlopen(url, timeout=PATIENCE_S).read().decode()
            printed("adapt is measuring")
            printed("with adapt")
            eventually(lambda: printed("").count("with adapt") > 2, "some seconds under adapt")
            demo.send_signal(signal.SIGINT)
            assert demo.wait(PATIENCE_S) == 0
            alone, adapted = re.search(r"ratio of ([\d.]+), and adapt ([\d.]+)", printed("")).groups()
    assert float(adapted) > float(alone) + 0.03
    assert not any(str(folder) in line for line in command_lines())


def test_a_daemon_on_the_demos_files_is_left_alone(left, folder):
    config = left / "config.yaml"
    with closing(Daemon(config, folder / "run")) as daemon:
        daemon.wait_ready()
        inode = config.stat().st_ino
        assert "in use by a running daemon" in refusal("demo", "--out", left, "--force")
        status = json.loads(succeeds("ctl", config, "status", "--json"))["result"]
    assert (status["frames"]["processed"], config.stat().st_ino) == (0, inode)


def test_the_matrices_left_are_what_numpy_makes(first_run):
    out, _ = first_run
    assert "312" in succeeds("check", out / "config.yaml")
    interaction = fits.getdata(out / "interaction.fits").astype(float)
    np.testing.assert_allclose(
        fits.getdata(out / "control.fits"), np.linalg.pinv(interaction, 0.05), atol=1e-5
    )
    basis, modal = (fits.getdata(out / name).astype(float) for name in ("basis.fits", "modal-control.fits"))
    np.testing.assert_allclose(basis @ modal, np.linalg.pinv(interaction, 0.05), atol=1e-5)
    # A micron on the middle actuator, seen by a lenslet with a corner on it, at half an arcsecond a pixel.
    pitch = 7 / (np.sqrt(177 / np.pi) - 0.75)  # in lenslets
    edge = 0.2 ** ((np.linspace(0, 1, 1001) / pitch) ** 2)
    pixels = edge.mean() * (1 - edge[-1]) / (8 / 14) * 0.206265 / 0.5
    assert interaction[:, 88].max() == pytest.approx(pixels, rel=0.06)


@pytest.mark.parametrize(
    ("source", "sink", "label"),
    [
        ({}, {}, "closed"),
        ({"bind": "true", "pattern": "pull"}, {"bind": "false", "pattern": "push"}, "closed"),
        ({"header": "false", "bind": "true", "zmq": "tcp"}, {"zmq": "tcp"}, "closed"),
        ({"pattern": "pull"}, {"header": "false", "bind": "false"}, "actual"),
    ],
)
def test_run_and_sim_close_the_loop_on_the_files_left(left, folder, source, sink, label):
    config = left / "config.yaml"
    text = config.read_text() + f"state_dir: {folder}\n"
    for name, link in (("wfs", source), ("dm", sink)):
        address = free_tcp_endpoint() if "zmq" in link else f"ipc://{name}.sock"
        keys = "".join(f", {key}: {value}" for key, value in link.items() if key != "zmq")
        text = text.replace(f'"ipc://{name}.sock"', f'"{address}"{keys}')
    config.write_text(text)
    with closing(Daemon(config, folder / "run")) as daemon:
        daemon.wait_ready()
        output = succeeds("sim", config, "--frames", "150", *QUICK)
    assert "150 frames" in output
    assert strehl(output, "open") < 0.3
    assert strehl(output, label) > 0.65


def test_a_second_run_replaces_its_own_files_and_suggests_commands_that_work(left):
    (left / "notes.txt").write_text("mine")
    output = succeeds("demo", "--out", left, "--set", "mirrors.dm.actuators=69", *BRIEF)
    assert fits.getdata(left / "control.fits").shape == (69, 312)
    assert (left / "notes.txt").read_text() == "mine"
    _, _, *arguments = shlex.split(next(line for line in output.splitlines() if " run " in line))
    succeeds("check", *arguments)


@pytest.mark.parametrize("name", ["config.yaml", "control.fits", ".aortc-demo"])
def test_an_edited_file_is_never_replaced(left, name):
    (left / name).write_bytes(b"#" + (left / name).read_bytes())
    before = contents(left)
    assert name in refusal("demo", "--out", left)
    assert contents(left) == before


def test_force_replaces_an_edited_file_and_each_suggestion_has_only_its_own_keys(left):
    (left / "config.yaml").write_text("mine")
    output = succeeds("demo", "--out", left, "--force", "--set", "controller.gain=0.4", *BRIEF)
    assert [line.split()[1] for line in output.splitlines() if "--set" in line] == ["run"]


def test_what_is_not_the_demos_is_never_replaced(folder):
    (folder / "dark.fits").symlink_to("absent")
    assert "dark.fits" in refusal("demo", "--out", folder)
    (folder / "file").touch()
    assert "expected a folder" in refusal("demo", "--out", folder / "file")
    assert sorted(os.listdir(folder)) == ["dark.fits", "file"]


def test_long_paths_leave_a_configuration_that_works(folder):
    out = folder / ("long" * 30)
    out.mkdir()
    succeeds("demo", "--out", out, *BRIEF, env={"TMPDIR": str(out)})
    succeeds("check", out / "config.yaml")


@pytest.mark.parametrize("setting", ["start=open", "controller.gain=-0.5"])
def test_demo_fails_when_the_loop_does_not_help(folder, setting):
    result = aortc("demo", "--out", folder, "--set", setting, *BRIEF)
    assert (result.returncode, "did not improve" in result.stderr) == (1, True), result


@pytest.mark.parametrize(
    ("flag", "value", "named"),
    [
        ("--seeing", "nan", "--seeing"),
        ("--photons", "-1", "--photons"),
        ("--seconds", "-1", "--seconds"),
        ("--set", "controller.gian=1", "gain"),
        ("--engine", "abacus", "engine"),
    ],
)
def test_bad_arguments_leave_nothing(folder, flag, value, named):
    assert named in refusal("demo", "--out", folder / "out", flag, value, env={"TMPDIR": str(folder)})
    assert os.listdir(folder) == []


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_the_daemon_never_outlives_the_demo(folder, how):
    arguments = ("demo", "--out", folder / "out", "--seconds", "600", *QUICK)
    with started(folder, *arguments, env={"TMPDIR": str(folder)}) as (demo, printed):
        printed("residual")
        (sink,) = folder.glob("aortc-*/dm.sock")  # the daemon removes it as it ends
        demo.send_signal(how)
        demo.wait(PATIENCE_S)
        if how == signal.SIGINT:
            assert not sink.parent.exists()
        eventually(lambda: not sink.exists(), "the daemon's end")
        eventually(lambda: not any(str(folder) in line for line in command_lines()), "its process's end")


def command_lines():
    for process in Path("/proc").glob("[0-9]*"):
        try:
            yield (process / "cmdline").read_text(errors="replace")
        except OSError:  # it has just ended
            continue


def test_sim_waits_for_a_daemon_and_keeps_its_endpoint(rig):
    config = rig.config.write()
    with started(rig.config.folder, "sim", config, *QUICK) as (sim, printed):
        printed("No daemon is there")
        assert "in use" in refusal("sim", config, *QUICK)
        rig.start_daemon()
        printed("residual")
        status = rig.add_telemetry().counted(10)
        assert status["frames"]["rejected"] == 0
        assert rig.telemetry.until("age")["total"]["count"] >= 10
        sim.send_signal(signal.SIGTERM)
        assert sim.wait(PATIENCE_S) == 0
        printed("Strehl open")


def test_sim_fails_if_no_daemon_comes_in_time(config):
    result = aortc("sim", config.write(), "--seconds", "0.1", *QUICK)
    assert (result.returncode, "no daemon" in result.stderr) == (1, True)


def test_sim_refuses_commands_for_another_mirror(rig):
    rig.start_daemon()
    other = ("--set", "reconstructor=null", "--set", "mirrors.dm.offset=0", "--set", "mirrors.dm.actuators=6")
    result = aortc("sim", rig.config.write(), *other, *QUICK)
    assert (result.returncode, "expected 6 float32" in result.stderr) == (2, True)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float64"])
def test_frames_have_the_configured_type_dark_and_boxes(config, dtype):
    dark = np.arange(HEIGHT * WIDTH).reshape(HEIGHT, WIDTH) % 17.0
    config.remove("mirrors", "reconstructor")
    config.update({"sensors.wfs.dark": dark, "sensors.wfs.frame.dtype": dtype})
    calm = ("--seeing", "0", "--read-noise", "0", "--photons", "400", *QUICK)
    with (
        started(config.folder, "sim", config.write(), *calm),
        closing(Peer(zmq.SUB, config.endpoint("sensors.wfs.source"), bind=False)) as reader,
    ):
        header, values = decode(reader.socket.recv())
    assert (values.dtype.name, header.width, header.height) == (dtype, WIDTH, HEIGHT)
    light = values.reshape(HEIGHT, WIDTH) - dark
    for y0, x0 in [(y0, x0) for y0 in (2, 8) for x0 in (1, 7, 13)]:
        box = light[y0 : y0 + 5, x0 : x0 + 5]
        assert (box.argmax(), box.sum()) == (12, pytest.approx(400, abs=100))
        box[:] = 0
    assert not light.any()
