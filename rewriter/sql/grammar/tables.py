"""The FROM clause."""

from __future__ import annotations

from sqlglot import exp

from shardjoin.rewriter.sql.grammar.calls import Calls
from shardjoin.rewriter.sql.nodes import call_node
from shardjoin.semantics.errors import not_implemented

_SIDES = ("INNER", "LEFT", "RIGHT", "FULL")
_KINDS = ("ALL", "ANY", "SEMI", "ANTI", "ONLY", "ASOF", "CROSS", "PASTE", "ARRAY")
_JOIN_WORDS = frozenset((*_SIDES, *_KINDS, "OUTER", "GLOBAL", "LOCAL", "NATURAL", "JOIN"))


class Tables(Calls):
    def table_name(self) -> exp.Table:
        start = self._curr.start
        first = self.identifier()
        if self.take("."):
            return self.mark(exp.Table(this=self.identifier(), db=first), start)
        return self.mark(exp.Table(this=first), start)

    def table(self) -> exp.Expr:
        """A table, subquery or table function, with its alias, FINAL and SAMPLE."""
        start = self._curr.start
        node = table = self._relation()
        alias_start = self._curr.start
        if name := self.alias(bare=True):
            columns = self.bracketed(self.identifier) if self.word() == "(" else []
            table.set("alias", self.mark(exp.TableAlias(this=name, columns=columns), alias_start))
        if self.take("FINAL"):
            node = self.mark(exp.Final(this=table), start)
        sample_start = self._curr.start
        if self.take("SAMPLE"):
            size = self.expr()
            sample = exp.TableSample(size=size, offset=self.expr() if self.take("OFFSET") else None)
            table.set("sample", self.mark(sample, sample_start))
        return node

    def _relation(self) -> exp.Expr:
        start = self._curr.start
        if self.take("(", "VALUES"):
            rows = call_node("values", *self.enclosed(self.expr))
            return self.mark(exp.Table(this=self.mark(rows, start)), start)
        is_query = self.sees_query() or self.word(1) == "EXPLAIN"
        if self.word() == "(" and not is_query and "JOIN" in self._words[self._index :]:
            raise not_implemented("A join in parentheses").at(*self.here())
        if self.word() == "(":
            return self.subquery()
        if self.sees_name() and self.word(1) == "(":
            return self.mark(exp.Table(this=self.table_function()), start)
        return self.table_name() if self.sees_name() else self.fail("a table")

    def table_function(self) -> exp.Expr:
        start, name = self._curr.start, self.name()
        self.expect("(")
        return self.mark(call_node(name, *self.enclosed(self._table_argument)), start)

    def _table_argument(self) -> exp.Expr:
        start = self._curr.start
        if self.word() in ("SELECT", "WITH"):
            return self.mark(exp.Subquery(this=self.query(), bare=True), start)
        if self.sees("VIEW", "("):
            return self.nested(self.table_function)
        if self.word() == "SETTINGS" and self.word(2) == "=":
            return exp.var(self.text_until(()))
        return self.expr()

    def joins(self) -> list[exp.Expr]:
        found: list[exp.Expr] = []
        while self.word() == "," or self.word() in _JOIN_WORDS:
            start = self._curr.start
            if self.take(","):
                join = exp.Join(this=self.table(), kind="CROSS", comma=True)
            else:
                join = self._join()
            found.append(self.mark(join, start))
        return found

    def _join(self) -> exp.Join:
        locality = self.take_one(("GLOBAL", "LOCAL"))
        side, kind, natural = self._join_modifiers()
        join = exp.Join(side=side, kind=kind, global_=locality == "GLOBAL")
        join.set("local", locality == "LOCAL")
        if kind == "ARRAY":
            first, *rest = self.listed(self.aliased_item)
            join.set("this", first)
            join.set("expressions", rest)
            return join
        join.set("this", self.table())
        if natural:
            join.set("method", "NATURAL")
        elif kind not in ("CROSS", "PASTE"):
            self._join_condition(join)
        return join

    def aliased_item(self) -> exp.Expr:
        return self.aliased(bare=True)

    def _join_modifiers(self) -> tuple[str, str, bool]:
        """The side and the strictness come in either order."""
        natural = self.take("NATURAL")
        kind = self.take_one(_KINDS)
        side = self.take_one(_SIDES)
        kind = kind or self.take_one(_KINDS)
        if side in ("LEFT", "RIGHT", "FULL") and self.take("OUTER"):
            kind = kind or self.take_one(_KINDS)
        kind = "ANTI" if kind == "ONLY" else kind
        refused = {"CROSS": _SIDES, "PASTE": _SIDES, "ARRAY": ("RIGHT", "FULL")}
        refused |= dict.fromkeys(("SEMI", "ANTI"), ("INNER", "FULL"))
        if side in refused.get(kind, ()):
            raise self.error(f"Syntax error: a {kind} JOIN cannot be {side}")
        self.expect("JOIN")
        return side, kind, natural

    def _join_condition(self, join: exp.Join) -> None:
        if self.expect_one(("ON", "USING")) == "ON":
            join.set("on", self.expr())
        elif self.take("("):
            join.set("using", self.listed(self.aliased))
            self.expect(")")
        else:
            join.set("using", self.listed(self.aliased))
