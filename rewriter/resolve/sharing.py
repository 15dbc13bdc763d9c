"""What ClickHouse computes once, though the statement names it twice.

| Named twice | Is one value |
|---|---|
| a scalar subquery | in the whole statement |
| the set of an IN | within one SELECT |
| a CTE | only if it is MATERIALIZED, and enable_materialized_cte is set |

Two subqueries are the same if their text is, and that of each CTE and alias that they expand.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from shardjoin.rewriter.resolve.term import Rows
from shardjoin.rewriter.sql import to_sql


@dataclass
class Sharing:
    is_on: bool  # the proof wants a tree, with a node for each place in the text
    expanded: list[exp.Expr] = field(default_factory=list)  # every CTE and alias, at each use
    draws: int = 0  # calls of rand( ) and its kin so far
    _first: dict[Hashable, Rows] = field(default_factory=dict)
    _texts: dict[int, tuple[exp.Expr, str]] = field(default_factory=dict)

    def first(self, rows: Rows, within: Hashable, syntax: Sequence[exp.Expr]) -> Rows:
        """The first rows that were resolved from the same text."""
        if not self.is_on:
            return rows
        return self._first.setdefault((within, *map(self._text, syntax)), rows)

    def _text(self, node: exp.Expr) -> str:
        if id(node) not in self._texts:
            self._texts[id(node)] = node, to_sql(node)  # the node is kept, so that its id is
        return self._texts[id(node)][1]
