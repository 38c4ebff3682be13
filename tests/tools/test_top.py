"""aortc top."""

import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import termios
import time
from contextlib import contextmanager

import pytest

from support.alarms import diverging_loop, lose_position
from support.config import random_frames
from support.control import controlled_rig
from support.program import PATIENCE_S, PROGRAM, aortc, launched, refusal, succeeds
from support.sky import MISSHAPEN, REPORT, send_report

rig = pytest.fixture(controlled_rig, name="rig")

FRAME = random_frames(1)[0]
ESCAPE = re.compile(r"\x1b\[[?\d;]*[A-Za-z]")


class Terminal:
    def __init__(self, descriptor):
        self.descriptor = descriptor
        self.unread = ""

    def read_through(self, mark):
        while mark not in self.unread:
            assert select.select([self.descriptor], [], [], PATIENCE_S)[0], f"gave up waiting for {mark!r}"
            self.unread += os.read(self.descriptor, 65536).decode()
        text, _, self.unread = self.unread.partition(mark)
        return text

    def screen_with(self, wanted):
        """The lines of the next screen that shows this text."""
        deadline = time.monotonic() + PATIENCE_S
        while wanted not in (screen := ESCAPE.sub("", self.read_through("\x1b[J")).replace("\r", "")):
            assert time.monotonic() < deadline, screen
        return screen.splitlines()


@contextmanager
def top_on_terminal(config_file, columns, rows):
    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
    with subprocess.Popen([PROGRAM, "top", config_file], stdout=theirs) as top:
        try:
            yield top, Terminal(ours)
        finally:
            top.kill()
            os.close(ours)
            os.close(theirs)


def test_piped_it_prints_a_plain_line_for_each_interval(rig, folder):
    rig.start()
    for _ in range(4):
        rig.step(FRAME)
    rig.telemetry.counted(4)
    for place in (folder / "loop.yaml", rig.config.endpoint("telemetry")):
        lines = succeeds("top", place, "--count", "3").splitlines()
        assert len(lines) == 3
        for line in lines:
            assert re.fullmatch(r"\d\d:\d\d:\d\dZ closed \(start\)  latency [ -~]* processed 4 [ -~]*", line)


@pytest.mark.parametrize(("columns", "rows"), [(80, 24), (160, 50)])
def test_on_a_terminal_it_fits_follows_the_loop_and_tidies_up(rig, folder, columns, rows):
    with top_on_terminal(rig.config.write(), columns, rows) as (top, terminal):
        terminal.screen_with("waiting for a daemon")
        rig.start()
        terminal.screen_with("rig: closed")
        for _ in range(30):
            rig.step(FRAME)
        rig.control.refusal("set", {"\x1b[2J" + "long" * 50: 1})
        rig.control.do("pause")
        terminal.screen_with("hold: on request")
        terminal.screen_with("rig: hold (request)")
        rig.telemetry.counted(30)
        screen = terminal.screen_with(" 30\njitter")
        assert "processed 30 " in screen[1] and any(line.endswith("both axes logarithmic") for line in screen)
        assert sum(int(line.split("|")[0].split()[-1]) for line in screen if line.startswith("<=")) == 30
        assert any("[2J" in line for line in screen)  # as text, since escapes have been taken out
        assert len(screen) <= rows
        assert max(map(len, screen)) < columns

        top.send_signal(signal.SIGINT)
        assert "\x1b[?25h" in terminal.read_through("\x1b[?1049l")
        assert top.wait(PATIENCE_S) == 0


def test_a_fault_from_before_its_start_outlasts_any_warnings_on_a_small_screen(rig, folder):
    lose_position(rig)
    with top_on_terminal(folder / "loop.yaml", 80, 24) as (_, terminal):
        terminal.screen_with("rig: fault")
        for number in range(8):
            rig.control.refusal("set", {f"key{number}": 1})
        screen = terminal.screen_with("key7")
    assert len(screen) <= 24 and max(map(len, screen)) < 80
    assert screen[-4].endswith("error: fault: the mirror's driver went away (dm)") and "key5" in screen[-3]
    words = " ".join(" ".join(screen).split())
    assert "Z: dm (as last sent) from " in words
    assert "what to do: Start the mirror's driver again. Then close the loop." in words


