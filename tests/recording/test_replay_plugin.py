"""`aortc replay` of a loop under a plug-in."""

import hashlib
import shutil
from pathlib import Path

import pytest
from astropy.io import fits

from aortc import open_recording
from support.control import controlled_rig
from support.night import step
from support.plugins import INTEGRATOR, MISCHIEF, PROBING, WILD, basis_keys, use_plugin
from support.program import aortc, refusal, succeeds
from support.recordings import Recorded, recorder

rig = pytest.fixture(controlled_rig, name="rig")

EXACT = "it matches bit for bit"


def hash_of(file):
    return hashlib.sha256(file.read_bytes()).hexdigest()


def record(rig, *changes):
    """It begins in the middle of the run, so that the replay needs the recorded state."""
    rig.config["mirrors.dm.limits.step"] = 1
    rig.start()
    step(rig, 10)
    with recorder(rig) as night:
        night.begin(lambda: step(rig))
        for values in {"controller.parameters.gain": 0.1}, *changes:
            rig.control.do("open")
            rig.change(values)
            rig.control.do("close")
            step(rig, 5)
        rig.control.do("flatten")
        rig.control.do("close")
        step(rig, 5)
        night.stop()
    rig.daemon.stop()  # it would share the GPU
    return night


@pytest.mark.parametrize("library", [INTEGRATOR, PROBING], ids=["example", "with-state"])
def test_it_replays_bit_for_bit(rig, engine, library):
    use_plugin(rig.config, library)
    mischief = [{MISCHIEF: WILD}, {MISCHIEF: 0}] if library == PROBING else []
    night = record(rig, basis_keys(), basis_keys(seed=2), *mischief)
    assert EXACT in succeeds("replay", night.folder, "--plugin", library)
    assert open_recording(night.folder).parameters(0)["controller.library_sha256"] == hash_of(library)
    if library == PROBING:
        with fits.open(night.folder / "000001" / "state.fits", mode="update") as state:
            state["controller.plugin_state"].data[0] = 0
        assert "first mismatch: commands" in aortc("replay", night.folder, "--plugin", library).stderr


def test_only_the_command_line_names_the_library_and_its_hash_must_match(rig):
    library = shutil.copy(PROBING, rig.config.folder / "law.so")
    use_plugin(rig.config, library)
    rig.config["controller.parameters.spare_bytes"] = 2**22 - 20
    night = record(rig)
    sign = rig.config.folder / "sign"
    env = {"PLUGIN_SIGN": str(sign)}
    error = refusal("replay", night.folder, env=env)
    assert f"--plugin: missing, expected the library that was recorded as {library}" in error
    assert hash_of(PROBING) in error
    assert "would ignore" in refusal(
        "replay", night.folder, "--set", f"controller.library={library}", env=env
    )
    succeeds("export", night.folder, "--aot", rig.config.folder / "aot.fits", env=env)
    succeeds(
        "tune", night.folder, "--out", rig.config.folder / "tuning.json", "--seconds", "1", "--force", env=env
    )

    library.write_bytes(PROBING.read_bytes() + b"rebuilt")
    error = refusal("replay", night.folder, "--plugin", library, env=env)
    assert (
        f"another library in {library}, with SHA-256 {hash_of(library)}, expected {hash_of(PROBING)}" in error
    )
    assert not sign.exists()

    accept = f"controller.library_sha256={hash_of(library)}"
    assert "it matches" in succeeds("replay", night.folder, "--plugin", library, "--set", accept, env=env)
    assert sign.exists()


def test_a_dump_holds_the_largest_state(rig):
    use_plugin(rig.config)
    rig.config["controller.parameters.spare_bytes"] = 2**22 - 20
    rig.config["recorder.dir"] = rig.config.folder
    rig.start()
    for gain in range(6):  # each change adds a snapshot
        step(rig, 5)
        rig.change({"controller.parameters.gain": gain / 20})
    step(rig, 5)
    dump = Recorded(rig.control.do("dump")["result"]["dir"])
    assert dump.frames == 35
    assert EXACT in succeeds("replay", dump.folder, "--plugin", PROBING)


def test_a_recording_of_a_built_in_law_takes_no_plugin():
    error = refusal("replay", Path(__file__).parent / "format-1", "--plugin", PROBING)
    assert "expected it only for a recording of a plug-in" in error
