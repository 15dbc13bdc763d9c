"""The tables of someone else's cluster, learned from its DDL and migrations."""

from shardjoin.rewriter.schema.reading import Schema, Script, read_schema
from shardjoin.rewriter.schema.replay import queries_in, replayed, scope_of

__all__ = ["Schema", "Script", "queries_in", "read_schema", "replayed", "scope_of"]
