"""What a failed `aortc qualify` advises. Each failure is brought about whatever the machine's speed."""

import html
import math
import re
import signal
import time

import pytest

from support.program import PROGRAM, aortc
from support.screen import on_terminal


def arguments(config, flags):
    report = config.folder / "report.html"
    return ["qualify", config.write(), "--engine", "cpu", "--force", "--out", report, *flags.split()]


def advice(config, printed):
    """Returns what stands between the table and the verdict, all of which the report must have too."""
    *lines, verdict = printed.partition("\n\n")[2].splitlines()
    report = html.unescape((config.folder / "report.html").read_text())
    assert verdict.startswith("FAIL") and lines
    assert [line for line in lines if line.removeprefix("  - ") not in report] == []
    return "\n".join(lines)


def test_a_slow_loop_is_told_to_do_less(config):
    printed = aortc(*arguments(config, "--seconds 0.2 --against none --set deadline_us=0.001")).stdout
    said = advice(config, printed)
    assert "too slow" in said and "deadline_us" in said and "aortc tune" in said and "realtime" not in said


def test_a_short_run_is_told_how_long_to_be(config):
    config.update({"rate_hz": 2, "deadline_us": 1e8})  # so slowly that no frame is skipped
    printed = aortc(*arguments(config, "--seconds 0.1 --against none --miss-rate 0.001")).stdout
    least_s = math.log(0.05) / math.log(0.999) / 2
    assert least_s <= int(re.search(r"--seconds (\d+)", advice(config, printed))[1]) <= 1.1 * least_s


@pytest.mark.parametrize(
    ("stalled", "flags", "advised", "not_advised"),
    [
        (
            "quiet",
            "--seconds 1 --against none",
            ["quiet node", "realtime.priority", "doctor"],
            "realtime.spin",
        ),
        ("memory", "--seconds 2 --against memory --require memory", ["'memory'", "another node"], "realtime"),
    ],
    ids=["quiet", "memory"],
)
def test_a_stall_is_put_down_to_its_condition(config, stalled, flags, advised, not_advised):
    config.update({"rate_hz": 50, "deadline_us": 1e5, "realtime.spin": stalled == "quiet"})
    with on_terminal([PROGRAM, *arguments(config, f"{flags} --miss-rate 0.5")]) as terminal:
        terminal.expect(rf"{stalled}, condition \d of \d \[")
        terminal.process.send_signal(signal.SIGSTOP)
        time.sleep(0.9)  # the stall itself, of nearly all of the condition's second
        terminal.process.send_signal(signal.SIGCONT)
        said = advice(config, terminal.finish())
    assert all(words in said for words in advised) and not_advised not in said, said
    assert "too slow" not in said
