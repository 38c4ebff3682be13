"""Fixtures for the black-box tests.

AORTC              the program (default: build/aortc)
AORTC_DATA         measured data (default: ../shared/data); tests that need it skip where it is absent
AORTC_REQUIRE_GPU  1 makes the GPU cases fail, not skip, where the graph engine cannot run
"""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support.config import Config  # noqa: E402
from support.program import REPOSITORY, aortc  # noqa: E402
from support.rig import Rig  # noqa: E402

LAUNCHES = ["while", "tail", "host", "stream"]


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
    """Why each launch cannot run, or an empty string; filled in as they are needed."""
    return {}


@pytest.fixture(
    params=[pytest.param(None, id="cpu")]
    + [pytest.param(launch, id=f"graph-{launch}", marks=pytest.mark.gpu) for launch in LAUNCHES]
)
def engine(request: pytest.FixtureRequest, config: Config, gpu_obstacles: dict[str, str]) -> str:
    """Runs the test once for each engine and launch, which it sets in `config`."""
    launch = request.param
    if launch is None:
        return "cpu"
    config.update({"engine": "graph", "gpu.launch": launch})
    if launch not in gpu_obstacles:
        result = aortc("check", config.write(), "--engine", "graph")
        assert result.returncode == 0 or "cannot run here" in result.stderr, result.stderr
        gpu_obstacles[launch] = result.stderr.partition("cannot run here: ")[2].partition("; expected")[0]
    if obstacle := gpu_obstacles[launch]:
        if os.environ.get("AORTC_REQUIRE_GPU") == "1":
            pytest.fail(f"AORTC_REQUIRE_GPU=1, but {obstacle}")
        pytest.skip(f"the graph engine cannot run: {obstacle}")
    return "graph"
