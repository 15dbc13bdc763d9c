"""Expressions as ClickHouse SQL. Parentheses are nodes, so none is added or dropped."""

from __future__ import annotations

from collections.abc import Iterable
from typing import ClassVar

from sqlglot import exp
from sqlglot.generator import Generator

from shardjoin.rewriter.sql.nodes import LiteralList, in_function, operands
from shardjoin.rewriter.sql.strings import quote_identifier
from shardjoin.semantics.quoting import backquote, quote


def spaced(*words: object) -> str:
    return " ".join(str(word) for word in words if word)


class ExpressionPrinter(Generator):
    """Built on the base generator: sqlglot's ClickHouse one translates from other dialects."""

    TRANSFORMS: ClassVar = {**Generator.TRANSFORMS, LiteralList: lambda _, node: f"({node.this})"}

    def _list(self, nodes: Iterable[exp.Expr]) -> str:
        return ", ".join(map(self.sql, nodes))

    def _clause(self, words: str, node: exp.Expr | None) -> str:
        return f"{words} {self.sql(node)}" if node else ""

    def _list_clause(self, words: str, nodes: list[exp.Expr] | None) -> str:
        return f"{words} {self._list(nodes)}" if nodes else ""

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
        return self._run(expression, spaced(expression.args.get("negate") and "NOT", "LIKE"))

    def ilike_sql(self, expression: exp.ILike) -> str:
        return self._run(expression, spaced(expression.args.get("negate") and "NOT", "ILIKE"))

    def is_sql(self, expression: exp.Is) -> str:
        return self._run(expression, spaced("IS", expression.args.get("negate") and "NOT"))

    def between_sql(self, expression: exp.Between) -> str:
        low, high = self.sql(expression, "low"), self.sql(expression, "high")
        negation = expression.args.get("negate") and "NOT"
        return spaced(self.sql(expression.this), negation, "BETWEEN", low, "AND", high)

    def not_sql(self, expression: exp.Not) -> str:
        if expression.args.get("infix"):
            return self.in_sql(expression.this, negated=True)
        return f"NOT {self.sql(expression.this)}"

    def in_sql(self, expression: exp.In, negated: bool = False) -> str:
        get = expression.args.get
        operator = spaced(get("is_global") and "GLOBAL", negated and "NOT", "IN")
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
        return quote(expression.name) if expression.is_string else expression.name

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
            text = spaced(text, change.this, strict, f"({self._list(change.expressions)})")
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
        return spaced("CASE", self.sql(expression.this), *branches, default, "END")

    def lambda_sql(self, expression: exp.Lambda, arrow_sep: str = "->", wrap: bool = True) -> str:
        names = self._list(expression.expressions)
        names = names if len(expression.expressions) == 1 else f"({names})"
        return f"{names} -> {self.sql(expression.this)}"

    def anonymous_sql(self, expression: exp.Anonymous) -> str:
        get, name = expression.args.get, expression.name
        name = name if name.isascii() and name.isidentifier() else backquote(name)
        parameters = "" if get("params") is None else f"({self._list(expression.args['params'])})"
        args = spaced(get("distinct") and "DISTINCT", self._list(expression.expressions))
        return spaced(f"{name}{parameters}({args})", get("nulls") and f"{get('nulls')} NULLS")

    def window_sql(self, expression: exp.Window) -> str:
        return f"{self.sql(expression.this)} OVER {self._window(expression)}"

    def _window(self, window: exp.Expr) -> str:
        get = window.args.get
        partition = self._list_clause("PARTITION BY", get("partition_by"))
        parts = self.sql(get("alias")), partition, self.sql(get("order")), self.sql(get("spec"))
        return f"({spaced(*parts)})" if get("parenthesized") else parts[0]
