"""A client's way to the daemon's control or telemetry socket, with its CURVE keys."""

import os
import struct
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import zmq
from zmq.utils import z85

from aortc import config
from aortc.config import Where
from aortc.errors import AccessDenied, ConfigError, Unreachable
from aortc.sockets import Deadline, Peer

_KEY_LETTERS = 40
_decode_z85: Callable[[bytes], bytes] = z85.decode  # pyzmq leaves it untyped


def _is_key(text: bytes) -> bool:
    try:
        return len(text) == _KEY_LETTERS and bool(_decode_z85(text))
    except (KeyError, ValueError, struct.error):
        return False


def _read_key(file: Where) -> bytes:
    if not (os.path.isfile(file) and os.access(file, os.R_OK)):
        # Not echoed, in case it is a secret key itself.
        name = "the key" if _is_key(os.fsencode(file)) else file
        raise ConfigError(f"{name}: found no readable file, expected one from aortc keygen")
    with Path(file).open("rb") as stream:
        text = stream.read(256).strip()
    if not _is_key(text):
        raise ConfigError(f"{file}: found no key, expected the 40 characters that aortc keygen writes")
    return text


@dataclass(frozen=True)
class Address:
    endpoint: str
    server_key: bytes = b""  # empty without CURVE
    secret_key: bytes = field(default=b"", repr=False)


def find_address(where: Where, section: str, key: Where | None, server_key: Where | None) -> Address:
    """Whoever can read the daemon's secret key needs no other. Its public key lies beside it."""
    endpoint, public, secret = str(where), b"", b""
    if server_key is not None:
        text = os.fsencode(server_key)
        public = text if _is_key(text) and not os.path.isfile(server_key) else _read_key(server_key)
    if not config.is_endpoint(where):
        settings = config.load(where)
        endpoint = settings.endpoint(f"{section}.zmq")
        if settings.find(f"{section}.curve.key") is not None:
            file = settings.path(f"{section}.curve.key")
            secret = _read_key(file) if os.access(file, os.R_OK) else b""
            public = public or (zmq.curve_public(secret) if secret else _read_key(file.with_suffix(".pub")))
    if not public:
        if key is not None:
            raise ConfigError(f"key: expected the daemon's too, from server_key or {section}.curve.key")
        return Address(endpoint)
    return Address(endpoint, public, _read_key(key) if key is not None else secret or zmq.curve_keypair()[1])


class Connection(Peer):
    """A socket that knows whether the daemon is at its other end."""

    def __init__(self, kind: int, address: Address) -> None:
        super().__init__(kind)
        self._uses_curve = bool(address.server_key)
        if self._uses_curve:
            self._socket.setsockopt(zmq.CURVE_SERVERKEY, address.server_key)
            self._socket.setsockopt(zmq.CURVE_SECRETKEY, address.secret_key)
            self._socket.setsockopt(zmq.CURVE_PUBLICKEY, zmq.curve_public(address.secret_key))
        name = f"inproc://aortc-{uuid.uuid4().hex}"
        events = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_DISCONNECTED
        self._monitor: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.PAIR)
        self._monitor.setsockopt(zmq.RCVHWM, 0)  # a full queue would stall all of libzmq
        self._socket.monitor(name, events)
        self._monitor.connect(name)
        self._connected = False
        self._open(address.endpoint, bind=False)

    def disconnect(self) -> None:
        if not self._opened.closed and hasattr(self, "_monitor"):
            self._opened.monitor(None, 0)
            self._monitor.close(0)
        super().disconnect()

    def _is_connected(self) -> bool:
        while self._monitor.poll(0):
            (event,) = struct.unpack_from("=H", self._monitor.recv_multipart()[0])
            self._connected = event == zmq.EVENT_HANDSHAKE_SUCCEEDED
            if event == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
                raise AccessDenied(f"{self.endpoint} refused this client's key: is it in curve.clients?")
        return self._connected

    def _wait_connected(self, deadline: Deadline) -> None:
        while not self._is_connected():
            if deadline.passed:
                doubt = (
                    "is server_key its key" if self._uses_curve else "may this user reach it without a key"
                )
                raise Unreachable(
                    f"no daemon answered at {self.endpoint} {deadline}: does it run, and {doubt}?"
                )
            deadline.wait(self._monitor)
