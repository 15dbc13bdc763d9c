"""Where shared rows are only aggregated, as for WITH TOTALS, their groups' states are kept instead.

Aggregate (by k) ─┐                        final (by k) ─┐
                  ├─ Shared ── rows   →                  ├─ Shared ── partial (by k) ── rows
Aggregate ()     ─┘                        final ()     ─┘
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from shardjoin.plan.node import Node, leaves_first, over
from shardjoin.plan.relation import Aggregate, Phase, Project, Shared
from shardjoin.plan.rules.context import RuleContext

_MOST_GROUPS = 1_000_000  # the coordinator may have to merge them all


def share_states(root: Node, context: RuleContext) -> Node:
    readers: defaultdict[Node, list[Node]] = defaultdict(list)
    for node in root.walk():
        if node is root or not _only_drops_columns(node):
            for source in map(_beneath, node.inputs):
                if isinstance(source, Shared):
                    readers[source].append(node)
    partials = {shared: _partial(shared, steps, context) for shared, steps in readers.items()}
    if not any(partials.values()):
        return root
    done: dict[Node, Node] = {}
    for node in leaves_first(root):
        if isinstance(node, Shared) and (partial := partials.get(node)):
            done[node] = replace(node, input=replace(partial, input=done[node.input]))
        elif isinstance(node, Aggregate) and partials.get(shared := _beneath(node.input)):
            done[node] = replace(node, input=done[shared], phase=Phase.FINAL)
        else:
            done[node] = over(node, [done[source] for source in node.inputs])
    return done[root]


def _partial(shared: Node, readers: list[Node], context: RuleContext) -> Aggregate | None:
    """One step from whose states each of the readers can be finished."""
    steps = [r for r in readers if isinstance(r, Aggregate) and r.calls and r.phase is Phase.WHOLE]
    if len(steps) < len(readers):
        return None
    keys = tuple(dict.fromkeys(key for step in steps for key in step.keys))
    calls = tuple(dict.fromkeys(pair for step in steps for pair in step.calls))
    if len(dict(calls)) < len(calls) or context.estimates.of(shared).groups(keys) > _MOST_GROUPS:
        return None
    return Aggregate(shared.inputs[0], keys, calls, Phase.PARTIAL)


def _only_drops_columns(node: Node) -> bool:
    return isinstance(node, Project) and all(column == expr for column, expr in node.items)


def _beneath(node: Node) -> Node:
    while _only_drops_columns(node):
        node = node.inputs[0]
    return node
