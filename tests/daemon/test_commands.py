"""What a mirror receives, over each kind of link."""

import numpy as np
import pytest
from astropy.io import fits

from support.config import ACTUATORS, OFFSET, random_frames
from support.measured import MMT_BACKGROUNDS, configure_darc, configure_mmt
from support.messages import CLOSED, DTYPE_CODES, OPEN, Header, encode
from support.program import succeeds
from support.reference import Reference, assert_close
from support.rig import free_tcp_endpoint


def processed_offline(config, frames):
    succeeds("process", config.write(), frames, "--commands", config.folder / "commands.fits")
    return fits.getdata(config.folder / "commands.fits", memmap=False)


def assert_follows_reference(rig, frames):
    reference = Reference(rig.config)
    for frame in frames:
        assert_close(rig.step(frame).values, reference.step(frame))


@pytest.mark.parametrize("mode", ["subtract", "zero"])
@pytest.mark.parametrize("name", MMT_BACKGROUNDS)
def test_mmt_frames_give_the_same_commands_as_process(rig, data, engine, name, mode):
    file, expected = configure_mmt(rig.config, data, name, mode)
    offline = processed_offline(rig.config, file)
    rig.start()
    command = rig.step(fits.getdata(file)).values
    assert_close(command, expected, 1e-4)
    assert np.array_equal(command, offline[0])
    assert rig.telemetry.status()["engine"].startswith(engine)


def test_darc_frame_gives_the_same_commands_as_process(rig, data, engine):
    file, _, expected = configure_darc(rig.config, data)
    offline = processed_offline(rig.config, file)
    rig.start()
    command = rig.step(fits.getdata(file)).values
    assert_close(command, expected)
    assert np.array_equal(command, offline[0])


def test_command_header(rig, links):
    greeting = rig.start().header
    assert greeting.run != 0
    assert greeting == Header(
        state=CLOSED,
        width=ACTUATORS,
        generation=greeting.generation,
        sequence=greeting.sequence,
        run=greeting.run,
        flags=1,
    )
    ignored = {"state": 2, "generation": 77, "sequence": 88, "run": 99, "flags": 0xFFFF_FFFF}
    for count, frame in enumerate(random_frames(3), 1):
        echoed = {"frame": 2**63 + count, "time_ns": 1_700_000_000_123_456_789 + count}
        expected = greeting._replace(sequence=greeting.sequence + count, flags=0, **echoed)
        assert rig.step(frame, **echoed, **ignored).header == expected


def test_run_is_new_at_each_start(rig, links):
    first = rig.start().header.run
    rig.daemon.stop()
    rig.start_daemon()
    assert rig.mirror.receive().header.run not in (0, first)


@pytest.mark.parametrize("reason", ["start: open", "no matrix"])
def test_open_loop_answers_each_frame_with_the_offset(rig, reason):
    rig.config.remove("start" if reason == "start: open" else "reconstructor")
    rig.start()
    for frame in random_frames(3):
        command = rig.step(frame)
        assert (command.header.state, list(command.values)) == (OPEN, OFFSET)


@pytest.mark.parametrize("bind", [True, False], ids=["bind", "connect"])
@pytest.mark.parametrize("pattern", ["pub", "push"])
def test_nothing_is_queued_for_an_absent_mirror(rig, links, pattern, bind):
    rig.config.update({"mirrors.dm.sink.pattern": pattern, "mirrors.dm.sink.bind": bind})
    rig.add_camera()
    rig.start_daemon()
    rig.camera.wait_subscribed()
    for frame in random_frames(5):
        rig.camera.send(frame)
    assert rig.add_telemetry().counted(5)["state"] == "open"
    assert rig.add_mirror().receive().header.own_clock
    assert_follows_reference(rig, random_frames(2))
    assert len(rig.mirror.history) == 3


@pytest.mark.parametrize("transport", ["ipc", "tcp"])
@pytest.mark.parametrize("bind", [True, False], ids=["bind", "connect"])
@pytest.mark.parametrize(("source", "sink"), [("sub", "pub"), ("pull", "push")])
def test_every_kind_of_link(rig, links, source, sink, bind, transport):
    for link, pattern in [("sensors.wfs.source", source), ("mirrors.dm.sink", sink)]:
        rig.config.update({f"{link}.pattern": pattern, f"{link}.bind": bind})
    if transport == "tcp":
        for link in ["sensors.wfs.source", "mirrors.dm.sink", "telemetry"]:
            rig.config[f"{link}.zmq"] = free_tcp_endpoint()
    rig.start()
    assert_follows_reference(rig, random_frames(5))


@pytest.mark.parametrize("dtype", DTYPE_CODES)
def test_every_pixel_type(rig, links, dtype):
    rig.config["sensors.wfs.frame.dtype"] = dtype
    rig.start()
    assert_follows_reference(rig, random_frames(3, dtype))


def test_header_and_values_as_two_parts(rig, links):
    rig.start()
    reference = Reference(rig.config)
    for number, frame in enumerate(random_frames(3)):
        message = encode(frame, frame=number)
        rig.camera.send_parts(message[:64], message[64:])
        assert_close(rig.mirror.answer_to(number).values, reference.step(frame))


def test_bare_frames_are_numbered_by_the_daemon(rig, links):
    rig.config["sensors.wfs.source.header"] = False
    rig.start()
    reference, numbers = Reference(rig.config), []
    for frame in random_frames(3):
        rig.camera.send_parts(frame.tobytes())
        command = rig.mirror.receive()
        assert_close(command.values, reference.step(frame))
        numbers.append(command.header.frame)
    assert list(np.diff(numbers)) == [1, 1]
    rig.camera.send_parts(encode(frame))
    assert rig.telemetry.event(kind="rejected")["cause"] == "wrong_size"


def test_bare_commands(rig, links):
    rig.config["mirrors.dm.sink.header"] = False
    assert list(rig.start().values) == OFFSET
    reference = Reference(rig.config)
    for frame in random_frames(3):
        rig.camera.send(frame)
        assert_close(rig.mirror.receive().values, reference.step(frame))


def test_limits_and_step_hold_whatever_the_pixels(rig, engine):
    rig.config.update(
        {"sensors.wfs.frame.dtype": "float32", "controller.gain": 1e30, "safety.max_saturated": 1}
    )
    rig.start()
    random = np.random.default_rng(5)
    for frame in random_frames(20, np.float32):
        frame.flat[random.integers(frame.size, size=6)] = [np.nan, np.inf, -np.inf, 3e38, -3e38, 1e-45]
        for _ in range(random.integers(1, 20)):
            rig.step(frame)
    # The mirror has checked each command; this shows that the bounds were in play.
    commands = np.array([command.values for command in rig.mirror.history])
    assert_close(np.array([commands.min(), commands.max()]), [-0.8, 0.8])
    assert np.abs(np.diff(commands, axis=0)).max() == pytest.approx(0.1)
