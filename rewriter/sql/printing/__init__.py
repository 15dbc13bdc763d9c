"""A syntax tree as ClickHouse SQL with the same meaning.

sqlglot's generator translates as it prints, and so changes names and operators. Here a node is
printed as it was parsed.
"""

from sqlglot import exp

from shardjoin.rewriter.sql.dialect import DIALECT
from shardjoin.rewriter.sql.printing.queries import QueryPrinter


def to_sql(ast: exp.Expr, pretty: bool = False) -> str:
    return QueryPrinter(dialect=DIALECT, pretty=pretty, comments=False).sql(ast)
