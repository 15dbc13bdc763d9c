"""GROUP BY with its grouping sets, and expressions over its result."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

from sqlglot import exp

from shardjoin.plan.logical import keep
from shardjoin.plan.node import Node
from shardjoin.plan.relation import (
    Aggregate,
    Expand,
    JoinKind,
    LimitBy,
    Project,
    Shared,
    Sort,
    SortKey,
    Strictness,
    Union,
    Values,
)
from shardjoin.plan.resolved import Join
from shardjoin.rewriter.resolve.block import Block
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.join_keys import equal_keys
from shardjoin.rewriter.resolve.names import Names
from shardjoin.rewriter.resolve.ordering import key_exprs
from shardjoin.rewriter.resolve.pipeline import Calls, Pipeline
from shardjoin.rewriter.resolve.regrouping import Regrouping
from shardjoin.rewriter.resolve.term import Term
from shardjoin.rewriter.resolve.totals import Totals
from shardjoin.rewriter.sql import limits, place
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import (
    AggregateCall,
    Column,
    Expr,
    Lambda,
    Literal,
    columns_in,
    conjunction,
)
from shardjoin.semantics.functions import is_constant, literal
from shardjoin.semantics.types import UINT8, UINT64, array_of


@dataclass(frozen=True)
class Grouping:
    keys: tuple[Expr, ...] = ()
    sets: tuple[frozenset[Expr], ...] | None = None  # None: a plain GROUP BY
    always_totals: bool = False  # GROUPING SETS gives a row for `()` even with no input
    with_totals: bool = False


def grouping_of(group: exp.Expr | None, selected: Sequence[Term], block: Block) -> Grouping:
    if group is None:
        return Grouping()
    get, with_totals = group.args.get, bool(group.args.get("totals"))
    try:
        sets = [_keys(s.expressions, selected, block) for s in get("grouping_sets") or ()]
        _check_count(len(sets))
        if sets and (get("rollup") or get("cube")):
            raise not_implemented("GROUPING SETS with ROLLUP or CUBE")
        if sets:
            keys = tuple(dict.fromkeys(key for keys in sets for key in keys))
            return Grouping(
                keys, tuple(map(frozenset, sets)), always_totals=True, with_totals=with_totals
            )
        if get("all"):
            keys = tuple(
                dict.fromkeys(k for item in selected for k in _ungrouped(item.expr, block))
            )
        else:
            keys = _keys(group.expressions, selected, block)
        return Grouping(keys, _subtotals(keys, group), with_totals=with_totals)
    except Error as error:
        raise error.at(*place(group)) from None


def _keys(nodes: list[exp.Expr], selected: Sequence[Term], block: Block) -> tuple[Expr, ...]:
    keys = [key for node in nodes for key in key_exprs(node, selected, block)]
    for key in keys:
        block.pending.reject_aggregates(key, "in GROUP BY")
    return tuple(dict.fromkeys(keys))


def _ungrouped(expr: Expr, block: Block) -> Iterator[Expr]:
    """For GROUP BY ALL: the largest parts that hold no aggregate."""
    if block.pending.call_kinds.keys().isdisjoint(columns_in(expr)):
        if not is_constant(expr) and not isinstance(expr, Lambda):
            yield expr
    elif not isinstance(expr, Lambda):
        for child in expr.children:
            yield from _ungrouped(child, block)


def _subtotals(keys: tuple[Expr, ...], group: exp.Expr) -> tuple[frozenset[Expr], ...] | None:
    is_cube, is_rollup = group.args.get("cube"), group.args.get("rollup")
    _check_count(2 ** len(keys) if is_cube else len(keys) * bool(is_rollup))
    if is_cube:
        choices = product(*(((key,), ()) for key in keys))
        return tuple(frozenset(key for part in choice for key in part) for choice in choices)
    if is_rollup:
        return tuple(frozenset(keys[:count]) for count in range(len(keys), -1, -1))
    return None


def _check_count(sets: int) -> None:
    if sets > limits.MAX_GROUPING_SETS:
        raise limits.too_big("grouping sets", limits.MAX_GROUPING_SETS)


def group(pipeline: Pipeline, names: Names, grouping: Grouping, having: Expr | None) -> None:
    """Aggregate, and keep the groups that pass HAVING."""
    build = pipeline.build
    keys = dict(zip(grouping.keys, pipeline.columns(grouping.keys), strict=True))
    calls = pipeline.calls(list(pipeline.pending.aggregates.items()))
    before, key_columns = frozenset(pipeline.node.columns), tuple(dict.fromkeys(keys.values()))
    has_totals = grouping.with_totals and build.state.shares and not names.outer_reads
    if has_totals:
        read = (*key_columns, *(arg for _, call in calls for arg in call.inputs))
        pipeline.node = Shared(keep(pipeline.node, dict.fromkeys(read)))
    rows = pipeline.node
    values: dict[Expr, Expr] = dict(keys)
    set_number: Expr = Literal(0, UINT64)
    if grouping.sets is None:
        pipeline.node = _aggregate(rows, key_columns, calls, build)
    else:
        values, set_number = _grouping_sets(pipeline, grouping, keys, calls)
    values = {key: value for key, value in values.items() if not is_constant(key)}
    for arguments, column in pipeline.pending.groupings.items():
        values[column] = _grouping_mask(arguments, grouping, set_number, build)
    pipeline.regroup = Regrouping(values, before, build, names.reads).rewrite
    groups, narrowing = pipeline.node, frozenset(key_columns)
    if having is not None:
        pipeline.filter(having)
        narrowing = frozenset()
        if has_totals and build.settings.totals_mode != "before_having":
            rows = _in_groups(rows, pipeline.node, grouping, key_columns, build)
    build.state.totals[groups] = None
    if has_totals:
        widest = {set_number: Literal(len(grouping.sets) - 1, UINT64)} if grouping.sets else {}
        whole = _aggregate(rows, (), calls, build)
        build.state.totals[groups] = Totals(whole, narrowing, widest)


def _in_groups(
    rows: Node, groups: Node, grouping: Grouping, keys: Sequence[Column], build: Builder
) -> Node:
    if grouping.sets is not None:
        raise not_implemented("WITH TOTALS and HAVING beside ROLLUP, CUBE or GROUPING SETS")
    items = tuple((build.copy(key), key) for key in keys)
    same = conjunction(equal_keys(key, copy, build, null_safe=True) for copy, key in items)
    return Join(rows, Project(groups, items), JoinKind.LEFT, Strictness.SEMI, same, is_global=True)


def _aggregate(node: Node, keys: tuple[Column, ...], calls: Calls, build: Builder) -> Aggregate:
    if keys or calls:
        return Aggregate(node, keys, calls, says_group_by=True)
    count = build.column("count()", UINT64), AggregateCall("count", (), UINT64)
    return Aggregate(node, (), (count,))


def _grouping_sets(
    pipeline: Pipeline, grouping: Grouping, keys: Mapping[Expr, Column], calls: Calls
) -> tuple[dict[Expr, Expr], Column]:
    build, sets = pipeline.build, grouping.sets or ()
    sources = list(keys.values())
    if build.settings.group_by_use_nulls:
        sources = pipeline.columns(
            [build.cast(column, column.type.or_null()) for column in sources]
        )
    new = {key: build.copy(source) for key, source in zip(keys, sources, strict=True)}
    number = build.column("grouping_set", UINT64)
    members = tuple(tuple(new[key] for key in new if key in chosen) for chosen in sets)
    pairs = tuple(zip(new.values(), sources, strict=True))
    group_keys = (*new.values(), number)
    if grouping.always_totals and frozenset() in sets:
        pipeline.node = _with_empty_totals(
            Expand(pipeline.node, pairs, members, number), calls, build
        )
    else:
        pipeline.node = Aggregate(Expand(pipeline.node, pairs, members, number), group_keys, calls)
    return dict(new), number


def _with_empty_totals(rows: Expand, calls: Calls, build: Builder) -> Node:
    """The groups, and for each set `()` that has none the aggregates of no rows."""
    copy = build.copy
    keys = (*(key for key, _ in rows.keys), rows.set_number)
    header = (*keys, *(column for column, _ in calls), build.column("is_filler", UINT8))
    own = {column: copy(column) for column in header}  # the union is what makes `header`
    rows = Expand(
        rows.input,
        tuple((own[key], source) for key, source in rows.keys),
        tuple(tuple(own[key] for key in members) for members in rows.sets),
        own[rows.set_number],
    )
    groups = Aggregate(rows, tuple(own[key] for key in keys), tuple((own[c], f) for c, f in calls))
    branches = [Project(groups, (*((c, c) for c in groups.columns), (own[header[-1]], literal(0))))]
    for number in (n for n, members in enumerate(rows.sets) if not members):
        args = {arg: copy(arg) for _, call in calls for arg in call.inputs}
        empty = tuple((copy(column), _over(call, args)) for column, call in calls)
        defaults = (Literal(key.type.default, key.type) for key in keys[:-1])
        values = (*defaults, Literal(number, UINT64), *(column for column, _ in empty), literal(1))
        source = _aggregate(Values(tuple(args.values()), ()), (), empty, build)
        branches.append(Project(source, tuple(zip(map(copy, header), values, strict=True))))
    return LimitBy(Sort(Union(tuple(branches), header), (SortKey(header[-1]),)), keys, 1)


def _over(call: AggregateCall, new: Mapping[Column, Column]) -> AggregateCall:
    condition = call.condition and new[call.condition]
    return replace(call, args=tuple(new[arg] for arg in call.args), condition=condition)


def _grouping_mask(
    arguments: tuple[Expr, ...], grouping: Grouping, set_number: Expr, build: Builder
) -> Expr:
    """A bit for each argument, which is set where the row is not grouped by it."""
    if not set(arguments) <= set(grouping.keys):
        raise Error(Code.BAD_ARGUMENTS, "Each argument of grouping must be a key of GROUP BY")
    masks = tuple(
        sum(1 << bit for bit, key in enumerate(reversed(arguments)) if key not in chosen)
        for chosen in grouping.sets or (frozenset(arguments),)
    )
    position = build.call("plus", set_number, literal(1))
    return build.call("arrayElement", Literal(masks, array_of(UINT64)), position)
