"""Runs a pattern's program by backtracking."""

from __future__ import annotations

import numpy as np

from shardjoin.shard.functions.regex.program import (
    BYTE,
    END,
    FORK,
    JUMP,
    LAZY_RUN,
    MATCH,
    RUN,
    SAVE,
    START,
)
from shardjoin.shard.functions.regex.scanning import run_end, takes
from shardjoin.shard.functions.vectors import Vector
from shardjoin.shard.keys.jit import inline, kernel

U = np.uint64
GAVE_UP, _NO_MATCH = -2, -1
_STEPS_PER_BYTE, _FREE_STEPS = 16, 512
_MOST_CHOICES = 256


@inline
def _attempt(
    code: Vector, sets: Vector, data: Vector, row: tuple[int, int], at: int, steps: int,
    saved: Vector, choices: Vector,
) -> tuple[int, int]:  # fmt: skip
    """Where a match from `at` ends, and the steps that are left.

    A choice is an instruction to come back to, a place, and a run's bound or a slot's old value.
    """
    start, end = row
    step = depth = 0
    while steps > 0 and depth < _MOST_CHOICES:
        steps -= 1
        operation, a, bound, holds = code[U(step), 0], code[U(step), 1], 0, True
        if operation == BYTE:
            if at < end and takes(sets, a, data, at):
                step, at = step + 1, at + 1
                continue
            holds = False
        elif operation <= LAZY_RUN:
            least, most = at + code[U(step), 2], min(at + code[U(step), 3], end)
            limit = most if operation == RUN else min(least, end)
            steps, at = steps + at, run_end(sets, a, data, at, limit)
            steps, holds, bound = steps - at, at >= least, least if operation == RUN else most
        elif operation == SAVE:
            bound, saved[U(a)] = saved[U(a)], at
        elif operation == MATCH:
            return at, steps
        elif operation != FORK:
            holds = operation == JUMP or at == (start if operation == START else end)
        if holds:
            if operation != JUMP and operation != START and operation != END:
                choices[U(depth), 0], choices[U(depth), 1], choices[U(depth), 2] = step, at, bound
                depth += 1
            step += a if FORK <= operation <= JUMP else 1
            continue
        while not holds:
            if not depth:
                return _NO_MATCH, steps
            depth -= 1
            step, at, bound = choices[U(depth), 0], choices[U(depth), 1], choices[U(depth), 2]
            operation, a = code[U(step), 0], code[U(step), 1]
            if operation == SAVE:
                saved[U(a)] = bound
            elif operation == FORK:
                step, holds = step + code[U(step), 2], True
            else:
                if operation == RUN:
                    at -= 1
                    if code[U(step + 1), 0] == BYTE:  # give back all that it would not follow
                        following = code[U(step + 1), 1]
                        while at >= bound and not takes(sets, following, data, at):
                            at, steps = at - 1, steps - 1
                    holds = at >= bound
                else:
                    at, holds = at + 1, at < bound and takes(sets, a, data, at)
                choices[U(depth), 1] = at
                step, depth = step + 1, depth + holds
    return GAVE_UP, 0


@kernel
def search(
    code: Vector, sets: Vector, offsets: Vector, data: Vector, is_anchored: bool, most: int,
    spans: Vector,
) -> Vector:  # fmt: skip
    """How many matches each row has, up to `most`, or GAVE_UP.

    `spans` gets a row for each match, as far as it has rows: where each group starts and ends. A
    group that took no part is empty, at the match's start.
    """
    counts, total, skipped = np.zeros(len(offsets) - 1, np.int64), 0, len(sets) - 1
    saved, choices = np.full(spans.shape[1], -1), np.empty((_MOST_CHOICES, 3), np.int64)
    for row in range(len(counts)):
        start, end = offsets[row], offsets[row + 1]
        at, last, found = start, start if is_anchored else end, 0
        steps = _STEPS_PER_BYTE * (end - start) + _FREE_STEPS
        while found < most:
            if not is_anchored and at < end:
                at = run_end(sets, skipped, data, at, end)
            if at > last:
                break
            after, steps = _attempt(code, sets, data, (start, end), at, steps, saved, choices)
            if after == _NO_MATCH:
                at += 1
                continue
            saved[0], saved[1] = at, after
            for slot in range(len(saved)):
                if total + found < len(spans):
                    spans[U(total + found), U(slot)] = max(saved[U(slot)], at)
                saved[U(slot)] = -1
            if after == GAVE_UP:
                found = GAVE_UP
                break
            at, found = after, found + 1
        counts[row], total = found, total + max(found, 0)
    return counts
