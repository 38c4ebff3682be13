"""The drivers for makers' mirrors, in C and in Python, on stand-ins for the SDKs."""

import re
import shlex
import signal
import subprocess
import time
from contextlib import closing

import numpy as np
import pytest

from support.command_socket import CommandSocket
from support.config import ACTUATORS, random_frames
from support.library import require_library
from support.makers import PYTHON_DRIVER, SECTION, Installation, StandInMirror, run
from support.program import environment, eventually
from support.reference import Reference, assert_close
from support.streams import stream_rig

STEP = 1 / 32
ZERO = [0.0] * ACTUATORS
SHAPE = [0.5, 0.25, 0.375, 0.125, 0.4375]
PARK = [0.25, 0.375, 0.125, 0.1875, 0.3125]

rig = pytest.fixture(stream_rig, name="rig")
every_maker = pytest.mark.parametrize("maker", ["alpao", "bmc", "python"])


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    require_library()
    return Installation(tmp_path_factory.mktemp("makers"))


@pytest.fixture
def maker():
    """For what the drivers share."""
    return "bmc"


@pytest.fixture
def mirror(installation, maker, config):
    """Zero lies outside its limits."""
    limits = {"min": 0.0625, "max": 0.875, "step": STEP}
    config |= {f"mirrors.dm.limits.{key}": value for key, value in limits.items()}
    config |= {"mirrors.dm.offset": SHAPE, "mirrors.dm.park": PARK, "rate_hz": 1000, "safety.ramp_s": 0}
    config.write()
    with closing(StandInMirror(installation, maker, config.folder)) as mirror:
        yield mirror
        assert mirror.largest_move() <= STEP


@pytest.fixture
def daemon(config):
    with closing(CommandSocket(config.endpoint("mirrors.dm.sink"))) as daemon:
        yield daemon


def start_and_move(mirror, daemon):
    mirror.start()
    assert daemon.shape().shape.tolist() == ZERO
    daemon.send(SHAPE, sequence=1)
    while daemon.shape().shape.tolist() != SHAPE:
        pass


def kill(mirror):
    mirror.process.kill()
    mirror.wait(-signal.SIGKILL)


def stop(mirror, how=signal.SIGTERM):
    mirror.process.send_signal(how)
    errors = mirror.wait(0)
    assert (mirror.calls()[-1], mirror.shapes()[-1].tolist()) == ("close", ZERO)
    assert not mirror.mark.exists() and not mirror.record.exists()
    return errors


@pytest.mark.parametrize(("maker", "sink"), [("alpao", "zmq"), ("bmc", "shm"), ("python", "zmq")])
def test_a_loop_closes_and_either_side_restarts_without_a_jump(mirror, rig, sink):
    if sink == "shm":
        rig.use("mirrors.dm.sink", "dm")
    rig.config.write()
    mirror.start()
    eventually(lambda: "write" in mirror.calls(), "the driver")
    camera = rig.add_camera()
    rig.start_daemon()
    control = rig.add_control()
    camera.wait_subscribed()
    control.await_status(state="closed", settled=True)
    mirror.await_shape(SHAPE)
    reference = Reference(rig.config)
    for pixels in random_frames(5):
        camera.send(pixels)
        mirror.await_shape(reference.step(pixels))

    assert stop(mirror) == ""
    control.await_status(state="fault", cause="mirror_lost")
    mirror.start()
    mirror.await_shape(SHAPE)
    control.await_status(attached=True, settled=True)

    # This is the order of the units.
    rig.daemon.stop()
    mirror.await_shape(PARK)
    assert stop(mirror) == ""
    mirror.start()
    rig.start_daemon()
    mirror.await_shape(SHAPE)


@pytest.mark.parametrize(
    ("maker", "how", "ramp_s", "steps"),
    [
        ("alpao", signal.SIGINT, 0, 16),
        ("bmc", signal.SIGHUP, 0.064, 64),
        ("python", signal.SIGINT, 0.004, 16),
    ],
)
def test_a_signal_ramps_straight_to_zero_and_then_closes_the_sdk(mirror, daemon, config, how, ramp_s, steps):
    config["safety.ramp_s"] = ramp_s
    config.write()
    start_and_move(mirror, daemon)
    count, start_s = len(mirror.shapes()), time.monotonic()
    stop(mirror, how)
    assert time.monotonic() - start_s >= steps / 1000
    assert_close(mirror.shapes()[count : count + steps], np.outer(1 - np.arange(1, steps + 1) / steps, SHAPE))


