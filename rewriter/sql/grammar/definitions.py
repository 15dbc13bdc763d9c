"""CREATE."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from shardjoin.rewriter import statements as s
from shardjoin.rewriter.declarations import EngineClause, Name
from shardjoin.rewriter.sql.grammar.alter import create_index
from shardjoin.rewriter.sql.grammar.columns import column_list
from shardjoin.rewriter.sql.grammar.cursor import TokenCursor
from shardjoin.rewriter.sql.grammar.dictionaries import dictionary
from shardjoin.rewriter.sql.grammar.names import comment, on_cluster, qualified_name, unsupported
from shardjoin.rewriter.sql.grammar.operators import expression
from shardjoin.rewriter.sql.grammar.storage import engine_clause
from shardjoin.rewriter.sql.grammar.tables import table_function
from shardjoin.rewriter.sql.grammar.verbatim import text_until
from shardjoin.semantics.settings.tables import is_query_setting

_OTHERS = (
    *("USER", "ROLE", "ROW", "POLICY", "QUOTA", "SETTINGS", "PROFILE"),
    *("NAMED", "LIVE", "WINDOW", "RESOURCE", "WORKLOAD", "UNIQUE"),
)


def create(cursor: TokenCursor) -> s.Statement:
    verb = cursor.expect_one(("CREATE", "REPLACE", "ATTACH"))
    or_replace = verb == "REPLACE" or cursor.take("OR", "REPLACE")
    variant = verb if verb == "ATTACH" else cursor.take_one(("TEMPORARY",))
    if cursor.take("INDEX"):
        return create_index(cursor)
    _skip_security(cursor)
    materialized = cursor.take("MATERIALIZED")
    kind = cursor.take_one(("TABLE", "VIEW", "DATABASE", "DICTIONARY", "FUNCTION"))
    if not kind:
        word = cursor.take_one(_OTHERS) or cursor.fail("TABLE, VIEW or DATABASE")
        return unsupported(cursor, f"CREATE {word}")
    if variant == "TEMPORARY" and kind != "TABLE":
        return unsupported(cursor, f"CREATE TEMPORARY {kind}")
    if_not_exists = cursor.take("IF", "NOT", "EXISTS")
    name = qualified_name(cursor)
    if name.database and kind in ("DATABASE", "FUNCTION"):
        raise cursor.error(f"Syntax error: the name of a {kind.lower()} has one part")
    if cursor.take("UUID"):
        cursor.string()
    cluster = on_cluster(cursor)
    created: s.Create
    if kind == "TABLE":
        created = _table(cursor, name, variant)
    elif kind == "VIEW":
        created = _materialized_view(cursor, name) if materialized else _view(cursor, name)
    elif kind == "DICTIONARY":
        created = dictionary(cursor, name)
    else:
        created = (_database if kind == "DATABASE" else _function)(cursor, name.table)
    if isinstance(created, s.CreateTable | s.CreateMaterializedView) and (engine := created.engine):
        own = {name: value for name, value in engine.settings.items() if is_query_setting(name)}
        rest = {name: value for name, value in engine.settings.items() if name not in own}
        created = replace(created, settings=own, engine=replace(engine, settings=rest))
    return replace(created, or_replace=or_replace, if_not_exists=if_not_exists, cluster=cluster)


def _skip_security(cursor: TokenCursor) -> None:
    """There is one user, so a view's definer is its invoker."""
    while cursor.word() in ("DEFINER", "SQL"):
        if cursor.take("DEFINER"):
            cursor.take("=")
            cursor.name_or_string()
        else:
            cursor.expect("SQL", "SECURITY")
            cursor.name()


def _database(cursor: TokenCursor, name: str) -> s.Create:
    engine = engine_clause(cursor) if cursor.word() == "ENGINE" else None
    comment(cursor)
    return s.CreateDatabase(name, engine.name if engine else None)


def _function(cursor: TokenCursor, name: str) -> s.Create:
    cursor.expect("AS")
    body = expression(cursor)
    if not isinstance(body, exp.Lambda):
        raise cursor.error("Syntax error: a function is defined as (parameters) -> expression")
    return s.CreateFunction(name, body)


def _table(cursor: TokenCursor, name: Name, variant: str) -> s.CreateTable:
    variant = cursor.take_one(("CLONE",)) or variant
    listed = column_list(cursor)
    table = s.CreateTable(name, tuple(listed.columns), tuple(listed.elements), variant=variant)
    if _sees_other(cursor):
        table = _as_other(cursor, table)
    table = replace(table, engine=engine_clause(cursor, listed.primary_key) or table.engine)
    table = replace(table, comment=comment(cursor), empty=cursor.take("EMPTY"))
    if _sees_other(cursor):
        table = _as_other(cursor, table)
    elif cursor.take("AS"):
        table = replace(table, query=cursor.query())
    return replace(table, comment=table.comment or comment(cursor))


def _sees_other(cursor: TokenCursor) -> bool:
    is_name = cursor.sees_name(1) and cursor.word(1) not in ("SELECT", "WITH")
    return cursor.word() == "AS" and is_name


def _as_other(cursor: TokenCursor, table: s.CreateTable) -> s.CreateTable:
    cursor.expect("AS")
    if cursor.word(1) != "(":
        return replace(table, like=qualified_name(cursor))
    place, function = cursor.here(), table_function(cursor)
    engine = EngineClause(function.name, tuple(function.expressions), place=place)
    return replace(table, engine=engine)


def _view(cursor: TokenCursor, name: Name) -> s.CreateView:
    columns = tuple(column_list(cursor).columns)
    query, remark = _view_body(cursor)
    return s.CreateView(name, query, columns, remark)


def _materialized_view(cursor: TokenCursor, name: Name) -> s.CreateMaterializedView:
    ends = ("TO", "(", "AS", "ENGINE", "EMPTY")
    refresh = text_until(cursor, ends) if cursor.take("REFRESH") else ""
    target = qualified_name(cursor) if cursor.take("TO") else None
    listed = column_list(cursor)
    engine = engine_clause(cursor, listed.primary_key)
    populate = cursor.take_one(("POPULATE", "EMPTY")) == "POPULATE"
    query, remark = _view_body(cursor)
    columns, elements = tuple(listed.columns), tuple(listed.elements)
    return s.CreateMaterializedView(
        name, query, columns, remark, target, engine, elements, populate, refresh
    )


def _view_body(cursor: TokenCursor) -> tuple[exp.Expr, str]:
    """The query, and the comment before or after it."""
    _skip_security(cursor)
    remark = comment(cursor)
    cursor.expect("AS")
    return cursor.query(), remark or comment(cursor)
