"""The daemon's peers, in plain pyzmq. Each takes the other end of what a Config describes."""

import json
import time
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import zmq

from support.config import Array, Config, step_limit
from support.messages import LAYOUT, Header, decode, encode
from support.program import PATIENCE_S
from support.stages import neighbours

Json = dict[str, Any]


class Peer:
    def __init__(self, kind: int, endpoint: str, bind: bool, queue: int = 0, **options: bytes) -> None:
        self.socket: zmq.Socket[bytes] = zmq.Context.instance().socket(kind)
        for option in (zmq.LINGER, zmq.SNDHWM):  # the tests' own queues lose nothing
            self.socket.setsockopt(option, 0)
        self.socket.setsockopt(zmq.RCVHWM, queue)
        self.socket.setsockopt(zmq.SNDTIMEO, PATIENCE_S * 1000)
        self.socket.setsockopt(zmq.RECONNECT_IVL, 10)
        self.socket.setsockopt(zmq.IPV6, endpoint.startswith("tcp://["))
        for name, value in options.items():
            setattr(self.socket, name, value)
        if kind == zmq.SUB:
            self.socket.subscribe(b"")
        if kind == zmq.XPUB:
            self.socket.setsockopt(zmq.XPUB_VERBOSE, 1)
        (self.socket.bind if bind else self.socket.connect)(endpoint)
        self.dialled = "" if bind else endpoint

    def close(self) -> None:
        self.socket.close()

    def incoming(self, what: str) -> Iterator[list[bytes]]:
        """Yields messages until the caller has what it wants, or patience runs out."""
        deadline = time.monotonic() + PATIENCE_S
        while (left_s := deadline - time.monotonic()) > 0 and self.socket.poll(int(left_s * 1000)):
            yield self.socket.recv_multipart()
        raise AssertionError(f"gave up waiting for {what}")


def stalled_subscriber(endpoint: str) -> "zmq.Socket[bytes]":
    """Subscribes to everything with the shortest queue, for a caller that never reads."""
    socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.SUB)
    socket.setsockopt(zmq.LINGER, 0)
    socket.setsockopt(zmq.RCVHWM, 1)
    socket.subscribe(b"")
    socket.connect(endpoint)
    return socket


class Camera(Peer):
    def __init__(self, config: Config, sensor: str = "wfs") -> None:
        source = f"sensors.{sensor}.source"
        kind = zmq.PUSH if config.get(f"{source}.pattern") == "pull" else zmq.XPUB
        super().__init__(kind, config.endpoint(source), bind=not config.get(f"{source}.bind", False))
        self.counter = 0
        self.readers = 1

    def wait_subscribed(self) -> None:
        for _ in range(self.readers if self.socket.type == zmq.XPUB else 0):
            next(parts for parts in self.incoming("a subscription") if parts[0].startswith(b"\x01"))

    def send(self, pixels: Array, frame: int | None = None, **fields: Any) -> int:
        """Sends a whole frame and returns its counter, by default one more than the last."""
        self.counter = self.counter + 1 if frame is None else frame
        self.send_parts(encode(pixels, frame=self.counter, **fields))
        return self.counter

    def send_parts(self, *parts: bytes) -> None:
        self.socket.send_multipart(parts)


class Command(NamedTuple):
    header: Header  # the defaults, where the sink sends none
    values: Array


