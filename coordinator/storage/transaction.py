"""All that one statement changes, from the writing of its parts to their commit or removal.

    with transaction(writer) as writing:
        writing.append(table, parts)                          # insert/insertion.py
        rewrite(writing, table, parts, transform)             # rewriting.py
        writing.change(lambda state: state.with_table(…))     # a definition, or a list of parts
        writing.commit()

Any number of these, on any tables, take effect together and in that order, or not at all.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce

from shardjoin.coordinator.planner.environment import Plan
from shardjoin.coordinator.runner import Runner
from shardjoin.coordinator.storage.metastore import Metastore
from shardjoin.coordinator.storage.records import UncertainCommit
from shardjoin.coordinator.storage.state import State
from shardjoin.coordinator.storage.table import StoredPart, StoredTable
from shardjoin.coordinator.storage.tokens import DeduplicationToken
from shardjoin.plan.part import Part
from shardjoin.plan.topology import Site
from shardjoin.rewriter.resolve import Scope
from shardjoin.semantics.errors import Code, Error
from shardjoin.shard.batch import Batch
from shardjoin.shard.failure import NodeError
from shardjoin.shard.storage.store import new_part_name
from shardjoin.shard.storage.write import WRITTEN_PART

TRIES = 3
SORT_BYTES = 256 << 20  # on each site, so that a load of any size takes bounded memory


@dataclass(frozen=True)
class Writer:
    """What a statement needs to write parts and commit them."""

    metastore: Metastore
    runner: Runner
    scope: Scope  # in which tables' keys are resolved


class Transaction:
    """Made by `transaction`."""

    def __init__(self, name: str, writer: Writer) -> None:
        self.name = name
        self.writer = writer
        self.sites: set[Site] = set()  # that may have parts of it
        self.offered: list[StoredPart] = []
        self.appended: dict[str, list[StoredPart]] = {}  # by the table's id
        self.plans = 0  # that it has run
        self.has_scratch = False  # parts that are only read, and that no table gets
        self.committed = False
        self._changes: list[Callable[[State], State]] = []
        self._tokens: list[DeduplicationToken] = []
        self._rewritten: set[str] = set()

    def execute(self, plan: Plan, placements: Mapping[Site, str | None]) -> list[StoredPart]:
        """Run a plan that ends in Write on these sites. Gives its parts, once they are copied."""
        runner, replicas = self.writer.runner, self.writer.metastore.replicas
        settings = runner.settings
        if not (settings.max_bytes_before_external_sort or settings.max_memory_usage):
            runner.settings = replace(settings, max_bytes_before_external_sort=SORT_BYTES)
        self.sites.update(placements)
        self.plans += 1
        for tries_left in reversed(range(TRIES)):
            parts = _reported(runner.collect(plan, writes=True), placements)
            try:
                parts = replicas.copy(parts, runner.process.check)
                break
            except NodeError:  # the writer was lost with the only copy
                runner.stats.retries += 1
                if not tries_left:
                    raise
        self.offered += parts
        return parts

    def link(self, parts: Sequence[StoredPart]) -> list[StoredPart]:
        """New parts with the same files, which another table can be given."""
        replicas, check = self.writer.metastore.replicas, self.writer.runner.process.check
        self.sites.update(stored.home for stored in parts)
        linked = [replicas.link(stored, new_part_name(self.name), check) for stored in parts]
        self.offered += linked
        return linked

    def change(self, change: Callable[[State], State]) -> None:
        """At the commit, it is given the newest state as the earlier changes have left it."""
        self._changes.append(change)

    def append(
        self,
        table: StoredTable,
        parts: Sequence[StoredPart],
        token: DeduplicationToken | None = None,
    ) -> None:
        """If the table has seen the token by the commit, the whole transaction does nothing."""

        def appended(state: State) -> State:
            if (now := state.find(table.id)) is None:
                message = f"Table {table.definition.name} was dropped during the insert"
                raise Error(Code.UNKNOWN_TABLE, message)
            return state.with_table(now.appended(now.brought_up_to_date(parts, table)))

        self.change(appended)
        self.appended.setdefault(table.id, []).extend(parts)
        self._rewritten.add(table.id)
        self._tokens += filter(None, [token])

    def swap(
        self, table: StoredTable, old: Sequence[StoredPart], new: Sequence[StoredPart]
    ) -> None:
        """`new` were made for `table` as it is given here, from the rows of `old`."""
        gone = {stored.part.name for stored in old}

        def swapped(state: State) -> State:
            now = state.find(table.id)
            if now is None or not gone <= now.parts.keys():
                message = f"{table.definition.name} lost parts while they were rewritten"
                raise Error(Code.ABORTED, message)
            return state.with_table(now.with_parts(now.brought_up_to_date(new, table), gone))

        self.change(swapped)
        self._rewritten.add(table.id)

    def commit(self) -> bool:
        """False if a token had been seen."""
        self.writer.runner.process.check()
        self.committed = self.writer.metastore.commit(
            lambda state: reduce(lambda now, change: change(now), self._changes, state),
            self._tokens,
            self._rewritten,
        )
        return self.committed


@contextmanager
def transaction(writer: Writer) -> Iterator[Transaction]:
    """However it ends, the parts that no table got are removed."""
    metastore, retries = writer.metastore, writer.runner.stats.retries
    writing = Transaction(metastore.begin(), writer)
    try:
        yield writing
    except UncertainCommit:
        raise  # only the next opening can tell, so until then the transaction stays open
    except BaseException:
        _end(writing, sweep=True)
        raise
    # A single plan that ran once wrote only what it committed.
    is_tidy = writing.committed and writing.plans < 2 and writer.runner.stats.retries == retries
    _end(writing, sweep=writing.has_scratch or not is_tidy)
    if writing.committed:
        metastore.replicas.complete(writing.offered)


def _end(writing: Transaction, *, sweep: bool) -> None:
    metastore = writing.writer.metastore
    metastore.finish(writing.name)
    if sweep:
        # The metastore is asked, since an interrupt can come between a commit and its return.
        names = frozenset(stored.part.name for stored in writing.offered)
        nodes = [node for site in writing.sites for node in site]
        metastore.replicas.end(writing.name, nodes, names.difference(metastore.unlisted(names)))


def _reported(reports: Sequence[Batch], placements: Mapping[Site, str | None]) -> list[StoredPart]:
    texts = (text for batch in reports for text in batch[WRITTEN_PART].to_pylist())
    homes = {node: site for site in placements for node in site}
    parts = (Part.from_fields(json.loads(text)) for text in texts)
    return [StoredPart(p, homes[p.holders[0]], placements[homes[p.holders[0]]]) for p in parts]
