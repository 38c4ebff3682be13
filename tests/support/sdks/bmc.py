"""Stands in for Boston Micromachines' Python module, with only what docs/drivers.md uses."""

import ctypes
import os
from collections.abc import Sequence

NO_ERR, ERR_UNKNOWN = 0, 1
_ACTUATORS = 5


class BmcDm:
    def __init__(self) -> None:
        self._electronics = ctypes.CDLL(os.environ["STAND_IN_LIBRARY"])

    def open_dm(self, serial: str) -> int:
        return self._call("open", serial.encode()) or self._call("call", b"configure")

    def num_actuators(self) -> int:
        return _ACTUATORS

    def send_data(self, shape: Sequence[float]) -> int:
        return self._call("write", (ctypes.c_double * _ACTUATORS)(*shape))

    def close_dm(self) -> int:
        return self._call("zero", b"close")

    def _call(self, name: str, argument: object) -> int:
        function = getattr(self._electronics, f"electronics_{name}")
        function.restype = ctypes.c_bool
        return NO_ERR if function(argument) else ERR_UNKNOWN
