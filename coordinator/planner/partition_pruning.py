"""Leaves out the parts that a filter rules out, before any node is asked for them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import compress

from shardjoin.plan.part import Part
from shardjoin.plan.topology import Site
from shardjoin.semantics.expr import Call, Column, Expr, Lambda, Literal, columns_in, walk
from shardjoin.semantics.functions import can_fail, is_deterministic
from shardjoin.semantics.types import Value
from shardjoin.shard.batch import Batch, to_array
from shardjoin.shard.functions import evaluate_mask
from shardjoin.shard.storage.pruning import range_test

_KNOWN_NOW = (Call, Column, Literal, Lambda)  # unlike a subquery's value


def possible_parts(
    parts: Mapping[Site, tuple[Part, ...]],
    conditions: Sequence[Expr],
    fields: Sequence[tuple[Column, str]],
    partition_key: Sequence[Expr],
) -> dict[Site, tuple[Part, ...]]:
    """A part goes if its partition fails a condition, or the range of one of its columns does."""
    listed = [part for own in parts.values() for part in own]
    names = dict(fields)
    for condition in conditions:
        if partition_key:
            listed = _in_range(listed, condition, names)
        listed = _in_partition(listed, condition, names, partition_key)
    kept = {part.name for part in listed}
    return {site: tuple(part for part in own if part.name in kept) for site, own in parts.items()}


def _in_range(parts: list[Part], condition: Expr, names: Mapping[Column, str]) -> list[Part]:
    if (test := range_test(condition, names)) is None:
        return parts
    read = [names[column] for column in columns_in(condition) if column in names]
    places = {name: place for place, name in enumerate(read)}

    def ranges(part: Part) -> list[object]:
        columns = (part.columns[name] for name in read)
        return [None if column.low is None else (column.low, column.high) for column in columns]

    return [part for part in parts if test(places, ranges(part))]  # type: ignore[arg-type]


def _in_partition(
    parts: list[Part], condition: Expr, names: Mapping[Column, str], key: Sequence[Expr]
) -> list[Part]:
    """Evaluates the condition once for each part, if nothing that it reads varies within one."""
    values: dict[Column, list[Value]] = {}
    if not parts or any(part.partition is None for part in parts):
        return parts

    def of_parts(expr: Expr) -> Expr:
        if expr in key:
            column, place = Column(f"\0{key.index(expr)}", expr.type), key.index(expr)
            values[column] = [(part.partition or ())[place] for part in parts]
            return column
        if isinstance(expr, Column) and expr in names:
            found = [part.computed.get(names[expr]) for part in parts]
            if all(isinstance(each, Literal) for each in found):
                values[expr] = [each.value for each in found if isinstance(each, Literal)]
        return expr.with_children(tuple(map(of_parts, expr.children))) if expr.children else expr

    tested = of_parts(condition)
    if not (values and columns_in(tested) <= values.keys()):
        return parts
    if not all(isinstance(expr, _KNOWN_NOW) for expr in walk(tested)):
        return parts
    if can_fail(tested) or not is_deterministic(tested):
        return parts
    batch = Batch({c.id: to_array(found, c.type) for c, found in values.items()}, len(parts))
    return list(compress(parts, evaluate_mask(tested, batch).to_pylist()))
