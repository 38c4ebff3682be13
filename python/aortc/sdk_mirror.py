"""The driver's end for a mirror behind a maker's SDK: see "Makers' mirrors" in docs/drivers.md."""

import logging
import os
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Self

from aortc.config import Where
from aortc.errors import ConfigError, ProtocolError
from aortc.library import LibrarySdkMirror
from aortc.messages import Array

_STOP_SIGNALS = signal.SIGTERM, signal.SIGINT, signal.SIGHUP
_LOOK_FOR_SIGNALS_S = 0.1


class SdkMirror:
    """For an SDK that cannot read the mirror's shape, and may set it to zero on opening or closing.

    It needs libaortc and the main thread. Enter it before opening the SDK, whose values go from `min` to
    `max`. If the block is left before `shapes` has ended, the process ends at once, since the SDK's objects
    could reset the mirror as Python destroys them. The status is 2 for a ConfigError, and otherwise 1.
    """

    def __init__(self, where: Where, name: str | None = None, *, serial: str, min: float, max: float) -> None:
        self._mirror = LibrarySdkMirror(where, name, serial, min, max)
        self._restore_signals = ExitStack()
        self._signalled = self._entered = False

    def __enter__(self) -> Self:
        # The mask keeps a signal from interrupting the SDK. The handlers are for threads that are older.
        for number in _STOP_SIGNALS:
            earlier = signal.signal(number, self._note_signal)
            self._restore_signals.callback(signal.signal, number, earlier or signal.SIG_DFL)
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
        self._restore_signals.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        self._entered = True
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self._mirror.close()
        if not self._mirror.done:
            try:
                if error:
                    traceback.print_exception(error)
                print("aortc: the mirror is left as it is", file=sys.stderr, flush=True)
                sys.stdout.flush()
            finally:
                os._exit(2 if isinstance(error, ConfigError) else 1)
        self._restore_signals.close()

    def shapes(self, actuators: int) -> Iterator[Array]:
        """Vectors of float64, given the SDK's count of actuators. Raise if the mirror fails to take one.

        Asking for the next says that the mirror has the last. After SIGTERM, SIGINT or SIGHUP they ramp to
        zero and end, and the SDK may then be closed.
        """
        if not self._entered:
            raise ValueError("found shapes() outside a with block, expected it inside one")
        self._mirror.connect(actuators)
        while not self._mirror.done:
            if self._signalled or signal.sigtimedwait(_STOP_SIGNALS, 0):
                self._mirror.stop()
            try:
                shape = self._mirror.receive(_LOOK_FOR_SIGNALS_S)
            except ProtocolError as refusal:
                logging.getLogger("aortc").warning("%s", refusal)
                continue
            if shape is not None:
                yield shape

    def _note_signal(self, *_: object) -> None:
        self._signalled = True
