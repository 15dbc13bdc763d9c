"""What differs between ClickHouse's releases in how a query is spread over the shards.

The same text can be right on one release and lose rows on the next. The modes, `check` and the
gateway never compare release numbers: they ask a `Server` whether it has a `Feature`.
docs/modes.md says how each boundary was established.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple


class Release(NamedTuple):
    year: int
    month: int

    @classmethod
    def parse(cls, text: str) -> Release | None:
        """From `25.8`, or a full version such as `25.8.2.29`."""
        year, month, *_ = [*text.removeprefix("v").split("."), ""]
        if not all(
            part.isascii() and part.isdecimal() and len(part) <= 2 for part in (year, month)
        ):
            return None
        return cls(int(year), int(month)) if 1 <= int(month) <= 12 else None

    @property
    def previous(self) -> Release:
        return Release(self.year, self.month - 1) if self.month > 1 else Release(self.year - 1, 12)

    def __str__(self) -> str:
        return f"{self.year}.{self.month}"


OLDEST = Release(21, 3)
OLDEST_CHECKED = Release(23, 8)  # when no release is named
NEWEST = Release(26, 11)


@dataclass(frozen=True, eq=False)
class Feature:
    """One way in which later releases differ from earlier ones."""

    since: Release
    of_analyzer: bool = False  # the old analyzer never got it
    is_default: bool = False  # a setting's new default, which an older `compatibility` undoes


# The modes act on `JOIN table`, and not only on `JOIN (subquery)`.
REWRITES_BARE_JOIN = Feature(Release(21, 12))
# The analyzer sends all the joins of a SELECT to the shards, where the old one sends the first.
# It reads the mode beside each table, marks the innermost JOIN or IN as GLOBAL, needs no alias,
# and keeps an IN out of the subqueries of FROM.
ANALYZER = Feature(Release(24, 3), is_default=True)
# GLOBAL means nothing on a CROSS JOIN, unless an equality in WHERE makes it an INNER JOIN.
IGNORES_GLOBAL_CROSS = Feature(Release(24, 12), of_analyzer=True)
# prefer_global_in_and_join reaches an IN in WHERE over a table that is not Distributed.
PREFERS_GLOBAL_IN = Feature(Release(25, 4), of_analyzer=True)
# parallel_distributed_insert_select is 2: each shard inserts what it selects into its own table.
PARALLEL_INSERT_SELECT = Feature(Release(25, 7), is_default=True)
# EXISTS is run once, as a scalar subquery, and is no longer an IN.
SCALAR_EXISTS = Feature(Release(25, 8), of_analyzer=True, is_default=True)
# CREATE refuses a materialized view whose columns its table lacks, or whose table is missing.
CHECKS_VIEW_TARGET = Feature(Release(25, 4), is_default=True)
# A GLOBAL RIGHT or FULL JOIN keeps unmatched rows once: its sides swap, or the initiator joins.
EXACT_GLOBAL_OUTER = Feature(Release(26, 9), of_analyzer=True)
# Neither enable_analyzer nor compatibility brings the old analyzer back.
ONLY_ANALYZER = Feature(Release(26, 9))


@dataclass(frozen=True)
class Server:
    """A release, under the settings that make it act like an earlier one."""

    release: Release = NEWEST
    compatibility: Release | None = None
    enable_analyzer: bool | None = None  # None: left at its default

    def has(self, feature: Feature) -> bool:
        if feature is ANALYZER and self.has(ONLY_ANALYZER):
            return True
        if feature is ANALYZER and self.enable_analyzer is not None:
            return self.enable_analyzer
        if feature.of_analyzer and not self.has(ANALYZER):
            return False
        undone = feature.is_default and (self.compatibility or NEWEST) < feature.since
        return self.release >= feature.since and not undone


class Span(NamedTuple):
    """The releases from `first` to `last`."""

    first: Release
    last: Release

    def __str__(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first} to {self.last}"


def spans(features: Iterable[Feature]) -> list[Span]:
    """The checked releases, cut wherever one of these features arrives."""
    cuts = sorted({OLDEST_CHECKED, *(f.since for f in features if f.since > OLDEST_CHECKED)})
    return [*(Span(a, b.previous) for a, b in pairwise(cuts)), Span(cuts[-1], NEWEST)]


def joined(parts: Iterable[Span]) -> list[Span]:
    """With neighbours made one."""
    result: list[Span] = []
    for span in sorted(parts):
        if result and result[-1].last >= span.first.previous:
            result[-1] = Span(result[-1].first, max(span.last, result[-1].last))
        else:
            result.append(span)
    return result
