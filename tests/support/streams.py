"""ImageStreamIO's format 2.00, from a sample of its library's making. The C library works the semaphores."""

import ctypes
import math
import os
import struct
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from support.config import HEIGHT, WIDTH, Array, Config
from support.control import ControlledRig
from support.messages import DTYPE_CODES
from support.program import PATIENCE_S, Daemon, eventually

# By this name a daemon takes the test's own process for a stream's driver.
OWN_PROGRAM = Path(sys.orig_argv[0]).name
LIBC = ctypes.CDLL(None, use_errno=True)
HEADER_BYTES, KEYWORD_BYTES, SEMAPHORE_BYTES, TRACE_BYTES, TRACES, MOST_POSTS = 384, 128, 32, 64, 10, 10
PLAIN, CIRCULAR = 2, 0x20001
FIELDS = {
    "version": (0, "32s"),
    "name": (32, "80s"),
    "naxis": (112, "B"),
    "size": (116, "3I"),
    "nelement": (128, "Q"),
    "datatype": (136, "B"),
    "imagetype": (144, "Q"),
    "creationtime": (152, "2q"),
    "lastaccesstime": (168, "2q"),
    "atime": (184, "2q"),
    "writetime": (200, "2q"),
    "creatorPID": (216, "i"),
    "shared": (224, "B"),
    "inode": (232, "Q"),
    "location": (240, "b"),
    "sem": (258, "H"),
    "NBproctrace": (260, "H"),
    "cnt0": (264, "Q"),
    "cnt1": (272, "Q"),
    "write": (288, "B"),
    "NBkw": (290, "H"),
    "CBsize": (292, "I"),
    "CBindex": (296, "I"),
    "CBcycle": (304, "Q"),
    "imdatamemsize": (312, "Q"),
}


def stamp(time_ns: int | None = None) -> tuple[int, int]:
    """A time in UTC, by default now, on the library's clock."""
    leap_s = round(time.clock_gettime(time.CLOCK_TAI) - time.time())
    return divmod((time_ns or time.time_ns()) + leap_s * 10**9, 10**9)


def put(memory: Any, **fields: Any) -> None:
    for name, value in fields.items():
        offset, form = FIELDS[name]
        packed = struct.pack(form, *(value if isinstance(value, tuple) else (value,)))
        # In one copy: pack_into would show zeros first.
        memoryview(memory)[offset : offset + len(packed)] = packed


def get(memory: Any, name: str) -> Any:
    offset, form = FIELDS[name]
    values = struct.unpack_from(form, memory, offset)
    return values if len(values) > 1 else values[0]


