"""`aortc run A.yaml B.yaml`."""

import signal
from contextlib import ExitStack, closing

import numpy as np
import pytest

from support.config import ACTUATORS, OFFSET, SLOPES, Config, random_frames
from support.control import Control
from support.program import Daemon, aortc, refusal
from support.reference import Reference, assert_close
from support.rig import Rig

FRAMES = random_frames(6)


def two_configs(first):
    """The second has the first's engine, a folder of its own and another matrix."""
    first.update({"name": "a", "gpu.sms": 8, "control.zmq": "ipc://control.sock", "mirrors.dm.park": 0})
    (folder := first.folder / "b").mkdir()
    second = Config(folder)
    second.update(first | {"name": "b", "gpu.sms": 12, "state_dir": str(folder)})
    second["reconstructor.matrix"] = np.random.default_rng(5).normal(0, 0.1, (ACTUATORS, SLOPES))
    return first, second


@pytest.fixture
def start(config):
    """Gives the daemon, and a rig for each loop whose mirror has reached its offset."""
    with ExitStack() as stack:

        def start(configs, env=None):
            rigs = [stack.enter_context(Rig(one)) for one in configs]
            cameras = [rig.add_camera() for rig in rigs]
            daemon = Daemon([one.write() for one in configs], config.folder / "run", env)
            stack.callback(daemon.close)
            daemon.wait_ready()
            for rig, camera in zip(rigs, cameras, strict=True):
                camera.wait_subscribed()
                rig.add_telemetry()
                rig.add_mirror().until(lambda command: command.values.tolist() == OFFSET, "the offset")
                rig.telemetry.status(state="closed", settled=True)
            return daemon, rigs

        yield start


def test_each_loop_has_its_own_commands_and_control_and_all_park_together(config, engine, start):
    configs = two_configs(config)
    daemon, rigs = start(configs)
    references = [Reference(one) for one in configs]
    for frame in FRAMES:
        for rig, reference in zip(rigs, references, strict=True):
            assert_close(rig.step(frame).values, reference.step(frame))
    with closing(Control(configs[1])) as control:
        control.do("set", {"reconstructor.matrix": np.zeros((ACTUATORS, SLOPES))})
        control.do("open")
        reply = control.ask(
            "set", {"sensors.wfs.centroid.method": "brightest", "sensors.wfs.centroid.pixels": 3}
        )
    assert reply["ok"] if engine == "cpu" else reply["error"]["code"] == "needs_restart"
    assert_close(rigs[0].step(FRAMES[0]).values, references[0].step(FRAMES[0]))
    assert rigs[1].step(FRAMES[0]).header.state == 0
    assert [rig.telemetry.status()["name"] for rig in rigs] == ["a", "b"]
    assert "; b: open (request)" in daemon.wait_notice("STATUS=a: closed (start), 7 frames")
    daemon.wait_log("b: open: on request")
    if engine != "cpu":
        assert ", 8 multiprocessors" in daemon.stderr and ", 12 multiprocessors" in daemon.stderr

    daemon.stop()
    for rig in rigs:
        rig.mirror.until(lambda command: not command.values.any(), "the park shape")


def test_a_failed_engine_ends_every_loop_and_is_named(config, start):
    daemon, (first, second) = start(two_configs(config), {"AORTC_DRILL": "crash:2"})
    for frame in FRAMES[:2]:
        second.step(frame)
    second.camera.send(FRAMES[2])
    daemon.wait(1)
    assert "b: the engine failed: crash drill" in daemon.stderr
    first.mirror.until(lambda command: not command.values.any(), "the park shape")


def test_a_stalled_loop_starves_the_watchdog_though_the_other_runs(config, start):
    daemon, (first, second) = start(
        two_configs(config), {"AORTC_DRILL": "stall:0", "WATCHDOG_USEC": "100000"}
    )
    second.camera.send(FRAMES[0])
    first.telemetry.status_after(0.5)
    pats = daemon.notices.count("WATCHDOG=1")
    first.telemetry.status_after(0.5)
    assert daemon.notices.count("WATCHDOG=1") == pats > 0
    daemon.kill()


def test_sighup_reloads_both(config, start):
    configs = two_configs(config)
    daemon, rigs = start(configs)
    for one in configs:
        one["controller.gain"] = 0.125
        one.write()
    daemon.process.send_signal(signal.SIGHUP)
    for rig in rigs:
        assert "controller.gain=0.125" in rig.telemetry.event(kind="parameters")["message"]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("name", "a"),
        ("realtime.cores", [0]),
        ("mirrors.dm.sink.zmq", "ipc://../dm.sock"),
        ("control.zmq", "ipc://../control.sock"),
    ],
)
def test_what_two_loops_cannot_share_is_refused(config, key, value):
    first, second = two_configs(config)
    first["realtime.cores"] = [0]
    second[key] = value
    message = refusal("run", first.write(), second.write())
    assert message == refusal("check", first.write(), second.write())
    assert "b/loop.yaml" in message and f"{key}: found" in message and "which loop 'a' has too" in message


def test_two_loops_may_subscribe_to_one_camera_but_not_pull_from_it(config):
    configs = two_configs(config)
    configs[1]["sensors.wfs.source.zmq"] = "ipc://../wfs.sock"
    with (
        Rig(configs[0]) as rig,
        closing(Daemon([one.write() for one in configs], config.folder / "run")) as daemon,
    ):
        daemon.wait_ready()
        camera = rig.add_camera()
        camera.wait_subscribed()
        camera.wait_subscribed()
    for one in configs:
        one["sensors.wfs.source.pattern"] = "pull"
    assert "source.zmq: found the endpoint" in refusal("run", *[one.write() for one in configs])


def test_a_graph_that_the_host_launches_changes_its_matrix_beside_a_resident_loop(config, resident, start):
    first, second = two_configs(config)
    second.update({"engine": "graph", "gpu.launch": "host"})
    _, (_, rig) = start([first, second])
    second["reconstructor.matrix"] = np.full((ACTUATORS, SLOPES), 0.01)
    with closing(Control(second)) as control:
        control.do("set", {"reconstructor.matrix": second["reconstructor.matrix"]})
    assert_close(rig.step(FRAMES[0]).values, Reference(second).step(FRAMES[0]))


@pytest.mark.parametrize("sms", [2, 7])
def test_a_partition_is_an_even_number(config, sms):
    config["gpu.sms"] = sms
    assert f"gpu.sms: found {sms}, expected 0, or an even number from 4" in refusal("check", config.write())


def test_too_many_loops_are_refused(config):
    assert "found 9 configurations, expected at most 8" in refusal("run", *9 * [config.write()])


def test_the_partitions_must_exist_and_fit(config, resident):
    first, second = two_configs(config)
    first["gpu.sms"] = 1024
    sms = int(refusal("check", first.write()).partition("at most the ")[2].split()[0])
    for first["gpu.sms"], second["gpu.sms"] in [(8, 0), (8, sms - 6)]:
        message = refusal("run", first.write(), second.write())
        assert "b/loop.yaml" in message and f"which has {sms - 8} multiprocessors left" in message


def test_a_second_loop_that_cannot_start_leaves_no_trace_of_the_first(config, engine):
    first, second = two_configs(config)
    second["control.zmq"] = "ipc://missing/control.sock"
    assert "control.zmq" in aortc("run", first.write(), second.write()).stderr.splitlines()[-1]
    assert not list(first.folder.glob("*.command"))
