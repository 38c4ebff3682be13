"""The README's shell commands run, and its table names only subcommands and flags that exist."""

import os
import re
import shutil
import subprocess

import pytest

from support.program import NO_GPU, PROGRAM, REPOSITORY, SANITIZER_REPORT, aortc, environment

README = (REPOSITORY / "README.md").read_text()
BLOCKS = re.findall(r"^```(?:sh|bash)\n(.*?)^```", README, re.DOTALL | re.MULTILINE)
LINES = [re.sub(r"(^|\s+)#.*", "", line) for line in "".join(BLOCKS).replace("\\\n", "").splitlines()]
COMMANDS = [line for line in LINES if line]
USAGES = re.findall(r"`(aortc [^`]+)`", "".join(re.findall(r"^\| `aortc .*", README, re.MULTILINE)))

# This one cannot be run from here, since it is what runs these tests.
TEST = "scripts/test"

# scripts/test has run the real one. A second build would write into the checkout, and without the sanitizers.
BUILD = """#!/bin/sh -e
cd "$(dirname "$0")/.."
mkdir -p build/demo
case $* in
  "--this-gpu demo_program") ln -s "$(dirname "$AORTC")/demo/aortc" build/demo/aortc ;;
  "--this-gpu aortc libaortc") ln -sf "$AORTC" build/aortc ;;
  *) exit 1 ;;
esac
"""


def test_ci_runs_the_test_command():
    assert TEST in COMMANDS
    assert f"step {TEST}" in (REPOSITORY / ".ci/run").read_text().splitlines()


def test_the_other_commands_run_in_their_order(folder):
    shutil.copytree(REPOSITORY / "scripts", folder / "scripts")
    (folder / "scripts/build").write_text(BUILD)
    (folder / TEST).unlink()
    env = environment(NO_GPU | {"AORTC": str(PROGRAM), "PATH": f"{folder}/build:{os.environ['PATH']}"})
    printed = ""
    for command in COMMANDS:
        if command != TEST:
            result = subprocess.run(
                command, shell=True, cwd=folder, env=env, capture_output=True, text=True, timeout=600
            )
            assert result.returncode == 0, (command, result.stderr)
            assert not SANITIZER_REPORT.search(result.stderr), result.stderr
            printed += result.stdout
    assert re.search(r"^Strehl closed", printed, re.MULTILINE), printed
    assert (folder / "aortc-demo/config.yaml").is_file()
    assert (folder / "build/aortc").is_file()


def unknown_words(usage):
    subcommand = re.match(r"aortc( [a-z]+)+", usage)[0].split()
    # An unknown subcommand gets its parent's help, and no error.
    text = aortc(*subcommand[1:], "--help").stdout
    if not re.search(rf"^Usage: \S*{' '.join(subcommand)}\b", text, re.MULTILINE):
        return subcommand[1:]
    flags = re.findall(r"^ +(?:-\w,)?(--[\w-]+)", text, re.MULTILINE)
    return [flag for flag in re.findall(r"--[\w-]+", usage) if flag not in flags]


def test_the_table_names_what_exists():
    assert "aortc check CONFIG..." in USAGES
    assert {usage: words for usage in USAGES if (words := unknown_words(usage))} == {}


@pytest.mark.parametrize(
    ("usage", "unknown"), [("aortc launch CONFIG", "launch"), ("aortc process CONFIG --slope S", "--slope")]
)
def test_an_unknown_word_is_found(usage, unknown):
    assert unknown_words(usage) == [unknown]
