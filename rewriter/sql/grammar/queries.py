"""SELECT and the set operations."""

from __future__ import annotations

from sqlglot import exp

from shardjoin.rewriter.sql.grammar.calls import ordered, window_definition
from shardjoin.rewriter.sql.grammar.cursor import CLAUSE_WORDS, TokenCursor
from shardjoin.rewriter.sql.grammar.operators import (
    Level,
    aliased,
    aliased_item,
    expression,
    subquery,
)
from shardjoin.rewriter.sql.grammar.tables import joins, table_expression
from shardjoin.rewriter.sql.grammar.verbatim import text_since, text_until
from shardjoin.semantics.errors import not_implemented

_SET_OPERATIONS = {"UNION": exp.Union, "EXCEPT": exp.Except}
_DISTINCT = {"DISTINCT": True, "ALL": False, "": None}
_ROWS = ("ROW", "ROWS")


def unions(cursor: TokenCursor, first: exp.Expr | None) -> exp.Expr:
    """UNION and EXCEPT group from the left; INTERSECT binds tighter."""
    node = _intersections(cursor, first)
    while word := cursor.take_one(_SET_OPERATIONS):
        distinct = _DISTINCT[cursor.take_one(("DISTINCT", "ALL"))]
        right = _intersections(cursor, None)
        joined = _SET_OPERATIONS[word](this=node, expression=right, distinct=distinct)
        node = cursor.mark(joined, node.meta["start"])
    return node


def _intersections(cursor: TokenCursor, first: exp.Expr | None) -> exp.Expr:
    node = first or _branch(cursor)
    while cursor.take("INTERSECT"):
        distinct = _DISTINCT[cursor.take_one(("DISTINCT", "ALL"))]
        joined = exp.Intersect(this=node, expression=_branch(cursor), distinct=distinct)
        node = cursor.mark(joined, node.meta["start"])
    return node


def _branch(cursor: TokenCursor) -> exp.Expr:
    return subquery(cursor) if cursor.word() == "(" else _select(cursor)


def _select(cursor: TokenCursor) -> exp.Select:
    start, select = cursor.offset, exp.Select()
    if cursor.word() == "EXPLAIN":
        raise not_implemented("EXPLAIN inside a query").at(*cursor.here())
    if cursor.take("WITH"):
        select.set("with_", cursor.mark(with_clause(cursor), start))
    _from(cursor, select)
    cursor.expect("SELECT")
    _projection(cursor, select)
    if "from_" not in select.args:
        _from(cursor, select)
    _condition(cursor, select, "PREWHERE", exp.PreWhere)
    _condition(cursor, select, "WHERE", exp.Where)
    _group_by(cursor, select)
    _condition(cursor, select, "HAVING", exp.Having)
    if cursor.take("WINDOW"):
        select.set("windows", cursor.listed(_named_window))
    _condition(cursor, select, "QUALIFY", exp.Qualify)
    _order_by(cursor, select)
    _limits(cursor, select)
    if cursor.take("SETTINGS"):
        select.set("settings", assignments(cursor))
    return cursor.mark(select, start)


def with_clause(cursor: TokenCursor) -> exp.With:
    recursive = cursor.word(1) != "AS" and cursor.take("RECURSIVE")
    items = [_with_item(cursor)]
    while cursor.take(",") and cursor.word() != "SELECT":
        items.append(_with_item(cursor))
    return exp.With(expressions=items, recursive=recursive)


def _with_item(cursor: TokenCursor) -> exp.Expr:
    start = cursor.offset
    if not _sees_named_query(cursor):
        value = expression(cursor)
        name = cursor.alias(bare=False) or cursor.fail("AS")
        return cursor.mark(exp.CTE(this=value, alias=exp.TableAlias(this=name), scalar=True), start)
    name = cursor.identifier()
    columns = cursor.bracketed(TokenCursor.identifier) if cursor.word() == "(" else []
    cursor.expect("AS")
    cte = exp.CTE(alias=exp.TableAlias(this=name, columns=columns))
    cte.set("materialized", cursor.take("MATERIALIZED"))
    cte.set("this", subquery(cursor))
    return cursor.mark(cte, start)


def _sees_named_query(cursor: TokenCursor) -> bool:
    ahead = 1
    if cursor.word(1) == "(":
        ahead = 2
        while cursor.sees_name(ahead) and cursor.word(ahead + 1) in (",", ")"):
            ahead += 2
    is_materialized = cursor.word(ahead + 1) == "MATERIALIZED"
    return cursor.word(ahead) == "AS" and cursor.word(ahead + 1 + is_materialized) == "("


def _projection(cursor: TokenCursor, select: exp.Select) -> None:
    is_name = cursor.word(1) in (",", "FROM", "AS")
    if cursor.take("DISTINCT", "ON"):
        select.set("distinct", exp.Distinct(on=exp.Tuple(expressions=cursor.bracketed(expression))))
    elif not is_name and cursor.take_one(("DISTINCT", "ALL")) == "DISTINCT":
        select.set("distinct", exp.Distinct())
    if cursor.word() == "TOP" and cursor.word(1)[:1].isdigit():
        cursor.advance()
        select.set("limit", exp.Limit(expression=cursor.operand()))
    if _sees_from(cursor):
        cursor.fail("an expression")
    items = [aliased_item(cursor)]
    while cursor.take(",") and not cursor.at_end and not _sees_from(cursor):
        items.append(aliased_item(cursor))
    select.set("expressions", items)


