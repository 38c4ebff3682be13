"""Iterators over what the daemon publishes."""

import json
import operator
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import zmq

from aortc.config import Where
from aortc.connection import Address, Connection, find_address
from aortc.errors import ConnectionLost, ProtocolError, Timeout
from aortc.messages import Array, Header, Json, decode
from aortc.requests import Reply
from aortc.sockets import Deadline

_REPORTS = ("status", "event", "latency", "jitter", "age", "applied", "sky")
_FURTHER_REPORTS = ("stages", "layout", "fault_shapes")
_STREAMS = ("pixels", "slopes", "modes", "commands")
_FIELDS = ("sequence", "frame", "time_ns", "generation", "state")


class Report(NamedTuple):
    topic: str
    body: Json


@dataclass(frozen=True, eq=False)
class Sample:
    """One frame's arrays, by stream."""

    header: Header
    arrays: dict[str, Array]

    def __getitem__(self, stream: str) -> Array:
        return self.arrays[stream]


@dataclass(frozen=True, eq=False)
class Frames:
    """Arrays by stream, and the fields of their headers. Row i of each belongs to the same frame."""

    arrays: dict[str, Array]
    sequence: Array
    frame: Array
    time_ns: Array
    generation: Array
    state: Array

    def __getitem__(self, stream: str) -> Array:
        return self.arrays[stream]

    def __len__(self) -> int:
        return len(self.sequence)


class _Subscription(Connection):
    def __init__(self, address: Address, topics: Sequence[str], timeout_s: float | None) -> None:
        super().__init__(zmq.SUB, address)
        self.timeout_s = timeout_s
        self._topics = {topic.encode() for topic in topics}
        self._early: deque[list[bytes]] = deque()
        for topic in self._topics:
            self._socket.subscribe(topic)

    def __iter__(self) -> Self:
        return self

    def wait_subscribed(self) -> Self:
        """Returns once nothing that follows can be missed, which takes up to two telemetry intervals."""
        deadline = Deadline(self.timeout_s)
        self._wait_connected(deadline)
        # Subscriptions arrive in order, so one status shows that the daemon has those before it, and a second
        # that it has acted on them.
        statuses = 0
        self._socket.subscribe(b"status")
        try:
            while not deadline.passed and self._await_message(deadline):
                self._early.append(self._socket.recv_multipart())
                statuses += self._early[-1][0] == b"status"
                if statuses == 2:
                    return self
        finally:
            self._socket.unsubscribe(b"status")
        raise Timeout(f"{self.endpoint} did not confirm a subscription {deadline}: is its interval_s long?")

    def _receive(self, deadline: Deadline) -> tuple[str, bytes] | None:
        while self._early or self._await_message(deadline):
            parts = self._early.popleft() if self._early else self._socket.recv_multipart()
            # ZeroMQ matches by prefix, and so lets other topics through.
            if len(parts) == 2 and parts[0] in self._topics:
                return parts[0].decode(), parts[1]
            if deadline.passed and not self._early:
                break
        return None

    def _await_message(self, deadline: Deadline) -> bool:
        while not self._socket.poll(0):
            self._is_connected()  # raises if the key was refused
            if deadline.passed or not deadline.wait(self._socket, self._monitor):
                return False
        return True

    def _silence(self, topics: Sequence[str], deadline: Deadline, doubt: str = "") -> Timeout:
        self._wait_connected(deadline)  # raises the better error if there is no daemon
        return Timeout(f"no {', '.join(topics)} came from {self.endpoint} {deadline}{doubt}")


class Reports(_Subscription):
    """An endless iterator of JSON messages. It may be used again after a Timeout."""

    def __next__(self) -> Report:
        deadline = Deadline(self.timeout_s)
        if message := self._receive(deadline):
            return Report(message[0], json.loads(message[1]))
        raise self._silence(sorted(topic.decode() for topic in self._topics), deadline)


