"""The short statements: DROP, RENAME, OPTIMIZE, SHOW and their kin."""

from __future__ import annotations

from sqlglot import exp

from shardjoin.rewriter import statements as s
from shardjoin.rewriter.declarations import Name
from shardjoin.rewriter.sql.grammar.alter import drop_index, partition_choice
from shardjoin.rewriter.sql.grammar.cursor import TokenCursor
from shardjoin.rewriter.sql.grammar.names import on_cluster, qualified_name, unsupported
from shardjoin.rewriter.sql.grammar.operators import expression
from shardjoin.rewriter.sql.grammar.tables import table_expression
from shardjoin.rewriter.sql.grammar.verbatim import text_until
from shardjoin.rewriter.sql.nodes import call_node

_OBJECTS = ("TABLE", "VIEW", "DICTIONARY")

# What SHOW lists: the system table, its columns, and the column that names a row.
_LISTINGS = {
    "DATABASES": ("databases", ("name",), "name"),
    "TABLES": ("tables", ("name",), "name"),
    "TEMPORARY TABLES": ("tables", ("name",), "name"),
    "DICTIONARIES": ("tables", ("name",), "name"),
    "CLUSTERS": ("clusters", ("cluster",), "cluster"),
    "SETTINGS": ("settings", ("name", "type", "value"), "name"),
    "FUNCTIONS": ("functions", (), "name"),
    "PROCESSLIST": ("processes", (), "query_id"),
}


def drop(cursor: TokenCursor) -> s.Statement:
    temporary = cursor.take("TEMPORARY")
    if cursor.take("INDEX"):
        return drop_index(cursor)
    kind = cursor.take_one((*_OBJECTS, "DATABASE", "FUNCTION"))
    if not kind:
        return unsupported(cursor, f"DROP {cursor.name().upper()}")
    if_exists = cursor.take("IF", "EXISTS")
    dropped: s.Statement
    if kind == "FUNCTION":
        dropped = s.DropFunction(cursor.name(), if_exists, on_cluster(cursor))
    elif kind == "DATABASE":
        dropped = s.DropDatabase(cursor.name(), if_exists, on_cluster(cursor))
    else:
        if_empty, names = cursor.take("IF", "EMPTY"), tuple(cursor.listed(qualified_name))
        dropped = s.Drop(names, kind, if_exists, on_cluster(cursor), temporary, if_empty)
    _skip_sync(cursor)
    return dropped


def _skip_sync(cursor: TokenCursor) -> None:
    if not cursor.take("SYNC"):
        cursor.take("NO", "DELAY")


def truncate(cursor: TokenCursor) -> s.Statement:
    if cursor.word() in ("DATABASE", "ALL", "TABLES") and cursor.sees_name(1):
        return unsupported(cursor, f"TRUNCATE {cursor.word()}")
    if cursor.word(1) == "TABLE":
        cursor.take("TEMPORARY")
    cursor.take("TABLE")
    if_exists = cursor.take("IF", "EXISTS")
    truncated = s.Truncate(qualified_name(cursor), if_exists, on_cluster(cursor))
    _skip_sync(cursor)
    return truncated


def rename(cursor: TokenCursor) -> s.Statement:
    if cursor.take("DATABASE"):
        name = cursor.name()
        cursor.expect("TO")
        renamed = s.RenameDatabase(name, cursor.name())
        on_cluster(cursor)
        return renamed
    cursor.take_one(("TABLE", "DICTIONARY"))
    if_exists = cursor.take("IF", "EXISTS")
    pairs = cursor.listed(lambda cursor: _pair(cursor, "TO"))
    return s.Rename(tuple(pairs), if_exists=if_exists, cluster=on_cluster(cursor))


def exchange(cursor: TokenCursor) -> s.Statement:
    cursor.expect_one(("TABLES", "DICTIONARIES"))
    pairs = cursor.listed(lambda cursor: _pair(cursor, "AND"))
    return s.Rename(tuple(pairs), exchange=True, cluster=on_cluster(cursor))


def _pair(cursor: TokenCursor, word: str) -> tuple[Name, Name]:
    first = qualified_name(cursor)
    cursor.expect(word)
    return first, qualified_name(cursor)


def optimize(cursor: TokenCursor) -> s.Statement:
    cursor.expect("TABLE")
    name, cluster = qualified_name(cursor), on_cluster(cursor)
    partition = partition_choice(cursor) if cursor.word() == "PARTITION" else None
    rebalance, final = cursor.take("REBALANCE"), bool(cursor.take_one(("FINAL", "FORCE")))
    cleanup, deduplicate = cursor.take("CLEANUP"), cursor.take("DEDUPLICATE")
    by = tuple(cursor.listed(expression)) if deduplicate and cursor.take("BY") else ()
    cleanup = cleanup or cursor.take("CLEANUP")
    return s.Optimize(name, rebalance, final, deduplicate, cluster, partition, by, cleanup)


