"""States of functions that take one condition for each kind of event."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from shardjoin.semantics.aggregates.parameters import FUNNEL_MODES
from shardjoin.semantics.types import UINT8, UINT64
from shardjoin.shard.aggregate.kept import KeptRows, by_group, unlisted
from shardjoin.shard.aggregate.state import Groups, StatePart
from shardjoin.shard.aggregate.stored import foreign_state
from shardjoin.shard.aggregate.sums import Bits
from shardjoin.shard.keys.jit import kernel
from shardjoin.shard.keys.views import values


class SeenEvents(Bits):
    """A bit for each condition that held in some row."""

    def __init__(self, part: StatePart) -> None:
        super().__init__(part, np.bitwise_or)

    def _terms(self, args: Sequence[pa.Array]) -> np.ndarray:
        return event_bits(args)


def event_bits(conditions: Sequence[pa.Array]) -> np.ndarray:
    bits = [(values(array) != 0).astype(np.int64) << n for n, array in enumerate(conditions)]
    return np.asarray(np.bitwise_or.reduce(bits))


class Events(KeptRows):
    """Keeps a time and a number for each event."""

    def _in_time_order(self, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where each group starts, the times and the events. At one time, lower ones come first."""
        ids, columns = self.kept()
        times, events = map(values, columns)
        if self._shelf:
            shelf = self._shelf.ascending([0, 1])
            return shelf.offsets(count), shelf.mapped(0, times.dtype), shelf.mapped(1, events.dtype)
        ascending = np.lexsort((events, times))
        offsets, order = by_group(ids[ascending], count)
        return offsets, times[ascending[order]], events[ascending[order]]


def retention(seen: pa.Array, events: int) -> pa.Array:
    """For each event, whether both it and the first were seen."""
    bits = values(seen)[:, None]
    flags = (bits >> np.arange(events) & bits & 1).astype(np.uint8)
    return pa.LargeListArray.from_arrays(np.arange(len(seen) + 1) * events, flags.reshape(-1))


class Funnel(Events):
    """Keeps (time, step) for each condition that holds, from 1; step 0 is a row where none does."""

    def __init__(self, part: StatePart, window: int, modes: frozenset[str]) -> None:
        super().__init__(part)
        self.types = [UINT64, UINT8]
        self._window = window
        self._modes = modes

    def add(self, groups: Groups, args: Sequence[pa.Array]) -> None:
        held = np.array([values(arg) != 0 for arg in args[1:]])
        interruptions = ~held.any(axis=0) & ("strict_order" in self._modes)
        steps, rows = np.nonzero(np.vstack([interruptions, held]))
        columns = [values(args[0])[rows].astype(np.uint64), steps.astype(np.uint8)]
        super().add(Groups(groups.ids[rows], groups.count), list(map(pa.array, columns)))

    def merge(self, groups: Groups, exported: pa.Array) -> None:
        groups, events = unlisted(groups, exported)
        if values(events.flatten()[1]).max(initial=0) >= len(self.args):
            raise foreign_state()
        super().add(groups, events.flatten())

    def result(self, count: int) -> pa.Array:
        offsets, times, steps = self._in_time_order(count)
        modes = tuple(mode in self._modes for mode in FUNNEL_MODES)
        chain = np.zeros((len(self.args) - 1, 2), np.uint64)
        window = np.uint64(self._window)
        return pa.array(_climb(offsets, times, steps, window, modes, chain))


@kernel
def _climb(
    offsets: np.ndarray,
    times: np.ndarray,
    steps: np.ndarray,
    window: np.uint64,
    modes: tuple[bool, ...],
    chain: np.ndarray,
) -> np.ndarray:
    """How many steps each group took in order. `chain[i]` is when the latest chain to get as far
    as step i + 1 began, and when it got there."""
    no_repeats, in_order, increasing, skips_early = modes
    levels = np.zeros(len(offsets) - 1, np.uint8)
    for group in range(len(levels)):
        reached = 0
        for at in range(offsets[group], offsets[group + 1]):
            time, step = times[at], int(np.int64(steps[at]))
            if step == 1:
                chain[0] = time
                reached = max(reached, 1)
            elif step == 0 or step > reached + 1:
                if in_order and reached and not (step and skips_early):
                    break
            elif no_repeats and step <= reached:
                break
            else:
                began, arrived = chain[step - 2, 0], chain[step - 2, 1]
                if time - began <= window and (arrived < time or not increasing):
                    chain[step - 1, 0], chain[step - 1, 1] = began, time
                    reached = max(reached, step)
        levels[group] = reached
    return levels
