"""Runs the real program."""

import atexit
import functools
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

REPOSITORY = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("AORTC", REPOSITORY / "build" / "aortc")).resolve()
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}

SANITIZER_REPORT = re.compile(r"\w+Sanitizer|: runtime error: ")
NOT_INHERITED = (
    "AORTC_DRILL",
    "NOTIFY_SOCKET",
    "WATCHDOG_",
    "JOURNAL_STREAM",
    "RUNTIME_DIRECTORY",
    "STATE_DIRECTORY",
)

T = TypeVar("T")


@functools.cache
def is_sanitized() -> bool:
    return re.search(rb"__[at]san_init", PROGRAM.read_bytes()) is not None


def with_sanitizer_option(option: str) -> dict[str, str]:
    """An environment that keeps the sanitizers' other options, such as their suppressions."""
    return {name: f"{os.environ.get(name, '')}:{option}" for name in ("ASAN_OPTIONS", "TSAN_OPTIONS")}


def preloading(source: Path, folder: Path) -> dict[str, str]:
    """Compiles a C file into the folder, and returns an environment in which it replaces calls of libc."""
    library = folder / f"{source.stem}.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    return {"LD_PRELOAD": str(library)} | with_sanitizer_option("verify_asan_link_order=0")


PATIENCE_S = 120 if is_sanitized() else 30  # only a failing test waits this long
# For a command that must run into its --timeout, though the daemon has to answer it within the same time.
SHORT_TIMEOUT = f"--timeout={PATIENCE_S / 10}"


def eventually(find: Callable[[], T | None], what: str) -> T:
    """Calls `find` until it returns something true."""
    deadline = time.monotonic() + PATIENCE_S
    while not (found := find()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.002)
    return found


@functools.cache
def state_home() -> str:
    """Keeps the daemons' files out of the user's own. They are named after each test's sockets."""
    folder = tempfile.mkdtemp(prefix="aortc-state-")

    @atexit.register
    def remove() -> None:
        for mark in Path(folder).rglob("*.mark"):
            Path(f"/dev/shm/{mark.stem}.{os.geteuid()}.run").unlink(missing_ok=True)
        shutil.rmtree(folder)

    return folder


def environment(extra: Mapping[str, str] | None) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(NOT_INHERITED)}
    return inherited | {"XDG_STATE_HOME": state_home()} | dict(extra or {})


def aortc(
    *arguments: str | Path, env: Mapping[str, str] | None = None, timeout_s: float = PATIENCE_S
) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(
        [PROGRAM, *arguments], capture_output=True, text=True, timeout=timeout_s, env=environment(env)
    )
    assert not SANITIZER_REPORT.search(result.stderr), result.stderr
    return result


def succeeds(
    *arguments: str | Path, env: Mapping[str, str] | None = None, timeout_s: float = PATIENCE_S
) -> str:
    """Returns the standard output."""
    result = aortc(*arguments, env=env, timeout_s=timeout_s)
    assert result.returncode == 0, result.stderr
    return result.stdout


def keygen(folder: Path, name: str) -> tuple[str, ...]:
    """Returns the public key and the secret."""
    succeeds("keygen", folder / name)
    return tuple((folder / f"{name}.{suffix}").read_text().strip() for suffix in ("pub", "key"))


def refusal(*arguments: str | Path, status: int = 2, env: Mapping[str, str] | None = None) -> str:
    """Returns the error, which must be one line and all that is printed."""
    result = aortc(*arguments, env=env)
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (status, "", 1), result
    return result.stderr.strip()


@contextmanager
def launched(*arguments: str | Path, cwd: Path) -> Iterator["subprocess.Popen[str]"]:
    """Runs it beside the test, with its output piped, and kills it on leaving."""
    with subprocess.Popen(
        [PROGRAM, *arguments],
        cwd=cwd,
        env=environment(None),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


class Daemon:
    """`aortc run`, with this object in systemd's place."""

    def __init__(
        self, config: Path | list[Path], scratch: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.notices: list[str] = []
        self.before_stop: Callable[[], None] = lambda: None
        self._log = scratch.with_suffix(".log")
        self._notify_path = str(scratch.with_suffix(".notify"))
        self._notify = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._notify.bind(self._notify_path)
        # sd_notify blocks once a few messages are unread.
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()
        self._status_checked = False
        with self._log.open("w") as log:
            self.process = self.launch(
                [PROGRAM, "run", *(config if isinstance(config, list) else [config])],
                stdin=subprocess.DEVNULL,
                stderr=log,
                env=environment({"NOTIFY_SOCKET": self._notify_path, **(env or {})}),
            )

    def launch(self, command: list[str | Path], **options: Any) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(command, **options)

    @property
    def stderr(self) -> str:
        return self._log.read_text()

    def wait_ready(self) -> None:
        eventually(lambda: "READY=1" in self.notices or self.process.poll() is not None, "READY=1")
        assert "READY=1" in self.notices, self.stderr

    def wait_notice(self, start: str) -> str:
        return eventually(lambda: next((n for n in self.notices if n.startswith(start)), None), start)

    def wait_log(self, text: str) -> None:
        eventually(lambda: text in self.stderr, f"{text!r} in the log")

    def loop_pid(self) -> int:
        return self.process.pid

    def thread(self, name: str) -> Path:
        """Its folder in /proc."""
        tasks = Path(f"/proc/{self.loop_pid()}/task").iterdir()
        return next(task for task in tasks if (task / "comm").read_text().strip() == name)

    def wait(self, status: int) -> None:
        """Waits for it to end with this exit status."""
        found = self.process.wait(PATIENCE_S)
        self._status_checked = True
        assert found == status, self.stderr

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        self.before_stop()
        self.process.send_signal(how)
        self.wait(0)

    def suspend(self) -> None:
        self.process.send_signal(signal.SIGSTOP)
        stat = Path(f"/proc/{self.process.pid}/stat")
        eventually(lambda: stat.read_text().rpartition(")")[2].split()[0] == "T", "the daemon to stop")

    def kill(self) -> None:
        self.process.kill()
        self.wait(-signal.SIGKILL)

    def close(self) -> None:
        try:
            if not self._status_checked:
                assert self.process.poll() is None, f"the daemon ended by itself:\n{self.stderr}"
                self.stop()
        finally:
            self.process.kill()
            self.process.wait()
            self._notify.sendto(b"", self._notify_path)
            self._listener.join()
            self._notify.close()
            print(self.stderr)  # pytest shows it if the test failed
        assert not SANITIZER_REPORT.search(self.stderr), self.stderr

    def _listen(self) -> None:
        while message := self._notify.recv(4096):
            self.notices += message.decode().splitlines()