def _sees_from(cursor: TokenCursor) -> bool:
    """A column may be called `from`."""
    is_table = cursor.sees_name(1) and cursor.word(1) not in CLAUSE_WORDS
    return cursor.word() == "FROM" and (is_table or cursor.word(1) == "(")


def _from(cursor: TokenCursor, select: exp.Select) -> None:
    start = cursor.offset
    if cursor.take("FROM"):
        select.set("from_", cursor.mark(exp.From(this=table_expression(cursor)), start))
    if "from_" in select.args or cursor.word() in ("ARRAY", "LEFT"):
        select.set("joins", joins(cursor))


def _condition(cursor: TokenCursor, select: exp.Select, word: str, clause: type[exp.Expr]) -> None:
    start = cursor.offset
    if cursor.take(word):
        select.set(word.lower(), cursor.mark(clause(this=aliased(cursor)), start))


def _group_by(cursor: TokenCursor, select: exp.Select) -> None:
    start, group = cursor.offset, exp.Group()
    if cursor.take("GROUP", "BY"):
        _grouping(cursor, group)
    while cursor.word() == "WITH" and cursor.word(1) in ("ROLLUP", "CUBE", "TOTALS"):
        group.set(cursor.word(1).lower(), True)
        cursor.advance(2)
    if group.args:
        select.set("group", cursor.mark(group, start))


def _grouping(cursor: TokenCursor, group: exp.Group) -> None:
    if cursor.take("GROUPING", "SETS"):
        group.set("grouping_sets", cursor.bracketed(_grouping_set) or cursor.fail("a set"))
    elif cursor.word() in ("ROLLUP", "CUBE") and cursor.word(1) == "(":
        group.set(cursor.take_one(("ROLLUP", "CUBE")).lower(), True)
        group.set("expressions", cursor.bracketed(aliased))
    elif cursor.take("ALL"):
        group.set("all", True)
    else:
        group.set("expressions", cursor.listed(aliased))


def _grouping_set(cursor: TokenCursor) -> exp.Expr:
    keys = cursor.bracketed(aliased) if cursor.word() == "(" else [aliased(cursor)]
    return exp.Tuple(expressions=keys)


def _named_window(cursor: TokenCursor) -> exp.Expr:
    name = cursor.identifier()
    cursor.expect("AS")
    window = window_definition(cursor)
    window.set("this", name)
    return window


def _order_by(cursor: TokenCursor, select: exp.Select) -> None:
    start = cursor.offset
    if not cursor.take("ORDER", "BY"):
        return
    order = exp.Order(expressions=cursor.listed(ordered))
    if cursor.take("INTERPOLATE"):
        items = cursor.bracketed(_interpolated) if cursor.word() == "(" else []
        order.set("interpolate", exp.Tuple(expressions=items))
    select.set("order", cursor.mark(order, start))


def _interpolated(cursor: TokenCursor) -> exp.Expr:
    name = cursor.identifier()
    return exp.Property(this=name, value=expression(cursor) if cursor.take("AS") else None)


def _limits(cursor: TokenCursor, select: exp.Select) -> None:
    limit = None if "limit" in select.args else _limit(cursor)
    if limit and cursor.take("BY"):
        limit.set("expressions", cursor.listed(aliased))
        select.set("limit_by", limit)
        limit = _limit(cursor)
    if limit:
        select.set("limit", limit)


def _limit(cursor: TokenCursor) -> exp.Limit | None:
    """LIMIT in all its spellings, OFFSET … FETCH among them."""
    start, limit = cursor.offset, exp.Limit()
    if cursor.take("LIMIT"):
        limit.set("expression", expression(cursor))
        if cursor.take(","):
            limit.set("offset", limit.expression)
            limit.set("expression", expression(cursor))
    if "offset" not in limit.args and cursor.take("OFFSET"):
        limit.set("offset", expression(cursor))
        cursor.take_one(_ROWS)
    if not limit.expression and cursor.take("FETCH"):
        cursor.expect_one(("FIRST", "NEXT"))
        limit.set("expression", expression(cursor))
        cursor.expect_one(_ROWS)
        cursor.take("ONLY")
    if limit.expression and cursor.take("WITH", "TIES"):
        limit.set("with_ties", True)
    return cursor.mark(limit, start) if limit.args else None


def assignments(cursor: TokenCursor) -> list[exp.Expr]:
    return cursor.listed(assignment)


def assignment(cursor: TokenCursor) -> exp.Expr:
    start, place, name = cursor.offset, cursor.here(), exp.var(cursor.dotted_name())
    cursor.setting_places[name.name] = place
    value = _setting_value(cursor) if cursor.take("=") else exp.true()
    return cursor.mark(exp.EQ(this=name, expression=value), start)


def _setting_value(cursor: TokenCursor) -> exp.Expr:
    first = cursor.index
    if cursor.take("{"):  # a map, or a parameter
        text_until(cursor, ("}",))
        cursor.expect("}")
        return exp.var(text_since(cursor, first))
    value = expression(cursor, Level.SIGN)
    is_plain = value.is_number or isinstance(value, exp.Literal | exp.Boolean)
    return value if is_plain else exp.var(text_since(cursor, first))