def offsets(header: Any) -> dict[str, int]:
    """Where each part after the header begins, and the file ends."""
    semaphores, data_bytes, depth = (get(header, name) for name in ("sem", "imdatamemsize", "CBsize"))
    sizes = {
        "data": data_bytes,
        "keywords": get(header, "NBkw") * KEYWORD_BYTES,
        "semaphores": (semaphores + 1) * SEMAPHORE_BYTES,
        **dict.fromkeys(["readers", "writers", "controls", "statuses"], 4 * semaphores),
        "traces": TRACES * TRACE_BYTES,
        "slices": 40 * get(header, "size")[2] if get(header, "imagetype") == CIRCULAR else 0,
        "history_records": 48 * depth,
        "history": data_bytes * depth,
        "end": 0,
    }
    starts = np.cumsum([HEADER_BYTES] + [-(-size // 8) * 8 for size in sizes.values()])
    return dict(zip(sizes, starts.tolist(), strict=False))


def new_stream(shape: tuple[int, ...], dtype: DTypeLike, name: str = "s", **fields: Any) -> bytearray:
    """The bytes of a stream that has not been written to. `shape` is NumPy's, with the fast axis last."""
    content = bytearray(HEADER_BYTES)
    put(content, version=b"2.00", name=name.encode(), naxis=len(shape), size=(*shape[::-1], 0, 0)[:3])
    put(content, nelement=math.prod(shape), imdatamemsize=math.prod(shape) * np.dtype(dtype).itemsize)
    put(content, datatype=DTYPE_CODES[np.dtype(dtype).name], imagetype=PLAIN, creationtime=stamp())
    put(content, shared=1, location=-1, sem=10, NBproctrace=TRACES)
    put(content, **fields)
    at = offsets(content)
    content += bytes(at["end"] - HEADER_BYTES)
    for index in range(get(content, "sem")):
        semaphore = (ctypes.c_char * SEMAPHORE_BYTES)()
        assert LIBC.sem_init(semaphore, 1, 0) == 0
        struct.pack_into("32s", content, at["semaphores"] + index * SEMAPHORE_BYTES, semaphore.raw)
        for pids in ("readers", "writers"):
            struct.pack_into("i", content, at[pids] + 4 * index, -1)
    for index in range(TRACES):
        struct.pack_into("i", content, at["traces"] + index * TRACE_BYTES + 48, -1)
    return content


class Stream:
    """Either end of an existing stream. Header fields are items: `stream["cnt0"]`."""

    def __init__(self, file: Path, mode: Any = "r+") -> None:
        self.file = file
        self.memory: Array = np.memmap(file, np.uint8, mode)
        self.at = offsets(self.memory)
        assert self.at["end"] == self.memory.size
        dtype = next(name for name, code in DTYPE_CODES.items() if code == self["datatype"])
        self.data = self.part("data", dtype, self["nelement"]).reshape(self["size"][: self["naxis"]][::-1])
        self.posted = list(range(self["sem"] + 1))  # the semaphores that a write posts
        self.readers, self.writers = (self.part(name, "i4", self["sem"]) for name in ("readers", "writers"))

    def __getitem__(self, name: str) -> Any:
        return get(self.memory, name)

    def set(self, **fields: Any) -> None:
        put(self.memory, **fields)

    def part(self, name: str, dtype: DTypeLike, count: int) -> Array:
        return np.frombuffer(self.memory, dtype, count, self.at[name])

    def write(self, values: Array, **fields: Any) -> int:
        """Returns the frame's counter. A circular buffer takes it in slice `cnt1`."""
        self.set(write=1)
        self.data[fields["cnt1"] if self.data.ndim == 3 else ...] = values
        return self.finish(**fields)

    def finish(self, **fields: Any) -> int:
        self.set(**{"atime": stamp(), "writetime": stamp()} | fields)
        frame: int = self["cnt0"] + 1
        self.set(cnt0=frame, write=0)
        self.post()
        return frame

    def post(self) -> None:
        for index, posts in enumerate(self.posts()):
            if posts < MOST_POSTS and index in self.posted:
                assert LIBC.sem_post(self._semaphore(index)) == 0

    def fill_semaphores(self) -> None:
        """As they are once a writer has run for a while with no reader."""
        for _ in range(MOST_POSTS):
            self.post()

    def flush(self, index: int) -> None:
        """Takes every post, as a reader does before it first waits."""
        while LIBC.sem_trywait(self._semaphore(index)) == 0:
            pass

    def posts(self) -> list[int]:
        """Of each semaphore, and last of the logger's."""
        values = [ctypes.c_int() for _ in range(self["sem"] + 1)]
        for index, value in enumerate(values):
            assert LIBC.sem_getvalue(self._semaphore(index), ctypes.byref(value)) == 0
        return [value.value for value in values]

    def wait(self, index: int = 0) -> None:
        """Sleeps on a semaphore, as a driver does."""
        deadline = (ctypes.c_int64 * 2)(int(time.time()) + PATIENCE_S, 0)
        assert LIBC.sem_timedwait(self._semaphore(index), deadline) == 0, os.strerror(ctypes.get_errno())

    def await_count(self, count: int) -> Array:
        """The values once so many writes are complete, for a writer that then stops."""
        eventually(lambda: self["cnt0"] >= count and not self["write"], f"write {count}")
        assert self["cnt0"] == count
        return np.array(self.data)

    def _semaphore(self, index: int) -> ctypes.c_void_p:
        return ctypes.c_void_p(self.memory.ctypes.data + self.at["semaphores"] + index * SEMAPHORE_BYTES)


class StreamRig(ControlledRig):
    """A rig whose streams lie in a folder of its own."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.streams = config.folder / "streams"
        self.streams.mkdir()
        self.env = {"MILK_SHM_DIR": str(self.streams)}

    def use(self, section: str, name: str, **keys: Any) -> None:
        """Puts a stream in the place of this source or sink."""
        self.config.remove(section)
        self.config.update({f"{section}.{key}": value for key, value in ({"shm": name} | keys).items()})

    def file(self, name: str) -> Path:
        return self.streams / f"{name}.im.shm"

    def place(self, name: str, content: bytes | bytearray) -> Path:
        """Makes a file appear whole, as a new inode."""
        (self.streams / "incoming").write_bytes(content)
        return (self.streams / "incoming").rename(self.file(name))

    def make(
        self, name: str, shape: tuple[int, ...] = (HEIGHT, WIDTH), dtype: DTypeLike = "uint16", **fields: Any
    ) -> Stream:
        return Stream(self.place(name, new_stream(shape, dtype, name, **fields)))

    def await_stream(self, name: str) -> Stream:
        eventually(self.file(name).exists, f"the stream {name}")
        return Stream(self.file(name))

    def start_daemon(self, env: Mapping[str, str] | None = None) -> Daemon:
        return super().start_daemon({**self.env, **(env or {})})

    def launch(self, env: Mapping[str, str] | None = None) -> None:
        """Starts the daemon, and connects whichever of its camera and mirror is not a stream."""
        camera = self.add_camera() if "sensors.wfs.source.zmq" in self.config else None
        self.start_daemon(env)
        self.add_telemetry()
        self.control = self.add_control()
        if camera:
            camera.wait_subscribed()
        if "mirrors.dm.sink.zmq" in self.config:
            self.add_mirror().receive()

    def attachments(self) -> int:
        return self.daemon.stderr.count(".im.shm: attached")

    def await_attachments(self, count: int) -> None:
        """Counts those that the daemon has logged, which it does from when it is ready."""
        eventually(lambda: self.attachments() >= count, f"{count} attachments")


def stream_rig(config: Config) -> Iterator[StreamRig]:
    """For a test module's own `rig` fixture."""
    with StreamRig(config) as rig:
        yield rig
