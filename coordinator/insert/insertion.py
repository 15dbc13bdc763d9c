"""An insert and all that it feeds, as one transaction.

    INSERT ─▶ Distributed ──route──▶ local table ─▶ parts
                   │ block                │ block
                   ▼                      ▼
              its views ─▶ …         its views ─▶ their tables ─▶ their views …

A materialized view must see exactly the inserted rows, in their order and before any merge. So
where a table has views, the rows are first written as a block: unsorted parts that no table ever
gets. Each view's query then runs on a state in which its source holds only that block, and the
table's own parts are made from the block, on the shards where it lies. If the table merges no
rows and its views only sum or count them, its own new parts serve as the block.

Under `auto` a view runs once, over the block of all shards, and gives the one-node answer. Under
ClickHouse's modes each shard runs it on its own part of the block.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from shardjoin.coordinator.compiler import Compiler
from shardjoin.coordinator.insert.deduplication import Deduplication
from shardjoin.coordinator.insert.order import ignores_order, with_offset
from shardjoin.coordinator.insert.rows import NewRows, view_rows
from shardjoin.coordinator.insert.store import PartWriter, empty_block, require_quorum
from shardjoin.coordinator.storage.merges import merge_after_insert
from shardjoin.coordinator.storage.state import State
from shardjoin.coordinator.storage.table import StoredPart, StoredTable
from shardjoin.coordinator.storage.transaction import Transaction, Writer, transaction
from shardjoin.plan.part import BLOCK_OFFSET
from shardjoin.plan.physical import Input
from shardjoin.rewriter.catalog import Table, TableName
from shardjoin.rewriter.ddl.views import source_of
from shardjoin.rewriter.resolve import resolve
from shardjoin.rewriter.resolve.merging import merging_of
from shardjoin.rewriter.sql import settings_of
from shardjoin.semantics.engines import DistributedEngine, Merging
from shardjoin.semantics.errors import Code, Error


def store_rows(
    rows: NewRows,
    table: StoredTable,
    compiler: Compiler,
    writer: Writer,
    create: Callable[[State], State] | None = None,
    *,
    feeds_views: bool = True,
) -> None:
    """What `create` does is part of the same commit, and `compiler` sees it done."""
    local = compiler.snapshot.state.storage_of(table)
    is_one_shard = table is local and not rows.stays
    repeats = Deduplication(
        local, compiler.initiator[0] if is_one_shard else "", writer.scope.settings
    )
    if (token := repeats.token()) and writer.metastore.has_seen(token):
        return
    if repeats.needs_rows and isinstance(sent := rows.root, Input):
        hashed = repeats.hashing(rows.inputs[sent.name], sent.columns)
        rows = replace(rows, inputs={**rows.inputs, sent.name: hashed})
    with transaction(writer) as writing:
        if create:
            writing.change(create)
        made = table.definition.name if not feeds_views else None
        parts = _Insertion(writing, compiler, made).write(rows, table)
        partitions = list(dict.fromkeys(stored.partition for stored in parts))
        token = repeats.token(partitions) if writing.offered else None
        if token and (filled := writer.metastore.partitions_of(token)):
            # Sent again after DROP PARTITION, it fills only the partitions that were dropped.
            parts = [stored for stored in parts if stored.partition not in filled]
            writing.has_scratch = True
        writing.append(local, parts, token)
        if writing.commit():
            appended = (stored for parts in writing.appended.values() for stored in parts)
            writer.runner.stats.rows_written += sum(stored.part.rows for stored in appended)
    for table_id, parts in writing.appended.items() if writing.committed else ():
        merge_after_insert(table_id, parts, writer)


@dataclass(frozen=True)
class _Insertion:
    writing: Transaction
    compiler: Compiler
    made: TableName | None = None  # the table that CREATE is filling, which feeds no view yet
    path: tuple[TableName, ...] = ()  # the views through which these rows came

    def write(self, rows: NewRows, table: StoredTable) -> list[StoredPart]:
        """Gives the parts of the table that stores the rows, for the caller to append."""
        state, writer = self.compiler.snapshot.state, PartWriter(self.writing, self.compiler)
        local = state.storage_of(table)
        local.require_writable()
        is_spread = table is not local or rows.stays
        stops = [(t, views) for t in dict.fromkeys((table, local)) if (views := self._views(t))]
        if stops and self._own_parts_serve(stops, local):
            parts = writer.route(rows, table, local)
            require_quorum(parts, self.compiler.scope.settings.insert_quorum)
            for view in stops[0][1] if parts else ():
                self._feed(view, local, empty_block(local).appended(parts), is_spread)
            return parts
        is_ordered = any(self._needs_order(view) for _, views in stops for view in views)
        blocks = replace(writer, numbers_blocks=is_ordered)
        block: StoredTable | None = None
        for source, views in stops or [(local, ())] * (not local.holds_rows):
            self.writing.has_scratch = True
            into = empty_block(source)
            parts = blocks.copy(block, into) if block else blocks.route(rows, table, local, into)
            block = into.appended(parts)
            for view in views if parts else ():
                self._feed(view, source, block, is_spread)
        if not local.holds_rows:
            return []
        parts = writer.copy(block, local) if block else writer.route(rows, table, local)
        require_quorum(parts, self.compiler.scope.settings.insert_quorum)
        return parts

    def _views(self, table: StoredTable) -> Sequence[Table]:
        """By name, so that the order of their rows does not depend on when they were made."""
        name, tables = table.definition.name, self.compiler.snapshot.catalog.tables.values()
        views = (t for t in tables if t.feed and source_of(t) == name)
        return [] if name == self.made else sorted(views, key=lambda view: view.name)

    def _own_parts_serve(
        self, stops: Sequence[tuple[StoredTable, Sequence[Table]]], local: StoredTable
    ) -> bool:
        source, views = stops[0]
        if (
            source is not local
            or not local.holds_rows
            or merging_of(local.definition) is not Merging.KEEP_ALL
        ):
            return False
        scope = replace(self.compiler.scope, evaluate=None)
        try:
            queries = (resolve(_query(view, local.definition.name), scope) for view in views)
            return all(ignores_order(query.root) for query in queries)
        except Error:
            return False  # to feed it raises this again, with the view's name

    def _needs_order(self, view: Table, above: tuple[TableName, ...] = ()) -> bool:
        """Whether it passes rows one by one to a table that merges them, perhaps by other views."""
        state = self.compiler.snapshot.state
        if view.feed is None or view.feed.args.get("group") or view.name in above:
            return False
        try:
            target = state.table(state.catalog.behind(view.name))
            local = state.storage_of(target)
        except Error:
            return False  # to feed it raises this again, with the view's name
        below = (each for table in dict.fromkeys((target, local)) for each in self._views(table))
        return merging_of(local.definition) is not Merging.KEEP_ALL or any(
            self._needs_order(each, (*above, view.name)) for each in below
        )

    def _feed(self, view: Table, source: StoredTable, block: StoredTable, is_spread: bool) -> None:
        if view.name in self.path:
            names = " -> ".join(map(str, (*self.path, view.name)))
            raise Error(Code.TOO_DEEP_RECURSION, f"Materialized views feed one another: {names}")
        state = self.compiler.snapshot.state
        is_numbered = any(BLOCK_OFFSET in stored.part.columns for stored in block.parts.values())
        try:
            target = state.table(state.catalog.behind(view.name))
            query = _query(view, source.definition.name)
            for reader in self._readers(query, source, block, is_spread):
                rows = view_rows(query, target.definition, reader)
                if is_numbered and self._needs_order(view):
                    rows = replace(rows, root=with_offset(rows.root) or rows.root)
                below = self.compiler.on(reader.initiator)
                parts = _Insertion(self.writing, below, path=(*self.path, view.name)).write(
                    rows, target
                )
                self.writing.append(state.storage_of(target), parts)
        except Error as error:  # its place is in the text of the view
            prefix = "" if error.message.startswith("In view") else f"In view {view.name}: "
            raise Error(Code(error.code), prefix + error.message) from None

    def _readers(
        self, query: exp.Expr, source: StoredTable, block: StoredTable, is_spread: bool
    ) -> Iterator[Compiler]:
        """One for each time that the view's query runs."""
        compiler = self.compiler.seeing(_holding(self.compiler.snapshot.state, source, block))
        settings = replace(compiler.scope.settings, final=False, max_rows_to_read=0).updated(
            settings_of(query)
        )
        compiler = replace(compiler, scope=replace(compiler.scope, settings=settings))
        if source.definition.distributed or not is_spread:
            yield compiler.across_shards(query)
        elif settings.distributed_product_mode == "auto":
            yield replace(compiler, is_attached=False).across_shards(query, source.definition.name)
        else:
            yield from map(compiler.on, dict.fromkeys(s.home for s in block.parts.values()))


def _holding(state: State, source: StoredTable, block: StoredTable) -> State:
    """The state in which `source` has the block's rows and no others."""
    definition = source.definition
    if not isinstance(engine := definition.engine, DistributedEngine):
        return state.with_table(block)
    name = TableName(definition.name.database, f".block.{definition.name.table}")
    engine = replace(engine, database=name.database, table=name.table)
    state = state.with_table(replace(block, definition=replace(block.definition, name=name)))
    return state.with_table(replace(source, definition=replace(definition, engine=engine)))


def _query(view: Table, source: TableName) -> exp.Expr:
    """As in ClickHouse, FINAL does not merge the rows of a block."""
    assert view.feed is not None
    query = view.feed.copy()
    for final in list(query.find_all(exp.Final)):
        if isinstance(table := final.this, exp.Table) and (table.db, table.name) == source:
            final.replace(table)
    return query
