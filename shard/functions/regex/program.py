"""Compiles the common part of RE2's syntax for the machine. RE2 has already checked the pattern."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from shardjoin.shard.functions.vectors import Vector

# An instruction is an operation and three operands. Jumps are relative.
BYTE = 0  # one byte of a set
RUN = 1  # from the least to the most bytes of a set, as many as there are
LAZY_RUN = 2  # as few as will do
FORK = 3  # go on at the first place, and if that fails at the second
JUMP, SAVE, START, END, MATCH = range(4, 9)
UNLIMITED = 1 << 60
# A set is a row of bytes: a flag for each of the 256, then, if it or its complement is a few
# ranges, each one's lowest byte and how far its highest is above that.
HAS_RANGES, IS_NEGATED, RANGES = range(256, 259)
MOST_RANGES = 4

Instruction: TypeAlias = tuple[int, int, int, int]
_ALL = frozenset(range(256))
_DIGITS, _LOWER = frozenset(b"0123456789"), frozenset(range(ord("a"), ord("z") + 1))
_LETTERS = _LOWER | {letter - 32 for letter in _LOWER}
_CLASSES = {b"d": _DIGITS, b"s": frozenset(b"\t\n\f\r "), b"w": _LETTERS | _DIGITS | {ord("_")}}
_CONTROLS = dict(zip(b"afnrtv", b"\a\f\n\r\t\v", strict=True))
_REPEATS = {b"*": (0, UNLIMITED), b"+": (1, UNLIMITED), b"?": (0, 1)}
_MOST_PATTERN = 400  # bytes, which also bounds the nesting


class _UnsupportedError(Exception):
    pass


@dataclass(frozen=True)
class RegexProgram:
    code: Vector
    sets: Vector  # the last holds the bytes that no match starts with
    groups: int  # with the whole match
    is_anchored: bool
    can_be_empty: bool
    needs_ascii: bool  # it would take a byte of a longer character for a character


@lru_cache(maxsize=256)
def compile_pattern(pattern: bytes) -> RegexProgram | None:
    """None if the pattern needs more than the machine has."""
    if len(pattern) > _MOST_PATTERN or not pattern.isascii():
        return None
    try:
        return _PatternReader(pattern).program()
    except _UnsupportedError:
        return None


def _set_row(members: frozenset[int]) -> Vector:
    row = np.zeros(RANGES + 2 * MOST_RANGES, np.uint8)
    row[list(members)] = 1
    for is_negated in (0, 1):
        flags = row[:256] != is_negated
        ranges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
        if 0 < len(ranges) <= MOST_RANGES:
            ranges[:, 1] -= ranges[:, 0] + 1
            row[HAS_RANGES:] = 1, is_negated, *np.resize(ranges, 2 * MOST_RANGES)
    return row


class _PatternReader:
    def __init__(self, pattern: bytes) -> None:
        self._pattern, self._at = pattern, 0
        self._sets: list[frozenset[int]] = []
        self._groups = 1
        self._flags = self._take(rb"(?:\(\?[si]+\))*") or b""

    def program(self) -> RegexProgram:
        code = [*self._alternatives(), (MATCH, 0, 0, 0)]
        needs_ascii = b"i" in self._flags or any(255 in members for members in self._sets)
        first, can_be_empty = self._first_bytes(code)
        skipped = frozenset[int]() if can_be_empty else _ALL - first
        sets = np.stack([_set_row(members) for members in (*self._sets, skipped)])
        is_anchored = code[0][0] == START
        return RegexProgram(
            np.array(code), sets, self._groups, is_anchored, can_be_empty, needs_ascii
        )

    def _take(self, form: bytes) -> bytes | None:
        found = re.compile(form, re.DOTALL).match(self._pattern, self._at)
        self._at = found.end() if found else self._at
        return found[0] if found else None

    def _alternatives(self) -> list[Instruction]:
        code: list[Instruction] = []
        while self._take(rb"(?=[^|)])") is not None:
            if quoted := self._take(rb"\\Q(?:(?!\\E).)*\\E(?![*+?{])"):
                code += [self._byte(frozenset([byte])) for byte in quoted[2:-2]]
            else:
                code += self._repeated(self._atom())
        if not self._take(rb"\|"):
            return code
        others = self._alternatives()
        return [(FORK, 1, len(code) + 2, 0), *code, (JUMP, len(others) + 1, 0, 0), *others]

    def _repeated(self, code: list[Instruction]) -> list[Instruction]:
        if not (repeat := self._take(rb"[*+?]|\{[1-9]?\d(?:,(?:[1-9]?\d)?)?\}")):
            return code
        is_lazy, size = self._take(rb"\?") is not None, len(code)
        bounds = repeat.strip(b"{}").split(b",")
        least, most = _REPEATS.get(repeat) or (int(bounds[0]), int(bounds[-1] or UNLIMITED))
        if size == 1 and code[0][0] == BYTE:
            return [(LAZY_RUN if is_lazy else RUN, code[0][1], least, most)]
        if repeat not in _REPEATS or (most > 1 and self._first_bytes(code)[1]):
            raise _UnsupportedError

        def fork(more: int, enough: int) -> Instruction:
            return (FORK, enough, more, 0) if is_lazy else (FORK, more, enough, 0)

        loop = [fork(-size, 1)] if most > 1 else []
        return [*code, *loop] if least else [fork(1, size + len(loop) + 1), *code, *loop]

    def _atom(self) -> list[Instruction]:
        if opening := self._take(rb"\((?:\?:|\?P?<\w+>|(?!\?))"):
            group, self._groups = self._groups, self._groups + (opening != b"(?:")
            code = self._alternatives()
            self._take(rb"\)")
            saves = (SAVE, 2 * group, 0, 0), (SAVE, 2 * group + 1, 0, 0)
            return code if opening == b"(?:" else [saves[0], *code, saves[1]]
        if anchor := self._take(rb"\^|\\A|\$|\\z"):
            return [(START if anchor in (b"^", rb"\A") else END, 0, 0, 0)]
        if self._take(rb"\\C"):
            return [self._byte(_ALL)]
        if self._take(rb"\."):
            return [self._byte(_ALL if b"s" in self._flags else _ALL - {ord("\n")})]
        if opening := self._take(rb"\[\^?"):
            return [self._byte(self._class(), opening == b"[^")]
        if self._take(rb"[({]"):
            raise _UnsupportedError
        return [self._byte(self._members())]

    def _class(self) -> frozenset[int]:
        members: set[int] = set()
        while not members or not self._take(rb"\]"):
            if self._take(rb"\[:"):
                raise _UnsupportedError
            low = self._members()
            is_range = len(low) == 1 and self._take(rb"-(?!\])")
            members.update(range(min(low), max(self._members()) + 1) if is_range else low)
        return frozenset(members)

    def _members(self) -> frozenset[int]:
        """Of one character, escape or named class."""
        token = self._take(rb"\\x[0-7][0-9a-fA-F]|\\.|.") or b""
        if not token.startswith(b"\\"):
            return frozenset(token)
        if len(token) > 2:
            return frozenset([int(token[2:], 16)])
        if named := _CLASSES.get(token[1:].lower()):
            return named if token.islower() else _ALL - named
        if token[1:].isalnum() and token[1] not in _CONTROLS:
            raise _UnsupportedError
        return frozenset([_CONTROLS.get(token[1], token[1])])

    def _byte(self, members: frozenset[int], is_negated: bool = False) -> Instruction:
        if b"i" in self._flags:
            members |= {letter ^ 32 for letter in members & _LETTERS}
        self._sets.append(_ALL - members if is_negated else members)
        return BYTE, len(self._sets) - 1, 0, 0

    def _first_bytes(self, code: list[Instruction]) -> tuple[frozenset[int], bool]:
        """What the code can take first, and whether it can end with nothing taken."""
        first, reached, pending = frozenset[int](), set(), [0]
        while pending:
            if (at := pending.pop()) not in reached:
                reached.add(at)
                operation, a, b, _ = code[at] if at < len(code) else (MATCH, 0, 0, 0)
                if operation <= LAZY_RUN:
                    first |= self._sets[a]
                    pending += [at + 1] * (operation != BYTE and not b)
                elif operation != MATCH:
                    pending += {FORK: [at + a, at + b], JUMP: [at + a]}.get(operation, [at + 1])
        return first, any(at == len(code) or code[at][0] == MATCH for at in reached)
