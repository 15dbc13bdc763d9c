"""What operators join: literals, names, brackets, CASE and INTERVAL."""

from __future__ import annotations

from abc import abstractmethod

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from shardjoin.rewriter.sql.grammar.cursor import CLAUSE_WORDS, STRINGS
from shardjoin.rewriter.sql.grammar.operators import Level, Operators
from shardjoin.rewriter.sql.nodes import call_node, number
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import from_bytes

_UNITS = {
    "Nanosecond": ("NS",),
    "Microsecond": ("MCS",),
    "Millisecond": ("MS",),
    "Second": ("SS", "S"),
    "Minute": ("MI", "N"),
    "Hour": ("HH", "H"),
    "Day": ("DD", "D"),
    "Week": ("WK", "WW"),
    "Month": ("MM", "M"),
    "Quarter": ("QQ", "Q"),
    "Year": ("YYYY", "YY"),
}
UNITS = {
    spelling: unit
    for unit, short in _UNITS.items()
    for spelling in (unit.upper(), f"{unit.upper()}S", f"SQL_TSI_{unit.upper()}", *short)
}
_NUMBERS = (TokenType.NUMBER, TokenType.HEX_STRING, TokenType.BIT_STRING)
_TYPED_STRINGS = {"DATE": "toDate", "TIMESTAMP": "toDateTime"}
_NAME_PARTS = ("this", "table", "db", "catalog")


def cast_node(operand: exp.Expr, type_text: str) -> exp.Cast:
    return exp.Cast(this=operand, to=exp.var(type_text))


