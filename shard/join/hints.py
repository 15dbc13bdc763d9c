"""Tells the Read beneath a join's left side which range of keys the right side has."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.plan.physical import Read
from shardjoin.plan.relation import Filter, Node, Project
from shardjoin.semantics.expr import Call, Column, Literal
from shardjoin.semantics.types import UINT8
from shardjoin.shard.batch import Batch, layout
from shardjoin.shard.context import Context
from shardjoin.shard.join.sides import Join, Packing
from shardjoin.shard.keys.words import LOWEST


def narrowed(join: Join, right: Batch) -> tuple[Node, Context]:
    """The left side, free to skip batches that can match nothing, and a context to run it in."""
    key, source, context = join.keys[0], join.node.left, join.context
    if join.rules.keep_left or len(join.keys) > 1 or key.packing is not Packing.NONE:
        return source, context
    path = _path_to_read(source, key.parts[0].left)
    if not path or not pa.types.is_integer(layout(key.parts[0].left.type)):
        return source, context
    read, column = path.pop()
    assert isinstance(read, Read)
    words = pc.min_max(right[key.column]).as_py()
    if words["min"] is None:
        return source, context
    bias = -int(LOWEST) if layout(column.type) == pa.uint64() else 0  # undoes `to_words`
    result = UINT8.or_null() if column.type.nullable else UINT8
    bounds = [
        Call(name, (column, Literal(words[end] + bias, column.type.plain)), result)
        for name, end in (("greaterOrEquals", "min"), ("lessOrEquals", "max"))
    ]
    source = context.stats.count_as(read.narrowed(Call("and", tuple(bounds), result)), read)
    for parent, _ in reversed(path):
        source = context.stats.count_as(parent.with_inputs((source,)), parent)
    return source, context


def _path_to_read(node: Node, column: Column) -> list[tuple[Node, Column]]:
    """The nodes down to the Read that gives the column, each with its name there; or none."""
    path = [(node, column)]
    while isinstance(node, Filter | Project):
        if isinstance(node, Project):
            origin = dict(node.items)[column]
            if not isinstance(origin, Column):
                return []
            column = origin
        node = node.input
        path.append((node, column))
    return path if isinstance(node, Read) else []
