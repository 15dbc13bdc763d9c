"""Function calls, which keep their names as typed, with windows and column transformers."""

from __future__ import annotations

from sqlglot import exp

from shardjoin.rewriter.sql.grammar.cursor import TokenCursor
from shardjoin.rewriter.sql.grammar.operators import (
    Level,
    aliased,
    continued,
    expression,
    membership,
    subquery,
)
from shardjoin.rewriter.sql.grammar.units import UNITS
from shardjoin.rewriter.sql.grammar.verbatim import type_text
from shardjoin.rewriter.sql.nodes import IN_FUNCTIONS, call_node, cast_node

_EXTRACTED = {"Day": "toDayOfMonth", "Week": "toISOWeek"}
_FIELDS = {"DOW": "toDayOfWeek", "ISODOW": "toDayOfWeek", "DOY": "toDayOfYear"}
_FIELDS |= {"EPOCH": "toUnixTimestamp", "ISOYEAR": "toISOYear"}
_FIELDS |= {word: _EXTRACTED.get(unit, f"to{unit}") for word, unit in UNITS.items()}
_TRIMS = {"BOTH": "trimBoth", "LEADING": "trimLeft", "TRAILING": "trimRight"}
_TRIM_NAMES = {"TRIM": "trimBoth", "LTRIM": "trimLeft", "RTRIM": "trimRight"}
_DATE_ARITHMETIC = {
    f"{prefix}{suffix}": function
    for prefix in ("DATE", "DATE_", "TIMESTAMP", "TIMESTAMP_")
    for suffix, function in (("ADD", "plus"), ("SUB", "minus"), ("DIFF", "dateDiff"))
}
_FRAMES = ("ROWS", "RANGE", "GROUPS")


def function_call(cursor: TokenCursor) -> exp.Expr:
    start, word = cursor.offset, cursor.word()
    if word == "EXISTS":
        cursor.advance()
        return exp.Exists(this=subquery(cursor))
    name = cursor.name()
    name_span = (start, cursor.taken_end)
    cursor.expect("(")
    if special := _special(cursor, word):
        return special
    node = _call(cursor, name)
    if name in IN_FUNCTIONS and len(node.expressions) == 2:
        is_global, negated, null_in = IN_FUNCTIONS[name]
        node = membership(cursor, node.expressions[0], node.expressions[1], is_global, negated)
        test = cursor.mark(node.this if isinstance(node, exp.Not) else node, start)
        test.meta.update(operator=name_span, call=True, null_in=null_in)
        return node
    if word == "COLUMNS":
        return transformed(cursor, exp.Columns(expressions=node.expressions))
    return _modified(cursor, cursor.mark(node, start))


def _call(cursor: TokenCursor, name: str) -> exp.Expr:
    distinct, args = _arguments(cursor)
    if not cursor.take("("):
        return exp.Anonymous(this=name, expressions=args, distinct=distinct)
    parameters, (distinct, args) = args, _arguments(cursor)
    return exp.Anonymous(this=name, expressions=args, distinct=distinct, params=parameters)


def _arguments(cursor: TokenCursor) -> tuple[bool, list[exp.Expr]]:
    is_name = cursor.word(1) in (",", ")")  # of a column called `all` or `distinct`
    quantifier = "" if is_name else cursor.take_one(("DISTINCT", "ALL"))
    return quantifier == "DISTINCT", _gather_lambda(cursor.enclosed(aliased))


def _modified(cursor: TokenCursor, node: exp.Expr) -> exp.Expr:
    """FILTER, RESPECT NULLS and OVER after a call."""
    if cursor.take("FILTER", "(", "WHERE"):
        args = [arg for arg in node.expressions if not isinstance(arg, exp.Star)]
        node.set("expressions", [*args, expression(cursor)])
        node.set("this", f"{node.name}If")
        cursor.expect(")")
    if cursor.word() in ("RESPECT", "IGNORE") and cursor.word(1) == "NULLS":
        node.set("nulls", cursor.word())
        cursor.advance(2)
    if not cursor.take("OVER"):
        return node
    window = (
        window_definition(cursor) if cursor.word() == "(" else exp.Window(alias=cursor.identifier())
    )
    window.set("this", node)
    return window


def _special(cursor: TokenCursor, word: str) -> exp.Expr | None:
    """The calls with words between their arguments, as the plain calls that they stand for."""
    if word == "CAST":
        node = _cast_call(cursor)
    elif word == "EXTRACT" and cursor.word() in _FIELDS and cursor.word(1) == "FROM":
        field = cursor.take_one(_FIELDS)
        cursor.expect("FROM")
        from_sunday = [exp.Literal.number(2)] if field == "DOW" else []
        node = call_node(_FIELDS[field], aliased(cursor), *from_sunday)
    elif word in _TRIM_NAMES:
        node = _trim(cursor, _TRIM_NAMES[word])
    elif word in _DATE_ARITHMETIC:
        node = _date_arithmetic(cursor, _DATE_ARITHMETIC[word])
    elif word in ("SUBSTRING", "OVERLAY"):
        node = call_node(word.lower(), aliased(cursor))
        while cursor.take_one((",", "PLACING", "FROM", "FOR")):
            node.append("expressions", aliased(cursor))
    elif word == "POSITION":
        node = _position(cursor)
    else:
        return None
    cursor.expect(")")
    return node


