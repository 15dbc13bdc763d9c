"""SQL that only ClickHouse can run still resolves, and hides none of its tables."""

import pytest
from sqlglot import exp

from shardjoin.plan.relation import Filter, Project
from shardjoin.plan.resolved import Join, Scan, Subquery
from shardjoin.rewriter.resolve import resolve
from shardjoin.rewriter.sql import parse
from shardjoin.semantics.expr import walk
from shardjoin.semantics.quoting import quote
from tests.sql.samples import lenient_scope, samples


def scans(root):
    for node in root.walk():
        exprs = [expr for _, expr in node.items] if isinstance(node, Project) else []
        if isinstance(node, Filter | Join) and node.condition:
            exprs = [node.condition]
        if isinstance(node, Scan):
            yield node
        for part in (part for expr in exprs for part in walk(expr)):
            if isinstance(part, Subquery):
                yield from scans(part.query)


def test_clickhouse_parses_the_samples(clickhouse):
    for source in (*samples("schema.sql"), *samples("queries.sql")):
        assert clickhouse.tsv(f"SELECT formatQuery({quote(source.text)})")


def test_the_schema_is_followed():
    scope = lenient_scope()
    events = scope.catalog.tables["shop", "events"]
    types = {column.name: str(column.type) for column in events.columns}
    assert (events.distributed.cluster, events.distributed.local) == (
        "{cluster}",
        ("shop", "events_local"),
    )
    assert (types["items.price"], types["ip"]) == ("Array(Decimal(9, 2))", "IPv6")
    assert [column.name for column in scope.catalog.tables["shop", "names"].columns] == [
        "id",
        "name",
        "parent",
    ]


@pytest.mark.parametrize("source", samples("queries.sql"), ids=lambda source: f"line {source.line}")
def test_every_table_is_found(source):
    scope = lenient_scope()
    ast = parse(source).ast
    known = (
        (table, scope.catalog.tables.get((table.db or "default", table.name)))
        for table in ast.find_all(exp.Table)
    )
    named = {id(node) for node, table in known if table and not table.view}
    assert named <= {id(scan.syntax) for scan in scans(resolve(ast, scope).root)}
