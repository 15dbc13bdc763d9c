"""Name resolution: from a syntax tree to the typed tree of rewriter/tree.py.

What we cannot run is not refused here. It becomes Opaque or Unsupported, with all that lies
beneath it, so that the rewriter can still work on the query.
"""

from rewriter.resolve import calls, operators, set_operations  # noqa: F401 (they register nodes)
from rewriter.resolve.constants import CLICKHOUSE_VERSION, CONTEXT_FUNCTIONS
from rewriter.resolve.literals import Escaped
from rewriter.resolve.query import refusal, resolve
from rewriter.resolve.scope import Scope
from rewriter.resolve.standalone import resolve_expression, resolve_key

__all__ = [
    "CLICKHOUSE_VERSION",
    "CONTEXT_FUNCTIONS",
    "Escaped",
    "Scope",
    "refusal",
    "resolve",
    "resolve_expression",
    "resolve_key",
]
