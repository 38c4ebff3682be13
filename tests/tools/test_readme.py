"""The README's camera and mirror as printed, and those in plain pyzmq."""

import json
import os
import re
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
import zmq
from astropy.io import fits

from support.command_socket import RUN, CommandSocket
from support.config import random_frames
from support.measured import configure_darc, configure_mmt
from support.peers import Peer
from support.program import PATIENCE_S, REPOSITORY, environment, succeeds

(SCRIPT,) = re.findall(r"```python\n(.*?)```", (REPOSITORY / "README.md").read_text(), re.DOTALL)
PLAIN = REPOSITORY / "examples/plain_zmq/play.py"


@pytest.mark.parametrize(
    ("script", "frames"),
    [(SCRIPT, "made up"), (SCRIPT, "darc")]
    + [(PLAIN.read_text(), frames) for frames in ("made up", "f5_hecto_ref", "auto_wfs_0037_ave")],
    ids=lambda value: value if len(value) < 20 else "readme" if value == SCRIPT else "plain",
)
def test_the_script_gets_the_commands_that_process_gives(rig, request, engine, script, frames):
    config = rig.config
    if frames == "made up":
        file = config.folder / "frames.fits"
        fits.writeto(file, random_frames(5))
    elif frames == "darc":
        file = configure_darc(config, request.getfixturevalue("data"))[0]
    else:
        file = configure_mmt(config, request.getfixturevalue("data"), frames, "subtract")[0]
    succeeds("process", config.write(), file, "--commands", config.folder / "commands.fits")

    rig.start_daemon()
    printed = subprocess.check_output(
        [sys.executable, "-c", script, file, "0.05"],
        cwd=config.folder,
        text=True,
        timeout=PATIENCE_S,
        env=environment({"PYTHONPATH": os.pathsep.join([str(REPOSITORY / "python"), *sys.path])}),
    )

    commands = [json.loads(line) for line in printed.splitlines()]
    assert np.array_equal(commands, fits.getdata(config.folder / "commands.fits"))


def test_the_plain_script_reports_each_command_and_only_a_shape_that_it_knows(folder):
    fits.writeto(folder / "frames.fits", random_frames(1))
    with (
        closing(CommandSocket(f"ipc://{folder}/dm.sock")) as daemon,
        closing(Peer(zmq.SUB, f"ipc://{folder}/wfs.sock", bind=False)),
        subprocess.Popen([sys.executable, PLAIN, "frames.fits", "0.1"], cwd=folder) as script,
    ):
        try:
            header, _ = daemon.report()
            assert (header.rows, header.run, header.sequence) == (0, 0, 0)
            daemon.send([0.5, 0.25], sequence=3, flags=1)
            header, _ = daemon.report(lambda header: header.sequence != 0)
            assert (header.rows, header.run, header.sequence) == (0, RUN, 3)
            assert daemon.shape().shape.tolist() == [0.5, 0.25]
        finally:
            script.kill()
