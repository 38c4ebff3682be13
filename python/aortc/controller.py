"""Operates a running daemon."""

import threading
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Self

from numpy.typing import ArrayLike

from aortc import config
from aortc.config import Where
from aortc.connection import Address, find_address
from aortc.errors import ConfigError, Refused
from aortc.lease import leased
from aortc.messages import Json
from aortc.requests import Reply, Requester, encode_values
from aortc.sockets import Deadline
from aortc.telemetry import Frames, Telemetry


class Controller:
    """A client of the control socket, given as an endpoint or by the daemon's configuration file.

    `key` is the file of this client's secret CURVE key, and `server_key` the daemon's public key or its file.
    `telemetry` replaces the endpoint that the daemon names, as for a tunnel. Threads may share one.
    """

    def __init__(
        self,
        where: Where,
        *,
        timeout_s: float | None = 10.0,
        key: Where | None = None,
        server_key: Where | None = None,
        telemetry: str | None = None,
    ) -> None:
        self.timeout_s = timeout_s
        self._address = find_address(where, "control", key, server_key)
        self._where, self._key, self._server_key, self._telemetry = where, key, server_key, telemetry
        self._lock = threading.Lock()
        self._idle = [Requester(self._address)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.disconnect()

    def disconnect(self) -> None:
        """Frees the sockets, and leaves the loop as it is. A later request connects again."""
        with self._lock:
            while self._idle:
                self._idle.pop().disconnect()

    def request(
        self,
        op: str,
        args: Mapping[str, Any] | None = None,
        *,
        if_run: int | None = None,
        if_generation: int | None = None,
    ) -> Reply:
        """Any operation of the protocol, such as `reload` or `save`."""
        values, parts = encode_values({} if args is None else args)
        request = {"op": op, "args": values, "if_run": if_run, "if_generation": if_generation}
        deadline = Deadline(self.timeout_s)
        with self._lock:
            requester = self._idle.pop() if self._idle else Requester(self._address)
        try:
            reply = requester.ask(request, parts, deadline)
        except Refused:
            self._idle.append(requester)
            raise
        except BaseException:
            requester.disconnect()  # so that a late reply is never taken for the next one
            raise
        self._idle.append(requester)
        return reply

    def status(self) -> Json:
        """The state, the counters and the last events."""
        return self.request("status").result

    def get(self, key: str) -> Any:
        """A value, or for a section a dict of its values by their keys within it. Arrays are float32."""
        result = self.request("get", {"key": key}).result
        if result.keys() == {key}:
            return result[key]
        return {name.removeprefix(f"{key}."): value for name, value in result.items() if name != key}

    def set(
        self,
        values: Mapping[str, Any],
        *,
        lease_s: float | None = None,
        if_run: int | None = None,
        if_generation: int | None = None,
    ) -> Reply:
        """All take effect on one frame, or none does. None restores a default.

        With `lease_s` they revert after that time, unless they are set again.
        """
        args = values if lease_s is None else {**values, "lease_s": lease_s}
        return self.request("set", args, if_run=if_run, if_generation=if_generation)

    def lease(self, values: Mapping[str, Any], lease_s: float = 3.0) -> AbstractContextManager[Reply]:
        """Holds values for a `with` block. If this process dies, they revert within `lease_s`."""
        return leased(self, values, lease_s)

    def close(self, *mirrors: str, from_shape: str | ArrayLike | None = None) -> Reply:
        """Closes the loop, on all mirrors or on those named. To end the connection, see `disconnect`.

        `from_shape` says where a mirror of unknown position is: "park", "last", a number or an array.
        """
        return self.request("close", _order(mirrors, from_shape))

    def open(self, *mirrors: str) -> Reply:
        """Opens the loop, and leaves the correction where it is."""
        return self.request("open", {"mirrors": mirrors})

    def pause(self, *mirrors: str) -> Reply:
        """Holds a closed loop until `resume`."""
        return self.request("pause", {"mirrors": mirrors})

    def resume(self, *mirrors: str) -> Reply:
        return self.request("resume", {"mirrors": mirrors})

    def flatten(self, *mirrors: str, from_shape: str | ArrayLike | None = None) -> Reply:
        """Opens the loop, and returns once the correction has ramped to 0. `from_shape` is as in `close`."""
        return self.request("flatten", _order(mirrors, from_shape))

    def dump(self) -> Path:
        """Writes the flight recorder, and returns its folder on the daemon's machine."""
        return Path(self.request("dump").result["dir"])

    def telemetry(self) -> Telemetry:
        """The same daemon's telemetry, with the same keys and time-out."""
        settings = self.get("telemetry")
        if settings["zmq"] is None:
            raise ConfigError("telemetry.zmq: found none in the daemon, expected an endpoint to watch it on")
        control, endpoint = self._address.endpoint, settings["zmq"]
        if control.startswith("tcp://") and endpoint.startswith("tcp://"):
            endpoint = f"{control.rpartition(':')[0]}:{endpoint.rpartition(':')[2]}"
        keys = Address("") if settings["curve.key"] is None else self._telemetry_keys()
        address = Address(self._telemetry or endpoint, keys.server_key, keys.secret_key)
        return Telemetry(address, timeout_s=self.timeout_s)

    def grab(self, *streams: str, frames: int = 1, every: int = 1) -> Frames:
        """The next frames that all these streams have, and whose `sequence` is a multiple of `every`."""
        now = self.request("status")
        known = ["slopes", "modes", "modes.applied", *(f"commands.{name}" for name in now.result["mirrors"])]
        known += [
            f"{kind}.{name}" for name in now.result["sensors"] for kind in ("pixels", "slopes", "slopes.flux")
        ]
        for stream in streams:
            if stream not in known:
                raise ValueError(f"found the stream {stream!r}, expected one of: {', '.join(sorted(known))}")
        with self.telemetry().samples(*streams, every=every) as samples:
            return samples.take(frames, after=now)

    def _telemetry_keys(self) -> Address:
        if config.is_endpoint(self._where):
            return self._address
        # The file names a key for each socket, and they may differ.
        return find_address(self._where, "telemetry", self._key, self._server_key)


def _order(mirrors: tuple[str, ...], from_shape: str | ArrayLike | None) -> Json:
    return {"mirrors": mirrors} if from_shape is None else {"mirrors": mirrors, "from": from_shape}
