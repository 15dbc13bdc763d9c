"""What a rewrite does to a query, kept apart from it so as to edit either a tree or a text."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, StrEnum
from typing import Any, TypeVar

from sqlglot import exp

from shardjoin.rewriter.catalog import Table, TableName
from shardjoin.rewriter.modes.expansion import as_written, table_named, tables_behind, views_around
from shardjoin.rewriter.modes.syntax import (
    called_name,
    descendants,
    is_inside,
    is_named,
    source_name,
    sources,
)
from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.sql import place
from shardjoin.rewriter.sql.nodes import written_name

T = TypeVar("T")


class Action(StrEnum):
    LOCAL = "local"
    GLOBAL = "global"
    INITIATOR = "initiator"
    UNCHANGED = "unchanged"


@dataclass(frozen=True)
class Decision:
    """What the rewrite did about one Distributed table under a JOIN's right side or an IN."""

    table: str
    alias: str | None
    line: int | None
    column: int | None
    action: str  # local, global, initiator or unchanged
    reason: str


@dataclass(frozen=True, eq=False)
class Link:
    """A JOIN, an IN whose right side is a subquery or a table, or another subquery."""

    node: exp.Expr
    right: exp.Expr

    @property
    def is_global(self) -> bool:
        """As it is written."""
        return bool(self.node.args.get("global_") or self.node.args.get("is_global"))

    @property
    def word(self) -> str:
        if isinstance(self.node, exp.Join | exp.Exists | exp.Subquery):
            return {exp.Join: "JOIN", exp.Exists: "EXISTS"}.get(type(self.node), "subquery")
        return "IN"

    @property
    def keeps_right_rows(self) -> bool:
        return isinstance(self.node, exp.Join) and self.node.side in ("RIGHT", "FULL")


@dataclass(frozen=True, eq=False)
class TableUse:
    """One place where a table is read."""

    node: exp.Table
    table: Table
    shards: int  # 0 unless it is Distributed, or reads a table that is
    through: str = ""  # the table function or Merge table that stands for the Distributed one

    @property
    def is_sharded(self) -> bool:
        return self.shards >= 2

    @property
    def name(self) -> str:
        return self.table.name.table

    def hidden_by(self, link: Link) -> str | None:
        """What hides it from the link: ClickHouse's rewrite looks only at tables that are named."""
        hiding = [view for view in views_around(self.node) if is_inside(view, link.right)]
        if hiding:
            return f"the view {called_name(hiding[-1])}"
        function = self.node.find_ancestor(exp.Table)
        while function and is_inside(function, link.right):
            if not is_named(function):
                return f"{called_name(function)}()"
            function = function.find_ancestor(exp.Table)
        return self.through or None


class ModeEffect(Enum):
    """What one of ClickHouse's four modes does about a table."""

    LOCAL = "local"
    GLOBAL = "global"
    WHOLE = "whole"  # nothing, so that every shard reads all of it
    DENIED = "denied"
    NEEDS_ALIAS = "needs alias"


@dataclass(frozen=True)
class Treated:
    use: TableUse
    link: Link
    treatment: ModeEffect
    reason: str

    @property
    def is_refused(self) -> bool:
        return self.treatment in (ModeEffect.DENIED, ModeEffect.NEEDS_ALIAS)


@dataclass(frozen=True)
class Dispatch:
    """Where ClickHouse runs the JOINs and INs of one SELECT."""

    table: TableUse | None = None  # whose shards are sent the SELECT
    on_shards: tuple[Link, ...] = ()
    on_initiator: tuple[Link, ...] = ()
    reason: str = ""  # why those are left to the initiator
    swapped: Link | None = None  # a RIGHT JOIN that is sent to the shards of its right table
    pushed: tuple[
        tuple[Link, TableUse], ...
    ] = ()  # INs that the shards of another table run as well


@dataclass(frozen=True, eq=False)
class Renaming:
    node: exp.Table
    to: TableName


