"""Opens what `aortc record` or the flight recorder wrote: see docs/recording.md."""

import itertools
import json
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from aortc import mapped_fits, recorded_parameters
from aortc.config import Where
from aortc.errors import RecordingError
from aortc.joined import Stream, Table

_FORMAT = 2
# Names become parts of paths, which must stay inside the recording.
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


@dataclass(frozen=True)
class Segment:
    folder: str
    generation: int
    sequence: int
    frames: int
    events: int
    follows_gap: bool
    engine: str
    arithmetic: str


@dataclass(frozen=True)
class Gap:
    after_sequence: int
    missing: int | None  # None if the recording never went on
    cause: str


class _Fields:
    """A mapping in the manifest, whose values are checked as they are taken."""

    def __init__(self, file: Path, tree: Any, prefix: str = "") -> None:
        self._file, self._tree, self._prefix = file, tree if isinstance(tree, dict) else {}, prefix

    def _error(self, key: str, expected: str) -> RecordingError:
        found = repr(self._tree[key])[:80] if key in self._tree else "none"
        return RecordingError(f"{self._file}: {self._prefix}{key}: found {found}, expected {expected}")

    def take(self, key: str, kind: type, nullable: bool = False) -> Any:
        value: Any = self._tree.get(key, ...)
        if not (nullable and value is None) and (
            type(value) is not kind or (isinstance(value, int) and value < 0)
        ):
            raise self._error(key, "a whole number, 0 or more" if kind is int else f"a {kind.__name__}")
        return value

    def name(self, key: str) -> str:
        if not _NAME.fullmatch(name := self.take(key, str)):
            raise self._error(key, "a name of letters, digits, '_' and '-'")
        return str(name)

    def names(self, key: str) -> tuple[str, ...]:
        if not all(isinstance(name, str) and _NAME.fullmatch(name) for name in self.take(key, list)):
            raise self._error(key, "names of letters, digits, '_' and '-'")
        return tuple(self._tree[key])

    def entries(self, key: str) -> list["_Fields"]:
        return [_Fields(self._file, tree, f"{key}[{n}].") for n, tree in enumerate(self.take(key, list))]


def _segment(fields: _Fields) -> Segment:
    counts = {key: fields.take(key, int) for key in ("generation", "sequence", "frames", "events")}
    texts = {key: fields.take(key, str) for key in ("engine", "arithmetic")}
    return Segment(fields.name("folder"), follows_gap=fields.take("follows_gap", bool), **counts, **texts)


def _gap(fields: _Fields) -> Gap:
    missing = fields.take("missing", int, nullable=True)
    return Gap(fields.take("after_sequence", int), missing, fields.take("cause", str))


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """Its segments' rows, joined, as far as the manifest counted them when it was opened."""

    folder: Path
    program: str
    name: str
    run: int
    reason: str
    ending: str | None
    sensors: tuple[str, ...]
    mirrors: tuple[str, ...]
    segments: tuple[Segment, ...]
    gaps: tuple[Gap, ...]

    def __len__(self) -> int:
        return sum(segment.frames for segment in self.segments)

    def __repr__(self) -> str:
        ending = ", cut short" if self.ending == "cut_short" else ""
        return f"<Recording {self.folder}: {len(self)} frames, {len(self.gaps)} gaps{ending}>"

    def __contains__(self, stream: object) -> bool:
        return stream in self.streams

    def __getitem__(self, stream: str) -> Stream:
        if stream not in self.streams:
            raise RecordingError(
                f"{self.folder}: found no stream {stream!r}, only: {', '.join(self.streams) or 'none'}"
            )
        parts: list[mapped_fits.Stored] = []
        for number, segment in enumerate(self.segments):
            if (rows := self._rows(number, stream)) == 0:
                continue
            file = self.folder / segment.folder / f"{stream}.fits"
            part = mapped_fits.image(file).first(rows) if file.exists() else None
            if not part or (parts and (part.shape[1:], part.dtype) != (parts[0].shape[1:], parts[0].dtype)):
                raise RecordingError(
                    f"{file}: found {'another shape or type than before' if part else 'no such file'}; "
                    f"part(first, last) leaves out segment {number}, or takes it by itself"
                )
            parts.append(part)
        return Stream(parts)

    @cached_property
    def streams(self) -> tuple[str, ...]:
        """Those that have values."""
        names = [f"pixels.{sensor}" for sensor in self.sensors] + ["slopes", "modes", "commands", "own_clock"]
        return tuple(
            name
            for name in names
            if any(
                (self.folder / segment.folder / f"{name}.fits").exists() and self._rows(number, name)
                for number, segment in enumerate(self.segments)
            )
        )

    @cached_property
    def frames(self) -> Table:
        return self._table("frames")

    @cached_property
    def events(self) -> Table:
        return self._table("events")

    def parameters(self, generation: int) -> dict[str, Any]:
        """The values that were given, by their dotted keys."""
        return recorded_parameters.read(self.folder / "parameters" / f"{generation:06d}.yaml")

    def part(self, first: int, last: int | None = None) -> "Recording":
        """The segments from `first` to `last` inclusive, or only `first`, as places in `segments`."""
        places = range(len(self.segments))
        start, end = places[first], places[first if last is None else last]
        if end < start:
            raise ValueError(f"found segments {first} to {last}, expected the first one first")
        lowest, highest = self.segments[start].sequence, self.segments[end].sequence
        gaps = tuple(gap for gap in self.gaps if lowest <= gap.after_sequence < highest)
        return replace(self, segments=self.segments[start : end + 1], gaps=gaps)

    def _rows(self, number: int, stream: str) -> int:
        if stream != "own_clock":
            return self.segments[number].frames
        return int((self.part(number).events["KIND"] == "command").sum())

    def _table(self, name: str) -> Table:
        parts, frames_before = [], []
        starts = itertools.accumulate((segment.frames for segment in self.segments), initial=0)
        for segment, start in zip(self.segments, starts, strict=False):
            if rows := getattr(segment, name):
                parts.append(mapped_fits.table(self.folder / segment.folder / f"{name}.fits").first(rows))
                frames_before.append(start)
        return Table(parts, frames_before)


def open_recording(folder: Where) -> Recording:
    """Reads the manifest, and no array until it is indexed. Raises RecordingError."""
    file = Path(folder).absolute() / "manifest.json"
    with mapped_fits.open_file(file) as stream:
        try:
            manifest = _Fields(file, json.load(stream))
        except (ValueError, RecursionError) as error:
            raise RecordingError(f"{file}: is truncated or damaged, expected JSON") from error
    if not 1 <= (found := manifest.take("format", int)) <= _FORMAT:
        raise RecordingError(
            f"{file}: found format {found}, but this release reads up to {_FORMAT}; use a newer aortc"
        )
    return Recording(
        folder=file.parent,
        program=manifest.take("program", str),
        name=manifest.take("name", str),
        run=manifest.take("run", int),
        reason=manifest.take("reason", str),
        ending=manifest.take("ending", str, nullable=True),
        sensors=manifest.names("sensors"),
        mirrors=manifest.names("mirrors"),
        segments=tuple(map(_segment, manifest.entries("segments"))),
        gaps=tuple(map(_gap, manifest.entries("gaps"))),
    )
