"""A camera and a mirror in plain pyzmq, without the aortc package: see docs/messages.md.

Usage: play.py FRAMES.fits LARGEST_STEP

Run it beside a configuration whose source is ipc://wfs.sock and whose sink is ipc://dm.sock. It plays the
frames, which must have the configured size and type, and prints each command.
"""

import struct
import sys
import time

import numpy as np
import zmq
from astropy.io import fits

HEADER = struct.Struct("<4sHHIIIIQqQQII")
TYPE_CODES = {"uint8": 1, "uint16": 3, "int16": 4, "uint32": 5, "int32": 6, "float32": 9, "float64": 10}


class Mirror:
    """It limits its own slew, and reports what it has applied."""

    def __init__(self, largest_step: float) -> None:
        self.socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.XSUB)
        self.socket.setsockopt(zmq.IMMEDIATE, 1)  # so that no report is kept for a later daemon
        self.socket.connect("ipc://dm.sock")
        self.socket.send(b"\1")  # subscribes to everything
        self.largest_step = largest_step
        self.shape = np.zeros(0, np.float32)  # not known yet
        self.applied = (0, 0, 0, 0, 0)

    def report(self, with_shape: bool) -> None:
        rows = int(with_shape)
        header = HEADER.pack(b"AOR1", TYPE_CODES["float32"], 0, len(self.shape), 1, 0, rows, *self.applied, 0)
        self.socket.send(header + rows * self.shape.tobytes())

    def apply_command(self) -> bool:
        """Returns whether the command answers a frame, unlike a greeting or a step of a ramp."""
        while not self.socket.poll(100):
            self.report(with_shape=len(self.shape) > 0)
        message = self.socket.recv()
        *_, frame, _, _, sequence, run, flags = HEADER.unpack_from(message)
        target = np.frombuffer(message, "<f4", offset=HEADER.size)
        shape = self.shape.astype(float)
        while len(shape) and (steps := np.abs(target - shape).max() / self.largest_step) > 1:
            shape += (target - shape) / steps  # Write this to the mirror, and wait for one period.
        self.shape = target  # Then write this.
        self.applied = (frame, time.time_ns(), 0, sequence, run)
        self.report(with_shape=False)
        return not flags & 1


def main() -> None:
    camera: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.XPUB)
    camera.bind("ipc://wfs.sock")
    mirror = Mirror(float(sys.argv[2]))
    camera.recv()  # The daemon subscribes to frames.
    mirror.apply_command()  # It greets the mirror.
    for number, frame in enumerate(np.array(fits.getdata(sys.argv[1]), ndmin=3)):
        (height, width), code = frame.shape, TYPE_CODES[frame.dtype.name]
        header = HEADER.pack(b"AOR1", code, 0, width, height, 0, height, number, time.time_ns(), 0, 0, 0, 0)
        camera.send(header + frame.astype(frame.dtype.name).tobytes())
        while not mirror.apply_command():
            pass
        print(mirror.shape.tolist())


if __name__ == "__main__":
    main()
