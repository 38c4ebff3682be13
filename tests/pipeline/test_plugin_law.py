"""A plug-in's arithmetic, through `aortc process`, and what `check` and the other tools make of one."""

import hashlib
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits

from support.config import ACTUATORS, SLOPES, random_frames
from support.laws import Instrument, processed
from support.plugins import (
    INTEGRATOR,
    PROBING,
    ProbingInstrument,
    basis_keys,
    use_plugin,
)
from support.program import REPOSITORY, aortc, refusal, succeeds
from support.reference import assert_close

FRAMES = random_frames(60)
PSEUDO_OPEN_LOOP = {
    "controller.pseudo_open_loop.interaction": np.random.default_rng(3).normal(0, 0.3, (SLOPES, ACTUATORS)),
    "controller.pseudo_open_loop.delay_frames": 1.5,
}
TIGHT = {"mirrors.dm.limits.step": 0.004, "mirrors.dm.limits.max": 0.26}


@pytest.mark.parametrize(
    "keys",
    [
        {"controller.gain": [0.1, 0.2, 0.3, 0.4, 0.5], "controller.limit": 0.03},
        basis_keys() | {"controller.leak": [0, 0.1, 0.5], "controller.limit": [0.01, 1, 1]},
    ],
    ids=["zonal", "modal"],
)
def test_the_example_matches_the_built_in_integrator(config, engine, keys):
    config.update(keys | TIGHT)
    reference = Instrument(config)
    expected = [reference.step(frame) for frame in FRAMES]
    assert reference.clamped > 10
    built_in = processed(config, FRAMES)
    (config.folder / "commands.fits").unlink()
    use_plugin(config, INTEGRATOR)
    commands = processed(config, FRAMES)
    assert_close(commands, expected)
    assert_close(commands, built_in, 1e-6)


@pytest.mark.parametrize("kind", ["zonal", "modal", "pseudo-open-loop", "two-mirrors"])
def test_a_plugin_gets_every_input_and_keeps_its_state(config, engine, kind):
    config.update(TIGHT | {"controller.limit": 0.15})
    config.update({"modal": basis_keys(), "pseudo-open-loop": PSEUDO_OPEN_LOOP}.get(kind, {}))
    if kind == "two-mirrors":
        config.add("mirrors.woofer", like="mirrors.dm", actuators=4, offset=0)
        config.update(basis_keys(actuators=ACTUATORS + 4) | {"controller.fixed_time": False})
    use_plugin(config)
    reference = ProbingInstrument(config, first_counter=0)
    assert_close(processed(config, FRAMES), [reference.step(frame) for frame in FRAMES])
    assert reference.clamped > 10


def test_a_library_that_changes_the_rounding_changes_no_other_result(config):
    config["sensors.wfs.flat"] = np.random.default_rng(2).uniform(0.5, 1.5, FRAMES[0].shape)
    processed(config, FRAMES)
    arguments = ["process", config.folder / "loop.yaml", config.folder / "frames0.fits", "--slopes"]
    succeeds(*arguments, config.folder / "plain.fits")
    use_plugin(config)
    config.write()
    succeeds(*arguments, config.folder / "beside.fits")
    assert np.array_equal(*(fits.getdata(config.folder / f"{name}.fits") for name in ("plain", "beside")))


def test_check_names_the_library_and_its_hash(config):
    use_plugin(config, INTEGRATOR)
    config["controller.library_sha256"] = digest = hashlib.sha256(INTEGRATOR.read_bytes()).hexdigest()
    printed = succeeds("check", config.write())
    assert str(INTEGRATOR) in printed and digest in printed


def test_another_hash_is_refused_before_any_code_runs(config):
    use_plugin(config)
    sign = config.folder / "sign"
    config["controller.library_sha256"] = "ab" * 32
    error = refusal("check", config.write(), env={"PLUGIN_SIGN": str(sign)})
    assert f"SHA-256 {hashlib.sha256(PROBING.read_bytes()).hexdigest()}, expected {'ab' * 32}" in error
    assert not sign.exists()
    del config["controller.library_sha256"]
    succeeds("check", config.write(), env={"PLUGIN_SIGN": str(sign)})
    assert sign.exists()


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"controller.library": "absent.so"}, "absent.so"),
        ({"controller.library": "loop.yaml"}, "controller.library: cannot load it: "),
        ({"controller.library": None}, "controller.library: missing"),
        ({"controller.library": None, "reconstructor.matrix": None}, "controller.library: missing"),
        ({"controller.type": "iir"}, "controller.library: found it, expected it only with"),
        ({"controller.gain": 0.3}, "controller.gain: found it, expected it only with a built-in law"),
        ({"controller.leak": 0.3}, "controller.leak: found it, expected it only with"),
        ({"controller.parameters.spare_bytes": 2**22}, "a state of 4194324 bytes, expected at most 4194304"),
        (
            {"controller.parameters.echo": [[1, 2, 3], [4, 5, 6.5]]},
            r"the plug-in refused them: 2 axes from 2, 6 values to 6.5, 5 actuators, 200 Hz\n",
        ),
    ],
)
def test_check_refuses(config, keys, problem):
    use_plugin(config)
    config.update(keys)
    config.remove(*(key for key, value in keys.items() if value is None))
    assert problem in refusal("check", config.write())


@pytest.mark.parametrize(
    ("flag", "problem"),
    [
        ("-DVERSION=2", "found version 2 of aortc_plugin.h, expected 1"),
        ("-Daortc_law=other", "found no symbol aortc_law"),
        ("-Dpause=not_in_any_library", "undefined symbol: not_in_any_library"),
    ],
)
def test_a_library_that_is_no_plugin_of_this_version_is_refused(config, flag, problem):
    library, source = config.folder / "other.so", Path(__file__).parents[1] / "support/probing_plugin.c"
    include = f"-I{REPOSITORY}/pipeline/control"
    subprocess.run(["cc", "-shared", "-fPIC", flag, include, "-o", library, source, "-lm"], check=True)
    use_plugin(config, library)
    assert problem in refusal("check", config.write())


def test_the_simulator_does_not_load_it(config):
    use_plugin(config)
    config["controller.library"] = "absent.so"
    assert "no daemon took a frame" in aortc("sim", config.write(), "--seconds", "0.01").stderr


def test_qualify_times_it(config):
    use_plugin(config)
    sign, page = config.folder / "sign", config.folder / "page.html"
    flags = ["--out", page, "--seconds", "0.1", "--against", "none", "--force"]
    result = aortc("qualify", config.write(), *flags, env={"PLUGIN_SIGN": str(sign)})
    assert page.exists() and sign.exists(), result.stderr


def test_bench_verifies_the_example(config, engine):
    laws = ["integrator", "plugin", "modal_plugin"]
    case = f"--shape small --frames 20 --rate 1000 --law {','.join(laws)} --engine {engine} --json".split()
    launch = f"gpu.launch={config.get('gpu.launch', 'while')}"
    rows = json.loads(succeeds("bench", *case, "--set", launch, "--set", f"controller.library={INTEGRATOR}"))
    assert [(row["law"], row["wrong"]) for row in rows] == [(law, 0) for law in laws]
    assert all(row["verified"] > 0 for row in rows)
    assert "--set controller.library, expected both" in refusal("bench", *case)
