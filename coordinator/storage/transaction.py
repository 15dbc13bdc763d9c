"""New parts, from their writing to their commit or their removal."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from shardjoin.coordinator.planner.environment import Plan
from shardjoin.coordinator.runner import Runner
from shardjoin.coordinator.storage.columns import fresh_suffix, stored_columns
from shardjoin.coordinator.storage.database import Token, UncertainCommit
from shardjoin.coordinator.storage.metastore import Metastore
from shardjoin.coordinator.storage.state import State, StoredPart
from shardjoin.plan.part import Part
from shardjoin.plan.relation import Node, Project, Sort, SortKey
from shardjoin.plan.topology import Site
from shardjoin.rewriter.catalog import Table
from shardjoin.rewriter.resolve import Scope, resolve_key
from shardjoin.semantics.expr import Column, Expr
from shardjoin.shard.batch import Batch
from shardjoin.shard.failure import NodeError
from shardjoin.shard.storage.write import WRITTEN_PART, Write

TRIES = 3
SORT_BYTES = 256 << 20  # on each site, so that a load of any size takes bounded memory


@dataclass(frozen=True)
class Writer:
    """What a statement needs to write parts and commit them."""

    metastore: Metastore
    runner: Runner
    scope: Scope  # in which tables' keys are resolved


class Transaction:
    """Writes parts on `sites`. Made by `transaction`."""

    def __init__(self, name: str, sites: tuple[Site, ...], writer: Writer) -> None:
        self.name = name
        self.sites = sites
        self.offered: list[StoredPart] = []
        self.committed = False
        self._runner = writer.runner
        self._scope = writer.scope
        self._metastore = writer.metastore

    def write(self, rows: Node, columns: Mapping[str, Column], table: Table) -> Node:
        """The steps that store each site's `rows` as one sorted part of `table`."""
        fields = tuple((columns[column.name], column.name) for column in stored_columns(table))
        items: dict[Column, Expr] = {column: column for column, _ in fields}
        keys: dict[Column, SortKey] = {}
        for number, ast in enumerate(table.order_by):
            key = resolve_key(ast, columns, self._scope)
            suffix = fresh_suffix(f"#{number}", rows)
            column = key if isinstance(key, Column) else Column(f"sort{suffix}", key.type)
            items[column], keys[column] = key, SortKey(column)
        rows = Project(rows, tuple(items.items()))
        if keys:
            rows = Sort(rows, tuple(keys.values()))
        return Write(rows, str(table.name), fields, self.name)

    def execute(self, plan: Plan, placements: Mapping[Site, str | None]) -> list[StoredPart]:
        """Run a plan that ends in Write. Gives its parts once every live replica has them."""
        settings = self._runner.settings
        if not (settings.max_bytes_before_external_sort or settings.max_memory_usage):
            self._runner.settings = replace(settings, max_bytes_before_external_sort=SORT_BYTES)
        for tries_left in reversed(range(TRIES)):
            parts = self._reported(self._runner.collect(plan, writes=True), placements)
            try:
                self.offered = self._metastore.replicas.copy(parts, self._runner.process.check)
                break
            except NodeError:  # the writer was lost with the only copy
                self._runner.stats.retries += 1
                if not tries_left:
                    raise
        return self.offered

    def commit(self, change: Callable[[State], State], token: Token | None = None) -> bool:
        self._runner.process.check()
        self.committed = self._metastore.commit(change, token)
        return self.committed

    def _reported(
        self, reports: Sequence[Batch], placements: Mapping[Site, str | None]
    ) -> list[StoredPart]:
        texts = (text for batch in reports for text in batch[WRITTEN_PART].to_pylist())
        by_writer = {part.holders[0]: part for part in map(Part.from_json, texts)}
        return [
            StoredPart(by_writer[node], site, placements[site])
            for site in self.sites
            for node in site
            if node in by_writer
        ]


@contextmanager
def transaction(sites: tuple[Site, ...], writer: Writer) -> Iterator[Transaction]:
    """However it ends, the parts that no table got are removed."""
    metastore, retries = writer.metastore, writer.runner.stats.retries
    writing = Transaction(metastore.begin(), sites, writer)
    try:
        yield writing
    except UncertainCommit:
        raise  # only the next opening can tell, so until then the transaction stays open
    except BaseException:
        _end(writing, writer, sweep=True)
        raise
    _end(writing, writer, sweep=not writing.committed or writer.runner.stats.retries > retries)
    if writing.committed:
        metastore.replicas.complete(writing.offered)


def _end(writing: Transaction, writer: Writer, *, sweep: bool) -> None:
    metastore = writer.metastore
    metastore.finish(writing.name)
    if sweep:
        # The metastore is asked, since an interrupt can come between a commit and its return.
        names = frozenset(stored.part.name for stored in writing.offered)
        nodes = [node for site in writing.sites for node in site]
        metastore.replicas.end(writing.name, nodes, names.difference(metastore.unlisted(names)))
