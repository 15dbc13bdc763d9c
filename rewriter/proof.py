"""The proof that a JOIN or IN gives the one-node answer when each shard uses only its own rows.

It follows the placement of FROM's rows up the resolved tree, and at each JOIN or IN compares it
with the placement of the right side. When unsure it says no.

    orders by customer ─ Filter ─ Join on customer = id ─ Aggregate ─ …
                                   └ customers by id: the same key, so the rows meet in place
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from sqlglot import exp

from shardjoin.plan.flow import after, after_join, after_union, may_copy_right, runs_in_place
from shardjoin.plan.keys import Equality
from shardjoin.plan.node import Node, Unary
from shardjoin.plan.placement import Placement, Verdict, colocated, covering_keys
from shardjoin.plan.relation import (
    Aggregate,
    Expand,
    Filter,
    JoinKind,
    Limit,
    LimitBy,
    Strictness,
    Union,
    Window,
)
from shardjoin.plan.resolved import Exists, In, Join, Query, Scan, Select, Subquery, Unsupported
from shardjoin.plan.sorted_rows import Fill
from shardjoin.rewriter.spine import (
    SpineStep,
    every_node,
    is_correlated,
    matched_on,
    spine,
    subqueries,
)
from shardjoin.semantics.cancellation import checkpoint
from shardjoin.semantics.expr import Expr

# Where a source's rows lie if each shard reads its own part; None if each reads all of it.
Reading = Callable[[Scan | Unsupported], Placement | None]

NOT_FOLLOWED = "the proof cannot follow this part of the query"
CORRELATED = Verdict(False, "the subquery reads columns of the query around it")
ONE_SET = Verdict(True, "every shard can test its rows against the whole set")
ON_INITIATOR = "the IN is evaluated on the initiator, after the shards' rows are merged"


@dataclass(frozen=True)
class LinkProof:
    in_place: Verdict  # exact if each shard runs the right side for itself
    copied: Verdict  # exact if each shard gets the whole right side
    is_whole: bool = False  # the two come to the same, as no table is read in part
    copy_relies_on_key: bool = False  # `copied` holds only thanks to where the left rows lie


class Proof:
    def __init__(self, query: Query) -> None:
        self.query = query
        self.nodes = list(every_node(query.root))
        self._selects = {id(n.syntax): n for n in self.nodes if isinstance(n, Select)}

    def outcomes(self, select: exp.Select, reading: Reading) -> dict[int, LinkProof]:
        """For a SELECT that is sent to the shards, by the identity of each JOIN's and IN's node."""
        root = self._selects.get(id(select))
        return _Tracer(reading).outcomes(root) if root else {}

    def steps(
        self, reading: Reading, select: exp.Select | None = None
    ) -> Iterator[tuple[Node, Placement]]:
        """Each step on the way from FROM, and where its input lies if every shard runs them all."""
        root = self._selects.get(id(select)) if select else self.query.root
        return _Tracer(reading).steps(root) if root else iter(())

    def result(self, reading: Reading) -> Placement | None:
        """Where the query's rows come out if every shard runs all of it."""
        *_, last = None, *self.steps(reading)
        return last and _past(*last)

    def aggregate_of(self, select: exp.Select) -> Aggregate | None:
        """The step that computes the SELECT's own groups."""
        node = self._selects.get(id(select))
        _, steps = spine(node.input) if node else (None, [])
        own = takewhile(lambda step: not isinstance(step, Select), (s.node for s in steps[::-1]))
        return next((n for n in own if isinstance(n, Aggregate) and not n.is_distinct), None)

    def correlated_subqueries(self) -> list[Subquery]:
        found = (subquery for node in self.nodes for subquery in subqueries(node))
        return [subquery for subquery in found if is_correlated(subquery)]


class _Unproved(Exception):
    """Carries the reason out of a walk of the right side."""


