"""Binding an endpoint harms nothing that is already there."""

import os
import re
import socket
import stat
from pathlib import Path

import pytest

from support.config import random_frames
from support.messages import CLOSED
from support.program import refusal
from support.rig import free_tcp_endpoint

pytestmark = pytest.mark.usefixtures("links")

FRAME = random_frames(1)[0]
BOUND = ["sensors.wfs.source", "mirrors.dm.sink", "telemetry"]


def path_of(config, link):
    return Path(config.endpoint(link).removeprefix("ipc://"))


@pytest.mark.parametrize("transport", ["ipc", "tcp"])
def test_second_daemon_is_refused_and_the_first_keeps_its_endpoints(rig, transport):
    if transport == "tcp":
        rig.config["mirrors.dm.sink.zmq"] = free_tcp_endpoint()
    rig.start_daemon()
    rig.add_camera().wait_subscribed()
    line = refusal("run", rig.config.write())
    assert re.search(r"loop\.yaml:\d+: mirrors\.dm\.sink\.zmq: .*in use", line)
    # New peers show that the addresses still lead to the first daemon.
    run = rig.add_mirror().receive().header.run
    assert rig.add_telemetry().status()["run"] == run
    assert rig.step(FRAME).header.state == CLOSED


def test_second_daemon_that_connects_to_the_same_mirror_is_refused(rig):
    rig.config["mirrors.dm.sink.bind"] = False
    run = rig.start().header.run
    assert "same mirror" in refusal(
        "run", rig.config.write(), "--set", "telemetry.zmq=ipc://" + str(rig.config.folder / "other")
    )
    assert rig.step(FRAME).header.state == CLOSED
    assert {command.header.run for command in rig.mirror.history} == {run}


@pytest.mark.parametrize("link", BOUND)
def test_regular_file_at_an_ipc_path_survives(config, link):
    config["sensors.wfs.source.bind"] = True
    path_of(config, link).write_text("a night's notes")
    assert re.search(rf"loop\.yaml:\d+: {link}\.zmq: .*not a socket", refusal("run", config.write()))
    assert path_of(config, link).read_text() == "a night's notes"


def test_another_programs_socket_survives(config):
    path = str(path_of(config, "telemetry"))
    with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
        server.bind(path)
        server.listen()
        assert "in use by another program" in refusal("run", config.write())
        client.connect(path)


def test_missing_folder_for_a_socket_is_named(config):
    config["telemetry.zmq"] = "ipc://absent/telemetry.sock"
    assert re.search(r"loop\.yaml:\d+: telemetry\.zmq: .*absent", refusal("run", config.write()))


@pytest.mark.parametrize("umask", [0o000, 0o077], ids=oct)
def test_sockets_have_mode_0660_and_leave_with_the_daemon(rig, umask):
    rig.config["sensors.wfs.source.bind"] = True
    before = os.umask(umask)
    try:
        rig.start_daemon()
    finally:
        os.umask(before)
    assert [path_of(rig.config, link).stat().st_mode for link in BOUND] == [stat.S_IFSOCK | 0o660] * 3
    rig.daemon.stop()
    assert not list(rig.config.folder.glob("*.sock*"))


def test_longest_ipc_path_with_spaces_and_brackets_works(rig):
    name = "my mirror [1] ".ljust(107 - len(f"{rig.config.folder}/"), "x")
    rig.config["mirrors.dm.sink.zmq"] = f"ipc://{name}"
    rig.start()
    assert rig.step(FRAME).header.state == CLOSED
    rig.config["mirrors.dm.sink.zmq"] += "x"
    assert "108 bytes" in refusal("run", rig.config.write())
