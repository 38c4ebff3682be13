"""`aortc check`, and how bad input is refused on the command line."""

import re
import subprocess

import numpy as np
import pytest

from support.config import ACTUATORS, HEIGHT, SLOPES, WIDTH
from support.program import NO_GPU, PROGRAM, aortc, refusal, succeeds


def place_of(text, file):
    """FILE:LINE of the first line that holds the text."""
    lines = [number for number, line in enumerate(file.read_text().splitlines(), 1) if text in line]
    return f"{file.name}:{lines[0]}"


def line_of(key, file):
    """Where the parts of a dotted key have been met, one after another."""
    text, at = file.read_text(), 0
    for part in key.split("."):
        at = re.compile(rf"\b{part}:|name: {part}$", re.MULTILINE).search(text, at).end()
    return text.count("\n", 0, at) + 1


def with_nan(shape):
    array = np.ones(shape)
    array.flat[7] = np.nan
    return array


def test_check_prints_the_pipeline_and_touches_nothing(config):
    file = config.write()
    before = set(config.folder.iterdir())
    summary = succeeds("check", file)
    for fact in [
        "200 Hz, deadline 5000 us",
        f"{WIDTH} x {HEIGHT} uint16",
        f"{ACTUATORS} actuators x {SLOPES} slopes",
        "gain 0.3, leak 0.05",
        f"sub connects to ipc://{config.folder}/wfs.sock",
        f"pub binds ipc://{config.folder}/dm.sock",
    ]:
        assert fact in summary
    assert set(config.folder.iterdir()) == before


BAD_VALUES = {
    "misspelt key": ("controller.gian", 0.3, "did you mean 'controller.gain'"),
    "number with a tail": ("controller.gain", "0.5x", "0.5x"),
    "not a number": ("controller.gain", float("nan"), "nan"),
    "negative threshold": ("sensors.wfs.centroid.threshold", -1, "-1"),
    "unknown launch": ("gpu.launch", "loop", "while"),
    "frame too wide": ("sensors.wfs.frame.width", 4097, "4096"),
    "missing file": ("sensors.wfs.dark", "absent.fits", "absent.fits"),
    "transposed matrix": ("reconstructor.matrix", np.ones((SLOPES, ACTUATORS)), "transposed"),
    "wrong-shape dark": ("sensors.wfs.dark", np.ones((3, 4)), f"shape ({HEIGHT}, {WIDTH})"),
    "NaN in a flat": ("sensors.wfs.flat", with_nan((HEIGHT, WIDTH)), "nan"),
    "NaN in a matrix": ("reconstructor.matrix", with_nan((ACTUATORS, SLOPES)), "nan"),
    "box off the frame": ("sensors.wfs.subapertures", {"grid": [3, 2], "pitch": 8, "size": 5}, "frame"),
    "offset beyond the limits": ("mirrors.dm.offset", 0.9, "0.9"),
    "park beyond the limits": ("mirrors.dm.park", -0.9, "-0.9"),
    "name with a space": ("name", "my bench", "my bench"),
    "name with brackets": ("name", "bench[1]", "bench[1]"),
    "over-long ipc path": ("telemetry.zmq", "ipc://" + "x" * 108, "at most 107"),
    "endpoint used twice": ("telemetry.zmq", "ipc://dm.sock", "mirrors.dm.sink.zmq"),
    "tcp without a port": ("telemetry.zmq", "tcp://127.0.0.1", "port"),
    "core that does not exist": ("realtime.cores", [1023], "1023"),
    "no state folder": ("state_dir", "absent", "absent"),
}


@pytest.mark.parametrize("command", ["check", "run"])
@pytest.mark.parametrize("case", BAD_VALUES)
def test_bad_value_is_one_line_with_file_line_and_key(config, command, case):
    key, value, detail = BAD_VALUES[case]
    config[key] = value
    file = config.write()
    line = refusal(command, file)
    assert f"{file.name}:{line_of(key, file)}: {key}" in line
    assert detail.lower() in line.lower()


