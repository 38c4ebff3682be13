"""Several ranks compute what one process would, and are operated as one loop."""

import re

import numpy as np
import pytest

from support.config import ACTUATORS, SLOPES, random_frames
from support.dashboard import Dashboard
from support.frame_sets import FRAMES, send_set, step
from support.laws import Instrument
from support.program import eventually, launched, succeeds
from support.ranks import use_ranks
from support.recordings import recorder
from support.reference import assert_close

RANDOM = np.random.default_rng(2)
MODES, STATES = 4, 3
MODAL = {
    "reconstructor.matrix": RANDOM.normal(0, 0.05, (MODES, 3 * SLOPES)),
    "reconstructor.modes_to_commands": RANDOM.normal(0, 0.3, (ACTUATORS, MODES)),
}
FED_BACK = {
    "controller.pseudo_open_loop.interaction": RANDOM.normal(0, 1, (3 * SLOPES, ACTUATORS)),
    "controller.pseudo_open_loop.delay_frames": 1.5,
}
STATE_SPACE = {
    "controller.type": "state_space",
    "controller.a": 0.5 * np.eye(STATES),
    "controller.b": RANDOM.normal(0, 0.3, (STATES, MODES)),
    "controller.c": RANDOM.normal(0, 0.3, (MODES, STATES)),
    "controller.d": 0.2 * np.eye(MODES),
}


def follow(rig, reference, frames):
    for _ in range(frames):
        command, pixels = step(rig)
        assert_close(command.values, reference.step(*pixels))


@pytest.mark.parametrize(
    "law", [{}, MODAL | FED_BACK, MODAL | STATE_SPACE], ids=["zonal", "fed back", "states"]
)
def test_commands_follow_the_reference_and_replay_from_the_slopes(rig, split, law):
    rig.config.update(law | {"mirrors.dm.limits.step": 0.8})
    if "controller.a" in law:
        rig.config.remove("controller.leak")
    rig.start()
    reference = Instrument(rig.config)
    with recorder(rig) as night:
        night.begin(lambda: follow(rig, reference, 1))
        follow(rig, reference, 30)
        night.stop()
    assert night.manifest["streams"] == ["slopes", "modes", "commands"]
    assert "it matches" in succeeds("replay", night.folder)
    assert "it matches" in succeeds("replay", rig.control.do("dump")["result"]["dir"])


@pytest.mark.gpu
@pytest.mark.parametrize("place", [0, 2])
def test_a_gpu_rank_works_beside_cpu_ranks(rig, split, gpu_engine, place):
    engines = ["cpu"] * 3
    engines[place] = gpu_engine
    rig.config.update(MODAL | FED_BACK | {"ranks.engines": engines, "mirrors.dm.limits.step": 0.8})
    rig.start()
    reference = Instrument(rig.config)
    follow(rig, reference, 30)
    rig.change({"reconstructor.matrix": 0.5 * MODAL["reconstructor.matrix"]})
    follow(rig, reference, 30)
    assert [rank["engine"] for rank in rig.control.status()["ranks"]] == engines


def test_two_runs_give_the_same_bits(rig):
    use_ranks(rig, 3, "sensors")
    runs = []
    for _ in range(2):
        rig.restart() if runs else rig.start()
        for camera in list(rig.cameras.values())[:-1] if runs else []:
            camera.wait_subscribed()
        rig.control.await_status(state="closed", settled=True)
        for camera in rig.cameras.values():
            camera.counter = 0
        runs.append([step(rig)[0].values.tobytes() for _ in range(50)])
        rig.stop()
    assert runs[0] == runs[1]
    assert len(set(runs[0])) == 50


def test_a_change_takes_effect_on_one_frame_on_every_rank(rig, split):
    """The mirror answers to the present frame alone, so a part of another generation would show."""
    rig.config.update({"controller.leak": 1, "mirrors.dm.limits.step": 1.6})
    rig.start()
    matrix, settings = rig.config["reconstructor.matrix"], {0: dict(rig.config)}
    answers = []
    for generation in range(1, 13):
        change = {
            "reconstructor.matrix": matrix * (-1) ** generation,
            "sensors.c.reference": 0.1 * generation,
        }
        settings[generation] = settings[0] | change
        rig.control.send("set", change)
        while not answers or answers[-1][0].header.generation < generation:
            answers.append(step(rig))
        assert rig.control.receive()["ok"]
    for command, pixels in answers:
        rig.config.update(settings[command.header.generation])
        assert_close(command.values, Instrument(rig.config).step(*pixels))
    assert rig.control.status()["frames"]["skipped"] == 0


def test_a_change_that_rank_0_refuses_late_reaches_no_rank(rig, split):
    rig.start()
    reference = Instrument(rig.config)
    follow(rig, reference, 3)
    change = {"reconstructor.matrix": -rig.config["reconstructor.matrix"], "mirrors.dm.limits.min": 0.7}
    change |= {"mirrors.dm.offset": 0.75}
    assert "exclude the present command" in rig.control.refusal("set", change)["message"]
    follow(rig, reference, 3)


def test_a_change_of_shape_builds_every_engine_anew(rig, split):
    rig.start()
    step(rig)
    rig.control.do("flatten")
    rig.change(MODAL)
    rig.control.do("close")
    follow(rig, Instrument(rig.config), 5)


