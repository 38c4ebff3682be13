"""Which frames are used, and how the rest are counted."""

import time
from itertools import pairwise

import numpy as np
import pytest

from support.config import HEIGHT, WIDTH, random_frames
from support.messages import CLOSED, encode
from support.reference import Reference, assert_close

pytestmark = pytest.mark.usefixtures("links")

FRAME, OTHER = random_frames(2)
WHOLE = encode(FRAME, frame=1)


def counts(status):
    """The counters that are not 0. Lateness depends on the machine."""
    return {name: count for name, count in status["frames"].items() if count and name != "late"}


def send_slices(camera, pixels, frame, spans):
    for span in spans:
        camera.send_parts(encode(pixels, span, frame=frame))


BAD_MESSAGES = {
    "empty": ([b""], "malformed"),
    "short header": ([WHOLE[:63]], "malformed"),
    "wrong magic": ([b"AOR2" + WHOLE[4:]], "malformed"),
    "topic before the frame": ([b"wfs", WHOLE], "malformed"),
    "header split in two": ([WHOLE[:32], WHOLE[32:]], "malformed"),
    "part after the frame": ([WHOLE, WHOLE], "malformed"),
    "three parts": ([WHOLE[:64], WHOLE[64:], b""], "malformed"),
    "a thousand parts": ([WHOLE] * 1000, "malformed"),
    "no rows": ([encode(FRAME, (0, 0), frame=1)], "malformed"),
    "rows beyond the frame": ([encode(FRAME, (0, 2), frame=1, first_row=2**32 - 1)], "malformed"),
    "header alone": ([WHOLE[:64]], "wrong_size"),
    "a byte short": ([WHOLE[:-1]], "wrong_size"),
    "a byte long": ([WHOLE + b"\0"], "wrong_size"),
    "long second part": ([WHOLE[:64], bytes(1_000_000)], "wrong_size"),
    "transposed": ([encode(FRAME.T, frame=1)], "wrong_format"),
    "other type": ([encode(FRAME.astype(np.int16), frame=1)], "wrong_format"),
    "unknown type": ([encode(FRAME, frame=1, dtype=2)], "wrong_format"),
    "huge width": ([encode(FRAME, frame=1, width=2**32 - 1)], "wrong_format"),
}


@pytest.mark.parametrize("case", BAD_MESSAGES)
def test_bad_message_is_counted_by_cause_and_the_loop_goes_on(rig, case):
    parts, cause = BAD_MESSAGES[case]
    rig.start()
    rig.camera.send_parts(*parts)
    event = rig.telemetry.event(kind="rejected")
    assert event["cause"] == cause
    rig.daemon.wait_log(event["message"])

    command = rig.step(OTHER, frame=2)
    assert command.header.state == CLOSED
    assert_close(command.values, Reference(rig.config).step(OTHER))
    status = rig.telemetry.counted(2)
    assert counts(status) == {"processed": 1, "rejected": 1}
    assert status["rejected"][cause] == 1


def test_wrong_format_says_what_was_found_and_expected(rig):
    rig.start()
    rig.camera.send(FRAME.T.astype(np.float32))
    message = rig.telemetry.event(kind="rejected")["message"]
    assert f"found {HEIGHT} x {WIDTH} float32, expected {WIDTH} x {HEIGHT} uint16" in message


def test_flood_of_bad_messages_is_logged_at_a_bounded_rate(rig):
    rig.start()
    began = time.monotonic()
    for _ in range(5000):
        rig.camera.send_parts(b"junk")
    rig.step(FRAME)
    assert counts(rig.telemetry.counted(5001)) == {"processed": 1, "rejected": 5000}
    rig.daemon.stop()
    assert 1 <= rig.daemon.stderr.count("frame rejected") <= 1 + time.monotonic() - began


