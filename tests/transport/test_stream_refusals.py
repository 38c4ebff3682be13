"""Files that are no usable stream, and configurations with streams."""

import os

import pytest

from support.config import ACTUATORS, random_frames
from support.program import refusal, succeeds
from support.streams import CIRCULAR, HEADER_BYTES, new_stream, put, stream_rig

GOOD = new_stream((1, ACTUATORS), "float32")
MOST = 2**32 - 1


def edited(**fields):
    content = GOOD.copy()
    put(content, **fields)
    return content


BAD_FILES = {
    "found version '1.03', expected ImageStreamIO's 2.00, which its dev branch has written": edited(
        version=b"1.03"
    ),
    "found version '2.001'": edited(version=b"2.001"),
    r"found version '\x1b": edited(version=b"\x1b" * 32),
    "found the 4496-byte header of a DAO_COMPAT build": GOOD[:HEADER_BYTES].ljust(4496, b"\0") + GOOD[384:],
    "found a stream on GPU 1": edited(location=1),
    "found type int64": edited(datatype=8),
    "found type code 77": edited(datatype=77),
    "found 4 axes": edited(naxis=4),
    "found 0 axes": edited(naxis=0),
    "found frames of 5 x 0 float32": edited(size=(5, 0, 0)),
    f"found frames of {MOST} x {MOST} float32": edited(size=(MOST, MOST, 0)),
    "found 0 slices": edited(naxis=3),
    f"found {MOST} slices": edited(naxis=3, size=(5, 1, MOST), imagetype=CIRCULAR),
    f"and a history of {MOST}": edited(CBsize=MOST),
    "found a truncated file of 100 bytes": GOOD[:100],
    f"found a truncated file of {len(GOOD) - 1} bytes, expected the {len(GOOD)}": GOOD[:-1],
    f"found an unknown layout of {len(GOOD) + 8} bytes": GOOD + bytes(8),
}
NOT_FILES = {"found a folder": os.mkdir, "found a pipe": os.mkfifo}

rig = pytest.fixture(stream_rig, name="rig")


@pytest.mark.parametrize("named", [*BAD_FILES, *NOT_FILES])
def test_a_sink_refuses_by_name_and_destroys_nothing(rig, named):
    rig.use("mirrors.dm.sink", "dm", create=True)
    if named in NOT_FILES:
        NOT_FILES[named](rig.file("dm"))
    else:
        rig.place("dm", BAD_FILES[named])
    before = rig.file("dm").stat()
    assert named in refusal("run", rig.config.write(), env=rig.env)
    assert rig.file("dm").stat().st_ino == before.st_ino
    assert named in NOT_FILES or rig.file("dm").read_bytes() == BAD_FILES[named]


def test_a_source_logs_each_refusal_once_and_waits_on(rig):
    rig.use("sensors.wfs.source", "cam")
    os.mkfifo(rig.file("cam"))
    rig.launch()
    for named, content in BAD_FILES.items():
        rig.place("cam", content)
        rig.daemon.wait_log(named)
    rig.telemetry.status_after(0.1)
    camera = rig.make("cam")
    rig.await_attachments(1)
    rig.mirror.answer_to(camera.write(random_frames(1)[0]))
    assert all(rig.daemon.stderr.count(named) == 1 for named in [*BAD_FILES, "found a pipe"])


def test_check_names_the_files_and_creates_nothing(rig):
    rig.use("sensors.wfs.source", "a." + "b" * 77)
    rig.use("mirrors.dm.sink", "dm", create=True)
    report = succeeds("check", rig.config.write(), env=rig.env)
    assert f"the stream {rig.file('a.' + 'b' * 77)}\n" in report
    assert f"the stream {rig.file('dm')}, made if missing" in report
    assert not list(rig.streams.iterdir())
    assert "the stream /milk/shm/dm.im.shm" in succeeds("check", rig.config.write(), env={"MILK_SHM_DIR": ""})


@pytest.mark.parametrize("name", ["../dm", "a/b", ".dm", "a" * 80])
def test_a_name_stays_within_the_folder_and_the_header(rig, name):
    rig.use("mirrors.dm.sink", name)
    assert "expected a file's name of up to 79" in refusal("check", rig.config.write(), env=rig.env)


def test_a_stream_is_not_both_source_and_sink(rig):
    rig.use("sensors.wfs.source", "both")
    rig.use("mirrors.dm.sink", "both")
    assert "the same endpoint as sensors.wfs.source.shm" in refusal("check", rig.config.write(), env=rig.env)


def test_save_and_reload_keep_the_streams(rig, folder):
    rig.use("sensors.wfs.source", "1.50")
    rig.use("mirrors.dm.sink", "dm", create=True)
    rig.launch()
    saved = succeeds("ctl", folder / "loop.yaml", "save", folder / "saved").strip()
    report = succeeds("check", saved, env=rig.env)
    assert f"{rig.file('1.50')}\n" in report and f"{rig.file('dm')}, made if missing" in report

    rig.config["controller.gain"] = 0.125
    succeeds("ctl", rig.config.write(), "reload")
    assert rig.control.get("controller.gain") == 0.125
    assert rig.control.refusal("set", {"mirrors.dm.sink.shm": "other"})["code"] == "needs_restart"


@pytest.mark.parametrize("section", ["sensors.wfs.source", "mirrors.dm.sink"])
def test_the_simulator_refuses_streams(rig, section):
    rig.use(section, "real")
    assert f"{section}.shm: found a shared-memory stream" in refusal("sim", rig.config.write(), env=rig.env)
