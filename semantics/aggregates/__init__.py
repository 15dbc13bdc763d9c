"""The signatures of aggregate and window functions.

A name is a function followed by combinators, each of which wraps what stands to its left:

    uniq  Array  State  If        uniqArrayStateIf(tags, is_paid)
    └─ counts different values
    └──────┴─ …of the elements of arrays
    └─────────────┴─ …and gives the unfinished count, to be stored
    └───────────────────┴─ …over the rows where the last argument holds

`registry` has the functions, `calls` checks a call and finds its type, and `states` says what the
types AggregateFunction and SimpleAggregateFunction mean.
"""

from shardjoin.semantics.aggregates.calls import aggregate, skips_nulls, unwrap
from shardjoin.semantics.aggregates.registry import all_aggregates, is_aggregate, is_window_only
from shardjoin.semantics.aggregates.states import call_of, merging_call

__all__ = [
    "aggregate",
    "all_aggregates",
    "call_of",
    "is_aggregate",
    "is_window_only",
    "merging_call",
    "skips_nulls",
    "unwrap",
]
