"""Operators, by ClickHouse's precedence. All that share a level group from the left."""

from __future__ import annotations

from abc import abstractmethod
from enum import IntEnum

from sqlglot import exp

from shardjoin.rewriter.sql.grammar.cursor import STRINGS, Cursor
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
_QUANTIFIERS: dict[str, type[exp.Expr]] = {"ANY": exp.Any, "SOME": exp.Any, "ALL": exp.All}


class Operators(Cursor):
    @abstractmethod
    def operand(self) -> exp.Expr: ...

    def sees_query(self) -> bool:
        ahead = 0
        while self.word(ahead) == "(":
            ahead += 1
        return self.word(ahead) in ("SELECT", "WITH", "FROM")

    def sees_subquery(self, ahead: int = 0) -> bool:
        return self.word(ahead) == "(" and self.word(ahead + 1) in ("SELECT", "WITH")

    def expr(self, floor: int = 0) -> exp.Expr:
        """An expression whose operators all bind tighter than `floor`."""
        return self.nested(self._operations, floor)

    def aliased(self, *, bare: bool = False) -> exp.Expr:
        start = self._curr.start
        node = self.expr()
        alias = self.alias(bare=bare)
        return self.mark(exp.Alias(this=node, alias=alias), start) if alias else node

    def _operations(self, floor: int) -> exp.Expr:
        start = self._curr.start
        return self.continued(self._prefixed(), start, floor)

    def continued(self, node: exp.Expr, start: int, floor: int = 0) -> exp.Expr:
        """The expression that begins with `node`."""
        while (level := self._next_level()) > floor:
            node = self.mark(self._operation(node, level), start)
        return node

    def _prefixed(self) -> exp.Expr:
        start = self._curr.start
        if self.take("NOT"):
            return self.mark(exp.Not(this=self.expr(Level.NOT)), start)
        if self.word() == "-" and not self.word(1)[:1].isdigit():
            self._advance()
            return self.mark(exp.Neg(this=self.expr(Level.SIGN)), start)
        return self.expr(Level.SIGN) if self.take("+") else self.operand()

    def _next_level(self) -> int:
        word = self.word()
        if word == "GLOBAL":
            return Level.COMPARISON * (self.word(1) == "IN" or self.sees("GLOBAL", "NOT", "IN"))
        if word == "NOT":
            word = self.word(1)
            return _LEVELS[word] if word in ("IN", "LIKE", "ILIKE", "BETWEEN") else 0
        return _LEVELS.get(word, 0)

    def _operation(self, left: exp.Expr, level: int) -> exp.Expr:
        start = self._curr.start
        if word := self.take_one(_BINARY):
            return _BINARY[word][1](this=left, expression=self._right_operand(level))
        is_global, negated = self.take("GLOBAL"), self.take("NOT")
        match self.take_one(_LEVELS):
            case "IN":
                words = (start, self._prev.end + 1)
                node = self.membership(left, self.expr(level), is_global, negated)
                (node.this if negated else node).meta["operator"] = words
                return node
            case "LIKE" | "ILIKE" as word:
                return self._like(left, word, negated)
            case "REGEXP":
                return call_node("match", left, self.expr(level))
            case "BETWEEN":
                low = self.expr(Level.NOT)
                self.expect("AND")
                return exp.Between(this=left, low=low, high=self.expr(level), negate=negated)
            case "IS":
                return self._is(left)
            case "?":
                then = self.expr()
                self.expect(":")
                return call_node("if", left, then, self.expr(Level.LAMBDA))
        return exp.Lambda(expressions=self._lambda_parameters(left), this=self.expr())

    def _right_operand(self, level: int) -> exp.Expr:
        start = self._curr.start
        if level == Level.COMPARISON and self.word() in _QUANTIFIERS and self.sees_subquery(1):
            quantifier = _QUANTIFIERS[self.take_one(_QUANTIFIERS)]
            return self.mark(quantifier(this=self.operand()), start)
        return self.expr(level)

    def _like(self, left: exp.Expr, word: str, negated: bool) -> exp.Expr:
        pattern = self.expr(Level.COMPARISON)
        if self.word() == "ESCAPE" and self._next.token_type in STRINGS:
            self._advance()
            like = call_node(word.lower(), left, pattern, exp.Literal.string(self.string()))
            return exp.Paren(this=exp.Not(this=like)) if negated else like
        return (exp.Like if word == "LIKE" else exp.ILike)(
            this=left, expression=pattern, negate=negated
        )

    def _is(self, left: exp.Expr) -> exp.Expr:
        negated = self.take("NOT")
        word = self.expect_one(("NULL", "UNKNOWN", "TRUE", "FALSE", "DISTINCT"))
        if word in ("NULL", "UNKNOWN"):
            return exp.Is(this=left, expression=exp.Null(), negate=negated)
        if word != "DISTINCT":
            name = "isDistinctFrom" if negated else "isNotDistinctFrom"
            return call_node(name, left, exp.Boolean(this=word == "TRUE"))
        self.expect("FROM")
        operator = exp.NullSafeEQ if negated else exp.NullSafeNEQ
        return operator(this=left, expression=self.expr(Level.IS), spelled=True)

    def _lambda_parameters(self, left: exp.Expr) -> list[exp.Expr]:
        names = left.expressions if isinstance(left, exp.Tuple) else [bare(left)]
        if not all(isinstance(name, exp.Column) and len(name.parts) == 1 for name in names):
            raise self.error("Syntax error: only names can stand before ->")
        return [name.this for name in names]

    def membership(
        self, left: exp.Expr, right: exp.Expr, is_global: bool, negated: bool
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
        return exp.Not(this=self.mark(node, left.meta["start"]), infix=True) if negated else node
