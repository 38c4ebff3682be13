"""The drivers of examples/c, built and run by the commands of docs/drivers.md."""

import itertools
import os
import re
import shutil
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager

import numpy as np
import pytest
import yaml
import zmq

from support.alarms import alarms_in
from support.command_socket import RUN, CommandSocket
from support.config import Config
from support.messages import encode
from support.peers import Peer, Telemetry
from support.program import PATIENCE_S, PROGRAM, REPOSITORY, environment, eventually
from support.reference import Reference, assert_close

EXAMPLE = REPOSITORY / "examples/c"
PAGE = (REPOSITORY / "docs/drivers.md").read_text()
BUILD, *COMMANDS = [
    line.partition("#")[0].strip() for line in re.search(r"```sh\n(.*?)```", PAGE, re.DOTALL)[1].splitlines()
]
LOOP = yaml.safe_load((EXAMPLE / "loop.yaml").read_text())
STEP = LOOP["mirrors"][0]["limits"]["step"]
ENV = environment({"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}", "CFLAGS": "-Werror"})


def run(command, folder):
    subprocess.run(command, shell=True, cwd=folder, env=ENV, check=True, timeout=PATIENCE_S)


@pytest.fixture
def built(folder):
    shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.sock*"))
    run("make clean", folder)
    run(BUILD, folder)
    return folder


@contextmanager
def started(command, folder):
    """The output of ./mirror goes to mirror.out and mirror.err, and so on."""
    name = folder / command.split()[0]
    with name.with_suffix(".out").open("w") as out, name.with_suffix(".err").open("w") as err:
        process = subprocess.Popen(f"exec {command}", shell=True, cwd=folder, env=ENV, stdout=out, stderr=err)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
        print(name.with_suffix(".err").read_text())  # pytest shows it if the test failed


def shapes(folder):
    """All that the mirror has taken so far."""
    lines = (folder / "mirror.out").read_text().split("\n")[:-1]
    return np.array([line.split() for line in lines], np.float32).reshape(-1, 2).astype(np.float64)


def shapes_up_to(target, folder, tolerance=0.0):
    def arrived():
        return any(np.abs(shape - np.float32(target)).max() <= tolerance for shape in shapes(folder)[-1:])

    eventually(arrived, f"the shape {target}")
    return shapes(folder)


def expected_commands(folder, count):
    (sensor,), (mirror,) = LOOP["sensors"], LOOP["mirrors"]
    config = Config(folder)
    config.remove("mirrors")
    config |= {f"sensors.wfs.{key}": sensor[key] for key in ("dark", "subapertures")}
    config |= {f"controller.{key}": value for key, value in LOOP["controller"].items()}
    config |= {f"mirrors.dm.limits.{key}": value for key, value in mirror["limits"].items()}
    config |= {"mirrors.dm.actuators": 2, "reconstructor.matrix": np.array(LOOP["reconstructor"]["matrix"])}
    frame = np.full((16, 24), 10)
    frame[3::8, 5::8] = 1000
    frame[3, 4] += 1  # the camera moves this between two boxes that the matrix weighs alike
    reference = Reference(config)
    return [reference.step(frame) for _ in range(count)]


def test_the_commands_of_the_page_close_the_loop(built):
    expected = expected_commands(built, 100)
    assert f"`{expected[-1][0]:.3f} {expected[-1][1]:.3f}`" in PAGE
    with ExitStack() as running:
        processes = {}
        for command in COMMANDS:
            if command.endswith("&"):
                processes[command.split()[0]] = running.enter_context(started(command[:-1], built))
            else:
                shapes_up_to([0, 0], built)
                run(command, built)
        taken = shapes_up_to(expected[-1], built, tolerance=1e-5)
        # The open loop repeats its command, and so does one that holds for a starved camera.
        moves = [after for before, after in itertools.pairwise(taken) if (after != before).any()]
        assert_close(np.array(moves[:30]), expected[:30])

        with closing(Telemetry(Config(built))) as telemetry:
            status = telemetry.status()
            assert (status["frames"]["rejected"], status["camera_restarts"]) == (0, 0)
            assert telemetry.until("age")["total"]["bins"], "the frames have no usable time stamps"
            status = telemetry.counted(200)  # twice as many as a frozen camera is allowed
            assert (status["state"], status["mirrors"]["dm"]["reports"]) == ("closed", True)
            assert telemetry.until("applied")["total"]["count"] >= 30
        assert alarms_in((built / "aortc.err").read_text()) == []

        processes["aortc"].terminate()
        assert processes["aortc"].wait(PATIENCE_S) == 0
        shapes_up_to([0, 0], built)
    assert (built / "mirror.err").read_text() == (built / "camera.err").read_text() == ""


