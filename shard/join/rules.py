"""What each kind and strictness of join does with the pairs of rows that match."""

from __future__ import annotations

from dataclasses import dataclass

from shardjoin.plan.physical import JoinRows
from shardjoin.plan.relation import JoinKind, Strictness
from shardjoin.semantics.errors import not_implemented


@dataclass(frozen=True)
class Rules:
    pairs: bool = True  # matching pairs come out
    keep_left: bool = False  # left rows with no match come out
    keep_right: bool = False
    left_once: bool = False  # a left row counts only its first match
    right_once: bool = False  # a right row goes to the first left row that asks for it
    retry: bool = False  # a left row whose first match is taken tries its next


def rules_of(node: JoinRows) -> Rules:
    left, right = node.kind is JoinKind.LEFT, node.kind is JoinKind.RIGHT
    match node.strictness, node.kind:
        case Strictness.ALL, JoinKind.FULL:
            return Rules(keep_left=True, keep_right=True)
        case Strictness.ALL, _:
            return Rules(keep_left=left, keep_right=right)
        case Strictness.ANY, JoinKind.INNER:
            return _any_inner(node)
        case Strictness.ANY, JoinKind.LEFT | JoinKind.RIGHT:
            return Rules(keep_left=left, keep_right=right, left_once=left, right_once=right)
        case Strictness.SEMI, JoinKind.LEFT | JoinKind.RIGHT:
            return Rules(left_once=left, right_once=right)
        case Strictness.ANTI, JoinKind.LEFT | JoinKind.RIGHT:
            return Rules(False, keep_left=left, keep_right=right, left_once=left, right_once=right)
        case Strictness.ASOF, JoinKind.INNER | JoinKind.LEFT:
            return Rules(keep_left=left, left_once=True)  # candidates come closest first
    raise not_implemented(f"{node.strictness.value} {node.kind.value} JOIN")


def _any_inner(node: JoinRows) -> Rules:
    """One row for each key. With more in ON than equalities, ClickHouse has two other meanings."""
    if node.residual is None or node.alternatives:
        return Rules(left_once=True, right_once=True)
    if node.keys:
        return Rules(left_once=True)
    return Rules(left_once=True, right_once=True, retry=True)
