"""The reports of `aortc sim`, as a stand-in for the daemon reads them."""

import time
from contextlib import closing

import pytest

from support.command_socket import RUN, CommandSocket
from support.config import ACTUATORS, OFFSET
from support.program import launched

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


def test_a_shape_is_reported_as_the_sink_lays_it_out(config):
    config["mirrors.dm.counts"] = {"dtype": "uint16", "scale": 100, "zero": 1000}
    config.update({"mirrors.dm.map": [[1, 2, 3], [4, 5, 0]], "mirrors.dm.sink.image": True})
    config["mirrors.dm.offset"] = SHAPE
    with playing(config), closing(CommandSocket(config.endpoint("mirrors.dm.sink"))) as daemon:
        header, shape = daemon.report()
    assert (header.width, header.height, shape.dtype.name) == (3, 2, "uint16")
    assert shape.tolist() == [1050, 1025, 1000, 975, 950, 0]
