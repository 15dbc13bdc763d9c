"""What is guessed of a step's rows, and the first such guess: from what parts record."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from shardjoin.plan.keys import underlying_column
from shardjoin.plan.part import ColumnStatistics, Part
from shardjoin.plan.topology import Site
from shardjoin.semantics.expr import Call, Column, Expr, Literal, columns_in
from shardjoin.semantics.types import Kind, Value

UNKNOWN_ROWS = 1e6  # a file, or numbers() without end

_DAY = 86_400
_PERIOD_SECONDS = {
    **dict.fromkeys(("toYear", "toStartOfYear"), 365 * _DAY),
    "toStartOfQuarter": 91 * _DAY,
    **dict.fromkeys(("toYYYYMM", "toStartOfMonth"), 30 * _DAY),
    **dict.fromkeys(("toMonday", "toStartOfWeek"), 7 * _DAY),
    **dict.fromkeys(("toDate", "toYYYYMMDD", "toStartOfDay"), _DAY),
    "toStartOfHour": 3600,
    "toStartOfMinute": 60,
}
_CYCLES = {"toQuarter": 4, "toMonth": 12, "toDayOfMonth": 31, "toDayOfWeek": 7, "toHour": 24}


@dataclass(frozen=True)
class Spread:
    """Of one column. `domain` outlives filters, so that a join sees how selective they were."""

    domain: float
    width: float
    bounds: tuple[float, float] | None = None
    table: tuple[object, float] | None = None  # the read that it comes from, and that read's rows
    frequent: Value = None  # the commonest value, if it stands out
    frequent_share: float = 0


@dataclass(frozen=True)
class Estimate:
    rows: float
    columns: Mapping[Column, Spread]
    unfiltered_rows: float
    skew: float = 1  # the fullest site's rows over the mean

    @classmethod
    def of_rows(cls, rows: float) -> Estimate:
        return cls(rows, {}, rows)

    def spread(self, expr: Expr) -> Spread:
        if (column := underlying_column(expr)) and column in self.columns:
            return self.columns[column]
        width = expr.type.bits / 8 or (8 if expr.type.is_number or expr.type.is_temporal else 24)
        if isinstance(expr, Column):
            return Spread(self.unfiltered_rows, width)
        domain = self.domain(columns_in(expr))
        match expr:
            case Call("modulo", (_, Literal(int(divisor)))):
                domain = min(domain, abs(divisor) or 1)
            case Call(name, (time, *_)) if name in _PERIOD_SECONDS:
                domain = min(domain, self._periods(time, _PERIOD_SECONDS[name]))
            case Call(name) if name in _CYCLES:
                domain = min(domain, _CYCLES[name])
        return Spread(min(domain, 256**width), width)

    def _periods(self, time: Expr, seconds: float) -> float:
        if not (time.type.is_temporal and (bounds := self.spread(time).bounds)):
            return math.inf
        unit = _DAY if time.type.kind in (Kind.DATE, Kind.DATE32) else 0.1**time.type.scale
        return float((bounds[1] - bounds[0]) * unit / seconds + 1)

    def domain(self, exprs: Iterable[Expr]) -> float:
        """The columns of one table make no more combinations than it has rows."""
        tables: dict[tuple[object, float] | None, float] = {}
        for spread in map(self.spread, exprs):
            most = spread.table[1] if spread.table else self.unfiltered_rows
            tables[spread.table] = min(tables.get(spread.table, 1) * spread.domain, most)
        return max(1, min(math.prod(tables.values()), self.unfiltered_rows))

    def groups(self, keys: Iterable[Column]) -> float:
        return min(self.rows, self.domain(keys))


def estimate_of_parts(
    fields: Iterable[tuple[Column, str]], by_site: Mapping[Site, Sequence[Part]]
) -> Estimate:
    parts = [part for own in by_site.values() for part in own]
    rows = sum(part.rows for part in parts)
    table = object(), rows
    columns = {
        column: replace(_stored_spread(stored, rows), table=table)
        for column, name in fields
        if rows and (stored := [(p.rows, p.columns[name]) for p in parts if name in p.columns])
    }
    fullest = max((sum(part.rows for part in own) for own in by_site.values()), default=0)
    return Estimate(rows, columns, rows, fullest * len(by_site) / rows if rows else 1)


def _stored_spread(parts: Sequence[tuple[int, ColumnStatistics]], rows: int) -> Spread:
    # Values that repeat a lot within a part most likely recur in the other parts.
    rare = sum(s.distinct for count, s in parts if s.distinct * 100 > count)
    domain = max(rare, *(s.distinct for _, s in parts))
    lows = [s.low for _, s in parts if isinstance(s.low, int)]
    highs = [s.high for _, s in parts if isinstance(s.high, int)]
    bounds = (min(lows), max(highs)) if lows and highs else None
    if bounds:
        domain = min(domain, bounds[1] - bounds[0] + 1)
    counts = Counter[Value]()
    for _, statistics in parts:
        counts[statistics.frequent] += statistics.frequent_rows
    ((frequent, times),) = counts.most_common(1)
    width = sum(s.bytes for _, s in parts) / rows
    return Spread(max(domain, 1), width, bounds, None, frequent, times / rows)
