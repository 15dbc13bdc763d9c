"""GROUP BY with its grouping sets, and expressions over its result."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

from sqlglot import exp

from rewriter.resolve.aggregates import call_over, reject_aggregates
from rewriter.resolve.block import Block, Term
from rewriter.resolve.ordering import key_exprs
from rewriter.resolve.pipeline import Pipeline
from rewriter.sql import limits, place
from rewriter.tree import In, Opaque, Subquery
from semantics.errors import Code, Error, not_implemented
from semantics.expr import AggregateCall, Call, Column, Expr, Lambda, Literal, columns_in
from semantics.functions import is_constant, literal
from semantics.relation import (
    Aggregate,
    Expand,
    LimitBy,
    Node,
    Project,
    Sort,
    SortKey,
    Union,
    Values,
)
from semantics.types import UINT8, UINT64, array_of

Calls = tuple[tuple[Column, AggregateCall], ...]


@dataclass(frozen=True)
class Grouping:
    keys: tuple[Expr, ...] = ()
    sets: tuple[frozenset[Expr], ...] | None = None  # None: a plain GROUP BY
    always_totals: bool = False  # GROUPING SETS gives a row for `()` even with no input


def grouping_of(group: exp.Expr | None, selected: Sequence[Term], block: Block) -> Grouping:
    if group is None:
        return Grouping()
    get = group.args.get
    try:
        sets = [_keys(s.expressions, selected, block) for s in get("grouping_sets") or ()]
        if sets and (get("rollup") or get("cube")):
            raise not_implemented("GROUPING SETS with ROLLUP or CUBE")
        if sets:
            keys = tuple(dict.fromkeys(key for keys in sets for key in keys))
            return Grouping(keys, tuple(map(frozenset, sets)), always_totals=True)
        if get("all"):
            keys = tuple(
                dict.fromkeys(k for item in selected for k in _ungrouped(item.expr, block))
            )
        else:
            keys = _keys(group.expressions, selected, block)
        return Grouping(keys, _subtotals(keys, group))
    except Error as error:
        raise error.at(*place(group)) from None


def _keys(nodes: list[exp.Expr], selected: Sequence[Term], block: Block) -> tuple[Expr, ...]:
    keys = [key for node in nodes for key in key_exprs(node, selected, block)]
    for key in keys:
        reject_aggregates(key, "in GROUP BY", block)
    return tuple(dict.fromkeys(keys))


def _ungrouped(expr: Expr, block: Block) -> Iterator[Expr]:
    """For GROUP BY ALL: the largest parts that hold no aggregate."""
    calls = (*block.aggregates.values(), *block.groupings.values(), *block.windows.values())
    if columns_in(expr).isdisjoint(calls):
        if not is_constant(expr) and not isinstance(expr, Lambda):
            yield expr
    elif not isinstance(expr, Lambda):
        for child in expr.children:
            yield from _ungrouped(child, block)


def _subtotals(keys: tuple[Expr, ...], group: exp.Expr) -> tuple[frozenset[Expr], ...] | None:
    if group.args.get("cube"):
        if 2 ** len(keys) > limits.MAX_GROUPING_SETS:
            raise limits.too_big("grouping sets", limits.MAX_GROUPING_SETS)
        choices = product(*(((key,), ()) for key in keys))
        return tuple(frozenset(key for part in choice for key in part) for choice in choices)
    if group.args.get("rollup"):
        return tuple(frozenset(keys[:count]) for count in range(len(keys), -1, -1))
    return None


def group(pipeline: Pipeline, grouping: Grouping, *, totals: bool = False) -> None:
    """Aggregate. For WITH TOTALS, make one group of all rows, with defaults for its keys."""
    block = pipeline.block
    args = [arg for function in block.aggregates for arg in function.args]
    columns = pipeline.columns([*grouping.keys, *args])
    keys: dict[Expr, Column] = dict(zip(grouping.keys, columns, strict=False))
    calls = tuple(
        (column, call_over(function, pipeline.columns(function.args), column.type))
        for function, column in block.aggregates.items()
    )
    before = frozenset(pipeline.node.columns)
    values: dict[Expr, Expr]
    if totals:
        pipeline.node = _aggregate(pipeline.node, (), calls, block)
        nulls = grouping.sets is not None and block.settings.group_by_use_nulls
        types = {key: key.type.or_null() if nulls else key.type for key in keys}
        values = {key: Literal(type_.default, type_) for key, type_ in types.items()}
        set_number: Expr = Literal(0, UINT64)
    elif grouping.sets is None:
        pipeline.node = _aggregate(pipeline.node, tuple(dict.fromkeys(keys.values())), calls, block)
        values, set_number = dict(keys), Literal(0, UINT64)
    else:
        values, set_number = _grouping_sets(pipeline, grouping, keys, calls)
    values = {key: value for key, value in values.items() if not is_constant(key)}
    for arguments, column in block.groupings.items():
        values[column] = _grouping_mask(arguments, grouping, set_number, block)
    pipeline.regroup = _Regrouping(values, before, block).rewrite


def _aggregate(node: Node, keys: tuple[Column, ...], calls: Calls, block: Block) -> Node:
    if keys or calls:
        return Aggregate(node, keys, calls)
    count = block.state.column("count()", UINT64), AggregateCall("count", (), UINT64)
    return Aggregate(node, (), (count,))


def _grouping_sets(
    pipeline: Pipeline, grouping: Grouping, keys: Mapping[Expr, Column], calls: Calls
) -> tuple[dict[Expr, Expr], Column]:
    block, sets = pipeline.block, grouping.sets or ()
    sources = list(keys.values())
    if block.settings.group_by_use_nulls:
        sources = pipeline.columns(
            [block.cast(column, column.type.or_null()) for column in sources]
        )
    new = {
        key: block.state.column(source.id.partition("#")[0], source.type)
        for key, source in zip(keys, sources, strict=True)
    }
    set_number = block.state.column("grouping_set", UINT64)
    members = tuple(
        tuple(column for key, column in new.items() if key in chosen) for chosen in sets
    )
    expanded = Expand(
        pipeline.node, tuple(zip(new.values(), sources, strict=True)), members, set_number
    )
    groups = Aggregate(expanded, (*new.values(), set_number), calls)
    pipeline.node = groups
    if grouping.always_totals and frozenset() in sets:
        pipeline.node = _with_empty_totals(groups, [n for n, s in enumerate(sets) if not s], block)
    return dict(new), set_number


def _with_empty_totals(groups: Aggregate, set_numbers: list[int], block: Block) -> Node:
    """Add, for each set `()` that has no row, the aggregates of no rows. Column ids stay."""

    def copy(column: Column) -> Column:
        return block.state.column(column.id.partition("#")[0], column.type)

    inner = {column: copy(column) for column in groups.columns}
    assert isinstance(groups.input, Expand)
    expanded = replace(
        groups.input,
        keys=tuple((inner[new], source) for new, source in groups.input.keys),
        sets=tuple(tuple(inner[key] for key in keys) for keys in groups.input.sets),
        set_number=inner[groups.input.set_number],
    )
    calls = tuple((inner[column], call) for column, call in groups.calls)
    real = Aggregate(expanded, tuple(inner[key] for key in groups.keys), calls)
    is_filler = block.state.column("is_filler", UINT8)
    branches = [Project(real, (*((c, c) for c in real.columns), (copy(is_filler), literal(0))))]
    for number in set_numbers:
        args = {arg: copy(arg) for _, call in groups.calls for arg in call.inputs}
        empty = tuple((copy(column), _over(call, args)) for column, call in groups.calls)
        source = _aggregate(Values(tuple(args.values()), ()), (), empty, block)
        keys = [Literal(key.type.default, key.type) for key in groups.keys[:-1]]
        values = [*keys, Literal(number, UINT64), *(column for column, _ in empty), literal(1)]
        header = map(copy, (*groups.columns, is_filler))
        branches.append(Project(source, tuple(zip(header, values, strict=True))))
    both = Union(tuple(branches), (*groups.columns, is_filler))
    return LimitBy(Sort(both, (SortKey(is_filler),)), groups.keys, 1)


def _over(call: AggregateCall, new: Mapping[Column, Column]) -> AggregateCall:
    condition = call.condition and new[call.condition]
    return replace(call, args=tuple(new[arg] for arg in call.args), condition=condition)


def _grouping_mask(
    arguments: tuple[Expr, ...], grouping: Grouping, set_number: Expr, block: Block
) -> Expr:
    """A bit for each argument, which is set where the row is not grouped by it."""
    if not set(arguments) <= set(grouping.keys):
        raise Error(Code.BAD_ARGUMENTS, "Each argument of grouping must be a key of GROUP BY")
    masks = tuple(
        sum(1 << bit for bit, key in enumerate(reversed(arguments)) if key not in chosen)
        for chosen in grouping.sets or (frozenset(arguments),)
    )
    position = block.call("plus", set_number, literal(1))
    return block.call("arrayElement", Literal(masks, array_of(UINT64)), position)


@dataclass(frozen=True)
class _Regrouping:
    values: Mapping[Expr, Expr]
    gone: frozenset[Column]  # the columns before aggregation
    block: Block

    def rewrite(self, expr: Expr) -> Expr:
        if expr in self.values:
            return self.values[expr]
        if isinstance(expr, Opaque):  # it may be an aggregate that we do not know
            return expr
        if isinstance(expr, Subquery):
            for column in self.block.state.outer_reads.get(expr.query, frozenset()) & self.gone:
                if self.rewrite(column) != column:
                    raise not_implemented("A subquery that reads a key of ROLLUP, CUBE or TOTALS")
        if isinstance(expr, Column) and expr in self.gone:
            name = expr.id.partition("#")[0]
            message = f"Column {name} is not under aggregate function and not in GROUP BY keys"
            return self.block.excuse(Error(Code.NOT_AN_AGGREGATE, message), expr)
        children = tuple(map(self.rewrite, expr.children))
        if all(new.type == old.type for new, old in zip(children, expr.children, strict=True)):
            return expr.with_children(children) if children != expr.children else expr
        return self._retyped(expr, children)

    def _retyped(self, expr: Expr, children: tuple[Expr, ...]) -> Expr:
        """Under group_by_use_nulls a key has become Nullable."""
        if isinstance(expr, Lambda):
            return Lambda(expr.parameters, children[0], children[0].type)
        if isinstance(expr, In) and len(children) == 1 and not expr.null_is_value:
            return replace(expr, args=children, type=expr.type.or_null())
        if not isinstance(expr, Call):
            return expr.with_children(children)
        if expr.name == "CAST":
            return self.block.cast(children[0], expr.type.or_null())
        return self.block.call(expr.name, *children)
