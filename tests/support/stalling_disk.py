"""A disk that stalls at a chosen point, so that a test can end the daemon exactly there."""

import os
import subprocess
from pathlib import Path

from support.program import eventually


class StallingDisk:
    """Give `env` to the daemon. after_bytes and after_removals limit dumps, and after_syncs changes."""

    def __init__(self, folder: Path, **limits: int) -> None:
        library = folder / "stalling_disk.so"
        source = Path(__file__).with_suffix(".c")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
        self._gate, self._sign = folder / "disk.gate", folder / "disk.stalled"
        self._gate.touch()
        self.env = {f"STALL_{name.upper()}": str(limit) for name, limit in limits.items()} | {
            "LD_PRELOAD": str(library),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
            "STALL_GATE": str(self._gate),
            "STALL_SIGN": str(self._sign),
        }

    def wait_stalled(self) -> None:
        eventually(self._sign.exists, "the disk to stall")

    def release(self) -> None:
        self._gate.unlink()
