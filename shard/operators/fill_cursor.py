"""Which rows WITH FILL adds between two sorted rows.

The keys count like the wheels of an odometer. Between two rows the cursor turns the first wheel
that has not reached the next row, after running each later wheel out to its TO. A wheel that
turns sends the later ones back to their FROM, or leaves them unset if they have none:

    ORDER BY a WITH FILL, b WITH FILL FROM 0 TO 2      rows (1, 0) and (3, 1)
    (1, 0)   (1, 1)   (2, 0)   (2, 1)   (3, 0)   (3, 1)
    given    new      new      new      new      given

The cursor follows its own steps and never jumps to a row, so rows that are off the steps, before
FROM, past TO or NULL can hold it up. ClickHouse's cursor is held up by the same rows, and the
rows that it then leaves out are left out here.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from shardjoin.plan.sorted_rows import FillKey
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Expr
from shardjoin.semantics.functions.text_values import value_range
from shardjoin.semantics.types import Kind
from shardjoin.shard.batch import Batch, to_array, to_values
from shardjoin.shard.functions import evaluate

Values = tuple[Any, ...]  # of the keys that fill; None is NULL in a given row, unset in a new one


class Cursor:
    def __init__(self, keys: Sequence[FillKey]) -> None:
        self._wheels = [_Wheel(key) for key in keys]
        self._nowhere: Values = (None,) * len(keys)
        self._last = self._nowhere  # the last given row of this group
        self._is_written = False  # whether the place where the wheels stand is in the output

    def begin(self, row: Values) -> Iterator[Values]:
        """Starts a group at its first row, or at FROM for the keys that are not there."""
        for level, (wheel, value) in enumerate(zip(self._wheels, row, strict=True)):
            wheel.limit_from(value)
            if wheel.key.start is not None and wheel.key.start != value:
                self.rewind(level)
                self._is_written = False
                if wheel.is_before(wheel.at, value):
                    yield self._written()
                return
            wheel.at = value

    def rewind(self, level: int = 0) -> None:
        for wheel in self._wheels[level:]:
            wheel.at = wheel.key.start

    def up_to(self, row: Values) -> Iterator[Values]:
        """The new rows between the last given row and this one."""
        was_ahead, self._last = self._compared(self._last) > 0, row
        if was_ahead and self._compared(row) < 0 and self._is_within_limit():
            yield self._written()
        yield from self._turns(row)
        if (wheel := self._wheels[0]).key.staleness is not None:
            wheel.limit_from(row[0])
            wheel.skip_to(row[0])

    def finish(self) -> Iterator[Values]:
        """The new rows after the last row of a group, or of no rows at all."""
        last, self._last = self._last, self._nowhere
        if not any(wheel.limit is not None for wheel in self._wheels):
            return
        if not self._is_within_limit():
            return
        if last == self._nowhere:
            is_owed = any(wheel.at is not None for wheel in self._wheels)
        else:
            is_owed = self._compared(last) > 0 and not self._is_written
        if is_owed:
            yield self._written()
        for values in self._turns(self._nowhere):
            yield values
            self._is_written = False  # for the next group, which may begin at NaN

    def _written(self) -> Values:
        self._is_written = True
        return tuple(wheel.at for wheel in self._wheels)

    def _compared(self, row: Values) -> int:
        """Negative if the cursor is before the row. A NULL or an unset wheel decides nothing."""
        for wheel, value in zip(self._wheels, row, strict=True):
            if sign := wheel.is_before(value, wheel.at) - wheel.is_before(wheel.at, value):
                return sign
        return 0

    def _is_within_limit(self) -> bool:
        limited = (each for each in self._wheels if each.at is not None and each.limit is not None)
        return (wheel := next(limited, None)) is None or wheel.allows(wheel.at)

    def _turns(self, row: Values) -> Iterator[Values]:
        while self._turn(row):
            yield self._written()

    def _turn(self, row: Values) -> bool:
        """Moves one place towards the row. False if it cannot, or if that place is no new row."""
        wheels = self._wheels
        level = next((n for n, wheel in enumerate(wheels) if wheel.is_away(row[n])), None)
        if level is None or not wheels[level].may_go(wheels[level].at, row[level]):
            return False
        for later in range(len(wheels) - 1, level, -1):
            if wheels[later].limit is not None and wheels[later].advance(None):
                self.rewind(later + 1)
                return True
        if not wheels[level].advance(row[level]):
            return False
        self.rewind(level + 1)
        if wheels[level].at != row[level]:
            return True
        self._is_written = False
        rest = list(zip(wheels, row, strict=True))[level + 1 :]
        for wheel, value in rest:
            if wheel.at is None:
                wheel.at = value
        return any(
            (value is None or wheel.is_before(wheel.at, value)) and wheel.allows(wheel.at)
            for wheel, value in rest
        )


class _Wheel:
    """One key: where it stands, and the value that it must stay before."""

    def __init__(self, key: FillKey) -> None:
        self.key, type_ = key, key.column.type.plain
        self.at: Any = None
        self.limit: Any = key.stop
        self._range = (-math.inf, math.inf) if type_.kind is Kind.FLOAT else value_range(type_)
        self._by_calendar = lru_cache(1 << 16)(self._evaluated)  # groups mostly share their steps

    def is_before(self, first: Any, second: Any) -> bool:
        """NULL is neither before nor after a value, and NaN is greater than any."""
        if first is None or second is None:
            return False
        low, high = (second, first) if self.key.order.descending else (first, second)
        return bool(low < high or (math.isnan(high) and not math.isnan(low)))

    def allows(self, value: Any) -> bool:
        return self.limit is None or self.is_before(value, self.limit)

    def is_away(self, target: Any) -> bool:
        end = self.limit if target is None or self.is_before(self.limit, target) else target
        return self.is_before(self.at, end) or self.is_before(end, self.at)

    def may_go(self, value: Any, target: Any) -> bool:
        is_finite = math.isfinite(value) and (target is None or math.isfinite(target))
        return is_finite and not self.is_before(target, value) and self.allows(value)

    def advance(self, target: Any) -> bool:
        """Takes a step, unless that would pass the target or reach the limit."""
        if self.at is None or not math.isfinite(self.at):
            return False
        step = self.key.step
        following = self._by_calendar(self.at) if isinstance(step, Expr) else self.at + step
        if not self.is_before(self.at, following):
            raise self._invalid(f"STEP of WITH FILL does not move the value {self.at}")
        if not self.may_go(following, target):
            return False
        if not self._range[0] <= following <= self._range[1]:
            raise self._invalid(f"WITH FILL reaches {following}")
        self.at = following
        return True

    def limit_from(self, value: Any) -> None:
        """STALENESS moves the limit along with the given rows."""
        key = self.key
        if key.staleness is not None:
            stale = key.stop if value is None else value + key.staleness
            self.limit = key.stop if self.is_before(key.stop, stale) else stale

    def skip_to(self, value: Any) -> None:
        """Takes all the steps that fit before the value, with no row for them."""
        if math.isfinite(self.at or 0) and self.is_before(self.at, value):
            gap, step = value - self.at, self.key.step
            self.at += gap // step * step if math.isfinite(gap) else gap

    def _evaluated(self, point: int) -> int:
        key, step = self.key.column, self.key.step
        assert isinstance(step, Expr)
        (following,) = to_values(evaluate(step, Batch({key.id: to_array([point], key.type)}, 1)))
        assert isinstance(following, int)
        return following

    def _invalid(self, message: str) -> Error:
        type_ = self.key.column.type
        return Error(Code.INVALID_WITH_FILL_EXPRESSION, f"{message}, in a key of type {type_}")
