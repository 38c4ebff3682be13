"""The camera's end of a sensor's source."""

import itertools
import operator
from typing import Literal

import numpy as np
import zmq
from numpy.typing import ArrayLike

from aortc import config
from aortc.config import Where
from aortc.errors import Unreachable
from aortc.library import LibraryCamera
from aortc.messages import Array, Header, bare_values, encode
from aortc.sockets import Deadline, Peer

_KINDS = {"pub": zmq.XPUB, "push": zmq.PUSH}
_LINGER_MS = 1000


class Camera(Peer):
    """Sends frames, and never waits for the daemon: what it has no room for is dropped.

    Given the daemon's configuration file, it suits the sensor `name` (or the only one), and checks each
    frame's size and type; a shared-memory source needs libaortc. Given an endpoint, `bind`, `pattern` and
    `header` describe this end of it.
    """

    def __init__(
        self,
        where: Where,
        name: str | None = None,
        *,
        bind: bool = True,
        pattern: Literal["pub", "push"] = "pub",
        header: bool = True,
    ) -> None:
        endpoint = str(where)
        self._format: tuple[int, int, str] | None = None
        self._stream: LibraryCamera | None = None
        if not config.is_endpoint(where):
            sensor = config.load(where).entry("sensors", name)
            if sensor.find("source.shm") is None:
                endpoint = sensor.endpoint("source.zmq")
            else:
                endpoint = "shm://" + sensor.text("source.shm")
                self._stream = LibraryCamera(where, name)
            bind, header = not sensor.flag("source.bind", False), sensor.flag("source.header", True)
            pattern = "push" if sensor.text("source.pattern", "sub") == "pull" else "pub"
            height, width = sensor.number("frame.height", "1"), sensor.number("frame.width")
            dtype = sensor.text("frame.dtype", "float32" if sensor.find("type") == "vector" else "uint16")
            self._format = int(height), int(width), dtype
        if pattern not in _KINDS:
            raise ValueError(f"pattern: found {pattern!r}, expected pub or push")
        super().__init__(_KINDS[pattern])
        self.frame = 0
        """The counter of the last frame that was begun."""
        self._has_header, self._publishes, self._subscribed = header, pattern == "pub", False
        self._socket.setsockopt(zmq.LINGER, _LINGER_MS)
        if not self._publishes:
            self._socket.setsockopt(zmq.IMMEDIATE, 1)  # old frames must not wait for a later daemon
        if self._stream:
            self.endpoint = endpoint
        else:
            self._open(endpoint, bind)

    def disconnect(self) -> None:
        if self._stream:
            self._stream.close()
        super().disconnect()

    def wait_connected(self, timeout_s: float | None = 10.0) -> None:
        """Returns once the daemon listens. Frames sent before that are lost. A stream cannot tell."""
        deadline = Deadline(timeout_s)
        while not self._stream and not self._is_connected():
            if not deadline.wait(self._socket, event=zmq.POLLIN if self._publishes else zmq.POLLOUT):
                raise Unreachable(f"no daemon listened for frames at {self.endpoint} {deadline}")

    def send(self, pixels: ArrayLike, *, frame: int | None = None, time_ns: int = 0, slices: int = 1) -> int:
        """Sends a frame of (height, width), and returns its counter: by default one more than the last.

        `time_ns` is the end of the exposure, as `time.time_ns()` counts.
        """
        image = _as_rows(pixels)
        height = len(image)
        if not 1 <= operator.index(slices) <= height:
            raise ValueError(f"slices: found {slices}, expected 1 to the frame's height, {height}")
        for first, end in itertools.pairwise(height * index // slices for index in range(slices + 1)):
            frame = self.send_rows(image[first:end], first, height, frame=frame, time_ns=time_ns)
        return self.frame

    def send_rows(
        self, rows: ArrayLike, first_row: int, height: int, *, frame: int | None = None, time_ns: int = 0
    ) -> int:
        """Sends one slice during a readout, and returns the frame's counter. Row 0 begins a new frame."""
        image = _as_rows(rows)
        count, width = image.shape
        if not 0 <= first_row <= height - count:
            raise ValueError(f"found {count} rows from row {first_row}, expected them within {height}")
        if self._format and self._format != (height, width, image.dtype.name):
            expected = "({}, {}) of {}".format(*self._format)
            raise ValueError(f"found a frame ({height}, {width}) of {image.dtype.name}, expected {expected}")
        if count < height and not self._has_header:
            raise ValueError("found a slice, expected a whole frame on a source without headers")
        if frame is None:
            frame = self.frame + 1 if first_row == 0 else self.frame
        if self._stream:
            self._stream.send_rows(image, first_row, frame, time_ns)
            self.frame = frame
            return frame
        header = Header(
            width=width, height=height, first_row=first_row, rows=count, frame=frame, time_ns=time_ns
        )
        message = encode(header, image) if self._has_header else bare_values(image)
        self.frame = frame
        try:
            self._socket.send(message, zmq.DONTWAIT, copy=False)
        except zmq.Again:
            pass  # the daemon counts it as lost
        return frame

    def _is_connected(self) -> bool:
        if not self._publishes:
            return bool(self._socket.poll(0, zmq.POLLOUT))
        while self._socket.poll(0):
            self._subscribed = self._socket.recv().startswith(b"\x01")
        return self._subscribed


def _as_rows(pixels: ArrayLike) -> Array:
    image = np.asarray(pixels)
    if image.ndim not in (1, 2) or image.size == 0:
        raise ValueError(f"found pixels of shape {image.shape}, expected (rows, width) or a vector")
    return image.reshape(-1, image.shape[-1])