class Samples(_Subscription):
    """An endless iterator of the frames that all its streams have. It may be used again after a Timeout."""

    def __init__(
        self, address: Address, streams: Sequence[str], suffix: str, timeout_s: float | None
    ) -> None:
        super().__init__(address, [stream + suffix for stream in streams], timeout_s)
        self._streams, self._suffix = list(dict.fromkeys(streams)), suffix
        self._partial = Sample(Header(), {})

    def __next__(self) -> Sample:
        deadline = Deadline(self.timeout_s)
        heard, overdue = set(), 0
        while message := self._receive(deadline):
            stream = message[0].removesuffix(self._suffix)
            heard.add(stream)
            if sample := self._join(stream, *decode(message[1])):
                return sample
            # Even with no time left, a whole frame that is waiting behind a broken one is read.
            overdue += deadline.passed
            if overdue == 2 * len(self._streams):
                break
        silent = [stream for stream in self._streams if stream not in heard]
        doubt = ": is the camera running, and does the loop have that stream?"
        raise self._silence(silent or ["frame with all of " + ", ".join(self._streams)], deadline, doubt)

    def take(self, frames: int, after: Reply | None = None) -> Frames:
        """The next frames, stacked. Those from before the reply `after` are passed over."""
        if operator.index(frames) < 1:
            raise ValueError(f"frames: found {frames}, expected 1 or more")
        arrays: dict[str, Array] = {}
        headers: list[Header] = []
        while len(headers) < frames:
            sample = next(self)
            header = sample.header
            if header.run != (after or (headers[0] if headers else header)).run:
                raise ConnectionLost(f"the daemon restarted after {len(headers)} of {frames} frames")
            if after and (header.sequence <= after.sequence or header.generation < after.generation):
                continue
            for stream, array in sample.arrays.items():
                if not headers:
                    arrays[stream] = np.empty((frames, *array.shape), array.dtype)
                if (array.shape, array.dtype) != (arrays[stream].shape[1:], arrays[stream].dtype):
                    raise ProtocolError(f"{stream} changed shape or type after {len(headers)} frames")
                arrays[stream][len(headers)] = array
            headers.append(header)
        fields = (np.array([getattr(header, name) for header in headers]) for name in _FIELDS)
        return Frames({stream: arrays[stream] for stream in self._streams}, *fields)

    def _join(self, stream: str, header: Header, array: Array) -> Sample | None:
        """The daemon sends one frame's arrays together, so a new sequence ends the frame before."""
        begun = self._partial.header
        if not self._partial.arrays or (header.run, header.sequence) != (begun.run, begun.sequence):
            self._partial = Sample(header, {})
        self._partial.arrays[stream] = np.atleast_2d(array) if stream.startswith("pixels.") else array
        if len(self._partial.arrays) < len(self._streams):
            return None
        sample, self._partial = self._partial, Sample(Header(), {})
        return sample


class Telemetry:
    """The telemetry socket, given as an endpoint or by the daemon's configuration file.

    Each iterator has a connection of its own, and `timeout_s` for each item. The keys are as for Controller.
    """

    def __init__(
        self,
        where: Where | Address,
        *,
        timeout_s: float | None = 10.0,
        key: Where | None = None,
        server_key: Where | None = None,
    ) -> None:
        self.timeout_s = timeout_s
        self._address = (
            where if isinstance(where, Address) else find_address(where, "telemetry", key, server_key)
        )

    def reports(self, *topics: str) -> Reports:
        """By default `status`, `event`, `sky` and the histograms; or `stages`, `layout`, `fault_shapes`."""
        for topic in topics:
            if topic not in (known := _REPORTS + _FURTHER_REPORTS):
                raise ValueError(f"found the topic {topic!r}, expected one of: {', '.join(known)}")
        return Reports(self._address, topics or _REPORTS, self.timeout_s)

    def samples(self, *streams: str, every: int | None = 1) -> Samples:
        """The frames whose `sequence` is a multiple of `every`, or with None one of each interval."""
        if not streams or any(
            str(stream).partition(".")[0] not in _STREAMS or "[" in stream for stream in streams
        ):
            raise ValueError(f"found the streams {streams}, expected names such as slopes or commands.dm")
        if every is not None and operator.index(every) < 1:
            raise ValueError(f"every: found {every}, expected 1 or more, or None")
        return Samples(self._address, streams, "" if every is None else f"[{every:d}]", self.timeout_s)
