"""`aortc sim` as a GigE Vision camera. Aravis's fake one hears broadcasts, so it runs in a namespace."""

import json
import re
import subprocess
from contextlib import closing
from itertools import islice
from pathlib import Path

import pytest

from support.examples import Example
from support.gige_camera import require_aravis
from support.namespaces import call_isolated
from support.program import Daemon, eventually, launched, refusal, succeeds


@pytest.fixture(autouse=True)
def aravis():
    require_aravis()


def gige_example(folder):
    example = Example("gige", Path(folder))
    example.tree["state_dir"] = folder
    example.tree["safety"] |= {"frame_timeout_s": 600, "hold_s": 600}
    return example


def status_of(file):
    return json.loads(succeeds("ctl", file, "status", "--json"))["result"]


def residuals_nm(output):
    return [float(number) for number in re.findall(r"\((\d+) nm rms\)", output)]


def calibrate_and_close(folder):
    example = gige_example(folder)
    example.tree["start"] = "open"
    example.tree["reconstructor"] = {"matrix": [[0] * 128 for _ in range(97)]}
    with closing(Daemon(file := example.write(), Path(folder))) as daemon:
        daemon.wait_ready()
        daemon.wait_log("does not answer")
        with launched("sim", file, "--seeing", "0", "--photons", "1e4", cwd=Path(folder)) as sim:
            eventually(lambda: status_of(file)["frames"]["processed"], "a frame")
            succeeds(
                "calibrate",
                "interaction",
                file,
                "--out",
                f"{folder}/im.fits",
                "--seconds",
                "0",
                timeout_s=200,
            )
            # A camera that stops within a frame holds up the next change until this timeout.
            succeeds("ctl", file, "set", "safety.frame_timeout_s=1")
            sim.terminate()
            sim.communicate()
        succeeds(
            "calibrate",
            "matrix",
            file,
            "--interaction",
            f"{folder}/im.fits",
            "--out",
            f"{folder}/cm.fits",
            "--apply",
        )
        succeeds("ctl", file, "set", "safety.frame_timeout_s=600")
        daemon.wait_log("will be taken again")
        before = status_of(file)["frames"]
        with launched("sim", file, "--packet-loss", "0.01", cwd=Path(folder)) as sim:
            eventually(lambda: status_of(file)["frames"]["processed"] > before["processed"], "the new camera")
            succeeds("ctl", file, "close")
            # A line comes each second, and the first may have begun open.
            lines = islice((line for line in sim.stdout if " closed " in line), 3)
            closed_nm = min(float(re.search(r"residual +(\d+)", line)[1]) for line in lines)
            status = status_of(file)
            sim.terminate()
            open_nm = residuals_nm(sim.stdout.read())[0]
        print(open_nm, closed_nm, status["frames"])
        assert status["state"] == "closed" and status["frames"]["rejected"] > before["rejected"]
        assert closed_nm < open_nm / 3


def test_the_loop_calibrates_and_closes_and_survives_a_restart_and_lost_packets(folder):
    print(call_isolated(calibrate_and_close, repr(str(folder))))


def compare_with_zmq(folder):
    example = gige_example(folder)
    example.calibrate()
    over_gige = example.close()
    example.tree["sensors"][0]["source"] = {"zmq": "ipc://wfs.sock"}
    assert over_gige == pytest.approx(example.close(), rel=0.05)
    assert over_gige.closed_nm < over_gige.open_nm / 3


def test_the_example_corrects_as_it_does_over_zeromq(folder):
    call_isolated(compare_with_zmq, repr(str(folder)))


def refuse_beside_a_network(folder):
    example = gige_example(folder)
    example.calibrate()
    if subprocess.run(["ip", "link", "add", "near", "up", "type", "veth", "peer", "far"]).returncode == 0:
        print(refusal("sim", example.write()))


def test_sim_refuses_where_its_camera_could_be_found(folder):
    if not (printed := call_isolated(refuse_beside_a_network, repr(str(folder)))):
        pytest.skip("this kernel has no virtual Ethernet")
    assert "found a network, expected none but loopback" in printed
