"""Runs a program on a pseudo-terminal, reads what it draws there, and types to it."""

import os
import re
import select
import subprocess
import termios
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from support.program import PATIENCE_S, environment


class Screen:
    def __init__(self, process: "subprocess.Popen[str]", ours: int, theirs: int) -> None:
        self.process, self.ours, self.theirs = process, ours, theirs
        self.drawn = ""
        self._matched_up_to = 0

    def type(self, keys: str) -> None:
        os.write(self.ours, keys.encode())

    def expect(self, pattern: str) -> re.Match[str]:
        """Waits for the pattern to appear after the last match, for as long as the program shows progress."""
        deadline = time.monotonic() + PATIENCE_S
        while not (match := re.compile(pattern).search(self.drawn, self._matched_up_to)):
            is_too_late = self.process.poll() is not None or time.monotonic() > deadline
            if not select.select([self.ours], [], [], 1)[0]:
                assert not is_too_late, (
                    f"gave up waiting for {pattern!r} in {self.drawn[self._matched_up_to :]!r}"
                )
                continue
            self.drawn += os.read(self.ours, 65536).decode(errors="replace")
            deadline = time.monotonic() + PATIENCE_S
        self._matched_up_to = match.end()
        return match

    def answer(self, question: str, line: str = "") -> None:
        self.expect(question)
        self.type(f"{line}\n")

    def finish(self) -> str:
        """Waits for the program, reads the rest of what it drew, and returns its piped standard output."""
        printed, _ = self.process.communicate(timeout=PATIENCE_S)
        os.write(self.theirs, b"<end>")
        self.expect("<end>")
        self.drawn = self.drawn.removesuffix("<end>")
        return printed


@contextmanager
def on_terminal(
    command: Sequence[str | Path], columns: int = 80, interactive: bool = False, **options: Any
) -> Iterator[Screen]:
    """Only standard error is the terminal, unless the program is interactive."""
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (100, columns))
    streams = {"stdin": theirs, "stdout": theirs} if interactive else {"stdout": subprocess.PIPE}
    prefix = ["setsid", "--ctty"] if interactive else []
    options = {"env": environment(None), "stderr": theirs, "text": True} | streams | options
    with open(ours), open(theirs), subprocess.Popen([*prefix, *command], **options) as process:
        try:
            yield Screen(process, ours, theirs)
        finally:
            process.kill()
