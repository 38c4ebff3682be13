"""Every YAML block of the README and the manual passes `aortc check`, or promtool if it is for Prometheus."""

import functools
import json
import re
import subprocess
import textwrap

import numpy as np
import pytest
import yaml
from astropy.io import fits

from support.dashboard import prometheus_program
from support.plugins import INTEGRATOR
from support.program import NO_GPU, PATIENCE_S, REPOSITORY, aortc, succeeds

PAGES = [*sorted(REPOSITORY.glob("*.md")), *sorted(REPOSITORY.glob("docs/*.md"))]
BLOCK = re.compile(r"^ *```+ *ya?ml\b.*?\n(.*?)^ *```", re.DOTALL | re.MULTILINE | re.IGNORECASE)

# What a fragment is merged into. There is no matrix, so a fragment may change the count of slopes.
SIDE, SLOPES, ACTUATORS = 240, 3200, 1377
GRID = {"grid": [40, 40], "pitch": 6, "size": 6}

# The files that the blocks name, on any page. FITS files hold ones, and a CSV file has a shape of (boxes,).
SHAPES = {
    "basis.fits": (ACTUATORS, 20),
    "boxes.csv": (4,),
    "control.fits": (ACTUATORS, SLOPES),
    "dark.fits": (SIDE, SIDE),
    "fit.fits": (ACTUATORS, ACTUATORS),
    "gains.fits": (20,),
    "mask.fits": (SIDE, SIDE),
    "pupil.fits": (52, 52),
    "reference.fits": (SIDE, SIDE),
    "slopes_to_modes.fits": (20, SLOPES),
    "tilt.fits": (2, ACTUATORS),
    "valid.fits": (40, 40),
}


def blocks():
    for page in PAGES:
        text = page.read_text()
        for block in BLOCK.finditer(text):
            line = text.count("\n", 0, block.start()) + 1
            yield pytest.param(textwrap.dedent(block[1]), id=f"{page.name}:{line}")


class Loader(yaml.SafeLoader):
    """Refuses a repeated key as aortc does; merging would hide it."""

    def construct_mapping(self, node, deep=False):
        mapping = super().construct_mapping(node, deep)
        assert len(mapping) == len(node.value), f"a key is repeated {node.start_mark}"
        return mapping


@functools.cache
def known_keys():
    """The names of the keys at the top, in a sensor and in a mirror."""
    top = json.loads(succeeds("schema"))["properties"]
    return top, *(top[name]["items"]["properties"] for name in ("sensors", "mirrors"))


def whole_sensor(part):
    name = part.get("name", "wfs")
    sensor = {"name": name, "source": {"zmq": f"ipc://{name}.sock"}, "frame": {"width": SIDE, "height": SIDE}}
    if part.get("type", "shack_hartmann") == "shack_hartmann":
        sensor["subapertures"] = GRID
    return sensor | part


def whole_mirror(part):
    name = part.get("name", "dm")
    mirror = {"name": name, "actuators": ACTUATORS, "sink": {"zmq": f"ipc://{name}.sock"}} | part
    return mirror | {"limits": {"min": -1, "max": 1} | part.get("limits", {})}


def merged(fragment):
    """Keys of a sensor or a mirror may stand alone. One that is nobody's stays at the top, and is refused."""
    top, sensor, mirror = {}, {}, {}
    homes = list(zip(known_keys(), (top, sensor, mirror), strict=True))
    for key, value in fragment.items():
        next((home for keys, home in homes if key in keys), top)[key] = value
    assert not (sensor and "sensors" in top) and not (mirror and "mirrors" in top), "misplaced keys"
    ends = [offload.get(end) for offload in top.get("offloads", []) for end in ("from", "to")]
    names = dict.fromkeys(end for end in ends if isinstance(end, str)) or ["dm"]
    loop = {"rate_hz": 1000, "controller": {"gain": 0.4}} | top
    loop["sensors"] = [whole_sensor(part) for part in top.get("sensors", [sensor])]
    loop["mirrors"] = [
        whole_mirror(part) for part in top.get("mirrors", [{"name": n} | mirror for n in names])
    ]
    return loop


