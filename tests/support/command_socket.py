"""A stand-in for the daemon's end of a mirror's sink, which shows a driver's reports."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import zmq
from numpy.typing import ArrayLike

from support.config import Array
from support.messages import DTYPE_CODES, LAYOUT, Header, encode
from support.peers import Peer

RUN = 7
DTYPES = {code: name for name, code in DTYPE_CODES.items()}


class DriverReport(NamedTuple):
    header: Header
    shape: Array  # empty in the report of a command


class CommandSocket(Peer):
    def __init__(self, endpoint: str, bind: bool = True) -> None:
        super().__init__(zmq.XPUB, endpoint, bind)
        self.history: list[DriverReport] = []

    def send(self, values: ArrayLike, sequence: int, **fields: Any) -> None:
        """The frame's counter is 100 more than `sequence`."""
        fields = {"run": RUN, "sequence": sequence, "frame": 100 + sequence} | fields
        self.socket.send(encode(np.asarray(values, np.float32), **fields))

    def report(self, wanted: Callable[[Header], object] = lambda _: True) -> DriverReport:
        """The next wanted report."""
        return next(found for parts in self.incoming("a report") if (found := self._accept(parts, wanted)))

    def waiting_report(self) -> DriverReport | None:
        """Reads one message, if one has come."""
        return self._accept(self.socket.recv_multipart(), bool) if self.socket.poll(0) else None

    def shape(self) -> DriverReport:
        return self.report(lambda header: header.rows == 1)

    def reports_within(self, seconds: float) -> list[DriverReport]:
        """For showing that none comes: all until it has been quiet for that long, or five have come."""
        first = len(self.history)
        while len(self.history) < first + 5 and self.socket.poll(int(seconds * 1000)):
            self._accept(self.socket.recv_multipart(), bool)
        return self.history[first:]

    def _accept(self, parts: list[bytes], wanted: Callable[[Header], object]) -> DriverReport | None:
        (message,) = parts
        if message[0] in (0, 1):  # a subscription, or its end
            return None
        header = Header(*LAYOUT.unpack_from(message))
        assert (header.magic, header.first_row) == (b"AOR1", 0) and header.rows in (0, 1)
        shape = np.frombuffer(message, DTYPES[header.dtype], offset=LAYOUT.size)
        assert shape.size == header.rows * header.width * header.height
        self.history.append(DriverReport(header, shape))
        return self.history[-1] if wanted(header) else None
