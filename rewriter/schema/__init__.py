"""The tables of someone else's cluster, learned from its DDL and migrations.

A team seldom has its schema in one file: it has a history of CREATE, ALTER and RENAME, with engines
and types that we cannot run. That history is followed without being run, and a statement that
cannot be read is recorded as a mistake and passed over.
"""

from shardjoin.rewriter.schema.reading import Schema, Script, read_schema
from shardjoin.rewriter.schema.replay import queries_in, replayed, scope_of

__all__ = ["Schema", "Script", "queries_in", "read_schema", "replayed", "scope_of"]
