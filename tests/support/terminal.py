"""Runs the program on a pseudo-terminal, for the commands that ask questions."""

import os
import pty
import select
import subprocess
from pathlib import Path

from support.program import PATIENCE_S, PROGRAM, environment


class Terminal:
    def __init__(self, *arguments: str | Path, cwd: Path) -> None:
        self._screen, device = pty.openpty()
        self.process = subprocess.Popen(
            [PROGRAM, *arguments], stdin=device, stdout=device, stderr=device, cwd=cwd, env=environment(None)
        )
        os.close(device)
        self.shown = ""
        self._read_up_to = 0

    def await_text(self, text: str) -> None:
        """Only what was shown after the last text that was awaited counts."""
        while (at := self.shown.find(text, self._read_up_to)) < 0:
            assert select.select([self._screen], [], [], PATIENCE_S)[0], (text, self.shown)
            try:
                self.shown += os.read(self._screen, 4096).decode(errors="replace")
            except OSError:  # the program has ended
                raise AssertionError((text, self.shown)) from None
        self._read_up_to = at + len(text)

    def answer(self, question: str, line: str = "") -> None:
        self.await_text(question)
        os.write(self._screen, f"{line}\n".encode())

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self._screen)
