"""Generated queries give ClickHouse's one-node answer, however the rows are sharded.

`make fuzz EXAMPLES=20000 SEED=1` runs more of them.
"""

import os
from collections import Counter
from contextlib import ExitStack
from functools import cache

import pytest
from hypothesis import HealthCheck, Phase, given, note, seed, settings
from hypothesis import strategies as st

import shardjoin
from shardjoin.coordinator.planner import merges
from shardjoin.coordinator.planner.reduction import Reduction
from shardjoin.shard.join import band
from tests.differential.queries import queries
from tests.differential.tables import tables
from tests.support.clickhouse import ClickHouseError
from tests.test_cases import SPILLING

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "300"))
MEANINGS = st.fixed_dictionaries(
    {"join_use_nulls": st.sampled_from((0, 1)), "transform_null_in": st.sampled_from((0, 0, 0, 1))}
)
METHODS = st.sampled_from(
    ({}, {"join_algorithm": "hash"}, {"join_algorithm": "prefer_partial_merge"}, SPILLING)
)
SHARDS = st.sampled_from((2, 3, 4, 5, 1))
TRIALS = st.tuples(queries(), MEANINGS, METHODS)
QUERIES_FOR_A_LAYOUT = 5  # making the tables takes longer than a query
# The oracle runs each query as written: its optimiser has faults of its own.
AS_WRITTEN = "query_plan_enable_optimizations = 0, enable_join_runtime_filters = 0, max_threads = 1"


@pytest.fixture
def cluster_of():
    with ExitStack() as stack:
        yield cache(lambda n: stack.enter_context(shardjoin.connect(shards=n, runtime="inline")))


def test_generated_queries(cluster_of, clickhouse, monkeypatch):
    # So that small tables take both ways to merge, and are reduced about half the times they can be.
    monkeypatch.setattr(merges, "MANY_GROUPS", 4)
    monkeypatch.setattr(band, "MANY_CANDIDATES", 2)
    monkeypatch.setattr(
        Reduction, "cost", property(lambda self: len(self.by.node.columns) % 2 * 1e9)
    )
    clickhouse.tsv(f"SET {AS_WRITTEN}")
    tally = Counter()

    @seed(int(os.environ.get("FUZZ_SEED", "0")))
    @settings(
        max_examples=EXAMPLES // QUERIES_FOR_A_LAYOUT,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
        phases=(Phase.generate, Phase.shrink),
        report_multiple_bugs=False,
    )
    @given(SHARDS, tables(), st.tuples(*[TRIALS] * QUERIES_FOR_A_LAYOUT))
    def agrees(shards, tables, trials):
        db = cluster_of(shards)
        note(load(db, tables))
        for query, meaning, method in trials:
            note(f"{query.text()}; -- {meaning | method}")
            try:
                expected = one_node_answer(clickhouse, tables, query, meaning)
            except ClickHouseError:
                tally["refused by ClickHouse"] += 1
                continue
            assert sharded_answer(db, query, meaning | method) == expected
            tally["agreed, with rows" if expected else "agreed, empty"] += 1

    agrees()
    print(dict(tally))
    assert tally["agreed, with rows"] > EXAMPLES / 3


def load(db, tables):
    script = "".join(f"{statement};\n" for table in tables for statement in table.statements())
    db.script(f"DROP DATABASE IF EXISTS fuzz; CREATE DATABASE fuzz; USE fuzz; {script}")
    return script


def one_node_answer(clickhouse, tables, query, meaning):
    clickhouse.tsv(f"SET {', '.join(f'{name} = {value}' for name, value in meaning.items())}")
    return _lines(clickhouse.tsv(query.text(table.on_one_node() for table in tables)), query)


def sharded_answer(db, query, settings):
    return _lines(db.query(query.text(), settings=settings).format("TSV").decode(), query)


def _lines(output, query):
    return output.splitlines() if query.ordered else sorted(output.splitlines())
