"""Calls libaortc as a driver in C would, through the Python package's declarations of aortc.h."""

import ctypes
import functools
from typing import Any, NamedTuple, Self

import numpy as np
import pytest

from aortc.library import Format, Options, Received, load
from support.config import Array
from support.messages import DTYPE_CODES
from support.program import PATIENCE_S, PROGRAM, is_sanitized

LIBRARY = PROGRAM.parent / "libaortc.so.0"
ERROR, OK, AGAIN, DONE = -1, 0, 1, 2
SPIN, BIND, CONNECT, PUSH_PULL, NO_HEADER = 1, 2, 4, 8, 16
DTYPES = {code: name for name, code in DTYPE_CODES.items()}


@functools.cache
def require_library() -> None:
    if is_sanitized() or not (PROGRAM.parent / "cmake_install.cmake").exists():
        pytest.skip(f"{PROGRAM} is sanitized or outside its build folder, so its library cannot be loaded")


@functools.cache
def library() -> ctypes.CDLL:
    require_library()
    loaded, pointer = load(str(LIBRARY)), ctypes.c_void_p
    loaded.aortc_camera_buffer.restype, loaded.aortc_camera_buffer.argtypes = pointer, [pointer]
    loaded.aortc_camera_format.restype, loaded.aortc_camera_format.argtypes = Format, [pointer]
    loaded.aortc_camera_send.argtypes = pointer, pointer, ctypes.c_uint64, ctypes.c_int64
    loaded.aortc_camera_wait.argtypes = pointer, ctypes.c_double
    loaded.aortc_mirror_applied.argtypes = [pointer]
    return loaded


class Refused(Exception):
    """Has the text of aortc_error()."""


def checked(result: Any) -> Any:
    if result in (None, ERROR):
        raise Refused(library().aortc_error().decode())
    return result


def format_of(dtype: str, width: int, height: int = 1) -> Format:
    return Format(DTYPE_CODES[dtype], width, height)


class Handle:
    kind = ""

    def __init__(
        self, where: Any, name: str | None = None, position: Array | None = None, **fields: Any
    ) -> None:
        options = Options(**fields)
        if position is not None:
            options.position, options.position_bytes = position.ctypes.data, position.nbytes
        self.pointer = checked(self._function("open")(str(where).encode(), name and name.encode(), options))
        self.format = self._function("format")(self.pointer)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._function("close")(self.pointer)

    def _function(self, name: str) -> Any:
        return getattr(library(), f"aortc_{self.kind}_{name}")

    def _array_at(self, address: int) -> Array:
        dtype = np.dtype(DTYPES[self.format.dtype])
        memory = (ctypes.c_char * (self.format.width * self.format.height * dtype.itemsize)).from_address(
            address
        )
        return np.frombuffer(memory, dtype)


class Camera(Handle):
    kind = "camera"

    def wait(self, timeout_s: float = PATIENCE_S) -> int:
        return checked(library().aortc_camera_wait(self.pointer, timeout_s))

    def buffer(self) -> Array:
        return self._array_at(library().aortc_camera_buffer(self.pointer)).reshape(self.format.height, -1)

    def send(self, pixels: Array, frame: int, time_ns: int = 0) -> int:
        return checked(library().aortc_camera_send(self.pointer, pixels.ctypes.data, frame, time_ns))

    def send_rows(self, pixels: Array, first: int, end: int, frame: int) -> int:
        rows = pixels[first:end]
        return checked(
            library().aortc_camera_send_rows(self.pointer, rows.ctypes.data, first, end - first, frame, 0)
        )


class Shape(NamedTuple):
    values: Array
    command: Received


class Mirror(Handle):
    kind = "mirror"

    def poll(self, timeout_s: float = 0) -> Shape | None:
        command = Received()
        if checked(library().aortc_mirror_receive(self.pointer, command, timeout_s)) == AGAIN:
            return None
        return Shape(self._array_at(command.values).copy(), command)

    def receive(self) -> Shape:
        shape = self.poll(PATIENCE_S)
        assert shape, "gave up waiting for a command"
        return shape

    def catch_up(self) -> Array:
        """The shapes up to the first that is not limited."""
        shapes = [self.receive()]
        while shapes[-1].command.limited:
            shapes.append(self.receive())
        return np.array([shape.values for shape in shapes], np.float64)

    def applied(self) -> None:
        library().aortc_mirror_applied(self.pointer)
