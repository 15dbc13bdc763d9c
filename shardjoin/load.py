"""Making a local and a Distributed table for the columns that files have."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from shardjoin.client import Cluster
from shardjoin.formats.input.names import ColumnNames
from shardjoin.formats.rows import Header
from shardjoin.plan.topology import Topology
from shardjoin.rewriter.sql import parse_expression, quote_identifier, to_sql
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Column
from shardjoin.semantics.quoting import quote
from shardjoin.semantics.types import DataType, Kind


@contextmanager
def created_tables(
    db: Cluster, table: str, header: Header, shard_by: str | None, cluster: str | None
) -> Iterator[list[str]]:
    """Gives the statements that it ran. If the block fails, the tables are dropped again."""
    database, name = table.split(".", 1) if "." in table else ("default", table)
    prefix = f"{quote_identifier(database)}." if "." in table else ""
    local, distributed = (prefix + quote_identifier(n) for n in (f"{name}_local", name))
    if db.query(f"EXISTS TABLE {distributed}").rows() == [(1,)]:
        message = f"Table {table} already exists. Leave out --create to add rows to it"
        raise Error(Code.TABLE_ALREADY_EXISTS, message)
    columns = ", ".join(f"{quote_identifier(column)} {type_}" for column, type_ in header)
    key, order = _keys(shard_by, header)
    target = [cluster or _only_cluster(db._coordinator.topology), database, f"{name}_local"]
    statements = {
        local: f"CREATE TABLE {local} ({columns}) ENGINE = MergeTree ORDER BY {order}",
        distributed: f"CREATE TABLE {distributed} AS {local} "
        f"ENGINE = Distributed({', '.join(map(quote, target))}, {key})",
    }
    with ExitStack() as undo:
        for created, statement in statements.items():
            try:
                db.query(statement)
            except Error as error:
                raise Error(Code(error.code), f"{error.message}, in: {statement}") from None
            undo.callback(db.query, f"DROP TABLE {created}", {"max_execution_time": 0})
        yield list(statements.values())
        undo.pop_all()


def _only_cluster(topology: Topology) -> str:
    names = list(topology.clusters) or ["default"]
    if len(names) > 1:
        message = f"The config has the clusters {', '.join(names)}. Choose one with --cluster"
        raise Error(Code.BAD_ARGUMENTS, message)
    return names[0]


def _keys(shard_by: str | None, header: Header) -> tuple[str, str]:
    """The sharding key and the sorting key. Rows sharded by a column are also sorted by it."""
    if shard_by is None:
        return "rand()", "tuple()"
    name = ColumnNames([Column(*column) for column in header]).find(shard_by.strip("`"))
    if name is None:
        return to_sql(parse_expression(shard_by)), "tuple()"
    type_, column = dict(header)[name], quote_identifier(name)
    return _as_sharding_key(column, type_), "tuple()" if type_.nullable else column


def _as_sharding_key(column: str, type_: DataType) -> str:
    """ClickHouse takes only an integer that is never NULL."""
    value = f"assumeNotNull({column})" if type_.nullable else column
    return value if type_.kind in (Kind.INT, Kind.UINT) else f"cityHash64({value})"
