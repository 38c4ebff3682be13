"""The packets of a GigE Vision stream, written from the protocol's layout. Wireshark checks them."""

import struct

import numpy as np

from support.config import Array

PIXEL_CODES = {
    "Mono8": 0x01080001,
    "Mono10": 0x01100003,
    "Mono12": 0x01100005,
    "Mono14": 0x01100025,
    "Mono16": 0x01100007,
    "Mono12Packed": 0x010C0006,
    "Mono12p": 0x010C0047,
}
LEADER, TRAILER, PAYLOAD = 1, 2, 3


def bits_of(pixel_format: str) -> int:
    return int(pixel_format.removeprefix("Mono")[:2])


def pack(pixels: Array, pixel_format: str) -> bytes:
    values = pixels.ravel().astype(np.uint32)
    if not pixel_format.endswith(("Packed", "p")):
        return values.astype("u1" if pixel_format == "Mono8" else "<u2").tobytes()
    first, second = np.append(values, [0] * (values.size % 2)).astype(np.uint32).reshape(-1, 2).T
    whole, rest = (first // 16, first % 16) if pixel_format == "Mono12Packed" else (first % 256, first // 256)
    triples = np.stack([whole, rest + 16 * (second % 16), second // 16], axis=1)
    return triples.astype("u1").tobytes()[: (3 * values.size + 1) // 2]


def header(content: int, block: int, packet: int, extended: bool, status: int = 0) -> bytes:
    if extended:
        return struct.pack(">HHB3xQI", status, 0, 0x80 | content, block, packet)
    return struct.pack(">HHI", status, block, content << 24 | packet)


def frame_packets(
    pixels: Array,
    block: int,
    pixel_format: str,
    packet_size: int,
    extended: bool = False,
    ticks: int = 0,
    padding: int = 0,
) -> list[bytes]:
    """The leader, the payloads and the trailer."""
    height, width = pixels.shape
    data = pack(pixels, pixel_format)
    if padding:
        data = b"".join(pack(row, pixel_format) + b"\xff" * padding for row in pixels)
    size = packet_size - (48 if extended else 36)
    bodies = [data[at : at + size] for at in range(0, len(data), size)]
    image = struct.pack(
        ">HHQIIIIIHH", 0, 1, ticks, PIXEL_CODES[pixel_format], width, height, 0, 0, padding, 0
    )
    return [
        header(LEADER, block, 0, extended) + image,
        *(header(PAYLOAD, block, number, extended) + body for number, body in enumerate(bodies, 1)),
        header(TRAILER, block, len(bodies) + 1, extended) + struct.pack(">HHI", 0, 1, height),
    ]
