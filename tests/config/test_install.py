"""What `cmake --install` and the .deb hold. scripts/test-systemd runs the unit for real."""

import gzip
import os
import platform
import re
import subprocess

import pytest

from support.examples import EXAMPLES
from support.program import PROGRAM, REPOSITORY, succeeds

BUILD = PROGRAM.parent
UNIT = "lib/systemd/system/aortc@.service"
DASHBOARD_UNIT = "lib/systemd/system/aortc-dashboard@.service"
ADAPT_UNIT = "lib/systemd/system/aortc-adapt@.service"
MIRROR_UNIT = "lib/systemd/system/aortc-mirror@.service"


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def build():
    if not (BUILD / "cmake_install.cmake").exists():
        pytest.skip(f"{PROGRAM} is not in its build folder")
    return BUILD


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("install") / "with space"
    run("cmake", "--install", build, "--prefix", prefix)
    return prefix


@pytest.mark.parametrize(
    ("unit", "command"), [(UNIT, "run"), (ADAPT_UNIT, "adapt"), (DASHBOARD_UNIT, "dashboard")]
)
def test_systemd_accepts_the_installed_unit(prefix, unit, command):
    assert f'ExecStart="{prefix}/bin/aortc" {command}' in (prefix / unit).read_text()
    run("systemd-analyze", "verify", "--recursive-errors=no", "--man=no", prefix / unit)


def test_systemd_stops_the_daemon_before_the_mirrors_driver(prefix):
    units = [str(prefix / unit).replace("@.", "@bench.") for unit in (MIRROR_UNIT, UNIT)]
    verify = ["systemd-analyze", "verify", "--man=no", *units]
    assert subprocess.run([*verify, "--recursive-errors=no"], capture_output=True, text=True).stderr == ""
    # At this level systemd prints the units as it has understood them. That flag would drop their relations.
    debug = os.environ | {"SYSTEMD_LOG_LEVEL": "debug"}
    dump = subprocess.run(verify, capture_output=True, text=True, env=debug).stdout
    parts = re.split(r"(?:->|→) Unit (\S+):\n", dump)
    loaded = dict(zip(parts[1::2], parts[2::2], strict=True))
    for relation in "After", "PartOf":
        assert f"\t{relation}: aortc-mirror@bench.service " in loaded["aortc@bench.service"]
    assert "\tRestart: no\n" in loaded["aortc-mirror@bench.service"]


@pytest.mark.parametrize("unit", [UNIT, ADAPT_UNIT, DASHBOARD_UNIT])
def test_the_unit_is_sandboxed(prefix, unit):
    # systemd scores exposure from 0 to 100, and a unit with no sandbox at over 90.
    run("systemd-analyze", "security", "--offline=true", "--threshold=25", prefix / unit)


def test_the_sandbox_lets_a_plugin_be_loaded_from_memory():
    unit = (REPOSITORY / "config/systemd/aortc@.service").read_text()
    assert not re.search(r"^(MemoryDenyWriteExecute|NoExecPaths|InaccessiblePaths)=", unit, re.M)

    def calls(name):
        if not name.startswith("@"):
            return {name}
        lines = map(str.strip, run("systemd-analyze", "syscall-filter", name).splitlines()[1:])
        return set().union(*(calls(line) for line in lines if line and not line.startswith("#")))

    allowed, denied = re.findall(r"^SystemCallFilter=~?(.*)", unit, re.M)
    assert {"memfd_create", "mmap", "mprotect"} <= calls(allowed) - calls(denied)


def make_device_nodes(folder, driver=True, helper="exit 0"):
    """Runs the unit's ExecStartPre= on stand-ins. Returns the result, and the calls of nvidia-modprobe."""
    unit = (REPOSITORY / "config/systemd/aortc@.service").read_text().replace("\\\n", " ")
    [script] = re.findall(r"^ExecStartPre=\+:/bin/sh -c '(.*)'$", unit, re.M)
    program, calls = folder / "nvidia-modprobe", folder / "calls"
    calls.touch()
    if helper:
        program.write_text(f'#!/bin/sh\necho "$*" >>{calls}\n{helper}\n')
        program.chmod(0o755)
    for minor in (0, 3) if driver else ():
        (gpu := folder / f"nvidia/gpus/0000:0{minor}:00.0").mkdir(parents=True)
        (gpu / "information").write_text(f"Model: \t\t none\nDevice Minor: \t {minor}\n")
    script = script.replace("/proc/driver/", f"{folder}/").replace("/usr/bin/", f"{folder}/")
    result = subprocess.run(["/bin/sh", "-c", script], capture_output=True, text=True)
    return (result.returncode, result.stdout + result.stderr), calls.read_text().splitlines()


