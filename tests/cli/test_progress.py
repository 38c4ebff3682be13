"""The progress of `record` and `bench`. That of `qualify` is tested with its remedies."""

import json
import re
import signal
import termios

import pytest

from support.config import random_frames
from support.control import controlled_rig
from support.program import PROGRAM, aortc
from support.screen import on_terminal

rig = pytest.fixture(controlled_rig, name="rig")

BENCH = ["bench", "--shape", "small", "--engine", "cpu", "--rate", "200", "--json", "--frames"]
ERASE = "\r\x1b[K"


def test_bench_draws_within_the_terminal_and_keeps_its_json_clean():
    with on_terminal([PROGRAM, *BENCH, "200"], columns=40) as terminal:
        assert len(json.loads(terminal.finish())) == 1
    assert re.search(r"small, case 1 of 1 \[#*\.*\] +\d+%", terminal.drawn) and terminal.drawn.endswith(ERASE)
    # A busy machine adds warnings of late frames, which may be wider.
    bars = re.findall(r"\r(small, case [^\r\x1b]*)", terminal.drawn.replace(ERASE, "\r"))
    assert max(map(len, bars)) < 40


def test_nothing_is_drawn_into_a_log():
    result = aortc(*BENCH, "1")
    assert result.returncode == 0 and "case 1" not in result.stderr and "\x1b" not in result.stderr


def test_record_counts_frames_and_does_not_wait_for_a_stopped_terminal(rig, tmp_path):
    rig.start()
    command = [PROGRAM, "record", rig.config.folder / "loop.yaml", "--out"]
    with on_terminal([*command, tmp_path / "night", "--frames", "1000"]) as terminal:
        terminal.expect(r"recording \[\.+\] +0% 0 frame")
        while not (shown := re.search(r"(\d+)% ([1-9]\d+) frame\(s\)", terminal.drawn)):
            for frame in random_frames(20):
                rig.step(frame)
            terminal.expect(r"gap\(s\)")
        assert int(shown[1]) == pytest.approx(int(shown[2]) / 10, abs=1)
        termios.tcflow(terminal.theirs, termios.TCOOFF)
        terminal.process.send_signal(signal.SIGINT)
        assert "with 0 gap(s)" in terminal.process.communicate(timeout=30)[0]