@pytest.fixture
def send(built):
    """Stands in for the daemon, which cannot be made to send a gap or a bad command at will."""
    with closing(Peer(zmq.XPUB, f"ipc://{built}/dm.sock", bind=True)) as daemon, started("./mirror", built):
        next(daemon.incoming("the mirror's subscription"))
        yield daemon.socket.send


def command(values, **fields):
    return encode(np.array(values, np.float32), **({"run": 7, "sequence": 1} | fields))


@pytest.mark.parametrize("gap", [{"sequence": 50}, {"run": 8, "sequence": 2}], ids=["sequence", "run"])
def test_the_mirror_crosses_a_gap_in_steps_along_a_line(built, send, gap):
    start, target = np.array([0.0625, -0.03125]), np.array([-0.875, 0.4375])
    send(command(start))
    send(command(target, **gap))
    taken = shapes_up_to(target, built)
    line = start + np.arange(10)[:, None] * STEP * np.array([-1, 0.5])
    assert_close(taken, [*line, target])
    assert np.abs(np.diff(taken, axis=0)).max() <= STEP
    assert (built / "mirror.err").read_text() == "mirror: a gap in the commands\n"


def test_the_limit_covers_the_first_command_and_those_that_follow_it(built, send):
    for sequence, tip in enumerate([1, 0.95, 0.9]):
        send(command([tip, 0], sequence=sequence))
    taken = shapes_up_to([0.9, 0], built)
    assert np.abs(np.diff(taken, axis=0, prepend=0)).max() <= STEP
    assert (built / "mirror.err").read_text() == ""


def test_the_mirror_ignores_bad_commands(built, send):
    near = [0.03125, 0.03125]
    bad = [
        ("wrong size", b""),
        ("wrong size", command(near)[:-1]),
        ("wrong size", command(near) + bytes(4)),
        ("wrong magic", command(near, magic=b"AOR2")),
        ("wrong type", command(near, dtype=6)),
        ("wrong shape", command(near, width=1)),
        ("wrong shape", command(near, height=2)),
        ("not finite", command([0, np.nan])),
        ("not finite", command([-np.inf, 0])),
        ("beyond the stroke", command([0, -1.5])),
    ]
    for _, message in bad:
        send(message)
    send(command([0.0625, 0]))
    assert shapes_up_to([0.0625, 0], built).tolist() == [[0.0625, 0]]
    logged = (built / "mirror.err").read_text().splitlines()
    assert logged == [f"mirror: ignored a command: {flaw}" for flaw, _ in bad]


def test_the_mirror_reports_its_shape_and_each_command_and_tells_a_new_daemon_only_the_present(built):
    endpoint = f"ipc://{built}/dm.sock"
    with started("./mirror", built):
        with closing(CommandSocket(endpoint)) as daemon:
            header, shape = daemon.report()
            assert (header.run, header.sequence, shape.tolist()) == (0, 0, [0, 0])
            before_ns = time.time_ns()
            daemon.send([0.0625, 0], sequence=3)
            header, _ = daemon.report(lambda header: header.sequence != 0)
            assert (header.run, header.sequence, header.frame, header.rows) == (RUN, 3, 103, 0)
            assert before_ns <= header.time_ns <= time.time_ns()
            daemon.send([0.75, 0], sequence=4)
            daemon.report(lambda header: header.sequence == 4)
            assert daemon.shape().shape.tolist() == [0.75, 0]
        time.sleep(0.6)  # long enough for several reports to pile up, if they did
        with closing(CommandSocket(endpoint)) as daemon:
            began_s = time.monotonic()
            assert [daemon.report().shape.tolist() for _ in range(4)] == [[0.75, 0]] * 4
            assert time.monotonic() - began_s > 0.25
