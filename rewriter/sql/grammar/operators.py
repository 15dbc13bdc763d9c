"""Operators, by ClickHouse's precedence. All that share a level group from the left."""

from __future__ import annotations

from enum import IntEnum

from sqlglot import exp

from shardjoin.rewriter.sql.grammar.cursor import CLAUSE_WORDS, STRINGS, TokenCursor
from shardjoin.rewriter.sql.nodes import bare, call_node


class Level(IntEnum):
    LAMBDA = 1
    TERNARY = 2
    OR = 3
    AND = 4
    NOT = 5
    IS = 6
    BETWEEN = 7
    COMPARISON = 8
    CONCAT = 9
    SUM = 10
    PRODUCT = 11
    SIGN = 12


_BINARY: dict[str, tuple[Level, type[exp.Expr]]] = {
    "OR": (Level.OR, exp.Or),
    "AND": (Level.AND, exp.And),
    "=": (Level.COMPARISON, exp.EQ),
    "==": (Level.COMPARISON, exp.EQ),
    "!=": (Level.COMPARISON, exp.NEQ),
    "<>": (Level.COMPARISON, exp.NEQ),
    "<": (Level.COMPARISON, exp.LT),
    "<=": (Level.COMPARISON, exp.LTE),
    ">": (Level.COMPARISON, exp.GT),
    ">=": (Level.COMPARISON, exp.GTE),
    "<=>": (Level.COMPARISON, exp.NullSafeEQ),
    "||": (Level.CONCAT, exp.DPipe),
    "+": (Level.SUM, exp.Add),
    "-": (Level.SUM, exp.Sub),
    "*": (Level.PRODUCT, exp.Mul),
    "/": (Level.PRODUCT, exp.Div),
    "%": (Level.PRODUCT, exp.Mod),
    "MOD": (Level.PRODUCT, exp.Mod),
    "DIV": (Level.PRODUCT, exp.IntDiv),
}
_LEVELS = {word: level for word, (level, _) in _BINARY.items()} | {
    "->": Level.LAMBDA,
    "?": Level.TERNARY,
    "IS": Level.IS,
    "BETWEEN": Level.BETWEEN,
    **dict.fromkeys(("IN", "LIKE", "ILIKE", "REGEXP"), Level.COMPARISON),
}
_AFTER_NAME = frozenset({")", ",", ".", *CLAUSE_WORDS}) - {"ALL"}
_QUANTIFIERS: dict[str, type[exp.Expr]] = {"ANY": exp.Any, "SOME": exp.Any, "ALL": exp.All}


def expression(cursor: TokenCursor, floor: int = 0) -> exp.Expr:
    """An expression whose operators all bind tighter than `floor`."""
    return cursor.nested(_operations, floor)


def aliased(cursor: TokenCursor, *, bare: bool = False) -> exp.Expr:
    start = cursor.offset
    node = expression(cursor)
    alias = cursor.alias(bare=bare)
    return cursor.mark(exp.Alias(this=node, alias=alias), start) if alias else node


def aliased_item(cursor: TokenCursor) -> exp.Expr:
    return aliased(cursor, bare=True)


def _operations(cursor: TokenCursor, floor: int) -> exp.Expr:
    start = cursor.offset
    return continued(cursor, _prefixed(cursor), start, floor)


def continued(cursor: TokenCursor, node: exp.Expr, start: int, floor: int = 0) -> exp.Expr:
    """The expression that begins with `node`."""
    while (level := _next_level(cursor)) > floor:
        node = cursor.mark(_operation(cursor, node, level), start)
    return node


def _prefixed(cursor: TokenCursor) -> exp.Expr:
    start = cursor.offset
    if cursor.take("NOT"):
        return cursor.mark(exp.Not(this=expression(cursor, Level.NOT)), start)
    if cursor.word() == "-" and not cursor.word(1)[:1].isdigit():
        cursor.advance()
        return cursor.mark(exp.Neg(this=expression(cursor, Level.SIGN)), start)
    return expression(cursor, Level.SIGN) if cursor.take("+") else cursor.operand()


def _next_level(cursor: TokenCursor) -> int:
    word = cursor.word()
    if word == "GLOBAL":
        return Level.COMPARISON * (cursor.word(1) == "IN" or cursor.sees("GLOBAL", "NOT", "IN"))
    if (
        word == "IN"
        and cursor.word(1) == "PARTITION"
        and cursor.kind(2)
        and cursor.word(2) not in _AFTER_NAME
    ):
        return 0  # `UPDATE x = 1 IN PARTITION …`
    if word == "NOT":
        word = cursor.word(1)
        return _LEVELS[word] if word in ("IN", "LIKE", "ILIKE", "BETWEEN") else 0
    return _LEVELS.get(word, 0)


