"""SQL text to statements and syntax trees, and back.

A fix edits the user's text in place, so each node must know where it was typed. sqlglot gives the
tokens and the classes of the nodes. The grammar is ours, since its own accepts other dialects,
renames functions and keeps few offsets.
"""

from shardjoin.rewriter.sql.dialect import tokenize
from shardjoin.rewriter.sql.nodes import place, settings_of, span
from shardjoin.rewriter.sql.parsing import parse, parse_columns, parse_expression
from shardjoin.rewriter.sql.printing import to_sql
from shardjoin.rewriter.sql.source import StatementSource, split
from shardjoin.rewriter.sql.strings import qualified_name, quote_identifier

__all__ = [
    "StatementSource",
    "parse",
    "parse_columns",
    "parse_expression",
    "place",
    "qualified_name",
    "quote_identifier",
    "settings_of",
    "span",
    "split",
    "to_sql",
    "tokenize",
]
