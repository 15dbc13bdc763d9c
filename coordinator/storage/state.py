"""Everything that is stored, at one moment, as an immutable value."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, count, islice
from operator import is_not
from typing import TypeVar

from shardjoin.coordinator.storage.table import StoredPart, StoredTable
from shardjoin.rewriter.catalog import Catalog, TableName
from shardjoin.semantics.engines import NullEngine

K = TypeVar("K")


@dataclass(frozen=True, eq=False)
class State:
    catalog: Catalog
    tables: Mapping[TableName, StoredTable]
    by_id: Mapping[str, StoredTable]

    @classmethod
    def of(cls, catalog: Catalog, tables: Collection[StoredTable]) -> State:
        return cls(catalog, {t.definition.name: t for t in tables}, {t.id: t for t in tables})

    def table(self, name: TableName) -> StoredTable:
        return self.tables[self.catalog.table(name).name]

    def storage_of(self, table: StoredTable) -> StoredTable:
        """The table that holds a table's rows: itself, or the one that it distributes."""
        if (distributed := table.definition.distributed) is None:
            return table
        local = self.table(self.catalog.behind(distributed.local))
        if not isinstance(local.definition.engine, NullEngine):
            local.require_rows("Distributing")
        return local

    def distributors_of(self, local: StoredTable) -> list[StoredTable]:
        return [
            self.tables[t.name] for t in self.catalog.distributors.get(local.definition.name, ())
        ]

    def find(self, table_id: str) -> StoredTable | None:
        return self.by_id.get(table_id)

    def has_part(self, table_id: str, name: str) -> bool:
        table = self.find(table_id)
        return table is not None and (name in table.parts or name in table.detached)

    def parts(self) -> Iterator[tuple[StoredTable, StoredPart]]:
        """Detached ones too."""
        return ((t, part) for t in self.tables.values() for part in t.all_parts.values())

    def with_table(self, table: StoredTable) -> State:
        """In the place of whatever has its name. The catalog gets its definition."""
        catalog, name = self.catalog, table.definition.name
        if catalog.tables.get(name) is not table.definition:
            catalog = replace(catalog, tables={**catalog.tables, name: table.definition})
        return self._changed(catalog, {name: table})

    def with_catalog(
        self, catalog: Catalog, old_names: Mapping[TableName, TableName] | None = None
    ) -> State:
        """A table keeps its rows if it is the same object as before, or is in `old_names`."""
        changes: dict[TableName, StoredTable | None] = {}
        for name in (*_differing(self.catalog.tables, catalog.tables), *(old_names or ())):
            if (definition := catalog.tables.get(name)) is None:
                changes[name] = None
            elif old_names and name in old_names:
                changes[name] = replace(self.tables[old_names[name]], definition=definition)
            else:
                changes[name] = StoredTable(definition)
        return self._changed(catalog, changes)

    def changes_since(self, old: State) -> list[TableChange]:
        return [
            TableChange(i, old.find(i), self.find(i)) for i in _differing(old.by_id, self.by_id)
        ]

    def _changed(self, catalog: Catalog, changes: Mapping[TableName, StoredTable | None]) -> State:
        tables, by_id = dict(self.tables), dict(self.by_id)
        kept = {table.id: table for table in changes.values() if table}
        for name, table in changes.items():
            if name in tables and tables[name].id not in kept:
                del by_id[tables[name].id]
            if table:
                tables[name] = table
            else:
                del tables[name]
        by_id.update(kept)
        return State(catalog, tables, by_id)


@dataclass(frozen=True)
class TableChange:
    id: str
    before: StoredTable | None
    after: StoredTable | None
    rewrites: bool = False  # the parts that go were merged or mutated, and not dropped

    @cached_property
    def removed(self) -> list[StoredPart]:
        kept = _parts(self.after)
        return [stored for name, stored in _parts(self.before).items() if name not in kept]

    @cached_property
    def written(self) -> list[StoredPart]:
        """The parts that are new, or whose record is."""
        old = _parts(self.before)
        return [
            stored for name, stored in _parts(self.after).items() if old.get(name) is not stored
        ]

    @property
    def changes_rows(self) -> bool:
        return bool(
            self.before and self.after and self.before.parts.keys() != self.after.parts.keys()
        )

    @property
    def is_emptied(self) -> bool:
        return self.after is None or not (self.after.parts or self.rewrites or self._only_redefines)

    @cached_property
    def dropped_partitions(self) -> set[str]:
        if self.rewrites or not (self.before and self.after):
            return set()
        return {
            s.partition for name, s in self.before.parts.items() if name not in self.after.parts
        }

    @property
    def _only_redefines(self) -> bool:
        return bool(
            self.before and self.after and self.before.definition is not self.after.definition
        )


def _parts(table: StoredTable | None) -> Mapping[str, StoredPart]:
    return table.all_parts if table else {}


def _differing(old: Mapping[K, object], new: Mapping[K, object]) -> Iterable[K]:
    """The keys whose values are not the same objects. No value has two keys.

    Python takes no step for a key that stays, or each statement would slow as tables are added.
    """
    if old is new:
        return ()
    differences = compress(count(), map(is_not, old.values(), new.values()))
    first = next(differences, min(len(old), len(new)))
    keys = dict.fromkeys((*islice(old, first, None), *islice(new, first, None)))
    return list(compress(keys, map(is_not, map(old.get, keys), map(new.get, keys))))
