"""What operators join: literals, names, brackets, CASE and INTERVAL."""

from __future__ import annotations

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from shardjoin.rewriter.sql.dialect import LONG_LIST
from shardjoin.rewriter.sql.grammar.calls import function_call, transformed
from shardjoin.rewriter.sql.grammar.cursor import CLAUSE_WORDS, STRINGS, TokenCursor
from shardjoin.rewriter.sql.grammar.operators import Level, aliased, close_subquery, expression
from shardjoin.rewriter.sql.grammar.units import UNITS
from shardjoin.rewriter.sql.grammar.verbatim import type_text
from shardjoin.rewriter.sql.nodes import LiteralList, call_node, cast_node, number
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import from_bytes

_NUMBERS = (TokenType.NUMBER, TokenType.HEX_STRING, TokenType.BIT_STRING)
_TYPED_STRINGS = {"DATE": "toDate", "TIMESTAMP": "toDateTime"}
_NAME_PARTS = ("this", "table", "db", "catalog")


def operand(cursor: TokenCursor) -> exp.Expr:
    start = cursor.offset
    node = cursor.mark(_literal(cursor) or _compound(cursor), start)
    while word := cursor.take_one(("[", ".", "::")):
        node = {"[": _subscript, ".": _member, "::": _cast}[word](cursor, node)
        cursor.mark(node, start)
    if cursor.take("AT", "TIME", "ZONE"):
        return cursor.mark(call_node("toTimeZone", node, expression(cursor, Level.SIGN)), start)
    return node


def _literal(cursor: TokenCursor) -> exp.Expr | None:
    word = cursor.word()
    if cursor.kind() in STRINGS:
        return exp.Literal(this=cursor.string(), is_string=True)
    if cursor.kind() in _NUMBERS:
        return _number(cursor)
    if word == "." and cursor.kind(1) is TokenType.NUMBER:
        cursor.advance()
        return _number(cursor, "0.")
    if word == "-" and cursor.kind(1) is TokenType.NUMBER:
        cursor.advance()
        start = cursor.offset
        return exp.Neg(this=cursor.mark(_number(cursor), start))
    if cursor.take_one(("INF", "INFINITY", "NAN")):
        return exp.Literal(this=word[:3].lower(), is_string=False)
    if cursor.take_one(("NULL", "TRUE", "FALSE")):
        return exp.Null() if word == "NULL" else exp.Boolean(this=word == "TRUE")
    return None


def _number(cursor: TokenCursor, prefix: str = "") -> exp.Literal:
    text = prefix + cursor.raw(cursor.token).replace("_", "")
    is_string = text.endswith("'")
    try:
        if is_string:
            text = from_bytes(bytes.fromhex(cursor.token.text))
        else:
            number(text)
    except ValueError:
        cursor.fail("a number")
    cursor.advance()
    return exp.Literal(this=text, is_string=is_string)


def _compound(cursor: TokenCursor) -> exp.Expr:
    word = cursor.word()
    if cursor.take("("):
        return _parenthesized(cursor)
    if cursor.take("["):
        return exp.Array(expressions=cursor.enclosed(aliased, "]"))
    if cursor.take("*"):
        return transformed(cursor, exp.Star())
    if word == "{" and not cursor.sees_name():
        return _placeholder(cursor) if cursor.sees_name(1) else _map(cursor)
    if word in _TYPED_STRINGS and cursor.kind(1) in STRINGS:
        cursor.advance()
        start = cursor.offset
        text = cursor.mark(exp.Literal.string(cursor.string()), start)
        return call_node(_TYPED_STRINGS[word], text)
    if word == "CASE" and _starts_operand(cursor, 1):
        return _case(cursor)
    if word == "INTERVAL" and _starts_operand(cursor, 1) and (interval := _try_interval(cursor)):
        return interval
    if not cursor.sees_name() or word == "SELECT":
        cursor.fail("an expression")
    return function_call(cursor) if cursor.word(1) == "(" else _column(cursor)


def _starts_operand(cursor: TokenCursor, ahead: int) -> bool:
    word = cursor.word(ahead)
    if word and not (word[0].isalnum() or word[0] == "_"):
        return word in ("(", "[", "{", "-", "+")
    is_call = cursor.word(ahead + 1) == "(" and word in ("LEFT", "RIGHT", "ANY", "ARRAY")
    is_clause = word in CLAUSE_WORDS and word != "NOT" and not is_call
    return cursor.kind(ahead) is not None and not is_clause


def _parenthesized(cursor: TokenCursor) -> exp.Expr:
    if cursor.kind() is LONG_LIST:
        node = LiteralList(this=cursor.token.text)
        cursor.advance(2)
        return node
    is_query = cursor.word() in ("SELECT", "WITH") or cursor.sees("EXPLAIN", "SELECT")
    if is_query or (cursor.word() == "FROM" and cursor.sees_name(1)):
        return close_subquery(cursor, cursor.query())
    if cursor.take(")"):
        return exp.Tuple(expressions=[])
    first = aliased(cursor)
    if isinstance(first, exp.Subquery) and cursor.word() in ("UNION", "INTERSECT", "EXCEPT"):
        return close_subquery(cursor, cursor.query(first))
    if cursor.take(","):
        return exp.Tuple(expressions=[first, *cursor.enclosed(aliased)])
    cursor.expect(")")
    return exp.Paren(this=first)


