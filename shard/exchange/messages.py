"""What the coordinator and the nodes send each other while a plan runs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from shardjoin.plan.node import Node
from shardjoin.plan.physical import Exchange
from shardjoin.plan.relation import Shared
from shardjoin.plan.topology import Site
from shardjoin.semantics.settings import Settings
from shardjoin.shard.batch import Batch
from shardjoin.shard.context import StepStats


@dataclass(frozen=True)
class Stage:
    """An exchange and the steps below it, down to the next exchanges."""

    number: int  # its exchange's
    exchange: Exchange
    consumers: tuple[Site, ...]  # the targets that run the stage above
    receives: tuple[int, ...]  # the next exchanges and shared nodes
    early: tuple[int, ...]  # those of the exchanges that it starts at once, to run side by side


@dataclass(frozen=True)
class SharedStage:
    """A shared node and the steps below it. Its rows stay on the site."""

    number: int
    node: Shared
    receives: tuple[int, ...]


@dataclass(frozen=True)
class Root:
    """As `Stage` says, of the steps at the top of the plan."""

    receives: tuple[int, ...]
    early: tuple[int, ...]


@dataclass(frozen=True)
class Task:
    """One site's part in one attempt at a plan."""

    attempt: str
    site: Site
    stages: tuple[Stage, ...]  # those that it is a source of
    shared: tuple[SharedStage, ...]
    root: Root | None  # on the coordinator
    senders: Mapping[int, tuple[Site, ...]]  # the sources of each exchange that it consumes
    relayed: frozenset[int]  # the exchanges in which the coordinator passes on shards' rows
    numbers: Mapping[Node, int]  # each step's number in the whole plan
    nodes: Mapping[Site, str]  # the replica that stands for each site
    settings: Settings


class Channel(NamedTuple):
    """The rows of one exchange from one source to one target."""

    attempt: str
    exchange: int
    source: Site
    target: Site


@dataclass(frozen=True)
class Report:
    """What a task did."""

    steps: Mapping[int, StepStats]
    rows_read: int
    peak_memory: int


@dataclass(frozen=True)
class Packet:
    """The answer to one fetch."""

    batches: tuple[Batch, ...]
    last: bool
    report: Report | None = None  # when the task has nothing left to do

    def __reduce__(self) -> tuple[type[Packet], tuple[object, ...]]:
        return Packet, (tuple(map(_trimmed, self.batches)), self.last, self.report)


def _trimmed(batch: Batch) -> Batch:
    """Pickling a slice of an Arrow array would send all of the array."""
    arrays = {
        id_: pa.concat_arrays([array])
        if array.get_total_buffer_size() > array.nbytes + 1024
        else array
        for id_, array in batch.arrays.items()
    }
    return Batch(arrays, batch.rows)
