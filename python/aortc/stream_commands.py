"""Takes the place of a Mirror's CommandQueue where its sink is a shared-memory stream."""

from contextlib import AbstractContextManager, nullcontext

from aortc.config import Where
from aortc.library import LibraryMirror
from aortc.messages import Array, Header
from aortc.sockets import Deadline

# Python runs its signal handlers only between calls of the library.
_LONGEST_CALL_S = 0.1


class StreamCommands:
    """A stream carries no reports: the daemon sees that a command is taken by the driver's semaphore."""

    def __init__(self, where: Where, name: str | None, position: Array | None) -> None:
        self._mirror = LibraryMirror(where, name, position)

    def close(self) -> None:
        self._mirror.close()

    def take(self, deadline: Deadline) -> tuple[Header, Array] | None:
        while not (found := self._mirror.receive(min(deadline.left_s, _LONGEST_CALL_S))):
            if deadline.passed:
                return None
        received, values = found
        width, height = self._mirror.format.width, self._mirror.format.height
        header = Header(
            width=width, height=height, rows=height, time_ns=received.time_ns, sequence=received.sequence
        )
        return header, values

    def attended(self, *, simulated: bool) -> AbstractContextManager[None]:
        return nullcontext()

    def hand_over(self, shape: Array) -> None:
        pass

    def applied(self) -> None:
        pass