def test_the_ramp_keeps_its_pace(mirror, daemon, config):
    config |= {"rate_hz": 100, "safety.ramp_s": 0.32}
    config.write()
    start_and_move(mirror, daemon)
    start_s = time.monotonic()
    stop(mirror)
    assert time.monotonic() - start_s >= 0.32


@pytest.mark.parametrize("maker", ["bmc", "python"])
def test_a_signal_does_not_interrupt_a_write(mirror, daemon, folder):
    start_and_move(mirror, daemon)
    (folder / "hold").touch()
    daemon.send(PARK, sequence=2)
    eventually(lambda: "held" in mirror.calls(), "the write")
    mirror.process.terminate()
    held = mirror.calls().count("held")
    eventually(lambda: mirror.calls().count("held") > held + 1 or mirror.process.poll(), "the write to go on")
    (folder / "hold").unlink()
    mirror.wait(0)


@every_maker
def test_a_failed_write_is_not_reported_and_leaves_the_mirror_as_it_is(mirror, daemon, folder):
    start_and_move(mirror, daemon)
    (folder / "fail-write").touch()
    daemon.send(np.add(SHAPE, STEP), sequence=2)
    assert "failed" in mirror.wait(1)
    assert (mirror.calls()[-1], mirror.shapes()[-1].tolist()) == ("write", SHAPE)
    (folder / "fail-write").unlink()
    assert f"'zero' or 'last' to {mirror.mark}" in mirror.refusal()

    mirror.mark.write_text("last\n")
    count = len(mirror.shapes())
    mirror.start()
    # The new driver has applied no command.
    assert daemon.report(lambda header: header.sequence == 0).shape.tolist() == SHAPE
    assert max(report.header.sequence for report in daemon.history) == 1
    assert mirror.shapes()[count:].tolist() == [SHAPE]
    stop(mirror)


def test_an_answer_serves_for_one_start(mirror, daemon):
    start_and_move(mirror, daemon)
    kill(mirror)
    mirror.mark.write_text("lats\n")
    mirror.refusal()
    mirror.mark.write_text("last\n")
    mirror.start()
    assert daemon.report(lambda header: header.sequence == 0).shape.tolist() == SHAPE
    kill(mirror)
    mirror.refusal()
    # A driver with another state folder knows of the mirror too.
    mirror.mark.unlink()
    mirror.refusal()


@pytest.mark.parametrize("loss", ["a reboot", "another size"])
def test_without_a_last_shape_that_fits_only_zero_is_an_answer(mirror, daemon, folder, loss):
    start_and_move(mirror, daemon)
    kill(mirror)
    if loss == "a reboot":
        mirror.record.unlink()
    else:
        mirror.record.write_bytes(np.float32([*SHAPE, 0.5]).tobytes())
    for answer in "", "last":
        mirror.mark.write_text(answer)
        assert "no shape that fits; say where it is by writing 'zero' to" in mirror.refusal()
    (folder / "calls").write_text("")  # the electronics were switched off
    mirror.mark.write_text("zero")
    mirror.start()
    assert daemon.report(lambda header: header.sequence == 0).shape.tolist() == ZERO
    stop(mirror)


def test_a_driver_that_was_killed_at_zero_needs_no_answer(mirror, daemon):
    mirror.start()
    daemon.shape()
    kill(mirror)
    mirror.start()
    eventually(lambda: mirror.calls().count("write") == 2 or mirror.process.poll(), "the new driver")
    stop(mirror)


def test_a_second_driver_is_refused(mirror, daemon):
    start_and_move(mirror, daemon)
    first = mirror.process
    assert "found another driver running" in mirror.refusal()
    assert mirror.mark.exists() and mirror.record.exists()
    mirror.process = first
    stop(mirror)


@pytest.mark.parametrize("maker", ["alpao", "python"])
def test_a_command_beyond_the_limits_is_logged_and_the_driver_goes_on(mirror, daemon):
    start_and_move(mirror, daemon)
    daemon.send([0.5, 1.5, 0.5, 0.5, 0.5], sequence=2)
    assert "found 1.5 at index 1" in mirror.process.stderr.readline()
    stop(mirror)
    assert mirror.shapes().max() == 0.5


