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
    RecordingError,
    Refused,
    Timeout,
    Unreachable,
)
from aortc.joined import Stream, Table
from aortc.messages import Header, State
from aortc.mirror import Command, Mirror
from aortc.recording import Gap, Recording, Segment, open_recording
from aortc.requests import Reply
from aortc.sdk_mirror import SdkMirror
from aortc.telemetry import Frames, Report, Reports, Sample, Samples, Telemetry

__version__ = "0.3.0"

__all__ = [
    "AccessDenied",
    "AortcError",
    "Camera",
    "Command",
    "ConfigError",
    "ConnectionLost",
    "Controller",
    "Frames",
    "Gap",
    "Header",
    "LeaseLost",
    "Mirror",
    "ProtocolError",
    "Recording",
    "RecordingError",
    "Refused",
    "Reply",
    "Report",
    "Reports",
    "Sample",
    "Samples",
    "SdkMirror",
    "Segment",
    "State",
    "Stream",
    "Table",
    "Telemetry",
    "Timeout",
    "Unreachable",
    "open_recording",
]
