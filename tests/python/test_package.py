"""The package as pip installs it, with no index."""

import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import distributions

import matplotlib.pyplot as plt
import pytest

from support.config import ACTUATORS, SLOPES, random_frames
from support.program import REPOSITORY, environment, succeeds

WITHOUT_EXTRAS = """
import sys
sys.modules.update(matplotlib=None)
import aortc
print(aortc.__file__, aortc.Controller(sys.argv[1]).get("name"))
try:
    import aortc.plots
except ImportError as error:
    print(error)
"""


def run(*command, cwd, **env):
    result = subprocess.run(
        command, cwd=cwd, env=environment(env), capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def pip(operation, *arguments, cwd):
    offline = "--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"
    run(sys.executable, "-m", "pip", operation, *offline, *arguments, cwd=cwd)


@pytest.mark.parametrize("route", ["wheel", "git", "git subdirectory"])
def test_the_installed_package_works_from_a_clean_folder(bench, tmp_path, route):
    checkout, site, empty = tmp_path / "checkout", tmp_path / "site", tmp_path / "empty"
    shutil.copytree(
        REPOSITORY / "python", checkout / "python", ignore=shutil.ignore_patterns("build", "*.egg-info")
    )
    shutil.copy(REPOSITORY / "pyproject.toml", checkout)
    empty.mkdir()
    if route == "wheel":
        pip("wheel", checkout / "python", cwd=tmp_path)
        (source,) = tmp_path.glob("aortc-*-py3-none-any.whl")
    else:
        identity = "-c", "user.name=test", "-c", "user.email=test@localhost"
        for words in ["init"], ["add", "."], [*identity, "commit", "--message", "Copy"]:
            run("git", *words, cwd=checkout, GIT_CONFIG_GLOBAL="/dev/null")
        source = f"git+{checkout.as_uri()}" + ("" if route == "git" else "#subdirectory=python")
    pip("install", "--target", site, source, cwd=tmp_path)
    shutil.rmtree(checkout)

    (package,) = distributions(path=[str(site)])
    assert package.version in succeeds("--version").split()
    assert {need.partition(">")[0].strip(" (") for need in package.requires if "extra" not in need} == {
        "numpy",
        "PyYAML",
        "pyzmq",
    }
    assert (site / "aortc" / "py.typed").is_file()
    bench.start()
    script = sys.executable, "-c", WITHOUT_EXTRAS, bench.config.folder / "loop.yaml"
    found, no_plots = run(*script, cwd=empty, PYTHONPATH=str(site)).splitlines()
    assert found == f"{site}/aortc/__init__.py rig"
    assert "needs matplotlib" in no_plots


def test_both_project_files_declare_the_same_package():
    top, inner = (
        tomllib.loads((REPOSITORY / folder / "pyproject.toml").read_text()) for folder in ("", "python")
    )
    assert top["project"] == inner["project"]


def test_the_examples_in_the_manual_run(bench, monkeypatch):
    examples = re.findall(r"```python\n(.*?)```", (REPOSITORY / "docs" / "python.md").read_text(), re.DOTALL)
    bench.start()
    monkeypatch.chdir(bench.config.folder)
    plt.switch_backend("agg")
    names = {}
    bench.feed(random_frames(5), lambda: exec("".join(examples), names))
    assert (names["data"]["commands.dm"].shape, names["poked"].shape) == ((500, ACTUATORS), (SLOPES,))
    assert len(plt.get_fignums()) == 3
    plt.close("all")
