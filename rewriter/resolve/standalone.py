"""Expressions outside any SELECT: keys, defaults, VALUES and KILL's condition."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter

from sqlglot import exp

from shardjoin.plan.relation import Values
from shardjoin.plan.resolved import Opaque, Subquery
from shardjoin.plan.topology import Topology
from shardjoin.rewriter.catalog import Catalog, ColumnDefinition
from shardjoin.rewriter.resolve.block import Block
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.constants import is_context_function
from shardjoin.rewriter.resolve.dispatch import term
from shardjoin.rewriter.resolve.namespace import Field, FromItem, Namespace
from shardjoin.rewriter.resolve.scope import Scope
from shardjoin.rewriter.sql import place, to_sql
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import Column, Expr, Literal, substitute, walk
from shardjoin.semantics.settings import Settings
from shardjoin.semantics.types import UNKNOWN

_KEY_SETTINGS = Settings()
_NO_SCOPE = Scope(Catalog(), Topology(), "default", _KEY_SETTINGS)
_DICTIONARY_CALLS = ("dictGet", "dictHas", "dictIsIn")


def resolve_expression(ast: exp.Expr, columns: Mapping[str, Expr], scope: Scope) -> Expr:
    """No planner follows, so unless the scope is lenient, what cannot run is refused here."""
    block = Block(Builder.of(scope))
    source = FromItem()
    computed = {
        Column(f"\0{n}", e.type): e for n, e in columns.items() if not isinstance(e, Column)
    }
    fields = tuple(
        Field(name, e if isinstance(e, Column) else Column(f"\0{name}", e.type), source)
        for name, e in columns.items()
    )
    block.names.see(Namespace.of(Values((), ()), fields, source))
    try:
        expr = term(ast, block).expr
        block.pending.reject_aggregates(expr, "outside a SELECT")
        if block.pending.unrolled or any(isinstance(node, Subquery) for node in walk(expr)):
            raise not_implemented(f"A subquery or arrayJoin in {to_sql(ast)[:100]}")
        for node in () if scope.lenient else walk(expr):
            if isinstance(node, Opaque):
                raise node.error
    except Error as error:
        if not scope.lenient:
            raise error.at(*place(ast)) from None
        return Opaque((), UNKNOWN, error)
    return substitute(expr, computed) if computed else expr


def resolve_key(ast: exp.Expr, columns: Mapping[str, Expr], scope: Scope) -> Expr:
    """A sharding or sorting key, which must not depend on who reads it, or when."""
    if _is_one_of(ast, columns):
        return columns[ast.name]
    nodes = list(ast.walk())
    for node in (node for node in nodes if isinstance(node, exp.Anonymous)):
        if is_context_function(node.name) or node.name.startswith(_DICTIONARY_CALLS):
            error = Error(Code.BAD_ARGUMENTS, f"A key cannot depend on {node.name}()", *place(node))
            if not scope.lenient:
                raise error
            return Opaque((), UNKNOWN, error)
    names = [n for n in nodes if isinstance(n, exp.Column | exp.Table | exp.Star | exp.Columns)]
    if all(_is_one_of(name, columns) for name in names):
        read = {Column(name.name, columns[name.name].type): columns[name.name] for name in names}
        if key := _resolved_alone(_KeyText(id(ast), tuple(read), ast)):
            return substitute(key, read)
    return resolve_expression(
        ast, columns, replace(scope, settings=_KEY_SETTINGS, parameters={}, fold=None)
    )


@dataclass(frozen=True)
class _KeyText:
    identity: int  # of `ast`, which is never changed
    columns: tuple[Column, ...]
    ast: exp.Expr = field(compare=False)


@lru_cache(maxsize=1024)
def _resolved_alone(key: _KeyText) -> Expr | None:
    """Each read and write of a table needs its keys. None if this one depends on a scope."""
    with suppress(Error):
        return resolve_expression(key.ast, {c.id: c for c in key.columns}, _NO_SCOPE)
    return None


def _is_one_of(node: exp.Expr, columns: Mapping[str, Expr]) -> bool:
    is_bare = isinstance(node, exp.Column) and not (node.table or node.is_star)
    return is_bare and node.name in columns


def default_values(
    definitions: tuple[ColumnDefinition, ...], given: Mapping[str, Expr], scope: Scope
) -> Iterator[tuple[ColumnDefinition, Expr]]:
    """Each column that is not given, over those that are, and after any that it depends on."""
    build, known = Builder.of(scope), dict(given)
    for column in in_dependency_order(definitions):
        if column.name in given:
            continue
        value: Expr = Literal(column.type.default, column.type)
        if column.default is not None:
            value = resolve_expression(column.default, known, scope)
            build.state.count_nodes(sum(1 for _ in walk(value)))
            value = _stored(value, column, build)
        known[column.name] = value
        yield column, value


def _stored(value: Expr, column: ColumnDefinition, build: Builder) -> Expr:
    if value.type.nullable and not column.type.nullable and not column.type.elements:
        default = Literal(column.type.default, column.type.plain)
        value = build.call("ifNull", build.cast(value, column.type.plain.or_null()), default)
    return build.cast(value, column.type)


def in_dependency_order(definitions: tuple[ColumnDefinition, ...]) -> list[ColumnDefinition]:
    by_name = {column.name: column for column in definitions}
    needs = {column.name: _mentions(column) & by_name.keys() for column in definitions}
    try:
        return [by_name[name] for name in TopologicalSorter(needs).static_order()]
    except CycleError as cycle:
        message = f"The defaults of columns depend on one another: {' -> '.join(cycle.args[1])}"
        raise Error(Code.CYCLIC_ALIASES, message) from None


def _mentions(column: ColumnDefinition) -> set[str]:
    if column.default is None:
        return set()
    bound = {name.name for f in column.default.find_all(exp.Lambda) for name in f.expressions}
    paths = [
        [part.name for part in n.parts]
        for n in column.default.walk()
        if isinstance(n, exp.Column | exp.Table)
    ]
    return {name for path in paths for name in (path[0], ".".join(path))} - bound