def is_whole(tree):
    return {"sensors", "mirrors"} <= tree.keys() and all("actuators" in mirror for mirror in tree["mirrors"])


def write_files(tree, folder):
    if "integrator.so" in str(tree):
        (folder / "integrator.so").symlink_to(INTEGRATOR)
    for name in set(re.findall(r"[\w./-]+\.(?:fits|csv)\b", str(tree))):
        assert name in SHAPES, f"give {name} a shape in SHAPES"
        path = folder / name
        assert path.resolve().is_relative_to(folder), f"found {name}, expected a path below the configuration"
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".fits":
            fits.writeto(path, np.ones(SHAPES[name], np.float32))
        else:
            rows = [f"{box % 40 * 6},{box // 40 * 6},6,6\n" for box in range(*SHAPES[name])]
            path.write_text("x0,y0,width,height\n" + "".join(rows))


def check_on_this_machine(file, cores):
    """A block may name cores or a GPU that are not here. Only such a refusal is overridden."""
    flags = []
    result = aortc("check", file, env=NO_GPU)
    if "expected different cores from" in result.stderr and len(set(cores)) == len(cores):
        flags += ["--set", "realtime.cores=[0]"]
        result = aortc("check", file, *flags, env=NO_GPU)
    if "cannot run here" in result.stderr:
        result = aortc("check", file, *flags, "--engine", "cpu", env=NO_GPU)
    return result


def check(block, folder):
    tree, file = yaml.load(block, Loader), folder / "block.yaml"
    if "scrape_configs" in tree:
        file.write_text(block)
        command = [prometheus_program("promtool"), "check", "config", "--syntax-only", file]
        result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)
    else:
        file.write_text(block if is_whole(tree) else yaml.safe_dump(merged(tree), sort_keys=False))
        write_files(tree, folder)
        result = check_on_this_machine(file, tree.get("realtime", {}).get("cores"))
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("block", list(blocks()))
def test_the_block_is_valid(folder, block):
    check(block, folder)


def test_the_scan_misses_no_block():
    fences = sum(len(re.findall(r"(?i)(?:```|~~~) *ya?ml", page.read_text())) for page in PAGES)
    assert len(list(blocks())) == fences > 0


WHOLE = """
rate_hz: 100
sensors: [{name: wfs, type: vector, source: {shm: wfs}, frame: {width: 2}}]
mirrors: [{name: dm, actuators: 2, sink: {shm: dm}, limits: {min: -1, max: 1}}]
"""


@pytest.mark.parametrize(
    ("block", "right", "wrong"),
    [
        (WHOLE, "width", "wdth"),
        ("rate_hz: 100", "rate_hz", "rate"),
        ("engine: resident\nrealtime: {spin: true, cores: [999]}", "spin", "spinning"),
        ("centroid: {threshold: 8}\nsubapertures: boxes.csv", "threshold", "thresh"),
        ("limits: {step: 0.1}", "step", "slew"),
        ("mirrors: [{name: tweeter, offset: 0}]", "offset", "flat"),
        ("scrape_configs: [{job_name: aortc, scrape_interval: 5s}]", "scrape_interval", "period"),
    ],
    ids=["whole", "top", "hardware", "sensor", "mirror", "entry", "prometheus"],
)
def test_a_wrong_key_fails(folder, block, right, wrong):
    check(block, folder)
    with pytest.raises(AssertionError, match=rf"\b{wrong}\b"):
        check(block.replace(right, wrong), folder)


def test_a_repeated_key_fails(folder):
    with pytest.raises(AssertionError, match="repeated"):
        check("rate_hz: 100\nrate_hz: 200", folder)