def _operation(cursor: TokenCursor, left: exp.Expr, level: int) -> exp.Expr:
    start = cursor.offset
    if word := cursor.take_one(_BINARY):
        return _BINARY[word][1](this=left, expression=_right_operand(cursor, level))
    is_global, negated = cursor.take("GLOBAL"), cursor.take("NOT")
    match cursor.take_one(_LEVELS):
        case "IN":
            words = (start, cursor.taken_end)
            node = membership(cursor, left, expression(cursor, level), is_global, negated)
            (node.this if negated else node).meta["operator"] = words
            return node
        case "LIKE" | "ILIKE" as word:
            return _like(cursor, left, word, negated)
        case "REGEXP":
            return call_node("match", left, expression(cursor, level))
        case "BETWEEN":
            low = expression(cursor, Level.NOT)
            cursor.expect("AND")
            return exp.Between(this=left, low=low, high=expression(cursor, level), negate=negated)
        case "IS":
            return _is(cursor, left)
        case "?":
            then = expression(cursor)
            cursor.expect(":")
            return call_node("if", left, then, expression(cursor, Level.LAMBDA))
    return exp.Lambda(expressions=_lambda_parameters(cursor, left), this=expression(cursor))


def _right_operand(cursor: TokenCursor, level: int) -> exp.Expr:
    start = cursor.offset
    if level == Level.COMPARISON and cursor.word() in _QUANTIFIERS and cursor.sees_subquery(1):
        quantifier = _QUANTIFIERS[cursor.take_one(_QUANTIFIERS)]
        return cursor.mark(quantifier(this=cursor.operand()), start)
    return expression(cursor, level)


def _like(cursor: TokenCursor, left: exp.Expr, word: str, negated: bool) -> exp.Expr:
    pattern = expression(cursor, Level.COMPARISON)
    if cursor.word() == "ESCAPE" and cursor.kind(1) in STRINGS:
        cursor.advance()
        like = call_node(word.lower(), left, pattern, exp.Literal.string(cursor.string()))
        return exp.Paren(this=exp.Not(this=like)) if negated else like
    return (exp.Like if word == "LIKE" else exp.ILike)(
        this=left, expression=pattern, negate=negated
    )


def _is(cursor: TokenCursor, left: exp.Expr) -> exp.Expr:
    negated = cursor.take("NOT")
    word = cursor.expect_one(("NULL", "UNKNOWN", "TRUE", "FALSE", "DISTINCT"))
    if word in ("NULL", "UNKNOWN"):
        return exp.Is(this=left, expression=exp.Null(), negate=negated)
    if word != "DISTINCT":
        name = "isDistinctFrom" if negated else "isNotDistinctFrom"
        return call_node(name, left, exp.Boolean(this=word == "TRUE"))
    cursor.expect("FROM")
    operator = exp.NullSafeEQ if negated else exp.NullSafeNEQ
    return operator(this=left, expression=expression(cursor, Level.IS), spelled=True)


def _lambda_parameters(cursor: TokenCursor, left: exp.Expr) -> list[exp.Expr]:
    names = left.expressions if isinstance(left, exp.Tuple) else [bare(left)]
    if not all(isinstance(name, exp.Column) and len(name.parts) == 1 for name in names):
        raise cursor.error("Syntax error: only names can stand before ->")
    return [name.this for name in names]


def membership(
    cursor: TokenCursor, left: exp.Expr, right: exp.Expr, is_global: bool, negated: bool
) -> exp.Expr:
    """A name on the right is taken for a table, until resolution finds it to be a column."""
    inner = bare(right)
    node = exp.In(this=left, is_global=is_global)
    if isinstance(inner, exp.Subquery):
        node.set("query", inner)
    elif isinstance(inner, exp.Column) and not inner.is_star and len(inner.parts) <= 2:
        table = exp.Table(this=inner.this, db=inner.args.get("table"))
        table.meta.update(inner.meta)
        node.set("field", table)
    elif isinstance(inner, exp.Tuple) and len(inner.expressions) != 1:
        node.set("expressions", inner.expressions)
    elif inner is not right:
        node.set("expressions", [inner])
    else:
        node.set("field", right)
    return exp.Not(this=cursor.mark(node, left.meta["start"]), infix=True) if negated else node


def subquery(cursor: TokenCursor) -> exp.Subquery:
    start = cursor.offset
    cursor.expect("(")
    return cursor.mark(close_subquery(cursor, cursor.query()), start)


def close_subquery(cursor: TokenCursor, query: exp.Expr) -> exp.Subquery:
    cursor.expect(")")
    return exp.Subquery(this=query)
