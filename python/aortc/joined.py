"""Arrays and tables whose rows lie in several files, and are read only when indexed."""

import itertools
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from aortc.errors import RecordingError
from aortc.mapped_fits import Stored, native
from aortc.messages import Array

_TEXTS = ("KIND", "STATE", "CAUSE")
_NUMBERS = (
    *("ROW", "SEQUENCE", "GENERATION", "FRAME", "TIME_NS", "UTC_NS", "LATENCY_NS"),
    *("MIRRORS", "CLOSED", "ABSENT", "OFFLOADED", "RAMP_NS"),
)
_STEP = np.dtype(
    [(name, "U16") for name in _TEXTS] + [(name, "u8" if name == "FRAME" else "i8") for name in _NUMBERS]
)
_PIECE_BYTES = 1 << 22


class _Joined:
    def __init__(self, parts: Sequence[Stored], row_shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self._parts = parts
        self._starts = [0, *itertools.accumulate(part.shape[0] for part in parts)]
        self.shape = (self._starts[-1], *row_shape)
        self.dtype = dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of shape {self.shape}>"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("the rows are in files, so they can only be copied")
        return np.asarray(self._take(slice(None)), dtype)

    def __iter__(self) -> Iterator[Any]:
        rows = 1 + _PIECE_BYTES // (self.dtype.itemsize * int(np.prod(self.shape[1:])))
        for first in range(0, len(self), rows):
            yield from self._take(slice(first, first + rows))

    def _read(self, part: int, rows: slice | Array, within: tuple[Any, ...]) -> Array:
        raise NotImplementedError

    def _take(self, rows: Any, within: tuple[Any, ...] = ()) -> Any:
        """`within` indexes each row."""
        if isinstance(rows, slice):
            wanted = range(len(self))[rows]
            if wanted.step < 0:
                return self._take_range(wanted[::-1], within)[::-1]
            return self._take_range(wanted, within)
        if np.ndim(rows) == 0:
            row = operator.index(rows)
            if not -len(self) <= row < len(self):
                raise IndexError(f"found row {row}, expected one of {len(self)}")
            return self._take_range(range(row % len(self), row % len(self) + 1), within)[0]
        return self._take_each(np.asarray(rows), within)

    def _empty(self, rows: int, within: tuple[Any, ...]) -> Array:
        none = np.empty((0, *self.shape[1:]), self.dtype)[(slice(None), *within)]
        return np.empty((rows, *none.shape[1:]), self.dtype)

    def _take_range(self, wanted: range, within: tuple[Any, ...]) -> Array:
        taken, done = self._empty(len(wanted), within), 0
        for part, (start, end) in enumerate(itertools.pairwise(self._starts)):
            left = wanted[done:]
            if here := range(left.start - start, min(left.stop, end) - start, left.step):
                taken[done : done + len(here)] = self._read(
                    part, slice(here.start, here.stop, here.step), within
                )
                done += len(here)
        return taken

    def _take_each(self, rows: Array, within: tuple[Any, ...]) -> Array:
        if rows.dtype == bool and rows.shape == (len(self),):
            rows = np.flatnonzero(rows)
        if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
            raise IndexError(f"found {rows.dtype} of shape {rows.shape}, expected rows or {len(self)} flags")
        if rows.size and not -len(self) <= int(rows.min()) <= int(rows.max()) < len(self):
            raise IndexError(f"found rows from {rows.min()} to {rows.max()}, expected some of {len(self)}")
        rows = rows.astype(np.int64) % max(len(self), 1)
        parts = np.searchsorted(self._starts, rows, side="right") - 1
        taken = self._empty(len(rows), within)
        for part in np.unique(parts):
            taken[parts == part] = self._read(part, rows[parts == part] - self._starts[part], within)
        return taken


class Stream(_Joined):
    """An array with a row for each frame. Indexing gives a NumPy array, and reads only what it names."""

    def __init__(self, parts: Sequence[Stored]) -> None:
        super().__init__(parts, parts[0].shape[1:], parts[0].dtype.newbyteorder("="))

    def __getitem__(self, key: Any) -> Any:
        key = key if isinstance(key, tuple) else (key,)
        if not key or key[0] is Ellipsis:
            return self._take(slice(None), key)
        return self._take(key[0], key[1:])

    def _read(self, part: int, rows: slice | Array, within: tuple[Any, ...]) -> Array:
        return native(self._parts[part].map()[rows][(slice(None), *within)])


class Table(_Joined):
    """Frames or events. A name gives a column, and any other index gives records."""

    def __init__(self, parts: Sequence[Stored], frames_before: Sequence[int]) -> None:
        super().__init__(parts, (), _STEP)
        self._frames_before = frames_before
        for part, name in itertools.product(parts, _TEXTS + _NUMBERS):
            if name not in (part.dtype.names or ()) or (part.dtype[name].kind == "S") != (name in _TEXTS):
                raise RecordingError(f"{part.file}: found no column {name} of the format's type")

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return self._take(key)
        columns = [self._column(part, stored.map(), key) for part, stored in enumerate(self._parts)]
        return np.concatenate([np.empty(0, _STEP[key]), *columns])

    def _column(self, part: int, records: Array, name: str) -> Array:
        if name not in _TEXTS + _NUMBERS:
            raise KeyError(f"found {name!r}, expected one of: {', '.join(_TEXTS + _NUMBERS)}")
        if name in _TEXTS:
            # There are few distinct ones, and NumPy's text functions are slow.
            texts, places = np.unique(records[name], return_inverse=True)
            words = [text.partition(b"\0")[0].rstrip().decode("latin-1") for text in texts]
            return np.asarray(np.array(words, "U16")[places])
        column = np.array(records[name]).astype(_STEP[name])
        return column + self._frames_before[part] if name == "ROW" else column

    def _read(self, part: int, rows: slice | Array, within: tuple[Any, ...]) -> Array:
        stored = self._parts[part].map()[rows]
        records = np.empty(len(stored), _STEP)
        for name in _TEXTS + _NUMBERS:
            records[name] = self._column(part, stored, name)
        return records
