"""Reads the YAML that aortc itself writes, which is so plain that it needs no library."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from aortc import mapped_fits
from aortc.errors import RecordingError
from aortc.joined import Stream

_TEXT = r"'(?:[^']|'')*'"
_SCALAR = rf"{_TEXT}|true|false|-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
_VALUE = rf"{_SCALAR}|\[(?:(?:{_SCALAR})(?:, (?:{_SCALAR}))*)?\]"
_LINE = re.compile(rf"((?:  )*)(- )?([\w-]+|{_TEXT}):(?: ({_VALUE}))?")
_ARRAY_FILE = re.compile(r"[\w.-]+\.(fits|csv)")


def _scalar(text: str) -> bool | int | float | str:
    if text.startswith("'"):
        return text[1:-1].replace("''", "'")
    if text in ("true", "false"):
        return text == "true"
    return int(text) if text.lstrip("-").isdigit() else float(text)


def _value(folder: Path, key: str, text: str) -> Any:
    if text.startswith("["):
        return [_scalar(item) for item in re.findall(_SCALAR, text)]
    value = _scalar(text)
    # An array's file is named after its key, and lies beside the YAML.
    if not isinstance(value, str) or not value.startswith(f"{key}.") or not _ARRAY_FILE.fullmatch(value):
        return value
    if value.endswith(".fits"):
        stored = mapped_fits.image(folder / value)
        return Stream([stored.first(stored.shape[0])])
    with mapped_fits.open_file(folder / value) as stream:
        try:
            return np.loadtxt(stream, np.float32, delimiter=",", skiprows=1, ndmin=2)
        except ValueError as error:
            raise RecordingError(f"{folder / value}: is damaged, expected a box table: {error}") from error


def read(file: Path) -> dict[str, Any]:
    with mapped_fits.open_file(file) as stream:
        lines = stream.read().decode(errors="replace").split("\n")
    values: dict[str, Any] = {}
    path: list[str] = []
    for number, line in enumerate(filter(None, lines), 1):
        found = _LINE.fullmatch(line)
        if not found or len(found[1]) > 2 * len(path):
            raise RecordingError(f"{file}:{number}: found {line[:80]!r}, expected YAML as aortc writes it")
        indent, is_entry, name, text = found.groups()
        # An entry of a list takes its name for a key.
        path[len(indent) // 2 :] = [(text or "" if is_entry else name).strip("'")]
        if text and not is_entry:
            values[".".join(path)] = _value(file.parent, ".".join(path), text)
    return values
