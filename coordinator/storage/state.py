"""Everything that is stored, at one moment, as an immutable value."""

from __future__ import annotations

import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from sqlglot import exp

from shardjoin.plan.part import Part
from shardjoin.plan.topology import Cluster, Site
from shardjoin.rewriter.catalog import Catalog, Table, TableName
from shardjoin.rewriter.sql import to_sql
from shardjoin.semantics.errors import not_implemented


@dataclass(frozen=True)
class StoredPart:
    part: Part
    home: Site  # each of whose replicas should have a copy
    placement: str | None  # what routed its rows there: see `StoredTable.placement`
    position: int = 0  # in its table, by the age of its rows

    def held_also_by(self, nodes: Iterable[str]) -> StoredPart:
        holders = tuple(dict.fromkeys((*self.part.holders, *nodes)))
        return replace(self, part=replace(self.part, holders=holders))


@dataclass(frozen=True, eq=False)
class StoredTable:
    """`id` tells a renamed table from another that took its name."""

    definition: Table
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    parts: Mapping[str, StoredPart] = field(default_factory=dict)  # by name, oldest rows first

    @property
    def holds_rows(self) -> bool:
        table = self.definition
        return not (table.distributed or table.view or table.name.database == "system")

    def require_rows(self, action: str) -> None:
        if not self.holds_rows:
            raise not_implemented(
                f"{action} {self.definition.name}, a {self.definition.engine} table,"
            )

    def parts_on(self, site: Site) -> Sequence[StoredPart]:
        return self._by_site.get(site, ())

    def appended(self, parts: Iterable[StoredPart]) -> StoredTable:
        end = max((stored.position + 1 for stored in self.parts.values()), default=0)
        return self.with_parts(replace(stored, position=end) for stored in parts)

    def with_parts(self, parts: Iterable[StoredPart], without: Collection[str] = ()) -> StoredTable:
        merged = {**self.parts, **{stored.part.name: stored for stored in parts}}
        ordered = sorted(merged.items(), key=lambda item: item[1].position)
        return replace(self, parts={name: s for name, s in ordered if name not in without})

    def placement(self, cluster: Cluster, site: Site) -> str:
        """Which rows this Distributed table sends to a site. Equal texts mean the same rows."""
        weights = ":".join(map(str, cluster.weights))
        return f"{self._typed_key}, shard {cluster.sites.index(site) + 1} of weights {weights}"

    @cached_property
    def _by_site(self) -> Mapping[Site, Sequence[StoredPart]]:
        by_site: dict[Site, list[StoredPart]] = {}
        for stored in self.parts.values():
            by_site.setdefault(stored.home, []).append(stored)
        return by_site

    @cached_property
    def _typed_key(self) -> str:
        distributed = self.definition.distributed
        if distributed is None or distributed.sharding_key is None:
            return ""
        key = distributed.sharding_key
        names = {identifier.name for identifier in key.find_all(exp.Identifier)}
        read = sorted(f"{c.name} {c.type}" for c in self.definition.columns if c.name in names)
        return f"{to_sql(key)} over ({', '.join(read)})"


@dataclass(frozen=True, eq=False)
class State:
    catalog: Catalog
    tables: Mapping[TableName, StoredTable]

    def table(self, name: TableName) -> StoredTable:
        return self.tables[self.catalog.table(name).name]

    def storage_of(self, table: StoredTable) -> StoredTable:
        """The table that holds a table's rows: itself, or the one that it distributes."""
        if (distributed := table.definition.distributed) is None:
            return table
        local = self.table(distributed.local)
        local.require_rows("Distributing")
        return local

    def find(self, table_id: str) -> StoredTable | None:
        return self.by_id.get(table_id)

    @cached_property
    def by_id(self) -> Mapping[str, StoredTable]:
        return {table.id: table for table in self.tables.values()}

    def has_part(self, table_id: str, name: str) -> bool:
        return name in _parts(self.find(table_id))

    def parts(self) -> Iterator[tuple[StoredTable, StoredPart]]:
        return ((table, part) for table in self.tables.values() for part in table.parts.values())

    def with_table(self, table: StoredTable) -> State:
        return State(self.catalog, {**self.tables, table.definition.name: table})

    def with_catalog(
        self, catalog: Catalog, old_names: Mapping[TableName, TableName] | None = None
    ) -> State:
        """A table keeps its rows if it is the same object as before, or is in `old_names`."""
        tables = {}
        for name, definition in catalog.tables.items():
            if old_names and name in old_names:
                tables[name] = replace(self.tables[old_names[name]], definition=definition)
            elif definition is self.catalog.tables.get(name):
                tables[name] = self.tables[name]
            else:
                tables[name] = StoredTable(definition)
        return State(catalog, tables)

    def changes_since(self, old: State) -> Iterator[TableChange]:
        for table_id in old.by_id.keys() | self.by_id.keys():
            before, after = old.find(table_id), self.find(table_id)
            if before is not after:
                yield TableChange(table_id, before, after)


@dataclass(frozen=True)
class TableChange:
    id: str
    before: StoredTable | None
    after: StoredTable | None

    @property
    def removed(self) -> list[StoredPart]:
        kept = _parts(self.after)
        return [stored for name, stored in _parts(self.before).items() if name not in kept]

    @property
    def written(self) -> list[StoredPart]:
        """The parts that are new, or whose record is."""
        old = _parts(self.before)
        return [
            stored for name, stored in _parts(self.after).items() if old.get(name) is not stored
        ]


def _parts(table: StoredTable | None) -> Mapping[str, StoredPart]:
    return table.parts if table else {}
