"""The proof that a JOIN or IN gives the one-node answer when each shard uses only its own rows.

It reads the resolved tree, and when unsure it says no.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from sqlglot import exp

from shardjoin.plan.flow import after, after_join, after_union, may_copy_right, runs_in_place
from shardjoin.plan.keys import Equality, equal_columns, split_keys
from shardjoin.plan.placement import Placement, Verdict, colocated
from shardjoin.plan.relation import (
    Aggregate,
    ArrayJoin,
    Expand,
    Fill,
    Filter,
    JoinKind,
    Limit,
    LimitBy,
    Node,
    Project,
    Strictness,
    Unary,
    Union,
    Window,
)
from shardjoin.plan.resolved import In, Join, Query, Scan, Select, Subquery, Unsupported
from shardjoin.semantics.expr import Column, Expr, columns_in, conjuncts, substitute, walk

# Where a table's rows lie if each shard reads its own part; None if each reads all of it.
Reading = Callable[[Scan], Placement | None]

NOT_FOLLOWED = "the proof cannot follow this part of the query"
CORRELATED = Verdict(False, "the subquery reads columns of the query around it")
ONE_SET = Verdict(True, "every shard can test its rows against the whole set")
ON_INITIATOR = "the IN is evaluated on the initiator, after the shards' rows are merged"


@dataclass(frozen=True)
class Outcome:
    in_place: Verdict  # exact if each shard runs the right side for itself
    copied: Verdict  # exact if each shard gets the whole right side
    is_whole: bool = False  # the two come to the same, as no table is read in part


class Proof:
    def __init__(self, query: Query) -> None:
        self.query = query
        self.nodes = list(every_node(query.root))
        self._selects = {id(n.syntax): n for n in self.nodes if isinstance(n, Select)}

    def outcomes(self, select: exp.Select, reading: Reading) -> dict[int, Outcome]:
        """For a SELECT that is sent to the shards, by the identity of each JOIN's and IN's node."""
        root = self._selects.get(id(select))
        return _Follower(reading).outcomes(root) if root else {}

    def correlated_subqueries(self) -> list[Subquery]:
        found = (subquery for node in self.nodes for subquery in subqueries(node))
        return [subquery for subquery in found if is_correlated(subquery)]


class _Unproved(Exception):
    """Carries the reason out of a walk of the right side."""


@dataclass(frozen=True)
class _Follower:
    reading: Reading

    def outcomes(self, root: Node) -> dict[int, Outcome]:
        """Follow the rows of FROM upwards, past each JOIN and IN."""
        (source, _), *steps = reversed(list(_spine(root)))
        placement = self.reading(source) if isinstance(source, Scan) else None
        if placement is None:
            return {}
        found: dict[int, list[Outcome]] = defaultdict(list)
        for node, later in steps:
            if isinstance(node, Filter):
                placement = after(node, placement)
            for test in subqueries(node):
                if isinstance(test, In):
                    found[id(test.syntax)].append(self._in_outcome(test, placement))
            if isinstance(node, Join):
                outcome, placement = self._join_outcome(node, placement, later)
                found[id(node.syntax)].append(outcome)
            else:
                placement = _on_the_way_up(node, placement)
        # An alias can put one IN in several places, and all of them must hold.
        return {key: min(each, key=lambda o: o.in_place.holds) for key, each in found.items()}

    def _in_outcome(self, test: In, placement: Placement) -> Outcome:
        if is_correlated(test):
            return Outcome(CORRELATED, CORRELATED)
        try:
            right = self._spread(test.query)
        except _Unproved as unproved:
            return Outcome(Verdict(False, str(unproved)), ONE_SET)
        if right is None:
            return Outcome(ONE_SET, ONE_SET, is_whole=True)
        return Outcome(_in_verdict(test, placement, right), ONE_SET)

    def _join_outcome(
        self, join: Join, left: Placement, later: Sequence[Expr]
    ) -> tuple[Outcome, Placement]:
        keys, copied = _keys(join, later), may_copy_right(join.kind, join.strictness)
        try:
            right = self._spread(join.right)
        except _Unproved as unproved:
            outcome = Outcome(Verdict(False, str(unproved)), copied)
            return outcome, after_join(join, left, None, keys)
        if right is None:
            return Outcome(copied, copied, is_whole=True), after_join(join, left, None, keys)
        verdict = _meet(left, right, keys)
        return Outcome(verdict, copied), after_join(join, left, right if verdict else None, keys)

    def _spread(self, root: Node) -> Placement | None:
        """Where the result lies if every shard runs the query; None if each gets all of it."""
        (source, _), *steps = reversed(list(_spine(root)))
        placement = self._source(source)
        if placement is None and isinstance(source, Scan) and source.cluster:
            # That SELECT goes out to the table's own shards, and is judged by itself.
            steps = steps[_innermost_select(steps) :]
        for node, later in steps:
            before = after(node, placement) if placement and isinstance(node, Filter) else placement
            for subquery in subqueries(node):
                self._require_subquery(subquery, before)
            if isinstance(node, Join):
                placement = self._spread_join(node, placement, later)
            elif placement:
                placement = _step_in_place(node, placement)
        return placement

    def _source(self, node: Node) -> Placement | None:
        if isinstance(node, Scan):
            return self.reading(node)
        branches = [self._spread(branch) for branch in node.inputs]
        parts = [branch for branch in branches if branch]
        if parts and not isinstance(node, Union):
            raise _Unproved(NOT_FOLLOWED)
        if parts and len(parts) < len(branches):
            raise _Unproved("every shard would repeat the branch of the UNION that is not sharded")
        return after_union(node, parts) if parts and isinstance(node, Union) else None

    def _spread_join(
        self, join: Join, left: Placement | None, later: Sequence[Expr]
    ) -> Placement | None:
        right, keys = self._spread(join.right), _keys(join, later)
        if left and right:
            _require(_meet(left, right, keys))
        elif left:
            _require(may_copy_right(join.kind, join.strictness))
        elif right is None:
            return None
        elif join.strictness is Strictness.ASOF or not may_copy_right(
            join.kind.mirrored, join.strictness
        ):
            raise _Unproved(f"a join in the subquery needs all the rows of {right.subject}")
        return after_join(join, left, right, keys)

    def _require_subquery(self, subquery: Subquery, placement: Placement | None) -> None:
        inner = self._spread(subquery.query)
        if inner is None:
            return
        if placement is None or not isinstance(subquery, In) or is_correlated(subquery):
            raise _Unproved(f"a nested subquery needs all the rows of {inner.subject}")
        _require(_in_verdict(subquery, placement, inner))


def _spine(node: Node) -> Iterator[tuple[Node, list[Expr]]]:
    """The steps down to the leftmost source, each with conditions that later drop its rows."""
    later: list[Expr] = []
    while True:
        yield node, later
        if not node.inputs or isinstance(node, Union):
            return
        if isinstance(node, Unsupported) and len(node.inputs) > 1:
            return
        if isinstance(node, Filter):
            later = [*later, *conjuncts(node.condition)]
        elif isinstance(node, Project):
            items = dict(node.items)
            later = [substitute(condition, items) for condition in later]
        elif isinstance(node, Join) and _is_plain_inner(node):
            later = [*later, *conjuncts(node.condition)]
        elif not (isinstance(node, ArrayJoin) or _takes_left_rows_one_by_one(node)):
            later = []
        node = node.inputs[0]


def _innermost_select(steps: Sequence[tuple[Node, list[Expr]]]) -> int:
    return next((n for n, (node, _) in enumerate(steps) if isinstance(node, Select)), len(steps))


def _keys(join: Join, later: Sequence[Expr]) -> list[Equality]:
    """What is equal in every pair of rows that matters: by ON, and for INNER also by WHERE."""
    left, right = frozenset(join.left.columns), frozenset(join.right.columns)
    conditions = conjuncts(join.condition) + list(later) * _is_plain_inner(join)
    keys, _ = split_keys(conditions, left, right)
    for equal in equal_columns(conditions):
        pairs = (Equality(a, b) for a in equal if a in left for b in equal if b in right)
        keys += [pair for pair in pairs if pair not in keys]
    return keys


def _is_plain_inner(join: Join) -> bool:
    return join.kind is JoinKind.INNER and join.strictness is Strictness.ALL


def _takes_left_rows_one_by_one(node: Node) -> bool:
    return isinstance(node, Join) and bool(may_copy_right(node.kind, node.strictness))


def _meet(left: Placement, right: Placement, keys: Sequence[Equality]) -> Verdict:
    verdict = colocated(left, right, keys)
    if verdict and set(left.sites) != set(right.sites):  # they differ by shards of weight 0
        return Verdict(False, f"{left.subject} and {right.subject} are on different shards")
    return verdict


def _in_verdict(test: In, outer: Placement, inner: Placement) -> Verdict:
    if len(test.args) != len(test.query.columns):
        return Verdict(False, "the IN compares whole tuples, which the proof does not look into")
    pairs = zip(test.args, test.query.columns, strict=True)
    verdict = _meet(outer, inner, [Equality(arg, item, test.null_is_value) for arg, item in pairs])
    return Verdict(verdict.holds, verdict.reason.replace("the join ", "the IN "))


def _on_the_way_up(node: Node, placement: Placement) -> Placement:
    """In the SELECT that is sent to the shards, these steps end the shards' part."""
    if isinstance(node, Aggregate | Expand | Window | LimitBy | Fill | Limit):
        return placement.without_key(ON_INITIATOR)
    if isinstance(node, Unary):
        return after(node, placement)
    return placement if _reads_stored_rows(node) else placement.without_key(NOT_FOLLOWED)


