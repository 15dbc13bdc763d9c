"""The coordinator that chaos.py runs and kills. It works until its standard input closes."""

import itertools
import json
import os
import random
import sys
import threading
import time
import traceback
from functools import cache
from pathlib import Path

import numpy as np

import shardjoin

SHARDS = [["node1", "node3"], ["node2", "node4"]]
NODES = [node for replicas in SHARDS for node in replicas]
CUSTOMERS = 1009
COUNTERS = 300
SCHEMA = f"""
CREATE TABLE IF NOT EXISTS events_local (id Int64, batch Int64, buyer Int64, seller Int64) ENGINE = MergeTree ORDER BY id;
CREATE TABLE IF NOT EXISTS events AS events_local ENGINE = Distributed(main, default, events_local, buyer);
CREATE TABLE IF NOT EXISTS customers_local (id Int64, credit Int64) ENGINE = MergeTree ORDER BY id;
CREATE TABLE IF NOT EXISTS customers AS customers_local ENGINE = Distributed(main, default, customers_local, id);
INSERT INTO customers SETTINGS insert_deduplication_token = 'once' SELECT number, number * number FROM numbers({CUSTOMERS});
CREATE TABLE IF NOT EXISTS totals_local (batch Int64, events UInt64, ids Int64, credit Int64) ENGINE = SummingMergeTree PARTITION BY batch % 2 ORDER BY batch;
CREATE TABLE IF NOT EXISTS totals AS totals_local ENGINE = Distributed(main, default, totals_local, batch);
CREATE MATERIALIZED VIEW IF NOT EXISTS totalling TO totals_local AS SELECT batch, count() AS events, sum(id) AS ids, sum(buyer * buyer) AS credit FROM events_local GROUP BY batch;
CREATE TABLE IF NOT EXISTS gauges_local (id Int64, n Int64) ENGINE = ReplacingMergeTree ORDER BY id;
CREATE TABLE IF NOT EXISTS gauges AS gauges_local ENGINE = Distributed(main, default, gauges_local, id + n);
INSERT INTO gauges SETTINGS insert_deduplication_token = 'once' SELECT number, 0 FROM numbers({COUNTERS});
CREATE TABLE IF NOT EXISTS dials_local (id Int64, n_a Int32) ENGINE = MergeTree PARTITION BY id % 3 ORDER BY id;
CREATE TABLE IF NOT EXISTS dials (id Int64) ENGINE = Distributed(main, default, dials_local, id);
INSERT INTO dials SETTINGS insert_deduplication_token = 'once' SELECT number FROM numbers({COUNTERS});
"""
# On `buyer` it runs in place while the tables are placed; on `seller` it always moves rows.
JOIN = "SELECT batch, count(), sum(e.id), sum(credit) FROM events e JOIN customers c ON e.{} = c.id GROUP BY batch"
# A view fills `totals`, which must therefore have the same batches as `events`, and say the same.
QUESTIONS = {"buyer": JOIN.format("buyer"), "seller": JOIN.format("seller")}
QUESTIONS["totals"] = "SELECT * FROM totals FINAL"
# All the counters of a table go up at once: by new versions, or by a mutation.
READINGS = {
    "gauges": "SELECT n, count() FROM gauges FINAL GROUP BY n",
    "dials": "SELECT COLUMNS('^n_'), count() FROM cluster(main, default, dials_local) GROUP BY ALL",
}

_telling = threading.Lock()
_all_alive = threading.Event()


def rows_of(batch):
    ids = batch * 100_000 + np.arange(random.Random(batch).choice([1, 2, 30, 500, 4000]))
    return {
        "id": ids,
        "batch": ids // 100_000,
        "buyer": ids % CUSTOMERS,
        "seller": ids * 7 % CUSTOMERS,
    }


@cache
def expected_row(batch, question):
    rows, column = rows_of(batch), "buyer" if question == "totals" else question
    return [batch, len(rows["id"]), int(rows["id"].sum()), int((rows[column] ** 2).sum())]


def tell(*event):
    with _telling:
        print(json.dumps(event), flush=True)


def succeeds(action, *args, **kwargs):
    try:
        return action(*args, **kwargs)
    except shardjoin.Error as error:
        tell("error", error.code, "\n".join([str(error), *getattr(error, "__notes__", ())]))
        return None


