"""The reports of `aortc sim`, as a stand-in for the daemon reads them, and as the real one uses them."""

import signal
import time
from contextlib import closing

import pytest

from support.command_socket import RUN, CommandSocket
from support.config import ACTUATORS, OFFSET
from support.control import Control
from support.program import PATIENCE_S, eventually, launched

SHAPE = [0.5, 0.25, 0, -0.25, -0.5]


def playing(config):
    return launched("sim", config.write(), "--outer-scale", "8", cwd=config.folder)


@pytest.mark.parametrize("bind", [True, False])
def test_it_reports_its_shape_and_each_command_and_tells_a_new_daemon_only_the_present(config, bind):
    config["mirrors.dm.sink.bind"] = bind
    endpoint = config.endpoint("mirrors.dm.sink")
    with playing(config):
        with closing(CommandSocket(endpoint, bind)) as daemon:
            header, shape = daemon.report()
            assert (header.run, header.sequence, header.width, shape.tolist()) == (0, 0, ACTUATORS, OFFSET)
            before_ns = time.time_ns()
            daemon.send(SHAPE, sequence=3)
            header, _ = daemon.report(lambda header: header.sequence != 0)
            assert (header.run, header.sequence, header.frame, header.rows) == (RUN, 3, 103, 0)
            assert before_ns <= header.time_ns <= time.time_ns()
            assert daemon.shape().shape.tolist() == SHAPE
        time.sleep(0.6)  # long enough for several reports to pile up, if they did
        with closing(CommandSocket(endpoint, bind)) as daemon:
            began_s = time.monotonic()
            assert [daemon.report().shape.tolist() for _ in range(4)] == [SHAPE] * 4
            assert time.monotonic() - began_s > 0.25


def test_it_takes_a_command_that_is_too_far_away_a_step_at_a_time(config):
    config.update({"mirrors.dm.offset": 0, "mirrors.dm.limits.step": 0.5 / 256})
    with playing(config), closing(CommandSocket(config.endpoint("mirrors.dm.sink"))) as daemon:
        daemon.report()
        before_ns = time.time_ns()
        daemon.send(SHAPE, sequence=1)
        header, _ = daemon.report(lambda header: header.sequence == 1)
        assert header.time_ns - before_ns >= 255e6  # a millisecond after each step but the last
        assert daemon.shape().shape.tolist() == SHAPE


def test_a_shape_is_reported_as_the_sink_lays_it_out(config):
    config["mirrors.dm.counts"] = {"dtype": "uint16", "scale": 100, "zero": 1000}
    config.update({"mirrors.dm.map": [[1, 2, 3], [4, 5, 0]], "mirrors.dm.sink.image": True})
    config["mirrors.dm.offset"] = SHAPE
    with playing(config), closing(CommandSocket(config.endpoint("mirrors.dm.sink"))) as daemon:
        header, shape = daemon.report()
    assert (header.width, header.height, shape.dtype.name) == (3, 2, "uint16")
    assert shape.tolist() == [1050, 1025, 1000, 975, 950, 0]


def await_frames(control, count):
    wanted = control.status()["frames"]["processed"] + count
    eventually(lambda: control.status()["frames"]["processed"] >= wanted, "frames")
    return control.status()


@pytest.fixture
def control(config):
    config.update({"control.zmq": "ipc://control.sock", "controller.gain": 0.02})
    with closing(Control(config)) as control:
        yield control


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_it_plays_on_across_a_restart_of_the_daemon(rig, links, control, end):
    with playing(rig.config) as sim:
        rig.start_daemon()
        await_frames(control, 20)
        getattr(rig.daemon, end)()
        rig.start_daemon()
        status = await_frames(control, 20)
        assert (status["mirrors"]["dm"]["position"], status["bad_reports"]) == ("known", 0)
        assert status["cause"] == ("start" if end == "stop" else "unclean_exit")
        sim.send_signal(signal.SIGTERM)
        summary = sim.communicate(timeout=PATIENCE_S)[0]
    assert " 0 unanswered" in summary or " 1 unanswered" in summary  # the frame that the old daemon left


def test_a_new_simulator_tells_the_daemon_where_its_mirror_and_offload_are(rig, links, control):
    rig.config["offloads.mount"] = {"from": "dm", "to": {"zmq": "ipc://mount.sock"}, "output": "absolute"}
    rig.config["offloads.mount"] |= {
        "matrix": [[1, 0, 0, 0, 0], [0, 1, 0, 0, 0]],
        "gain": 0.1,
        "interval_s": 0.01,
    }
    rig.start_daemon()
    with playing(rig.config):
        await_frames(control, 50)
    control.await_status(cause="mirror_lost")
    with playing(rig.config):
        await_frames(control, 5)
        control.do("close")
        status = await_frames(control, 50)
    assert (status["state"], status["faults"]) == ("closed", 1)
    for link in status["mirrors"]["dm"], status["offloads"]["mount"]:
        assert (link["position"], link["reports"]) == ("known", True)
