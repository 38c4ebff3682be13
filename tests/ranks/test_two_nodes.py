"""Two ranks over TCP, each in a network namespace and under a host name of its own."""

import subprocess
from pathlib import Path

import numpy as np

from support.config import ACTUATORS, SLOPES, Config
from support.control import ControlledRig
from support.frame_sets import step
from support.laws import Instrument
from support.namespaces import call_isolated
from support.ranks import require_mpi, use_ranks
from support.reference import assert_close

NEAR, FAR = "10.9.0.1", "10.9.0.2"
NETWORK = f"""
mount --types tmpfs tmpfs /run
ip netns add far
ip link add near type veth peer name far netns far
ip address add {NEAR}/24 dev near
ip link set near up
ip -n far address add {FAR}/24 dev far
ip -n far link set far up
ip -n far link set lo up
"""
# It stands in for ssh. The far node's steady clock is an hour ahead, where the kernel allows that.
AGENT = """#!/bin/sh
shift
clock="--time --monotonic 3600 --fork"
unshare $clock true 2>/dev/null || clock=
exec nsenter --net=/run/netns/far unshare --uts $clock sh -c "hostname far-node; $*"
"""


def run_on_two_nodes(folder):
    subprocess.run(["sh", "-ec", NETWORK], check=True)
    agent = folder / "agent"
    agent.write_text(AGENT)
    agent.chmod(0o755)
    config = Config(folder)
    config.add("sensors.b", like="sensors.wfs")
    config["reconstructor.matrix"] = np.random.default_rng(6).normal(0, 0.05, (ACTUATORS, 2 * SLOPES))
    options = f"--host {NEAR},{FAR} --mca plm_rsh_agent {agent} --mca pml ob1 --mca btl self,tcp".split()
    with ControlledRig(config) as rig:
        use_ranks(rig, 2, "sensors", options)
        rig.start()
        reference = Instrument(config)
        for frame in range(200):
            command, pixels = step(rig)
            assert_close(command.values, reference.step(*pixels))
            if frame == 100:
                rig.change({"reconstructor.matrix": 0.5 * config["reconstructor.matrix"]})
        assert rig.control.status()["ranks"][1]["host"] == "far-node"
        latency = rig.telemetry.until("latency", lambda body: body["total"]["count"] == 200)["total"]
        assert latency["overflow"] == 0 and latency["p50_us"] > 1
    links = Path("/proc/self/net/dev").read_text()
    print(next(line for line in links.splitlines() if "near:" in line).split()[2])


def test_a_loop_runs_over_tcp_between_two_nodes(folder):
    require_mpi()
    packets = int(call_isolated(run_on_two_nodes, f"Path({str(folder)!r})").split()[-1])
    assert packets >= 200
