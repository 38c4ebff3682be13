"""Mirrors that close one at a time, and offloads."""

import numpy as np
import pytest
import zmq

from support.config import ACTUATORS, OFFSET, SLOPES, random_frames
from support.control import controlled_rig
from support.messages import CLOSED, FAULT, HOLD, OPEN, decode
from support.peers import Peer
from support.program import succeeds
from support.reference import Reference, assert_close

rig = pytest.fixture(controlled_rig, name="rig")

FRAME = random_frames(1)[0]
TILT_OFFSET = [0.25, -0.125]
MEANS = np.random.default_rng(3).normal(0, 1, (3, ACTUATORS))


@pytest.fixture(autouse=True)
def second_mirror(config):
    config.add("mirrors.tilt", like="mirrors.dm", actuators=2, offset=TILT_OFFSET)
    config.update(
        {
            "reconstructor.matrix": np.random.default_rng(2).normal(0, 0.03, (ACTUATORS + 2, SLOPES)),
            "controller.leak": 0,
        }
    )


def step(rig):
    """The states of the two mirrors, and their commands joined."""
    first = rig.step(FRAME)
    second = rig.mirrors["tilt"].answer_to(first.header.frame)
    assert first.header.sequence == second.header.sequence
    return (first.header.state, second.header.state), np.concatenate([first.values, second.values])


@pytest.mark.parametrize("modal", [False, True])
def test_mirrors_close_one_at_a_time(rig, modal):
    rig.config["start"] = "open"
    basis = np.eye(ACTUATORS + 2)
    if modal:
        basis[:ACTUATORS, :ACTUATORS] += np.random.default_rng(3).normal(0, 0.2, (ACTUATORS, ACTUATORS))
        basis[ACTUATORS:, ACTUATORS:] = [[1, 1], [1, -1]]
        rig.config["reconstructor.modes_to_commands"] = basis
    rig.start()
    move = -0.3 * basis @ rig.config["reconstructor.matrix"] @ Reference(rig.config).slopes(FRAME)
    expected = np.array(OFFSET + TILT_OFFSET)
    for order, name, states, loop_state in [
        ("close", "tilt", (OPEN, CLOSED), "closed"),
        ("close", "dm", (CLOSED, CLOSED), "closed"),
        ("pause", "tilt", (CLOSED, HOLD), "closed"),
        ("open", "dm", (OPEN, HOLD), "hold"),
        ("resume", "tilt", (OPEN, CLOSED), "closed"),
        ("close", "dm", (CLOSED, CLOSED), "closed"),
        ("flatten", "dm", (OPEN, CLOSED), "closed"),
        ("close", "dm", (CLOSED, CLOSED), "closed"),
        ("open", "tilt", (CLOSED, OPEN), "closed"),
        ("open", "dm", (OPEN, OPEN), "open"),
    ]:
        assert rig.control.do(order, {"mirrors": [name]})["result"] == {"state": loop_state}
        if order == "flatten":
            expected[:ACTUATORS] = OFFSET
        for _ in range(3):
            expected += move * (np.repeat(states, [ACTUATORS, 2]) == CLOSED)
            found_states, command = step(rig)
            assert found_states == states
            assert_close(command, expected)
    rig.control.do("close", {"mirrors": ["tilt"]})
    assert rig.control.refusal("pause", {"mirrors": ["dm"]})["code"] == "wrong_state"
    assert "closed (request), dm open" in succeeds("ctl", rig.config.folder / "loop.yaml", "status")
    assert rig.control.status()["mirrors"] == {
        "dm": {"state": "open", "attached": True, "position": "known", "reports": False},
        "tilt": {"state": "closed", "attached": True, "position": "known", "reports": False},
    }


def test_losing_one_mirror_ramps_the_other_to_its_offset(rig):
    rig.start()
    for _ in range(10):
        step(rig)
    rig.mirrors["tilt"].close()
    assert rig.telemetry.event(kind="mirror_detached")["source"] == "tilt"
    assert rig.mirror.ramp_to(OFFSET)[-1].header.state == FAULT
    assert rig.control.refusal("close", {"mirrors": ["dm"]})["code"] == "no_mirror"


def test_after_a_kill_each_mirror_ramps_from_its_own_last_command(rig):
    rig.mirrors_report = True
    rig.start()
    last = [step(rig) for _ in range(10)][-1][1]
    rig.control.do("open")
    rig.daemon.kill()
    assert rig.restart().header.state == FAULT
    rig.mirror.ramp_to(OFFSET)
    assert_close(rig.mirrors["tilt"].ramp_to(TILT_OFFSET)[0].values, last[ACTUATORS:], 0.02)


def add_offload(config, **keys):
    usual = {"from": "dm", "matrix": MEANS, "gain": 0.5, "interval_s": 0.02}
    config.update({f"offloads.slow.{key}": value for key, value in (usual | keys).items()})


@pytest.mark.parametrize("output", ["absolute", "increment"])
def test_an_offload_sends_a_sink_each_move_once_and_nothing_else(rig, links, output):
    add_offload(rig.config, output=output, limits={"max": 0.02, "min": -0.03}, **{"to.zmq": "ipc://tcs.sock"})
    rig.config.set_direct(links == "direct")
    rig.start()
    assert rig.control.refusal("close")["code"] == "no_mirror"
    assert "no peer for offload slow" in succeeds("ctl", rig.config.folder / "loop.yaml", "status")
    telescope = Peer(zmq.SUB, rig.config.endpoint("offloads.slow.to"), bind=False)
    rig.control.await_status(state="closed")
    total, clipped = np.zeros(3), 0
    for interruption in ["pause", None, "flatten", "open", None]:
        if interruption:
            step(rig)  # its mean is dropped
            rig.control.do(interruption)
            for _ in range(5):
                step(rig)
            rig.control.do("close")
        move = 0.5 * MEANS @ np.mean([step(rig)[1][:ACTUATORS] - OFFSET for _ in range(4)], axis=0)
        wanted = move + (total if output == "absolute" else 0)
        total = np.clip(wanted, -0.03, 0.02)
        clipped += np.sum(total != wanted)
        header, values = decode(next(telescope.incoming("a move"))[0])
        assert (header.frame, header.state, header.flags) == (rig.camera.counter, CLOSED, 0)
        assert_close(values, total)
    assert 0 < clipped < 15
    rig.daemon.stop()
    assert not telescope.socket.poll(100)
    telescope.close()


def test_flatten_ramps_an_offload_off_its_mirror_and_save_keeps_its_keys(rig):
    add_offload(rig.config, to="tilt", matrix=MEANS[:2])
    rig.config["reconstructor.matrix"][ACTUATORS:] = 0
    rig.config["mirrors.dm.offsets.ncpa"] = 0
    rig.start()
    assert np.abs([step(rig) for _ in range(20)][-1][1][ACTUATORS:] - TILT_OFFSET).max() > 0.02
    rig.control.do("flatten")
    assert len(rig.mirrors["tilt"].ramp_to(TILT_OFFSET)) >= 3
    rig.control.do("close")
    assert list(step(rig)[1][ACTUATORS:]) == TILT_OFFSET

    file = rig.config.folder / "loop.yaml"
    saved = succeeds("ctl", file, "save", rig.config.folder / "saved").split()[-1]
    assert succeeds("check", saved) == succeeds("check", file)
