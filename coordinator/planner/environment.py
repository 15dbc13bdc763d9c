"""What the planner is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from shardjoin.plan.checker import check
from shardjoin.plan.node import Node
from shardjoin.plan.part import Part
from shardjoin.plan.resolved import FileScan, Scan
from shardjoin.plan.rules import Optimized
from shardjoin.plan.source import Source
from shardjoin.plan.topology import Site
from shardjoin.semantics.expr import Expr
from shardjoin.semantics.settings import Settings
from shardjoin.shard.batch import Batch

Batches: TypeAlias = Callable[[], Iterator[Batch]]


@dataclass(frozen=True)
class Stored:
    parts: Mapping[Site, tuple[Part, ...]]
    placed: bool  # whether the table's present sharding key routed all of them
    partition_key: tuple[Expr, ...] = ()  # over the scan's columns, where it has them


@dataclass(frozen=True)
class Plan:
    """No plan can be made that the checker does not pass."""

    root: Node  # runs on the coordinator
    inputs: Mapping[str, Batches] = field(default_factory=dict)
    logical: Optimized | None = None  # what it was made from, if it was a query
    keeps_order: bool = False  # whether the query asked for an order
    limits_reads: bool = False  # whether max_rows_to_read binds it, as it must not bind a merge
    follows_key: bool = True  # whether each row that it writes lies where its key sends it
    # What the scheduler works out from `root`, so that a kept plan is cut into stages only once.
    derived: dict[str, Any] = field(default_factory=dict, init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        check(self.root, keeps_order=self.keeps_order)


@dataclass(frozen=True)
class Environment:
    settings: Settings
    initiator: Site
    source: Callable[[Scan | FileScan], Source]


@dataclass(frozen=True)
class Destination:
    """Where an INSERT's rows go: each to `sites[slots[key % len(slots)]]`, and into `write`."""

    sites: tuple[Site, ...]
    key: Expr | None  # None with one site
    slots: tuple[int, ...]
    write: Callable[[Node], Node]
    in_place: bool = (
        False  # rows that already lie on `sites` stay, wherever the key would send them
    )
