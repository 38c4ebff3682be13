"""Writes well-formed control requests into a folder, for the fuzzer to start from."""

import json
import struct
import sys
from pathlib import Path

VALUES = {
    "rate_hz": 500,
    "controller.gain": 0.25,
    "controller": None,
    "reconstructor.matrix": [[1, 0], [0, 1]],
    "sensors.wfs.dark": {"array": 0},
    "sensors.wfs.frame.dtype": "uint8",
    "sensors.wfs.frame.width": 3,
    "sensors.wfs.reference": [0.5, -0.5],
    "sensors.wfs.subapertures": [[0, 0, 1, 2]],
    "sensors.wfs.centroid.threshold_mode": "zero",
    "mirrors.dm.offset": [0.5, 1],
    "mirrors.dm.limits.step": 0.1,
    "realtime.spin": True,
    "control.curve.clients": ["key"],
    "telemetry.zmq": "tcp://127.0.0.1:5000",
}
GRID = {f"sensors.wfs.subapertures.{key}": 1 for key in ("grid", "origin", "pitch", "size", "valid")}
ARGS = [
    *(("set", {key: value}) for key, value in VALUES.items()),
    ("set", GRID),
    ("set", {"reconstructor.matrix": {"array": 1}, "lease_s": 1}),
    ("status", {}),
    ("get", {"key": "controller.gain"}),
    ("close", {"mirrors": ["dm"]}),
    ("reload", {"force": True}),
    ("save", {"dir": "saved"}),
]


def array(code, letter):
    header = struct.pack("<4sHHIIIIQqQQII", b"AOR1", code, 0, 2, 2, 0, 2, 0, 0, 0, 0, 0, 0)
    return b"PART" + header + struct.pack(f"<4{letter}", 1, 2, 3, 4)


for number, (op, args) in enumerate(ARGS):
    request = json.dumps({"id": number, "op": op, "args": args, "if_generation": 0}).encode()
    arrays = array(9, "f") + array(10, "d") if b'"array"' in request else b""
    (Path(sys.argv[1]) / f"seed-{number}").write_bytes(request + arrays)
