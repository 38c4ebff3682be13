"""The calls for a mirror behind a maker's SDK. tests/tools/test_makers_mirrors.py has whole drivers."""

import ctypes
import math
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest

from aortc.library import Options, Sdk
from support.command_socket import CommandSocket
from support.library import AGAIN, DONE, OK, Refused, checked, format_of, library
from support.program import PATIENCE_S, eventually

TIP_TILT = {"format": format_of("float32", 2), "min": -1, "max": 1, "step": math.inf, "rate_hz": 100}


@pytest.fixture
def opened(folder, monkeypatch):
    monkeypatch.setenv("STATE_DIRECTORY", f"{folder}/state:/unused")
    serial = "".join(filter(str.isalnum, folder.name))

    @contextmanager
    def opened(where, options=(), **sdk):
        sdk = Sdk(**{"serial": serial.encode(), "min": -1, "max": 1} | sdk)
        open_it = library().aortc_sdk_mirror_open
        mirror = checked(open_it(str(where).encode(), None, Options(**dict(options)), sdk))
        try:
            yield mirror
        finally:
            library().aortc_sdk_mirror_close(mirror)

    yield opened
    Path(f"/dev/shm/aortc-mirror-{serial}.shape").unlink(missing_ok=True)


def receive(mirror, timeout_s=PATIENCE_S):
    """The shape of two actuators, or else the result."""
    address = ctypes.c_void_p()
    result = checked(library().aortc_sdk_mirror_receive(mirror, address, timeout_s))
    return list((ctypes.c_double * 2).from_address(address.value)) if result == OK else result


def test_without_a_step_limit_the_way_to_zero_is_still_a_ramp(opened, folder):
    endpoint = f"ipc://{folder}/dm.sock"
    with closing(CommandSocket(endpoint)) as daemon, opened(endpoint, TIP_TILT) as mirror:
        checked(library().aortc_sdk_mirror_connect(mirror, 2))
        assert receive(mirror) == [0, 0]
        assert len(list(folder.glob("state/*.mark"))) == 1
        eventually(lambda: receive(mirror, 0.002) == AGAIN and daemon.waiting_report(), "a report")
        daemon.send([50 / 64, -25 / 64], sequence=1)
        assert receive(mirror) == [50 / 64, -25 / 64]
        library().aortc_sdk_mirror_stop(mirror)
        assert receive(mirror, 0) in (AGAIN, [49 / 64, -24.5 / 64])
        assert daemon.report(lambda header: header.sequence != 0).header.sequence == 1
        # Half a second at 100 Hz is 50 steps.
        shapes = list(iter(lambda: receive(mirror), DONE))
        assert shapes[-49:] == [[left / 64, -left / 128] for left in range(48, -1, -1)] and len(shapes) <= 50
        assert receive(mirror) == DONE
    assert list(folder.glob("state/*")) == []


def test_calls_out_of_order_are_refused(opened, config):
    with opened(config.write()) as mirror:
        with pytest.raises(Refused, match="found it not connected"):
            receive(mirror)
        checked(library().aortc_sdk_mirror_connect(mirror, 5))
        with pytest.raises(Refused, match="found it connected"):
            checked(library().aortc_sdk_mirror_connect(mirror, 5))


def test_a_mark_that_cannot_be_written_keeps_the_mirror_from_moving(opened, config):
    (config.folder / "state").touch()
    with pytest.raises(Refused, match="cannot keep state in this folder"), opened(config.write()):
        pass
    (config.folder / "state").unlink()
    with opened(config.write()) as mirror:
        (config.folder / "state").rmdir()
        with pytest.raises(Refused, match="cannot keep the mirror's position"):
            checked(library().aortc_sdk_mirror_connect(mirror, 5))
        with pytest.raises(Refused, match="found it not connected"):
            receive(mirror)


POSITION = np.zeros(5, np.float32)
IMAGE = {"mirrors.dm.map": np.array([[0, 2, 1], [3, 5, 4]]), "mirrors.dm.sink.image": True}


@pytest.mark.parametrize(
    ("keys", "options", "sdk", "problem"),
    [
        ({}, {}, {"serial": None}, "sdk.serial: found NULL"),
        ({}, {}, {"serial": b""}, "expected 1 to 100 characters"),
        ({}, {}, {"min": 0.5}, "expected a range with 0 in it"),
        ({}, {}, {"max": math.nan}, "expected a range with 0 in it"),
        ({}, {}, {"reserved": (0, 1, 0, 0)}, "that this library lacks"),
        ({}, {"min": -2, "max": 1}, {}, "expected within the SDK's -1 to 1"),
        ({}, {"position": POSITION.ctypes.data, "position_bytes": 20}, {}, "options.position: found one"),
        ({"mirrors.dm.counts": {"dtype": "int16", "scale": 100}}, {}, {}, "found 5 x 1 int16"),
        (IMAGE, {}, {}, "found 3 x 2 float32"),
    ],
)
def test_a_bad_opening_says_why(opened, config, keys, options, sdk, problem):
    config |= keys
    with pytest.raises(Refused, match=problem), opened(config.write(), options, **sdk):
        pass
