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
SQUARE = [[0.5, 0], [1, 0.25]]
SECTIONS = [
    ("controller", {"type": "iir", "numerator": [1, 0.5], "denominator": [1, -1], "limit": [1, 2]}),
    ("controller", {"type": "state_space", "a": SQUARE, "b": SQUARE, "c": SQUARE, "d": SQUARE}),
    ("controller.pseudo_open_loop", {"interaction": SQUARE, "delay_frames": 1.5}),
    ("reconstructor", {"modes_to_commands": SQUARE}),
    (
        "mirrors.dm",
        {"map": [[2, 0], [1, 0]], "limits.neighbour": 0.5, "sink.image": True, "offsets.a": SQUARE},
    ),
    ("mirrors.dm", {"slaves": [[0, 1, 0.5]], "remove_piston": True, "dead": [0, 0]}),
    ("mirrors.dm", {"counts.dtype": "int16", "counts.scale": 100, "counts.zero": 3, "limits.step": 0.1}),
    ("mirrors.dm", {"disturbance.sequence": {"array": 0, "shape": [2, 2]}, "disturbance.gain": 0.1}),
    ("sensors.wfs", {"centroid.method": "brightest", "centroid.pixels": 2, "pixel_order": [3, 2, 1, 0]}),
    ("sensors.wfs", {"centroid.method": "weighted_cog", "centroid.weights": SQUARE, "bad_pixels": SQUARE}),
    ("sensors.wfs", {"type": "intensities", "subapertures": None, "valid": [[1, 0], [0, 1]]}),
    (
        "sensors.wfs",
        {
            "type": "pyramid",
            "subapertures": None,
            "pupils.size": 1,
            "pupils.origins": [[0, 0], [1, 0], [0, 1], [1, 1]],
        },
    ),
]
ARGS = [
    *(("set", {f"{section}.{key}": value for key, value in values.items()}) for section, values in SECTIONS),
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
