"""`aortc qualify`. The verdicts that are tested cannot depend on the machine's speed."""

import re
from html.parser import HTMLParser

import numpy as np
import pytest
from scipy.stats import beta

from support.examples import EXAMPLES, Example
from support.program import aortc, refusal

EASY = ("--set", "deadline_us=1e8", "--miss-rate", "0.999")  # only a skipped frame is a miss


class Report(HTMLParser):
    """Its tags, its text, and the rows of its tables by their first word."""

    def __init__(self, file):
        super().__init__()
        self.tags, self.text, self.tables, self._in_cell = [], "", [], False
        self.feed(file.read_text())
        self.conditions, self.inputs = (
            {row[0].split()[0]: row[1:] for row in table[1:]} for table in self.tables[1:3]
        )

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append([])
        elif tag in ("td", "th"):
            self.tables[-1][-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self.text += data
        if self._in_cell:
            self.tables[-1][-1][-1] += data + " "


def qualify(file, *arguments, status=0, seconds="0.3"):
    result = aortc(
        "qualify", file, "--out", file.with_name("report.html"), "--force", "--seconds", seconds, *arguments
    )
    assert result.returncode == status, result
    return Report(file.with_name("report.html"))


def test_a_pass_has_every_condition_and_input_with_its_frames(config):
    config["sensors.wfs.frame.dtype"] = "float32"
    report = qualify(config.write(), *EASY, seconds="0.8")
    assert "PASS" in report.text and "bserved" in report.text and not re.search("worst|bound", report.text)
    assert list(report.conditions) == ["quiet", "clipped", "cpu", "cpu-shared", "memory", "subscribers"]
    assert [int(row[0]) for row in report.conditions.values()] == [80, 16, 16, 16, 16, 16]
    assert {"dark", "saturated", "noisy", "half_lit", "denormal", "non_finite"} < report.inputs.keys()
    for frames, *_, misses, _, excluded in [row[:8] for row in (report.conditions | report.inputs).values()]:
        expected = beta.ppf(0.95, int(misses) + 1, int(frames) - int(misses))
        assert float(excluded) == pytest.approx(np.nan_to_num(expected, nan=1), rel=0.05)
    assert sum(attributes.get("class") == "tail" for _, attributes in report.tags) == 6 + 8
    assert [
        link for _, attributes in report.tags for key, link in attributes.items() if key in ("src", "href")
    ] == ["data:,"]


def test_a_missed_deadline_fails_and_still_writes_the_report(config, engine):
    report = qualify(config.write(), "--set", "deadline_us=0.001", "--against", "none", status=1)
    assert "FAIL: 60 of 60 frames" in report.text and f"{engine} (" in report.text
    assert "denormal" not in report.inputs  # which whole numbers cannot be


def test_an_allowed_rate_takes_enough_frames_to_show_it(config):
    report = qualify(config.write(), *EASY[:2], "--miss-rate", "1e-6", "--against", "none", status=1)
    _, *_, misses, _, _, judgement = report.conditions["quiet"]
    assert judgement.startswith("missed" if int(misses) else "too few frames")


def test_a_run_that_breaks_off_leaves_no_earlier_pass(config):
    qualify(config.write(), *EASY, "--against", "none")
    out = config.folder / "report.html"
    result = aortc("qualify", config.write(), "--out", out, "--force", env={"AORTC_DRILL": "crash:3"})
    assert result.returncode == 1 and "the engine failed" in result.stderr and not out.exists()


def test_a_required_condition_is_run_and_marked(config):
    report = qualify(config.write(), *EASY, "--against", "memory", "--require", "clipped")
    verdicts = {name: row[-1].split()[1] for name, row in report.conditions.items()}
    assert verdicts == {"quiet": "required", "memory": "not", "clipped": "required"}


def test_the_gpus_aggressors_are_run(config, gpu_engine):
    config["gpu.sms"] = 16
    report = qualify(config.write(), *EASY, "--against", "long-kernels,gpu-process,loop")
    assert list(report.conditions) == ["quiet", "long-kernels", "gpu-process", "loop"]


def test_a_running_daemon_is_left_alone_and_stops_it_without_force(rig):
    rig.start()
    file = rig.config.folder / "loop.yaml"
    assert "found a running loop" in refusal(
        "qualify", file, "--out", file.with_name("report.html"), status=1
    )
    before = rig.telemetry.status()
    qualify(file, *EASY, "--against", "subscribers")
    after = rig.telemetry.status()
    assert all(after[field] == before[field] for field in ("state", "sequence", "frames", "run"))


@pytest.mark.parametrize("name", sorted(file.stem for file in EXAMPLES.glob("*.yaml")))
def test_every_example_qualifies(folder, name):
    example = Example(name, folder)
    example.calibrate()
    qualify(example.write(), *EASY, "--against", "clipped")
    assert not list(folder.glob("*.sock"))


def test_a_file_name_stays_text(config):
    name = '<script>"&.yaml'
    report = qualify(config.write(name), *EASY, "--against", "none")
    assert name in report.text and "script" not in [tag for tag, _ in report.tags]


def test_only_a_report_is_replaced(config):
    file = config.write()
    before = file.read_bytes()
    assert "found an input" in refusal("qualify", file, "--out", file)
    assert file.read_bytes() == before
    qualify(file, *EASY, "--against", "none")
    assert "clipped" in qualify(file, *EASY, "--against", "clipped").conditions


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--seconds", "0"], "--seconds: found 0"),
        (["--seconds", "86400", "--set", "rate_hz=1000"], "expected at most 50000 at this rate"),
        (["--miss-rate", "1"], "--miss-rate: found 1"),
        (["--require", "rain"], "--require: found 'rain'"),
        (["--set", "reconstructor=null"], "reconstructor.matrix: missing"),
    ],
)
def test_refusals(config, arguments, words):
    assert words in refusal("qualify", config.write(), "--out", config.folder / "report.html", *arguments)
