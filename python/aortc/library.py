"""libaortc through ctypes, for shared memory and SdkMirror. It is loaded only for those. See aortc.h."""

import ctypes
import functools
import math
import os
from typing import Any

import numpy as np

from aortc.config import Where
from aortc.errors import AortcError, ConfigError, ProtocolError
from aortc.messages import Array, dtype_of

_SONAME = "libaortc.so.0"
_ERROR, _OK, _DONE = -1, 0, 2


class Format(ctypes.Structure):
    _fields_ = (("dtype", ctypes.c_uint32), ("width", ctypes.c_uint32), ("height", ctypes.c_uint32))


class Options(ctypes.Structure):
    _fields_ = (
        ("flags", ctypes.c_uint32),
        ("format", Format),
        ("endpoint", ctypes.c_char_p),
        ("position", ctypes.c_void_p),
        ("position_bytes", ctypes.c_size_t),
        ("min", ctypes.c_double),
        ("max", ctypes.c_double),
        ("step", ctypes.c_double),
        ("rate_hz", ctypes.c_double),
        ("reserved", ctypes.c_uint64 * 8),
    )


class Received(ctypes.Structure):
    _fields_ = (
        ("values", ctypes.c_void_p),
        ("frame", ctypes.c_uint64),
        ("time_ns", ctypes.c_int64),
        ("generation", ctypes.c_uint64),
        ("sequence", ctypes.c_uint64),
        ("run", ctypes.c_uint32),
        ("state", ctypes.c_uint16),
        ("own_clock", ctypes.c_bool),
        ("limited", ctypes.c_bool),
        ("reserved", ctypes.c_uint64 * 2),
    )


class Sdk(ctypes.Structure):
    _fields_ = (
        ("serial", ctypes.c_char_p),
        ("min", ctypes.c_double),
        ("max", ctypes.c_double),
        ("reserved", ctypes.c_uint64 * 4),
    )


_POINTER, _ROW = ctypes.c_void_p, ctypes.c_uint32
_OPEN = _POINTER, ctypes.c_char_p, ctypes.c_char_p, ctypes.POINTER(Options)
# Each has the result's type, and then those of the arguments.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "aortc_error": (ctypes.c_char_p,),
    "aortc_camera_open": _OPEN,
    "aortc_camera_close": (None, _POINTER),
    "aortc_camera_send_rows": (ctypes.c_int, _POINTER, _POINTER, _ROW, _ROW, ctypes.c_uint64, ctypes.c_int64),
    "aortc_mirror_open": _OPEN,
    "aortc_mirror_close": (None, _POINTER),
    "aortc_mirror_format": (Format, _POINTER),
    "aortc_mirror_receive": (ctypes.c_int, _POINTER, ctypes.POINTER(Received), ctypes.c_double),
    "aortc_sdk_mirror_open": (*_OPEN, ctypes.POINTER(Sdk)),
    "aortc_sdk_mirror_connect": (ctypes.c_int, _POINTER, ctypes.c_uint32),
    "aortc_sdk_mirror_receive": (ctypes.c_int, _POINTER, ctypes.POINTER(_POINTER), ctypes.c_double),
    "aortc_sdk_mirror_stop": (None, _POINTER),
    "aortc_sdk_mirror_close": (None, _POINTER),
}


@functools.cache
def load(file: str) -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(file)
        for name, (result, *arguments) in _SIGNATURES.items():
            function = getattr(library, name)
            function.restype, function.argtypes = result, arguments
    except (OSError, AttributeError) as error:
        raise ConfigError(
            f"SdkMirror or shared memory needs libaortc ({error}); "
            "install aortc, or set AORTC_LIBRARY to its file"
        ) from error
    return library


