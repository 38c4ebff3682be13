"""A client of aortc, the adaptive-optics real-time controller. The plots are in `aortc.plots`."""

from aortc.camera import Camera
from aortc.controller import Controller
from aortc.errors import (
    AccessDenied,
    AortcError,
    ConfigError,
    ConnectionLost,
    LeaseLost,
    ProtocolError,
    Refused,
    Timeout,
    Unreachable,
)
from aortc.messages import Header, State
from aortc.mirror import Command, Mirror
from aortc.requests import Reply
from aortc.telemetry import Frames, Report, Reports, Sample, Samples, Telemetry

__version__ = "0.1.0"

__all__ = [
    "AccessDenied",
    "AortcError",
    "Camera",
    "Command",
    "ConfigError",
    "ConnectionLost",
    "Controller",
    "Frames",
    "Header",
    "LeaseLost",
    "Mirror",
    "ProtocolError",
    "Refused",
    "Reply",
    "Report",
    "Reports",
    "Sample",
    "Samples",
    "State",
    "Telemetry",
    "Timeout",
    "Unreachable",
]
