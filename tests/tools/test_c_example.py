"""The drivers of examples/c, built on an installed libaortc and run by the commands of docs/drivers.md."""

import itertools
import os
import re
import shutil
import subprocess
from contextlib import ExitStack, closing, contextmanager

import numpy as np
import pytest
import yaml

from support.alarms import alarms_in
from support.config import Config
from support.library import require_library
from support.peers import Telemetry
from support.program import PATIENCE_S, PROGRAM, REPOSITORY, environment, eventually
from support.reference import Reference, assert_close

EXAMPLE = REPOSITORY / "examples/c"
PAGE = (REPOSITORY / "docs/drivers.md").read_text()
BUILD, *COMMANDS = [
    line.partition("#")[0].strip() for line in re.search(r"```sh\n(.*?)```", PAGE, re.DOTALL)[1].splitlines()
]
LOOP = yaml.safe_load((EXAMPLE / "loop.yaml").read_text())
CMAKE_BUILD = re.search(r"`(cmake -B [^`]*)`", PAGE)[1]
COUNTER = PROGRAM.parent / "tests" / "liballocation_counter.so"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    require_library()
    prefix = tmp_path_factory.mktemp("prefix")
    subprocess.run(
        ["cmake", "--install", PROGRAM.parent, "--prefix", prefix], check=True, capture_output=True
    )
    return prefix


@pytest.fixture
def env(prefix):
    (package,) = prefix.rglob("aortc.pc")
    paths = {"PATH": f"{prefix}/bin:{os.environ['PATH']}", "PKG_CONFIG_PATH": str(package.parent)}
    return environment(paths | {"CMAKE_PREFIX_PATH": str(prefix), "CFLAGS": "-Werror"})


def run(command, folder, env):
    subprocess.run(command, shell=True, cwd=folder, env=env, check=True, timeout=PATIENCE_S)


@contextmanager
def started(command, name, folder, env):
    """The output goes to NAME.out and NAME.err."""
    with (folder / f"{name}.out").open("w") as out, (folder / f"{name}.err").open("w") as err:
        process = subprocess.Popen(command.split(), cwd=folder, env=env, stdout=out, stderr=err)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
        print((folder / f"{name}.err").read_text())  # pytest shows it if the test failed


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


def allocations(folder):
    return np.fromfile(folder / "counts", np.uint64).sum()


@pytest.mark.parametrize(("route", "transport"), [("make", "zmq"), ("cmake", "shm")])
def test_the_commands_of_the_page_close_the_loop(folder, env, route, transport):
    shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.sock*", "build"))
    run("rm -f camera mirror", folder, env)
    if route == "make":
        run(BUILD, folder, env)
    else:
        run(f"{CMAKE_BUILD} && mv build/camera build/mirror .", folder, env | {"PKG_CONFIG_PATH": ""})
    if transport == "shm":
        text = (folder / "loop.yaml").read_text()
        (folder / "loop.yaml").write_text(re.sub(r'zmq: "ipc://(wfs|dm).sock"', r"shm: \1", text))
    env = env | {"MILK_SHM_DIR": str(folder)}

    # The counter watches a thread of this name, which a process takes from its file.
    (folder / "counts").write_bytes(bytes(16))
    counted = env | {"LD_PRELOAD": str(COUNTER), "AORTC_ALLOCATIONS": str(folder / "counts")}
    for driver in "camera", "mirror":
        (folder / f"{driver}.link").mkdir()
        (folder / f"{driver}.link/aortc-loop").symlink_to(folder / driver)

    expected = expected_commands(folder, 100)
    assert f"`{expected[-1][0]:.3f} {expected[-1][1]:.3f}`" in PAGE
    with ExitStack() as running:
        processes = {}
        for command in COMMANDS:
            name = command.split()[0].removeprefix("./")
            if name != "aortc":
                running.enter_context(started(f"{name}.link/aortc-loop", name, folder, counted))
            elif command.endswith("&"):
                processes[name] = running.enter_context(started(command[:-1], name, folder, env))
            else:
                shapes_up_to([0, 0], folder)
                run(command, folder, env)
        taken = shapes_up_to(expected[-1], folder, tolerance=1e-5)
        # The open loop repeats its command, and so does one that holds for a starved camera.
        moves = [after for before, after in itertools.pairwise(taken) if (after != before).any()]
        assert_close(np.array(moves[:30]), expected[:30])
        at_the_start = allocations(folder)

        with closing(Telemetry(Config(folder))) as telemetry:
            status = telemetry.status()
            assert (status["frames"]["rejected"], status["camera_restarts"]) == (0, 0)
            assert telemetry.until("age")["total"]["bins"], "the frames have no usable time stamps"
            status = telemetry.counted(status["frames"]["processed"] + 120)  # more than a frozen camera gets
            assert (status["state"], status["mirrors"]["dm"]["reports"]) == ("closed", transport == "zmq")
            assert transport == "shm" or telemetry.until("applied")["total"]["count"] >= 30
        assert allocations(folder) == at_the_start > 0
        alarms = alarms_in((folder / "aortc.err").read_text())
        assert [alarm for alarm in alarms if "no such stream" not in alarm] == []

        processes["aortc"].terminate()
        assert processes["aortc"].wait(PATIENCE_S) == 0
        shapes_up_to([0, 0], folder)
    for quiet in "mirror.err", "camera.err", "camera.out":
        assert (folder / quiet).read_text() == ""


def test_the_library_exports_the_functions_of_its_header_alone_and_needs_no_cuda(prefix):
    (library,) = prefix.rglob("libaortc.so")
    symbols = subprocess.check_output(
        ["nm", "-D", "--defined-only", "--format=just-symbols", library], text=True
    )
    declared = re.findall(r"^\w.* (aortc_\w+)\(", (prefix / "include/aortc.h").read_text(), re.MULTILINE)
    assert sorted(symbols.split()) == sorted(declared)
    assert b"cuda" not in subprocess.check_output(["ldd", library]).lower()
    assert b"cudaMalloc" not in library.read_bytes()
