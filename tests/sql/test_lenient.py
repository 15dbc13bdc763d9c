"""SQL that only ClickHouse can run still resolves, and hides none of its tables."""

from pathlib import Path

import pytest
from sqlglot import exp

from rewriter.catalog import Catalog
from rewriter.resolve import Scope, resolve
from rewriter.schema.replay import replayed
from rewriter.sql import parse, split
from rewriter.topology import Topology
from rewriter.tree import Join, Scan, Subquery
from semantics.expr import walk
from semantics.relation import Filter, Project
from semantics.settings import Settings
from semantics.types import quote


def statements(name):
    return split((Path(__file__).parent / name).read_text("utf-8"))


@pytest.fixture(scope="module")
def scope():
    scope = Scope(Catalog(), Topology(), "default", Settings(), lenient=True)
    for source in statements("schema.sql"):
        scope = replayed(parse(source), scope)
    return scope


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
    for source in (*statements("schema.sql"), *statements("queries.sql")):
        assert clickhouse.tsv(f"SELECT formatQuery({quote(source.text)})")


def test_the_schema_is_followed(scope):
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


@pytest.mark.parametrize(
    "source", statements("queries.sql"), ids=lambda source: f"line {source.line}"
)
def test_every_table_is_found(scope, source):
    ast = parse(source).ast
    known = (
        (table, scope.catalog.tables.get((table.db or "default", table.name)))
        for table in ast.find_all(exp.Table)
    )
    named = {id(node) for node, table in known if table and not table.view}
    assert named <= {id(scan.syntax) for scan in scans(resolve(ast, scope).root)}
