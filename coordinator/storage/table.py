"""One table with its parts, as an immutable value."""

from __future__ import annotations

import uuid
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter

from sqlglot import exp

from shardjoin.plan.part import Part
from shardjoin.plan.topology import ShardMap, Site
from shardjoin.rewriter.catalog import Table
from shardjoin.rewriter.sql import to_sql
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.types import DataType, Kind


@dataclass(frozen=True)
class StoredPart:
    part: Part
    home: Site  # each of whose replicas should have a copy
    placement: str | None  # what routed its rows there: see `StoredTable.placement`
    detached: bool = False  # kept, but read by no query

    @cached_property
    def partition(self) -> str:
        """Equal for the parts of one partition, NaN included."""
        return repr(self.part.partition)

    @cached_property
    def age(self) -> tuple[object, ...]:
        return self.part.first_block, self.partition, self.home, self.part.name

    def with_part(self, **changes: object) -> StoredPart:
        return replace(self, part=replace(self.part, **changes))  # type: ignore[arg-type]

    def held_also_by(self, nodes: Iterable[str]) -> StoredPart:
        return self.with_part(holders=tuple(dict.fromkeys((*self.part.holders, *nodes))))

    def with_unknown_expiry(self, *, has_ttl: bool) -> StoredPart:
        """Its next merge finds out."""
        return self.with_part(expires_at=0 if has_ttl else None, ends_at=None)

    def shifted(self, blocks: int) -> StoredPart:
        """As if its rows had come so many inserts later."""
        part = self.part
        return self.with_part(
            first_block=part.first_block + blocks,
            last_block=part.last_block + blocks,
            block_base=part.block_base + blocks,
        )

    def after_changing(self, columns: Iterable[str]) -> StoredPart:
        """Rows may not lie where their key sends them once a column that it reads has changed."""
        marks = (f"{before}{name} " for name in columns for before in ("(", ", "))
        stays = self.placement is None or not any(mark in self.placement for mark in marks)
        return self if stays else replace(self, placement=None)


@dataclass(frozen=True)
class ColumnChange:
    """What one ALTER does to the records of parts. No file changes."""

    renamed: Mapping[str, str]
    dropped: frozenset[str]
    retyped: Mapping[str, tuple[str, str]]  # by old name: the types before and after
    has_ttl: bool | None  # None: the TTL stays as it was

    @classmethod
    def between(cls, old: Table, new: Table, renamed: Mapping[str, str]) -> ColumnChange:
        kept = {column.name: column.type for column in new.columns if column.is_stored}
        taken = set(renamed.values()) - renamed.keys()  # a column that had such a name is gone
        dropped, retyped = set(), {}
        for column in (column for column in old.columns if column.is_stored):
            type_ = kept.get(renamed.get(column.name, column.name))
            if type_ is None or column.name in taken:
                dropped.add(column.name)
            elif not _is_stored_alike(column.type, type_):
                retyped[column.name] = str(column.type), str(type_)
        # What a TTL reads may change though the rule stays, as by a new DEFAULT.
        is_same = ttls_of(old) == ttls_of(new) and _timing(old) == _timing(new)
        has_ttl = None if is_same else bool(ttls_of(new))
        return cls(renamed, frozenset(dropped), retyped, has_ttl)

    def __bool__(self) -> bool:
        return bool(self.renamed or self.dropped or self.retyped) or self.has_ttl is not None

    def applied(self, stored: StoredPart) -> StoredPart:
        columns, positions = {}, {}
        for name, column in stored.part.columns.items():
            if name in self.retyped:
                before, after = self.retyped[name]
                in_file = column.stored_type or before
                column = replace(column, stored_type="" if in_file == after else in_file)
            if name not in self.dropped:
                new = self.renamed.get(name, name)
                columns[new], positions[new] = column, stored.part.positions[name]
        stored = stored.with_part(columns=columns, positions=positions)
        if self.has_ttl is not None:
            stored = stored.with_unknown_expiry(has_ttl=self.has_ttl)
        return stored.after_changing((*self.renamed, *self.dropped, *self.retyped))


