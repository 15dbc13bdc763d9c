"""Cuts a plan at its exchanges, and gives each site its stages."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from shardjoin.plan.physical import COORDINATOR, Exchange, Read, Site
from shardjoin.plan.relation import Node, Numbers, Values
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.settings import Settings
from shardjoin.shard.exchange.messages import Stage, Task


class Stages:
    def __init__(self, root: Node) -> None:
        self.root = root
        self.steps = list(root.walk())
        self._numbers = {node: number for number, node in enumerate(self.steps)}
        exchanges = [node for node in self.steps if isinstance(node, Exchange)]
        if len(set(exchanges)) != len(exchanges):
            raise Error(Code.LOGICAL_ERROR, "One exchange stands at two places in the plan")
        self.stages = list(self._stages(root, (COORDINATOR,)))
        sources = (site for stage in self.stages for site in stage.exchange.sources)
        self.sites = tuple(site for site in dict.fromkeys(sources) if site != COORDINATOR)
        self._relayed = frozenset(
            stage.number
            for stage in self.stages
            if COORDINATOR in stage.exchange.sources
            and any(isinstance(node, Read) for node in stage.exchange.walk())
        )

    @property
    def root_asks_all(self) -> bool:
        """Whether the coordinator's whole part is one exchange, fetched from every site."""
        own = [s for s in self.stages if COORDINATOR in (*s.consumers, *s.exchange.sources)]
        return len(own) == 1 and set(own[0].exchange.sources) == set(self.sites)

    def expected_rows(self) -> int:
        """How many rows a run will read, if it skips none."""
        reads = (node for node in self.steps if isinstance(node, Read))
        stored = sum(p.rows for read in reads for parts in read.parts.values() for p in parts)
        return stored + sum(node.count or 0 for node in self.steps if isinstance(node, Numbers))

    def task(self, site: Site, attempt: str, nodes: Mapping[Site, str], settings: Settings) -> Task:
        """A site that is run on a node that is none of its replicas reads no parts."""
        stages = [stage for stage in self.stages if site in stage.exchange.sources]
        numbers = self._numbers
        if site != COORDINATOR:
            numbers = {}
            cut = _Cutter(site, nodes[site] in site, self._numbers, numbers)
            stages = [replace(stage, exchange=cut.stage(stage.exchange)) for stage in stages]
        senders = {s.number: s.exchange.sources for s in self.stages if site in s.consumers}
        return Task(attempt, site, tuple(stages), senders, self._relayed, numbers, nodes, settings)

    def _stages(self, top: Node, sites: tuple[Site, ...]) -> Iterator[Stage]:
        """The stages whose rows reach `top`, which runs on `sites`."""
        for exchange in _next_exchanges(top):
            if consumers := tuple(site for site in exchange.targets if site in sites):
                receives = tuple(self._numbers[e] for e in _next_exchanges(exchange.input))
                yield Stage(self._numbers[exchange], exchange, consumers, receives)
                yield from self._stages(exchange.input, exchange.sources)


class _Cutter:
    """Copies a stage with only what one site needs, noting the number of each copy."""

    def __init__(
        self, site: Site, has_parts: bool, numbers: Mapping[Node, int], copies: dict[Node, int]
    ) -> None:
        self._site = site
        self._has_parts = has_parts
        self._numbers = numbers
        self._copies = copies

    def stage(self, exchange: Exchange) -> Exchange:
        copy = replace(exchange, input=self._step(exchange.input))
        self._copies[copy] = self._numbers[exchange]
        return copy

    def _step(self, node: Node) -> Node:
        copy: Node
        if isinstance(node, Exchange):
            copy = replace(node, input=Values(node.columns, ()), key=None, slots=())
        elif isinstance(node, Read):
            parts = node.parts.get(self._site, ()) if self._has_parts else ()
            bare = tuple(replace(part, columns={}) for part in parts)  # only planning reads those
            copy = replace(node, parts={self._site: bare})
        else:
            copy = node.with_inputs(tuple(map(self._step, node.inputs)))
        self._copies[copy] = self._numbers[node]
        return copy


def _next_exchanges(top: Node) -> Iterator[Exchange]:
    stack = [top]
    while stack:
        node = stack.pop()
        if isinstance(node, Exchange):
            yield node
        else:
            stack.extend(reversed(node.inputs))
