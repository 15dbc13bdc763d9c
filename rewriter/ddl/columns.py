"""From what CREATE TABLE says of columns, or a query gives, to their definitions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlglot import exp

from shardjoin.plan.resolved import Query
from shardjoin.rewriter.catalog import ColumnDefinition
from shardjoin.rewriter.declarations import ColumnDeclaration
from shardjoin.rewriter.resolve import Scope, refusal, resolve, resolve_expression
from shardjoin.rewriter.resolve.namespace import ANY_COLUMN
from shardjoin.rewriter.resolve.standalone import default_values, in_dependency_order
from shardjoin.rewriter.sql import parse_columns, settings_of
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import Column
from shardjoin.semantics.settings.tables import check_codecs
from shardjoin.semantics.type_parser import parse_type
from shardjoin.semantics.types import UNKNOWN, DataType, Kind, opaque


def define_columns(
    declarations: Sequence[ColumnDeclaration], scope: Scope
) -> tuple[ColumnDefinition, ...]:
    columns = declared_columns(declarations, scope, ())
    if not scope.lenient and any(column.default for column in columns):
        list(default_values(columns, {}, scope))
    return columns


def declared_columns(
    declarations: Sequence[ColumnDeclaration], scope: Scope, existing: Sequence[ColumnDefinition]
) -> tuple[ColumnDefinition, ...]:
    """Their defaults may read the `existing` columns too, and are not checked yet."""
    flat = [column for declared in declarations for column in _flattened(declared)]
    columns = {column.name: column for column in existing}
    for declared in flat:
        try:
            if declared.name in columns and not scope.lenient:
                raise _repeated(declared.name)
            columns[declared.name] = _checked(declared, scope)
        except Error as error:
            raise error.at(*declared.place) from None
    untyped = {declared.name for declared in flat if declared.type is None}
    for column in in_dependency_order(tuple(columns.values())) if untyped else ():
        if column.name in untyped and column.default is not None:
            others = {name: Column(name, other.type) for name, other in columns.items()}
            type_ = resolve_expression(column.default, others, scope).type
            require_storable(column.name, type_, scope)
            columns[column.name] = replace(column, type=type_)
    return tuple(columns[name] for name in dict.fromkeys(declared.name for declared in flat))


def definition(declared: ColumnDeclaration, type_: DataType) -> ColumnDefinition:
    kind, default, comment = declared.default_kind, declared.default, declared.comment or ""
    return ColumnDefinition(
        declared.name, type_, kind, default, comment, declared.codec, declared.ttl
    )


def query_columns(ast: exp.Expr, scope: Scope) -> tuple[ColumnDefinition, ...]:
    """Under a lenient scope, no columns means that they are not known."""
    try:
        settings = scope.settings.updated(settings_of(ast), lenient=scope.lenient)
        query = resolve(ast, replace(scope, settings=settings))
    except Error:
        if scope.lenient:
            return ()
        raise
    if not scope.lenient and (error := refusal(query.root)):
        raise error
    return () if ANY_COLUMN in query.names else _result_columns(query, scope)


def _result_columns(query: Query, scope: Scope) -> tuple[ColumnDefinition, ...]:
    columns: dict[str, ColumnDefinition] = {}
    for name, column in zip(query.names, query.root.columns, strict=True):
        if name in columns and not scope.lenient:
            raise _repeated(name)
        columns[name] = ColumnDefinition(name, column.type)
    return tuple(columns.values())


def require_storable(name: str, type_: DataType, scope: Scope) -> None:
    if scope.lenient:
        return
    if type_.kind in (Kind.OPAQUE, Kind.DYNAMIC):
        raise not_implemented(f"Type {type_}, of column {name},")
    if type_.kind in (Kind.NOTHING, Kind.INTERVAL):
        message = f"Data type {type_} of column {name} cannot be used in tables"
        raise Error(Code.DATA_TYPE_CANNOT_BE_USED_IN_TABLES, message)
    for element in type_.elements:
        require_storable(name, element, scope)


def _repeated(name: str) -> Error:
    message = f"Cannot add column {name}: column with this name already exists"
    return Error(Code.ILLEGAL_COLUMN, message)


def _flattened(declared: ColumnDeclaration) -> Iterator[ColumnDeclaration]:
    """`n Nested(a T, b U)` is `n.a Array(T), n.b Array(U)`."""
    family, _, inner = (declared.type or "").partition("(")
    if family.strip() != "Nested":
        yield declared
        return
    for part in parse_columns(inner.removesuffix(")")):
        yield replace(declared, name=f"{declared.name}.{part.name}", type=f"Array({part.type})")


def _checked(declared: ColumnDeclaration, scope: Scope) -> ColumnDefinition:
    if declared.codec and not scope.lenient:
        check_codecs(declared.codec)
    if declared.type is None:
        if declared.default is None:
            raise Error(Code.SYNTAX_ERROR, f"Column {declared.name} needs a type or a default")
        return definition(declared, UNKNOWN)
    try:
        type_ = parse_type(declared.type)
    except Error:
        if not scope.lenient:
            raise
        type_ = opaque(declared.type)
    require_storable(declared.name, type_, scope)
    return definition(declared, type_)
