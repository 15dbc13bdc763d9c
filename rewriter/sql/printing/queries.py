"""Queries and their clauses as ClickHouse SQL."""

from __future__ import annotations

from textwrap import indent

from sqlglot import exp

from shardjoin.rewriter.sql.nodes import operands
from shardjoin.rewriter.sql.printing.expressions import ExpressionPrinter, spaced


class QueryPrinter(ExpressionPrinter):
    def _lines(self, *lines: str) -> str:
        return ("\n" if self.pretty else " ").join(filter(None, lines))

    def select_sql(self, expression: exp.Select) -> str:
        get = expression.args.get
        conditions = {
            word: self._clause(word, node.this if (node := get(word.lower())) else None)
            for word in ("PREWHERE", "WHERE", "HAVING", "QUALIFY")
        }
        windows = [f"{self.sql(w.this)} AS {self._window(w)}" for w in get("windows") or ()]
        return self._lines(
            self.sql(get("with_")),
            spaced("SELECT", self.sql(get("distinct")), self._list(expression.expressions)),
            self._clause("FROM", source.this if (source := get("from_")) else None)
            + "".join(map(self.sql, get("joins") or ())),
            conditions["PREWHERE"],
            conditions["WHERE"],
            self.sql(get("group")),
            conditions["HAVING"],
            f"WINDOW {', '.join(windows)}" if windows else "",
            conditions["QUALIFY"],
            self.sql(get("order")),
            self.sql(get("limit_by")),
            self.sql(get("limit")),
            self._list_clause("SETTINGS", get("settings")),
        )

    def set_operations(self, expression: exp.SetOperation) -> str:
        mode = {True: "DISTINCT", False: "ALL", None: ""}[expression.args.get("distinct")]
        space = "\n" if self.pretty else " "
        operator = spaced(expression.key.upper(), mode)
        return f"{space}{operator}{space}".join(map(self.sql, operands(expression)))

    def subquery_sql(self, expression: exp.Subquery, sep: str = " AS ") -> str:
        query = self.sql(expression.this)
        if not expression.args.get("bare"):
            query = f"(\n{indent(query, '    ')}\n)" if self.pretty else f"({query})"
        return self._relation(query, expression)

    def with_sql(self, expression: exp.With) -> str:
        return spaced(
            "WITH", expression.recursive and "RECURSIVE", self._list(expression.expressions)
        )

    def cte_sql(self, expression: exp.CTE) -> str:
        name, value = self.sql(expression, "alias"), self.sql(expression.this)
        if expression.args.get("scalar"):
            return f"{value} AS {name}"
        return spaced(name, "AS", expression.args.get("materialized") and "MATERIALIZED", value)

    def distinct_sql(self, expression: exp.Distinct) -> str:
        on = expression.args.get("on")
        return f"DISTINCT ON ({self._list(on.expressions)})" if on else "DISTINCT"

    def group_sql(self, expression: exp.Group) -> str:
        get = expression.args.get
        sets = ", ".join(f"({self._list(s.expressions)})" for s in get("grouping_sets") or ())
        keys = "ALL" if get("all") else self._list(expression.expressions)
        keys = f"GROUPING SETS ({sets})" if sets else keys
        modifiers = (f"WITH {name.upper()}" for name in ("rollup", "cube", "totals") if get(name))
        return spaced(keys and f"GROUP BY {keys}", *modifiers)

    def order_sql(self, expression: exp.Order, flat: bool = False) -> str:
        text = f"ORDER BY {self._list(expression.expressions)}"
        if not (interpolate := expression.args.get("interpolate")):
            return text
        items = ", ".join(
            spaced(self.sql(item.this), self._clause("AS", item.args.get("value")))
            for item in interpolate.expressions
        )
        return spaced(text, "INTERPOLATE", items and f"({items})")

    def ordered_sql(self, expression: exp.Ordered) -> str:
        get = expression.args.get
        return spaced(
            self.sql(expression.this),
            get("desc") and "DESC",
            {True: "NULLS FIRST", False: "NULLS LAST", None: ""}[get("nulls_first")],
            self._clause("COLLATE", get("collate")),
            self.sql(get("with_fill")),
        )

    def withfill_sql(self, expression: exp.WithFill) -> str:
        bounds = (self._clause(b.this, b.args["value"]) for b in expression.expressions)
        return spaced("WITH FILL", *bounds)

    def limit_sql(self, expression: exp.Limit, top: bool = False) -> str:
        return spaced(
            self._clause("LIMIT", expression.expression),
            self._clause("OFFSET", expression.args.get("offset")),
            self._list_clause("BY", expression.expressions),
            expression.args.get("with_ties") and "WITH TIES",
        )

    # FROM

    def table_sql(self, expression: exp.Table, sep: str = " AS ") -> str:
        name = ".".join(filter(None, (self.sql(expression, "db"), self.sql(expression.this))))
        return self._relation(name, expression)

    def _relation(self, text: str, node: exp.Expr) -> str:
        sample = node.args.get("sample")
        return spaced(
            text,
            self._clause("AS", node.args.get("alias")),
            isinstance(node.parent, exp.Final) and "FINAL",
            sample and self._clause("SAMPLE", sample.args["size"]),
            sample and self._clause("OFFSET", sample.args.get("offset")),
        )

    def final_sql(self, expression: exp.Final) -> str:
        return self.sql(expression.this)

    def tablealias_sql(self, expression: exp.TableAlias) -> str:
        columns = self._list(expression.columns)
        return self.sql(expression.this) + (f"({columns})" if columns else "")

    def join_sql(self, expression: exp.Join, join_op: str | None = None) -> str:
        get, side, kind = expression.args.get, expression.side, expression.kind
        if get("comma") and not get("global_"):
            return f", {self.sql(expression.this)}"
        locality = "GLOBAL" if get("global_") else ""
        return ("\n" if self.pretty else " ") + spaced(
            locality,
            expression.method,
            *((side, kind) if kind == "ARRAY" else (kind, side)),
            "JOIN",
            self._list([expression.this, *expression.expressions]),
            self._clause("ON", get("on")),
            get("using") and f"USING ({self._list(expression.args['using'])})",
        )
