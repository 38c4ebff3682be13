"""`aortc completion`, by pressing Tab in a real bash and a real zsh."""

import shutil

import pytest

from support.loop_folder import private_etc
from support.program import PROGRAM, environment, succeeds
from support.screen import on_terminal

# Ctrl-T prints the line as it stands, and clears it.
BASH = r"""
source <(aortc completion bash)
bind -x '"\C-t": printf "\n<<%s>>\n" "$READLINE_LINE"; READLINE_LINE='
"""
ZSH = r"""
autoload -U compinit && compinit -u -D
show() { printf '\n<<%s>>\n' "$BUFFER"; BUFFER= }
zle -N show && bindkey -e && bindkey '^T' show
"""
SHELLS = {
    "bash": (["bash", "--norc"], BASH),
    "zsh": (["zsh", "-f"], ZSH + "source <(aortc completion zsh)"),
    "zsh from fpath": (["zsh", "-f"], "fpath=(~/functions $fpath)" + ZSH),
}

# What is typed before Tab, and what Tab adds.
CASES = [
    ("cali", "brate "),
    ("calibrate int", "eraction "),
    ("help calibrate ge", "ometry "),
    ("calibrate dark bench --ap", "ply "),
    ("top tip", "tilt "),
    ("check lo", "op.yaml "),
    ("check my", r"\ loop.yaml "),
    ("ctl bench fl", "atten "),
    ("ctl --timeout 3 ipc:///run/x --json rel", "oad "),
    ("ctl bench close d", "m "),
    ("ctl bench save n", "ight/"),
    ("ctl bench get controll", "er."),
    ("ctl bench get controller.lea", "k "),
    ("ctl bench set controller.gain=0.3 controller.lea", "k="),
    ("ctl bench set engi", ""),  # which needs a restart
    ("ctl bench set sensors.", "wfs."),
    ("ctl ~/loop.yaml set sensors.wfs.dark=da", "rk.fits "),
    ("run loop.yaml --set engi", "ne="),
    ("run loop.yaml --set engine=res", "ident "),
    ("run loop.yaml --set=realtime.spin=t", "rue "),
    ("run loop.yaml --engine=gr", "aph "),
    ("bench --shape small,py", "ramid "),
    ("record bench --out n", "ight/"),
    ("record bench --frames n", ""),
    ("calibrate dark bench --out=da", "rk.fits "),
    ("top odd", ""),  # a name that the shell would run
]


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(shell, config, tmp_path):
    command, setup = SHELLS[shell]
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    prefix, home = private_etc(tmp_path / "etc"), tmp_path / "home"
    for folder in ("night", "functions", "bin"):
        (home / folder).mkdir(parents=True)
    for name in ("dark.fits", "notes.txt", "my loop.yaml"):
        (home / name).touch()
    for file in (
        home / "loop.yaml",
        *(tmp_path / f"etc/aortc/{name}.yaml" for name in ("bench", "tiptilt", "odd;ls")),
    ):
        shutil.copy(config.write(), file)
    (home / "bin/aortc").symlink_to(PROGRAM)
    (home / "functions/_aortc").write_text(succeeds("completion", "zsh"))
    (home / "setup").write_text(setup + "\nPS1='ready> '\n")

    env = environment({"HOME": str(home), "PATH": f"{home}/bin:/usr/bin:/bin", "TERM": "vt100"})
    with on_terminal([*prefix, *command], columns=200, interactive=True, cwd=home, env=env) as terminal:
        terminal.type("source ./setup\n")
        terminal.expect("ready> ")
        for typed, added in CASES[:1] if "fpath" in shell else CASES:
            terminal.type(f"aortc {typed}\t\x14")
            assert terminal.expect(r"<<(aortc .*)>>")[1] == f"aortc {typed}{added}"
        terminal.type("aortc calibrate d\t\t\x14")
        terminal.expect(r"(?s)dark\s.*delay\s")
