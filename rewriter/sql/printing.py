"""A syntax tree as ClickHouse SQL. Parentheses are nodes, so none is added or dropped."""

from __future__ import annotations

from collections.abc import Iterable
from textwrap import indent

from sqlglot import exp
from sqlglot.generator import Generator

from rewriter.sql.dialect import DIALECT
from rewriter.sql.nodes import in_function, operands
from rewriter.sql.strings import backquote, quote_identifier, quote_string


def to_sql(ast: exp.Expr, pretty: bool = False) -> str:
    return _Printer(dialect=DIALECT, pretty=pretty, comments=False).sql(ast)


def _words(*words: object) -> str:
    return " ".join(str(word) for word in words if word)


class _Printer(Generator):
    """Built on the base generator: sqlglot's ClickHouse one translates from other dialects."""

    def _list(self, nodes: Iterable[exp.Expr]) -> str:
        return ", ".join(map(self.sql, nodes))

    def _lines(self, *lines: str) -> str:
        return ("\n" if self.pretty else " ").join(filter(None, lines))

    def _clause(self, words: str, node: exp.Expr | None) -> str:
        return f"{words} {self.sql(node)}" if node else ""

    def _list_clause(self, words: str, nodes: list[exp.Expr] | None) -> str:
        return f"{words} {self._list(nodes)}" if nodes else ""

    # Queries

    def select_sql(self, expression: exp.Select) -> str:
        get = expression.args.get
        conditions = {
            word: self._clause(word, node.this if (node := get(word.lower())) else None)
            for word in ("PREWHERE", "WHERE", "HAVING", "QUALIFY")
        }
        windows = [f"{self.sql(w.this)} AS {self._window(w)}" for w in get("windows") or ()]
        return self._lines(
            self.sql(get("with_")),
            _words("SELECT", self.sql(get("distinct")), self._list(expression.expressions)),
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
        operator = _words(expression.key.upper(), mode)
        return f"{space}{operator}{space}".join(map(self.sql, operands(expression)))

    def subquery_sql(self, expression: exp.Subquery, sep: str = " AS ") -> str:
        query = self.sql(expression.this)
        if not expression.args.get("bare"):
            query = f"(\n{indent(query, '    ')}\n)" if self.pretty else f"({query})"
        return self._relation(query, expression)

    def with_sql(self, expression: exp.With) -> str:
        return _words(
            "WITH", expression.recursive and "RECURSIVE", self._list(expression.expressions)
        )

    def cte_sql(self, expression: exp.CTE) -> str:
        name, value = self.sql(expression, "alias"), self.sql(expression.this)
        if expression.args.get("scalar"):
            return f"{value} AS {name}"
        return _words(name, "AS", expression.args.get("materialized") and "MATERIALIZED", value)

    def distinct_sql(self, expression: exp.Distinct) -> str:
        on = expression.args.get("on")
        return f"DISTINCT ON ({self._list(on.expressions)})" if on else "DISTINCT"

    def group_sql(self, expression: exp.Group) -> str:
        get = expression.args.get
        sets = ", ".join(f"({self._list(s.expressions)})" for s in get("grouping_sets") or ())
        keys = "ALL" if get("all") else self._list(expression.expressions)
        keys = f"GROUPING SETS ({sets})" if sets else keys
        modifiers = (f"WITH {name.upper()}" for name in ("rollup", "cube", "totals") if get(name))
        return _words(keys and f"GROUP BY {keys}", *modifiers)

    def order_sql(self, expression: exp.Order, flat: bool = False) -> str:
        text = f"ORDER BY {self._list(expression.expressions)}"
        if not (interpolate := expression.args.get("interpolate")):
            return text
        items = ", ".join(
            _words(self.sql(item.this), self._clause("AS", item.args.get("value")))
            for item in interpolate.expressions
        )
        return _words(text, "INTERPOLATE", items and f"({items})")

    def ordered_sql(self, expression: exp.Ordered) -> str:
        get = expression.args.get
        return _words(
            self.sql(expression.this),
            get("desc") and "DESC",
            {True: "NULLS FIRST", False: "NULLS LAST", None: ""}[get("nulls_first")],
            self._clause("COLLATE", get("collate")),
            self.sql(get("with_fill")),
        )

    def withfill_sql(self, expression: exp.WithFill) -> str:
        bounds = (self._clause(b.this, b.args["value"]) for b in expression.expressions)
        return _words("WITH FILL", *bounds)

    def limit_sql(self, expression: exp.Limit, top: bool = False) -> str:
        return _words(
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
        return _words(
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
        return ("\n" if self.pretty else " ") + _words(
            locality,
            expression.method,
            *((side, kind) if kind == "ARRAY" else (kind, side)),
            "JOIN",
            self._list([expression.this, *expression.expressions]),
            self._clause("ON", get("on")),
            get("using") and f"USING ({self._list(expression.args['using'])})",
        )

    # Operators

    def _run(self, expression: exp.Expr, operator: str) -> str:
        return f" {operator} ".join(map(self.sql, operands(expression)))

    def and_sql(self, expression: exp.And, stack: list[str | exp.Expr] | None = None) -> str:
        return self._run(expression, "AND")

    def or_sql(self, expression: exp.Or, stack: list[str | exp.Expr] | None = None) -> str:
        return self._run(expression, "OR")

    def dpipe_sql(self, expression: exp.DPipe) -> str:
        return self._run(expression, "||")

    def div_sql(self, expression: exp.Div) -> str:
        return self._run(expression, "/")

    def intdiv_sql(self, expression: exp.IntDiv) -> str:
        return self._run(expression, "DIV")

    def mod_sql(self, expression: exp.Mod) -> str:
        return self._run(expression, "%")

    def neq_sql(self, expression: exp.NEQ) -> str:
        return self._run(expression, "!=")

    def nullsafeeq_sql(self, expression: exp.NullSafeEQ) -> str:
        spelled = expression.args.get("spelled")
        return self._run(expression, "IS NOT DISTINCT FROM" if spelled else "<=>")

    def like_sql(self, expression: exp.Like) -> str:
        return self._run(expression, _words(expression.args.get("negate") and "NOT", "LIKE"))

    def ilike_sql(self, expression: exp.ILike) -> str:
        return self._run(expression, _words(expression.args.get("negate") and "NOT", "ILIKE"))

    def is_sql(self, expression: exp.Is) -> str:
        return self._run(expression, _words("IS", expression.args.get("negate") and "NOT"))

    def between_sql(self, expression: exp.Between) -> str:
        low, high = self.sql(expression, "low"), self.sql(expression, "high")
        negation = expression.args.get("negate") and "NOT"
        return _words(self.sql(expression.this), negation, "BETWEEN", low, "AND", high)

    def not_sql(self, expression: exp.Not) -> str:
        if expression.args.get("infix"):
            return self.in_sql(expression.this, negated=True)
        return f"NOT {self.sql(expression.this)}"

    def in_sql(self, expression: exp.In, negated: bool = False) -> str:
        get = expression.args.get
        operator = _words(get("is_global") and "GLOBAL", negated and "NOT", "IN")
        left, right = self.sql(expression.this), self.sql(get("query") or get("field"))
        right = right or f"({self._list(expression.expressions)})"
        if expression.meta.get("call"):
            return f"{in_function(expression, negated)}({left}, {right})"
        return f"{left} {operator} {right}"

    def any_sql(self, expression: exp.Any) -> str:
        return f"ANY {self.sql(expression.this)}"

    def all_sql(self, expression: exp.All) -> str:
        return f"ALL {self.sql(expression.this)}"

    def exists_sql(self, expression: exp.Exists) -> str:
        return f"EXISTS {self.sql(expression.this)}"

    # Operands

    def literal_sql(self, expression: exp.Literal) -> str:
        return quote_string(expression.name) if expression.is_string else expression.name

    def boolean_sql(self, expression: exp.Boolean) -> str:
        return "true" if expression.this else "false"

    def identifier_sql(self, expression: exp.Identifier) -> str:
        name = expression.name
        if expression.quoted:
            return backquote(name)
        return name if "start" in expression.meta else quote_identifier(name)

    def column_sql(self, expression: exp.Column) -> str:
        return self._transformed(".".join(map(self.sql, expression.parts)), expression)

    def star_sql(self, expression: exp.Star) -> str:
        return self._transformed("*", expression)

    def columns_sql(self, expression: exp.Columns) -> str:
        return self._transformed(f"COLUMNS({self._list(expression.expressions)})", expression)

    def _transformed(self, text: str, node: exp.Expr) -> str:
        for change in node.args.get("transformers") or ():
            strict = change.args.get("strict") and "STRICT"
            text = _words(text, change.this, strict, f"({self._list(change.expressions)})")
        return text

    def paren_sql(self, expression: exp.Paren) -> str:
        return f"({self.sql(expression.this)})"

    def tuple_sql(self, expression: exp.Tuple) -> str:
        return f"({self._list(expression.expressions)}{',' * (len(expression.expressions) == 1)})"

    def array_sql(self, expression: exp.Array) -> str:
        return f"[{self._list(expression.expressions)}]"

    def bracket_sql(self, expression: exp.Bracket) -> str:
        return f"{self.sql(expression.this)}[{self._list(expression.expressions)}]"

    def placeholder_sql(self, expression: exp.Placeholder) -> str:
        return f"{{{quote_identifier(expression.name)}:{expression.text('kind')}}}"

    def cast_sql(self, expression: exp.Cast, safe_prefix: str | None = None) -> str:
        return f"CAST({self.sql(expression.this)} AS {expression.text('to')})"

    def case_sql(self, expression: exp.Case) -> str:
        branches = (
            f"WHEN {self.sql(branch.this)} THEN {self.sql(branch, 'true')}"
            for branch in expression.args["ifs"]
        )
        default = self._clause("ELSE", expression.args.get("default"))
        return _words("CASE", self.sql(expression.this), *branches, default, "END")

    def lambda_sql(self, expression: exp.Lambda, arrow_sep: str = "->", wrap: bool = True) -> str:
        names = self._list(expression.expressions)
        names = names if len(expression.expressions) == 1 else f"({names})"
        return f"{names} -> {self.sql(expression.this)}"

    def anonymous_sql(self, expression: exp.Anonymous) -> str:
        get, name = expression.args.get, expression.name
        name = name if name.isascii() and name.isidentifier() else backquote(name)
        parameters = "" if get("params") is None else f"({self._list(expression.args['params'])})"
        args = _words(get("distinct") and "DISTINCT", self._list(expression.expressions))
        return _words(f"{name}{parameters}({args})", get("nulls") and f"{get('nulls')} NULLS")

    def window_sql(self, expression: exp.Window) -> str:
        return f"{self.sql(expression.this)} OVER {self._window(expression)}"

    def _window(self, window: exp.Expr) -> str:
        get = window.args.get
        partition = self._list_clause("PARTITION BY", get("partition_by"))
        parts = self.sql(get("alias")), partition, self.sql(get("order")), self.sql(get("spec"))
        return f"({_words(*parts)})" if get("parenthesized") else parts[0]
