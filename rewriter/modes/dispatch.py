"""Where a release runs each JOIN and IN of a SELECT: on the shards, or on the initiator.

A SELECT whose FROM is Distributed goes to that table's shards, but not always whole:

    FROM a JOIN b … JOIN c … WHERE x IN (…)

    the analyzer              the shards of a run both joins and the IN
    the old analyzer          they run the first join; the initiator runs the rest, and the
                              IN is pushed down to them as well if it tests only a and b
    from 26.9, with a GLOBAL  the shards of b run everything if it is `a RIGHT JOIN b`;
    RIGHT or FULL JOIN        otherwise the initiator does

A local table means each shard's own rows in the one place, and one shard's rows in the other.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from sqlglot import exp

from shardjoin.rewriter.modes.changes import Changes, Dispatch, Link, TableUse
from shardjoin.rewriter.modes.syntax import (
    BODY,
    conjuncts_of,
    descendants,
    is_inside,
    is_named,
    joins,
    outermost_selects,
    source_name,
    sources,
)
from shardjoin.semantics.releases import ANALYZER, EXACT_GLOBAL_OUTER, Release
from shardjoin.semantics.settings import Settings


def dispatch_of(
    select: exp.Select, links: Sequence[Link], settings: Settings, changes: Changes
) -> Dispatch:
    dispatch = _without_pushdown(select, links, settings, changes)
    if settings.server.has(ANALYZER):
        return dispatch
    return replace(dispatch, pushed=tuple(_pushed_down(select, dispatch, changes)))


def _without_pushdown(
    select: exp.Select, links: Sequence[Link], settings: Settings, changes: Changes
) -> Dispatch:
    if why_not := runs_on_one_node(select, changes):
        return Dispatch(on_initiator=tuple(links), reason=why_not)
    table, written = changes.use(sources(select)[0]), joins(select)
    first = tuple(link for link in links if written and is_inside(link.node, written[0]))
    others = tuple(link for link in links if link not in first)
    if len(written) > 1 and not settings.server.has(ANALYZER):
        reason = "the old analyzer sends only the first join to the shards"
        return Dispatch(table, first, others, reason)
    if not settings.server.has(EXACT_GLOBAL_OUTER):
        return Dispatch(table, tuple(links))
    outer = [
        link
        for link in links
        if link.keeps_right_rows and (changes.is_global(link) or marks_outer_joins(settings))
    ]
    if not outer:
        return Dispatch(table, tuple(links))
    join, right = outer[0], changes.use(outer[0].right)
    side = join.node.text("side")
    if len(outer) == 1 and join in first and side == "RIGHT" and _has_own_shards(right):
        return Dispatch(right, tuple(link for link in links if link is not join), swapped=join)
    how = "GLOBAL" if join.is_global else "made GLOBAL by the settings"
    reason = f"a {side} JOIN that is {how} moves the whole SELECT to the initiator"
    return Dispatch(on_initiator=tuple(links), reason=reason)


def runs_on_one_node(select: exp.Select, changes: Changes) -> str | None:
    """Why the SELECT is not sent to several shards, if it is not."""
    read = sources(select)
    use = changes.use(read[0]) if read else None
    if use is None:
        return "FROM is not an ordinary table, so the SELECT runs on the initiator"
    if not use.shards:
        return f"{use.name} in FROM is not Distributed, so the SELECT runs on one node"
    if not use.table.distributed and len(read) > 1:
        return f"FROM is {use.through}, so the joins run on the initiator"
    return None if use.is_sharded else f"{use.name} in FROM has only one shard"


def spans_shards(select: exp.Select, changes: Changes, is_part: Callable[[TableUse], bool]) -> bool:
    """Whether the SELECT is about the whole cluster, and not about the node that runs it."""
    if (first := changes.use(sources(select)[0]) if sources(select) else None) and first.is_sharded:
        return True
    uses = list(filter(None, map(changes.use, descendants(select))))
    leading = (use for use in uses for source in sources(select)[:1] if is_inside(use.node, source))
    if own := [use for use in leading if use.is_sharded or is_part(use)]:
        return any(use.is_sharded for use in own)
    return any(use.is_sharded for use in uses)


def under(settings: Settings, release: Release) -> Settings:
    """On that release, unless they name one."""
    return settings if settings.names_release else settings.on_release(release)


def prefers_global(settings: Settings) -> bool:
    return settings.prefer_global_in_and_join and settings.distributed_product_mode != "local"


def marks_outer_joins(settings: Settings) -> bool:
    """Whether EXACT_GLOBAL_OUTER takes every RIGHT and FULL JOIN for a GLOBAL one."""
    return settings.distributed_product_mode == "global" or prefers_global(settings)


def stays_cross(link: Link, changes: Changes) -> bool:
    """Whether it is a CROSS JOIN that no equality in WHERE turns into an INNER JOIN."""
    select = link.node.parent_select
    if not isinstance(link.node, exp.Join) or link.node.kind != "CROSS" or select is None:
        return False
    if id(select) not in changes.cross_joins:
        changes.cross_joins[id(select)] = _cross_joins(select, changes)
    return id(link.node) in changes.cross_joins[id(select)]


def _cross_joins(select: exp.Select, changes: Changes) -> set[int]:
    """Only those after the last JOIN of another kind can be turned."""
    written, keyed, columns = joins(select), set(), _ColumnSources(sources(select), changes)
    for test in conjuncts_of(select.args.get("where")):
        if isinstance(test, exp.EQ):
            sides = [columns.sources_of(side) for side in (test.this, test.expression)]
            read = sorted(position for side in sides for position in side)
            if all(len(side) == 1 for side in sides) and 0 <= read[0] < read[1]:
                keyed.add(read[1])
    last = max((n for n, join in enumerate(written, 1) if join.kind != "CROSS"), default=0)
    return {id(join) for n, join in enumerate(written, 1) if n < last or n not in keyed}


def _has_own_shards(use: TableUse | None) -> bool:
    return use is not None and use.is_sharded and use.table.distributed is not None


def _pushed_down(
    select: exp.Select, dispatch: Dispatch, changes: Changes
) -> Iterator[tuple[Link, TableUse]]:
    """The old analyzer copies a condition of WHERE into the subquery whose columns it tests."""
    where = select.args.get("where")
    tests = [link for link in dispatch.on_initiator if is_inside(link.node, where)]
    if not tests:
        return
    columns = _ColumnSources(sources(select), changes)
    for condition in conjuncts_of(where):
        inside = [link for link in tests if is_inside(link.node, condition)]
        read = columns.sources_of(condition) if inside else set()
        table = _receiver(select, read, dispatch, changes) if read and min(read) >= 0 else None
        yield from ((link, table) for link in inside if table and not changes.is_global(link))


def _receiver(
    select: exp.Select, read: set[int], dispatch: Dispatch, changes: Changes
) -> TableUse | None:
    """The Distributed table that a condition on these sources gets down to."""
    sides, last = [join.side for join in joins(select)], max(read)
    if {"RIGHT", "FULL"} & set(sides[max(last, 1 if dispatch.table else 0) :]):
        return None
    if dispatch.table and last <= 1:
        return dispatch.table
    if len(read) > 1 or (last > 0 and sides[last - 1] in ("LEFT", "FULL")):
        return None
    return _leading_table(sources(select)[last], changes)


def _leading_table(source: exp.Expr, changes: Changes) -> TableUse | None:
    if use := changes.use(source):
        return use if use.is_sharded else None
    query = source.args.get(BODY) if is_named(source) else source
    selects = outermost_selects(query) if query else []
    open_to_it = (s for s in selects if sources(s) and not s.args.get("limit"))
    return next(filter(None, (_leading_table(sources(s)[0], changes) for s in open_to_it)), None)


class _ColumnSources:
    """Which source in FROM each column is from, as far as the text tells."""

    def __init__(self, read: list[exp.Expr], changes: Changes) -> None:
        last_first = list(enumerate(read))[::-1]
        self._is_alone = len(read) == 1
        self._by_table = {name: n for n, s in last_first for name in (s.name, source_name(s))}
        self._by_column = {name: n for n, s in last_first for name in _column_names(s, changes)}

    def sources_of(self, node: exp.Expr) -> set[int]:
        """Their positions, with -1 where we cannot tell."""
        parts = (node, *descendants(node, within_select=True))
        return {self._position(part) for part in parts if isinstance(part, exp.Column)}

    def _position(self, column: exp.Column) -> int:
        if self._is_alone:
            return 0
        if column.table:
            return self._by_table.get(column.table, -1)
        return self._by_column.get(column.name, -1)


def _column_names(source: exp.Expr, changes: Changes) -> set[str]:
    if use := changes.use(source):
        return {column.name for column in use.table.columns}
    names = set()
    for select in outermost_selects(source)[:1]:
        names = {item.output_name for item in select.expressions}
        if any(item.is_star for item in select.expressions):
            names = names.union(*(_column_names(inner, changes) for inner in sources(select)))
    return names
