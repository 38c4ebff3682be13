"""Whatever drivers, peers, restarts and edits do, the mirror itself never moves by more than a step."""

import os
import shutil
import signal
from collections import Counter

import numpy as np
import pytest

from support.config import ACTUATORS
from support.drivers import STOCK_QUEUE, driven_rig
from support.messages import CLOSED
from support.program import is_sanitized
from support.ranks import KILLS_AT_ONCE, SHARED_MEMORY, use_ranks

rig = pytest.fixture(driven_rig, name="rig")


class MirrorStorm:
    def __init__(self, rig, reports, seed):
        self.rig, self.reports = rig, reports
        self.random = np.random.default_rng(seed)
        self.frames = list(self.random.uniform(-1, 1, (509, ACTUATORS)).astype(np.float32))
        self.limits = {}  # by run
        self.seen = Counter()
        rig.surface.check = self.check
        self.start_daemon()
        rig.add_driver(reports)

    def check(self, header, values):
        low, high, step = self.limits[header.run]
        moves = list(zip(self.rig.surface.position.tolist(), values.tolist(), strict=True))
        largest = max(abs(after - before) for before, after in moves)
        assert largest <= step, (header, moves)
        # A mirror that is found outside its limits only comes closer to them.
        assert all(min(low, before) <= after <= max(high, before) for before, after in moves), (header, moves)
        self.seen["whole steps"] += largest > 0.99 * step
        self.seen["outside"] += max(after for _, after in moves) > high

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def start_daemon(self):
        rig = self.rig
        rig.start_daemon()
        keys = [f"mirrors.dm.limits.{name}" for name in ("min", "max", "step")]
        self.limits[rig.control.status()["run"]] = [rig.config[key] for key in keys]

    def close(self):
        rig = self.rig
        rig.work_until(attached=True)
        if rig.position() == "unknown":
            assert not self.reports
            rig.assert_nothing_is_sent()
            self.seen["unknown"] += 1
            assert rig.order("flatten", {"from": rig.surface.position})["ok"]
        # It is refused while the driver is still behind.
        rig.driver.until(lambda: rig.order("close")["ok"], "the loop to close")

    def run(self, frames):
        push = np.float32(self.pick(-0.3, 0, 0.3))
        for at in range(frames):
            self.rig.driver.answer(self.rig.camera.send(self.frames[at % len(self.frames)] + push))
            if self.rig.driver.last.state != CLOSED:
                self.close()

    def be_slow(self):
        for _ in range(self.pick(5, 40)):
            self.rig.feed(2)
            self.rig.driver.take()

    def hang(self):
        self.rig.feed(self.pick(1, 7, 30, 200, STOCK_QUEUE + 100))

    def replace_driver(self):
        self.rig.driver.close()
        self.rig.control.await_status(attached=False)
        self.rig.add_driver(self.reports)

    def hang_and_be_replaced(self):
        self.hang()
        if self.pick(False, True):
            self.rig.control.ask("open")
            self.rig.feed(30)
        self.replace_driver()

    def second_peer(self):
        rig = self.rig
        if rig.config["mirrors.dm.sink.bind"]:
            onlooker = rig.connect(self.pick(False, True))
            self.run(300)
            self.hang()
            assert not onlooker.socket.poll(0)
            onlooker.close()

    def restart_daemon(self):
        rig = self.rig
        ending = self.pick("kill", "stop", "hang and kill", "hang and stop")
        if ending.startswith("hang"):
            self.hang()
        elif ending == "kill":
            rig.camera.send(self.frames[0])  # it may be anywhere in that frame
        rig.stop() if ending == "stop" else getattr(rig.daemon, ending.split()[-1])()
        lost = self.pick(
            "nothing", "records", "marks", "both" if self.reports or "kill" in ending else "nothing"
        )
        if lost in ("records", "both"):
            rig.lose_records()
        if lost in ("marks", "both"):
            shutil.rmtree(rig.marks)
        stroke = self.pick(0.125, 0.25, 0.5)
        rig.config.update(
            {
                "mirrors.dm.limits.min": -stroke,
                "mirrors.dm.limits.max": stroke,
                "mirrors.dm.limits.step": self.pick(1 / 256, 1 / 64),
                "mirrors.dm.park": self.random.uniform(-stroke, stroke, ACTUATORS).tolist(),
                "mirrors.dm.offset": self.random.uniform(-0.1, 0.1, ACTUATORS).tolist(),
            }
        )
        self.start_daemon()

    def mishaps(self):
        of_peers = [self.be_slow, self.hang, self.replace_driver, self.hang_and_be_replaced, self.second_peer]
        return of_peers + [self.restart_daemon] * 3

    def blow(self, rounds, commands):
        mishaps = self.mishaps()
        for _ in range(rounds):
            for at in self.random.permutation(len(mishaps)):
                self.close()
                self.run(-(-commands // (rounds * len(mishaps))))
                mishaps[at]()
        self.close()
        self.rig.stop()


class RankStorm(MirrorStorm):
    def suspend_rank(self):
        rank = self.pick(0, 1, 2)
        self.rig.daemon.signal_rank(rank, signal.SIGSTOP)
        for at in range(self.pick(1, 30)):
            self.rig.camera.send(self.frames[at])
        self.rig.daemon.signal_rank(rank, signal.SIGCONT)

    def kill_rank(self):
        self.rig.camera.send(self.frames[0])  # it may be anywhere in that frame
        self.rig.daemon.signal_rank(self.seen["killed"] % 3, signal.SIGKILL)
        self.seen["killed"] += 1
        self.rig.daemon.wait_failed()
        self.start_daemon()

    def mishaps(self):
        return [self.suspend_rank, self.kill_rank] * 2 + [self.hang, self.restart_daemon]


@pytest.mark.parametrize("reports", [True, False], ids=["reporting", "silent"])
@pytest.mark.timeout(600)
def test_the_mirror_never_jumps_while_ranks_are_killed_and_suspended(rig, reports):
    rig.config.set_direct()
    rig.config.update({"mirrors.dm.sink.bind": True, "mirrors.dm.limits.step": 1 / 64, "safety.ramp_s": 0.02})
    use_ranks(rig, 3, "rows", [*SHARED_MEMORY, *KILLS_AT_ONCE])
    storm = RankStorm(rig, reports, seed=4)
    storm.blow(rounds=3, commands=5000)
    assert storm.seen["killed"] == 6 and storm.seen["whole steps"] > 1000, storm.seen


@pytest.mark.parametrize(
    ("reports", "direct", "bind", "commands"),
    [
        (True, True, True, int(os.environ.get("AORTC_STORM_COMMANDS", 100_000))),
        (True, False, True, 20_000),
        (True, True, False, 20_000),
        (False, True, True, 20_000),
        (False, False, True, 20_000),
        (False, True, False, 20_000),
    ],
)
@pytest.mark.timeout(1800)
def test_the_mirror_never_jumps_in_a_storm(rig, reports, direct, bind, commands):
    commands = min(commands, 20_000) if is_sanitized() else commands
    rig.config.set_direct(direct)
    rig.config.update({"mirrors.dm.sink.bind": bind, "mirrors.dm.limits.step": 1 / 64, "safety.ramp_s": 0.02})
    storm = MirrorStorm(rig, reports, seed=3)
    storm.blow(rounds=5, commands=commands)
    assert rig.surface.commands >= commands
    assert storm.seen["whole steps"] > commands / 4 and storm.seen["outside"] > 0, storm.seen
    assert reports or storm.seen["unknown"] >= 10, storm.seen
