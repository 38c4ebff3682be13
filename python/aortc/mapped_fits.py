"""Maps the plain FITS images and tables of a recording into memory."""

import itertools
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from aortc.errors import RecordingError
from aortc.messages import Array

_BLOCK_BYTES, _CARD_BYTES = 2880, 80
_MOST_HEADER_BLOCKS = 100
# By BITPIX and BZERO.
_IMAGE_TYPES = {
    (8, 0): "u1",
    (16, 0): "i2",
    (16, 1 << 15): "u2",
    (32, 0): "i4",
    (32, 1 << 31): "u4",
    (-32, 0): "f4",
    (-64, 0): "f8",
}
_CARD = re.compile(r"(\w+) *= *(?:'(.*?) *'|([^ /]*))")


def open_file(file: Path) -> BinaryIO:
    try:
        # A pipe would block.
        if not file.is_file():
            raise RecordingError(f"{file}: found no such file")
        return file.open("rb")
    except OSError as error:
        raise RecordingError(f"{file}: cannot read the file: {error.strerror}") from error


@dataclass(frozen=True)
class Stored:
    """An array as it lies in a file. It is mapped anew for each use, since every map holds a descriptor."""

    file: Path
    offset_bytes: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    def first(self, rows: int) -> "Stored":
        if self.shape[0] < rows:
            raise RecordingError(f"{self.file}: found {self.shape[0]} rows, expected the manifest's {rows}")
        valid = Stored(self.file, self.offset_bytes, self.dtype, (rows, *self.shape[1:]))
        valid.map()
        return valid

    def map(self) -> Array:
        with open_file(self.file) as stream:
            size_bytes = self.offset_bytes + math.prod(self.shape) * self.dtype.itemsize
            if (found := stream.seek(0, 2)) < size_bytes:
                raise RecordingError(f"{self.file}: is truncated: found {found} bytes, expected {size_bytes}")
            return np.memmap(stream, self.dtype, "r", self.offset_bytes, self.shape)


def native(stored: Array) -> Array:
    """A copy of some of an image's values, as NumPy would have them."""
    values = np.array(stored, stored.dtype.newbyteorder("="))
    if values.dtype.kind == "u" and values.itemsize > 1:
        # FITS stores these signed, less BZERO, which is to flip the top bit.
        values ^= values.dtype.type(1 << (8 * values.itemsize - 1))
    return values


class _Header(dict[str, str]):
    def __init__(self, file: Path, stream: BinaryIO, first_key: str) -> None:
        self.file = file
        for _ in range(_MOST_HEADER_BLOCKS):
            block = stream.read(_BLOCK_BYTES).decode("latin-1")
            if len(block) < _BLOCK_BYTES or not (self or block.startswith(first_key)):
                break
            for start in range(0, _BLOCK_BYTES, _CARD_BYTES):
                card = block[start : start + _CARD_BYTES]
                if card.rstrip() == "END":
                    return
                if found := _CARD.match(card):
                    self[found[1]] = found[2] or found[3] or ""
        raise RecordingError(f"{file}: is truncated or damaged, expected a FITS header")

    def count(self, key: str, default: str = "", least: int = 0) -> int:
        text = self.get(key, default)
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not number.is_integer() or number < least:
            raise RecordingError(f"{self.file}: {key}: found {text!r}, expected a whole number from {least}")
        return int(number)


def image(file: Path) -> Stored:
    """The primary image. Its values need `native`."""
    with open_file(file) as stream:
        header = _Header(file, stream, "SIMPLE")
        offset_bytes = stream.tell()
    code = _IMAGE_TYPES.get((header.count("BITPIX", least=-64), header.count("BZERO", "0")))
    if code is None or header.count("BSCALE", "1") != 1:
        raise RecordingError(f"{file}: found a BITPIX, BZERO or BSCALE that no recording has")
    axes = range(header.count("NAXIS", least=1), 0, -1)
    return Stored(file, offset_bytes, np.dtype(f">{code}"), tuple(header.count(f"NAXIS{n}") for n in axes))


def table(file: Path) -> Stored:
    """The binary table in the first extension, of 64-bit integers and text."""
    with open_file(file) as stream:
        _Header(file, stream, "SIMPLE")
        header = _Header(file, stream, "XTENSION= 'BINTABLE")
        offset_bytes = stream.tell()
    columns = {}
    for number in itertools.takewhile(lambda n: f"TFORM{n}" in header, itertools.count(1)):
        form = header[f"TFORM{number}"]
        if form not in ("K", "1K", "16A"):
            raise RecordingError(f"{file}: TFORM{number}: found {form!r}, expected K or 16A")
        columns[header.get(f"TTYPE{number}", "")] = "S16" if form == "16A" else ">i8"
    dtype = np.dtype(list(columns.items()))
    if not columns or dtype.itemsize != header.count("NAXIS1"):
        raise RecordingError(f"{file}: is damaged: its columns do not fill its rows")
    return Stored(file, offset_bytes, dtype, (header.count("NAXIS2"),))