@dataclass
class Changes:
    """Entries are keyed by the identity of their node, since equal nodes can fare differently."""

    scope: Scope
    renames: dict[int, Renaming] = field(default_factory=dict)
    toggled: dict[int, Link] = field(default_factory=dict)  # GLOBAL is put in or taken out
    wrapped: list[exp.Select] = field(default_factory=list)  # FROM goes into a subquery
    keyless: dict[int, Link] = field(default_factory=dict)  # CROSS JOINs that are to say ON 1
    enclosed: dict[int, exp.Table] = field(default_factory=dict)  # put in a subquery
    decisions: dict[int, Decision] = field(default_factory=dict)
    # What ClickHouse does of its own accord, which no text shows.
    dispatches: dict[int, Dispatch] = field(default_factory=dict)  # by SELECT
    ignored: dict[int, Link] = field(default_factory=dict)  # their GLOBAL has no effect
    treated: list[Treated] = field(default_factory=list)
    # So that the work on a SELECT grows no faster than its JOINs. Both are by SELECT.
    qualified: dict[int, dict[str, list[exp.Column]]] = field(default_factory=dict)
    cross_joins: dict[int, set[int]] = field(default_factory=dict)
    # For `once`. Those of one tree and catalog may share it, whatever their release and settings.
    known: dict[tuple[object, ...], tuple[object, Any]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.renames or self.toggled or self.wrapped or self.keyless or self.enclosed)

    def is_global(self, link: Link) -> bool:
        """Once the changes so far are made."""
        is_written = link.is_global != (id(link.node) in self.toggled)
        return is_written and id(link.node) not in self.ignored

    def use(self, node: exp.Expr) -> TableUse | None:
        """The table that a node reads once the changes so far are made."""
        if not isinstance(node, exp.Table):
            return None
        return self.once(self._use, node, self.renames.get(id(node)))

    def once(self, read: Callable[..., T], *args: object) -> T:
        """What `read` finds in the tree, which stays as it is while changes are recorded."""
        if (key := (read.__name__, *map(id, args))) not in self.known:
            self.known[key] = args, read(*args)  # with the arguments, or their ids could recur
        found: T = self.known[key][1]
        return found

    def _use(self, node: exp.Table, rename: Renaming | None) -> TableUse | None:
        tables = self.scope.catalog.tables
        table = tables.get(rename.to) if rename else table_named(node, self.scope)
        if table is None or table.view:
            return None
        if is_named(node) and table.engine.holds_rows:
            return TableUse(node, table, 0)
        behind = tables_behind(table, self.scope)
        targets = filter(None, (each.distributed for each in behind))
        shards = max(
            (len(self.scope.topology.cluster(t.cluster).sites) for t in targets), default=0
        )
        if not (rename or is_named(node)):
            return TableUse(node, table, shards, f"{called_name(node)}()")
        is_direct = any(each is table for each in behind)
        through = "" if is_direct else f"the {table.engine} table {table.name.table}"
        return TableUse(node, table, shards, through)

    def rename(self, node: exp.Table, to: TableName) -> None:
        self.renames[id(node)] = Renaming(node, to)
        if to == (node.db or self.scope.database, node.name):
            del self.renames[id(node)]

    def set_global(self, link: Link, wanted: bool) -> None:
        if link.is_global != wanted:
            self.toggled[id(link.node)] = link

    def decide(self, use: TableUse, action: Action, reason: str) -> None:
        """An inner SELECT has the last word about a table, unless it leaves the table alone."""
        if use.shards and not (action is Action.UNCHANGED and id(use.node) in self.decisions):
            line, column = place(as_written(use.node))
            name, alias = written_name(use.node) or use.name, use.node.alias or None
            self.decisions[id(use.node)] = Decision(name, alias, line, column, action.value, reason)


def alias_for(node: exp.Expr) -> str | None:
    """What a table goes by once its name is gone. After IN it needs none, and can take none."""
    select = node.parent_select
    if isinstance(node.parent, exp.In) or select is None:
        return None
    if node.alias:
        return node.alias
    name, others = called_name(node), [source for source in sources(select) if source is not node]
    if name not in map(source_name, others):
        return name
    position = next(n for n, source in enumerate(sources(select)) if source is node)
    return f"{name}_{position + 1}"


def stale_qualifiers(node: exp.Table, changes: Changes) -> list[tuple[exp.Column, int]]:
    """The columns that reach the table by name, each with how many of its parts spell that."""
    select, scope = node.parent_select, changes.scope
    if select is None or isinstance(node.parent, exp.In):
        return []
    full = [node.db or scope.database, node.name]
    found = []
    for column in _by_qualifier(select, changes).get(node.name, ()):
        names = [part.name for part in column.parts[:-1]]
        count = 2 if names[:2] == full else int(names[:1] == full[1:] != [alias_for(node)])
        if count and _source_of(column, names[:count], scope) is node:
            found.append((column, count))
    return found


def _by_qualifier(select: exp.Select, changes: Changes) -> dict[str, list[exp.Column]]:
    if id(select) not in changes.qualified:
        index = changes.qualified[id(select)] = defaultdict(list)
        for column in (node for node in descendants(select) if isinstance(node, exp.Column)):
            for name in {part.name for part in column.parts[:-1]}:
                index[name].append(column)
    return changes.qualified[id(select)]


def _source_of(column: exp.Column, qualifier: list[str], scope: Scope) -> exp.Expr | None:
    select = column.parent_select
    while select is not None:
        named = [
            source
            for source in sources(select)
            if is_named(source)
            and [source.text("db") or scope.database, source.name][-len(qualifier) :] == qualifier
        ]
        aliased = [source for source in sources(select) if [source.alias] == qualifier]
        if candidates := aliased + sorted(named, key=lambda source: bool(source.alias)):
            return candidates[0]
        select = select.parent_select
    return None
