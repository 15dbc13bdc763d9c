"""What becomes of a placement when each shard runs a step on its own rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from shardjoin.plan.keys import Equality, equal_columns, stored_alike, underlying_column
from shardjoin.plan.node import Unary
from shardjoin.plan.placement import (
    KeyColumn,
    Placement,
    Verdict,
    joined_on_keys,
    routed_alike,
    together,
)
from shardjoin.plan.relation import Aggregate, Binary, Filter, JoinKind, Project, Strictness, Union
from shardjoin.plan.topology import Site
from shardjoin.semantics.expr import Column, conjuncts

NONE = frozenset[Column]()


def runs_in_place(node: Unary, placement: Placement) -> Verdict:
    """Whether the shards' separate results add up to the one-node result, order aside."""
    traits = node.traits
    if traits.together is None:
        return Verdict(True, "the step takes each row by itself")
    return together(placement, traits.together, traits.clause)


def after(node: Unary, placement: Placement) -> Placement:
    """The placement of a step's result, given its input's."""
    if placement.key is None:
        return placement
    match node:
        case Filter():
            classes = equal_columns(conjuncts(node.condition))
            return _map_columns(placement, lambda held: _with_equals(held, classes))
        case Project():
            return _renamed(placement, [(new, underlying_column(e)) for new, e in node.items])
        case Aggregate():
            return _renamed(placement, [(key, key) for key in node.keys])
    return placement


def after_union(node: Union, branches: Sequence[Placement]) -> Placement:
    """A key survives where every branch has it, routed alike, at the same position."""
    renamed = [
        _renamed(placement, list(zip(node.header, branch.columns, strict=True)))
        for placement, branch in zip(branches, node.branches, strict=True)
    ]
    merged = replace(renamed[0], sites=all_sites(renamed))
    for other in renamed[1:]:
        if not (alike := routed_alike(merged, other)):
            return merged.without_key(f"in the UNION, {alike.reason}")
        merged = _combine(merged, other, _held_by_both)
    return merged


def after_join(
    join: Binary, left: Placement | None, right: Placement | None, keys: Sequence[Equality]
) -> Placement:
    """Two placements must be co-located. None is a side that says nothing of where rows lie."""
    fills_left, fills_right = filled_sides(join.kind, join.strictness)
    filled = frozenset(join.left.columns * fills_left + join.right.columns * fills_right)
    sides = [side for side in (left, right) if side]
    result = replace(sides[0], sites=all_sites(sides))
    if len(sides) == 2 and joined_on_keys(sides[0], sides[1], keys):
        result = _combine(result, sides[1], _held_by_either)
    elif (fills_left and (right is None or len(sides) == 2)) or (fills_right and left is None):
        return result.without_key("an outer join keeps rows that may lie on any shard")
    if result.key is None:
        return result
    matched = _map_columns(result, lambda held: _with_equals(held, _pairs(keys)))
    lost = _held(matched) & filled
    # An unmatched row keeps its own side's columns; the other side's only stay of use as NULL.
    padded = _combine(matched, result, lambda a, b: _padded(a, b, filled) if filled else a)
    return replace(padded, filled=lost.union(*(side.filled for side in sides)))


def filled_sides(kind: JoinKind, strictness: Strictness) -> tuple[bool, bool]:
    """Whether the left, and the right, can be missing from a row of the result."""
    if strictness is Strictness.SEMI:
        return False, False
    return kind in (JoinKind.RIGHT, JoinKind.FULL), kind in (JoinKind.LEFT, JoinKind.FULL)


def may_copy_right(kind: JoinKind, strictness: Strictness) -> Verdict:
    """Whether each shard may join its own left rows to the whole right side."""
    if kind in (JoinKind.RIGHT, JoinKind.FULL):
        return Verdict(False, f"each shard would keep right rows of a {kind.value} JOIN again")
    if kind is JoinKind.INNER and strictness is Strictness.ANY:
        return Verdict(
            False, "ANY INNER JOIN keeps one row for a key, and each shard would keep one"
        )
    return Verdict(True, "no row of the right side is kept for its own sake")


def all_sites(placements: Iterable[Placement]) -> tuple[Site, ...]:
    return tuple(dict.fromkeys(site for placement in placements for site in placement.sites))


def _pairs(keys: Sequence[Equality]) -> list[tuple[Column, ...]]:
    strict = (k for k in keys if not k.null_safe and stored_alike(k.left.type, k.right.type))
    pairs = ((underlying_column(key.left), underlying_column(key.right)) for key in strict)
    return [(left, right) for left, right in pairs if left and right]


def _with_equals(held: KeyColumn, classes: Sequence[tuple[Column, ...]]) -> KeyColumn:
    known = held.equal | held.equal_or_null
    gained = [columns for columns in classes if not known.isdisjoint(columns)]
    return replace(held, equal=held.equal.union(*gained))


def _padded(matched: KeyColumn, before: KeyColumn, filled: frozenset[Column]) -> KeyColumn:
    nulls = {c for c in (matched.equal | matched.equal_or_null) & filled if c.type.nullable}
    # With both sides filled, a column that only a match makes equal can be anything.
    own = before.equal | before.equal_or_null
    if own <= filled:
        nulls &= own
    return KeyColumn(before.parameter, before.equal - filled, before.equal_or_null - filled | nulls)


def _held(placement: Placement) -> frozenset[Column]:
    columns = placement.key.columns if placement.key else ()
    return NONE.union(*(held.equal | held.equal_or_null for held in columns))


def _held_by_both(a: KeyColumn, b: KeyColumn) -> KeyColumn:
    or_null = (a.equal | a.equal_or_null) & (b.equal | b.equal_or_null)
    return KeyColumn(a.parameter, a.equal & b.equal, or_null)


def _held_by_either(a: KeyColumn, b: KeyColumn) -> KeyColumn:
    return KeyColumn(a.parameter, a.equal | b.equal, a.equal_or_null | b.equal_or_null)


def _combine(
    first: Placement, second: Placement, merge: Callable[[KeyColumn, KeyColumn], KeyColumn]
) -> Placement:
    assert first.key and second.key
    columns = tuple(map(merge, first.key.columns, second.key.columns))
    return replace(first, key=replace(first.key, columns=columns))


def _map_columns(placement: Placement, change: Callable[[KeyColumn], KeyColumn]) -> Placement:
    if placement.key is None:
        return placement
    columns = tuple(map(change, placement.key.columns))
    if columns == placement.key.columns:
        return placement
    return replace(placement, key=replace(placement.key, columns=columns))


def _renamed(placement: Placement, sources: Sequence[tuple[Column, Column | None]]) -> Placement:
    def copies(columns: frozenset[Column]) -> frozenset[Column]:
        return frozenset(new for new, source in sources if source in columns)

    def rename(held: KeyColumn) -> KeyColumn:
        return KeyColumn(held.parameter, copies(held.equal), copies(held.equal_or_null))

    renamed = _map_columns(placement, rename)
    return replace(renamed, filled=copies(placement.filled)) if placement.filled else renamed