@dataclass(frozen=True, eq=False)
class StoredTable:
    """`id` tells a renamed table from another that took its name."""

    definition: Table
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    parts: Mapping[str, StoredPart] = field(default_factory=dict)  # by name, oldest rows first
    detached: Mapping[str, StoredPart] = field(default_factory=dict)
    # Since the folder was opened, for parts that were begun before a change and committed after.
    history: tuple[ColumnChange, ...] = ()

    @property
    def holds_rows(self) -> bool:
        return self.definition.engine.holds_rows

    @property
    def all_parts(self) -> Mapping[str, StoredPart]:
        return {**self.parts, **self.detached} if self.detached else self.parts

    def require_rows(self, action: str) -> None:
        if not self.holds_rows:
            raise not_implemented(
                f"{action} {self.definition.name}, a {self.definition.engine} table,"
            )

    def require_writable(self) -> None:
        if is_set(self.definition, "table_readonly"):
            message = f"Table {self.definition.name} is in readonly mode, by its table_readonly"
            raise Error(Code.TABLE_IS_PERMANENTLY_READ_ONLY, message)

    def parts_on(self, site: Site) -> Sequence[StoredPart]:
        return self._by_site.get(site, ())

    def with_parts(self, parts: Iterable[StoredPart], without: Collection[str] = ()) -> StoredTable:
        merged = {**self.all_parts, **{stored.part.name: stored for stored in parts}}
        kept = [s for s in sorted(merged.values(), key=_AGE) if s.part.name not in without]
        return replace(
            self,
            parts={stored.part.name: stored for stored in kept if not stored.detached},
            detached={stored.part.name: stored for stored in kept if stored.detached},
        )

    def appended(self, parts: Collection[StoredPart]) -> StoredTable:
        """The parts become the newest, and keep their order among themselves."""
        end = max((stored.part.last_block for stored in self.parts.values()), default=0)
        shift = end + 1 - min((stored.part.first_block for stored in parts), default=0)
        return self.with_parts(stored.shifted(shift) for stored in parts)

    def redefined(self, definition: Table, renamed: Mapping[str, str] | None = None) -> StoredTable:
        """With the same rows, and no part rewritten. `renamed` gives columns' new names.

        A column that a part lacks reads as its default, and one of another type is converted.
        """
        change = ColumnChange.between(self.definition, definition, renamed or {})
        if not change:
            return replace(self, definition=definition)
        table = replace(self, definition=definition, history=(*self.history, change))
        return table.with_parts(map(change.applied, self.all_parts.values()))

    def cleared(self, column: str, parts: Iterable[StoredPart]) -> StoredTable:
        """The column reads as its default in these parts."""
        change = ColumnChange({}, frozenset({column}), {}, bool(ttls_of(self.definition)))
        return self.with_parts(change.applied(self.parts[stored.part.name]) for stored in parts)

    def brought_up_to_date(
        self, parts: Iterable[StoredPart], then: StoredTable
    ) -> list[StoredPart]:
        """Parts that were made for the table as it was `then`."""
        later = self.history[len(then.history) :]
        if self.history[: len(then.history)] != then.history or any(c.retyped for c in later):
            message = f"The columns of {self.definition.name} were changed meanwhile: try again"
            raise Error(Code.ABORTED, message)
        for change in later:
            parts = map(change.applied, parts)
        return list(parts)

    def placement(self, cluster: ShardMap, site: Site) -> str:
        """Which rows this Distributed table sends to a site. Equal texts mean the same rows."""
        weights = ":".join(map(str, cluster.weights))
        return f"{self._typed_key}, shard {cluster.sites.index(site) + 1} of weights {weights}"

    def has_placed(self, local: StoredTable, cluster: ShardMap) -> bool:
        """Whether this Distributed table's present key routed all the rows that it reads."""
        return len(cluster.sites) == 1 or all(
            {stored.placement for stored in local.parts_on(site)} <= {self.placement(cluster, site)}
            for site in cluster.sites
        )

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


_AGE = attrgetter("age")


def is_set(table: Table, setting: str) -> bool:
    return str(table.settings.get(setting) or 0).lower() not in ("0", "false")


def ttls_of(table: Table) -> list[object]:
    return [*table.ttl, *((column.name, column.ttl) for column in table.columns if column.ttl)]


def _timing(table: Table) -> list[object]:
    """The columns that a row's TTL reads, and those that their defaults may."""
    rules = (part for rule in table.ttl for part in (rule.moment, rule.where) if part)
    names = {identifier.name for part in rules for identifier in part.find_all(exp.Identifier)}
    has_default = any(column.default for column in table.columns if column.name in names)
    return [(c.name, c.type, c.default) for c in table.columns if has_default or c.name in names]


def _is_stored_alike(old: DataType, new: DataType) -> bool:
    """Whether each stored value of the old type is, as it lies, the right one of the new."""
    if old.nullable and not new.nullable:
        return False
    if old.kind is new.kind is Kind.ENUM:
        return old.bits == new.bits and {n for _, n in old.members} <= {n for _, n in new.members}
    return replace(old.plain, timezone=None) == replace(new.plain, timezone=None)
