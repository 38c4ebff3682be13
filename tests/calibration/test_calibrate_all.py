"""`aortc calibrate all`, on small benches that `aortc sim --bench` plays."""

import codecs
import json
import math
import os
import re
import select
import shlex
import signal
import subprocess
from contextlib import ExitStack, closing

import numpy as np
import pytest
import yaml
from astropy.io import fits

from support.program import (
    PATIENCE_S,
    PROGRAM,
    SHORT_TIMEOUT,
    Daemon,
    aortc,
    eventually,
    launched,
    refusal,
    succeeds,
)
from support.screen import on_terminal

# As a person might write it, with braces, comments, an old geometry and a matrix for it.
BY_HAND = """\
rate_hz: 4000
engine: cpu
sensors:
- name: wfs
  source: {zmq: "ipc://wfs.sock"}
  frame: {width: 24, height: 24}
  dark: 50   # a guess
  subapertures:
    grid: [4, 4]
    pitch: 6
    size: 6
controller: {gain: 0.01}   # it's "low"
mirrors:
- {name: dm, actuators: 9, map: [[1, 1, 1], [1, 1, 1], [1, 1, 1]], sink: {zmq: "ipc://dm.sock"},
   limits: {min: -9, max: 9, step: 2}}
safety: {ramp_s: 0.02, frame_timeout_s: 60, stale_periods: none}
control: {zmq: "ipc://control.sock"}
telemetry: {zmq: "ipc://telemetry.sock"}
"""


class Bench:
    def __init__(self, folder, stack):
        self.folder, self.stack, self.config = folder, stack, folder / "bench.yaml"
        self.lamp = ["--lamp-off", self.switch("off"), "--lamp-on", self.switch("lamp")]

    def switch(self, light):
        return shlex.join([str(PROGRAM), "sim", str(self.config), "--light", light])

    def start(self, *conditions, photons="1e5", overrides=()):
        flags = ("--bench", "--photons", photons, "--outer-scale", "8", *conditions)
        self.stack.enter_context(launched("sim", self.config, *flags, cwd=self.folder))
        self.start_daemon(overrides=overrides)

    def start_daemon(self, name="run", overrides=()):
        words = [self.config, *(f"--set={override}" for override in overrides)]
        self.daemon = self.stack.enter_context(closing(Daemon(words, self.folder / name)))
        self.daemon.wait_ready()
        eventually(lambda: (now := self.status())["frames"]["processed"] and now["settled"], "frames")

    def status(self):
        return json.loads(succeeds("ctl", self.config, "status", "--json"))["result"]

    def terminal(self, *flags):
        command = [PROGRAM, "calibrate", "all", "bench.yaml", *flags]
        return self.stack.enter_context(on_terminal(command, interactive=True, cwd=self.folder))

    def set_by_hand(self, *assignments):
        """Makes the loop ready for the last step."""
        np.save(matrix := self.folder / "zeros.npy", np.zeros((9, 32)))
        succeeds("ctl", self.config, "set", f"reconstructor.matrix={matrix}", *assignments)

    def last_step(self, lamp_on="true", config=None):
        return aortc("calibrate", "all", config or self.config, "--from", "close", "--lamp-on", lamp_on)

    def value(self, key):
        return json.loads(succeeds("ctl", self.config, "get", key, "--json"))["result"][key]

    def is_poking(self):
        return aortc("ctl", self.config, "get", "mirrors.dm.disturbance.sequence").stdout.strip() not in (
            "",
            "null",
        )


@pytest.fixture
def bench(folder):
    with ExitStack() as stack:
        bench = Bench(folder, stack)
        bench.config.write_text(BY_HAND)
        yield bench


def test_a_pyramid_from_init_is_calibrated_on_a_terminal_and_survives_a_restart(bench):
    sizes = "--width 28 --height 28 --rate 4000 --actuators 9 --min -2 --max 2 --step 1"
    succeeds("init", bench.config, "--force", "--sensor", "pyramid", *sizes.split())
    bench.config.write_text(
        before := bench.config.read_text() + "safety: {ramp_s: 0.02, frame_timeout_s: 60}\n"
    )
    bench.config.chmod(0o640)
    bench.start()
    terminal = bench.terminal()
    terminal.answer("Switch the lamp off")
    terminal.expect("Not yet: found light")
    succeeds("sim", bench.config, "--light", "off")
    terminal.answer("Switch the lamp off")
    terminal.expect("Step 2")
    succeeds("sim", bench.config, "--light", "lamp")
    terminal.answer("Switch the lamp on")
    terminal.expect("Mirror dm moves from here on")
    assert "disturbance" not in bench.daemon.stderr
    terminal.answer("press Enter")
    terminal.expect("The loop is closed")
    assert terminal.process.wait(PATIENCE_S) == 0
    assert (bench.folder / "bench.old-1.yaml").read_text() == before
    files = [bench.config, *(bench.folder / "bench.calibration-1").iterdir()]
    assert {file.stat().st_mode & 0o777 for file in files} == {0o640}

    bench.daemon.stop()
    bench.start_daemon("again")
    assert "set_aside" not in json.dumps(bench.status())
    succeeds("ctl", bench.config, "close")
    succeeds("sim", bench.config, "--light", "off")
    eventually(lambda: bench.status()["cause"] == "low_light", "a hold")


