"""The FROM clause."""

from __future__ import annotations

from sqlglot import exp

from shardjoin.rewriter.sql.grammar.cursor import TokenCursor
from shardjoin.rewriter.sql.grammar.operators import aliased, aliased_item, expression, subquery
from shardjoin.rewriter.sql.grammar.verbatim import text_until
from shardjoin.rewriter.sql.nodes import call_node
from shardjoin.semantics.errors import not_implemented

_SIDES = ("INNER", "LEFT", "RIGHT", "FULL")
_KINDS = ("ALL", "ANY", "SEMI", "ANTI", "ONLY", "ASOF", "CROSS", "PASTE", "ARRAY")
_JOIN_WORDS = frozenset((*_SIDES, *_KINDS, "OUTER", "GLOBAL", "LOCAL", "NATURAL", "JOIN"))


def table_name(cursor: TokenCursor) -> exp.Table:
    start = cursor.offset
    first = cursor.identifier()
    if cursor.take("."):
        return cursor.mark(exp.Table(this=cursor.identifier(), db=first), start)
    return cursor.mark(exp.Table(this=first), start)


def table_expression(cursor: TokenCursor) -> exp.Expr:
    """A table, subquery or table function, with its alias, FINAL and SAMPLE."""
    start = cursor.offset
    node = table = _relation(cursor)
    alias_start = cursor.offset
    if name := cursor.alias(bare=True):
        columns = cursor.bracketed(TokenCursor.identifier) if cursor.word() == "(" else []
        table.set("alias", cursor.mark(exp.TableAlias(this=name, columns=columns), alias_start))
    if cursor.take("FINAL"):
        node = cursor.mark(exp.Final(this=table), start)
    sample_start = cursor.offset
    if cursor.take("SAMPLE"):
        size = expression(cursor)
        sample = exp.TableSample(
            size=size, offset=expression(cursor) if cursor.take("OFFSET") else None
        )
        table.set("sample", cursor.mark(sample, sample_start))
    return node


def _relation(cursor: TokenCursor) -> exp.Expr:
    start = cursor.offset
    if cursor.take("(", "VALUES"):
        rows = call_node("values", *cursor.enclosed(expression))
        return cursor.mark(exp.Table(this=cursor.mark(rows, start)), start)
    is_query = cursor.sees_query() or cursor.word(1) == "EXPLAIN"
    if cursor.word() == "(" and not is_query and "JOIN" in cursor.words[cursor.index :]:
        raise not_implemented("A join in parentheses").at(*cursor.here())
    if cursor.word() == "(":
        return subquery(cursor)
    if cursor.sees_name() and cursor.word(1) == "(":
        return cursor.mark(exp.Table(this=table_function(cursor)), start)
    if cursor.sees_name() and cursor.word(1) == "." and cursor.word(3) == "(":
        database = cursor.identifier()  # of a view with parameters
        cursor.expect(".")
        return cursor.mark(exp.Table(this=table_function(cursor), db=database), start)
    return table_name(cursor) if cursor.sees_name() else cursor.fail("a table")


def table_function(cursor: TokenCursor) -> exp.Expr:
    start, name = cursor.offset, cursor.name()
    cursor.expect("(")
    return cursor.mark(call_node(name, *cursor.enclosed(_table_argument)), start)


def _table_argument(cursor: TokenCursor) -> exp.Expr:
    start = cursor.offset
    if cursor.word() in ("SELECT", "WITH"):
        return cursor.mark(exp.Subquery(this=cursor.query(), bare=True), start)
    if cursor.sees("VIEW", "("):
        return cursor.nested(table_function)
    if cursor.word() == "SETTINGS" and cursor.word(2) == "=":
        return exp.var(text_until(cursor, ()))
    return expression(cursor)


def joins(cursor: TokenCursor) -> list[exp.Expr]:
    found: list[exp.Expr] = []
    while cursor.word() == "," or cursor.word() in _JOIN_WORDS:
        start = cursor.offset
        if cursor.take(","):
            join = exp.Join(this=table_expression(cursor), kind="CROSS", comma=True)
        else:
            join = _join(cursor)
        found.append(cursor.mark(join, start))
    return found


def _join(cursor: TokenCursor) -> exp.Join:
    locality = cursor.take_one(("GLOBAL", "LOCAL"))
    side, kind, natural = _join_modifiers(cursor)
    join = exp.Join(side=side, kind=kind, global_=locality == "GLOBAL")
    join.set("local", locality == "LOCAL")
    if kind == "ARRAY":
        first, *rest = cursor.listed(aliased_item)
        join.set("this", first)
        join.set("expressions", rest)
        return join
    join.set("this", table_expression(cursor))
    if natural:
        join.set("method", "NATURAL")
    elif kind not in ("CROSS", "PASTE"):
        _join_condition(cursor, join)
    return join


def _join_modifiers(cursor: TokenCursor) -> tuple[str, str, bool]:
    """The side and the strictness come in either order."""
    natural = cursor.take("NATURAL")
    kind = cursor.take_one(_KINDS)
    side = cursor.take_one(_SIDES)
    kind = kind or cursor.take_one(_KINDS)
    if side in ("LEFT", "RIGHT", "FULL") and cursor.take("OUTER"):
        kind = kind or cursor.take_one(_KINDS)
    kind = "ANTI" if kind == "ONLY" else kind
    refused = {"CROSS": _SIDES, "PASTE": _SIDES, "ARRAY": ("RIGHT", "FULL")}
    refused |= dict.fromkeys(("SEMI", "ANTI"), ("INNER", "FULL"))
    if side in refused.get(kind, ()):
        raise cursor.error(f"Syntax error: a {kind} JOIN cannot be {side}")
    cursor.expect("JOIN")
    return side, kind, natural


def _join_condition(cursor: TokenCursor, join: exp.Join) -> None:
    if cursor.expect_one(("ON", "USING")) == "ON":
        join.set("on", expression(cursor))
    elif cursor.take("("):
        join.set("using", cursor.listed(aliased))
        cursor.expect(")")
    else:
        join.set("using", cursor.listed(aliased))
