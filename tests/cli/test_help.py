"""--help, `aortc help`, suggestions for mistyped words, and the manual page."""

import re
import shlex
import shutil
import subprocess

import pytest

from support.program import aortc, refusal, succeeds


def section(text, heading):
    return text.partition(f"\n{heading}:\n")[2].partition("\n\n")[0]


def terms(text, heading):
    return re.findall(r"^  (\S+)", section(text, heading), re.M)


@pytest.fixture(scope="module")
def helps():
    """The help of the program, of every command and of every step, by its words."""
    found, waiting = {}, [()]
    for words in waiting:
        found[words] = text = succeeds(*words, "--help")
        waiting += [(*words, name) for name in terms(text, "Commands") + terms(text, "Steps")]
    assert {("run",), ("calibrate", "dark")} < found.keys()
    return found


def test_every_command_has_an_example_whose_flags_exist(helps):
    for words, text in helps.items():
        examples = re.findall(r"^  aortc ([^|>\n]*)", section(text, "Examples"), re.M)
        assert examples, f"add an example of {words} to tools/commands/examples.cpp"
        for example in map(shlex.split, examples):
            command = max((known for known in helps if tuple(example[: len(known)]) == known), key=len)
            assert command[: len(words)] == words and command
            flags = {word for word in example if word.startswith("--")}
            assert flags <= set(terms(helps[command], "Options")), example
            assert flags >= set(re.findall(r"--[\w-]+", re.search("Usage: .*", helps[command])[0])), example


def test_values_have_names_that_say_what_they_are(helps):
    assert not [words for words, text in helps.items() if re.search(r"\b(TEXT|INT|FLOAT)\b", text)]
    for shown in ("--out DIR ", "--seconds SECONDS ", "--set KEY=VALUE ", "--key FILE ", "--frames N "):
        assert shown in helps["record",]
    assert re.search(r"--frames N .*default: 100\n", helps["calibrate", "dark"])


def test_help_is_a_command_too(helps):
    for words in [(), ("ctl",), ("calibrate", "dark")]:
        assert succeeds("help", *words) == helps[words]


def test_ctl_explains_each_op(helps):
    ops = re.findall(r"^  (\w+) .* [A-Z][a-z]+ \w+", section(helps["ctl",], "OP is one of"), re.M)
    assert " ".join(ops) == "status get set close open pause resume flatten reload save dump"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("calbrate dark loop.yaml", "calibrate"),
        ("qual --help", "qualify"),
        ("calibrate drak loop.yaml", "dark"),
        ("help calibrate matirx", "matrix"),
        ("ctl loop.yaml flaten", "flatten"),
        ("check loop.yaml --engin=cpu", "--engine"),
        ("record loop.yaml --ouut night", "--out"),
        ("calibrate dark loop.yaml -apply", "--apply"),
        ("--verison", "--version"),
        ("xylophone", None),
        ("ctl loop.yaml explode", None),
        ("check loop.yaml --apply", None),
    ],
)
def test_a_mistyped_word_gets_a_suggestion_only_if_one_is_near(typed, meant):
    said = refusal(*typed.split())
    assert "--help" in said and re.findall(r"did you mean '(.*)'\?", said) == ([meant] if meant else [])


def test_the_manual_page_is_clean_and_has_every_command_and_flag(helps):
    if not shutil.which("man"):
        pytest.skip("man is not installed")
    shown = subprocess.run(
        ["man", "--warnings", "-E", "UTF-8", "-l", "-"],
        input=aortc("help", "--man").stdout,
        env={"PATH": "/usr/bin:/bin", "LC_ALL": "C.UTF-8", "MANWIDTH": "80"},
        capture_output=True,
        text=True,
    )
    assert (shown.returncode, shown.stderr) == (0, "")
    parts = re.split(r"^   aortc ((?:[a-z]+\b ?)+)", shown.stdout, flags=re.M)
    pages = {tuple(name.split()): text for name, text in zip(parts[1::2], parts[2::2], strict=True)}
    assert pages.keys() == helps.keys() - {()}
    for words, page in pages.items():
        assert set(re.findall(r"^ +(--[\w-]+)", page, re.M)) >= set(terms(helps[words], "Options")) - {
            "--help"
        }
