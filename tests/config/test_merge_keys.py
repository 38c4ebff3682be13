"""YAML's merge keys, against what PyYAML makes of the same file."""

import yaml

from support.program import refusal, succeeds

MERGED = """
rate_hz: 100
engine: cpu
mirrors:
  - &first
    name: a
    actuators: 3
    sink: {zmq: "ipc://a.sock"}
    limits: &wide {min: -4, max: 4, step: 0.5}
  - &second
    name: b
    <<: *first
    sink: {zmq: "ipc://b.sock"}
    limits: &narrow {<<: *wide, max: 2}
  - <<: [{actuators: 7}, *second]
    name: c
    sink: {zmq: "ipc://c.sock"}
    limits: {step: 0.25, <<: [*narrow, *wide]}
sensors:
  - {name: wfs, source: {zmq: "ipc://wfs.sock"}, frame: {width: 8, height: 8}}
"""


def test_a_file_with_merges_reads_like_one_written_out(folder):
    (folder / "merged.yaml").write_text(MERGED)
    (folder / "plain.yaml").write_text(yaml.safe_dump(yaml.safe_load(MERGED)))
    assert "<<" not in (folder / "plain.yaml").read_text()
    assert succeeds("check", folder / "merged.yaml") == succeeds("check", folder / "plain.yaml")


def test_a_merged_key_is_checked_where_it_lands(folder):
    (folder / "loop.yaml").write_text(MERGED + "controller: {<<: *wide}\n")
    assert "controller.min" in refusal("check", folder / "loop.yaml")


def test_two_merges_in_one_mapping_are_refused(folder):
    (folder / "loop.yaml").write_text(MERGED.replace("max: 2", "<<: *wide"))
    assert "<<: [*ONE, *TWO]" in refusal("check", folder / "loop.yaml")
