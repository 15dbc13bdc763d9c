"""What a rewrite does to a query, kept apart from it so as to edit either a tree or a text."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum

from sqlglot import exp

from shardjoin.rewriter.catalog import Table, TableName
from shardjoin.rewriter.modes.expansion import as_written, table_named, views_around
from shardjoin.rewriter.modes.syntax import descendants, is_inside, is_named, source_name, sources
from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.sql import place
from shardjoin.rewriter.sql.nodes import written_name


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
    """A JOIN, or an IN whose right side is a subquery or a table."""

    node: exp.Expr
    right: exp.Expr

    @property
    def is_global(self) -> bool:
        return bool(self.node.args.get("global_") or self.node.args.get("is_global"))

    @property
    def word(self) -> str:
        return "JOIN" if isinstance(self.node, exp.Join) else "IN"


@dataclass(frozen=True, eq=False)
class Use:
    """One place where a table is read."""

    node: exp.Table
    table: Table
    shards: int  # 0 unless it is Distributed

    @property
    def is_sharded(self) -> bool:
        return self.shards >= 2

    @property
    def name(self) -> str:
        return self.table.name.table

    def view_below(self, link: Link) -> str | None:
        """The view that hides it from the link: ClickHouse's rewrite does not look into one."""
        hiding = [view for view in views_around(self.node) if is_inside(view, link.right)]
        return hiding[-1].name if hiding else None


@dataclass(frozen=True, eq=False)
class Rename:
    node: exp.Table
    to: TableName


@dataclass
class Changes:
    """Entries are keyed by the identity of their node, since equal nodes can fare differently."""

    scope: Scope
    renames: dict[int, Rename] = field(default_factory=dict)
    toggled: dict[int, Link] = field(default_factory=dict)  # GLOBAL is put in or taken out
    wrapped: list[exp.Select] = field(default_factory=list)  # FROM goes into a subquery
    decisions: dict[int, Decision] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.renames or self.toggled or self.wrapped)

    def use(self, node: exp.Expr) -> Use | None:
        """The table that a node reads once the changes so far are made."""
        rename = self.renames.get(id(node))
        tables = self.scope.catalog.tables
        table = tables.get(rename.to) if rename else table_named(node, self.scope)
        if table is None or table.view or not isinstance(node, exp.Table):
            return None
        target = table.distributed
        shards = len(self.scope.topology.cluster(target.cluster).sites) if target else 0
        return Use(node, table, shards)

    def rename(self, node: exp.Table, to: TableName) -> None:
        self.renames[id(node)] = Rename(node, to)
        if to == (node.db or self.scope.database, node.name):
            del self.renames[id(node)]

    def set_global(self, link: Link, wanted: bool) -> None:
        if link.is_global != wanted:
            self.toggled[id(link.node)] = link

    def decide(self, use: Use, action: Action, reason: str) -> None:
        """An inner SELECT has the last word about a table, unless it leaves the table alone."""
        if use.shards and not (action is Action.UNCHANGED and id(use.node) in self.decisions):
            line, column = place(as_written(use.node))
            name, alias = written_name(use.node), use.node.alias or None
            self.decisions[id(use.node)] = Decision(name, alias, line, column, action.value, reason)


def alias_for(node: exp.Expr) -> str | None:
    """What a table goes by once its name is gone. After IN it needs none, and can take none."""
    select = node.parent_select
    if isinstance(node.parent, exp.In) or select is None:
        return None
    if node.alias:
        return node.alias
    others = [source for source in sources(select) if source is not node]
    if node.name not in map(source_name, others):
        return node.name
    position = next(n for n, source in enumerate(sources(select)) if source is node)
    return f"{node.name}_{position + 1}"


def stale_qualifiers(node: exp.Table, scope: Scope) -> list[tuple[exp.Column, int]]:
    """The columns that reach the table by name, each with how many of its parts spell that."""
    select = node.parent_select
    if select is None or isinstance(node.parent, exp.In):
        return []
    full = [node.db or scope.database, node.name]
    found = []
    for column in descendants(select):
        if isinstance(column, exp.Column):
            names = [part.name for part in column.parts[:-1]]
            count = 2 if names[:2] == full else int(names[:1] == full[1:] != [alias_for(node)])
            if count and _source_of(column, names[:count], scope) is node:
                found.append((column, count))
    return found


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
