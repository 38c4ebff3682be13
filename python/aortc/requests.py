"""Requests to the control socket, and their replies."""

import json
import math
import uuid
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import zmq

from aortc.connection import Address, Connection
from aortc.errors import ConnectionLost, ProtocolError, Refused, Timeout
from aortc.messages import Header, Json, decode, encode, has_wire_type
from aortc.sockets import Deadline

_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


class Reply(NamedTuple):
    """What the daemon answered, and where it stood at that moment."""

    result: Json
    run: int
    generation: int
    sequence: int


def _for_json(key: str, value: Any, parts: list[bytes]) -> Any:
    """An array is added to `parts`, and a reference to it returned."""
    if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        return value
    if value is None or isinstance(value, str):
        return value
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{key}: found rows of different lengths, expected an array") from error
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{key}: found {type(value).__name__}, expected text, real numbers, a flag or None")
    if array.ndim == 0:
        if not math.isfinite(array.item()):
            raise ValueError(f"{key}: found {value}, expected a finite number")
        return array.item()
    if array.size == 0:
        raise ValueError(f"{key}: found an empty array, expected values")
    # Keys that hold a pair take only a JSON list, which also keeps float64's precision.
    if array.shape == (2,) and np.isfinite(array).all():
        return array.astype(np.float64).tolist()
    # The daemon would round it in the same way, but would hold twice the bytes meanwhile.
    if key == "reconstructor.matrix" and max(float(array.max()), -float(array.min())) <= _LARGEST_FLOAT32:
        array = array.astype(np.float32, copy=False)
    width = array.shape[-1]
    header = Header(width=width, height=array.size // width, rows=array.size // width)
    parts.append(encode(header, array if has_wire_type(array) else array.astype(np.float64)))
    return {"array": len(parts) - 1, "shape": array.shape}


def encode_values(values: Mapping[str, Any]) -> tuple[Json, list[bytes]]:
    if not isinstance(values, Mapping):
        raise TypeError(f"found {type(values).__name__}, expected a mapping of keys to values")
    parts: list[bytes] = []
    return {key: _for_json(key, value, parts) for key, value in values.items()}, parts


def _parse_reply(text: bytes, *parts: bytes) -> Reply:
    def resolve(node: Json) -> Any:
        if node.keys() == {"array", "shape"} and isinstance(node["array"], int):
            return decode(parts[node["array"]])[1].reshape(node["shape"])
        return node

    try:
        reply = json.loads(text, object_hook=resolve)
        if not reply["ok"]:
            raise Refused(*(reply["error"][name] for name in ("code", "key", "message")))
        return Reply(*(reply[name] for name in Reply._fields))
    except (ValueError, LookupError, TypeError) as error:
        raise ProtocolError(f"found a reply that starts {text[:40]!r}, expected the daemon's JSON") from error


class Requester(Connection):
    """One request at a time. After any failure but a refusal it must be disconnected."""

    def __init__(self, address: Address) -> None:
        super().__init__(zmq.DEALER, address)

    def ask(self, request: Json, parts: list[bytes], deadline: Deadline) -> Reply:
        text = json.dumps(request | {"id": uuid.uuid4().hex}, allow_nan=False).encode()
        # Nothing is sent before the handshake, so that no order waits in a queue for some later daemon.
        self._wait_connected(deadline)
        self._socket.send_multipart([text, *parts], copy=False)
        op = request["op"]
        if not deadline.wait(self._socket, self._monitor):
            raise Timeout(f"no reply to {op} from {self.endpoint} {deadline}; it may still take effect")
        if not self._socket.poll(0):
            raise ConnectionLost(
                f"{self.endpoint} hung up without a reply to {op}: "
                "the daemon stopped, or an array is over control.max_message_mb"
            )
        return _parse_reply(*self._socket.recv_multipart())
