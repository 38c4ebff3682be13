"""Writes recordings of random values with astropy, from docs/recording.md alone."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from support.config import Array, Config

TEXTS = {"KIND": "frame", "STATE": "closed", "CAUSE": "start"}
NUMBERS = (
    "ROW SEQUENCE GENERATION FRAME TIME_NS UTC_NS LATENCY_NS MIRRORS CLOSED ABSENT OFFLOADED RAMP_NS".split()
)
START_UTC_NS = 1_700_000_000_123_456_000  # 2023-11-14T22:13:20.123456
PERIOD_NS = 5_000_000


def yaml_value(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(yaml_value, value))}]"
    return "'{}'".format(value.replace("'", "''")) if isinstance(value, str) else json.dumps(value)


def yaml_lines(tree: dict[str, Any], indent: str = "") -> list[str]:
    lines = []
    for key, value in tree.items():
        if not isinstance(value, dict):
            lines.append(f"{indent}{key}: {yaml_value(value)}")
        elif not indent and key in ("sensors", "mirrors", "offloads"):
            lines.append(f"{key}:")
            for name, entry in value.items():
                lines += [f"  - name: '{name}'", *yaml_lines(entry, "    ")]
        else:
            lines += [f"{indent}{key}:", *yaml_lines(value, indent + "  ")]
    return lines


class WrittenRecording:
    """Call `adopt`, then add frames and events. `end_segment` puts them on the disk."""

    def __init__(self, config: Config, streams=("pixels", "slopes", "modes", "commands")) -> None:
        self.config, self.folder = config, config.folder / "night"
        self.manifest = {
            "format": 1,
            "program": "0.1.0",
            "name": config["name"],
            "run": 77,
            "reason": "record",
        }
        self.manifest |= {"streams": list(streams), "segments": [], "gaps": [], "ending": "complete"}
        self.generation, self.sequence = -1, 100
        self.closed = (1 << len(config.names("mirrors"))) - 1
        self._random = np.random.default_rng(7)
        self._saved: dict[str, tuple[Array, str]] = {}
        self._written, self._pending = defaultdict(list), defaultdict(list)
        self._start: dict[str, Any] = {}
        self._follows_gap = False

    def __getitem__(self, stream: str) -> Array:
        """All valid rows so far."""
        return np.array(self._written[stream])

    def column(self, table: str, name: str) -> list[Any]:
        return [step[name] for step in self._written[table]]

    def adopt(self, slopes: int, modes: int = 0) -> None:
        """The configuration as it stands becomes a new generation, with this many slopes and modes."""
        self.generation += 1
        self._lengths = {"slopes": slopes, "modes": modes}
        self._lengths["commands"] = sum(
            self.config[f"mirrors.{name}.actuators"] for name in self.config.names("mirrors")
        )
        (self.folder / "parameters").mkdir(parents=True, exist_ok=True)
        tree: dict[str, Any] = {}
        for key, value in self.config.items():
            *sections, last = key.split(".")
            node = tree
            for section in sections:
                node = node.setdefault(section, {})
            node[last] = self._stored(key, value)
        (self.folder / f"parameters/{self.generation:06}.yaml").write_text("\n".join(yaml_lines(tree)) + "\n")
        if self._start:
            self.event("parameters")

    def frames(self, count: int, **columns: Any) -> None:
        for _ in range(count):
            self._step("frames", sends=True, LATENCY_NS=int(self._random.integers(1, 10**6)), **columns)
            for stream, length in self._lengths.items():
                self._pending[stream].append(self._random.normal(size=length).astype(np.float32))
            for sensor in self.config.names("sensors"):
                self._pending[f"pixels.{sensor}"].append(
                    self._pixels(self.config.section(f"sensors.{sensor}.frame"))
                )

    def event(self, kind: str, **columns: Any) -> None:
        self._step("events", sends=kind == "command", KIND=kind, **columns)
        if kind == "command":
            self._pending["own_clock"].append(
                self._random.normal(size=self._lengths["commands"]).astype(np.float32)
            )

    def gap(self, missing: int, cause: str = "overrun") -> None:
        self.end_segment()
        self.manifest["gaps"].append({"after_sequence": self.sequence, "missing": missing, "cause": cause})
        self.sequence += missing
        self._follows_gap = True

    def end_segment(self, uncounted_rows: int = 0) -> Path:
        """Each file gets `uncounted_rows` further rows, as after a kill. Returns the recording's folder."""
        name = f"{len(self.manifest['segments']) + 1:06}"
        (self.folder / name).mkdir()
        counts = {table: len(self._pending[table]) for table in ("frames", "events")}
        for stream, rows in self._pending.items():
            self._written[stream] += rows
            file, rows = self.folder / name / f"{stream}.fits", rows + rows[:1] * uncounted_rows
            if stream in counts:
                columns = [fits.Column(key, "16A", array=[row[key] for row in rows]) for key in TEXTS]
                columns += [fits.Column(key, "K", array=[row[key] for row in rows]) for key in NUMBERS]
                fits.BinTableHDU.from_columns(columns).writeto(file)
            elif np.size(rows) and stream.partition(".")[0] in [*self.manifest["streams"], "own_clock"]:
                fits.writeto(file, np.array(rows))
        self.manifest["segments"].append(
            {"folder": name, "engine": "cpu", "arithmetic": "cpu"} | counts | self._start
        )
        self._pending, self._start, self._follows_gap = defaultdict(list), {}, False
        self.write_manifest()
        return self.folder

    def write_manifest(self, **changes: Any) -> None:
        self.manifest |= {section: self.config.names(section) for section in ("sensors", "mirrors")}
        (self.folder / "manifest.json").write_text(json.dumps(self.manifest | changes))

    def _step(self, table: str, sends: bool, **columns: Any) -> None:
        if not self._start:
            self._start = {
                "generation": self.generation,
                "sequence": self.sequence,
                "follows_gap": self._follows_gap,
            }
        self.sequence += sends
        step = (
            TEXTS | dict.fromkeys(NUMBERS, 0) | {"ROW": len(self._pending["frames"]), "CLOSED": self.closed}
        )
        step |= {"SEQUENCE": self.sequence, "GENERATION": self.generation, "FRAME": 2 * self.sequence}
        self._pending[table].append(
            step | {"UTC_NS": START_UTC_NS + (self.sequence - 101) * PERIOD_NS} | columns
        )

    def _pixels(self, frame: dict[str, Any]) -> Array:
        dtype, shape = np.dtype(frame["dtype"]), (frame["height"], frame["width"])
        if dtype.kind == "f":
            return self._random.normal(size=shape).astype(dtype)
        return self._random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)

    def _stored(self, key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._stored(f"{key}.{name}", part) for name, part in value.items()}
        if not isinstance(value, np.ndarray):
            return value
        if key not in self._saved or self._saved[key][0] is not value:
            is_table = key.endswith(".subapertures")
            name = f"{key}.{self.generation:06}.{'csv' if is_table else 'fits'}"
            file = self.folder / "parameters" / name
            if is_table:
                np.savetxt(file, value, "%d", ",", header="x0,y0,width,height", comments="")
            else:
                fits.writeto(file, value.astype(np.float32))
            self._saved[key] = value, name
        return self._saved[key][1]
