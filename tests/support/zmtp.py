"""A ZMTP peer on a plain socket, written from ZeroMQ's RFCs 23 and 37, for what libzmq would never send."""

import fcntl
import select
import socket
import struct
import termios

from support.program import PATIENCE_S, eventually

MORE, LONG, COMMAND = 1, 2, 4


def greeting(major: int = 3, minor: int = 1, mechanism: bytes = b"NULL") -> bytes:
    return struct.pack("B8xBBB20s32x", 0xFF, 0x7F, major, minor, mechanism)


def part(body: bytes, flags: int = 0) -> bytes:
    if len(body) > 255 or flags & LONG:
        return struct.pack(">BQ", flags | LONG, len(body)) + body
    return bytes([flags, len(body)]) + body


def message(*bodies: bytes) -> bytes:
    return b"".join(part(body, MORE) for body in bodies[:-1]) + part(bodies[-1])


def command(name: bytes, data: bytes = b"") -> bytes:
    return part(bytes([len(name)]) + name + data, COMMAND)


def ready(kind: bytes, key: bytes = b"Socket-Type") -> bytes:
    return command(b"READY", bytes([len(key)]) + key + struct.pack(">I", len(kind)) + kind)


def ping(context: bytes = b"", time_to_live_ds: int = 0) -> bytes:
    return command(b"PING", struct.pack(">H", time_to_live_ds) + context)


class RawPeer:
    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self.socket.settimeout(PATIENCE_S)

    @classmethod
    def connect(cls, endpoint: str) -> "RawPeer":
        peer = cls(socket.socket(socket.AF_UNIX))
        peer.socket.connect(endpoint.removeprefix("ipc://"))
        return peer

    def shake_hands(self, kind: bytes, minor: int = 1) -> bytes:
        """Returns the daemon's READY."""
        self.send(greeting(minor=minor) + ready(kind))
        assert self.read(64)[9:] == greeting()[9:]
        return self.receive()

    def send(self, data: bytes) -> None:
        """Returns once the daemon has read it, or hung up."""
        self.socket.sendall(data)
        eventually(
            lambda: fcntl.ioctl(self.socket, termios.TIOCOUTQ, bytes(4)) == bytes(4), "the daemon's read"
        )

    def read(self, count: int) -> bytes:
        data = b""
        while len(data) < count:
            piece = self.socket.recv(count - len(data))
            assert piece, "the daemon hung up"
            data += piece
        return data

    def receive(self) -> bytes:
        """The next part or command, as it was on the wire."""
        flags = self.read(1)
        length = self.read(8 if flags[0] & LONG else 1)
        return flags + length + self.read(int.from_bytes(length))

    def receive_body(self) -> tuple[bool, bytes]:
        """Whether it is a command, and its body."""
        wire = self.receive()
        return bool(wire[0] & COMMAND), wire[9 if wire[0] & LONG else 2 :]

    def is_dropped(self) -> bool:
        watch = select.poll()
        watch.register(self.socket, select.POLLHUP)
        return bool(watch.poll(0))

    def wait_dropped(self) -> None:
        eventually(self.is_dropped, "the daemon to hang up")

    def close(self) -> None:
        self.socket.close()
