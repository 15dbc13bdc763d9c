"""The client of test_hosts.py. It runs on the head of a `Network`."""

import subprocess
import sys
from pathlib import Path

import shardjoin
from tests.runtime.network import RAY_ADDRESS, WORKERS, link_of
from tests.runtime.support import MOVING_JOIN, create_tables, eventually, moving_join_answer
from tests.support.cases import CASES
from tests.test_cases import check

ROWS = 2_000_000
HOSTS = {"a1": WORKERS[0], "a2": WORKERS[1], "b1": WORKERS[1], "b2": WORKERS[0]}
SHARDS = [{"replicas": ["a1", "a2"]}, {"replicas": ["b1", "b2"]}]


def received_bytes():
    """By the head itself: what the bridge passes from worker to worker is not counted."""
    lines = Path("/proc/net/dev").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if "bridge0" in line)


def main(data):
    config = {
        "path": str(data / "db"),
        "ray": {"address": RAY_ADDRESS},
        "clusters": {"test": {"shards": SHARDS}},
    }
    with shardjoin.connect(
        config | {"nodes": {node: {"host": host} for node, host in HOSTS.items()}}
    ) as db:
        for case in sorted((CASES / "answers").glob("*.sql")):
            check(case, db)
        create_tables(db, ROWS)
        assert not list(data.glob("db/**/*.arrow")), "the head has parts"

        before = received_bytes()
        result = db.query(MOVING_JOIN)
        assert result.rows() == moving_join_answer(ROWS)
        assert received_bytes() - before < result.stats.bytes_moved / 10, (
            "rows went through the head"
        )

    # With no hosts in the config, the nodes must find their way back to their parts.
    with shardjoin.connect(config, settings={"receive_timeout": 5}) as db:
        assert db.query(MOVING_JOIN).rows() == moving_join_answer(ROWS)

        subprocess.run(["ip", "link", "set", link_of(WORKERS[0]), "down"], check=True)
        result = db.query(MOVING_JOIN)
        assert (result.rows(), result.stats.retries) == (moving_join_answer(ROWS), 1)
        db.query(f"INSERT INTO all_t VALUES ({ROWS}, 0), ({ROWS + 1}, 1)")
        assert db.query(MOVING_JOIN).rows() == moving_join_answer(ROWS + 2)
        eventually(lambda: {node.name for node in db.nodes() if node.alive} == {"a2", "b1"})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
