"""A syntax tree as ClickHouse SQL with the same meaning."""

from sqlglot import exp

from shardjoin.rewriter.sql.dialect import DIALECT
from shardjoin.rewriter.sql.printing.queries import QueryPrinter


def to_sql(ast: exp.Expr, pretty: bool = False) -> str:
    return QueryPrinter(dialect=DIALECT, pretty=pretty, comments=False).sql(ast)