def test_ctrl_c_ends_the_pokes_and_the_rest_can_be_run_later(bench):
    bench.start("--delay-frames", "3")
    terminal = bench.terminal(*bench.lamp)
    terminal.expect("Step 5")
    eventually(bench.is_poking, "the pokes")
    terminal.process.send_signal(signal.SIGINT)
    terminal.expect("step interaction: interrupted. The loop is open, and the mirror is flat")
    terminal.expect("--from interaction")
    assert terminal.process.wait(PATIENCE_S) == 1
    assert not bench.is_poking()
    assert bench.config.read_text() == BY_HAND

    succeeds("calibrate", "all", bench.config, *bench.lamp, "--from", "interaction")
    assert (bench.status()["state"], bench.status()["unsaved"]) == ("closed", [])
    assert "lease_expired" not in bench.daemon.stderr
    text = bench.config.read_text()
    assert "# a guess" in text and """# it's "low\"""" in text
    tree = yaml.safe_load(text)
    assert tree["mirrors"] == yaml.safe_load(BY_HAND)["mirrors"]
    assert fits.getdata(bench.folder / tree["sensors"][0]["dark"]).mean() == pytest.approx(50, abs=0.1)
    assert tree["sensors"][0]["centroid"]["threshold"] == pytest.approx(3 * math.hypot(1, 12**-0.5), rel=0.05)
    # At three times its gain, an integrator with this delay has a pole on the unit circle.
    poles = np.roots([1, -1, 0, 3 * tree["controller"]["gain"]])
    assert np.abs(poles).max() == pytest.approx(1, abs=0.01)
    basis = fits.getdata(bench.folder / tree["reconstructor"]["modes_to_commands"])
    np.testing.assert_allclose(basis.mean(axis=0), 0, atol=1e-5)
    assert "state closed" in refusal("calibrate", "all", bench.config, *bench.lamp, status=1)


def test_a_file_that_an_edit_would_spoil_is_kept_and_the_result_is_saved_beside_it(bench):
    text = BY_HAND.replace("{gain: 0.01}", "\n  gain: &small 0.02").replace("ramp_s: 0.02", "ramp_s: *small")
    bench.config.write_text(text)
    bench.start()
    printed = succeeds("calibrate", "all", bench.config, *bench.lamp)
    assert "\n  controller.gain: 0.3\n" in printed and "draft" not in printed
    assert bench.config.read_text() == text
    succeeds("check", saved := bench.folder / "bench.calibration-1/config.yaml")
    assert yaml.safe_load(saved.read_text())["controller"]["gain"] == 0.3


def test_wrong_light_stops_it_before_the_mirror_moves(bench):
    bench.start(photons="1e6")

    def failure(off, on):
        result = aortc("calibrate", "all", bench.config, SHORT_TIMEOUT, "--lamp-off", off, "--lamp-on", on)
        assert result.returncode == 1
        return result.stderr

    assert "step dark: --lamp-off ended with status 3" in failure("exit 3", "true")
    assert "step dark: found light" in failure("true", "true")
    assert "step geometry: found no light" in failure(bench.switch("off"), "true")
    assert "saturated" in failure("true", bench.switch("lamp"))
    assert "disturbance" not in bench.daemon.stderr
    copy = bench.folder / "copy.yaml"
    copy.write_text(BY_HAND)
    assert "expected that file" in refusal("calibrate", "all", copy, *bench.lamp)


def test_edits_that_the_daemon_has_not_loaded_never_reach_the_loop(bench):
    bench.start()
    bench.config.write_text(BY_HAND.replace("max: 9", "max: 50"))
    error = refusal("calibrate", "all", bench.config, *bench.lamp)
    assert "mirrors.dm.limits.max changed in the file" in error and "reload` first" in error

    bench.config.write_text(BY_HAND)
    bench.set_by_hand()
    result = bench.last_step(shlex.join(["sed", "-i", "s/max: 9/max: 50/", str(bench.config)]))
    assert result.returncode == 0 and "a reload would change mirrors.dm.limits.max" in result.stderr
    assert bench.value("mirrors.dm.limits.max") == 9
    tree = yaml.safe_load(bench.config.read_text())
    assert (tree["mirrors"][0]["limits"]["max"], list(tree["reconstructor"])) == (50, ["matrix"])