def _placeholder(cursor: TokenCursor) -> exp.Expr:
    cursor.expect("{")
    name = cursor.name()
    cursor.expect(":")
    node = exp.Placeholder(this=name, kind=exp.var(type_text(cursor)))
    cursor.expect("}")
    return node


def _map(cursor: TokenCursor) -> exp.Expr:
    """`{'a': 1}`, as VALUES may write one."""

    def entry(cursor: TokenCursor) -> tuple[exp.Expr, exp.Expr]:
        key = expression(cursor)
        cursor.expect(":")
        return key, expression(cursor)

    cursor.expect("{")
    return call_node("map", *(part for pair in cursor.enclosed(entry, "}") for part in pair))


def _column(cursor: TokenCursor) -> exp.Expr:
    parts: list[exp.Expr] = [cursor.identifier()]
    while len(parts) < len(_NAME_PARTS) and _sees_name_part(cursor):
        cursor.advance()
        if cursor.take("*"):
            parts.append(exp.Star())
            break
        parts.append(cursor.identifier())
    column = exp.Column(**dict(zip(_NAME_PARTS, reversed(parts), strict=False)))
    return transformed(cursor, column) if column.is_star else column


def _sees_name_part(cursor: TokenCursor) -> bool:
    is_name = cursor.sees_name(1) and "." not in cursor.word(1)
    return cursor.word() == "." and (is_name or cursor.word(1) == "*")


def _subscript(cursor: TokenCursor, node: exp.Expr) -> exp.Expr:
    """`a[1]`; `a[]` in a JSON path; or `ARRAY[1, 2]`."""
    items = cursor.enclosed(aliased, "]")
    if len(items) < 2:
        return exp.Bracket(this=node, expressions=items)
    if not isinstance(node, exp.Column) or node.name.upper() != "ARRAY":
        raise cursor.error("Syntax error: a subscript is one expression")
    return exp.Array(expressions=items)


def _member(cursor: TokenCursor, node: exp.Expr) -> exp.Expr:
    """`.name` or `.1`. The tokenizer reads `.1.2` and `.1.name` as one token."""
    if node.is_number:
        raise cursor.error("Syntax error: a number has no elements")
    if sign := cursor.take_one((":", "^")):  # a JSON path's type, or its sub-object
        return exp.Dot(this=node, expression=exp.var(sign + type_text(cursor)))
    if not cursor.word()[:1].isdigit():
        return exp.Dot(this=node, expression=cursor.identifier())
    for part in cursor.token.text.split("."):
        if not (part.isdecimal() or part.isidentifier()):
            cursor.fail("the number or name of an element")
        member = exp.Literal.number(part) if part.isdecimal() else exp.to_identifier(part)
        node = exp.Dot(this=node, expression=member)
    cursor.advance()
    return node


def _cast(cursor: TokenCursor, node: exp.Expr) -> exp.Expr:
    """A number before `::` is read as text, so that `0.1::Decimal(9, 1)` is exact."""
    if node.is_number and node.name[:2].lower() not in ("0x", "0b"):
        text = f"-{node.this.name}" if isinstance(node, exp.Neg) else node.name
        node = exp.Literal.string(text)
    return cast_node(node, type_text(cursor))


def _case(cursor: TokenCursor) -> exp.Expr:
    cursor.expect("CASE")
    subject = None if cursor.word() == "WHEN" else aliased(cursor)
    branches: list[exp.Expr] = []
    while not branches or cursor.word() == "WHEN":
        cursor.expect("WHEN")
        condition = aliased(cursor)
        cursor.expect("THEN")
        branches.append(exp.If(this=condition, true=aliased(cursor)))
    default = aliased(cursor) if cursor.take("ELSE") else None
    cursor.expect("END")
    return exp.Case(this=subject, ifs=branches, default=default)


def _try_interval(cursor: TokenCursor) -> exp.Expr | None:
    """Each place is tried once, or nested attempts would take exponential time."""
    index = cursor.index
    if index in cursor.not_intervals:
        return None
    try:
        return _interval(cursor)
    except Error as error:
        following = cursor.words[index + 1]
        is_name = following in ("-", "+", "(", "[") or following.isidentifier()
        if error.code != Code.SYNTAX_ERROR or not is_name:
            raise
    cursor.not_intervals.add(index)
    cursor.rewind(index)
    return None


def _interval(cursor: TokenCursor) -> exp.Expr:
    cursor.expect("INTERVAL")
    if cursor.kind() in STRINGS and cursor.word(1) not in UNITS:
        return _interval_text(cursor)
    count = expression(cursor)
    unit = cursor.take_one(UNITS) or cursor.fail("a unit of time, such as DAY")
    return call_node(f"toInterval{UNITS[unit]}", count)


def _interval_text(cursor: TokenCursor) -> exp.Expr:
    """`INTERVAL '2 hours'`. Several units give a tuple, as in ClickHouse."""
    words = cursor.token.text.upper().split()
    parts = []
    for count, unit in zip(words[::2], [*words[1::2], ""], strict=False):
        digits = count.removeprefix("-")
        if unit not in UNITS or not digits.isdecimal():
            cursor.fail("an interval, such as '2 hours'")
        size: exp.Expr = exp.Literal(this=digits, is_string=False)
        size = size if digits == count else exp.Neg(this=size)
        parts.append(call_node(f"toInterval{UNITS[unit]}", size))
    cursor.advance()
    return parts[0] if len(parts) == 1 else exp.Tuple(expressions=parts)
