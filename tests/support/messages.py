"""The wire format, written from docs/messages.md."""

import struct
from typing import Any, NamedTuple

import numpy as np

from support.config import Array

LAYOUT = struct.Struct("<4sHHIIIIQqQQII")
DTYPE_CODES = {"uint8": 1, "uint16": 3, "int16": 4, "uint32": 5, "int32": 6, "float32": 9, "float64": 10}
OPEN, CLOSED, FAULT, HOLD = range(4)


class Header(NamedTuple):
    magic: bytes = b"AOR1"
    dtype: int = 9
    state: int = 0
    width: int = 0
    height: int = 1
    first_row: int = 0
    rows: int = 1
    frame: int = 0
    time_ns: int = 0
    generation: int = 0
    sequence: int = 0
    run: int = 0
    flags: int = 0

    @property
    def own_clock(self) -> bool:
        return bool(self.flags & 1)


def encode(array: Array, span: tuple[int, int] | None = None, **fields: Any) -> bytes:
    """A whole array, or its rows from span[0] up to span[1]. `fields` replace those of the header."""
    height, width = np.atleast_2d(array).shape
    first, end = span or (0, height)
    header = Header(
        dtype=DTYPE_CODES[array.dtype.name], width=width, height=height, first_row=first, rows=end - first
    )
    values = np.atleast_2d(array)[first:end].astype(array.dtype.newbyteorder("<"))
    return LAYOUT.pack(*header._replace(**fields)) + values.tobytes()


def decode(message: bytes) -> tuple[Header, Array]:
    """The header and the values, as a flat array."""
    header = Header(*LAYOUT.unpack_from(message))
    assert header.magic == b"AOR1"
    dtype = next(name for name, code in DTYPE_CODES.items() if code == header.dtype)
    values = np.frombuffer(message, dtype, offset=LAYOUT.size)
    assert values.size == header.rows * header.width
    return header, values
