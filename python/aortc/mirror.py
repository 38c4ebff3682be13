"""The driver's end of a mirror's sink."""

import weakref
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
import zmq
from numpy.typing import ArrayLike, DTypeLike

from aortc import config
from aortc.command_queue import CommandQueue
from aortc.config import Where
from aortc.errors import ProtocolError, Timeout
from aortc.messages import OWN_CLOCK, Array, Header, has_wire_type
from aortc.mirror_config import configured_size, configured_step
from aortc.slew import step_towards
from aortc.sockets import Deadline, Peer
from aortc.stream_commands import StreamCommands

_KINDS = {"sub": zmq.XSUB, "pull": zmq.PULL}


class Command(NamedTuple):
    values: Array
    """As the sink sends them: float32 or counts, as a vector or an image."""
    header: Header
    limited: bool
    """Whether the values still fall short of the daemon's."""


class Mirror(Peer):
    """Receives commands, none of them further than `step` from the one before, whatever was lost between.

    Given the daemon's configuration file, it suits the mirror `name` (or the only one), and `step` and
    `rate_hz` default to the file's; a shared-memory sink needs libaortc. Given an endpoint, `bind`,
    `pattern`, `header` and `dtype` describe this end of it, and `step` is required: `math.inf` for no limit.

    `step` and `position` are in the units sent. `position` is the shape that the mirror starts in, and the
    daemon starts from it. Without it, the first command is taken as it comes.

    Where the link can, each command is reported as applied once the caller comes back or calls `applied`.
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
        dtype: DTypeLike | None = None,
    ) -> None:
        endpoint, size, in_stream = str(where), None, False
        if not config.is_endpoint(where):
            settings = config.load(where)
            mirror = settings.entry("mirrors", name)
            in_stream = mirror.find("sink.shm") is not None
            endpoint = "shm://" + mirror.text("sink.shm") if in_stream else mirror.endpoint("sink.zmq")
            bind, header = not mirror.flag("sink.bind", True), mirror.flag("sink.header", True)
            pattern = "pull" if mirror.text("sink.pattern", "pub") == "push" else "sub"
            dtype = mirror.text("counts.dtype", "float32")
            step = configured_step(mirror) if step is None else step
            size = None if position is None else configured_size(mirror)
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
        shape = None if position is None else _as_sent(np.asarray(position), dtype, size)
        super().__init__(_KINDS[pattern])
        self.gaps = 0
        """How often a command did not follow the last in `sequence`, restarts of the daemon included."""
        self._bare_dtype = (
            None if header else np.dtype(np.float32 if dtype is None else dtype).newbyteorder("<")
        )
        self._period_s = 1 / rate_hz
        self._last: tuple[Header, Array] | None = None
        self._next_step: Deadline | None = None  # set while short of the last command
        self._names_frames = header and not in_stream
        self._queue: CommandQueue | StreamCommands
        if in_stream:
            self.endpoint, self._queue = endpoint, StreamCommands(where, name, shape)
            self._close_queue = weakref.finalize(self, self._queue.close)
            return
        self._queue = CommandQueue(
            self._socket, reports=pattern == "sub" and header, binds=bind, bare_dtype=self._bare_dtype
        )
        # This also runs at exit, while the queue's thread can still be joined.
        self._close_queue = weakref.finalize(self, self._queue.close)
        self._open(endpoint, bind)
        if pattern == "sub":
            self._socket.send(b"\x01")  # subscribes to everything
        self._queue.start(shape)

    def disconnect(self) -> None:
        if hasattr(self, "_close_queue"):
            self._close_queue()
        super().disconnect()

    def __iter__(self) -> Iterator[Command]:
        """Commands without end, however long each takes."""
        while True:
            yield self.receive(None)

    def receive(self, timeout_s: float | None = 10.0) -> Command:
        """The next command, which the caller must apply.

        While the mirror is catching up and the daemon is silent, they come at `rate_hz`, marked `own_clock`.
        """
        deadline = Deadline(timeout_s)
        with self._open_queue().attended(simulated=False):
            if command := self._receive(deadline):
                return command
        raise Timeout(f"no command came from {self.endpoint} {deadline}")

    def applied(self) -> None:
        """Reports that the mirror has the last command now. From then on, a pause no longer implies it."""
        self._open_queue().applied()

    def answer_to(self, frame: int, timeout_s: float | None = 10.0) -> Command:
        """The command for that frame. This is for simulators: it passes over the steps that lead there."""
        if not self._names_frames:
            raise ValueError("found a sink without headers, expected commands that name their frames")
        deadline, last_returned = Deadline(timeout_s), self._position
        with self._open_queue().attended(simulated=True):
            while command := self._receive(deadline):
                if command.header.frame == frame and not command.header.own_clock:
                    return command
                if deadline.passed:
                    break
        self._position = last_returned
        raise Timeout(f"no command for frame {frame} came from {self.endpoint} {deadline}")

    def _open_queue(self) -> CommandQueue | StreamCommands:
        _ = self._socket  # raises after disconnect()
        return self._queue

    def _receive(self, deadline: Deadline) -> Command | None:
        due = self._next_step if self._next_step and self._next_step.left_s <= deadline.left_s else None
        if taken := self._queue.take(due or deadline):
            header, target = self._accept(*taken)
        elif due and self._last:
            header, target = self._last
            header = header._replace(frame=0, time_ns=0, flags=header.flags | OWN_CLOCK)
        else:
            return None
        values = target if self._position is None else step_towards(self._position, target, self._step)
        self._position = values
        self._next_step = None if values is target else Deadline(self._period_s)
        self._queue.hand_over(values)
        return Command(values.copy(), header, values is not target)

    def _accept(self, header: Header, target: Array) -> tuple[Header, Array]:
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


def _as_sent(position: Array, dtype: DTypeLike | None, size: int | None) -> Array | None:
    """None for one number, unless the number of values is known."""
    if dtype is None:
        dtype = position.dtype if position.dtype.kind in "iu" and has_wire_type(position) else np.float32
    in_counts = np.dtype(dtype).kind != "f"
    with np.errstate(over="ignore", invalid="ignore"):
        shape = (np.rint(position) if in_counts else position).astype(dtype)
    if not np.allclose(shape, position, rtol=1e-6, atol=0.5):
        raise ValueError(f"position: found a value beyond {np.dtype(dtype).name}, expected the units sent")
    if shape.ndim > 2:
        raise ValueError(f"position: found the shape {shape.shape}, expected a vector or an image")
    if shape.ndim > 0:
        return shape
    return None if size is None else np.full(size, shape)
