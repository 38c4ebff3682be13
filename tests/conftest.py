"""Fixtures for the black-box tests.

AORTC              the program (default: build/aortc)
AORTC_DATA         measured data (default: ../shared/data); tests that need it skip where it is absent
AORTC_REQUIRE_GPU  1 makes the GPU cases fail, not skip, where their engine cannot run
"""

import os
import signal
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support.config import Config  # noqa: E402
from support.program import REPOSITORY, aortc  # noqa: E402
from support.rig import Rig  # noqa: E402

# A shell's background job ignores SIGINT, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

GPU_ENGINES = ["resident", "graph-while", "graph-tail", "graph-host", "graph-stream"]


@pytest.fixture
def folder() -> Iterator[Path]:
    """Like tmp_path, but short enough to hold sockets."""
    with tempfile.TemporaryDirectory(prefix="aortc-", dir="/tmp") as name:
        yield Path(name).resolve()


@pytest.fixture
def config(folder: Path) -> Config:
    return Config(folder)


@pytest.fixture
def rig(config: Config) -> Iterator[Rig]:
    with Rig(config) as rig:
        yield rig


@pytest.fixture(params=["libzmq", "direct"])
def links(request: pytest.FixtureRequest, config: Config) -> str:
    """Runs the test once for each transport, which it sets on every source and sink in `config`."""
    config.set_direct(request.param == "direct")
    return str(request.param)


@pytest.fixture(scope="session")
def data() -> Path:
    path = Path(os.environ.get("AORTC_DATA", REPOSITORY.parent / "shared" / "data")).resolve()
    if not path.is_dir():
        pytest.skip(f"no measured data at {path}; set AORTC_DATA")
    return path


@pytest.fixture(scope="session")
def gpu_obstacles() -> dict[str, str]:
    """Why each of GPU_ENGINES cannot run, or an empty string; filled in as they are needed."""
    return {}


def use_gpu_engine(variant: str, config: Config, obstacles: dict[str, str]) -> str:
    name, _, launch = variant.partition("-")
    config.update({"engine": name, "gpu.launch": launch or "while"})
    if variant not in obstacles:
        result = aortc("check", config.write())
        assert result.returncode == 0 or "cannot run here" in result.stderr, result.stderr
        obstacles[variant] = result.stderr.partition("cannot run here: ")[2].partition("; expected")[0]
    if obstacle := obstacles[variant]:
        if os.environ.get("AORTC_REQUIRE_GPU") == "1":
            pytest.fail(f"AORTC_REQUIRE_GPU=1, but {obstacle}")
        pytest.skip(f"the {name} engine cannot run: {obstacle}")
    return name


def on_gpu(*variants: str) -> list:
    return [pytest.param(variant, marks=pytest.mark.gpu) for variant in variants]


@pytest.fixture(params=["cpu", *on_gpu(*GPU_ENGINES)])
def engine(request: pytest.FixtureRequest, config: Config, gpu_obstacles: dict[str, str]) -> str:
    """Runs the test once for each engine and launch, which it sets in `config`."""
    return "cpu" if request.param == "cpu" else use_gpu_engine(request.param, config, gpu_obstacles)


@pytest.fixture(params=["cpu", *on_gpu("resident")])
def cpu_or_resident(request: pytest.FixtureRequest, config: Config, gpu_obstacles: dict[str, str]) -> str:
    """The same, for what the graph does not have."""
    return "cpu" if request.param == "cpu" else use_gpu_engine(request.param, config, gpu_obstacles)


@pytest.fixture(params=on_gpu("resident", "graph-while"))
def gpu_engine(request: pytest.FixtureRequest, config: Config, gpu_obstacles: dict[str, str]) -> str:
    return use_gpu_engine(request.param, config, gpu_obstacles)


@pytest.fixture(params=on_gpu("resident"))
def resident(config: Config, gpu_obstacles: dict[str, str]) -> str:
    return use_gpu_engine("resident", config, gpu_obstacles)
