"""The files of config/examples, run by the commands in their own first lines."""

import re
import shlex
import shutil
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from support.program import PATIENCE_S, REPOSITORY, Daemon, succeeds

EXAMPLES = REPOSITORY / "config/examples"


def script(folder: Path, *steps: str) -> tuple[str, str]:
    """The flags that give `aortc sim` these steps, each like "at_s: 2, wind: 20"."""
    file = folder / "script.yaml"
    file.write_text("".join(f"- {{{step}}}\n" for step in steps))
    return "--script", str(file)


class Residuals(NamedTuple):
    open_nm: float
    closed_nm: float


class Example:
    """A copy in `folder`. `tree` may be edited before it is calibrated or run."""

    def __init__(self, name: str, folder: Path) -> None:
        self.file = Path(shutil.copy(EXAMPLES / f"{name}.yaml", folder))
        text = self.file.read_text()
        self.tree: dict[str, Any] = yaml.safe_load(text.replace("/run/aortc/example/", ""))
        self.tree |= {"engine": "cpu", "start": "closed", "safety": {"ramp_s": 0}}
        # On busy cores a frame may wait so long that it is left out, and two runs would then differ.
        self.tree["safety"]["stale_periods"] = "none"
        commands = re.findall(rf"^#   aortc sim {name}\.yaml(.*)", text, re.MULTILINE)
        self._flags = [shlex.split(command, comments=True) for command in commands]

    def write(self) -> Path:
        self.file.write_text(yaml.safe_dump(self.tree, sort_keys=False))
        return self.file

    def calibrate(self) -> None:
        for flags in self._flags:
            if "--calibrate" in flags:
                succeeds("sim", self.write(), *flags)

    def close(self, *flags: str, frames: int = 150) -> Residuals:
        """Each daemon has sinks of its own, since it faults when its simulator leaves."""
        state = self.tree["state_dir"] = tempfile.mkdtemp(dir=self.file.parent)
        sinks = [mirror["sink"] for mirror in self.tree["mirrors"]]
        sinks += [
            offload["to"] for offload in self.tree.get("offloads", []) if isinstance(offload["to"], dict)
        ]
        for place, sink in enumerate(sinks):
            sink["zmq"] = f"ipc://{state}/{place}.sock"
        own = self._flags[-1] if self._flags else []
        with closing(Daemon(self.write(), Path(state))) as daemon:
            daemon.wait_ready()
            timeout_s = PATIENCE_S * (1 + frames / 1500)
            output = succeeds("sim", self.file, *own, *flags, "--frames", str(frames), timeout_s=timeout_s)
        return Residuals(*map(float, re.findall(r"\((\d+) nm rms\)", output)))