def _step_in_place(node: Node, placement: Placement) -> Placement:
    if _reads_stored_rows(node):
        return placement
    if isinstance(node, Expand):
        raise _Unproved("ROLLUP, CUBE and GROUPING SETS need the rows of all shards")
    if isinstance(node, Unsupported):
        raise _Unproved(f"{NOT_FOLLOWED} ({node.error.message})")
    if not isinstance(node, Unary):
        raise _Unproved(NOT_FOLLOWED)
    _require(runs_in_place(node, placement))
    return after(node, placement)


def _reads_stored_rows(node: Node) -> bool:
    """FINAL and SAMPLE act on each shard alone, through a Distributed table too."""
    return isinstance(node, Unsupported) and isinstance(node.syntax, exp.Final | exp.TableSample)


def _require(verdict: Verdict) -> None:
    if not verdict:
        raise _Unproved(verdict.reason)


def expressions(node: Node) -> list[Expr]:
    if isinstance(node, Project):
        return [expr for column, expr in node.items if expr is not column]
    return [node.condition] if isinstance(node, Filter | Join) and node.condition else []


def subqueries(node: Node) -> list[Subquery]:
    return [part for expr in expressions(node) for part in walk(expr) if isinstance(part, Subquery)]


def every_node(root: Node) -> Iterator[Node]:
    """Those of subqueries in expressions too."""
    roots = [root]
    for top in roots:
        for node in top.walk():
            yield node
            roots += [s.query for s in subqueries(node) if s.query not in roots]


def is_correlated(subquery: Subquery) -> bool:
    nodes = list(every_node(subquery.query))
    read = frozenset[Column]().union(*(columns_in(e) for node in nodes for e in expressions(node)))
    return not read <= {column for node in nodes for column in node.columns}