@pytest.mark.parametrize("bind", [True, False], ids=["bind", "connect"])
def test_frames_resume_after_a_message_larger_than_any_frame(rig, bind):
    rig.config["sensors.wfs.source.bind"] = bind
    rig.start()
    rig.camera.socket.send(np.zeros(4096 * 4096 * 8 + 65, np.uint8), copy=False)
    rig.camera.wait_subscribed()  # anew, since libzmq drops the connection
    assert_close(rig.step(FRAME).values, Reference(rig.config).step(FRAME))


@pytest.mark.parametrize("spans", [[None], [(0, 5), (5, HEIGHT)]], ids=["whole", "sliced"])
def test_newest_of_the_queued_frames_wins(rig, spans):
    # A large matrix makes the loop slower than the camera.
    boxes = {"grid": [WIDTH - 1, HEIGHT - 1], "pitch": 1, "size": 2}
    matrix = np.random.default_rng(6).normal(0, 0.001, (8192, 2 * (WIDTH - 1) * (HEIGHT - 1)))
    rig.config.remove("mirrors.dm.offset")
    rig.config.update(
        {
            "sensors.wfs.subapertures": boxes,
            "reconstructor.matrix": matrix.astype(np.float32),
            "mirrors.dm.actuators": len(matrix),
        }
    )
    rig.start()
    frames = random_frames(100)
    for message in [
        encode(frame, span, frame=number) for number, frame in enumerate(frames) for span in spans
    ]:
        rig.camera.send_parts(message)
    rig.mirror.answer_to(99)

    reference, commands = Reference(rig.config), rig.mirror.history[1:]
    for command in commands:
        assert_close(command.values, reference.step(frames[command.header.frame]))
    assert np.all(np.diff([command.header.frame for command in commands]) > 0)
    assert len(commands) < 100
    assert counts(rig.telemetry.counted(100)) == {"processed": len(commands), "skipped": 100 - len(commands)}


def test_slicing_changes_no_bit_of_the_command(rig, engine):
    rig.config["controller.leak"] = 1  # each command then depends on its own frame alone
    rig.config["mirrors.dm.limits.step"] = "none"
    rig.start()
    whole = rig.step(FRAME).values
    assert_close(whole, Reference(rig.config).step(FRAME))
    for edges in [[0, 7, HEIGHT], [0, 1, 4, 13, HEIGHT], range(HEIGHT + 1)]:
        number = rig.step(OTHER).header.frame + 1
        send_slices(rig.camera, FRAME, number, pairwise(edges))
        assert np.array_equal(rig.mirror.answer_to(number).values, whole)
        rig.camera.counter = number
    assert counts(rig.telemetry.counted(7)) == {"processed": 7}


TORN_FRAMES = {
    "gap": [(0, 4), (5, 9), (9, HEIGHT)],
    "overlap": [(0, 5), (4, 9), (9, HEIGHT)],
    "repeated first slice": [(0, 4), (0, 4), (4, HEIGHT)],
    "out of order": [(0, 4), (9, HEIGHT), (4, 9)],
    "reversed": [(9, HEIGHT), (4, 9), (0, 4)],
    "halves swapped": [(7, HEIGHT), (0, 7)],
    "first slice late": [(4, 9), (0, 4), (9, HEIGHT)],
    "no beginning": [(4, 9), (9, HEIGHT)],
    "no end": [(0, 4), (4, 9)],
}


@pytest.mark.parametrize("case", TORN_FRAMES)
def test_torn_frame_is_rejected_once_and_changes_no_state(rig, engine, case):
    rig.start()
    reference = Reference(rig.config)
    assert_close(rig.step(FRAME, frame=1).values, reference.step(FRAME))
    send_slices(rig.camera, OTHER, 2, TORN_FRAMES[case])
    assert_close(rig.step(FRAME, frame=3).values, reference.step(FRAME))
    assert counts(rig.telemetry.counted(3)) == {"processed": 2, "rejected": 1}
    assert rig.telemetry.event(kind="rejected")["cause"] == "partial"


