from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

import aortc
from support.config import Config
from support.program import PATIENCE_S
from support.rig import Rig


class Bench(ExitStack):
    """The real daemon between this package's own peers, each made from the configuration file."""

    def __init__(self, rig: Rig) -> None:
        super().__init__()
        self.rig, self.config = rig, rig.config
        self.config["control.zmq"] = "ipc://control.sock"

    def start(self, **mirror_options) -> aortc.Command:
        """Returns the command that greets the mirror."""
        self.rig.start_daemon()
        self.file = self.config.folder / "loop.yaml"
        self.rtc = self.enter_context(aortc.Controller(self.file, timeout_s=PATIENCE_S))
        self.camera = self.enter_context(aortc.Camera(self.file, "wfs"))
        self.mirror = self.enter_context(aortc.Mirror(self.file, "dm", **mirror_options))
        self.camera.wait_connected(PATIENCE_S)
        return self.mirror.receive(PATIENCE_S)

    def step(self, pixels, **options) -> aortc.Command:
        return self.mirror.answer_to(self.camera.send(pixels, **options), PATIENCE_S)

    def feed(self, frames, call):
        """Returns `call()`, during which the frame with counter n is frames[n % len(frames)]."""
        self.commands = {}
        with ThreadPoolExecutor() as threads:
            result = threads.submit(call)
            while not result.done():
                command = self.step(frames[(self.camera.frame + 1) % len(frames)])
                self.commands[command.header.sequence] = command
            return result.result()


@pytest.fixture
def bench(config: Config) -> Iterator[Bench]:
    with Rig(config) as rig, Bench(rig) as bench:
        yield bench
