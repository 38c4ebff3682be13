"""Exports a recording, and reads it back with aotpy, which scripts/test installs."""

import contextlib
import importlib
import io
import sys
from pathlib import Path
from typing import Any

import pytest

from support.program import REPOSITORY, succeeds

VENV = REPOSITORY / ".cache" / "aotpy"


def import_aotpy() -> Any:
    sites = list(VENV.glob("lib/python*/site-packages"))
    if not sites:
        pytest.skip(f"no aotpy in {VENV}; scripts/test installs it")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", [*sys.path, str(sites[0])])
        return importlib.import_module("aotpy")


def exported(recording: Path, *options: str) -> tuple[Any, str]:
    """The AOSystem, once the verifier has found no error of any level, and what the export printed."""
    aotpy = import_aotpy()
    file = recording.parent / f"aot{''.join(options)}.fits"
    printed = succeeds("export", recording, "--aot", file, *options)
    with contextlib.redirect_stdout(io.StringIO()) as report:
        aotpy.io.fits.verify_file(file)
    assert report.getvalue() == "No errors found.\n"
    system = aotpy.AOSystem.read_from_file(file)
    assert all(note in system.config for note in printed.splitlines()[1:])
    return system, printed