def test_camera_with_no_counter_recovers_from_a_torn_frame(rig):
    rig.start()
    for spans in [[(4, HEIGHT)], [(0, 4), (4, HEIGHT)], [(0, 4), (5, HEIGHT)], [(0, 4), (5, HEIGHT)]]:
        send_slices(rig.camera, FRAME, 0, spans)
    assert_close(rig.mirror.answer_to(0).values, Reference(rig.config).step(FRAME))
    assert counts(rig.telemetry.counted(4)) == {"processed": 1, "rejected": 3}


def test_unfinished_frame_is_rejected_when_the_camera_falls_silent(rig):
    rig.config["safety.frame_timeout_s"] = 0.05
    rig.start()
    send_slices(rig.camera, FRAME, 1, [(0, 4)])
    assert counts(rig.telemetry.counted(1)) == {"rejected": 1}


def test_frame_that_has_begun_is_finished_before_a_newer_one(rig):
    rig.start()
    send_slices(rig.camera, FRAME, 1, [(0, 4), (4, HEIGHT)])
    rig.camera.send(OTHER, frame=2)
    reference = Reference(rig.config)
    assert_close(rig.mirror.answer_to(1).values, reference.step(FRAME))
    assert_close(rig.mirror.answer_to(2).values, reference.step(OTHER))


def test_each_frame_of_a_mixed_burst_is_counted_once(rig):
    rig.start()
    fates = np.random.default_rng(7).choice(["whole", "sliced", "torn", "short", "lost"], 120)
    rig.camera.send(FRAME, frame=0)
    for number, fate in enumerate(fates, 1):
        spans = {"whole": [(0, HEIGHT)], "sliced": [(0, 6), (6, HEIGHT)], "torn": [(0, 6), (7, HEIGHT)]}
        send_slices(rig.camera, FRAME, number, spans.get(fate, []))
        if fate == "short":
            rig.camera.send_parts(encode(FRAME, frame=number)[:-2])
    rig.step(FRAME, frame=len(fates) + 1)

    good, bad = 2 + np.isin(fates, ["whole", "sliced"]).sum(), np.isin(fates, ["torn", "short"]).sum()
    frames = rig.telemetry.counted(good + bad)["frames"]
    assert frames["processed"] == len(rig.mirror.history) - 1
    assert (frames["processed"] + frames["skipped"], frames["rejected"]) == (good, bad)
    assert frames["lost"] == np.sum(fates == "lost")


@pytest.mark.parametrize(
    ("numbers", "lost", "restarts"),
    [
        ([1000, 1001, 1005], 3, 0),
        ([0, 2**20], 2**20 - 1, 0),
        ([0, 2**20 + 1], 0, 1),
        ([1000, 0, 1], 0, 1),
        ([1000, 999], 0, 1),
        ([7, 7, 7], 0, 0),
        ([2**64 - 1, 0], 0, 0),
    ],
    ids=["gap", "largest gap", "jump", "back to 0", "back by 1", "repeated", "wrap"],
)
def test_counter_tells_lost_frames_from_a_restart(rig, numbers, lost, restarts):
    rig.start()
    reference = Reference(rig.config)
    for number in numbers:
        assert_close(rig.step(FRAME, frame=number).values, reference.step(FRAME))
    status = rig.telemetry.counted(len(numbers))
    assert (status["frames"]["lost"], status["camera_restarts"]) == (lost, restarts)
    assert status["frames"]["processed"] == len(numbers)


@pytest.mark.parametrize(("deadline_us", "late"), [(0.001, 5), (1e9, 0)])
def test_late_frames_are_processed_too(rig, deadline_us, late):
    rig.config["deadline_us"] = deadline_us
    rig.start()
    for frame in random_frames(5):
        rig.step(frame)
    rig.telemetry.until("latency", lambda body: body["total"]["count"] == 5)
    frames = rig.telemetry.status()["frames"]
    assert (frames["processed"], frames["late"]) == (5, late)
