"""The command stages and offloads through `aortc process`, against the float64 reference."""

import numpy as np
import pytest
from astropy.io import fits

from support.config import ACTUATORS, OFFSET, SLOPES, random_frames
from support.laws import Instrument, processed
from support.program import refusal
from support.reference import assert_close

FRAMES = random_frames(40)


def normal(mean, size, shape):
    return np.random.default_rng(shape).normal(mean, size, shape)


MAP = [[3, 1, 0], [5, 2, 4]]
SEQUENCE = normal(0, 0.02, (7, ACTUATORS))
STAGES = {
    "channels": {"offsets.ncpa": [0.01, 0, 0.02, -0.01, 0], "offsets.user": 0.03},
    "disturbance": {"disturbance.sequence": SEQUENCE, "disturbance.gain": -1.5},
    "disturbance-once": {"disturbance.sequence": SEQUENCE, "disturbance.repeat": False},
    "dead": {"dead": [0, 0, 1, 0, 0]},
    "slaves": {"slaves": [[3, 0, 0.25], [1, 4, 0.5], [3, 2, 0.75]]},
    "piston": {"remove_piston": True},
    "neighbour": {"map": MAP, "limits.neighbour": 0.505},
}
STAGES["all"] = {key: value for stage in STAGES.values() for key, value in stage.items()} | {
    "limits.neighbour": 0.29,
    "limits.step": 0.02,
}


def set_mirror(config, keys, name="dm"):
    config.update({f"mirrors.{name}.{key}": value for key, value in keys.items()})


def expected(config):
    reference = Instrument(config)
    return np.array([reference.step(frame) for frame in FRAMES]), reference


@pytest.mark.parametrize("stage", STAGES)
def test_each_stage_follows_its_formula(config, stage):
    plain, _ = expected(config)
    set_mirror(config, STAGES[stage])
    commands, reference = expected(config)
    assert np.abs(commands - plain).max() > 1e-3
    assert (reference.mirrors["dm"].restrained > 0) == ("map" in STAGES[stage])
    assert_close(processed(config, FRAMES), commands)


def test_counts_are_rounded_and_stay_within_the_limits(config):
    config.update({"controller.gain": 3000, "controller.leak": 0})
    set_mirror(config, {"limits.max": 0.3007, "counts": {"dtype": "uint16", "scale": 1000, "zero": 2000}})
    counts = processed(config, np.repeat(FRAMES, 15, axis=0))
    assert (counts.min(), counts.max()) == (1200, 2300)
    assert np.abs(np.diff(counts, axis=0)).max() == 100
    config.update({"controller.gain": 0.3, "mirrors.dm.limits.max": 0.8})
    assert np.abs(processed(config, FRAMES) - (expected(config)[0] * 1000 + 2000)).max() <= 0.501


@pytest.mark.parametrize("actuator_map", [MAP, [[1, 1, 0], [1, 1, 1]]], ids=["numbers", "mask"])
def test_images_give_what_vectors_give(config, actuator_map):
    places = np.argsort(np.ravel(actuator_map), kind="stable")[1:]

    def image(vectors, outside=9):
        images = np.full((*np.shape(vectors)[:-1], 6), outside, float)
        images[..., places] = vectors
        return images.reshape(*images.shape[:-1], 2, 3)

    shapes = {
        "offset": OFFSET,
        "offsets.user": SEQUENCE[0],
        "dead": [0, 1, 0, 0, 0],
        "disturbance.sequence": SEQUENCE,
    }
    shapes["limits.max"] = np.add([0.13, 0.8, 0.8, 0.07, 0.8], np.abs(SEQUENCE[0]))
    set_mirror(config, shapes)
    commands, _ = expected(config)
    set_mirror(
        config,
        {key: image(value) for key, value in shapes.items()} | {"map": actuator_map, "sink.image": True},
    )
    assert_close(processed(config, FRAMES).reshape(-1, 2, 3), image(commands, outside=0))


def test_the_magaox_map_and_flat(config, data, engine):
    folder = data / "magaox"
    files = {
        "map": folder / "bmc_2k_actuator_mapping.fits",
        "offset": folder / "flat_BMC2K_20241017-181739.fits",
    }
    numbers, flat = (np.array(fits.getdata(file)) for file in files.values())
    offset = np.zeros(2040)
    offset[numbers[numbers > 0] - 1] = flat[numbers > 0]
    unmapped = ~np.isin(np.arange(1, 2041), numbers)
    assert unmapped.sum() == 1
    config["reconstructor.matrix"] = normal(0, 0.1, (2040, SLOPES))
    set_mirror(config, {"actuators": 2040, "limits.min": -2, "limits.max": 0, "remove_piston": True})
    set_mirror(config, {"offset": offset, "dead": unmapped})
    commands, _ = expected(config)

    config.remove("mirrors.dm.dead")
    set_mirror(config, files)
    assert_close(processed(config, FRAMES), commands)
    config["mirrors.dm.sink.image"] = True
    mask = fits.getdata(folder / "bmc_2k_actuator_mask.fits")
    assert_close(processed(config, FRAMES).reshape(-1, 50, 50), commands[:, numbers - 1] * mask)