def test_the_unit_makes_every_device_node(folder):
    assert make_device_nodes(folder) == ((0, ""), ["-c 255", "-c 0", "-c 3", "-u -c 0"])
    assert "\nDeviceAllow=char-nvidia* rwm\n" in (REPOSITORY / "config/systemd/aortc@.service").read_text()


def test_a_device_node_that_cannot_be_made_fails_the_start(folder):
    result, _ = make_device_nodes(folder, helper='test "$2" != 3')
    assert result == (1, "<3>nvidia-modprobe -c 3 failed\n")


@pytest.mark.parametrize("missing", ["driver", "helper"])
def test_the_unit_starts_without_nvidias_software(folder, missing):
    assert make_device_nodes(folder, **{missing: None}) == ((0, ""), [])


def test_sysusers_makes_the_user_of_the_unit(prefix, tmp_path):
    plan = ["systemd-sysusers", "--dry-run", f"--root={tmp_path}", prefix / "lib/sysusers.d/aortc.conf"]
    user = re.search(r"^User=(.*)", (prefix / UNIT).read_text(), re.M)[1]
    assert f"Creating user '{user}'" in subprocess.run(plan, capture_output=True, text=True).stderr


def test_every_example_is_installed_and_the_services_passes_check(prefix):
    installed = prefix / "share/doc/aortc/examples"
    assert sorted(installed.glob("*.yaml")) == sorted(
        installed / file.name for file in [*EXAMPLES.glob("*.yaml"), REPOSITORY / "examples/night.yaml"]
    )
    for file in (
        "c/Makefile",
        "mirrors/CMakeLists.txt",
        "hcipy/telescope.py",
        "../python/pyproject.toml",
        "../docs/prometheus-alerts.yaml",
    ):
        assert (installed / file).is_file()
    report = run(prefix / "bin/aortc", "check", "--engine", "cpu", installed / "example.yaml", cwd="/")
    assert "ipc:///run/aortc/example/control.sock" in report


def test_the_package_holds_the_service(build, tmp_path):
    run("cpack", "-B", tmp_path, cwd=build)
    system = platform.freedesktop_os_release()
    [package] = tmp_path.glob(f"aortc_*+{system['ID']}{system['VERSION_ID']}_*.deb")
    root = tmp_path / "root"
    run("dpkg-deb", "--raw-extract", package, root)
    assert {path.name for path in root.iterdir()} == {"DEBIAN", "usr"}
    assert 'ExecStart="/usr/bin/aortc" run' in (root / "usr" / UNIT).read_text()
    for file in [
        *(f"lib/systemd/system/{unit.name}" for unit in REPOSITORY.glob("config/systemd/*.service")),
        "lib/systemd/system/aortc-ranks@.service.d/ranks.conf",
        "lib/sysusers.d/aortc.conf",
        "share/doc/aortc/docs/host.md",
    ]:
        assert (root / "usr" / file).is_file()
    for file in ["libaortc.so", "libaortc.so.0", "aortc.h", "aortc.pc", "aortcConfig.cmake"]:
        assert [found.is_file() for found in root.rglob(file)] == [True]
    assert os.access(root / "DEBIAN/postinst", os.X_OK)
    assert "libzmq5" in run("dpkg-deb", "--field", package, "Depends")
    assert run(root / "usr/bin/aortc", "--version") == succeeds("--version")
    share = root / "usr/share"
    assert gzip.decompress((share / "man/man1/aortc.1.gz").read_bytes()).decode() == succeeds("help", "--man")
    assert (share / "bash-completion/completions/aortc").read_text() == succeeds("completion", "bash")
    assert (share / "zsh/vendor-completions/_aortc").read_text() == succeeds("completion", "zsh")
    listed = re.findall(r"notices/([\w.-]+)", (share / "doc/aortc/copyright").read_text())
    assert sorted(listed) == sorted(notice.name for notice in share.glob("doc/aortc/notices/*")) != []
    run("lintian", "--allow-root", "--fail-on", "error", package)
