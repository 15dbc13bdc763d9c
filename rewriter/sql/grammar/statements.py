"""A whole statement: which kind it is, INSERT and EXPLAIN, and the clauses about its output."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from sqlglot import exp

from shardjoin.rewriter import statements as s
from shardjoin.rewriter.catalog import SettingValue
from shardjoin.rewriter.sql.grammar.alter import alter, delete, update
from shardjoin.rewriter.sql.grammar.commands import (
    describe,
    drop,
    exchange,
    exists,
    kill,
    optimize,
    rename,
    show,
    system,
    truncate,
    use,
)
from shardjoin.rewriter.sql.grammar.cursor import Recursion, TokenCursor
from shardjoin.rewriter.sql.grammar.definitions import create
from shardjoin.rewriter.sql.grammar.names import qualified_name, unsupported
from shardjoin.rewriter.sql.grammar.operands import operand
from shardjoin.rewriter.sql.grammar.operators import expression
from shardjoin.rewriter.sql.grammar.queries import assignments, unions, with_clause
from shardjoin.rewriter.sql.grammar.tables import table_function
from shardjoin.rewriter.sql.grammar.verbatim import skip_one
from shardjoin.rewriter.sql.nodes import (
    first_select,
    setting_values,
    settings_of,
)
from shardjoin.rewriter.sql.source import StatementSource
from shardjoin.semantics.errors import near, not_implemented

_EXPLAIN_KINDS = ("AST", "SYNTAX", "PLAN", "PIPELINE", "ANALYZE", "ESTIMATE")
_OTHERS = frozenset(
    {"ATTACH", "DETACH", "GRANT", "REVOKE", "CHECK", "BACKUP", "RESTORE"}
    | {"UNDROP", "WATCH", "MOVE", "BEGIN", "START", "COMMIT", "ROLLBACK"}
)


def cursor_over(source: StatementSource, parameters: Mapping[str, object]) -> TokenCursor:
    return TokenCursor(source, parameters, Recursion(operand, unions))


def whole_statement(cursor: TokenCursor) -> s.Statement:
    place = cursor.here()
    statement = _body(cursor)
    if not isinstance(statement, s.Insert):
        statement = _output(cursor, statement)
    if cursor.sees("PARALLEL", "WITH"):
        raise not_implemented("PARALLEL WITH").at(*cursor.here())
    cursor.expect_end()
    return replace(statement, place=place, setting_places=cursor.setting_places)


def whole_expression(cursor: TokenCursor) -> exp.Expr:
    node = expression(cursor)
    cursor.expect_end()
    return node


def _body(cursor: TokenCursor) -> s.Statement:
    if cursor.word() == "WITH" and "INSERT" in cursor.words and (insert := _with_insert(cursor)):
        return insert
    if cursor.sees_query():
        query = cursor.query()
        return s.SelectStatement(query, settings=settings_of(query))
    has_definition = cursor.sees("ATTACH", "TABLE") and "ENGINE" in cursor.words
    if cursor.word() in ("CREATE", "REPLACE") or has_definition:
        return create(cursor)
    if cursor.word() in _OTHERS:
        return unsupported(cursor, cursor.word())
    rules = {
        "INSERT": _insert,
        "EXPLAIN": _explain,
        "SET": _set,
        "USE": use,
        "DROP": drop,
        "TRUNCATE": truncate,
        "RENAME": rename,
        "EXCHANGE": exchange,
        "ALTER": alter,
        "DELETE": delete,
        "UPDATE": update,
        "OPTIMIZE": optimize,
        "SHOW": show,
        "DESCRIBE": describe,
        "DESC": describe,
        "EXISTS": exists,
        "KILL": kill,
        "SYSTEM": system,
    }
    if word := cursor.take_one(rules):
        return rules[word](cursor)
    return cursor.fail(f"a statement{near(cursor.word(), ['SELECT', 'WITH', 'CREATE', *rules])}")


def _output(cursor: TokenCursor, statement: s.Statement) -> s.Statement:
    if cursor.take("INTO", "OUTFILE"):
        statement = replace(statement, outfile=_file(cursor))
    statement = _settings(cursor, statement)
    if cursor.take("FORMAT"):
        statement = _settings(cursor, replace(statement, format=cursor.name()))
    return statement


def _settings(cursor: TokenCursor, statement: s.Statement) -> s.Statement:
    given = _settings_clause(cursor)
    return replace(statement, settings={**statement.settings, **given}) if given else statement


def _settings_clause(cursor: TokenCursor) -> dict[str, SettingValue]:
    return setting_values(assignments(cursor)) if cursor.take("SETTINGS") else {}


def _file(cursor: TokenCursor) -> s.File:
    file = s.File(cursor.string())
    while True:
        if cursor.take("AND", "STDOUT"):
            file = replace(file, and_stdout=True)
        elif mode := cursor.take_one(("APPEND", "TRUNCATE")):
            file = replace(file, mode=mode)
        elif cursor.take("COMPRESSION"):
            file = replace(file, compression=cursor.string())
            if cursor.take("LEVEL"):
                cursor.operand()  # the bytes read back are the same at any level
        else:
            return file


def _set(cursor: TokenCursor) -> s.Statement:
    if cursor.word() in ("ROLE", "DEFAULT", "TRANSACTION") and cursor.word(1) != "=":
        return unsupported(cursor, f"SET {cursor.word()}")
    if cursor.take("TIME", "ZONE"):
        return s.Set({"session_timezone": cursor.string()})
    return s.Set(setting_values(assignments(cursor)))


def _explain(cursor: TokenCursor) -> s.Statement:
    kind = "QUERY TREE" if cursor.take("QUERY", "TREE") else cursor.take_one(_EXPLAIN_KINDS)
    options = setting_values(assignments(cursor)) if cursor.word(1) == "=" else {}
    if cursor.word() == "EXPLAIN":
        cursor.fail("a statement to explain")
    explained = _body(cursor)
    return s.Explain(kind or "PLAN", options, explained, settings=explained.settings)


def _with_insert(cursor: TokenCursor) -> s.Statement | None:
    """`WITH … INSERT INTO t SELECT …`, whose WITH is that SELECT's."""
    first, start = cursor.index, cursor.offset
    cursor.expect("WITH")
    clause = cursor.mark(with_clause(cursor), start)
    if not cursor.take("INSERT"):
        cursor.rewind(first)
        return None
    insert = _insert(cursor)
    query = insert.query if isinstance(insert, s.Insert | s.Other) else None
    select = query and first_select(query)
    if select is None or select.args.get("with_"):
        raise cursor.error("Syntax error: WITH before INSERT needs a SELECT that has no WITH")
    select.set("with_", clause)
    return insert