class Mirror(Peer):
    """Fails the test on any command that is not finite, or breaks a limit. Counts and images are decoded."""

    def __init__(self, config: Config, name: str = "dm", queue: int = 0, reports: bool = False) -> None:
        mirror = f"mirrors.{name}"
        pushed = config.get(f"{mirror}.sink.pattern") == "push"
        kind = zmq.XSUB if reports else zmq.PULL if pushed else zmq.SUB
        bind = not config.get(f"{mirror}.sink.bind", True)
        super().__init__(kind, config.endpoint(f"{mirror}.sink"), bind, queue)
        self.has_header = config.get(f"{mirror}.sink.header", True)
        zeros = np.zeros(config[f"{mirror}.actuators"])
        self.min: Array = zeros + config[f"{mirror}.limits.min"]
        self.max: Array = zeros + config[f"{mirror}.limits.max"]
        self.step: Array = zeros + step_limit(config.section(mirror))
        self.counts = config.get(f"{mirror}.counts", {"scale": 1, "zero": 0})
        self.map = np.asarray(config.get(f"{mirror}.map", [[]]), int)
        self.sent_as_image = config.get(f"{mirror}.sink.image", False)
        self.neighbour = config.get(f"{mirror}.limits.neighbour")
        self.history: list[Command] = []
        self.reports = reports
        if reports:
            self.socket.send(b"\x01")
            self._report(Header())

    def receive(self) -> Command:
        return self.until(lambda _: True, "a command")[-1]

    def until(self, wanted: Callable[[Command], object], what: str) -> list[Command]:
        """The commands from now up to and including the first that is wanted."""
        first = len(self.history)
        next(parts for parts in self.incoming(what) if wanted(self._accept(parts)))
        return self.history[first:]

    def answer_to(self, frame: int) -> Command:
        def answers(command: Command) -> bool:
            return command.header.frame == frame and not command.header.own_clock

        return self.until(answers, f"the command for frame {frame}")[-1]

    def ramp_to(self, shape: Array | list[float]) -> list[Command]:
        return self.until(lambda command: np.array_equal(command.values, shape), f"the shape {shape}")

    def close(self) -> None:
        try:
            while not self.socket.closed and self.socket.poll(0):
                self.receive()
        finally:
            super().close()

    def _accept(self, parts: list[bytes]) -> Command:
        assert len(parts) == 1
        header, sent = decode(parts[0]) if self.has_header else (Header(), np.frombuffer(parts[0], "<f4"))
        values = (sent.astype(np.float64) - self.counts["zero"]) / self.counts["scale"]
        if self.sent_as_image:
            assert (header.height, header.width) == self.map.shape
            assert not sent[self.map.ravel() <= 0].any()
            values = values[np.argsort(self.map, axis=None)[-len(self.min) :]]
        if self.neighbour:
            assert all(abs(values[a] - values[b]) <= self.neighbour for a, b in neighbours(self.map)), values
        command = Command(header, values)
        assert command.values.shape == self.min.shape
        assert np.all((self.min <= command.values) & (command.values <= self.max)), command  # NaN fails too
        if self.history:
            self._check_step(self.history[-1], command)
        self.history.append(command)
        if self.reports:
            self._report(header)
        return command

    def _report(self, last: Header) -> None:
        applied = Header(
            rows=0, frame=last.frame, sequence=last.sequence, run=last.run, time_ns=time.time_ns()
        )
        self.socket.send(LAYOUT.pack(*applied))

    def _check_step(self, before: Command, after: Command) -> None:
        if self.has_header and before.header.run == after.header.run:
            assert after.header.sequence > before.header.sequence
        # Even float64 can round a difference, so whatever comes near the bound is redone in fractions.
        near = np.abs(after.values - before.values) > (1 - 1e-9) * self.step
        for start, end, step in set(
            zip(before.values[near], after.values[near], self.step[near], strict=True)
        ):
            assert abs(Fraction(end) - Fraction(start)) <= Fraction(step), (before, after)


class Telemetry(Peer):
    def __init__(self, config: Config) -> None:
        super().__init__(zmq.SUB, config.endpoint("telemetry"), bind=False)
        self.history: list[tuple[str, Json]] = []
        self._events_seen = 0

    def bodies(self, topic: str) -> list[Json]:
        """All that has been read on a topic so far."""
        return [body for name, body in self.history if name == topic]

    def until(self, topic: str, wanted: Callable[[Json], object] = lambda _: True) -> Json:
        """The first wanted message that was made after this call."""
        now_ns = time.time_ns()
        fresh = (body for name, body in self._read(topic) if name == topic and body["time_ns"] > now_ns)
        return next(filter(wanted, fresh))

    def status(self, **fields: Any) -> Json:
        return self.until("status", lambda body: fields.items() <= body.items())

    def status_after(self, seconds: float) -> Json:
        """For showing that something does not happen in that time."""
        until_s = self.status()["uptime_s"] + seconds
        return self.until("status", lambda body: body["uptime_s"] > until_s)

    def counted(self, received: int) -> Json:
        """The status once the daemon has accounted for this many frames."""
        fates = ("processed", "skipped", "rejected")
        return self.until("status", lambda body: sum(body["frames"][fate] for fate in fates) >= received)

    def event(self, **fields: Any) -> Json:
        """The first such event after the one that this last returned, whenever it came."""
        reader = self._read(f"an event with {fields}")
        while True:
            for event in self.bodies("event")[self._events_seen :]:
                self._events_seen += 1
                if fields.items() <= event.items():
                    return event
            next(reader)

    def _read(self, what: str) -> Iterator[tuple[str, Json]]:
        for topic, body in self.incoming(what):
            if topic.decode() in ("latency", "jitter", "age", "applied", "status", "event"):
                self.history.append((topic.decode(), json.loads(body)))
                yield self.history[-1]