def test_a_set_that_lacks_a_frame_is_skipped_and_its_rank_is_named(rig):
    use_ranks(rig, 3, "sensors")
    rig.config["telemetry.interval_s"] = 0.2
    rig.start()
    reference = Instrument(rig.config)
    follow(rig, reference, 2)

    def lose_one(find):
        before = rig.control.status()["frames"]["skipped"]
        send_set(rig, rig.camera.counter + 1, without="c")
        rig.cameras["wfs"].send_parts(b"marker")
        eventually(lambda: rig.control.status()["frames"]["rejected"] > before, "rank 0 to have its frame")
        follow(rig, reference, 1)
        assert rig.control.status()["frames"]["skipped"] == before + 1
        return find()

    status = eventually(
        lambda: lose_one(lambda: (s := rig.control.status())["late_rank"] == 2 and s), "a late rank"
    )
    assert status["ranks"][2]["late"] > 0
    assert rig.telemetry.event(kind="rank_late", source="rank 2")["message"].startswith("rank 2 on ")
    eventually(lambda: rig.control.status()["sensors"]["c"]["frames"]["lost"], "its count of lost frames")
    eventually(
        lambda: lose_one(lambda: "is late" in succeeds("ctl", rig.config.write(), "status")), "the notice"
    )
    with Dashboard(rig.config.endpoint("telemetry")) as dashboard:
        for sample in (
            rb'aortc_rank_late{.*rank="2".*} 1\n',
            rb'aortc_rank_latency_seconds{.*rank="1".*"p99"} ',
        ):
            eventually(
                lambda sample=sample: lose_one(lambda: re.search(sample, dashboard.get("/metrics"))),
                "the metric",
            )


def test_a_camera_on_another_rank_reports_its_trouble_and_may_restart(rig):
    use_ranks(rig, 2, "sensors")
    rig.start()
    rig.cameras["c"].send(random_frames(1)[0][:5])
    assert "c: frame rejected" in rig.telemetry.event(kind="rejected", source="c")["message"]
    assert rig.control.status()["sensors"]["c"]["rejected"]["wrong_format"] == 1

    def pairs_again():
        number = rig.camera.counter + 1
        for name, camera in rig.cameras.items():
            camera.send(FRAMES[0], frame=number + 1000 * (name == "c"), time_ns=number * 5_000_000)
        return rig.mirror.socket.poll(30)

    eventually(pairs_again, "the counters to be paired")
    rig.telemetry.event(kind="counters_paired", source="c")


def test_an_async_sensor_stays_on_rank_0(rig):
    use_ranks(rig, 2, "sensors")
    rig.config.update({"sensors.b.sync": "async", "sensors.b.reuse": True})
    rig.start()
    rig.cameras["b"].send(FRAMES[3])
    rig.cameras["b"].send_parts(b"marker")
    eventually(lambda: rig.control.status()["sensors"]["b"]["frames"]["rejected"], "the marker")
    reference = Instrument(rig.config)
    for number in range(1, 4):
        first, _, last = send_set(rig, number, without="b")
        assert_close(rig.mirror.answer_to(number).values, reference.step(first, FRAMES[3], last))
    assert (
        "takes a restart"
        in rig.control.refusal(
            "set", {"sensors.c.sync": "async", "sensors.b.sync": "frame", "sensors.b.reuse": None}
        )["message"]
    )


def test_a_dark_is_calibrated_from_the_pixels_of_another_rank(rig):
    use_ranks(rig, 3, "sensors")
    rig.config["start"] = "open"
    rig.start()
    with launched(
        "calibrate",
        "dark",
        rig.config.write(),
        "--sensor",
        "c",
        "--frames",
        "5",
        "--apply",
        cwd=rig.config.folder,
    ) as process:
        while process.poll() is None:
            number = rig.camera.counter + 1
            for at, name in enumerate(rig.config.names("sensors")):
                rig.cameras[name].send(FRAMES[at], frame=number)
            rig.mirror.answer_to(number)
        assert process.returncode == 0, process.communicate()
    np.testing.assert_array_equal(rig.control.get("sensors.c.dark"), FRAMES[2])


def test_no_rank_holds_more_than_its_block(rig):
    use_ranks(rig, 3, "sensors")
    slopes, actuators = 4000, 5000
    matrix_mb = 3 * slopes * actuators * 4 / 1e6
    for name in rig.config.names("sensors"):
        rig.config.remove(f"sensors.{name}.subapertures")
        frame = {"frame.width": slopes, "frame.height": 1, "frame.dtype": "float32"}
        rig.config.update(
            {f"sensors.{name}.{key}": value for key, value in (frame | {"type": "vector"}).items()}
        )
    rig.config.update({"mirrors.dm.actuators": actuators, "mirrors.dm.offset": 0, "recorder.memory_mb": 16})
    matrix = np.lib.format.open_memmap(
        rig.config.folder / "matrix.npy", "w+", np.float32, (actuators, 3 * slopes)
    )
    matrix[:] = np.repeat(np.float32([1e-6, 2e-6, 4e-6]), slopes)
    rig.config["reconstructor.matrix"] = "matrix.npy"
    rig.start()
    for camera in rig.cameras.values():
        camera.send(np.ones((1, slopes), np.float32))
    np.testing.assert_allclose(rig.mirror.answer_to(1).values, -0.3 * 7e-6 * slopes, rtol=1e-4)
    assert max(rig.daemon.peak_memory_mb(rank) for rank in range(3)) < matrix_mb
