"""What a JoinRows means, by trying every pair."""

import operator

from shardjoin.plan.relation import JoinKind, Strictness
from shardjoin.semantics.expr import Call, Column
from tests.joins.support import bits

COMPARISONS = {
    "equals": operator.eq,
    "notEquals": operator.ne,
    "less": operator.lt,
    "lessOrEquals": operator.le,
    "greater": operator.gt,
    "greaterOrEquals": operator.ge,
}


def naive_join(node):
    lefts, rights = (
        [dict(zip(side.columns, row, strict=True)) for row in side.rows] for side in node.inputs
    )
    matches = [
        [j for j, right in enumerate(rights) if _match(node, left | right)] for left in lefts
    ]
    pairs = _chosen(node, matches, rights)
    rows = [] if node.strictness is Strictness.ANTI else [lefts[i] | rights[j] for i, j in pairs]
    if node.strictness is not Strictness.SEMI:
        if node.kind in (JoinKind.LEFT, JoinKind.FULL):
            rows += [left for left, found in zip(lefts, matches, strict=True) if not found]
        if node.kind in (JoinKind.RIGHT, JoinKind.FULL):
            found = {j for each in matches for j in each}
            rows += [right for j, right in enumerate(rights) if j not in found]
    return [tuple(row.get(column, column.type.default) for column in node.output) for row in rows]


def _chosen(node, matches, rights):
    every = [(i, j) for i, found in enumerate(matches) for j in found]
    firsts = [(i, found[0]) for i, found in enumerate(matches) if found]
    if node.strictness is Strictness.ALL:
        return every
    if node.asof:
        closest = max if node.asof.operator.startswith("greater") else min
        return [
            (i, closest(matches[i], key=lambda j: rights[j][node.asof.right])) for i, _ in firsts
        ]
    if node.kind is JoinKind.RIGHT:
        return _once_on_the_right(every)
    if node.kind is JoinKind.LEFT or (node.keys and node.residual):
        return firsts
    if node.alternatives or not node.residual:
        return _once_on_the_right(firsts)
    partners = {}
    for i, j in every:
        if i not in partners and j not in partners.values():
            partners[i] = j
    return list(partners.items())


def _once_on_the_right(pairs):
    return [(i, j) for j, i in {j: i for i, j in reversed(pairs)}.items()]


def _match(node, row):
    if node.asof and not _compare(node.asof.operator, row[node.asof.left], row[node.asof.right]):
        return False
    if node.residual and not _evaluate(node.residual, row):
        return False
    return any(all(_equal(key, row) for key in keys) for keys in node.alternatives or [node.keys])


def _equal(key, row):
    return bits(row[key.left]) == bits(row[key.right]) and (
        key.null_safe or row[key.left] is not None
    )


def _compare(name, a, b):
    return a is not None and b is not None and COMPARISONS[name](a, b)


def _evaluate(expr, row):
    if isinstance(expr, Column):
        return row[expr]
    assert isinstance(expr, Call)
    if expr.name == "and":
        return all(_evaluate(arg, row) for arg in expr.args)
    return _compare(expr.name, *(_evaluate(arg, row) for arg in expr.args))
