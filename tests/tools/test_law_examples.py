"""The examples of docs/control-laws.md: the plug-in's build, and the law in a process of its own."""

import shutil
import subprocess
import sys
from contextlib import ExitStack, closing

import numpy as np
import yaml

from support.config import Config
from support.library import require_library
from support.messages import CLOSED, FAULT
from support.peers import Camera, Mirror, Telemetry
from support.plugins import use_plugin
from support.program import PROGRAM, REPOSITORY, Daemon, environment, succeeds
from support.reference import Reference, assert_close


def test_the_plugin_builds_on_the_installed_header(config):
    require_library()
    prefix = config.folder / "prefix"
    subprocess.run(
        ["cmake", "--install", PROGRAM.parent, "--prefix", prefix], check=True, capture_output=True
    )
    (package,) = prefix.rglob("aortc.pc")
    example = prefix / "share/doc/aortc/examples/plugin"
    env = environment({"PKG_CONFIG_PATH": str(package.parent), "CFLAGS": "-Werror"})
    subprocess.run(["make", "-C", example], env=env, check=True)
    use_plugin(config, example / "integrator.so")
    succeeds("check", config.write())


def patient_copy(folder, name):
    """Gives the example's file the time-outs that a busy machine needs, and returns what is in it."""
    tree = yaml.safe_load((folder / name).read_text())
    tree["safety"] = {"frame_timeout_s": 600, "stale_periods": "none", "slow_mirror_s": "none", "ramp_s": 0.1}
    tree["state_dir"] = str(folder)
    (folder / name).write_text(yaml.safe_dump(tree))
    return tree


def test_the_external_law_is_guarded_and_its_end_moves_nothing(folder):
    shutil.copytree(REPOSITORY / "examples/external_law", folder, dirs_exist_ok=True)
    measure, guard = (patient_copy(folder, name) for name in ("measure.yaml", "guard.yaml"))
    config = Config(folder)
    config.update(
        {
            "sensors.wfs.dark": 10,
            "sensors.wfs.subapertures": measure["sensors"][0]["subapertures"],
            "mirrors.dm.actuators": 2,
            "mirrors.dm.offset": 0,
            "mirrors.dm.limits.min": -1,
            "mirrors.dm.limits.max": 1,
            "telemetry.zmq": measure["telemetry"]["zmq"],
        }
    )
    with ExitStack() as stack:
        camera, mirror = (stack.enter_context(closing(kind(config))) for kind in (Camera, Mirror))
        daemon = stack.enter_context(
            closing(Daemon([folder / "measure.yaml", folder / "guard.yaml"], folder / "run"))
        )
        daemon.wait_ready()
        mirror.receive()
        env = environment({"PYTHONPATH": str(REPOSITORY / "python")})
        law = stack.enter_context(subprocess.Popen([sys.executable, folder / "law.py"], env=env))
        stack.callback(law.kill)
        telemetry = stack.enter_context(closing(Telemetry(config)))
        telemetry.status(state="closed", settled=True)
        camera.wait_subscribed()

        # The spots jump from left to right, and the command must leave its limit at once.
        expected, last, commands = np.zeros(2), 0, []
        for at, frame in enumerate(np.random.default_rng(1).integers(10, 30, (30, 16, 24), np.uint16)):
            frame[:, 1 if at < 20 else 6 :: 8] += 1000
            products = measure["reconstructor"]["matrix"] @ Reference(config).slopes(frame)
            wanted = (1 - guard["controller"]["leak"]) * expected - 0.3 * products - 0.1 * (products - last)
            expected, last = np.clip(np.clip(wanted, expected - 0.1, expected + 0.1), -1, 1), products
            command = mirror.answer_to(camera.send(frame))
            assert command.header.state == CLOSED
            assert_close(command.values, expected)
            commands.append(command.values[0])
        assert commands[19] == 1 and commands[20] < 0.91

        law.kill()
        succeeds("ctl", folder / "guard.yaml", "set", "safety.frame_timeout_s=0.05", "safety.hold_s=0")
        assert mirror.ramp_to([0, 0])[-1].header.state == FAULT
