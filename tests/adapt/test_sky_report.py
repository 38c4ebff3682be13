"""The report on the sky, through the real processes. tests/sky has its arithmetic."""

import csv
import json
from contextlib import closing

import numpy as np
import pytest
import zmq

from support.examples import Example
from support.peers import Peer
from support.program import Daemon, is_sanitized, launched, succeeds


def test_the_report_has_the_plants_own_figures(bench):
    bench.turbulence[:, 0] = 0
    bench.turbulence[:, 1] += 100 * np.sin(2 * np.pi * 0.061 * np.arange(len(bench.turbulence)))
    bench.config.update({"mirrors.dm.limits.min": -4000, "mirrors.dm.limits.max": 12_000})
    bench.begin()
    bench.adapt()
    report = bench.await_reports(4)
    line = report["lines"][0]
    assert (line["hz"], line["mode"], line["open_rms"]) == pytest.approx((61, 1, 100 / 2**0.5), rel=0.1)
    assert report["residual_rms"] == pytest.approx(np.linalg.norm(bench.play(2000)) / 2000**0.5, rel=0.2)
    # The middle of the range is at 4,000, and it reaches 8,000 to either side.
    assert 0.5 < report["stroke_used"]["dm"] < 0.5 + abs(bench.turbulence @ bench.basis.T).max() / 8000 + 0.01
    assert report["adapt"]["improvement"] > 3
    assert report["r0_m"] is None


def test_an_actuator_that_stops_responding_brings_one_warning(config, bench):
    bench.basis = np.eye(12)
    bench.response = bench.basis.copy()
    config.update({"reconstructor.modes_to_commands": bench.basis, "mirrors.dm.actuators": 12})
    bench.begin()
    bench.adapt()
    assert bench.await_reports(3)["silent_actuators"] == []
    bench.response[7] = 0
    bench.play_until(lambda: "silent_actuator" in bench.causes(), "the warning")
    report = bench.await_reports(2)
    assert report["silent_actuators"] == [{"mirror": "dm", "actuator": 7}]
    np.testing.assert_allclose(np.delete(report["optical_gains"], 7), 1, atol=0.2)
    [warning] = [event for event in bench.events if event["cause"] == "silent_actuator"]
    assert (warning["severity"], "actuator 7 of dm" in warning["message"]) == ("warning", True)


def test_the_flux_is_that_of_a_whole_frame(folder):
    example = Example("modal", folder)
    example.tree["sensors"][0]["centroid"]["threshold"] = 0
    example.tree["state_dir"] = str(folder)
    example.calibrate()
    with (
        closing(Daemon(example.file, folder / "run")) as daemon,
        closing(Peer(zmq.SUB, f"ipc://{folder}/modal-telemetry.sock", bind=False)) as watcher,
        launched("adapt", example.file, cwd=folder),
        launched("sim", example.file, "--photons", "300", "--read-noise", "0", cwd=folder),
    ):
        daemon.wait_ready()
        report = next(json.loads(body) for topic, body in watcher.incoming("a report") if topic == b"sky")
    assert report["flux"]["wfs"] == pytest.approx(300 * 64, rel=0.05)


@pytest.mark.parametrize("pupil", ["round", "square", "two sensors"])
def test_r0_and_the_strehl_ratio_are_the_simulators(folder, pupil):
    if is_sanitized():
        pytest.skip("it takes too many frames under a sanitizer")
    example = Example("modal", folder)
    tree, sensor = example.tree, example.tree["sensors"][0]
    if pupil != "square":
        sensor["frame"] |= {"width": 60, "height": 60}
        disc = np.hypot(*np.mgrid[-4.5:5, -4.5:5]) <= 5
        sensor["subapertures"] |= {"grid": [10, 10], "valid": disc.astype(int).tolist()}
    if pupil == "two sensors":
        tree["sensors"].append(sensor | {"name": "second", "source": {"zmq": "ipc://second.sock"}})
    tree["mirrors"][0]["limits"] = {"min": -15, "max": 15, "step": 2}
    tree |= {"controller": {"gain": 0.4, "leak": 0.01}, "state_dir": str(folder)}
    tree["telescope"] = {"diameter_m": 8, "command_unit_m": 1e-6}
    tree["safety"]["frame_timeout_s"] = 600
    succeeds("sim", example.write(), "--calibrate")
    sky = "--seeing", "0.5", "--wind", "20", "--photons", "3000", "--trace", "trace.csv"
    with (
        closing(Daemon(example.file, folder / "run")) as daemon,
        closing(Peer(zmq.SUB, f"ipc://{folder}/modal-telemetry.sock", bind=False)) as watcher,
        launched("adapt", example.file, cwd=folder),
        launched("sim", example.file, *sky, cwd=folder),
    ):
        daemon.wait_ready()
        for _ in range(3):
            report = next(json.loads(body) for topic, body in watcher.incoming("a report") if topic == b"sky")
        rows = list(csv.DictReader((folder / "trace.csv").read_text().split("\n")[:-1]))
    assert report["r0_m"] == pytest.approx(0.1007 / 0.5, rel=0.12)
    assert report["strehl"] == pytest.approx(np.mean([float(row["strehl"]) for row in rows[-8:]]), abs=0.07)