def _cast_call(cursor: TokenCursor) -> exp.Expr:
    operand = expression(cursor)
    if cursor.word() == "AS" and cursor.word(2) in ("AS", ","):
        operand = exp.Alias(this=operand, alias=cursor.alias(bare=False))
    if cursor.expect_one(("AS", ",")) == "AS":
        return cast_node(operand, type_text(cursor))
    return call_node("CAST", operand, aliased(cursor))


def _trim(cursor: TokenCursor, function: str) -> exp.Expr:
    if cursor.word(1) in (",", ")") or not (side := cursor.take_one(_TRIMS)):
        return call_node(function, *cursor.listed(aliased))
    characters = [] if cursor.word() == "FROM" else [aliased(cursor)]
    cursor.expect("FROM")
    return call_node(_TRIMS[side], aliased(cursor), *characters)


def _date_arithmetic(cursor: TokenCursor, function: str) -> exp.Expr:
    if cursor.word() not in UNITS or cursor.word(1) != ",":
        args = cursor.listed(aliased)
        if function == "dateDiff" or len(args) != 3 or args[0].name.upper() not in UNITS:
            return call_node(function, *args)
        unit, args = UNITS[args[0].name.upper()], args[1:]
    else:
        unit = UNITS[cursor.word()]
        cursor.advance(2)
        args = cursor.listed(aliased)
    if function == "dateDiff":
        return call_node(function, exp.Literal.string(unit.lower()), *args)
    return call_node(function, *args[1:], call_node(f"toInterval{unit}", args[0]))


def _position(cursor: TokenCursor) -> exp.Expr:
    start, first = cursor.offset, expression(cursor, Level.COMPARISON)
    if cursor.take("IN"):
        return call_node("position", aliased(cursor), first)
    first = continued(cursor, first, start)
    if alias := cursor.alias(bare=False):
        first = exp.Alias(this=first, alias=alias)
    cursor.expect(",")
    return call_node("position", first, *cursor.listed(aliased))


def window_definition(cursor: TokenCursor) -> exp.Window:
    """A window's definition. `alias` is the named window that it builds on."""
    cursor.expect("(")
    window = exp.Window(parenthesized=True)
    if cursor.sees_name() and cursor.word() not in ("PARTITION", "ORDER", *_FRAMES):
        window.set("alias", cursor.identifier())
    if cursor.take("PARTITION", "BY"):
        window.set("partition_by", cursor.listed(aliased))
    if cursor.take("ORDER", "BY"):
        window.set("order", exp.Order(expressions=cursor.listed(ordered)))
    if kind := cursor.take_one(_FRAMES):
        has_end = cursor.take("BETWEEN")
        start, start_side = _bound(cursor)
        end, end_side = _end_bound(cursor) if has_end else ("CURRENT ROW", "")
        spec = exp.WindowSpec(kind=kind, start=start, start_side=start_side)
        spec.set("end", end)
        spec.set("end_side", end_side)
        window.set("spec", spec)
    cursor.expect(")")
    return window


def _end_bound(cursor: TokenCursor) -> tuple[exp.Expr | str, str]:
    cursor.expect("AND")
    return _bound(cursor)


def _bound(cursor: TokenCursor) -> tuple[exp.Expr | str, str]:
    if cursor.take("CURRENT", "ROW"):
        return "CURRENT ROW", ""
    distance = cursor.take_one(("UNBOUNDED",)) or expression(cursor)
    return distance, cursor.expect_one(("PRECEDING", "FOLLOWING"))


def ordered(cursor: TokenCursor) -> exp.Expr:
    start = cursor.offset
    node = exp.Ordered(this=aliased(cursor))
    node.set("desc", cursor.take_one(("ASC", "ASCENDING", "DESC", "DESCENDING"))[:1] == "D")
    if cursor.take("NULLS"):
        node.set("nulls_first", cursor.expect_one(("FIRST", "LAST")) == "FIRST")
    if cursor.take("COLLATE"):
        node.set("collate", exp.Literal.string(cursor.string()))
    if cursor.take("WITH", "FILL"):
        words = ("FROM", "TO", "STEP", "STALENESS")
        bounds = [exp.Property(this=w, value=expression(cursor)) for w in words if cursor.take(w)]
        node.set("with_fill", exp.WithFill(expressions=bounds))
    return cursor.mark(node, start)


def transformed(cursor: TokenCursor, columns: exp.Expr) -> exp.Expr:
    """EXCEPT, REPLACE and APPLY after `*`, `t.*` or COLUMNS( ), in the order written."""
    while _sees_transformer(cursor):
        kind = cursor.take_one(("EXCEPT", "REPLACE", "APPLY"))
        strict = cursor.take("STRICT")
        rule = aliased if kind == "REPLACE" else expression
        items = cursor.bracketed(rule) if cursor.word() == "(" else [rule(cursor)]
        columns.append("transformers", exp.Property(this=kind, expressions=items, strict=strict))
    return columns


def _sees_transformer(cursor: TokenCursor) -> bool:
    if cursor.word() != "EXCEPT":
        return cursor.word() in ("REPLACE", "APPLY")
    return not (cursor.sees_subquery(1) or cursor.word(1) in ("SELECT", "WITH", "ALL", "DISTINCT"))


def _gather_lambda(args: list[exp.Expr]) -> list[exp.Expr]:
    """In `f(x, y -> …)` the names before the arrow are all the lambda's."""
    for position, arg in enumerate(args):
        if isinstance(arg, exp.Lambda) and position:
            arg.set("expressions", [name.this for name in args[:position]] + arg.expressions)
            return args[position:]
        if not isinstance(arg, exp.Column) or arg.table:
            break
    return args
