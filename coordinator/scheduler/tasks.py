"""Cuts a plan at its exchanges and shared nodes, and gives each site its stages."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from shardjoin.plan.key_filters import ProbeKey
from shardjoin.plan.node import Node, leaves_first
from shardjoin.plan.physical import Exchange, Input, JoinRows, Read, SourceRead
from shardjoin.plan.predicates import is_false
from shardjoin.plan.relation import Filter, Limit, Numbers, Shared, Values
from shardjoin.plan.scalars import WithScalars
from shardjoin.plan.stages import drained_steps, next_boundaries, steps_of_stage
from shardjoin.plan.topology import COORDINATOR, Site
from shardjoin.semantics.cancellation import checkpoint
from shardjoin.semantics.expr import Call, walk
from shardjoin.semantics.functions.calls import is_constant
from shardjoin.semantics.settings import Settings
from shardjoin.semantics.types import Kind
from shardjoin.shard.exchange.messages import Root, SharedStage, SitePlan, Stage, Task

Boundary = TypeVar("Boundary", Exchange, Shared)

_MOST_EARLY = 4  # each holds a thread, and perhaps a table


class Stages:
    def __init__(self, root: Node) -> None:
        self.root = root
        self.steps = list(root.walk())
        self._numbers = {node: number for number, node in enumerate(self.steps)}
        self.stages: list[Stage] = []
        self._shared: dict[Shared, SharedStage] = {}
        self._cut: dict[tuple[Site, bool], SitePlan] = {}
        self._repeated: set[tuple[Site, bool]] = set()
        self._drained = frozenset(drained_steps(root))
        self._filtered = _awaiting_keys(self.steps)
        self._root = Root(self._add_stages(root, (COORDINATOR,)), self._early(root))
        self.stages.sort(key=lambda stage: stage.number)
        sources = (site for stage in self.stages for site in stage.exchange.sources)
        self.sites = tuple(site for site in dict.fromkeys(sources) if site != COORDINATOR)
        self._relayed = frozenset(self._numbers[exchange] for exchange in _relaying(root))

    def expected_rows(self) -> int:
        """How many rows a run will read, if it skips none."""
        reads = (node for node in self.steps if isinstance(node, Read))
        stored = sum(p.rows for read in reads for parts in read.parts.values() for p in parts)
        return stored + sum(node.count or 0 for node in self.steps if isinstance(node, Numbers))

    def task(self, site: Site, attempt: str, nodes: Mapping[Site, str], settings: Settings) -> Task:
        """A site that is run on a node that is none of its replicas reads no parts."""
        key = site, site != COORDINATOR and nodes[site] in site
        if key not in self._cut:
            self._cut[key] = self._cut_for(*key)
        elif key not in self._repeated:
            self._repeated.add(key)
            self._cut[key] = replace(self._cut[key], is_repeated=not self._folds_on_shards)
        return Task(
            attempt,
            site,
            self._cut[key],
            self._root if site == COORDINATOR else None,
            {s.number: s.exchange.sources for s in self.stages if site in s.consumers},
            self._relayed,
            nodes,
            settings,
        )

    @cached_property
    def _folds_on_shards(self) -> bool:
        """A constant that was too large to fold into the plan must not be kept with it either."""
        parts = (part for step in self.steps for expr in step.expressions for part in walk(expr))
        return any(isinstance(part, Call) and is_constant(part) for part in parts)

    def _cut_for(self, site: Site, is_replica: bool) -> SitePlan:
        stages = [stage for stage in self.stages if site in stage.exchange.sources]
        shared = [stage for stage in self._shared.values() if site in stage.node.sites]
        if site == COORDINATOR:
            return SitePlan(tuple(stages), tuple(shared), self._numbers, self._drained)
        cut = _Cutter(site, is_replica, self._numbers)
        stages = [replace(stage, exchange=cut.stage(stage.exchange)) for stage in stages]
        shared = [replace(stage, node=cut.stage(stage.node)) for stage in shared]
        drained = (copy for copy, n in cut.numbers.items() if self.steps[n] in self._drained)
        return SitePlan(tuple(stages), tuple(shared), cut.numbers, frozenset(drained))

    def _add_stages(self, top: Node, sites: tuple[Site, ...]) -> tuple[int, ...]:
        """Those whose rows reach `top`, which runs on `sites`. Gives the numbers of the next."""
        boundaries = next_boundaries(top)
        for node in boundaries:
            number = self._numbers[node]
            if isinstance(node, Exchange):
                if consumers := tuple(site for site in node.targets if site in sites):
                    receives = self._add_stages(node.input, node.sources)
                    self.stages.append(
                        Stage(number, node, consumers, receives, self._early(node.input))
                    )
            elif node not in self._shared:
                receives = self._add_stages(node.input, node.sites)
                self._shared[node] = SharedStage(number, node, receives)
        return tuple(self._numbers[node] for node in boundaries)

    def _early(self, top: Node) -> tuple[int, ...]:
        """Any but an exchange that should wait for a join's keys, or that may never be read."""
        if any(_gives_nothing(step) for step in steps_of_stage(top)):
            return ()
        exchanges = [node for node in next_boundaries(top) if isinstance(node, Exchange)]
        ready = [self._numbers[node] for node in reversed(exchanges) if node not in self._filtered]
        return tuple(ready[:_MOST_EARLY]) if len(exchanges) > 1 else ()


def _gives_nothing(step: Node) -> bool:
    if isinstance(step, Limit):
        return step.count == 0
    return isinstance(step, Filter) and is_false(step.condition)


def _awaiting_keys(steps: list[Node]) -> set[Node]:
    joins = (step for step in steps if isinstance(step, JoinRows) and step.sends_keys)
    return {node for join in joins for node in ProbeKey.of(join).passes(join.left)}


def _relaying(root: Node) -> list[Exchange]:
    """The exchanges by which the coordinator passes shards' rows on. A lone value is no row."""
    from_shards: set[Node] = set()
    for node in leaves_first(root):
        is_stored = isinstance(node, SourceRead) and not isinstance(node, Input)
        inputs = node.inputs[:1] if isinstance(node, WithScalars) else node.inputs
        if is_stored or not from_shards.isdisjoint(inputs):
            from_shards.add(node)
        if isinstance(node, WithScalars):
            pairs = zip(node.values, node.subqueries, strict=True)
            from_shards -= {rows for value, rows in pairs if value.type.kind is not Kind.ARRAY}
    return [n for n in from_shards if isinstance(n, Exchange) and COORDINATOR in n.sources]


class _Cutter:
    """Copies a stage with only what one site needs, noting the number of each copy."""

    def __init__(self, site: Site, is_replica: bool, numbers: Mapping[Node, int]) -> None:
        self.numbers: dict[Node, int] = {}
        self._site = site
        self._is_replica = is_replica
        self._originals = numbers

    def stage(self, boundary: Boundary) -> Boundary:
        copy = replace(boundary, input=self._step(boundary.input))
        self.numbers[copy] = self._originals[boundary]
        return copy

    def _step(self, node: Node) -> Node:
        checkpoint()
        copy: Node
        if isinstance(node, Exchange):
            stub = Values(node.columns, ())
            copy = replace(node, input=stub, key=None, slots=(), placement=None, hot=None)
        elif isinstance(node, Shared):
            copy = replace(node, input=Values(node.columns, ()))
        elif isinstance(node, SourceRead):
            copy = node.for_site(self._site, is_replica=self._is_replica)
        else:
            copy = node.with_inputs(tuple([self._step(source) for source in node.inputs]))
        self.numbers[copy] = self._originals[node]
        return copy