def insert(db, batch, in_doubt=False):
    """A batch always goes the same way, so that its token is known when it is sent again."""
    rows, way = rows_of(batch), random.Random(-batch).randrange(8)
    session = db.session({"insert_deduplication_token": str(batch)}, shard=1 + way % 2)
    tell("inserting", batch)
    if way < 3:
        numbers = f"numbers({rows['id'][0]}, {len(rows['id'])})"
        select = (
            f"SELECT number, {batch}, number % {CUSTOMERS}, number * 7 % {CUSTOMERS} FROM {numbers}"
        )
        done = succeeds(session.query, f"INSERT INTO events {select}")
    else:  # rows put straight into the local table leave work for REBALANCE
        done = succeeds(session.insert, "events_local" if way == 7 else "events", rows)
    tell(*(("insert failed", batch, in_doubt) if done is None else ("inserted", batch)))
    return done is not None


def ask(db, question):
    tell("asking", question)
    if (result := succeeds(db.query, QUESTIONS[question])) is not None:
        tell("answered", question, result.rows())
    return result is not None


def count_up(db, table, dice):
    if (reading := succeeds(db.query, READINGS[table])) is None:
        return
    tell("read", table, reading.rows())
    n, column = reading.rows()[0][0] + 1, reading.columns[0]
    tell("raising", table)
    if table == "gauges":
        step = f"INSERT INTO gauges SELECT number, {n} FROM numbers({COUNTERS})"
    else:
        step = f"ALTER TABLE dials_local UPDATE {column} = {column} + 1 WHERE 1"
    tell("raised" if succeeds(db.query, step) is not None else "not raised", table)
    if table == "dials":
        alter(db, column, dice)


def alter(db, column, dice):
    action = dice.choice(
        [
            f"RENAME COLUMN {column} TO {'n_b' if column == 'n_a' else 'n_a'}",
            f"MODIFY COLUMN {column} {dice.choice(['Int32', 'Int64', 'UInt32'])}",
            "ADD COLUMN IF NOT EXISTS note String DEFAULT toString(id)",
            "DROP COLUMN IF EXISTS note",
            "DETACH PARTITION 1, ATTACH PARTITION 1",
        ]
    )
    if succeeds(db.query, f"ALTER TABLE dials_local {action}") is not None:
        tell("altered")


def rebalance(db, dice):
    table = dice.choice(["events", "events", "customers", "gauges", "totals"])
    if succeeds(db.query, f"OPTIMIZE TABLE {table} REBALANCE") is not None:
        tell("rebalanced")
    if dice.random() < 0.1 and succeeds(db.query, f"OPTIMIZE TABLE {table} FINAL") is not None:
        tell("merged")


def report_nodes(db):
    alive = [node.pid for node in db.nodes() if node.alive]
    tell("nodes", alive)
    if len(alive) == len(NODES):
        _all_alive.set()
    else:
        _all_alive.clear()
    return _all_alive.is_set()


def repeat(stop, pause, action):
    def loop():
        try:
            while not stop.wait(pause):
                action()
                _all_alive.wait(pause * 10)  # slower while a node restarts, which needs the CPU
        except BaseException:
            traceback.print_exc()
            os._exit(1)

    thread = threading.Thread(target=loop)
    thread.start()
    return thread


def main(path, seed, weights, first_batch, in_doubt):
    shards = [{"weight": w, "replicas": r} for w, r in zip(weights, SHARDS, strict=True)]
    config = {"path": path, "clusters": {"main": {"shards": shards}}}
    dice, batches, stop = random.Random(seed), itertools.count(first_batch), threading.Event()
    with shardjoin.connect(config) as db:
        db.script(SCHEMA)
        ask(db, "buyer")
        for batch in in_doubt:
            assert insert(db, batch, in_doubt=True)
        threads = [
            *(repeat(stop, 0.05, lambda: insert(db, next(batches))) for _ in range(2)),
            repeat(stop, 0.1, lambda: ask(db, "buyer")),
            repeat(stop, 0.1, lambda: ask(db, "seller")),
            repeat(stop, 0.2, lambda: ask(db, "totals")),
            repeat(stop, 0.2, lambda: count_up(db, "gauges", dice)),
            repeat(stop, 0.2, lambda: count_up(db, "dials", dice)),
            repeat(stop, 0.15, lambda: rebalance(db, dice)),
            repeat(stop, 0.03, lambda: report_nodes(db)),
        ]
        sys.stdin.read()
        stop.set()
        for thread in threads:
            thread.join()
        while not report_nodes(db):
            time.sleep(0.1)
        assert all(ask(db, question) for question in QUESTIONS)
        for table, reading in READINGS.items():
            tell("read", table, db.query(reading).rows())
        parts = db.query("SELECT name, replicas FROM system.parts").rows()
        Path(path, "parts.json").write_text(json.dumps(parts))
    tell("finished")


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