class Operands(Operators):
    @abstractmethod
    def function(self) -> exp.Expr: ...

    @abstractmethod
    def query(self, first: exp.Expr | None = None) -> exp.Expr: ...

    @abstractmethod
    def transformed(self, columns: exp.Expr) -> exp.Expr: ...

    def operand(self) -> exp.Expr:
        start = self._curr.start
        node = self.mark(self.literal() or self._compound(), start)
        while word := self.take_one(("[", ".", "::")):
            node = {"[": self._subscript, ".": self._member, "::": self._cast}[word](node)
            self.mark(node, start)
        if self.take("AT", "TIME", "ZONE"):
            return self.mark(call_node("toTimeZone", node, self.expr(Level.SIGN)), start)
        return node

    def literal(self) -> exp.Expr | None:
        token, word = self._curr, self.word()
        if self._match_set(STRINGS):
            return exp.Literal(this=token.text, is_string=True)
        if token.token_type in _NUMBERS:
            return self._number()
        if word == "." and self._next.token_type is TokenType.NUMBER:
            self._advance()
            return self._number("0.")
        if word == "-" and self._next.token_type is TokenType.NUMBER:
            self._advance()
            return exp.Neg(this=self.mark(self._number(), self._prev.start))
        if self.take_one(("INF", "INFINITY", "NAN")):
            return exp.Literal(this=word[:3].lower(), is_string=False)
        if self.take_one(("NULL", "TRUE", "FALSE")):
            return exp.Null() if word == "NULL" else exp.Boolean(this=word == "TRUE")
        return None

    def _number(self, prefix: str = "") -> exp.Literal:
        text = prefix + self.raw(self._curr).replace("_", "")
        is_string = text.endswith("'")
        try:
            if is_string:
                text = from_bytes(bytes.fromhex(self._curr.text))
            else:
                number(text)
        except ValueError:
            self.fail("a number")
        self._advance()
        return exp.Literal(this=text, is_string=is_string)

    def _compound(self) -> exp.Expr:
        word = self.word()
        if self.take("("):
            return self._parenthesized()
        if self.take("["):
            return exp.Array(expressions=self.enclosed(self.aliased, "]"))
        if self.take("*"):
            return self.transformed(exp.Star())
        if word == "{" and not self.sees_name():
            return self._placeholder() if self.sees_name(1) else self._map()
        if word in _TYPED_STRINGS and self._next.token_type in STRINGS:
            self._advance()
            return call_node(_TYPED_STRINGS[word], exp.Literal.string(self.string()))
        if word == "CASE" and self._starts_operand(1):
            return self._case()
        if word == "INTERVAL" and self._starts_operand(1) and (interval := self._try_interval()):
            return interval
        if not self.sees_name() or word == "SELECT":
            self.fail("an expression")
        return self.function() if self.word(1) == "(" else self._column()

    def _starts_operand(self, ahead: int) -> bool:
        word = self.word(ahead)
        if word and not (word[0].isalnum() or word[0] == "_"):
            return word in ("(", "[", "{", "-", "+")
        is_call = self.word(ahead + 1) == "(" and word in ("LEFT", "RIGHT", "ANY", "ARRAY")
        is_clause = word in CLAUSE_WORDS and word != "NOT" and not is_call
        return self._index + ahead < self._tokens_size and not is_clause

    def _parenthesized(self) -> exp.Expr:
        is_query = self.word() in ("SELECT", "WITH") or self.sees("EXPLAIN", "SELECT")
        if is_query or (self.word() == "FROM" and self.sees_name(1)):
            return self._close_subquery(self.query())
        if self.take(")"):
            return exp.Tuple(expressions=[])
        first = self.aliased()
        if isinstance(first, exp.Subquery) and self.word() in ("UNION", "INTERSECT", "EXCEPT"):
            return self._close_subquery(self.query(first))
        if self.take(","):
            return exp.Tuple(expressions=[first, *self.enclosed(self.aliased)])
        self.expect(")")
        return exp.Paren(this=first)

    def subquery(self) -> exp.Subquery:
        start = self._curr.start
        self.expect("(")
        return self.mark(self._close_subquery(self.query()), start)

    def _close_subquery(self, query: exp.Expr) -> exp.Subquery:
        self.expect(")")
        return exp.Subquery(this=query)

    def _placeholder(self) -> exp.Expr:
        self.expect("{")
        name = self.name()
        self.expect(":")
        node = exp.Placeholder(this=name, kind=exp.var(self.type_text()))
        self.expect("}")
        return node

    def _map(self) -> exp.Expr:
        """`{'a': 1}`, as VALUES may write one."""

        def entry() -> tuple[exp.Expr, exp.Expr]:
            key = self.expr()
            self.expect(":")
            return key, self.expr()

        self.expect("{")
        return call_node("map", *(part for pair in self.enclosed(entry, "}") for part in pair))

    def _column(self) -> exp.Expr:
        parts: list[exp.Expr] = [self.identifier()]
        while len(parts) < len(_NAME_PARTS) and self._sees_name_part():
            self._advance()
            if self.take("*"):
                parts.append(exp.Star())
                break
            parts.append(self.identifier())
        column = exp.Column(**dict(zip(_NAME_PARTS, reversed(parts), strict=False)))
        return self.transformed(column) if column.is_star else column

    def _sees_name_part(self) -> bool:
        is_name = self.sees_name(1) and "." not in self.word(1)
        return self.word() == "." and (is_name or self.word(1) == "*")

    def _subscript(self, node: exp.Expr) -> exp.Expr:
        """`a[1]`; `a[]` in a JSON path; or `ARRAY[1, 2]`."""
        items = self.enclosed(self.aliased, "]")
        if len(items) < 2:
            return exp.Bracket(this=node, expressions=items)
        if not isinstance(node, exp.Column) or node.name.upper() != "ARRAY":
            raise self.error("Syntax error: a subscript is one expression")
        return exp.Array(expressions=items)

    def _member(self, node: exp.Expr) -> exp.Expr:
        """`.name` or `.1`. The tokenizer reads `.1.2` and `.1.name` as one token."""
        token = self._curr
        if node.is_number:
            raise self.error("Syntax error: a number has no elements")
        if sign := self.take_one((":", "^")):  # a JSON path's type, or its sub-object
            return exp.Dot(this=node, expression=exp.var(sign + self.type_text()))
        if not self.word()[:1].isdigit():
            return exp.Dot(this=node, expression=self.identifier())
        for part in token.text.split("."):
            if not (part.isdecimal() or part.isidentifier()):
                self.fail("the number or name of an element")
            member = exp.Literal.number(part) if part.isdecimal() else exp.to_identifier(part)
            node = exp.Dot(this=node, expression=member)
        self._advance()
        return node

    def _cast(self, node: exp.Expr) -> exp.Expr:
        """A number before `::` is read as text, so that `0.1::Decimal(9, 1)` is exact."""
        if node.is_number and node.name[:2].lower() not in ("0x", "0b"):
            text = f"-{node.this.name}" if isinstance(node, exp.Neg) else node.name
            node = exp.Literal.string(text)
        return cast_node(node, self.type_text())

    def _case(self) -> exp.Expr:
        self.expect("CASE")
        subject = None if self.word() == "WHEN" else self.aliased()
        branches: list[exp.Expr] = []
        while not branches or self.word() == "WHEN":
            self.expect("WHEN")
            condition = self.aliased()
            self.expect("THEN")
            branches.append(exp.If(this=condition, true=self.aliased()))
        default = self.aliased() if self.take("ELSE") else None
        self.expect("END")
        return exp.Case(this=subject, ifs=branches, default=default)

    def _try_interval(self) -> exp.Expr | None:
        """Each place is tried once, or nested attempts would take exponential time."""
        index = self._index
        if index in self.not_intervals:
            return None
        try:
            return self._interval()
        except Error as error:
            following = self._words[index + 1]
            is_name = following in ("-", "+", "(", "[") or following.isidentifier()
            if error.code != Code.SYNTAX_ERROR or not is_name:
                raise
        self.not_intervals.add(index)
        self._retreat(index)
        return None

    def _interval(self) -> exp.Expr:
        self.expect("INTERVAL")
        if self._curr.token_type in STRINGS and self.word(1) not in UNITS:
            return self._interval_text()
        count = self.expr()
        unit = self.take_one(UNITS) or self.fail("a unit of time, such as DAY")
        return call_node(f"toInterval{UNITS[unit]}", count)

    def _interval_text(self) -> exp.Expr:
        """`INTERVAL '2 hours'`. Several units give a tuple, as in ClickHouse."""
        words = self._curr.text.upper().split()
        parts = []
        for count, unit in zip(words[::2], [*words[1::2], ""], strict=False):
            digits = count.removeprefix("-")
            if unit not in UNITS or not digits.isdecimal():
                self.fail("an interval, such as '2 hours'")
            size: exp.Expr = exp.Literal(this=digits, is_string=False)
            size = size if digits == count else exp.Neg(this=size)
            parts.append(call_node(f"toInterval{UNITS[unit]}", size))
        self._advance()
        return parts[0] if len(parts) == 1 else exp.Tuple(expressions=parts)
