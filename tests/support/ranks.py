"""Runs the daemon as an MPI job whose traffic stays on this machine."""

import functools
import os
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from support.program import PATIENCE_S, PROGRAM, Daemon, environment, eventually, is_sanitized
from support.rig import Rig

MPIRUN = ["mpirun", "--quiet", "--allow-run-as-root", "--oversubscribe"]
SHARED_MEMORY = "--mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo".split()
KILLS_AT_ONCE = "--mca odls_base_sigkill_timeout 0".split()


def require_mpi() -> None:
    if is_sanitized():
        pytest.skip("a sanitizer would report on MPI's own threads and allocations")
    if not shutil.which("mpirun") or b"ompi_mpi_comm_world" not in PROGRAM.read_bytes():
        pytest.skip("no Open MPI 4; scripts/setup installs it on Debian 12")


def mpirun(
    ranks: int, *arguments: str | Path, timeout_s: float = 2 * PATIENCE_S
) -> subprocess.CompletedProcess[str]:
    command = [*MPIRUN, *SHARED_MEMORY, *KILLS_AT_ONCE, "-n", str(ranks), PROGRAM, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=timeout_s, env=environment(None))


class Launcher(subprocess.Popen):
    """mpirun. A signal goes to rank 0, and a kill to every rank."""

    def pids(self) -> dict[int, int]:
        """By rank."""
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if int((process / "stat").read_text().rpartition(")")[2].split()[1]) == self.pid:
                    variables = (process / "environ").read_bytes()
                    if rank := variables.partition(b"OMPI_COMM_WORLD_RANK=")[2].partition(b"\0")[0]:
                        found[int(rank)] = int(process.name)
        return found

    def send_signal(self, sig: int) -> None:
        os.kill(self.pids()[0], sig)

    def kill(self) -> None:
        """mpirun then removes the job's files, which it would leave if it were killed itself."""
        for pid in self.pids().values() if self.poll() is None else []:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


class Job(Daemon):
    process: Launcher

    def __init__(
        self, config: Path, scratch: Path, env: Mapping[str, str] | None = None, *, options: Sequence[str]
    ) -> None:
        self.options = options
        super().__init__(config, scratch, env)

    def launch(self, command: list[str | Path], **options: Any) -> Launcher:
        return Launcher([*MPIRUN, *self.options, *command], **options)

    def loop_pid(self) -> int:
        return self.process.pids()[0]

    def signal_rank(self, rank: int, how: signal.Signals) -> None:
        pid = self.process.pids()[rank]
        os.kill(pid, how)
        if how == signal.SIGSTOP:
            stat = Path(f"/proc/{pid}/stat")
            eventually(lambda: stat.read_text().rpartition(")")[2].split()[0] == "T", "the rank to stop")

    def peak_memory_mb(self, rank: int) -> float:
        status = Path(f"/proc/{self.process.pids()[rank]}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1000

    def wait_failed(self) -> None:
        assert self.process.wait(PATIENCE_S) != 0, self.stderr
        self._status_checked = True

    def kill(self) -> None:
        self.process.kill()
        self.wait_failed()


def use_ranks(rig: Rig, ranks: int, split: str, options: Sequence[str] = SHARED_MEMORY) -> None:
    require_mpi()
    rig.config["ranks.split"] = split
    rig.daemon_type = functools.partial(Job, options=["-n", str(ranks), *options])
    rig.readers_of_each_camera = ranks if split == "rows" else 1
