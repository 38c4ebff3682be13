"""docs/keys.md is what scripts/write-keys-page makes of the program's table of keys."""

import re
import subprocess

import pytest

from support.keys import key_changes
from support.program import PATIENCE_S, PROGRAM, REPOSITORY

PAGE = REPOSITORY / "docs/keys.md"


def entries():
    """The summary and the text of each entry, by its key."""
    found = re.findall(r"^- \*\*`(\S+)`\*\* \((.*)\)<br>\n((?:  .*\n)+)", PAGE.read_text(), re.MULTILINE)
    assert len({key for key, _, _ in found}) == len(found), "a key stands twice"
    return {key: (summary, " ".join(text.split())) for key, summary, text in found}


def test_the_page_is_up_to_date(tmp_path):
    command = [REPOSITORY / "scripts/write-keys-page", "--program", PROGRAM, "--out", tmp_path / "keys.md"]
    subprocess.run(command, check=True, timeout=PATIENCE_S)
    assert PAGE.read_text() == (tmp_path / "keys.md").read_text(), "run scripts/write-keys-page"


def test_every_key_has_an_entry_that_says_when_it_changes():
    changes = {key: summary.rpartition("; ")[2] for key, (summary, _) in entries().items()}
    for key, change in key_changes().items():
        name = re.sub(r"^(sensors|mirrors|offloads)\.\w+", r"\1.NAME", key)
        within_link = re.sub(r"^\w+\.NAME\.(source|sink|to)\.", "", name)
        assert changes.get(name, changes.get(within_link)) == change, key


@pytest.mark.parametrize(
    ("key", "summary", "ending"),
    [
        ("safety.frozen_frames", "whole number from 2 up, or `none`; default `100`; live", "holds."),
        ("sensors.NAME.subapertures.pitch", "pair of numbers above 0; open", "`type` is `shack_hartmann`."),
        ("controller.leak", "array of numbers from 0 to 1; default `0`; live", "is `integrator`."),
        ("create", "`true` or `false`; default `false`; restart", "only under `sink` or `to`."),
        (
            "bind",
            "`true` or `false`; default `false` under `source`, "
            "default `true` under `sink` and `to`; restart",
            "connecting to it.",
        ),
    ],
    ids=["none", "pair", "array", "outputs", "differing"],
)
def test_an_entry_states_the_range_default_and_owner(key, summary, ending):
    found_summary, text = entries()[key]
    assert found_summary == summary and text.endswith(ending)
