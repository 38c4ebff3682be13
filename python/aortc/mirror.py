"""The driver's end of a mirror's sink."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
import zmq
from numpy.typing import ArrayLike, DTypeLike

from aortc import config
from aortc.config import Section, Where
from aortc.errors import ProtocolError, Timeout
from aortc.messages import OWN_CLOCK, Array, Header, decode
from aortc.slew import step_towards
from aortc.sockets import Deadline, Peer

_KINDS = {"sub": zmq.SUB, "pull": zmq.PULL}


class Command(NamedTuple):
    values: Array
    """As the sink sends them: float32 or counts, as a vector or an image."""
    header: Header
    limited: bool
    """Whether the values still fall short of the daemon's."""


class Mirror(Peer):
    """Receives commands, none of them further than `step` from the one before, whatever was lost between.

    Given the daemon's configuration file, it suits the mirror `name` (or the only one), and `step` and
    `rate_hz` default to the file's. Given an endpoint, `bind`, `pattern`, `header` and `dtype` describe this
    end of it, and `step` is required: `math.inf` for no limit.

    `step` and `position` are in the units sent. Without `position`, the first command is taken as it comes.
    """

    def __init__(
        self,
        where: Where,
        name: str | None = None,
        *,
        step: ArrayLike | None = None,
        position: ArrayLike | None = None,
        rate_hz: float | None = None,
        bind: bool = False,
        pattern: Literal["sub", "pull"] = "sub",
        header: bool = True,
        dtype: DTypeLike = np.float32,
    ) -> None:
        endpoint = str(where)
        if not config.is_endpoint(where):
            settings = config.load(where)
            mirror = settings.entry("mirrors", name)
            endpoint = mirror.endpoint("sink.zmq")
            bind, header = not mirror.flag("sink.bind", True), mirror.flag("sink.header", True)
            pattern = "pull" if mirror.text("sink.pattern", "pub") == "push" else "sub"
            dtype = mirror.text("counts.dtype", "float32")
            step = _configured_step(mirror) if step is None else step
            rate_hz = settings.number("rate_hz") if rate_hz is None else rate_hz
        if step is None:
            raise ValueError("step: found none, expected the mirror's largest move, or math.inf for no limit")
        self._step = np.array(step, np.float64)
        self._position = None if position is None else np.array(position, np.float64)
        rate_hz = 1000.0 if rate_hz is None else rate_hz
        if not (self._step > 0).all():
            raise ValueError(f"step: found {self._step.min()}, expected values above 0")
        if self._position is not None and not np.isfinite(self._position).all():
            raise ValueError("position: found a value that is not finite, expected the mirror's shape")
        if not rate_hz > 0:
            raise ValueError(f"rate_hz: found {rate_hz}, expected above 0")
        if pattern not in _KINDS:
            raise ValueError(f"pattern: found {pattern!r}, expected sub or pull")
        super().__init__(_KINDS[pattern])
        self.gaps = 0
        """How often a command did not follow the last in `sequence`, restarts of the daemon included."""
        self._bare_dtype = None if header else np.dtype(dtype).newbyteorder("<")
        self._period_s = 1 / rate_hz
        self._last: tuple[Header, Array] | None = None
        self._next_step: Deadline | None = None  # set while short of the last command
        if pattern == "sub":
            self._socket.subscribe(b"")
        self._open(endpoint, bind)

    def __iter__(self) -> Iterator[Command]:
        """Commands without end, however long each takes."""
        while True:
            yield self.receive(None)

    def receive(self, timeout_s: float | None = 10.0) -> Command:
        """The next command, which the caller must apply.

        While the mirror is catching up and the daemon is silent, they come at `rate_hz`, marked `own_clock`.
        """
        deadline = Deadline(timeout_s)
        if command := self._receive(deadline):
            return command
        raise Timeout(f"no command came from {self.endpoint} {deadline}")

    def answer_to(self, frame: int, timeout_s: float | None = 10.0) -> Command:
        """The command for that frame. This is for simulators: it passes over the steps that lead there."""
        if self._bare_dtype is not None:
            raise ValueError("found a sink without headers, expected commands that name their frames")
        deadline = Deadline(timeout_s)
        while command := self._receive(deadline):
            if command.header.frame == frame and not command.header.own_clock:
                return command
            if deadline.passed:
                break
        raise Timeout(f"no command for frame {frame} came from {self.endpoint} {deadline}")

    def _receive(self, deadline: Deadline) -> Command | None:
        due = self._next_step if self._next_step and self._next_step.left_s <= deadline.left_s else None
        if (due or deadline).wait(self._socket):
            header, target = self._read()
        elif due and self._last:
            header, target = self._last
            header = header._replace(frame=0, time_ns=0, flags=header.flags | OWN_CLOCK)
        else:
            return None
        values = target if self._position is None else step_towards(self._position, target, self._step)
        self._position = values
        self._next_step = None if values is target else Deadline(self._period_s)
        return Command(values.copy(), header, values is not target)

    def _read(self) -> tuple[Header, Array]:
        message = b"".join(self._socket.recv_multipart())
        if self._bare_dtype is None:
            header, target = decode(message)
        elif len(message) % self._bare_dtype.itemsize == 0:
            header, target = Header(), np.frombuffer(message, self._bare_dtype)
        else:
            raise ProtocolError(f"found {len(message)} bytes, expected values of {self._bare_dtype.name}")
        if target.size == 0 or not np.isfinite(target).all():
            raise ProtocolError(f"found a command that is empty or not finite on {self.endpoint}")
        for name, known in ("step", self._step), ("position", self._position):
            if known is not None and known.shape not in ((), target.shape):
                raise ProtocolError(
                    f"found a command of shape {target.shape}, expected {known.shape} as in {name}"
                )
        if self._last and self._bare_dtype is None:
            before = self._last[0]
            self.gaps += (header.run, header.sequence) != (before.run, before.sequence + 1)
        self._last = header, target
        return self._last


def _configured_step(mirror: Section) -> ArrayLike:
    """In the units and the layout that the sink sends."""
    key = "limits.step"
    if mirror.find(key) is None:
        return math.inf
    try:
        step = np.array(mirror.find(key), np.float64).squeeze()
    except (TypeError, ValueError):
        raise mirror.error(key, "found a file, expected numbers; pass its values as step") from None
    if step.ndim > 1 or (step.ndim == 1 and mirror.flag("sink.image", False)):
        raise mirror.error(key, "found values that need the map; pass step as the sink lays it out")
    if mirror.find("counts.dtype") is None:
        return step
    return np.asarray(np.round(step * mirror.number("counts.scale", "1"), 6))  # 0.29 * 100 is under 29
