"""Columns under the names that the user gave them.

A column's id has a suffix, such as `#p1`, that keeps it unique in the whole plan. A reader needs to
tell apart only those that meet in one step, and of these the later ones get primes: `x = x′`.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import count

from shardjoin.plan.node import Node
from shardjoin.plan.relation import Project, Union
from shardjoin.semantics.expr import Column, walk


def renaming(root: Node) -> Callable[[str], str]:
    """For any text that describes a step of this plan."""
    nodes = list(root.walk())
    names = _names(nodes)
    shown = {id_: name for id_, name in names.items() if id_ != name}
    for node in nodes:
        for column, expr in node.items if isinstance(node, Project) else ():
            if column != expr and isinstance(expr, Column) and names[expr.id] == names[column.id]:
                shown[f"{expr} AS {column}"] = names[column.id]
    pattern = re.compile("|".join(map(re.escape, sorted(shown, key=len, reverse=True))) or "(?!)")
    return lambda text: pattern.sub(lambda found: shown[found[0]], text)


def _names(nodes: list[Node]) -> dict[str, str]:
    namesakes: dict[str, set[str]] = defaultdict(set)
    for ids in (ids for node in nodes for ids in _meetings(node)):
        by_label = defaultdict(set)
        for id_ in ids:
            by_label[_label(id_)].add(id_)
        for id_ in ids:
            namesakes[id_] |= by_label[_label(id_)]
    names: dict[str, str] = {}
    for id_ in sorted(namesakes, key=lambda id_: (len(id_), id_)):
        taken = {names.get(other) for other in namesakes[id_]}
        names[id_] = next(name for n in count() if (name := _label(id_) + "′" * n) not in taken)
    return names


def _meetings(node: Node) -> Iterator[set[str]]:
    yield {column.id for column in node.columns}
    yield {e.id for whole in node.expressions for e in walk(whole) if isinstance(e, Column)}
    if not isinstance(node, Union):
        yield {column.id for source in node.inputs for column in source.columns}


def _label(id_: str) -> str:
    return id_.lstrip("#").partition("#")[0] or id_
