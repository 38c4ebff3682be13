"""`aortc dashboard` on a free port, and the programs that read it."""

import re
import select
import shutil
import signal
import subprocess
from collections.abc import Iterable
from http.client import HTTPConnection
from pathlib import Path
from typing import Self

from support.program import PATIENCE_S, PROGRAM, REPOSITORY, environment, eventually

Samples = dict[tuple[str, frozenset[tuple[str, str]]], float]


def prometheus_program(name: str) -> str:
    unpacked = REPOSITORY / ".cache/prometheus/usr/bin"
    program = shutil.which(name, path=unpacked) or shutil.which(name)
    assert program, f"no {name}; scripts/unpack-prometheus fetches it"
    return program


def fetch(
    port: int,
    path: str,
    method: str = "GET",
    host: str | None = None,
    headers: dict[str, str] | None = None,
    body: str | Iterable[bytes] | None = None,
) -> tuple[int, dict[str, str], bytes]:
    connection = HTTPConnection("127.0.0.1", port, timeout=PATIENCE_S)
    try:
        connection.request(method, path, body, (headers or {}) | ({} if host is None else {"Host": host}))
        response = connection.getresponse()
        return response.status, dict(response.headers), response.read()
    finally:
        connection.close()


class Dashboard:
    def __init__(self, *arguments: str | Path, port: int = 0) -> None:
        command = [PROGRAM, "dashboard", *arguments, "--port", str(port)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment(None))
        try:
            assert select.select([self.process.stdout], [], [], PATIENCE_S)[0], "it printed no address"
            self.port = int(re.search(r"http://127\.0\.0\.1:(\d+)/", self.process.stdout.readline())[1])
            if "--control" in arguments:
                self.token = self.process.stdout.readline().split()[-1]
        except BaseException:
            self.process.kill()
            raise
        self.url = f"http://127.0.0.1:{self.port}/"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(PATIENCE_S) == 0
        self.process.stdout.close()

    def get(self, path: str) -> bytes:
        status, _, body = fetch(self.port, path)
        assert status == 200, body
        return body

    def samples(self) -> Samples:
        lines = re.findall(r"^(\w+)\{(.*)\} (\S+)$", self.get("/metrics").decode(), re.MULTILINE)
        labels = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')
        return {(name, frozenset(labels.findall(text))): float(value) for name, text, value in lines}

    def await_sample(self, name: str, value: float, **labels: str) -> Samples:
        key = (name, frozenset(labels.items()))
        return eventually(lambda: (found := self.samples()).get(key) == value and found, f"{key} = {value}")