class _Handle:
    """Owns an aortc_camera, an aortc_mirror or an aortc_sdk_mirror."""

    def __init__(self, kind: str, where: Where, name: str | None, options: Options, *more: Sdk) -> None:
        self._pointer: int | None = None
        self._library = load(os.environ.get("AORTC_LIBRARY") or _SONAME)
        self._close = getattr(self._library, f"aortc_{kind}_close")
        open_it = getattr(self._library, f"aortc_{kind}_open")
        self._pointer = open_it(os.fsencode(where), name.encode() if name else None, options, *more)
        if not self._pointer:
            raise ConfigError(self._error())

    def __del__(self) -> None:
        self.close()

    def close(self) -> None:
        pointer, self._pointer = self._pointer, None
        if pointer:
            self._close(pointer)

    def _opened(self) -> int:
        if not self._pointer:
            raise AortcError("used after disconnect()")
        return self._pointer

    def _error(self) -> str:
        return str(self._library.aortc_error().decode(errors="replace"))


class LibraryCamera(_Handle):
    def __init__(self, where: Where, name: str | None) -> None:
        super().__init__("camera", where, name, Options())

    def send_rows(self, rows: Array, first_row: int, frame: int, time_ns: int) -> None:
        """The caller must have checked the width and the type of the rows against the configuration."""
        if not (0 <= frame < 2**64 and -(2**63) <= time_ns < 2**63):
            raise ValueError(f"found frame {frame} and time_ns {time_ns}, expected numbers that fit 64 bits")
        rows = np.ascontiguousarray(rows, rows.dtype.newbyteorder("<"))
        arguments = rows.ctypes.data, first_row, len(rows), frame, time_ns
        if self._library.aortc_camera_send_rows(self._opened(), *arguments) == _ERROR:
            raise ProtocolError(self._error())


class LibraryMirror(_Handle):
    """It checks commands against the file's limits, and leaves the slew to its caller."""

    def __init__(self, where: Where, name: str | None, position: Array | None) -> None:
        options = Options(step=math.inf)
        if position is not None:
            position = np.ascontiguousarray(position)
            options.position, options.position_bytes = position.ctypes.data, position.nbytes
        super().__init__("mirror", where, name, options)
        self.format: Format = self._library.aortc_mirror_format(self._pointer)

    def receive(self, timeout_s: float) -> tuple[Received, Array] | None:
        """The values are a copy: a vector where the height is 1. None may also mean that a signal came."""
        received = Received()
        result = self._library.aortc_mirror_receive(self._opened(), received, timeout_s)
        if result == _ERROR:
            raise ProtocolError(self._error())
        if result != _OK:
            return None
        height, width = self.format.height, self.format.width
        values = np.empty(width if height == 1 else (height, width), dtype_of(self.format.dtype))
        ctypes.memmove(values.ctypes.data, received.values, values.nbytes)
        return received, values


class LibrarySdkMirror(_Handle):
    def __init__(self, where: Where, name: str | None, serial: str, min: float, max: float) -> None:
        super().__init__("sdk_mirror", where, name, Options(), Sdk(serial.encode(), min, max))
        self.done = False
        """Whether the ramp to zero is over."""
        self._actuators = 0

    def connect(self, actuators: int) -> None:
        if not 0 <= actuators < 2**32:
            raise ValueError(f"actuators: found {actuators}, expected the SDK's count")
        if self._library.aortc_sdk_mirror_connect(self._opened(), actuators) == _ERROR:
            raise ConfigError(self._error())
        self._actuators = actuators

    def receive(self, timeout_s: float) -> Array | None:
        """The values are a copy."""
        address = ctypes.c_void_p()
        result = self._library.aortc_sdk_mirror_receive(self._opened(), address, timeout_s)
        if result == _ERROR:
            raise ProtocolError(self._error())
        self.done = result == _DONE
        if result != _OK:
            return None
        values = np.empty(self._actuators, np.float64)
        ctypes.memmove(values.ctypes.data, address, values.nbytes)
        return values

    def stop(self) -> None:
        self._library.aortc_sdk_mirror_stop(self._opened())
