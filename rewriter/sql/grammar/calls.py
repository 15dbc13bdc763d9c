"""Function calls, which keep their names as typed, with windows and column transformers."""

from __future__ import annotations

from sqlglot import exp

from shardjoin.rewriter.sql.grammar.operands import UNITS, Operands, cast_node
from shardjoin.rewriter.sql.grammar.operators import Level
from shardjoin.rewriter.sql.nodes import call_node

_IN = {"in": (False, False), "notIn": (False, True)}
_IN |= {"globalIn": (True, False), "globalNotIn": (True, True)}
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


class Calls(Operands):
    def function(self) -> exp.Expr:
        start, word = self._curr.start, self.word()
        if word == "EXISTS":
            self._advance()
            return exp.Exists(this=self.subquery())
        name = self.name()
        name_span = (start, self._prev.end + 1)
        self.expect("(")
        if special := self._special(word):
            return special
        node = self._call(name)
        if name in _IN and len(node.expressions) == 2:
            node = self.membership(node.expressions[0], node.expressions[1], *_IN[name])
            test = self.mark(node.this if isinstance(node, exp.Not) else node, start)
            test.meta.update(operator=name_span, call=True)
            return node
        if word == "COLUMNS":
            return self.transformed(exp.Columns(expressions=node.expressions))
        return self._modified(self.mark(node, start))

    def _call(self, name: str) -> exp.Expr:
        distinct, args = self._arguments()
        if not self.take("("):
            return exp.Anonymous(this=name, expressions=args, distinct=distinct)
        parameters, (distinct, args) = args, self._arguments()
        return exp.Anonymous(this=name, expressions=args, distinct=distinct, params=parameters)

    def _arguments(self) -> tuple[bool, list[exp.Expr]]:
        is_name = self.word(1) in (",", ")")  # of a column called `all` or `distinct`
        quantifier = "" if is_name else self.take_one(("DISTINCT", "ALL"))
        return quantifier == "DISTINCT", _gather_lambda(self.enclosed(self.aliased))

    def _modified(self, node: exp.Expr) -> exp.Expr:
        """FILTER, RESPECT NULLS and OVER after a call."""
        if self.take("FILTER", "(", "WHERE"):
            args = [arg for arg in node.expressions if not isinstance(arg, exp.Star)]
            node.set("expressions", [*args, self.expr()])
            node.set("this", f"{node.name}If")
            self.expect(")")
        if self.word() in ("RESPECT", "IGNORE") and self.word(1) == "NULLS":
            node.set("nulls", self.word())
            self._advance(2)
        if not self.take("OVER"):
            return node
        window = self.window() if self.word() == "(" else exp.Window(alias=self.identifier())
        window.set("this", node)
        return window

    def _special(self, word: str) -> exp.Expr | None:
        """The calls with words between their arguments, as the plain calls that they stand for."""
        if word == "CAST":
            node = self._cast_call()
        elif word == "EXTRACT" and self.word() in _FIELDS and self.word(1) == "FROM":
            field = self.take_one(_FIELDS)
            self.expect("FROM")
            from_sunday = [exp.Literal.number(2)] if field == "DOW" else []
            node = call_node(_FIELDS[field], self.aliased(), *from_sunday)
        elif word in _TRIM_NAMES:
            node = self._trim(_TRIM_NAMES[word])
        elif word in _DATE_ARITHMETIC:
            node = self._date_arithmetic(_DATE_ARITHMETIC[word])
        elif word in ("SUBSTRING", "OVERLAY"):
            node = call_node(word.lower(), self.aliased())
            while self.take_one((",", "PLACING", "FROM", "FOR")):
                node.append("expressions", self.aliased())
        elif word == "POSITION":
            node = self._position()
        else:
            return None
        self.expect(")")
        return node

    def _cast_call(self) -> exp.Expr:
        operand = self.expr()
        if self.word() == "AS" and self.word(2) in ("AS", ","):
            operand = exp.Alias(this=operand, alias=self.alias(bare=False))
        if self.expect_one(("AS", ",")) == "AS":
            return cast_node(operand, self.type_text())
        return call_node("CAST", operand, self.aliased())

    def _trim(self, function: str) -> exp.Expr:
        if self.word(1) in (",", ")") or not (side := self.take_one(_TRIMS)):
            return call_node(function, *self.listed(self.aliased))
        characters = [] if self.word() == "FROM" else [self.aliased()]
        self.expect("FROM")
        return call_node(_TRIMS[side], self.aliased(), *characters)

    def _date_arithmetic(self, function: str) -> exp.Expr:
        if self.word() not in UNITS or self.word(1) != ",":
            args = self.listed(self.aliased)
            if function == "dateDiff" or len(args) != 3 or args[0].name.upper() not in UNITS:
                return call_node(function, *args)
            unit, args = UNITS[args[0].name.upper()], args[1:]
        else:
            unit = UNITS[self.word()]
            self._advance(2)
            args = self.listed(self.aliased)
        if function == "dateDiff":
            return call_node(function, exp.Literal.string(unit.lower()), *args)
        return call_node(function, *args[1:], call_node(f"toInterval{unit}", args[0]))

    def _position(self) -> exp.Expr:
        start, first = self._curr.start, self.expr(Level.COMPARISON)
        if self.take("IN"):
            return call_node("position", self.aliased(), first)
        first = self.continued(first, start)
        if alias := self.alias(bare=False):
            first = exp.Alias(this=first, alias=alias)
        self.expect(",")
        return call_node("position", first, *self.listed(self.aliased))

    def window(self) -> exp.Window:
        """A window's definition. `alias` is the named window that it builds on."""
        self.expect("(")
        window = exp.Window(parenthesized=True)
        if self.sees_name() and self.word() not in ("PARTITION", "ORDER", *_FRAMES):
            window.set("alias", self.identifier())
        if self.take("PARTITION", "BY"):
            window.set("partition_by", self.listed(self.aliased))
        if self.take("ORDER", "BY"):
            window.set("order", exp.Order(expressions=self.listed(self.ordered)))
        if kind := self.take_one(_FRAMES):
            has_end = self.take("BETWEEN")
            start, start_side = self._bound()
            end, end_side = self._end_bound() if has_end else ("CURRENT ROW", "")
            spec = exp.WindowSpec(kind=kind, start=start, start_side=start_side)
            spec.set("end", end)
            spec.set("end_side", end_side)
            window.set("spec", spec)
        self.expect(")")
        return window

    def _end_bound(self) -> tuple[exp.Expr | str, str]:
        self.expect("AND")
        return self._bound()

    def _bound(self) -> tuple[exp.Expr | str, str]:
        if self.take("CURRENT", "ROW"):
            return "CURRENT ROW", ""
        distance = self.take_one(("UNBOUNDED",)) or self.expr()
        return distance, self.expect_one(("PRECEDING", "FOLLOWING"))

    def ordered(self) -> exp.Expr:
        start = self._curr.start
        node = exp.Ordered(this=self.aliased())
        node.set("desc", self.take_one(("ASC", "ASCENDING", "DESC", "DESCENDING"))[:1] == "D")
        if self.take("NULLS"):
            node.set("nulls_first", self.expect_one(("FIRST", "LAST")) == "FIRST")
        if self.take("COLLATE"):
            node.set("collate", exp.Literal.string(self.string()))
        if self.take("WITH", "FILL"):
            words = ("FROM", "TO", "STEP", "STALENESS")
            bounds = [exp.Property(this=w, value=self.expr()) for w in words if self.take(w)]
            node.set("with_fill", exp.WithFill(expressions=bounds))
        return self.mark(node, start)

    def transformed(self, columns: exp.Expr) -> exp.Expr:
        """EXCEPT, REPLACE and APPLY after `*`, `t.*` or COLUMNS( ), in the order written."""
        while self._sees_transformer():
            kind = self.take_one(("EXCEPT", "REPLACE", "APPLY"))
            strict = self.take("STRICT")
            rule = self.aliased if kind == "REPLACE" else self.expr
            items = self.bracketed(rule) if self.word() == "(" else [rule()]
            columns.append(
                "transformers", exp.Property(this=kind, expressions=items, strict=strict)
            )
        return columns

    def _sees_transformer(self) -> bool:
        if self.word() != "EXCEPT":
            return self.word() in ("REPLACE", "APPLY")
        return not (self.sees_subquery(1) or self.word(1) in ("SELECT", "WITH", "ALL", "DISTINCT"))


def _gather_lambda(args: list[exp.Expr]) -> list[exp.Expr]:
    """In `f(x, y -> …)` the names before the arrow are all the lambda's."""
    for position, arg in enumerate(args):
        if isinstance(arg, exp.Lambda) and position:
            arg.set("expressions", [name.this for name in args[:position]] + arg.expressions)
            return args[position:]
        if not isinstance(arg, exp.Column) or arg.table:
            break
    return args
