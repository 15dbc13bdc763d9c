"""Kills shards and the coordinator amid writes of every kind, and checks every answer.

    python -m tests.storage.chaos --kills 200 --seed 1

The coordinator is a child process (chaos_workload.py) that tells, line by line, what it is about
to do and what came of it. The order of those lines is all that the judge needs.
"""

import argparse
import json
import queue
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from tests.storage.chaos_workload import COUNTERS, NODES, expected_row

PATIENCE_SECONDS = 180
SHARD_OUT_OF_REACH = 279


class Judge:
    def __init__(self):
        self.stored = set()  # batches that were acknowledged, or have been seen
        self.in_doubt = set()  # begun, with no outcome yet
        self.refused = set()
        self.owed = {}  # for each question, what was stored when it last began
        self.counters = Counter()  # by table
        self.raising = set()  # the tables whose counters may have gone up by one more
        self.counts = Counter()

    def hear(self, event, *details):
        self.counts[event] += 1
        match event, details:
            case "inserting", [batch]:
                self.in_doubt.add(batch)
                self.refused.discard(batch)
            case "inserted", [batch]:
                self.in_doubt.discard(batch)
                self.stored.add(batch)
            case "insert failed", [batch, was_in_doubt]:
                if not was_in_doubt:
                    assert batch not in self.stored, f"the failed insert {batch} stored rows"
                    self.in_doubt.discard(batch)
                    self.refused.add(batch)
            case "asking", [column]:
                self.owed[column] = set(self.stored)
            case "answered", [column, rows]:
                self._check(self.owed[column], column, rows)
            case "raising", [table]:
                self.raising.add(table)
            case "raised" | "not raised", [table]:
                self.raising.discard(table)
                self.counters[table] += event == "raised"
            case "read", [table, rows]:
                n = self.counters[table]
                allowed = ([[n, COUNTERS]], [[n + (table in self.raising), COUNTERS]])
                assert rows in allowed, f"the counters of {table} are {rows}, and were all {n}"
                self.raising.discard(table)
                self.counters[table] = rows[0][0]
            case "error", [code, message]:
                assert code == SHARD_OUT_OF_REACH, message
                print(f"\r{message}", file=sys.stderr)

    def _check(self, owed, column, rows):
        found = {row[0] for row in rows}
        assert not owed - found, f"lost the batches {sorted(owed - found)}"
        strays = found - self.stored - self.in_doubt
        assert not strays, f"found the batches {sorted(strays)}, whose inserts failed"
        for row in rows:
            assert row == expected_row(row[0], column), f"{row} on {column} is wrong"
        self.stored |= found


class Coordinator:
    """One life of the workload's process."""

    def __init__(self, folder, judge, dice):
        self.judge = judge
        self.pids = set()
        self._killed = set()
        orders = {
            "path": str(folder),
            "seed": dice.getrandbits(32),
            "weights": [dice.randint(1, 3), dice.randint(1, 3)],
            "first_batch": max(judge.stored | judge.in_doubt | judge.refused, default=0) + 1,
            "in_doubt": sorted(judge.in_doubt),
        }
        command = [sys.executable, "-m", "tests.storage.chaos_workload", json.dumps(orders)]
        root = Path(__file__).parents[2]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=root
        )
        self._lines = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def run_for(self, seconds):
        deadline = time.monotonic() + seconds
        with suppress(queue.Empty):
            while (left := deadline - time.monotonic()) > 0:
                assert self._next(left), "the coordinator died by itself"

    def run_until(self, *events):
        awaited, deadline = set(events), time.monotonic() + PATIENCE_SECONDS
        while awaited:
            assert time.monotonic() < deadline, f"no progress: waited in vain for {awaited}"
            event = self._next(PATIENCE_SECONDS)
            assert event, "the coordinator died by itself"
            awaited.discard(event)

    def kill_shard(self, dice):
        """Whether one was running."""
        running = [child for child in self._descendants() if child.pid in self.pids - self._killed]
        if running:
            victim = dice.choice(sorted(running, key=lambda child: child.pid))
            self._killed.add(victim.pid)
            with suppress(psutil.NoSuchProcess):
                victim.kill()
                return True
        return False

    def kill(self, *, with_descendants):
        """Left alone, its descendants have to notice, and to let go of their folders."""
        descendants = self._descendants()
        self.process.kill()
        if with_descendants:
            kill_all(descendants)
        self._drain()
        return descendants

    def finish(self):
        self.process.stdin.close()
        self.run_until("finished")
        self._drain()
        assert self.process.returncode == 0

    def _descendants(self):
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(self.process.pid).children(recursive=True)
        return []

    def _listen(self):
        with self.process.stdout as lines:
            for line in lines:
                if line.startswith(b"[") and line.endswith(b"]\n"):
                    self._lines.put(json.loads(line))
        self._lines.put(None)

    def _next(self, timeout):
        if (line := self._lines.get(timeout=timeout)) is None:
            self._lines.put(None)
            return None
        if line[0] == "nodes":
            self.pids = set(line[1])
            if len(self.pids - self._killed) == len(NODES):
                return "all alive"
        else:
            self.judge.hear(*line)
        return line[0]

    def _drain(self):
        self.process.wait(PATIENCE_SECONDS)
        self.process.stdin.close()
        while self._next(PATIENCE_SECONDS):
            pass


def kill_all(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def chaos(folder, kills, seed, coordinator_every=20):
    """Raises AssertionError at the first fault. Gives how often each thing happened."""
    dice, judge, orphans = random.Random(seed), Judge(), []
    coordinator = Coordinator(folder, judge, dice)
    try:
        coordinator.run_until("inserted", "answered", "rebalanced", "altered", "all alive")
        for kill in range(1, kills + 1):
            coordinator.run_for(dice.uniform(0, 0.5))
            if kill % coordinator_every == 0:
                orphans += coordinator.kill(with_descendants=dice.random() < 0.5)
                judge.counts["coordinators killed"] += 1
                coordinator = Coordinator(folder, judge, dice)
            else:
                while not coordinator.kill_shard(dice):
                    coordinator.run_until("nodes")
                judge.counts["shards killed"] += 1
            print(f"\r{kill} of {kills} kills", end="\n" * (kill == kills), file=sys.stderr)
            # Now and then the next kill comes first, and may take a shard's last replica.
            if kill % coordinator_every == 0 or dice.random() < 0.7:
                coordinator.run_until("inserted", "answered", "all alive")
        coordinator.finish()
        assert not judge.in_doubt, f"never settled {judge.in_doubt}"
        check_files(folder)
        return judge.counts
    finally:
        kill_all([*coordinator.kill(with_descendants=True), *orphans])


def check_files(folder):
    """Each part is on both its replicas, and nothing else is on any."""
    listed = json.loads((folder / "parts.json").read_text())
    for node in NODES:
        found = {path.name for path in (folder / "nodes" / node / "parts").iterdir()}
        assert found == {f"{name}.part" for name, replicas in listed if node in replicas}
    assert all(len(replicas) == 2 for _, replicas in listed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        counts = chaos(Path(temporary), arguments.kills, arguments.seed)
    for event, count in sorted(counts.items()):
        print(f"{count:8,}  {event}")
    print("No acknowledged row lost, none doubled, no partial change, no wrong answer.")