@pytest.mark.parametrize(
    ("old", "new", "culprit", "detail"),
    [
        ("rate_hz: 200\n", "rate_hz: 200\nrate_hz: 500\n", "rate_hz: 500", "rate_hz"),
        ("  gain: 0.3\n", "  gain:\n", "gain:", "controller.gain"),
        ("  leak: 0.05\n", "  <<: 0.05\n", "<<", "merge"),
        ("name: rig\n", 'name: "rig\n', '"rig', "quote"),
        ("- name: wfs\n", "- name: wfs [1]\n", "wfs [1]", "wfs [1]"),
    ],
    ids=["repeated key", "empty value", "merge key", "unclosed quote", "sensor name with brackets"],
)
def test_bad_yaml_is_one_line_with_file_and_line(config, old, new, culprit, detail):
    file = config.write()
    file.write_text(file.read_text().replace(old, new))
    line = refusal("check", file)
    assert f"{place_of(culprit, file)}:" in line
    assert detail in line


@pytest.mark.parametrize("damage", [lambda fits: fits[:3000], lambda _: b"text\n"], ids=["truncated", "text"])
def test_damaged_fits_is_named(config, damage):
    config["sensors.wfs.dark"] = np.ones((HEIGHT, WIDTH))
    file, dark = config.write(), config.folder / "sensors.wfs.dark.fits"
    dark.write_bytes(damage(dark.read_bytes()))
    line = refusal("check", file)
    assert f"{place_of('dark:', file)}: sensors.wfs.dark" in line
    assert dark.name in line


def test_configuration_that_cannot_be_read_is_named(config):
    assert "absent.yaml" in refusal("check", config.folder / "absent.yaml")
    assert str(config.folder) in refusal("check", config.folder)
    file = config.write()
    file.write_text(file.read_text() + "# padding\n" * 120_000)
    assert "1 MB" in refusal("check", file)


def test_file_from_windows_with_an_awkward_name_reads_the_same(config):
    clean, awkward = config.write(), config.folder / "my loop [2] (copy).yaml"
    awkward.write_text(clean.read_text(), "utf-8-sig", newline="\r\n")
    assert succeeds("check", awkward) == succeeds("check", clean)


@pytest.mark.parametrize("arguments", [[], ["fly"], ["check"], ["check", "loop.yaml", "--fast"]], ids=str)
def test_bad_usage_points_to_the_help(arguments):
    assert "--help" in refusal(*arguments)


def test_bad_override_names_its_key(config):
    assert "controller.leak" in refusal("check", config.write(), "--set", "controller.leak=2")
    assert "engine" in refusal("check", config.write(), "--engine", "abacus")


def test_control_across_the_network_needs_keys(config):
    config["control.zmq"] = "tcp://*:5555"
    assert "control.curve" in refusal("check", config.write())


@pytest.mark.parametrize("command", ["check", "run"])
def test_named_engine_that_cannot_run_is_an_error(config, command):
    config["engine"] = "graph"
    file = config.write()
    line = refusal(command, file, status=1, env=NO_GPU)
    assert f"{place_of('engine:', file)}: engine: found graph, which cannot run here" in line


def test_auto_says_what_it_chose_and_why(rig):
    rig.config["engine"] = "auto"
    choice = re.compile(r"engine +cpu .*chosen by auto: .*(CUDA|NVIDIA|GPU)")
    assert choice.search(succeeds("check", rig.config.write(), env=NO_GPU))
    rig.start_daemon(NO_GPU).wait_log("ready")
    assert choice.search(rig.daemon.stderr)
    assert rig.add_telemetry().status()["engine"] == "cpu"


@pytest.mark.usefixtures("engine")
def test_auto_takes_the_gpu_exactly_where_it_can_run(config):
    can_run = aortc("check", config.write(), "--engine", "graph").returncode == 0
    summary = succeeds("check", config.write(), "--engine", "auto")
    assert bool(re.search(r"^engine +cpu ", summary, re.MULTILINE)) != can_run


def test_program_needs_no_cuda_library_to_start():
    dynamic = subprocess.run(["readelf", "--dynamic", PROGRAM], capture_output=True, text=True, check=True)
    needed = re.findall(r"\(NEEDED\).*\[(.+)\]", dynamic.stdout)
    assert any(name.startswith("libzmq") for name in needed)
    assert [name for name in needed if re.match(r"lib(cuda|cublas|nv)", name)] == []
