"""`aortc schema` against an independent validator, and against `aortc check`."""

import json
import re

import pytest
import yaml

from support.examples import EXAMPLES
from support.keys import ENTRY_NAMES, key_changes
from support.program import REPOSITORY, aortc, refusal, succeeds

jsonschema = pytest.importorskip("jsonschema")


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(succeeds("schema"))
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


@pytest.mark.parametrize(
    "file",
    [*sorted(EXAMPLES.glob("*.yaml")), *sorted(REPOSITORY.glob("examples/*/*.yaml"))],
    ids=lambda file: file.name,
)
def test_every_example_fits_it(validator, file):
    validator.validate(yaml.safe_load(file.read_text()))


def test_every_block_of_the_manual_fits_it(validator):
    pages = "".join(page.read_text() for page in (REPOSITORY / "docs").glob("*.md"))
    trees = [yaml.safe_load(block) for block in re.findall(r"```yaml\n(.*?)```", pages, re.DOTALL)]
    assert any("offloads" in tree for tree in trees)
    for tree in trees:
        if tree.keys() <= validator.schema["properties"].keys():  # else for Prometheus, or part of an entry
            validator.validate(tree)


def test_it_has_the_keys_that_check_lists(config):
    """`check` answers a value in place of a section with that section's keys."""
    file, keys = config.write(), key_changes()
    sections = {key.rsplit(".", depth)[0] for key in keys for depth in range(1, key.count(".") + 1)}
    for section in sorted(sections - keys.keys() - ENTRY_NAMES.keys()):
        listed = refusal("check", file, "--set", f"{section}=1").partition("with keys from: ")[2]
        prefix = f"{section}."
        published = {key.removeprefix(prefix).split(".")[0] for key in keys if key.startswith(prefix)}
        assert published == set(listed.replace("CHANNEL", "KEY").split(", ")), section
    assert len(keys) > 100


@pytest.mark.parametrize(
    ("key", "value", "valid"),
    [
        ("engine", "tpu", False),
        ("rate_hz", 0, False),
        ("deadline_us", 0, False),
        ("cpu.threads", 1.5, False),
        ("controller.leak", [0, 0, 0, 0, 1], True),
        ("controller.leak", [0, 0, 0, 0, 1.5], False),
        ("controller.gian", 0.1, False),
        ("realtime.spin", "maybe", False),
        ("name", "two words", False),
        ("name", 7, True),
        ("telemetry.zmq", "inproc://here", False),
        ("sensors.wfs.subapertures", [[0, 0, 4, 4]] * 6, True),
        ("sensors.wfs.subapertures", [[0, 0, 4]] * 6, False),
        ("sensors.wfs.subapertures", {"grid": [3, 2, 1], "pitch": 6, "size": 5}, False),
        ("mirrors.dm.offsets.user", 0.1, True),
        ("mirrors.dm.limits", 1, False),
    ],
)
def test_it_agrees_with_check(validator, config, key, value, valid):
    config.remove(key)
    config[key] = value
    file = config.write()
    assert (validator.is_valid(yaml.safe_load(file.read_text())), aortc("check", file).returncode == 0) == (
        valid,
        valid,
    )
