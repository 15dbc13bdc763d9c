"""Chooses a join's algorithm: from the plan, and then from how large the right side turns out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain

from shardjoin.plan.physical import Algorithm, JoinRows
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.shard.batch import Batch
from shardjoin.shard.context import Context
from shardjoin.shard.dispatch import operate
from shardjoin.shard.join.blocks import join_in_blocks, row_bytes
from shardjoin.shard.join.hash import hash_join
from shardjoin.shard.join.merge import is_presorted, merge_join, sort_merge_join
from shardjoin.shard.join.sides import RunningJoin
from shardjoin.shard.keys.bundles import concatenated
from shardjoin.shard.spill import MOST_ROWS, Budget, SpillFile


@operate.register
def _join(node: JoinRows, context: Context) -> Iterator[Batch]:
    join = RunningJoin(node, context)
    if node.algorithm is Algorithm.MERGE and not node.keys:
        raise not_implemented("A merge join with no equality to sort on")
    with closing(join.right.read()) as rights:
        if node.algorithm is not Algorithm.HASH and is_presorted(join):
            join.stats.method = "streaming merge"
            with closing(join.left.read()) as lefts:
                yield from merge_join(join, lefts, rights)
        elif node.algorithm is Algorithm.MERGE:
            yield from sort_merge_join(join, rights)
        else:
            yield from _hash_while_it_fits(join, rights)


def _hash_while_it_fits(join: RunningJoin, rights: Iterator[Batch]) -> Iterator[Batch]:
    held: list[Batch] = []
    with join.budget("the right side of a join") as budget:
        for batch in rights:
            held.append(batch)
            size = row_bytes(join, batch)
            if join.node.algorithm is Algorithm.HASH:
                _check_limits(join.node, budget, batch.rows, int(batch.rows * size))
            elif batch.rows > budget.rows_that_fit(size):
                break
            budget.reserve(int(batch.rows * size), batch.rows)
        else:
            if held:
                yield from hash_join(join, concatenated(list(_drain(held))))
            else:
                yield from join.without_right_rows()
            return
    yield from _spilling_join(join, chain(_drain(held), rights))


def _spilling_join(join: RunningJoin, rights: Iterable[Batch]) -> Iterator[Batch]:
    if join.node.keys or join.node.asof:
        yield from sort_merge_join(join, rights)
        return
    join.stats.method = "block nested loop"
    with SpillFile(join.context, join.stats) as file, closing(join.left.read()) as lefts:
        file.extend(rights)
        yield from join_in_blocks(join, lefts, file)


def _check_limits(node: JoinRows, budget: Budget, rows: int, nbytes: int) -> None:
    for unit, held, limit in (
        ("rows", budget.rows + rows, min(node.max_rows or MOST_ROWS, MOST_ROWS)),
        ("bytes", budget.bytes + nbytes, node.max_bytes),
    ):
        if 0 < limit < held:
            raise Error(
                Code.SET_SIZE_LIMIT_EXCEEDED,
                f"Limit for JOIN exceeded: the right side takes at least {held} {unit}, and "
                f"max_{unit}_in_join allows {limit}. Set join_algorithm = 'auto' to spill to disk",
            )


def _drain(batches: list[Batch]) -> Iterator[Batch]:
    """Lets go of each batch as it is passed on."""
    batches.reverse()
    while batches:
        yield batches.pop()