@pytest.mark.parametrize(
    ("maker", "low", "high", "problem"),
    [
        ("alpao", -1.125, 1, "found -1.125 to 1 at actuator 0, expected within the SDK's -1 to 1"),
        ("alpao", -1, [1, 1, 1, 2, 1], "found -1 to 2 at actuator 3, expected within the SDK's -1 to 1"),
        ("bmc", -0.125, 1, "expected within the SDK's 0 to 1"),
        ("bmc", 0, 1.125, "expected within the SDK's 0 to 1"),
        ("python", -0.125, 1, "expected within the SDK's 0 to 1"),
    ],
)
def test_limits_beyond_the_range_are_refused(mirror, config, low, high, problem):
    config |= {"mirrors.dm.limits.min": low, "mirrors.dm.limits.max": high}
    config.write()
    assert problem in mirror.refusal()


@pytest.mark.parametrize(("maker", "low"), [("alpao", -1), ("bmc", 0)])
def test_the_whole_range_can_be_used(mirror, daemon, config, low):
    config |= {"mirrors.dm.limits.min": low, "mirrors.dm.limits.max": 1}
    config.write()
    mirror.start()
    daemon.shape()
    daemon.send([low, 1, 0, 1, low], sequence=1)
    mirror.await_shape([low, 1, 0, 1, low])
    stop(mirror)


@every_maker
def test_another_count_of_actuators_is_refused_unseen_by_the_daemon(mirror, rig):
    rig.config.remove("mirrors.dm.park")
    rig.config |= {"mirrors.dm.actuators": 4, "mirrors.dm.offset": 0.5}
    rig.use("mirrors.dm.sink", "dm")
    rig.config.write()
    mirror.start()
    assert "found 4 in the configuration, expected the SDK's 5" in mirror.wait(2)
    assert mirror.calls() == ["open", "configure"]
    assert not any(file.exists() for file in (rig.file("dm"), mirror.mark, mirror.record))


@pytest.mark.parametrize(
    ("maker", "call", "named"),
    [
        ("alpao", "open", "asdkInit: the stand-in failed"),
        ("alpao", "configure", "asdkInit: the stand-in failed"),
        ("bmc", "open", "BMCOpen: the stand-in failed"),
        ("bmc", "configure", "BMCLoadMap: the stand-in failed"),
        ("python", "open", "the mirror did not open"),
    ],
)
def test_an_sdk_that_fails_to_open_is_sent_nothing(mirror, folder, call, named):
    (folder / f"fail-{call}").touch()
    mirror.start()
    assert named in mirror.wait(1)
    assert len(mirror.shapes()) == 1 and not mirror.mark.exists()


@pytest.mark.parametrize(("maker", "named"), [("alpao", "asdkReset"), ("bmc", "BMCClearArray")])
def test_a_failed_reset_is_told_and_the_sdk_is_still_closed(mirror, daemon, folder, named):
    (folder / "fail-reset").touch()
    mirror.start()
    daemon.shape()
    mirror.process.terminate()
    assert named in mirror.wait(1)
    assert mirror.calls()[-1] == "close"


def test_only_the_drivers_of_the_sdks_that_are_found_are_built(installation, folder):
    def configure(*roots):
        # No SDK of this machine's own may be found.
        hidden = ["-DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF", f"-DALPAO_ROOT={folder}", f"-DBMC_ROOT={folder}"]
        command = ["cmake", "-S", installation.example, "-B", folder, *hidden, *roots]
        env = environment({"CMAKE_PREFIX_PATH": str(installation.prefix)})
        return subprocess.run(command, env=env, capture_output=True, text=True)

    assert "Found neither SDK" in configure().stderr
    assert "Leaving out aortc-alpao" in configure(f"-DBMC_ROOT={installation.bmc}").stdout
    targets = run("cmake", "--build", ".", "--target", "help", cwd=folder)
    assert "aortc-bmc" in targets and "aortc-alpao" not in targets


def test_the_python_driver_has_ten_lines():
    assert len(PYTHON_DRIVER.splitlines()) == 10


def test_the_unit_runs_the_command_of_the_page(installation):
    unit = (
        (installation.prefix / "lib/systemd/system/aortc-mirror@.service").read_text().replace("%i", "bench")
    )
    lines = (
        re.findall(r"^Environment=(.*)", unit, re.M)
        + re.findall(r"```ini\n(.*?)```", SECTION, re.S)[0].split()
    )
    variables = dict(line.split("=") for line in lines)
    command = re.sub(
        r"\$\{(\w+)\}", lambda name: variables[name[1]], re.search(r"^ExecStart=(.*)", unit, re.M)[1]
    )
    assert shlex.split(command)[1:] == ["/usr/local/bin/aortc-alpao", "/etc/aortc/bench.yaml", "dm", "BAX000"]
    state = re.search(r"^StateDirectory=(.*)", unit, re.M)[1]
    assert f"/var/lib/{state}/aortc-mirror-BAX000.mark" in SECTION
