"""Builds and runs the drivers of examples/mirrors, and that of docs/drivers.md, on the stand-ins in sdks/."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from support.config import ACTUATORS, Array
from support.library import LIBRARY
from support.program import PATIENCE_S, PROGRAM, REPOSITORY, environment, eventually

SDKS = REPOSITORY / "tests/support/sdks"
SECTION = (REPOSITORY / "docs/drivers.md").read_text().partition("\n## Makers' mirrors\n")[2]
BUILD = re.findall(r"```sh\n(.*?)#", SECTION)[0]
PYTHON_DRIVER = re.findall(r"```python\n(.*?)```", SECTION, re.DOTALL)[0]


def run(*command: str | Path, cwd: Path, env: Mapping[str, str] | None = None) -> str:
    result = subprocess.run(command, cwd=cwd, env=environment(env), capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


class Installation:
    """aortc, both stand-ins in the layout of the real SDKs, and the installed example's drivers."""

    def __init__(self, folder: Path) -> None:
        self.prefix, self.alpao, self.bmc = (
            folder / "prefix",
            folder / "alpao",
            folder / "Boston Micromachines",
        )
        run("cmake", "--install", PROGRAM.parent, "--prefix", self.prefix, cwd=folder)
        for header, place in ("asdkWrapper.h", self.alpao / "Include"), ("BMCApi.h", self.bmc / "include"):
            place.mkdir(parents=True)
            shutil.copy(SDKS / header, place)
        self.electronics = self.bmc / "lib/libBMC_PCIeAPI.so"
        self._compile(self.alpao / "Lib/x64/libasdk.so", "asdk.c", "electronics.c")
        self._compile(self.electronics, "electronics.c")
        self._compile(self.bmc / "lib/libBMC.so", "bmc.c", f"-L{self.bmc}/lib", "-lBMC_PCIeAPI")

        self.example = folder / "example"
        shutil.copytree(self.prefix / "share/doc/aortc/examples/mirrors", self.example)
        roots = f'-B build -DALPAO_ROOT="{self.alpao}" -DBMC_ROOT="{self.bmc}"'
        env = {"CMAKE_PREFIX_PATH": str(self.prefix), "CFLAGS": "-Werror -Wpedantic -Wconversion"}
        run("sh", "-c", BUILD.replace("-B build", roots), cwd=self.example, env=env)
        run("cmake", "--install", "build", "--prefix", folder / "local", cwd=self.example)
        (folder / "driver.py").write_text(PYTHON_DRIVER)
        self.programs: dict[str, list[str | Path]] = {
            "alpao": [folder / "local/bin/aortc-alpao"],
            "bmc": [folder / "local/bin/aortc-bmc"],
            "python": [sys.executable, folder / "driver.py"],
        }

    @staticmethod
    def _compile(library: Path, *inputs: str) -> None:
        library.parent.mkdir(parents=True, exist_ok=True)
        run("cc", "-shared", "-fPIC", f"-Wl,-soname,{library.name}", "-o", library, *inputs, cwd=SDKS)


class StandInMirror:
    """One mirror, and the drivers that it has in turn. See sdks/electronics.h."""

    process: "subprocess.Popen[str]"

    def __init__(self, installation: Installation, maker: str, folder: Path) -> None:
        self.maker, self.folder, self._program = maker, folder, installation.programs[maker]
        self.serial = f"{folder.name}#{os.getpid()}"
        stem = "aortc-mirror-" + re.sub(r"[^A-Za-z0-9]", "_", self.serial)
        self.record, self.mark = Path(f"/dev/shm/{stem}.shape"), folder / f"state/aortc/{stem}.mark"
        self.env = {
            "STAND_IN": str(folder),
            "STAND_IN_SERIAL": self.serial,
            "STAND_IN_LIBRARY": str(installation.electronics),
            "XDG_STATE_HOME": str(folder / "state"),
            "MILK_SHM_DIR": str(folder / "streams"),
            "PYTHONPATH": f"{REPOSITORY / 'python'}:{SDKS}",
            "AORTC_LIBRARY": str(LIBRARY),
        }
        self._processes: list[subprocess.Popen[str]] = []
        (folder / "calls").touch()

    def start(self) -> None:
        command = [*self._program, self.folder / "loop.yaml", "dm", self.serial]
        self.process = subprocess.Popen(command, env=environment(self.env), stderr=subprocess.PIPE, text=True)
        self._processes.append(self.process)

    def wait(self, status: int) -> str:
        """Waits for the driver to end with this status, and returns its errors."""
        errors = self.process.communicate(timeout=PATIENCE_S)[1]
        assert self.process.returncode == status, errors
        return errors

    def refusal(self) -> str:
        """Of a start that must not touch the SDK. In Python it is an exception."""
        before = self.calls()
        self.start()
        errors = self.wait(1 if self.maker == "python" else 2)
        assert self.calls() == before
        return errors

    def calls(self) -> list[str]:
        return [line[0] for line in self._lines()]

    def shapes(self) -> Array:
        """Every shape that the mirror has had, from the zero before the first driver."""
        return np.array([[0] * ACTUATORS] + [line[1:] for line in self._lines() if line[1:]], np.float64)

    def largest_move(self) -> float:
        return float(np.abs(np.diff(self.shapes(), axis=0)).max(initial=0))

    def await_shape(self, shape: ArrayLike) -> None:
        def arrived() -> bool:
            assert self.process.poll() is None, self.process.communicate()[1]
            return bool(np.allclose(self.shapes()[-1], shape, rtol=0, atol=1e-6))

        eventually(arrived, f"the shape {shape!r}")

    def close(self) -> None:
        for process in self._processes:
            with process:
                process.kill()
        self.record.unlink(missing_ok=True)

    def _lines(self) -> list[list[str]]:
        return [line.split() for line in (self.folder / "calls").read_text().split("\n")[:-1]]
