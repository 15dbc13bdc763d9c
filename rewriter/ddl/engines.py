"""What an ENGINE clause means: the engine as a value, and the keys that follow it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from shardjoin.plan.topology import BY_ADDRESS
from shardjoin.rewriter.catalog import Table, TableName
from shardjoin.rewriter.declarations import EngineClause
from shardjoin.rewriter.sql import place, to_sql
from shardjoin.rewriter.sql.nodes import bare, number
from shardjoin.semantics import engines as e
from shardjoin.semantics.errors import Code, Error, near, not_implemented

_MERGE_TREES = {
    f"{prefix}{merging.value}MergeTree": merging
    for prefix in ("", "Replicated", "Shared")
    for merging in e.Merging
}
# The fields that a MergeTree's arguments fill, and how many of them it needs.
_ARGUMENTS = {
    e.Merging.KEEP_ALL: ((), 0),
    e.Merging.AGGREGATING: ((), 0),
    e.Merging.REPLACING: (("version", "is_deleted"), 0),
    e.Merging.SUMMING: (("summed",), 0),
    e.Merging.COLLAPSING: (("sign",), 1),
    e.Merging.VERSIONED_COLLAPSING: (("sign", "version"), 2),
}
_PLAIN = ("Memory", "Log", "TinyLog", "StripeLog")
REMOTE = ("Remote", "RemoteSecure")  # Distributed over listed addresses; only `check` takes them
ENGINE_NAMES = (*_MERGE_TREES, *_PLAIN, "Null", "Distributed", "Merge", "Buffer")
_IN_CLICKHOUSE = (
    *("Dictionary", "EmbeddedRocksDB", "Executable", "File", "GenerateRandom", "HDFS"),
    *("Iceberg", "DeltaLake", "Hudi", "JDBC", "Join", "Kafka", "KeeperMap", "MongoDB", "MySQL"),
    *("NATS", "ODBC", "PostgreSQL", "RabbitMQ", "Redis", "S3", "S3Queue", "Set", "SQLite", "URL"),
    *("AzureBlobStorage", "AzureQueue", "TimeSeries", "View", "MaterializedView", "Alias"),
    *("ExecutablePool", "FileLog", "IcebergS3", "MaterializedPostgreSQL", "Loop", "FuzzJSON"),
)


def with_engine(table: Table, clause: EngineClause, database: str) -> Table:
    """`database` is what currentDatabase() means in the clause."""
    engine, keys = _engine(clause, database, table.name), clause.keys
    primary = keys.get("PRIMARY KEY")
    return replace(
        sorted_by(table, keys.get("ORDER BY") or primary),
        engine=engine,
        primary_key=key_parts(primary) if primary else None,
        partition_by=key_parts(keys.get("PARTITION BY")),
        sample_by=keys.get("SAMPLE BY"),
        sharding_key=_sharding_key(clause),
        ttl=clause.ttl,
        settings=clause.settings,
    )


def _sharding_key(clause: EngineClause) -> exp.Expr | None:
    """Remote has it last, after the user and the password if it has those."""
    if clause.name in REMOTE:
        return next((arg for arg in clause.args[3:][-1:] if not arg.is_string), None)
    return clause.args[3] if clause.name == "Distributed" and len(clause.args) > 3 else None


def sorted_by(table: Table, key: exp.Expr | None) -> Table:
    descending = (n for n, part in enumerate(_items(key)) if part.args.get("desc"))
    return replace(table, order_by=key_parts(key), descending=frozenset(descending))


def key_parts(key: exp.Expr | None) -> tuple[exp.Expr, ...]:
    return tuple(bare(p.this if isinstance(p, exp.Ordered) else p) for p in _items(key))


def _items(key: exp.Expr | None) -> Sequence[exp.Expr]:
    if key is None:
        return ()
    key = bare(key)
    is_list = isinstance(key, exp.Tuple) or (isinstance(key, exp.Anonymous) and key.name == "tuple")
    return key.expressions if is_list else [key]


def refusal(engine: e.Engine) -> Error:
    """A name in small letters is a table function's, after AS."""
    name = engine.name
    is_miscased = name.lower() in map(str.lower, ENGINE_NAMES)
    exists = name.endswith("MergeTree") or name in (*_IN_CLICKHOUSE, *REMOTE) or name[0].islower()
    if exists and not is_miscased:
        return not_implemented(f"The table engine {name}")
    return Error(Code.UNKNOWN_STORAGE, f"Unknown table engine {name}{near(name, ENGINE_NAMES)}")


