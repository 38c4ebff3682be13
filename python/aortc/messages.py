"""Frames, commands and arrays on the wire: a 64-byte header, then the values."""

import struct
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aortc.errors import ProtocolError

Array = NDArray[Any]
Json = dict[str, Any]

OWN_CLOCK = 1

_MAGIC = b"AOR1"
_LAYOUT = struct.Struct("<4sHHIIIIQqQQII")
_CODES = {"uint8": 1, "uint16": 3, "int16": 4, "uint32": 5, "int32": 6, "float32": 9, "float64": 10}
_DTYPES = {code: np.dtype(name).newbyteorder("<") for name, code in _CODES.items()}


class State(IntEnum):
    OPEN = 0
    CLOSED = 1
    FAULT = 2
    HOLD = 3


class Header(NamedTuple):
    """The fields after the magic and the type, which the values carry."""

    state: State = State.OPEN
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
        """Whether it was sent with no frame behind it."""
        return bool(self.flags & OWN_CLOCK)


def dtype_of(code: int) -> np.dtype[Any]:
    return _DTYPES[code]


def has_wire_type(array: Array) -> bool:
    return array.dtype.name in _CODES


def bare_values(array: Array) -> bytes:
    if not has_wire_type(array):
        raise ValueError(f"found values of {array.dtype}, expected one of: {', '.join(_CODES)}")
    return array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()


def encode(header: Header, array: Array) -> bytes:
    values = bare_values(array)
    try:
        return _LAYOUT.pack(_MAGIC, _CODES[array.dtype.name], *header) + values
    except struct.error as error:
        raise ValueError(f"found {header}, expected whole numbers that fit their fields") from error


def decode(message: bytes) -> tuple[Header, Array]:
    """The values are a writable copy: a vector where the height is 1, and otherwise (rows, width)."""
    if len(message) < _LAYOUT.size or not message.startswith(_MAGIC):
        raise ProtocolError(f"found a message that starts {message[:4]!r}, expected a 64-byte AOR1 header")
    _, code, state, *fields = _LAYOUT.unpack_from(message)
    if code not in _DTYPES or state > max(State):
        raise ProtocolError(f"found dtype {code} and state {state} in a header, expected known codes")
    header, dtype = Header(State(state), *fields), _DTYPES[code]
    if len(message) - _LAYOUT.size != header.rows * header.width * dtype.itemsize:
        raise ProtocolError(
            f"found {len(message) - _LAYOUT.size} bytes of values, "
            f"expected {header.width} x {header.rows} of {dtype.name}"
        )
    values = np.frombuffer(message, dtype, offset=_LAYOUT.size).copy()
    return header, values if header.height == 1 else values.reshape(header.rows, header.width)
