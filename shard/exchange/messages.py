"""What the coordinator and the nodes send each other while a plan runs."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import pyarrow as pa

from shardjoin.plan.node import Node
from shardjoin.plan.physical import Exchange
from shardjoin.plan.relation import Shared
from shardjoin.plan.topology import Site
from shardjoin.semantics.settings import Settings
from shardjoin.shard.batch import Batch
from shardjoin.shard.context import StepStats
from shardjoin.shard.keys.deferred import Picked, batch_of, held_in, settled

_MOST_KEPT_PLANS, _MOST_KEPT_BYTES = 64, 128 << 10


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


@dataclass(frozen=True, eq=False)
class SitePlan:
    """What one site does, in any run of a plan."""

    stages: tuple[Stage, ...]  # those that it is a source of
    shared: tuple[SharedStage, ...]
    numbers: Mapping[Node, int]  # each step's number in the whole plan
    drained: frozenset[Node]
    is_repeated: bool = False  # so a node keeps it, with the expressions that it has compiled

    def __reduce__(self) -> tuple[Callable[..., SitePlan], tuple[object, ...]]:
        if self.is_repeated and len(self._pickled) <= _MOST_KEPT_BYTES:
            return _kept_plan, (self._pickled,)
        return SitePlan, (self.stages, self.shared, self.numbers, self.drained)

    @cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps(replace(self, is_repeated=False), pickle.HIGHEST_PROTOCOL)


@lru_cache(_MOST_KEPT_PLANS)
def _kept_plan(pickled: bytes) -> SitePlan:
    plan: SitePlan = pickle.loads(pickled)
    return plan


@dataclass(frozen=True)
class Task:
    """One site's part in one attempt at a plan."""

    attempt: str
    site: Site
    plan: SitePlan
    root: Root | None  # on the coordinator
    senders: Mapping[int, tuple[Site, ...]]  # the sources of each exchange that it consumes
    relayed: frozenset[int]  # the exchanges in which the coordinator passes on shards' rows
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
    held = held_in(settled(batch)).items()
    columns = {
        id_: Picked(_own(c.source), c.rows) if isinstance(c, Picked) else _own(c) for id_, c in held
    }
    return batch_of(columns, batch.rows)


def _own(array: pa.Array) -> pa.Array:
    size = array.get_total_buffer_size()
    return pa.concat_arrays([array]) if size > 1024 and size > array.nbytes + 1024 else array