def test_a_frame_rate_far_from_nominal_stands_out_and_fails_the_check(rig, folder):
    rig.start()
    rig.step(FRAME)
    warning = "frame rate 0.0 Hz, far from the nominal 200 Hz"
    with top_on_terminal(folder / "loop.yaml", 80, 24) as (_, terminal):
        assert terminal.screen_with("frame rate")[2] == warning
    result = aortc("ctl", folder / "loop.yaml", "status", "--check")
    assert (result.returncode, result.stdout.splitlines()[2]) == (1, warning)
    assert result.stderr.strip().endswith(f"not healthy: {warning}")


def test_a_dead_daemon_does_not_look_alive(rig, folder):
    rig.start()
    with top_on_terminal(folder / "loop.yaml", 80, 24) as (_, terminal):
        terminal.screen_with("rig: closed")
        rig.daemon.kill()
        assert "last seen closed" in terminal.screen_with("STALE")[0]


def test_refusals(config):
    assert "--count" in refusal("top", config.write(), "--count", "-1")
    config.remove("telemetry")
    assert "telemetry.zmq" in refusal("top", config.write())


def test_an_unknown_position_shows_with_its_remedy(rig, folder):
    remedy = "position of dm unknown: aortc ctl CONFIG flatten --from SHAPE"
    lose_position(rig)
    lines = succeeds("ctl", folder / "loop.yaml", "status").splitlines()
    assert lines[2] == remedy
    assert remedy in succeeds("top", folder / "loop.yaml", "--count", "1")
    with top_on_terminal(folder / "loop.yaml", 80, 24) as (_, terminal):
        assert terminal.screen_with("position of")[2] == remedy


def test_it_shows_the_time_to_the_mirror_and_a_diverging_loop(rig, folder):
    with diverging_loop(rig), top_on_terminal(folder / "loop.yaml", 80, 24) as (_, terminal):
        screen = terminal.screen_with("\ndiverging: the residual")
    (row,) = (line for line in screen if line.startswith("applied"))
    assert row.split() == ["applied", "1.50", "ms", "2.50", "ms", "3.00", "ms", "4.00", "ms", "10"]


def test_the_status_lists_unsaved_keys(rig, folder):
    rig.start()
    rig.control.do("set", {"controller.gain": 0.1, "controller.leak": 0.2})
    lines = succeeds("ctl", folder / "loop.yaml", "status").splitlines()
    assert lines[2] == "unsaved: controller.gain, controller.leak"


def test_one_line_tells_of_the_sky_until_the_daemon_restarts(rig, folder):
    figures = 'sky: adapting  2 SILENT  Strehl 0.78  residual 0.123  seeing 0.70"'
    rig.start()
    with (
        top_on_terminal(folder / "loop.yaml", 80, 24) as (_, terminal),
        launched("top", folder / "loop.yaml", "--count", "1500", cwd=folder) as piped,
    ):
        assert "sky" not in "".join(terminal.screen_with("rig: closed")) + piped.stdout.readline()
        send_report(rig.control, REPORT)
        assert terminal.screen_with("sky:")[2] == figures
        line = next(line for line in piped.stdout if "sky" in line)
        assert line.endswith(f"late 0  {figures}  opt. gain 0.85  delay 2.25  tau0 4.5 ms  line 47.0 Hz\n")

        send_report(rig.control, MISSHAPEN)
        assert terminal.screen_with("sky: unknown")[2] == "sky: unknown  residual 0.5"
        send_report(rig.control, {"adapt": {"state": "\x1b[2J"}})
        assert terminal.screen_with("[2J")[2].startswith("sky: ")
        rig.stop()
        rig.restart()
        terminal.screen_with("sky: STALE, no report since the daemon restarted")
