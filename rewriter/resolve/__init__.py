"""Name resolution: from a syntax tree to the typed tree of plan/resolved.py.

    query.py ─ select.py ─┬ joins.py ─ tables.py      FROM gives a Namespace of fields
                          ├ dispatch.term             each expression becomes a Term
                          └ pipeline.py               the steps, from the leaves up

A `Block` is one SELECT in the making. It has the `Names` that can be seen there, the
`PendingCalls` that still need a step, and a `Builder` of typed expressions.

What we cannot run is not refused here. It becomes Opaque or Unsupported, with all that lies
beneath it, so that the rewriter can still work on the query.
"""

from shardjoin.rewriter.resolve import calls, operators, select, set_operations  # noqa: F401 (they register nodes)
from shardjoin.rewriter.resolve.clusters import cluster_table
from shardjoin.rewriter.resolve.constants import CLICKHOUSE_VERSION, CONTEXT_FUNCTIONS
from shardjoin.rewriter.resolve.ctes import RecursiveTable, WorkingTable
from shardjoin.rewriter.resolve.literals import Escaped
from shardjoin.rewriter.resolve.merge_tables import merge_table, merged_tables
from shardjoin.rewriter.resolve.query import refusal, resolve
from shardjoin.rewriter.resolve.scope import Scope
from shardjoin.rewriter.resolve.standalone import resolve_expression, resolve_key

__all__ = [
    "CLICKHOUSE_VERSION",
    "CONTEXT_FUNCTIONS",
    "Escaped",
    "RecursiveTable",
    "Scope",
    "WorkingTable",
    "cluster_table",
    "merge_table",
    "merged_tables",
    "refusal",
    "resolve",
    "resolve_expression",
    "resolve_key",
]
