"""A daemon between a camera and a mirror. Alter `rig.config`, then call `rig.start()`."""

import itertools
import json
import signal
import socket
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, Self

import zmq

from support.config import Array, Config
from support.peers import Camera, Command, Json, Mirror, Peer, Telemetry
from support.program import Daemon, eventually

_PORTS_GIVEN: set[int] = set()


def file_stem_of(address: str) -> str:
    """How the files of a sink at this address begin: its 64-bit FNV-1a hash."""
    state = 0xCBF29CE484222325
    for letter in address.encode():
        state = (state ^ letter) * 0x100000001B3 % 2**64
    return f"aortc-{state:016x}"


def free_tcp_port() -> int:
    """One of which no earlier test's sink has left a trace, which a daemon would take for its last run."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port: int = probe.getsockname()[1]
        stems = [file_stem_of(f"tcp://{host}:{port}") for host in ("127.0.0.1", "[::1]")]
        if port not in _PORTS_GIVEN and not any(any(Path("/dev/shm").glob(f"{stem}.*")) for stem in stems):
            _PORTS_GIVEN.add(port)
            return port


def free_tcp_endpoint() -> str:
    return f"tcp://127.0.0.1:{free_tcp_port()}"


class Rig:
    """Each attribute is the latest of its kind. On exit, daemons are stopped and checked before peers go."""

    daemon: Daemon
    camera: Camera
    mirror: Mirror
    telemetry: Telemetry
    cameras: dict[str, Camera]
    mirrors: dict[str, Mirror]

    def __init__(self, config: Config) -> None:
        self.config = config
        self._daemons, self._peers = ExitStack(), ExitStack()
        self._runs = itertools.count()
        self._idle_drivers: list[Peer] = []
        self.mirrors_report = False
        self.daemon_type: Callable[..., Daemon] = Daemon
        self.readers_of_each_camera = 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._peers:
            self._daemons.close()

    def start(self, env: Mapping[str, str] | None = None) -> Command:
        """Starts and connects everything. Returns the command that greets the mirror."""
        # Backwards, so that `camera` and `mirror` are the first ones.
        self.cameras = {name: self.add_camera(name) for name in self.config.names("sensors")[::-1]}
        self.start_daemon(env)
        self.add_telemetry()
        for camera in self.cameras.values():
            camera.wait_subscribed()
        self.mirrors = {}
        for name in self.config.names("mirrors")[::-1]:
            self.mirrors[name] = self.add_mirror(name=name)
            greeting = self.mirror.receive()
        return greeting

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        """Ends the daemon while its mirrors' programs run, so that the next daemon knows where they are."""
        self.daemon.process.send_signal(how)
        self.await_exit()

    def await_exit(self, status: int = 0) -> None:
        def ended() -> bool:
            for driver in self._idle_drivers:
                if not driver.socket.closed:
                    driver.socket.getsockopt(zmq.EVENTS)  # a SUB subscribes again only within a call
            return self.daemon.process.poll() is not None

        eventually(ended, "the exit")
        self.daemon.wait(status)

    def _spare_exit_probe(self) -> None:
        """An exit spends seconds on a silent driver that does nothing, unless a second peer has knocked."""
        for driver in self._idle_drivers:
            if not driver.socket.closed and driver.dialled.startswith("ipc://"):
                with suppress(OSError):
                    knock = self._peers.enter_context(socket.socket(socket.AF_UNIX))
                    knock.connect(driver.dialled.removeprefix("ipc://"))

    def restart(self) -> Command:
        """Starts a new daemon for the same peers, once the old one has ended. Returns its first command."""
        old_run = self.mirror.history[-1].header.run
        self.start_daemon()
        self.camera.wait_subscribed()
        return self.mirror.until(lambda command: command.header.run != old_run, "the new run")[-1]

    def start_daemon(self, env: Mapping[str, str] | None = None) -> Daemon:
        self.daemon = self.daemon_type(
            self.config.write(), self.config.folder / f"run{next(self._runs)}", env
        )
        self._daemons.callback(self.daemon.close)
        self.daemon.before_stop = self._spare_exit_probe
        self.daemon.wait_ready()
        return self.daemon

    def add_camera(self, sensor: str = "wfs") -> Camera:
        self.camera = Camera(self.config, sensor)
        self.camera.readers = self.readers_of_each_camera
        self._peers.callback(self.camera.close)
        return self.camera

    def add_mirror(self, queue: int = 0, name: str = "dm") -> Mirror:
        self.mirror = Mirror(self.config, name, queue, self.mirrors_report)
        self._peers.callback(self.mirror.close)
        self._idle_drivers.append(self.mirror)
        return self.mirror

    def add_telemetry(self) -> Telemetry:
        """Returns once subscribed, so that no later event is missed."""
        self.telemetry = Telemetry(self.config)
        self._peers.callback(self.telemetry.close)
        self.telemetry.status()
        return self.telemetry

    def fault_shapes(self) -> Json:
        """The shapes at the last fault, as telemetry publishes them."""
        with closing(Peer(zmq.SUB, self.config.endpoint("telemetry"), bind=False)) as peer:
            peer.socket.subscribe(b"fault_shapes")
            body = next(body for topic, body in peer.incoming("shapes") if topic == b"fault_shapes")
        shapes: Json = json.loads(body)
        return shapes

    def step(self, pixels: Array, **fields: Any) -> Command:
        """Sends one frame and returns its command."""
        return self.mirror.answer_to(self.camera.send(pixels, **fields))

    def feed_until(self, pixels: Array, state: int) -> Command:
        """Repeats a frame until a command is in this state."""

        def reached() -> Command | None:
            command = self.step(pixels)
            return command if command.header.state == state else None

        return eventually(reached, f"state {state}")