def _unsupported_insert(cursor: TokenCursor, feature: str) -> s.Other:
    """Its query can still be checked."""
    while not cursor.at_end and not cursor.sees_query():
        skip_one(cursor)
    query = cursor.query() if not cursor.at_end else None
    return replace(unsupported(cursor, feature), query=query)


def _insert(cursor: TokenCursor) -> s.Statement:
    """Inline data is not among the tokens: `parse` adds it."""
    cursor.expect("INTO")
    if cursor.sees_name(1) and cursor.word(1) not in ("VALUES", "FORMAT", "SELECT"):
        cursor.take("TABLE")
    if cursor.word() == "FUNCTION" and cursor.word(2) == "(":
        cursor.advance()
        start = cursor.offset
        function = cursor.mark(exp.Table(this=table_function(cursor)), start)
        return replace(_unsupported_insert(cursor, "INSERT INTO FUNCTION"), function=function)
    name = qualified_name(cursor)
    if cursor.sees("(", "*") or cursor.sees("(", "COLUMNS", "("):
        return _unsupported_insert(cursor, "A pattern in INSERT's list of columns")
    has_columns = cursor.word() == "(" and not cursor.sees_query()
    columns = tuple(cursor.bracketed(TokenCursor.dotted_name)) if has_columns else None
    infile = _file(cursor) if cursor.take("FROM", "INFILE") else None
    insert = s.Insert(name, columns, infile=infile, settings=_settings_clause(cursor))
    if not infile and cursor.sees_query():
        query = cursor.query()
        if cursor.word() == "FORMAT":
            return replace(unsupported(cursor, "INSERT … SELECT … FORMAT"), query=query)
        settings = {**insert.settings, **settings_of(query)}
        return _settings(cursor, replace(insert, query=query, settings=settings))
    if cursor.take("FORMAT"):
        return _settings(cursor, replace(insert, format=cursor.name()))
    if infile:
        return insert
    if not cursor.take("VALUES"):
        cursor.fail("VALUES, FORMAT or SELECT")
    return replace(insert, format="Values")
