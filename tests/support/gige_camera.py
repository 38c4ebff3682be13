"""A GigE Vision camera on a loopback address of its own. It answers the control protocol."""

import functools
import random
import socket
import struct
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from typing import Any

import numpy as np
import pytest

from support.config import Array, Config
from support.control import ControlledRig
from support.gvsp import PIXEL_CODES, frame_packets
from support.messages import CLOSED
from support.program import aortc, eventually

WIDTH, HEIGHT = 21, 13  # both odd, so that packed rows end within a byte
TICKS_PER_S = 125_000_000
READ_REGISTER, WRITE_REGISTER, READ_MEMORY, WRITE_MEMORY = 0x80, 0x82, 0x84, 0x86
WRITE_PROTECTED, ACCESS_DENIED = 0x8004, 0x8006
DESCRIPTION_AT = 0x20000
REGISTERS = {
    "ticks_per_s": (0x940, TICKS_PER_S),
    "privilege": (0xA00, 0),
    "port": (0xD00, 0),
    "packet_size": (0xD04, 136),
    "address": (0xD18, 0),
    "acquiring": (0x10000, 0),
    "Width": (0x10004, 640),
    "Height": (0x10008, 480),
    "PixelFormat": (0x1000C, PIXEL_CODES["Mono8"]),
    "ExposureAuto": (0x10010, 0),
    "AbsoluteExposure": (0x10014, 1000),
    "Gain": (0x10018, 0),
    "ReverseX": (0x1001C, 0),
    "TriggerMode": (0x10020, 0),
    "OffsetX": (0x10024, 0),  # it is rounded down to a multiple of 4
    "OffsetY": (0x10028, 0),  # only the description says that it is locked while acquiring
    "BlackLevel": (0x1002C, 0),  # over 15 only in a format deeper than Mono8
}
LOCKED_WHILE_ACQUIRING = ("Width", "Height", "PixelFormat", "ReverseX")


def description() -> bytes:
    def entries(values: dict[str, int]) -> str:
        return "".join(
            f'<EnumEntry Name="{name}"><Value>{code}</Value></EnumEntry>' for name, code in values.items()
        )

    features = {
        "Width": ("Integer", "<Min>1</Min><Max>640</Max>"),
        "Height": ("Integer", "<Min>1</Min><Max>480</Max>"),
        "PixelFormat": ("Enumeration", entries(PIXEL_CODES)),
        "ExposureAuto": ("Enumeration", entries({"Off": 0, "Continuous": 1})),
        "AbsoluteExposure": ("Integer", "<Min>10</Min><Max>100000</Max>"),
        "Gain": ("Integer", "<Min>0</Min><Max>24</Max>"),
        "ReverseX": ("Boolean", ""),
        "TriggerMode": ("Enumeration", entries({"Off": 0, "On": 1})),
        "OffsetX": ("Integer", ""),
        "OffsetY": ("Integer", "<pIsLocked>acquiring_</pIsLocked>"),
        "BlackLevel": ("Integer", ""),
    }
    nodes = [
        '<Category Name="Root"><pFeature>Setup</pFeature></Category><Category Name="Setup">',
        *(f"<pFeature>{name}</pFeature>" for name in features),
        "</Category>",
        *(
            f'<{kind} Name="{name}">{body}<pValue>{name}_</pValue></{kind}>'
            for name, (kind, body) in features.items()
        ),
        *(
            f'<Command Name="Acquisition{name}"><pValue>acquiring_</pValue>'
            f"<CommandValue>{value}</CommandValue></Command>"
            for value, name in enumerate(["Stop", "Start"])
        ),
        *(
            f'<IntReg Name="{name}_"><Address>{address}</Address><Length>4</Length>'
            "<AccessMode>RW</AccessMode>"
            "<pPort>Device</pPort><Sign>Unsigned</Sign><Endianess>BigEndian</Endianess></IntReg>"
            for name, (address, _) in REGISTERS.items()
        ),
        '<Port Name="Device"/>',
    ]
    attributes = 'SchemaMajorVersion="1" SchemaMinorVersion="1" SchemaSubMinorVersion="0"'
    attributes += ' ModelName="Test" VendorName="None"'
    return f"<RegisterDescription {attributes}>{''.join(nodes)}</RegisterDescription>".encode()


