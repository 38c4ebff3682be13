"""Where a mirror is whose driver sends no reports. The mirror fails a test on any jump."""

import json
import os
import re
import signal
from pathlib import Path

import numpy as np
import pytest
import zmq

from support.config import ACTUATORS
from support.drivers import STEP, STOCK_QUEUE, Surface, driven_rig, driver_process
from support.program import PATIENCE_S, eventually, keygen
from support.rig import free_tcp_endpoint

rig = pytest.fixture(driven_rig, name="rig")
either_ending = pytest.mark.parametrize("ending", ["stop", "kill"])


@either_ending
def test_a_silent_driver_that_binds_gets_nothing_to_mix_with_its_old_queue(rig, links, ending):
    rig.config["mirrors.dm.sink.bind"] = False
    rig.begin(reports=False)
    rig.feed(100)
    getattr(rig.daemon, ending)()
    rig.start_daemon()
    eventually(
        lambda: rig.driver.socket.poll(0) and rig.control.status()["attached"], "the driver to subscribe"
    )
    assert rig.position() == "unknown"
    rig.recover()


@pytest.mark.parametrize("pattern", ["pub", "push"])
def test_a_silent_driver_hangs_and_then_the_daemon_and_the_driver_are_restarted(rig, links, pattern):
    rig.config["mirrors.dm.sink.pattern"] = pattern
    rig.begin(reports=False)
    rig.raise_mirror(60)
    rig.daemon.stop()
    rig.start_daemon()
    rig.driver.close()
    rig.control.await_status(attached=False)
    rig.add_driver(reports=False)
    assert rig.position() == "unknown"
    rig.recover()


def over_tcp(rig, bind=True):
    rig.config.update({"mirrors.dm.sink.zmq": free_tcp_endpoint(), "mirrors.dm.sink.bind": bind})


@either_ending
@pytest.mark.parametrize("link", ["ipc", "tcp", "push"])
def test_a_silent_driver_hangs_and_is_replaced_while_no_daemon_runs(rig, links, ending, link):
    if link == "tcp":
        over_tcp(rig)
    if link == "push":
        rig.config["mirrors.dm.sink.pattern"] = "push"
    rig.start_daemon()
    with driver_process(rig.config, commands=1 + 60) as driver:
        rig.control.await_status(attached=True)
        rig.feed(100)
        rig.surface.position = np.array(json.loads(driver.stdout.readline()))
        assert rig.surface.position.tolist() == [60 * STEP] * ACTUATORS
        getattr(rig.daemon, ending)()
    rig.start_daemon()
    assert rig.position() == "unknown"
    rig.add_driver(reports=False)
    rig.recover()


def test_a_silent_driver_that_hung_is_replaced_by_another_process_but_never_ended(rig, links):
    rig.start_daemon()
    with driver_process(rig.config, commands=1 + 60) as driver:
        rig.control.await_status(attached=True)
        rig.feed(100)
        rig.surface.position = np.array(json.loads(driver.stdout.readline()))
        rig.daemon.stop()
        driver.send_signal(signal.SIGSTOP)
        rig.start_daemon()
        rig.add_driver(reports=False)
        assert rig.position() == "unknown"
        rig.recover()


@pytest.mark.parametrize(
    ("pattern", "link"), [("push", "ipc"), ("push", "binds"), ("pub", "tcp"), ("pub", "binds")]
)
def test_a_silent_driver_that_ran_at_the_exit_may_be_replaced(rig, links, pattern, link):
    rig.config["mirrors.dm.sink.pattern"] = pattern
    if link != "ipc":
        over_tcp(rig, bind=link == "tcp")
    rig.begin(reports=False)
    rig.raise_mirror(60)
    rig.stop()
    rig.driver.close()
    rig.lose_records()
    rig.start_daemon()
    rig.add_driver(reports=False)
    assert (rig.position(), rig.control.status()["state"]) == ("known", "closed")
    rig.raise_mirror(3)


def test_the_exit_empties_the_queue_over_curve(rig, folder):
    over_tcp(rig)
    server, client = keygen(folder, "server"), keygen(folder, "client")
    rig.config["mirrors.dm.sink.curve"] = {"key": "server.key", "clients": [client[0]]}
    keys = {"curve_serverkey": server[0], "curve_publickey": client[0], "curve_secretkey": client[1]}
    rig.driver_options = {name: key.encode() for name, key in keys.items()}
    assert_known_only_if_it_ran_at_the_exit(rig)


@pytest.mark.parametrize("link", ["ipc", "tcp"])
def test_the_exit_empties_a_queue_of_large_commands(rig, links, link):
    if link == "tcp":
        over_tcp(rig)
    rig.config.update(
        {"mirrors.dm.actuators": 5000, "reconstructor.matrix": np.tile(np.eye(ACTUATORS), (1000, 1))}
    )
    rig.surface.position = np.zeros(5000)
    assert_known_only_if_it_ran_at_the_exit(rig)


def assert_known_only_if_it_ran_at_the_exit(rig):
    rig.begin(reports=False)
    for stop, position in [(rig.stop, "known"), (lambda: rig.daemon.stop(), "unknown")]:
        rig.raise_mirror(20)
        stop()
        rig.driver.close()
        rig.start_daemon()
        rig.add_driver(reports=False)
        assert rig.position() == position


