"""A disk that stalls at a chosen point, so that a test can end the daemon exactly there."""

from pathlib import Path

from support.program import eventually, preloading


class StallingDisk:
    """Give `env` to the daemon. after_bytes and after_removals limit dumps, and after_syncs changes."""

    def __init__(self, folder: Path, **limits: int) -> None:
        self._gate, self._sign = folder / "disk.gate", folder / "disk.stalled"
        self._gate.touch()
        self.env = {f"STALL_{name.upper()}": str(limit) for name, limit in limits.items()} | {
            **preloading(Path(__file__).with_suffix(".c"), folder),
            "STALL_GATE": str(self._gate),
            "STALL_SIGN": str(self._sign),
        }

    def wait_stalled(self) -> None:
        eventually(self._sign.exists, "the disk to stall")

    def release(self) -> None:
        self._gate.unlink()
