"""Steps that add to sorted rows: their numbers, or the rows that WITH FILL finds missing."""

from __future__ import annotations

from dataclasses import dataclass

from shardjoin.plan.node import Traits, Unary
from shardjoin.plan.relation import SortKey
from shardjoin.semantics.expr import Column, Expr, columns_in


@dataclass(frozen=True, eq=False)
class Numbered(Unary):
    """Adds a UInt64 column that rises from row to row, so that their order can be restored."""

    position: Column

    def _columns(self) -> tuple[Column, ...]:
        return (*self.input.columns, self.position)

    @property
    def traits(self) -> Traits:
        filterable = self.input.column_set
        return Traits("ORDER BY", (), (), filterable, keeps_order=True, uses_order=True)


@dataclass(frozen=True)
class FillKey:
    order: SortKey
    start: float | None  # None: at each group's first row
    stop: float | None  # which is left out; None: at each group's last row
    step: float | Expr  # a number, or for steps of the calendar the value after the key's
    staleness: float | None = None  # no row is added this far from the last real one

    @property
    def column(self) -> Column:
        return self.order.column


@dataclass(frozen=True, eq=False)
class Fill(Unary):
    """On rows sorted by `within`, then `keys`. A new row has defaults in its other columns."""

    keys: tuple[FillKey, ...]
    within: tuple[Column, ...]
    interpolated: tuple[tuple[Column, Expr], ...] = ()  # each over the row before the new one

    @property
    def traits(self) -> Traits:
        reads = [*(key.column for key in self.keys), *self.within]
        reads += [
            read for column, expr in self.interpolated for read in (column, *columns_in(expr))
        ]
        return Traits("WITH FILL", reads, (), keeps_order=True, uses_order=True, adds_rows=True)
