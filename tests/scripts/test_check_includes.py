"""The linter holds the order of the folders, as the real CMake files declare it."""

import subprocess

import pytest

from support.program import REPOSITORY

# A script cannot make targets, so every library is declared with a condition that is false.
DECLARE = """
cmake_minimum_required(VERSION 3.25)
set(PROJECT_BINARY_DIR {folder})
include(cmake/library.cmake)
macro(aortc_library)
  _aortc_library(${{ARGV}} ONLY_IF NEVER)
endmacro()
include(cmake/folders.cmake)
"""


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    (folder / "declare.cmake").write_text(DECLARE.format(folder=folder))
    subprocess.run(["cmake", "-P", folder / "declare.cmake"], cwd=REPOSITORY, check=True)
    return folder / "includable.txt"


@pytest.mark.parametrize(
    ("folder", "include", "allowed"),
    [
        ("daemon/control", '"base/clock.hpp"', True),
        ("pipeline/control", '"pipeline/mirror/guard.hpp"', True),
        ("base", "<sys/stat.h>", True),
        ("base", '"config/schema.hpp"', False),
        ("base", "<config/schema.hpp>", False),
        ("pipeline/mirror", '"pipeline/control/filter.hpp"', False),
        ("pipeline/mirror", '"pipeline/sensor/geometry.hpp"', False),
        ("daemon/loop", '"../control/server.hpp"', False),
        ("daemon/engines", '"gpu/cuda/handles.hpp"', False),
        ("transport/shm", '"gpu/gpu.hpp"', False),
        ("client", '"cli/progress.hpp"', False),
        ("daemon/undeclared", '"base/clock.hpp"', False),
    ],
)
def test_an_include_must_follow_the_order(table, tmp_path, folder, include, allowed):
    for file, text in {"config/schema.hpp": "", f"{folder}/new.cpp": f"#include {include}\n"}.items():
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).write_text(text)
    command = [REPOSITORY / "scripts/check-includes", table, f"{folder}/new.cpp"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stderr.startswith(f"{folder}/new.cpp")) == (
        int(not allowed),
        not allowed,
    )
