"""Where a scan's rows come from. The planner knows every kind of table through `Source` alone."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from shardjoin.plan.physical import SourceRead
from shardjoin.plan.statistics import Estimate
from shardjoin.plan.topology import Site
from shardjoin.semantics.expr import Column, Expr


@dataclass(frozen=True)
class ReadRequest:
    fields: tuple[tuple[Column, str], ...]  # the columns that are needed, with their names there
    conditions: tuple[Expr, ...]  # that the rows must meet, in the order to be tested
    own_sites: tuple[Site, ...]  # where a table that is not Distributed is read


@dataclass(frozen=True)
class ReadOffer:
    """What a source takes on. `node` states where its rows lie, and in which order they come."""

    node: SourceRead
    untested: tuple[Expr, ...]  # the conditions that are left to a Filter
    feed: Callable[[], Iterator[Any]] | None = None  # the batches of an `Input`


class Source(ABC):
    """The rows of one scan: stored parts, a file, a system table, the shards of an upstream."""

    @property
    @abstractmethod
    def on_each_shard(self) -> bool:
        """Whether each shard has rows of its own, as with a local table."""

    @property
    def is_shard_table(self) -> bool:
        """Whether a Distributed table points at it."""
        return False

    @abstractmethod
    def estimate(self, fields: tuple[tuple[Column, str], ...]) -> Estimate:
        """Of all its rows. It must read none."""

    @abstractmethod
    def read(self, request: ReadRequest) -> ReadOffer:
        """A step that gives the fields, in any order. It must read no row either."""
