"""Generated queries on our own engine, which loses and repeats rows just as ClickHouse does.

FUZZ_EXAMPLES and FUZZ_SEED run more of them.
"""

import os
import re
from contextlib import ExitStack
from dataclasses import replace
from functools import cache

import pytest
from hypothesis import HealthCheck, Phase, assume, given, note, seed, settings
from hypothesis import strategies as st

import shardjoin
from shardjoin.preview import offline_scope
from shardjoin.rewriter.check.scripts import check_script, fix_script
from shardjoin.rewriter.modes.assumptions import Assumptions
from shardjoin.rewriter.schema import Script, read_schema
from tests.differential.queries import queries
from tests.differential.tables import tables
from tests.differential.test_against_one_node import AS_WRITTEN, MEANINGS, one_node_answer
from tests.support.cases import wipe
from tests.support.clickhouse import ClickHouseError

RIGHT_TABLE = re.compile(r"(JOIN |IN \(SELECT [^()]*? FROM )(t\d) ")


def often_alike(**options):
    """The proof is at stake only where it might say yes."""

    def alike(made):
        return tuple(replace(table, key_type="Int64", sharding_key="k") for table in made)

    return tables(**options).map(alike) | tables(**options)


def for_generated(*strategies):
    def run(test):
        limits = settings(
            max_examples=int(os.environ.get("FUZZ_EXAMPLES", "40")),
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
            phases=(Phase.generate, Phase.shrink),
            report_multiple_bugs=False,
        )
        seed(int(os.environ.get("FUZZ_SEED", "0")))(limits(given(*strategies)(test)))()

    return run


@pytest.fixture
def prepare(clickhouse):
    """Gives a session on shards that hold the tables, its schema, and the one-node answer."""
    clickhouse.tsv(f"SET {AS_WRITTEN}")
    with ExitStack() as stack:
        cluster_of = cache(
            lambda n: stack.enter_context(shardjoin.connect(shards=n, runtime="inline"))
        )

        def prepared(shards, tables, query, meaning):
            try:
                expected = one_node_answer(clickhouse, tables, query, meaning)
            except ClickHouseError:
                assume(False)
            script = ";\n".join(statement for table in tables for statement in table.statements())
            note(f"{script};\n{query.text()};")
            wipe(cluster_of(shards))
            cluster_of(shards).script(script)
            return cluster_of(shards).session(settings=meaning), script, sorted(expected)

        yield prepared


def answer(session, sql, mode):
    note(f"{mode}: {sql}")
    result = session.query(sql, settings={"distributed_product_mode": mode})
    return sorted(result.format("TSV").decode().splitlines())


def test_a_query_that_passes_or_is_fixed_gives_the_one_node_answer(prepare):
    modes = st.sampled_from(("local", "global", "allow", "deny"))
    cases = (often_alike(stray_rows=False), queries(correlated=False), MEANINGS)

    @for_generated(st.sampled_from((2, 3)), *cases, modes, st.randoms())
    def holds(shards, tables, query, meaning, mode, random):
        session, ddl, expected = prepare(shards, tables, query, meaning)
        scope = offline_scope(None, shards, meaning | {"distributed_product_mode": mode})
        schema = read_schema([Script("schema", ddl)], scope)
        schema = replace(schema, assumptions=Assumptions(all_placed=random.random() < 0.7))
        by_hand = RIGHT_TABLE.sub(
            lambda m: f"{m[1]}{m[2]}{'_local' * (random.random() < 0.2)} ", query.text()
        )
        script = Script("query", by_hand)
        if all(finding.kind.is_warning for finding in check_script(script, schema).findings):
            assert answer(session, script.text, mode) == expected

        fixed = fix_script(script, schema).script
        assert answer(session, fixed.text, "deny") == expected
        left = {finding.kind for finding in check_script(fixed, schema).findings}
        assert left <= (set() if schema.assumptions.all_placed else {"could-be-local"})
        assert fix_script(fixed, schema).script == fixed


def test_explain_syntax_gives_sql_with_the_same_answer_under_deny(prepare):
    @for_generated(st.sampled_from((2, 3)), often_alike(), queries(correlated=False), MEANINGS)
    def holds(shards, tables, query, meaning):
        session, _, expected = prepare(shards, tables, query, meaning)
        lines = session.query(f"EXPLAIN SYNTAX {query.text()}").rows()
        assert answer(session, "\n".join(line for (line,) in lines), "deny") == expected