def use(cursor: TokenCursor) -> s.Statement:
    if cursor.sees_name(1):
        cursor.take("DATABASE")
    return s.Use(cursor.name())


def exists(cursor: TokenCursor) -> s.Statement:
    if cursor.take("TEMPORARY", "TABLE"):
        return s.ExistsTable(qualified_name(cursor), "TEMPORARY")
    kind = cursor.take_one((*_OBJECTS, "DATABASE")) if cursor.sees_name(1) else ""
    if kind == "DATABASE":
        return s.ExistsDatabase(cursor.name())
    return s.ExistsTable(qualified_name(cursor), kind or "TABLE")


def describe(cursor: TokenCursor) -> s.Statement:
    if cursor.word(1) not in (".", "") or cursor.sees_name(1):
        cursor.take("TABLE")
    if cursor.sees_query():
        return s.Describe(cursor.query())
    if cursor.word(1) == "(":
        return s.Describe(
            exp.Select(expressions=[exp.Star()], from_=exp.From(this=table_expression(cursor)))
        )
    return s.Describe(qualified_name(cursor))


def kill(cursor: TokenCursor) -> s.Statement:
    if not cursor.take("QUERY"):
        return unsupported(cursor, f"KILL {cursor.expect_one(('MUTATION', 'TRANSACTION'))}")
    on_cluster(cursor)
    cursor.expect("WHERE")
    return s.Kill(expression(cursor), cursor.take_one(("SYNC", "ASYNC", "TEST")) or "ASYNC")


def system(cursor: TokenCursor) -> s.Statement:
    command = [cursor.name().upper(), cursor.name().upper()] if cursor.sees_name(1) else []
    if not command:
        return s.System(cursor.name().upper())
    while word := cursor.take_one(("CACHE", "SENDS", "MERGES", "QUEUES")):
        command.append(word)
    on_cluster(cursor)
    name = qualified_name(cursor) if cursor.sees_name() else None
    text_until(cursor, ("FORMAT", "SETTINGS"))
    return s.System(" ".join(command), name)


def show(cursor: TokenCursor) -> s.Statement:
    if cursor.take("CREATE", "DATABASE"):
        return s.ShowCreateDatabase(cursor.name())
    if cursor.take("CREATE") or cursor.word() in _OBJECTS:
        if cursor.word(1) == "TABLE":
            cursor.take("TEMPORARY")
        if cursor.sees_name(1) and cursor.word(1) != "FORMAT":
            cursor.take_one(_OBJECTS)
        return s.ShowCreate(qualified_name(cursor))
    if cursor.take("TEMPORARY", "TABLES"):
        return _listing(cursor, "TEMPORARY TABLES", False, False)
    full, changed = cursor.take("FULL"), cursor.take("CHANGED")
    if listing := cursor.take_one(_LISTINGS):
        return _listing(cursor, listing, full, changed)
    return unsupported(cursor, f"SHOW {cursor.name().upper()}")


def _listing(cursor: TokenCursor, listing: str, full: bool, changed: bool) -> s.Show:
    table, columns, key = _LISTINGS[listing]
    conditions: list[exp.Expr] = [exp.column("changed")] if changed else []
    database = None
    if listing == "DICTIONARIES":
        conditions.append(
            call_node("equals", exp.column("engine"), exp.Literal.string("Dictionary"))
        )
    if listing == "TEMPORARY TABLES":
        conditions.append(exp.column("is_temporary"))
    elif table == "tables":
        columns += ("engine",) * full
        database = cursor.name() if cursor.take_one(("FROM", "IN")) else None
        wanted = exp.Literal.string(database) if database else call_node("currentDatabase")
        conditions.append(call_node("equals", exp.column("database"), wanted))
    conditions += _listing_filter(cursor, key)
    select = exp.Select(
        expressions=[exp.column(name) for name in columns] or [exp.Star()],
        distinct=exp.Distinct() if listing == "CLUSTERS" else None,
        from_=exp.From(this=exp.table_(table, db="system")),
        where=exp.Where(this=call_node("and", exp.true(), *conditions)) if conditions else None,
        order=exp.Order(expressions=[exp.Ordered(this=exp.column(key))]),
        limit=exp.Limit(expression=expression(cursor)) if cursor.take("LIMIT") else None,
    )
    return s.Show(select, database)


def _listing_filter(cursor: TokenCursor, key: str) -> list[exp.Expr]:
    if cursor.take("WHERE"):
        return [expression(cursor)]
    negated = cursor.take("NOT")
    word = cursor.expect_one(("LIKE", "ILIKE")) if negated else cursor.take_one(("LIKE", "ILIKE"))
    if not word:
        return []
    operator = exp.Like if word == "LIKE" else exp.ILike
    pattern = exp.Literal.string(cursor.string())
    return [operator(this=exp.column(key), expression=pattern, negate=negated)]
