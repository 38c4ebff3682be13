"""The daemon takes a GenICam camera, sets it up, and takes it again."""

import re
from contextlib import closing

import numpy as np
import pytest
import yaml

from support.gige_camera import HEIGHT, WIDTH, GigeCamera, gige_rig, random_pixels
from support.gvsp import PIXEL_CODES
from support.program import eventually, refusal, succeeds

rig = pytest.fixture(gige_rig, name="rig")
FEATURES = "sensors.wfs.source.features"


def test_an_address_is_enough_and_the_exit_lets_the_camera_go(rig):
    rig.begin()
    assert [rig.gige[name] for name in ("Width", "Height", "PixelFormat")] == [
        WIDTH,
        HEIGHT,
        PIXEL_CODES["Mono16"],
    ]
    rig.daemon.wait_log(f"the camera {rig.gige.address} sends 21 x 13 Mono16 in packets of 136 bytes")
    rig.assert_arrives(random_pixels())
    rig.daemon.stop()
    assert [rig.gige[name] for name in ("acquiring", "port", "privilege")] == [0, 0, 0]


def test_a_camera_that_was_left_running_keeps_a_format_that_fits(rig):
    rig.gige["acquiring"], rig.gige["PixelFormat"] = 1, PIXEL_CODES["Mono12p"]
    rig.launch()
    rig.daemon.wait_log("sends 21 x 13 Mono12p")
    rig.assert_arrives(random_pixels(12))


def test_features_are_set_though_one_unlocks_another_that_sorts_before_it(rig):
    rig.gige["ExposureAuto"] = 1
    rig.set_features(AbsoluteExposure=500, ExposureAuto="Off", ReverseX=True, TriggerMode="On", Width=WIDTH)
    rig.set_features(BlackLevel=200)
    file = rig.config.write()
    file.write_text(file.read_text().replace("'On'", "On"))  # as users write it
    rig.config.write = lambda: file
    rig.begin()
    names = ("AbsoluteExposure", "ExposureAuto", "ReverseX", "TriggerMode")
    assert [rig.gige[name] for name in names] == [500, 0, 1, 1]
    rig.daemon.wait_log("sends 21 x 13")
    assert "refused" not in rig.daemon.stderr


def test_a_feature_changes_live_and_goes_back_when_it_is_dropped(rig):
    rig.gige["Gain"] = 3
    rig.begin()
    rig.control.do("set", {f"{FEATURES}.Gain": 12})
    assert (rig.gige["Gain"], rig.control.get(f"{FEATURES}.Gain")) == (12, 12)
    rig.assert_arrives(random_pixels())
    rig.gige.block = 0  # as the stream starts anew
    succeeds("ctl", rig.config.folder / "loop.yaml", "set", f"{FEATURES}.PixelFormat=Mono12Packed")
    assert rig.gige["PixelFormat"] == PIXEL_CODES["Mono12Packed"]
    rig.assert_arrives(random_pixels(12))
    rig.control.do("set", {f"{FEATURES}.Gain": None})
    assert rig.gige["Gain"] == 3


def test_a_change_that_the_camera_refuses_changes_nothing(rig):
    rig.begin()
    causes = {
        ("ReverseX", True): "protect",
        ("ReverseX", "yes"): "expected true or false",
        ("Gain", 25): "greater than",
        ("Gain", 1.5): "expected a whole number",
        ("TriggerMode", "Maybe"): "expected one of Off, On",
        ("OffsetX", 7): "it made that '4'",
        ("OffsetY", 7): "found it locked",
        ("Gamma", 1): "no such feature",
        ("AcquisitionStop", 1): "found a command",
    }
    for (name, value), cause in causes.items():
        error = rig.control.refusal("set", {f"{FEATURES}.AbsoluteExposure": 20, f"{FEATURES}.{name}": value})
        assert error["key"] == f"{FEATURES}.{name}" and cause in error["message"], error
        assert [rig.gige[name] for name in ("AbsoluteExposure", "Gain", "OffsetX", "acquiring")] == [
            1000,
            0,
            0,
            1,
        ]
    rig.assert_arrives(random_pixels())


