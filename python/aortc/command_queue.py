"""The commands that wait for a driver, and its reports on them: see docs/messages.md."""

import select
import struct
import threading
import time
import uuid
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import zmq

from aortc.errors import ProtocolError
from aortc.messages import Array, Header, decode, encode
from aortc.sockets import Deadline

_MOST_WAITING = 1000
_SHAPE_EVERY_S = 0.1
_UPKEEP_EVERY_S = 0.025
_AWAY_AFTER_S = 0.05  # a program that has not come back by then is thinking or hung


@dataclass
class _Waiting:
    command: tuple[Header, Array] | ProtocolError
    greets: bool = False  # it only repeats where the daemon takes the mirror to be
    reported: bool = False


@dataclass
class _InHand:
    unreported: Header | None
    shape: Array
    handed_ns: int


class CommandQueue:
    """Reads a socket that is not open yet, and reports on it if `reports`.

    The program's thread uses the socket inside `attended`. While the program is away, a thread of this object
    does, so that the daemon can tell a program that is thinking from one that leaves commands waiting.
    """

    def __init__(
        self,
        socket: "zmq.Socket[bytes]",
        *,
        reports: bool,
        binds: bool,
        bare_dtype: np.dtype[np.generic] | None,
    ) -> None:
        self._socket, self._reports, self._binds, self._bare_dtype = socket, reports, binds, bare_dtype
        self._waiting: deque[_Waiting] = deque()
        self._newest: tuple[Header, Array] | None = None
        self._taken: Header | None = None  # the last command taken, until it is handed over
        self._in_hand: _InHand | None = None
        self._shape: Array | None = None
        self._applied = Header(rows=0)
        self._simulated = self._explicit = self._connected = False
        self._shape_due_s = 0.0
        self._left_s = time.monotonic()
        self._lock = threading.RLock()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._stand_in, name="aortc-reports", daemon=True)

        name = f"inproc://aortc-{uuid.uuid4().hex}"
        self._monitor: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.PAIR)
        self._monitor.setsockopt(zmq.RCVHWM, 0)  # a full queue would stall all of libzmq
        socket.monitor(name, zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED)
        self._monitor.connect(name)

    def start(self, shape: Array | None) -> None:
        """Call it once the socket is open. `shape` is the mirror's as the sink would send it, if known."""
        self._shape = shape
        if self._reports:
            self._thread.start()

    def close(self) -> None:
        self._closed.set()
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join()
        if not self._socket.closed:
            self._socket.monitor(None, 0)
        self._monitor.close(0)

    @contextmanager
    def attended(self, *, simulated: bool) -> Iterator[None]:
        """The program has come back for a command. A simulated mirror follows those that it passes over."""
        with self._lock:
            self._simulated = simulated
            try:
                self._report_in_hand(time.time_ns())
                yield
                if simulated:
                    self._report_in_hand(time.time_ns())
            finally:
                self._left_s = time.monotonic()

    def take(self, deadline: Deadline) -> tuple[Header, Array] | None:
        """The next command, or None at the deadline. Raises ProtocolError for one that is malformed."""
        self._report_in_hand(time.time_ns())
        self._taken = None
        while True:
            self._read_sockets()
            if self._waiting:
                break
            self._report_shape_if_due()
            if deadline.passed:
                return None
            Deadline(min(deadline.left_s, _UPKEEP_EVERY_S)).wait(self._socket, self._monitor)
        first = self._waiting.popleft()
        if isinstance(first.command, ProtocolError):
            raise first.command
        self._taken = None if first.reported else first.command[0]
        return first.command

    def hand_over(self, shape: Array) -> None:
        """The program is given this shape, for the last command taken."""
        self._in_hand = _InHand(self._taken, shape, time.time_ns())
        self._taken = None

    def applied(self) -> None:
        with self._lock:
            self._explicit = True
            self._report_in_hand(time.time_ns())

    def _read_sockets(self) -> None:
        while _readable(self._monitor):
            (event,) = struct.unpack_from("=H", self._monitor.recv_multipart()[0])
            # A socket that binds queues nothing for an absent daemon, and the one who left may be a stranger.
            if event == zmq.EVENT_HANDSHAKE_SUCCEEDED or not self._binds:
                self._connected, self._shape_due_s = event == zmq.EVENT_HANDSHAKE_SUCCEEDED, 0.0
        while self._can_read():
            try:
                header, values = self._decode(b"".join(self._socket.recv_multipart()))
            except ProtocolError as error:
                self._waiting.append(_Waiting(error))
                continue
            before, self._newest = self._newest, (header, values)
            greets = header.own_clock and (
                before is None or before[0].run != header.run or np.array_equal(before[1], values)
            )
            self._waiting.append(_Waiting(self._newest, greets))

    def _can_read(self) -> bool:
        # The daemon counts on a silent driver holding no more than ZeroMQ's own queue.
        return _readable(self._socket) and len(self._waiting) < (_MOST_WAITING if self._reports else 1)

    def _decode(self, message: bytes) -> tuple[Header, Array]:
        if self._bare_dtype is None:
            return decode(message)
        if len(message) % self._bare_dtype.itemsize != 0:
            raise ProtocolError(f"found {len(message)} bytes, expected values of {self._bare_dtype.name}")
        return Header(), np.frombuffer(message, self._bare_dtype)

    def _report_in_hand(self, time_ns: int) -> None:
        if (in_hand := self._in_hand) is None:
            return
        self._in_hand, self._shape = None, in_hand.shape
        if in_hand.unreported:
            self._report_command(in_hand.unreported, time_ns)
        self._shape_due_s = time.monotonic() + _SHAPE_EVERY_S

    def _report_command(self, command: Header, time_ns: int) -> None:
        self._applied = Header(
            rows=0, frame=command.frame, time_ns=time_ns, sequence=command.sequence, run=command.run
        )
        self._send(None)

    def _report_shape_if_due(self) -> None:
        if not self._waiting and not self._in_hand and time.monotonic() >= self._shape_due_s:
            self._send(self._shape)

    def _send(self, shape: Array | None) -> None:
        if not self._reports:
            return
        self._read_sockets()
        # libzmq would keep a report for the next daemon, so none is sent while there is no connection.
        if not self._connected or (shape is not None and self._waiting):
            return
        layout = np.empty((1, 0), np.float32) if self._shape is None else np.atleast_2d(self._shape)
        header = self._applied._replace(
            width=layout.shape[1], height=len(layout), rows=int(shape is not None)
        )
        self._socket.send(encode(header, layout[: 0 if shape is None else None]), zmq.DONTWAIT)
        self._shape_due_s = time.monotonic() + _SHAPE_EVERY_S

    def _stand_in(self) -> None:
        arrivals = select.poll()
        with self._lock:
            if self._closed.is_set():
                return
            arrivals.register(self._socket.FD, select.POLLIN)
        try:
            while not self._closed.is_set():
                if self._keep_up():
                    arrivals.poll(_UPKEEP_EVERY_S * 1000)
                else:
                    self._closed.wait(_UPKEEP_EVERY_S)
        except zmq.ZMQError:
            # The garbage collector may close the socket from this very thread.
            if not self._closed.is_set():
                raise

    def _keep_up(self) -> bool:
        """Reports for a program that is away, and returns whether it is."""
        if not self._lock.acquire(blocking=False):
            return False
        try:
            away = time.monotonic() - self._left_s >= _AWAY_AFTER_S
            while not self._closed.is_set():
                self._read_sockets()
                if away:
                    self._report_what_needs_no_program()
                self._report_shape_if_due()
                if not self._can_read():
                    break
            return away
        finally:
            self._lock.release()

    def _report_what_needs_no_program(self) -> None:
        """A command that waits for a real mirror is never reported, so that a hung driver stalls the loop."""
        unreported = [waiting for waiting in self._waiting if not waiting.reported]
        if not self._simulated and not all(waiting.greets for waiting in unreported):
            return
        if self._in_hand and self._explicit:
            return
        if self._in_hand:
            self._report_in_hand(self._in_hand.handed_ns)
        for waiting in unreported:
            waiting.reported = True
            if not isinstance(waiting.command, ProtocolError):
                self._report_command(waiting.command[0], time.time_ns())


def _readable(socket: "zmq.Socket[bytes]") -> bool:
    return bool(int(socket.getsockopt(zmq.EVENTS)) & zmq.POLLIN)
