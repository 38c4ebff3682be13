"""Runs `aortc record`, and reads what it wrote with astropy, as docs/recording.md says."""

import json
import signal
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from support.config import Array
from support.control import ControlledRig
from support.program import PATIENCE_S, PROGRAM, SANITIZER_REPORT, environment, eventually


def await_tape(rig: ControlledRig) -> None:
    """A command leaves before its frame is copied, and an order is obeyed after."""
    if rig.control.status()["state"] == "closed":
        rig.control.do("close")


class Recorded:
    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)

    @property
    def manifest(self) -> dict[str, Any]:
        file = self.folder / "manifest.json"
        return json.loads(file.read_text()) if file.exists() else {"segments": [], "gaps": []}

    def edit_manifest(self, **fields: Any) -> None:
        (self.folder / "manifest.json").write_text(json.dumps(self.manifest | fields))

    @property
    def frames(self) -> int:
        return sum(segment["frames"] for segment in self.manifest["segments"])

    def array(self, name: str) -> Array:
        return np.concatenate([data[: segment["frames"]] for segment, data in self._files(name, "frames")])

    def column(self, table: str, name: str) -> list[Any]:
        return [row for segment, data in self._files(table, table) for row in data[name][: segment[table]]]

    def _files(self, name: str, count: str) -> Iterator[tuple[dict[str, Any], Array]]:
        for segment in self.manifest["segments"]:
            if segment[count] > 0:
                with fits.open(self.folder / segment["folder"] / f"{name}.fits", memmap=False) as file:
                    file.verify("exception")
                    yield segment, file[-1].data


class Recorder(Recorded):
    def __init__(self, rig: ControlledRig, *arguments: str, name: str = "night", **options: Any) -> None:
        super().__init__(rig.config.folder / name)
        self.rig = rig
        self.process = subprocess.Popen(
            [PROGRAM, "record", rig.config.folder / "loop.yaml", "--out", self.folder, *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=environment(None),
            **options,
        )

    def begin(self, step: Callable[[], object]) -> None:
        """Steps the loop until that shows in the recording."""

        def begun() -> bool:
            step()
            return self.frames > 0 or self.process.poll() is not None

        eventually(begun, "the recording to begin")

    def wait(self, status: int = 0) -> str:
        output = "".join(self.process.communicate(timeout=PATIENCE_S))
        assert self.process.returncode == status, output
        assert not SANITIZER_REPORT.search(output), output
        return output

    def stop(self, status: int = 0) -> str:
        await_tape(self.rig)
        self.process.send_signal(signal.SIGINT)
        return self.wait(status)


@contextmanager
def recorder(rig: ControlledRig, *arguments: str, **options: Any) -> Iterator[Recorder]:
    running = Recorder(rig, *arguments, **options)
    with running.process:
        try:
            yield running
        finally:
            running.process.kill()