@dataclass(frozen=True)
class _Tracer:
    reading: Reading

    def outcomes(self, root: Node) -> dict[int, LinkProof]:
        """Follow the rows of FROM upwards, past each JOIN and IN."""
        placement, steps = self._start(root)
        if placement is None:
            return {}
        found: dict[int, list[LinkProof]] = defaultdict(list)
        for node, later in steps:
            checkpoint()
            if isinstance(node, Filter):
                placement = after(node, placement)
            for test in subqueries(node):
                if isinstance(test, In | Exists):
                    found[id(test.syntax)].append(self._in_outcome(test, placement))
            if isinstance(node, Join):
                outcome, placement = self._join_outcome(node, placement, later)
                found[id(node.syntax)].append(outcome)
            else:
                placement = _on_the_way_up(node, placement)
        # An alias can put one IN in several places, and all of them must hold.
        return {key: min(each, key=lambda o: o.in_place.holds) for key, each in found.items()}

    def steps(self, root: Node) -> Iterator[tuple[Node, Placement]]:
        placement, steps = self._start(root)
        for node, later in steps:
            if placement is None:
                return
            yield node, placement
            if isinstance(node, Join):
                _, placement = self._join_outcome(node, placement, later)
            else:
                placement = _past(node, placement)

    def _start(self, root: Node) -> tuple[Placement | None, list[SpineStep]]:
        """From the source, or from the first join if it is the right side that the shards hold."""
        source, steps = spine(root)
        try:
            if placement := self._source(source):
                return placement, steps
            for n, (node, later) in enumerate(steps):
                if isinstance(node, Join) and (right := self._spread(node.right)):
                    return after_join(node, None, right, matched_on(node, later)), steps[n + 1 :]
        except _Unproved:
            pass
        return None, []

    def _in_outcome(self, test: In | Exists, placement: Placement) -> LinkProof:
        if is_correlated(test):
            return LinkProof(CORRELATED, CORRELATED)
        try:
            right = self._spread(test.query)
        except _Unproved as unproved:
            return LinkProof(Verdict(False, str(unproved)), ONE_SET)
        if right is None:
            return LinkProof(ONE_SET, ONE_SET, is_whole=True)
        if isinstance(test, Exists):
            return LinkProof(Verdict(False, "EXISTS needs the rows of all shards"), ONE_SET)
        return LinkProof(_in_verdict(test, placement, right), ONE_SET)

    def _join_outcome(
        self, join: Join, left: Placement, later: Sequence[Expr]
    ) -> tuple[LinkProof, Placement]:
        keys, copied = matched_on(join, later), may_copy_right(join.kind, join.strictness)
        if relies := not copied and _matches_on_one_shard(join, left, keys):
            copied = Verdict(True, f"{left}, so all the matches of a right row lie on one shard")
        try:
            right = self._spread(join.right)
        except _Unproved as unproved:
            right, verdict = None, Verdict(False, str(unproved))
        else:
            if right is None:
                return LinkProof(copied, copied, True, relies), after_join(join, left, None, keys)
            verdict = _meet(left, right, keys)
        outcome = LinkProof(verdict, copied, copy_relies_on_key=relies)
        return outcome, after_join(join, left, right if verdict else None, keys)

    def _spread(self, root: Node) -> Placement | None:
        """Where the result lies if every shard runs the query; None if each gets all of it."""
        source, steps = spine(root)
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
        if isinstance(node, Scan | Unsupported) and not node.inputs:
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
        right, keys = self._spread(join.right), matched_on(join, later)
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


def _innermost_select(steps: Sequence[SpineStep]) -> int:
    return next((n for n, (node, _) in enumerate(steps) if isinstance(node, Select)), len(steps))


def _matches_on_one_shard(join: Join, left: Placement, keys: Sequence[Equality]) -> bool:
    """ANY INNER and RIGHT SEMI give a right row once on each shard where it has a match."""
    kinds = ((JoinKind.INNER, Strictness.ANY), (JoinKind.RIGHT, Strictness.SEMI))
    return (join.kind, join.strictness) in kinds and covering_keys(left, keys) is not None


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
    return _past(node, placement)


def _past(node: Node, placement: Placement) -> Placement:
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