def test_a_change_that_the_loop_refuses_is_taken_back_from_the_camera(rig):
    rig.begin()
    rig.assert_arrives(random_pixels())
    rig.control.refusal("set", {f"{FEATURES}.Gain": 12, "mirrors.dm.limits.max": 1})
    eventually(lambda: rig.gige["Gain"] == 0, "the old gain")


def test_a_new_size_of_frame_reaches_the_camera_only_once_the_loop_has_it(rig):
    rig.begin()
    narrow = {
        "sensors.wfs.frame.width": 20,
        "reconstructor.matrix": np.zeros((WIDTH * HEIGHT, 20 * HEIGHT), "f4"),
    }
    rig.control.refusal("set", narrow)
    assert rig.gige["Width"] == WIDTH
    rig.control.do("open")
    rig.control.do("set", narrow)
    rig.daemon.wait_log("sends 20 x 13")
    rig.gige.send(rig.gige.packets(random_pixels(width=20)))
    rig.mirror.answer_to(1)


def test_a_recording_keeps_the_features(rig):
    rig.set_features(Gain=7, TriggerMode="On")
    rig.config["recorder.dir"] = str(rig.config.folder / "dumps")
    rig.begin()
    rig.assert_arrives(random_pixels())
    rig.mirror.close()
    rig.telemetry.event(kind="dump")
    (kept,) = rig.config.folder.glob("dumps/*/parameters/*.yaml")
    features = yaml.safe_load(kept.read_text())["sensors"][0]["source"]["features"]
    assert features == {"Gain": 7, "TriggerMode": "On"}


def test_a_refused_feature_keeps_the_camera_stopped_until_it_is_mended(rig):
    rig.set_features(Gain=99)
    rig.launch()
    rig.daemon.wait_log("is not started, since it refused Gain")
    assert not rig.gige["acquiring"]
    rig.control.do("set", {f"{FEATURES}.Gain": 9})
    rig.gige.await_start()
    assert rig.gige["Gain"] == 9


def test_a_camera_that_is_absent_unplugged_or_restarted_is_taken_again(rig):
    rig.set_features(Gain=7)
    rig.gige.close()
    rig.launch()
    rig.daemon.wait_log(f"warning: the camera {rig.gige.address} does not answer")
    for seed in range(2):
        with closing(GigeCamera(rig.gige.address)) as rig.gige:
            rig.telemetry.event(kind="camera", cause="started")
            rig.gige.block = 100 * (seed + 1)
            rig.assert_arrives(random_pixels(seed=seed))
            rig.gige.restart()
            rig.telemetry.event(kind="camera", cause="lost")
            rig.telemetry.event(kind="camera", cause="started")
            assert rig.gige["Gain"] == 7
            rig.assert_arrives(random_pixels(seed=10 + seed))
        assert rig.telemetry.event(kind="camera")["cause"] == "lost"


def test_a_change_waits_for_a_camera_that_was_just_unplugged(rig):
    rig.begin()
    rig.gige.close()
    rig.control.do("set", {f"{FEATURES}.Gain": 5, f"{FEATURES}.AbsoluteExposure": 20})
    with closing(GigeCamera(rig.gige.address)) as rig.gige:
        rig.gige.await_start()
        assert (rig.gige["Gain"], rig.gige["AbsoluteExposure"]) == (5, 20)
        rig.daemon.stop()


def test_a_camera_cannot_keep_a_lease_from_ending(rig):
    rig.begin()
    rig.control.do("set", {f"{FEATURES}.AbsoluteExposure": 20, "controller.gain": 0.5, "lease_s": 0.3})
    rig.gige["ExposureAuto"] = 1
    eventually(lambda: rig.control.get("controller.gain") == 1, "the old gain")
    rig.gige["ExposureAuto"] = 0
    eventually(lambda: rig.gige["AbsoluteExposure"] == 1000, "the old exposure")


