"""sequenceMatch and sequenceCount: a pattern such as `(?1).*(?t<60)(?2)` over events in time."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from shardjoin.semantics.aggregates.parameters import pattern_steps
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.types import UINT32, UINT64
from shardjoin.shard.aggregate.events import Events, event_bits
from shardjoin.shard.aggregate.kept import unlisted
from shardjoin.shard.aggregate.state import Groups, StatePart
from shardjoin.shard.keys.jit import kernel
from shardjoin.shard.keys.views import values

_KINDS = (".*", "<=", "<", ">=", ">", "==", ".", "?")
_SKIP, _AT_MOST, _UNDER, _AT_LEAST, _OVER, _EXACTLY, _ANY, _EVENT = range(len(_KINDS))
_MOST_STEPS = 1_000_000  # for one match, as in ClickHouse


class EventMatches(Events):
    """Keeps (time, a bit for each condition) of the rows where one holds. It counts matches."""

    def __init__(self, part: StatePart, pattern: str, most: int) -> None:
        super().__init__(part)
        self.types = [UINT64, UINT32]
        steps = [(".*", 0), *pattern_steps(pattern)]
        self._steps = np.array([(_KINDS.index(kind), number) for kind, number in steps])
        self._most = most

    def add(self, groups: Groups, args: Sequence[pa.Array]) -> None:
        bits = event_bits(args[1:])
        rows = np.flatnonzero(bits)
        columns = [values(args[0])[rows].astype(np.uint64), bits[rows].astype(np.uint32)]
        super().add(Groups(groups.ids[rows], groups.count), list(map(pa.array, columns)))

    def merge(self, groups: Groups, exported: pa.Array) -> None:
        groups, events = unlisted(groups, exported)
        super().add(groups, events.flatten())

    def result(self, count: int) -> pa.Array:
        offsets, times, bits = self._in_time_order(count)
        counts = _count_matches(offsets, times, bits, self._steps, self._most)
        if counts.min(initial=0) < 0:
            message = f"A pattern of events took more than {_MOST_STEPS} steps to match"
            raise Error(Code.TOO_SLOW, message)
        return pa.array(counts)


@kernel
def _count_matches(
    offsets: np.ndarray, times: np.ndarray, bits: np.ndarray, steps: np.ndarray, most: int
) -> np.ndarray:
    """Of matches that do not overlap; -1 where one takes too long."""
    counts, choices = np.zeros(len(offsets) - 1, np.int64), np.empty((len(steps), 3), np.int64)
    for group in range(len(counts)):
        at, end = offsets[group], offsets[group + 1]
        while at < end and counts[group] < most:
            after = _match(times[at:end], bits[at:end], steps, choices)
            if after < 0:
                counts[group] = -1 if after < -1 else counts[group]
                break
            at, counts[group] = at + max(after, 1), counts[group] + 1
    return counts


@kernel
def _match(times: np.ndarray, bits: np.ndarray, steps: np.ndarray, choices: np.ndarray) -> int:
    """Where the first match ends; -1 for none, -2 for giving up.

    A step that may pass over events first passes over none, and leaves a choice to come back to.
    """
    step = at = base = depth = 0
    for _ in range(_MOST_STEPS + 2 * len(times)):
        if step == len(steps):
            return at
        kind, number = steps[step]
        if at == len(times):
            if kind > _UNDER and (kind, number) != (_AT_LEAST, 0):
                return -1
            step += 1
            continue
        gap = np.int64(times[at] - times[base])
        holds = (True, gap <= number, gap < number, gap >= number, gap > number, gap == number)
        if kind >= _ANY and (kind == _ANY or bits[at] >> (number - 1) & 1):
            step, at, base = step + 1, at + 1, at
        elif kind < _ANY and holds[kind]:
            choices[depth, 0], choices[depth, 1], choices[depth, 2] = step, at, base
            step, base, depth = step + 1, at, depth + 1
        elif _AT_LEAST <= kind <= _EXACTLY and at + 1 < len(times):
            at += 1
        else:
            while depth and choices[depth - 1, 1] + 1 == len(times):
                depth -= 1
            if not depth:
                return -1
            depth -= 1
            step, at, base = choices[depth, 0], choices[depth, 1] + 1, choices[depth, 2]
    return -2
