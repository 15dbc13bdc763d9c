"""SELECT and the set operations."""

from __future__ import annotations

from sqlglot import exp

from shardjoin.rewriter.sql.grammar.cursor import CLAUSE_WORDS
from shardjoin.rewriter.sql.grammar.operators import Level
from shardjoin.rewriter.sql.grammar.tables import Tables
from shardjoin.semantics.errors import not_implemented

_SET_OPERATIONS = {"UNION": exp.Union, "EXCEPT": exp.Except}
_DISTINCT = {"DISTINCT": True, "ALL": False, "": None}
_ROWS = ("ROW", "ROWS")


class Queries(Tables):
    def query(self, first: exp.Expr | None = None) -> exp.Expr:
        """UNION and EXCEPT group from the left; INTERSECT binds tighter."""
        return self.nested(self._unions, first)

    def _unions(self, first: exp.Expr | None) -> exp.Expr:
        node = self._intersections(first)
        while word := self.take_one(_SET_OPERATIONS):
            distinct = _DISTINCT[self.take_one(("DISTINCT", "ALL"))]
            right = self._intersections(None)
            joined = _SET_OPERATIONS[word](this=node, expression=right, distinct=distinct)
            node = self.mark(joined, node.meta["start"])
        return node

    def _intersections(self, first: exp.Expr | None) -> exp.Expr:
        node = first or self._branch()
        while self.take("INTERSECT"):
            distinct = _DISTINCT[self.take_one(("DISTINCT", "ALL"))]
            joined = exp.Intersect(this=node, expression=self._branch(), distinct=distinct)
            node = self.mark(joined, node.meta["start"])
        return node

    def _branch(self) -> exp.Expr:
        return self.subquery() if self.word() == "(" else self._select()

    def _select(self) -> exp.Select:
        start, select = self._curr.start, exp.Select()
        if self.word() == "EXPLAIN":
            raise not_implemented("EXPLAIN inside a query").at(*self.here())
        if self.take("WITH"):
            select.set("with_", self.mark(self.with_clause(), start))
        self._from(select)
        self.expect("SELECT")
        self._projection(select)
        if "from_" not in select.args:
            self._from(select)
        self._condition(select, "PREWHERE", exp.PreWhere)
        self._condition(select, "WHERE", exp.Where)
        self._group_by(select)
        self._condition(select, "HAVING", exp.Having)
        if self.take("WINDOW"):
            select.set("windows", self.listed(self._named_window))
        self._condition(select, "QUALIFY", exp.Qualify)
        self._order_by(select)
        self._limits(select)
        if self.take("SETTINGS"):
            select.set("settings", self.assignments())
        return self.mark(select, start)

    def with_clause(self) -> exp.With:
        recursive = self.word(1) != "AS" and self.take("RECURSIVE")
        items = [self._with_item()]
        while self.take(",") and self.word() != "SELECT":
            items.append(self._with_item())
        return exp.With(expressions=items, recursive=recursive)

    def _with_item(self) -> exp.Expr:
        start = self._curr.start
        if not self._sees_named_query():
            value = self.expr()
            name = self.alias(bare=False) or self.fail("AS")
            return self.mark(
                exp.CTE(this=value, alias=exp.TableAlias(this=name), scalar=True), start
            )
        name = self.identifier()
        columns = self.bracketed(self.identifier) if self.word() == "(" else []
        self.expect("AS")
        cte = exp.CTE(alias=exp.TableAlias(this=name, columns=columns))
        cte.set("materialized", self.take("MATERIALIZED"))
        cte.set("this", self.subquery())
        return self.mark(cte, start)

    def _sees_named_query(self) -> bool:
        ahead = 1
        if self.word(1) == "(":
            ahead = 2
            while self.sees_name(ahead) and self.word(ahead + 1) in (",", ")"):
                ahead += 2
        is_materialized = self.word(ahead + 1) == "MATERIALIZED"
        return self.word(ahead) == "AS" and self.word(ahead + 1 + is_materialized) == "("

    def _projection(self, select: exp.Select) -> None:
        is_name = self.word(1) in (",", "FROM", "AS")
        if self.take("DISTINCT", "ON"):
            select.set(
                "distinct", exp.Distinct(on=exp.Tuple(expressions=self.bracketed(self.expr)))
            )
        elif not is_name and self.take_one(("DISTINCT", "ALL")) == "DISTINCT":
            select.set("distinct", exp.Distinct())
        if self.word() == "TOP" and self.word(1)[:1].isdigit():
            self._advance()
            select.set("limit", exp.Limit(expression=self.operand()))
        if self._sees_from():
            self.fail("an expression")
        items = [self.aliased_item()]
        while self.take(",") and self._curr and not self._sees_from():
            items.append(self.aliased_item())
        select.set("expressions", items)

    def _sees_from(self) -> bool:
        """A column may be called `from`."""
        is_table = self.sees_name(1) and self.word(1) not in CLAUSE_WORDS
        return self.word() == "FROM" and (is_table or self.word(1) == "(")

    def _from(self, select: exp.Select) -> None:
        start = self._curr.start
        if self.take("FROM"):
            select.set("from_", self.mark(exp.From(this=self.table()), start))
        if "from_" in select.args or self.word() in ("ARRAY", "LEFT"):
            select.set("joins", self.joins())

    def _condition(self, select: exp.Select, word: str, clause: type[exp.Expr]) -> None:
        start = self._curr.start
        if self.take(word):
            select.set(word.lower(), self.mark(clause(this=self.aliased()), start))

    def _group_by(self, select: exp.Select) -> None:
        start, group = self._curr.start, exp.Group()
        if self.take("GROUP", "BY"):
            self._grouping(group)
        while self.word() == "WITH" and self.word(1) in ("ROLLUP", "CUBE", "TOTALS"):
            group.set(self.word(1).lower(), True)
            self._advance(2)
        if group.args:
            select.set("group", self.mark(group, start))

    def _grouping(self, group: exp.Group) -> None:
        if self.take("GROUPING", "SETS"):
            group.set("grouping_sets", self.bracketed(self._grouping_set) or self.fail("a set"))
        elif self.word() in ("ROLLUP", "CUBE") and self.word(1) == "(":
            group.set(self.take_one(("ROLLUP", "CUBE")).lower(), True)
            group.set("expressions", self.bracketed(self.aliased))
        elif self.take("ALL"):
            group.set("all", True)
        else:
            group.set("expressions", self.listed(self.aliased))

    def _grouping_set(self) -> exp.Expr:
        keys = self.bracketed(self.aliased) if self.word() == "(" else [self.aliased()]
        return exp.Tuple(expressions=keys)

    def _named_window(self) -> exp.Expr:
        name = self.identifier()
        self.expect("AS")
        window = self.window()
        window.set("this", name)
        return window

    def _order_by(self, select: exp.Select) -> None:
        start = self._curr.start
        if not self.take("ORDER", "BY"):
            return
        order = exp.Order(expressions=self.listed(self.ordered))
        if self.take("INTERPOLATE"):
            items = self.bracketed(self._interpolated) if self.word() == "(" else []
            order.set("interpolate", exp.Tuple(expressions=items))
        select.set("order", self.mark(order, start))

    def _interpolated(self) -> exp.Expr:
        name = self.identifier()
        return exp.Property(this=name, value=self.expr() if self.take("AS") else None)

    def _limits(self, select: exp.Select) -> None:
        limit = None if "limit" in select.args else self._limit()
        if limit and self.take("BY"):
            limit.set("expressions", self.listed(self.aliased))
            select.set("limit_by", limit)
            limit = self._limit()
        if limit:
            select.set("limit", limit)

    def _limit(self) -> exp.Limit | None:
        """LIMIT in all its spellings, OFFSET … FETCH among them."""
        start, limit = self._curr.start, exp.Limit()
        if self.take("LIMIT"):
            limit.set("expression", self.expr())
            if self.take(","):
                limit.set("offset", limit.expression)
                limit.set("expression", self.expr())
        if "offset" not in limit.args and self.take("OFFSET"):
            limit.set("offset", self.expr())
            self.take_one(_ROWS)
        if not limit.expression and self.take("FETCH"):
            self.expect_one(("FIRST", "NEXT"))
            limit.set("expression", self.expr())
            self.expect_one(_ROWS)
            self.take("ONLY")
        if limit.expression and self.take("WITH", "TIES"):
            limit.set("with_ties", True)
        return self.mark(limit, start) if limit.args else None

    def assignments(self) -> list[exp.Expr]:
        return self.listed(self.assignment)

    def assignment(self) -> exp.Expr:
        start, place, name = self._curr.start, self.here(), exp.var(self.dotted_name())
        self.setting_places[name.name] = place
        value = self._setting_value() if self.take("=") else exp.true()
        return self.mark(exp.EQ(this=name, expression=value), start)

    def _setting_value(self) -> exp.Expr:
        first = self._index
        if self.take("{"):  # a map, or a parameter
            self.text_until(("}",))
            self.expect("}")
            return exp.var(self.text_since(first))
        value = self.expr(Level.SIGN)
        is_plain = value.is_number or isinstance(value, exp.Literal | exp.Boolean)
        return value if is_plain else exp.var(self.text_since(first))