@pytest.mark.parametrize("daemon_has_the_link", [False, True])
def test_a_link_from_another_folder_leaves_the_file_loadable(bench, daemon_has_the_link):
    bench.config.write_text(BY_HAND.replace("ipc://", f"ipc://{bench.folder}/"))
    (bench.folder / "home").mkdir()
    (link := bench.folder / "home/bench.yaml").symlink_to("../bench.yaml")
    bench.config, other = (link, bench.config) if daemon_has_the_link else (bench.config, link)
    bench.start()
    bench.set_by_hand()
    assert bench.last_step(config=other).returncode == 0
    assert bench.status()["unsaved"] == [] and link.is_symlink()
    succeeds("check", bench.folder / "bench.yaml")


def test_a_file_that_the_daemon_cannot_reload_is_put_back(bench):
    np.save(flat := bench.folder / "flat.npy", np.zeros(9))
    bench.start(overrides=[f"mirrors.dm.offset={flat}"])
    bench.set_by_hand()
    result = bench.last_step(shlex.join(["rm", str(flat)]))
    assert result.returncode == 1 and "the daemon cannot load" in result.stderr
    assert bench.config.read_text() == BY_HAND


@pytest.mark.parametrize(
    ("override", "problem"),
    [
        ("controller.gain=0.9", "--set for controller.gain"),
        ("sensors.wfs.dark=null", "--set for sensors.wfs.dark"),
        ("mirrors.dm.limits.min=0", "mirrors.dm.offset: found the flat shape at a limit"),
    ],
)
def test_a_daemon_on_which_it_cannot_succeed_is_refused_before_the_first_step(bench, override, problem):
    bench.start(overrides=[override])
    assert problem in refusal("calibrate", "all", bench.config, *bench.lamp)


def test_a_spare_enter_does_not_let_the_mirror_move(bench):
    bench.start()
    terminal = bench.terminal("--from", "delay")
    terminal.answer("Switch the lamp on", "\n")
    terminal.answer("Check that it may move", "\x04")
    terminal.expect("found the end of the input")
    assert "disturbance" not in bench.daemon.stderr


def test_comments_and_line_ends_survive_in_any_layout(bench):
    sections = """\
controller: {  # 1
  # 2
  gain: 0.01,  # 3
  leak: 0.5
}  # 4
safety:
  "ramp_s": 0.02  # 5
  # 6
  frame_timeout_s : 60\t# 7
  stale_periods: none
...
"""
    kept = [line for line in BY_HAND.splitlines(True) if not line.startswith(("controller", "safety"))]
    bench.config.write_text("".join(kept) + sections, encoding="utf-8-sig", newline="\r\n")
    bench.start()
    bench.set_by_hand("controller.gain=0.2", "safety.frame_timeout_s=50")
    assert "now has" in bench.last_step().stdout
    saved = bench.config.read_bytes()
    assert re.findall(rb"# (\d)", saved) == [b"1", b"2", b"3", b"4", b"5", b"6", b"7"]
    assert saved.startswith(codecs.BOM_UTF8) and saved.count(b"\n") == saved.count(b"\r\n")
    tree = yaml.safe_load(saved.expandtabs())
    assert (tree["controller"], tree["safety"]["frame_timeout_s"]) == ({"gain": 0.2, "leak": 0.5}, 50)

    succeeds("ctl", bench.config, "flatten")
    files = set(bench.folder.iterdir())
    assert "has the loop's values already" in bench.last_step().stdout
    assert set(bench.folder.iterdir()) == files


def test_a_signal_ends_all_of_a_lamps_command_and_lets_it_tidy_up(bench):
    bench.start()
    script = "trap 'touch tidied; exit' TERM; sh -c 'echo sleeper $$.; exec sleep 30' & wait"
    terminal = bench.terminal("--lamp-off", f"trap '' HUP; {script}")
    sleeper = os.pidfd_open(int(terminal.expect(r"sleeper (\d+)\.")[1]))
    terminal.process.terminate()
    assert terminal.process.wait(PATIENCE_S) == 1
    with open(sleeper) as ended:
        assert select.select([ended], [], [], 0)[0]
    assert (bench.folder / "tidied").exists()


def test_without_a_terminal_it_needs_the_lamps_commands(bench):
    command = [PROGRAM, "calibrate", "all", bench.config, "--lamp-off", "true"]
    result = subprocess.run(command, input="\n\n\n", capture_output=True, text=True)
    assert (result.returncode, "--lamp-on: found no terminal" in result.stderr) == (2, True)