class GigeCamera:
    """Its registers are items, by the names above. It sends only the packets that the test gives it."""

    def __init__(self, address: str = "") -> None:
        self.address = address or "127.{}.{}.{}".format(*random.SystemRandom().choices(range(1, 255), k=3))
        self.controller: Any = None
        self.block = 0
        self.restart()
        self._control = socket.socket(type=socket.SOCK_DGRAM)
        self._control.bind((self.address, 3956))
        self._stream = socket.socket(type=socket.SOCK_DGRAM)
        self._stream.bind((self.address, 0))
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def restart(self) -> None:
        text = description()
        memory = bytearray(DESCRIPTION_AT) + text + bytes(4)
        url = f"Local:camera.xml;{DESCRIPTION_AT:x};{len(text):x}".encode()
        memory[0x200 : 0x200 + len(url)] = url
        for address, value in REGISTERS.values():
            struct.pack_into(">I", memory, address, value)
        self._memory, self.controller, self.block = memory, None, 0

    def close(self) -> None:
        if self._thread.is_alive():
            self._stream.sendto(b"", (self.address, 3956))
            self._thread.join()
        self._control.close()
        self._stream.close()

    def __getitem__(self, name: str) -> int:
        return int(struct.unpack_from(">I", self._memory, REGISTERS[name][0])[0])

    def __setitem__(self, name: str, value: int) -> None:
        struct.pack_into(">I", self._memory, REGISTERS[name][0], value)

    def await_start(self) -> None:
        eventually(lambda: self["acquiring"], "the acquisition")

    def destination(self) -> tuple[str, int]:
        return socket.inet_ntoa(struct.pack(">I", self["address"])), self["port"]

    def packets(self, pixels: Array, **options: Any) -> list[bytes]:
        """Those of the next frame."""
        self.block = self.block + 1 if options.get("extended") else self.block % 65535 + 1
        pixel_format = {code: name for name, code in PIXEL_CODES.items()}[self["PixelFormat"]]
        return frame_packets(pixels, self.block, pixel_format, self["packet_size"], **options)

    def send(self, packets: Iterable[bytes]) -> None:
        for packet in packets:
            self._stream.sendto(packet, self.destination())

    def _serve(self) -> None:
        while (received := self._control.recvfrom(1024))[0]:
            request, client = received
            command, _, number, address = struct.unpack_from(">HHHI", request, 2)
            status, body = 0, b""
            if command == READ_REGISTER:
                body = self._memory[address : address + 4]
            elif command == READ_MEMORY:
                body = request[8:12] + self._memory[address : address + int.from_bytes(request[14:16], "big")]
            elif command in (WRITE_REGISTER, WRITE_MEMORY):
                status, body = self._write(client, address, request[12:]), struct.pack(">I", 1)
            with suppress(OSError):
                self._control.sendto(
                    struct.pack(">HHHH", status, command + 1, len(body), number) + body, client
                )

    def _write(self, client: Any, address: int, value: bytes) -> int:
        name = next((name for name, (at, _) in REGISTERS.items() if at == address), "")
        if self.controller not in (None, client):
            return ACCESS_DENIED
        if (name in LOCKED_WHILE_ACQUIRING and self["acquiring"]) or (
            name == "AbsoluteExposure" and self["ExposureAuto"]
        ):
            return WRITE_PROTECTED
        if name == "BlackLevel" and value[3] > 15 and self["PixelFormat"] == PIXEL_CODES["Mono8"]:
            return WRITE_PROTECTED
        self._memory[address : address + len(value)] = value
        self["OffsetX"] &= ~3
        self.controller = client if self["privilege"] else None
        return 0


def random_pixels(bits: int = 16, seed: int = 0, width: int = WIDTH) -> Array:
    return np.random.default_rng(seed).integers(0, 2**bits, (HEIGHT, width))


class GigeRig(ControlledRig):
    """A loop whose command is the frame itself, so that the mirror shows every pixel."""

    def __init__(self, config: Config, camera: GigeCamera) -> None:
        super().__init__(config)
        self.gige = camera
        config.remove("sensors", "mirrors.dm.offset")
        config.update(
            {
                "sensors.wfs.type": "vector",
                "sensors.wfs.source.genicam": camera.address,
                "sensors.wfs.frame.dtype": "uint16",
                "controller.gain": 1,
                "controller.leak": 1,
                "mirrors.dm.limits.min": -1e5,
                "mirrors.dm.limits.max": 1e5,
                "mirrors.dm.limits.step": "none",
            }
        )
        self.set_width(WIDTH)

    def set_width(self, width: int) -> None:
        self.config.update(
            {
                "sensors.wfs.frame.width": width,
                "sensors.wfs.frame.height": HEIGHT,
                "reconstructor.matrix": -np.eye(width * HEIGHT),
                "mirrors.dm.actuators": width * HEIGHT,
            }
        )

    def set_features(self, **features: Any) -> None:
        self.config.update({f"sensors.wfs.source.features.{name}": value for name, value in features.items()})

    def launch(self, env: dict[str, str] | None = None) -> None:
        """Returns once the loop is closed, whatever the camera does."""
        self.start_daemon(env)
        self.control = self.add_control()
        self.add_telemetry()
        self.add_mirror().receive()
        self.control.await_status(state="closed")

    def begin(self, env: dict[str, str] | None = None) -> None:
        self.launch(env)
        self.gige.await_start()

    def assert_arrives(self, pixels: Array, packets: list[bytes] | None = None, frame: int = 0) -> Any:
        """The next command must be this frame's."""
        self.gige.send(packets or self.gige.packets(pixels))
        command = self.mirror.until(lambda command: not command.header.own_clock, "a frame's command")[-1]
        assert (command.header.frame, command.header.state) == (frame or self.gige.block, CLOSED)
        np.testing.assert_array_equal(command.values, pixels.ravel())
        return command


@functools.cache
def has_aravis() -> bool:
    return "without Aravis" not in aortc("cameras", "Fake_1").stderr


def require_aravis() -> None:
    if not has_aravis():
        pytest.skip("the program was built without Aravis")


def gige_rig(config: Config) -> Iterator[GigeRig]:
    """For a test module's own `rig` fixture."""
    require_aravis()
    with closing(GigeCamera()) as camera, GigeRig(config, camera) as rig:
        yield rig