def add_offloads(config):
    config.add("mirrors.woofer", like="mirrors.dm", actuators=3, offset=0.1)
    config.add("mirrors.tilt", like="mirrors.dm", actuators=2, offset=0)
    config["reconstructor.matrix"] = normal(0, 0.1, (ACTUATORS + 5, SLOPES))
    low = {
        "from": "dm",
        "to": "woofer",
        "matrix": normal(0, 1, (3, ACTUATORS)),
        "gain": 0.5,
        "interval_s": 0.02,
    }
    mean = {"from": "woofer", "to": "tilt", "matrix": normal(0, 1, (2, 3)), "gain": 2, "interval_s": 0.035}
    mean |= {"limits.min": -0.05, "limits.max": 0.05, "limits.step": 0.03}
    for name, keys in {"low": low, "mean": mean}.items():
        config.update({f"offloads.{name}.{key}": value for key, value in keys.items()})


def test_several_mirrors_with_a_chain_of_offloads(config, engine):
    add_offloads(config)
    set_mirror(config, STAGES["all"])
    commands, reference = expected(config)
    assert np.abs(reference.offloaded["woofer"]).max() > 0.01
    assert np.abs(reference.offloaded["tilt"]).max() == pytest.approx(0.05)
    assert_close(processed(config, FRAMES), commands)


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"slaves": [[0, 1, 1], [1, 2, 1]]}, ["slaves", "0 slaved to 1, which is itself a slave"]),
        ({"slaves": [[0, 5, 1]]}, ["slaves", "from 0 to 4"]),
        ({"slaves": [[0, 1]]}, ["slaves", "[slave, master, weight]"]),
        ({"slaves": [[2, 1, 1]], "dead": [0, 0, 1, 0, 0]}, ["slaves", "mirrors.dm.dead"]),
        ({"dead": 1}, ["dead", "every actuator"]),
        ({"map": [[1, 2], [2, 3]]}, ["map", "only once"]),
        ({"map": [[1, 6]]}, ["map", "from 1 to 5"]),
        ({"map": [[1, 1], [0, 1]]}, ["map", "3 ones"]),
        ({"map": MAP, "offset": np.zeros((3, 2))}, ["offset", "the map's (2, 3)"]),
        ({"limits.neighbour": 0.5}, ["limits.neighbour", "mirrors.dm.map"]),
        ({"sink.image": True}, ["sink.image", "mirrors.dm.map"]),
        ({"map": MAP, "limits.neighbour": 0.1}, ["offset", "mirrors.dm.limits.neighbour"]),
        ({"offsets.a": 0.4, "offsets.b": 0.4}, ["offsets", "in the sum"]),
        ({"counts": {"dtype": "uint8", "scale": 100}}, ["limits", "mirrors.dm.counts", "0 to 255"]),
        ({"counts": {"dtype": "int16", "scale": 5}}, ["limits.step", "one count"]),
        ({"disturbance.sequence": np.zeros((3, 4))}, ["disturbance.sequence", "(frames, 5)"]),
        ({"disturbance.sequence": SEQUENCE, "disturbance.gain": 1e4}, ["disturbance.sequence", "stroke"]),
    ],
)
def test_check_refuses_inconsistent_stages(config, keys, named):
    set_mirror(config, keys)
    error = refusal("check", config.write())
    assert f"mirrors.dm.{named[0]}: " in error and all(word in error for word in named), error


@pytest.mark.parametrize(
    ("key", "value", "said"),
    [
        ("to", "dm", "circle"),
        ("to", "woofer", "circle"),
        ("from", "wofer", "dm, woofer, tilt"),
        ("matrix", np.zeros((3, 2)), "transposed"),
        ("limits.min", 0.01, "include 0"),
    ],
)
def test_check_refuses_an_inconsistent_offload(config, key, value, said):
    add_offloads(config)
    config[f"offloads.mean.{key}"] = value
    error = refusal("check", config.write())
    assert f"offloads.mean.{key.split('.')[0]}" in error and said in error, error
