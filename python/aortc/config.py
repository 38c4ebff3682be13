"""Finds sockets in a daemon's configuration file. Validating the file is left to `aortc check`."""

import os
from pathlib import Path
from typing import Any

import yaml

from aortc.errors import ConfigError

Where = str | os.PathLike[str]

_MOST_BYTES = 1 << 20
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def is_endpoint(where: Where) -> bool:
    return isinstance(where, str) and "://" in where


class Section:
    """A mapping in the file. Its values are text until they are asked for by type."""

    def __init__(self, file: Path, tree: Any, prefix: str = "", saved_from: str = "") -> None:
        self._file, self._tree, self._prefix = file, tree, prefix
        self._saved_from = saved_from if prefix else self.text("saved_from", "")

    def error(self, key: str, problem: str) -> ConfigError:
        return ConfigError(f"{self._file}: {self._prefix}{key}: {problem}")

    def find(self, key: str) -> Any:
        node = self._tree
        for name in key.split("."):
            node = node.get(name) if isinstance(node, dict) else None
        return node

    def text(self, key: str, default: str | None = None) -> str:
        found = self.find(key)
        if found is None and default is not None:
            return default
        if not isinstance(found, str):
            raise self.error(key, f"found {'none' if found is None else 'several values'}, expected one")
        return found

    def flag(self, key: str, default: bool) -> bool:
        text = self.text(key, str(default))
        if text.lower() not in _FLAGS:
            raise self.error(key, f"found {text!r}, expected true or false")
        return _FLAGS[text.lower()]

    def number(self, key: str, default: str | None = None) -> float:
        text = self.text(key, default)
        try:
            return float(text)
        except ValueError:
            raise self.error(key, f"found {text!r}, expected a number") from None

    def path(self, key: str) -> Path:
        path = self._located(self.text(key))
        beside = self._located(path.name)
        if self._saved_from and key.endswith("curve.key") and not _has_key(path) and _has_key(beside):
            return beside
        return path

    def _located(self, name: str) -> Path:
        """What lay in the folder of `saved_from` follows the file once that folder is gone."""
        folder, path = self._file.absolute().parent, Path(_with_home(name))
        old_folder = folder / _with_home(self._saved_from)
        if path.is_relative_to(old_folder) and _is_gone(old_folder):
            path = path.relative_to(old_folder)
        return folder / path

    def endpoint(self, key: str) -> str:
        address = self.text(key)
        if address.startswith("ipc://") and not address.startswith("ipc://@"):
            return "ipc://" + os.path.normpath(self._located(address.removeprefix("ipc://")))
        return address

    def entry(self, key: str, name: str | None) -> "Section":
        """The sensor or mirror of that name, or the only one."""
        found = self.find(key)
        entries = [entry for entry in found if isinstance(entry, dict)] if isinstance(found, list) else []
        names = [str(entry.get("name")) for entry in entries]
        if not names:
            raise self.error(key, "found none, expected at least one")
        if name is None and len(names) == 1:
            name = names[0]
        if name not in names:
            raise self.error(key, f"found the name {name!r}, expected one of: {', '.join(names)}")
        return Section(self._file, entries[names.index(name)], f"{key}.{name}.", self._saved_from)


def load(where: Where) -> Section:
    file = Path(where)
    try:
        if not file.is_file():
            raise ConfigError(f"{file}: found no file, expected a configuration, or an ipc:// or tcp:// URL")
        if file.stat().st_size > _MOST_BYTES:
            raise ConfigError(f"{file}: found {file.stat().st_size} bytes, expected at most 1 MB of YAML")
        # PyYAML's own types are not the daemon's: it reads 010 as eight, and 1e3 as text.
        return Section(file, yaml.load(file.read_bytes(), yaml.BaseLoader))
    except (OSError, RecursionError, yaml.YAMLError) as error:
        raise ConfigError(f"{file}: found no readable YAML: {' '.join(str(error).split())}") from error


def _with_home(path: str) -> str:
    return os.path.expanduser(path) if path.startswith("~/") else path


def _is_gone(folder: Path) -> bool:
    """A folder that this user may not look into still counts as there."""
    try:
        folder.stat()
    except OSError as error:
        return isinstance(error, (FileNotFoundError, NotADirectoryError))
    return False


def _has_key(secret_key: Path) -> bool:
    return os.path.exists(secret_key) or os.path.exists(secret_key.with_suffix(".pub"))