def test_the_exit_judges_each_mirror_by_its_own_driver(rig, links):
    rig.config.add("mirrors.tt", like="mirrors.dm")
    rig.config["reconstructor.matrix"] = np.vstack([np.eye(ACTUATORS)] * 2)
    rig.start_daemon()
    hanging = rig.connect(False, "mirrors.tt.sink", Surface())
    rig.driver = rig.connect(reports=False)
    rig.driver.until(
        lambda: hanging.socket.poll(0) and rig.control.status()["state"] == "closed", "both mirrors"
    )
    rig.raise_mirror(20)
    rig.stop()
    rig.start_daemon()
    assert (rig.position("dm"), rig.position("tt")) == ("known", "unknown")


@pytest.mark.parametrize("link", ["ipc", "tcp", "binds"])
def test_a_silent_driver_that_is_behind_at_the_exit_is_then_killed(rig, links, link):
    if link != "ipc":
        over_tcp(rig, bind=link == "tcp")
    rig.begin(reports=False)
    rig.feed(300)
    rig.daemon.process.terminate()
    # Every call into its socket shows that the program runs, though it applies only a few commands.
    for _ in range(20):
        rig.driver.take(1000 * PATIENCE_S)
    eventually(lambda: rig.driver.socket.poll(0) >= 0 and rig.daemon.process.poll() is not None, "the exit")
    rig.daemon.wait(0)
    assert re.search("info: .*to empty its queue.*error: .*position is unknown", rig.daemon.stderr, re.DOTALL)
    rig.driver.close()
    rig.start_daemon()
    with driver_process(rig.config, commands=1):
        rig.control.await_status(attached=True)
        assert rig.position() == "unknown"


def is_half_closed(endpoint):
    """Whether a socket of this endpoint is in CLOSE_WAIT."""
    port = f":{int(endpoint.rpartition(':')[2]):04X}"
    rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines())
    return any(row[3] == "08" and port in row[1] + row[2] for row in rows)


@pytest.mark.parametrize("bind", [True, False])
def test_a_successor_cannot_answer_at_the_exit_for_a_driver_that_was_killed(rig, links, bind):
    over_tcp(rig, bind)
    rig.start_daemon()
    with driver_process(rig.config, commands=1 + 10) as driver:
        rig.control.await_status(attached=True)
        rig.feed(100)
        rig.surface.position = np.array(json.loads(driver.stdout.readline()))
        rig.daemon.process.terminate()
        eventually(lambda: is_half_closed(rig.config.endpoint("mirrors.dm.sink")), "the daemon to hang up")
    rig.driver = rig.connect(reports=False)
    rig.await_exit()
    rig.start_daemon()
    rig.recover()


@pytest.mark.parametrize(("ending", "pattern"), [("stop", "pub"), ("stop", "push"), ("kill", "pub")])
def test_a_silent_driver_replaces_its_socket_while_no_daemon_runs(rig, links, ending, pattern):
    rig.config["mirrors.dm.sink.pattern"] = pattern
    rig.begin(reports=False)
    rig.raise_mirror(10)
    rig.feed(20)
    getattr(rig.daemon, ending)()
    rig.driver.close()
    rig.start_daemon()
    rig.add_driver(reports=False)
    rig.recover()


def test_a_silent_driver_replaces_its_socket_when_the_daemon_hangs_up(rig):
    rig.begin(reports=False)
    rig.raise_mirror(10)
    rig.feed(20)
    with rig.driver.socket.get_monitor_socket(zmq.EVENT_DISCONNECTED) as hang_ups:
        rig.daemon.process.terminate()
        eventually(lambda: hang_ups.poll(0) or rig.daemon.process.poll() is not None, "the daemon to hang up")
    rig.driver.close()
    rig.driver = rig.connect(reports=False)
    rig.await_exit()
    rig.start_daemon()
    rig.recover()


def test_an_older_mark_that_trusts_a_process_opens_as_unknown(rig):
    rig.begin(reports=True)
    rig.raise_mirror(3)
    rig.stop()
    rig.driver.close()
    rig.lose_records()
    mark = next(rig.marks.rglob("*.mark"))
    fields = bytearray(mark.read_bytes())
    fields[12], fields[61:64] = 3, os.getpid().to_bytes(3, "little")  # queued, and the driver's process
    mark.write_bytes(fields)
    rig.start_daemon()
    rig.add_driver(reports=False)
    assert rig.position() == "unknown"
    assert rig.order("close", {"from": "last"})["ok"]
    rig.raise_mirror(3)


def test_a_second_subscriber_cannot_answer_for_a_driver_that_hung(rig, links):
    over_tcp(rig)
    rig.begin(reports=False)
    rig.raise_mirror(60)
    rival = rig.connect(False, surface=Surface())
    rig.telemetry.event(kind="peer_turned_away")
    rig.daemon.process.terminate()
    rival.until(lambda: rig.daemon.process.poll() is not None, "the exit")
    rig.daemon.wait(0)
    rig.start_daemon()
    assert rig.position() == "unknown"


@pytest.mark.parametrize("moved", [False, True])
def test_a_silent_driver_that_leaves_after_a_long_rest_is_still_known(rig, links, moved):
    rig.begin(reports=False)
    if moved:
        rig.raise_mirror(20)
        rig.control.do("open")
        rig.raise_mirror(2 * STOCK_QUEUE)
    rig.driver.close()
    rig.control.await_status(cause="mirror_lost")
    assert rig.position() == "known"
    rig.add_driver(reports=False)
    assert not rig.settle().any()
