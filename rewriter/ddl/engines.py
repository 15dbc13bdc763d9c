"""What a table's ENGINE clause means, and whether we can run it."""

from __future__ import annotations

from collections.abc import Mapping

from sqlglot import exp

from shardjoin.rewriter.catalog import Distributed, Table, TableName
from shardjoin.rewriter.resolve import Scope, resolve_key
from shardjoin.rewriter.sql import place, to_sql
from shardjoin.rewriter.sql.nodes import bare
from shardjoin.rewriter.statements import Engine
from shardjoin.semantics.errors import Code, Error, near, not_implemented
from shardjoin.semantics.expr import Column, columns_in
from shardjoin.semantics.functions import is_deterministic
from shardjoin.semantics.types import Kind

_MERGE_TREES = ("MergeTree", "ReplicatedMergeTree", "SharedMergeTree")
_MOST_ARGUMENTS = {"MergeTree": 0, "ReplicatedMergeTree": 2, "SharedMergeTree": 2}
_MOST_ARGUMENTS |= {"Memory": 0, "Log": 0, "TinyLog": 0, "StripeLog": 0, "Distributed": 5}
_IN_CLICKHOUSE = (
    *("Buffer", "Dictionary", "EmbeddedRocksDB", "Executable", "File", "GenerateRandom", "HDFS"),
    *("Iceberg", "DeltaLake", "Hudi", "JDBC", "Join", "Kafka", "KeeperMap", "Merge", "MongoDB"),
    *("MySQL", "NATS", "Null", "ODBC", "PostgreSQL", "RabbitMQ", "Redis", "S3", "S3Queue", "Set"),
    *("SQLite", "URL", "AzureBlobStorage", "TimeSeries", "View", "MaterializedView"),
)
# With these ClickHouse drops rows of its own accord. The other table settings only tune it.
_DROPPING_SETTINGS = (
    "non_replicated_deduplication_window",
    "max_rows_to_keep",
    "max_bytes_to_keep",
)
_WHOLE_NUMBERS = (Kind.DATE, Kind.DATE32, Kind.DATETIME, Kind.ENUM)


def key_parts(key: exp.Expr | None) -> tuple[exp.Expr, ...]:
    """The expressions of a key. Parts are stored ascending, whatever direction it gives."""
    if key is None:
        return ()
    key = bare(key)
    is_list = isinstance(key, exp.Tuple) or (isinstance(key, exp.Anonymous) and key.name == "tuple")
    parts = key.expressions if is_list else [key]
    return tuple(bare(part.this if isinstance(part, exp.Ordered) else part) for part in parts)


def sorting_key(engine: Engine) -> tuple[exp.Expr, ...]:
    return key_parts(engine.keys.get("ORDER BY") or engine.keys.get("PRIMARY KEY"))


def target_of(engine: Engine, database: str, own_database: str) -> Distributed | None:
    if engine.name != "Distributed":
        return None
    if not 3 <= len(engine.args) <= 5:
        message = "Distributed takes a cluster, a database, a table and perhaps a sharding key"
        raise Error(Code.NUMBER_OF_ARGUMENTS_DOESNT_MATCH, message)
    cluster, local_database, table = (_word(arg, database) for arg in engine.args[:3])
    key = engine.args[3] if len(engine.args) > 3 else None
    return Distributed(cluster, TableName(local_database or own_database, table), key)


def _word(node: exp.Expr, database: str) -> str:
    """A name, quoted or not. `my-cluster` needs no quotes in ClickHouse."""
    if node.is_string or (isinstance(node, exp.Column) and not node.table):
        return node.name
    if isinstance(node, exp.Sub):
        return to_sql(node).replace(" ", "")
    if isinstance(node, exp.Anonymous) and node.name.lower() in ("currentdatabase", "database"):
        return database
    raise Error(Code.BAD_ARGUMENTS, f"Expected a name, not {to_sql(node)}", *place(node))


def check_engine(engine: Engine) -> None:
    name = engine.name
    if name not in _MOST_ARGUMENTS:
        if name.endswith("MergeTree") or name in _IN_CLICKHOUSE or name[0].islower():
            hint = near(name, (known for known in _MOST_ARGUMENTS if known.lower() == name.lower()))
            if not hint:
                raise not_implemented(f"The table engine {name}")
        raise Error(
            Code.UNKNOWN_STORAGE, f"Unknown table engine {name}{near(name, _MOST_ARGUMENTS)}"
        )
    if len(engine.args) > _MOST_ARGUMENTS[name]:
        message = f"Engine {name} cannot take {len(engine.args)} arguments"
        raise Error(Code.NUMBER_OF_ARGUMENTS_DOESNT_MATCH, message)
    if engine.keys and name not in _MERGE_TREES:
        raise Error(Code.BAD_ARGUMENTS, f"Engine {name} takes no {next(iter(engine.keys))}")
    if engine.ttl:
        raise not_implemented("TTL")
    for setting in _DROPPING_SETTINGS:
        if engine.settings.get(setting):
            raise not_implemented(f"The table setting {setting}")


def check_keys(table: Table, engine: Engine, scope: Scope) -> None:
    columns = {c.name: Column(c.name, c.type) for c in table.columns if c.is_stored}
    for clause, key in engine.keys.items():
        for part in key_parts(key):
            _check_key(clause, part, columns, engine, scope)
    primary = list(map(to_sql, key_parts(engine.keys.get("PRIMARY KEY"))))
    if primary != list(map(to_sql, table.order_by))[: len(primary)]:
        raise Error(Code.BAD_ARGUMENTS, "The primary key must be a prefix of the sorting key")
    if table.distributed:
        _check_target(table, table.distributed, columns, scope)


def _check_key(
    clause: str, part: exp.Expr, columns: Mapping[str, Column], engine: Engine, scope: Scope
) -> None:
    key = resolve_key(part, columns, scope)
    if not is_deterministic(key) or not columns_in(key):
        message = (
            f"{clause} must depend on the row and on nothing else, and {to_sql(part)} does not"
        )
        raise Error(Code.BAD_ARGUMENTS, message, *place(part))
    if key.type.nullable and not engine.settings.get("allow_nullable_key"):
        message = f"{clause} holds the Nullable {to_sql(part)}, and allow_nullable_key is not set"
        raise Error(Code.ILLEGAL_COLUMN, message, *place(part))


def _check_target(
    table: Table, target: Distributed, columns: Mapping[str, Column], scope: Scope
) -> None:
    scope.topology.cluster(target.cluster)
    if target.local == table.name:
        raise Error(Code.INFINITE_LOOP, f"Distributed table {table.name} looks at itself")
    if target.sharding_key is None:
        return
    type_ = resolve_key(target.sharding_key, columns, scope).type
    if type_.nullable or not (type_.is_integer or type_.kind in _WHOLE_NUMBERS):
        message = f"The sharding key has type {type_} and must be an integer, such as a hash"
        raise Error(Code.TYPE_MISMATCH, message, *place(target.sharding_key))