def test_two_cameras_start_together_and_are_paired_by_time_whatever_their_counters(rig):
    with closing(GigeCamera()) as second:
        rig.config.update(
            {f"sensors.two.{key}": value for key, value in rig.config.section("sensors.wfs").items()}
        )
        rig.config["sensors.two.source.genicam"] = second.address
        rig.config["sensors.two.source.features.Gain"] = 9
        rig.config["reconstructor.matrix"] = -np.hstack([np.eye(WIDTH * HEIGHT) / 2] * 2)
        rig.config["rate_hz"] = 0.1  # so that frames pair however busy the machine is
        rig.begin()
        second.await_start()
        assert (rig.gige["Gain"], second["Gain"]) == (0, 9)
        rig.gige.block = 1
        for seed in range(3):
            pixels = random_pixels(seed=seed)
            second.send(second.packets(pixels))
            rig.assert_arrives(pixels)
        rig.daemon.stop()
    assert "CRITICAL" not in rig.daemon.stderr


def test_a_camera_that_another_program_holds_is_left_alone_until_it_is_free(rig):
    rig.gige.controller, rig.gige["privilege"] = "another program", 2
    rig.launch()
    rig.daemon.wait_log("is held by another program")
    assert rig.gige["Width"] == 640
    rig.gige.controller = None
    rig.gige.await_start()
    rig.assert_arrives(random_pixels())


def test_a_camera_that_is_not_gige_gives_whole_frames(rig):
    """Aravis's own test camera draws a diagonal ramp, which moves on by a pixel with each frame."""
    rig.config.update({"sensors.wfs.source.genicam": "Fake_1", "sensors.wfs.frame.dtype": "uint8"})
    rig.set_features(AcquisitionFrameRate=100, ExposureTimeAbs=10000, GainRaw=0)
    rig.launch()
    rows, columns = np.indices((HEIGHT, WIDTH))
    for _ in range(5):
        command = rig.mirror.until(lambda command: command.values.any(), "a frame")[-1]
        np.testing.assert_array_equal(command.values, ((rows + columns + command.header.frame) % 255).ravel())


def test_cameras_lists_the_features_beside_a_running_daemon(rig):
    rig.set_features(Gain=7)
    rig.begin()
    listing = succeeds("cameras", rig.gige.address)
    assert re.search(r"^Setup\n  Width: 21 +# 1 to 640$", listing, re.M)
    assert re.search(
        r"^  Gain: 7 +# 0 to 24\n  ReverseX: false\n  TriggerMode: Off +# Off, On$", listing, re.M
    )
    rig.assert_arrives(random_pixels())
    rig.daemon.stop()
    rig.gige.close()
    assert "does not answer" in refusal("cameras", rig.gige.address, status=1)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("source.genicam", "10.0.0", "expected a camera's IPv4 address"),
        ("source.genicam", "255.255.255.255", "expected a camera's IPv4 address"),
        ("source.genicam", "tcp://127.0.0.1:5", "expected a camera's IPv4 address"),
        ("source.features.Width", 20, "expected the frame's 21"),
        ("source.features.PixelFormat", "Mono8", "expected Mono16 or Mono14"),
        ("source.features.Gain", [1], "expected a number or a text"),
        ("frame.dtype", "float32", "expected uint8 or uint16"),
        ("source.bind", True, "expected it only with sensors.wfs.source.zmq"),
    ],
)
def test_a_configuration_that_cannot_work_is_refused(rig, key, value, cause):
    rig.config[f"sensors.wfs.{key}"] = value
    error = refusal("check", rig.config.write())
    assert f"sensors.wfs.{key}: " in error and cause in error


def test_features_need_a_genicam_camera(config):
    config[f"{FEATURES}.Gain"] = 1
    assert "expected it only with sensors.wfs.source.genicam" in refusal("check", config.write())


@pytest.mark.parametrize(("most_bytes", "level"), [(212992, "WARN"), (2**23, "ok  ")])
def test_doctor_checks_the_socket_buffer_and_the_mtu(rig, most_bytes, level):
    root = rig.config.folder
    (root / "sys").mkdir()
    (root / "proc/sys/net/core").mkdir(parents=True)
    (root / "proc/sys/net/core/rmem_max").write_text(f"{most_bytes}\n")
    report = succeeds("doctor", rig.config.write(), "--root", root, "--seconds", "0")
    assert re.search(rf"^{level}  socket buffer .* wfs wants 8192 KB", report, re.M)
    assert re.search(r"^ok    MTU ", report, re.M)
