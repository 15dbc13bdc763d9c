"""What the planner is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from shardjoin.plan.part import Part
from shardjoin.plan.relation import Node
from shardjoin.plan.resolved import FileScan, Scan
from shardjoin.plan.topology import Site, Topology
from shardjoin.rewriter.catalog import Catalog
from shardjoin.semantics.expr import Expr
from shardjoin.semantics.settings import Settings
from shardjoin.shard.batch import Batch

Batches: TypeAlias = Callable[[], Iterator[Batch]]


@dataclass(frozen=True)
class Stored:
    parts: Mapping[Site, tuple[Part, ...]]
    placed: bool  # whether the table's present sharding key routed all of them


@dataclass(frozen=True)
class Plan:
    root: Node  # runs on the coordinator
    inputs: Mapping[str, Batches] = field(default_factory=dict)
    notes: Mapping[Node, str] = field(default_factory=dict)  # why a step needs no exchange


@dataclass(frozen=True)
class Environment:
    catalog: Catalog
    topology: Topology
    settings: Settings
    initiator: Site
    stored: Callable[[Scan], Stored]
    external: Callable[[Scan | FileScan], Batches | None]  # a system table's or a file's rows
    run: Callable[[Plan], Iterator[Batch]]  # for scalar subqueries


@dataclass(frozen=True)
class Destination:
    """Where an INSERT's rows go: each to `sites[slots[key % len(slots)]]`, and into `write`."""

    sites: tuple[Site, ...]
    key: Expr | None  # None with one site
    slots: tuple[int, ...]
    write: Callable[[Node], Node]
