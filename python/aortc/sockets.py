"""What every socket of this package shares."""

import math
import time
from typing import Self

import zmq

from aortc.errors import AortcError, ConfigError

_EVERY_INTERFACE = ("tcp://*:", "tcp://0.0.0.0:", "tcp://[::]:", "tcp://lo:")
_LONGEST_POLL_S = 3600.0


class Deadline:
    """A time-out that has begun. None never ends."""

    def __init__(self, timeout_s: float | None) -> None:
        if timeout_s is not None and not timeout_s >= 0:
            raise ValueError(f"timeout_s: found {timeout_s}, expected 0 or more, or None")
        self.timeout_s = math.inf if timeout_s is None else timeout_s
        self._end_s = time.monotonic() + self.timeout_s

    def __str__(self) -> str:
        return f"within {self.timeout_s:g} s"

    @property
    def left_s(self) -> float:
        return max(self._end_s - time.monotonic(), 0.0)

    @property
    def passed(self) -> bool:
        return self.left_s == 0

    def wait(self, *sockets: "zmq.Socket[bytes]", event: int = zmq.POLLIN) -> bool:
        """Whether one of them became ready in time."""
        poller = zmq.Poller()
        for socket in sockets:
            poller.register(socket, event)
        while not poller.poll(math.ceil(min(self.left_s, _LONGEST_POLL_S) * 1000)):
            if self.passed:
                return False
        return True


class Peer:
    """Owns a socket. It ends with `disconnect`, since `close` is an order to the loop."""

    def __init__(self, kind: int) -> None:
        self._opened: zmq.Socket[bytes] = zmq.Context.instance().socket(kind)
        self._opened.setsockopt(zmq.LINGER, 0)
        self._opened.setsockopt(zmq.RECONNECT_IVL, 20)
        self.endpoint = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.disconnect()

    def __del__(self) -> None:
        if hasattr(self, "_opened"):
            self.disconnect()

    def disconnect(self) -> None:
        self._opened.close()

    @property
    def _socket(self) -> "zmq.Socket[bytes]":
        if self._opened.closed:
            raise AortcError(f"{self.endpoint}: used after disconnect()")
        return self._opened

    def _open(self, endpoint: str, bind: bool) -> None:
        if not bind and endpoint.startswith(_EVERY_INTERFACE):
            endpoint = "tcp://127.0.0.1:" + endpoint.rpartition(":")[2]
        if bind and endpoint.startswith("tcp://localhost:"):  # libzmq binds to no host name
            endpoint = endpoint.replace("localhost", "127.0.0.1")
        self.endpoint = endpoint
        try:
            if not endpoint.startswith(("ipc://", "tcp://")):
                raise ConfigError(f"found the endpoint {endpoint}, expected ipc://PATH or tcp://HOST:PORT")
            self._socket.setsockopt(zmq.IPV6, endpoint.startswith("tcp://["))
            (self._socket.bind if bind else self._socket.connect)(endpoint)
        except zmq.ZMQError as error:
            raise ConfigError(f"cannot {'bind' if bind else 'connect to'} {endpoint}: {error}") from error