def _engine(clause: EngineClause, database: str, own: TableName) -> e.Engine:
    name, args = clause.name, clause.args
    if name in _MERGE_TREES:
        return _merge_tree(e.MergeTreeEngine(name, _MERGE_TREES[name]), args)
    if name == "Distributed":
        _count(name, args, 3, 5, "a cluster, a database, a table and perhaps a sharding key")
        cluster, home, table = (_word(arg, database) for arg in args[:3])
        return e.DistributedEngine(cluster=cluster, database=home or own.database, table=table)
    if name in REMOTE and len(args) > 1 and all(map(_is_name, args[:2])):
        home, dot, table = to_sql(args[1]).strip("'").partition(".")
        if dot or (len(args) > 2 and _is_name(args[2])):
            home, table = (home, table) if dot else (_word(arg, database) for arg in args[1:3])
            cluster = BY_ADDRESS + args[0].name
            return e.DistributedEngine(name=name, cluster=cluster, database=home, table=table)
    if name == "Merge":
        _count(name, args, 2, 2, "a database and a pattern for the names of tables")
        is_pattern = isinstance(args[0], exp.Anonymous) and args[0].name.upper() == "REGEXP"
        _count("REGEXP", args[0].expressions if is_pattern else args[:1], 1, 1, "one pattern")
        home = _word(args[0].expressions[0] if is_pattern else args[0], database) or database
        tables = _word(args[1], database)
        return e.MergeEngine(database=home, tables=tables, database_is_pattern=is_pattern)
    if name == "Buffer":
        return _buffer(args, database)
    if name in _PLAIN or name == "Null":
        _count(name, args, 0, 0, "no arguments")
        return e.NullEngine() if name == "Null" else e.PlainEngine(name)
    return e.ForeignEngine(name)


def _merge_tree(engine: e.MergeTreeEngine, args: Sequence[exp.Expr]) -> e.MergeTreeEngine:
    if engine.is_replicated and args and args[0].is_string:
        keeper = tuple(arg.name for arg in args[:2] if arg.is_string)
        engine, args = replace(engine, keeper=keeper), args[len(keeper) :]
    fields, needed = _ARGUMENTS[engine.merging]
    _count(engine.name, args, needed, len(fields), " and ".join(fields) or "no columns")
    given = dict(zip(fields, args, strict=False))
    summed = tuple(map(_column_name, _items(given.pop("summed", None))))
    names = {field: _column_name(arg) for field, arg in given.items()}
    version, is_deleted, sign = map(names.get, ("version", "is_deleted", "sign"))
    return replace(engine, version=version, is_deleted=is_deleted, sign=sign, summed=summed)


def _buffer(args: Sequence[exp.Expr], database: str) -> e.BufferEngine:
    _count("Buffer", args, 9, 12, "a database, a table, and seven to ten numbers")
    home, table = (_word(arg, database) for arg in args[:2])
    if not table or not all(isinstance(arg, exp.Literal) and arg.is_number for arg in args[2:]):
        raise not_implemented("A Buffer with no table, or with thresholds that are computed,")
    thresholds = tuple(int(min(number(arg.name), 1 << 63)) for arg in args[2:])
    return e.BufferEngine(database=home or database, table=table, thresholds=thresholds)


def _count(name: str, args: Sequence[exp.Expr], least: int, most: int, wanted: str) -> None:
    if not least <= len(args) <= most:
        message = f"{name} cannot take {len(args)} arguments: it takes {wanted}"
        raise Error(Code.NUMBER_OF_ARGUMENTS_DOESNT_MATCH, message)


def _column_name(node: exp.Expr) -> str:
    if not isinstance(column := bare(node), exp.Column):
        raise Error(Code.BAD_ARGUMENTS, f"Expected a column, not {to_sql(node)}", *place(node))
    return ".".join(part.name for part in column.parts)


def _is_name(node: exp.Expr) -> bool:
    is_database = isinstance(node, exp.Anonymous) and node.name.lower() == "currentdatabase"
    return node.is_string or isinstance(node, exp.Column) or is_database


def _word(node: exp.Expr, database: str) -> str:
    """A name, quoted or not. `my-cluster` needs no quotes in ClickHouse."""
    if node.is_string or (isinstance(node, exp.Column) and not node.table):
        return node.name
    if isinstance(node, exp.Sub):
        return to_sql(node).replace(" ", "")
    if isinstance(node, exp.Anonymous) and node.name.lower() in ("currentdatabase", "database"):
        return database
    raise Error(Code.BAD_ARGUMENTS, f"Expected a name, not {to_sql(node)}", *place(node))
