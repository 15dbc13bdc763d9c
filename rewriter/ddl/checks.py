"""Whether a table's definition is sound, and whether we can keep all that it promises."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence

from sqlglot import exp

from shardjoin.rewriter.catalog import Constraint, Element, Expiry, SkipIndex, Table
from shardjoin.rewriter.ddl.mentions import column_names, key_columns, mentioned
from shardjoin.rewriter.resolve import Scope, resolve_expression, resolve_key
from shardjoin.rewriter.resolve.standalone import default_values
from shardjoin.rewriter.sql import place, to_sql
from shardjoin.rewriter.sql.nodes import bare
from shardjoin.semantics.engines import MergeTreeEngine
from shardjoin.semantics.errors import Code, Error, near, not_implemented
from shardjoin.semantics.expr import Column, Expr, columns_in
from shardjoin.semantics.functions import is_deterministic
from shardjoin.semantics.settings.tables import check_codecs, check_table_settings
from shardjoin.semantics.types import DataType, Kind

_MOMENTS = (Kind.DATE, Kind.DATE32, Kind.DATETIME, Kind.DATETIME64)
_WHOLE_NUMBERS = (Kind.DATE, Kind.DATE32, Kind.DATETIME, Kind.ENUM)
_INDEX_TYPES = (
    *("minmax", "set", "bloom_filter", "ngrambf_v1", "tokenbf_v1", "sparse_grams", "text"),
    *("vector_similarity", "hypothesis", "inverted", "full_text", "gin", "annoy", "usearch"),
)


def check_table(table: Table, scope: Scope) -> None:
    check_table_settings(table.engine, table.settings)
    for codec in {column.codec for column in table.columns} - {""}:  # AS may bring another's
        check_codecs(codec)
    check_definition(table, scope)


def check_definition(table: Table, scope: Scope) -> None:
    """All but the engine's name and settings."""
    stored = _stored(table)
    if not stored:
        raise Error(Code.EMPTY_LIST_OF_COLUMNS_PASSED, "A table needs a column that is stored")
    if isinstance(table.engine, MergeTreeEngine):
        _check_keys(table, stored, scope)
        _check_merging(table, table.engine, stored)
        _check_ttl(table, stored, scope)
    elif clause := _merge_tree_clause(table):
        raise Error(Code.BAD_ARGUMENTS, f"Engine {table.engine} takes no {clause}")
    _check_sharding(table, stored, scope)
    check_elements(table, scope)


def require_condition(type_: DataType, what: str) -> None:
    if not (type_.is_integer or type_.kind in (Kind.FLOAT, Kind.NOTHING)):
        message = f"{what} has type {type_}, and must be a condition"
        raise Error(Code.ILLEGAL_TYPE_OF_COLUMN_FOR_FILTER, message)


def _merge_tree_clause(table: Table) -> str:
    clauses = {
        "ORDER BY": table.order_by,
        "PARTITION BY": table.partition_by,
        "SAMPLE BY": table.sample_by,
        "TTL": table.ttl,
    }
    return next((clause for clause, given in clauses.items() if given), "")


def _check_keys(table: Table, stored: Mapping[str, Column], scope: Scope) -> None:
    for clause, parts in (("ORDER BY", table.order_by), ("PARTITION BY", table.partition_by)):
        for part in parts:
            key = resolve_key(part, stored, scope)
            _require_of_row(clause, key, part)
            if not key.type.descriptor.is_ordered:
                message = f"{clause} cannot hold {to_sql(part)}: use a path that has a type"
                raise Error(Code.DATA_TYPE_CANNOT_BE_USED_IN_KEY, message, *place(part))
            if key.type.nullable and not table.settings.get("allow_nullable_key"):
                message = (
                    f"{clause} holds the Nullable {to_sql(part)}, and allow_nullable_key is not set"
                )
                raise Error(Code.ILLEGAL_COLUMN, message, *place(part))
    sorting = list(map(to_sql, table.order_by))
    primary = sorting if table.primary_key is None else list(map(to_sql, table.primary_key))
    if primary != sorting[: len(primary)]:
        raise Error(Code.BAD_ARGUMENTS, "The primary key must be a prefix of the sorting key")
    if sample := table.sample_by:
        _require_of_row("SAMPLE BY", resolve_key(sample, stored, scope), sample)
        is_exempt = table.settings.get("compatibility_allow_sampling_expression_not_in_primary_key")
        if to_sql(bare(sample)) not in primary and not is_exempt:
            raise Error(
                Code.BAD_ARGUMENTS, "SAMPLE BY must be part of the primary key", *place(sample)
            )


def _require_of_row(clause: str, value: Expr, written: exp.Expr) -> None:
    if not is_deterministic(value) or not columns_in(value):
        text = to_sql(written)
        message = f"{clause} must depend on the row and on nothing else, and {text} does not"
        raise Error(Code.BAD_ARGUMENTS, message, *place(written))


def _check_merging(table: Table, engine: MergeTreeEngine, stored: Mapping[str, Column]) -> None:
    for name in engine.columns:
        is_nested = name in engine.summed and any(c.startswith(f"{name}.") for c in stored)
        if name not in stored and not is_nested:
            message = f"{engine} names the column {name}, which the table does not store"
            raise Error(Code.NO_SUCH_COLUMN_IN_TABLE, message + near(name, stored))
    if keys := key_columns(table).intersection(engine.summed):
        raise Error(Code.BAD_ARGUMENTS, f"Column {min(keys)} is both summed and part of a key")
    for role, column, wanted in (
        ("sign", engine.sign, "Int8"),
        ("is_deleted", engine.is_deleted, "UInt8"),
    ):
        given = str(stored[column].type) if column else wanted
        if given != wanted and (given, wanted) != ("Bool", "UInt8"):
            message = f"The {role} column {column} has type {given} and must be {wanted}"
            raise Error(Code.BAD_TYPE_OF_FIELD, message)
    if engine.version:
        type_ = stored[engine.version].type
        if type_.nullable or not (
            type_.is_integer or type_.is_wide_integer or type_.kind in _MOMENTS
        ):
            message = f"The version {engine.version} has type {type_}, not an integer or a time"
            raise Error(Code.BAD_TYPE_OF_FIELD, message)


def _check_ttl(table: Table, stored: Mapping[str, Column], scope: Scope) -> None:
    expiring = [column for column in table.columns if column.ttl]
    if keys := key_columns(table).intersection(column.name for column in expiring):
        raise Error(Code.ILLEGAL_COLUMN, f"The key column {min(keys)} cannot have a TTL")
    for moment in filter(None, (*(r.moment for r in table.ttl), *(c.ttl for c in expiring))):
        value = resolve_key(moment, stored, scope)
        if value.type.kind not in _MOMENTS or value.type.nullable:
            message = f"A TTL must be a date or a time, and {to_sql(moment)} is {value.type}"
            raise Error(Code.BAD_TTL_EXPRESSION, message, *place(moment))
        _require_of_row("TTL", value, moment)
    for rule in table.ttl:
        if rule.expiry is Expiry.GROUP_BY:
            raise not_implemented("TTL … GROUP BY")
        if rule.destination.upper().startswith("RECOMPRESS"):
            check_codecs(rule.destination.partition("(")[2].removesuffix(")"))
        if rule.where:
            require_condition(resolve_key(rule.where, stored, scope).type, "The WHERE of a TTL")


def _check_sharding(table: Table, stored: Mapping[str, Column], scope: Scope) -> None:
    if (target := table.distributed) is None:
        return
    scope.topology.cluster(target.cluster)
    if target.local == table.name:
        raise Error(Code.INFINITE_LOOP, f"Distributed table {table.name} looks at itself")
    if target.sharding_key is None:
        return
    type_ = resolve_key(target.sharding_key, stored, scope).type
    if type_.nullable or not (type_.is_integer or type_.kind in _WHOLE_NUMBERS):
        message = f"The sharding key has type {type_} and must be an integer, such as a hash"
        raise Error(Code.TYPE_MISMATCH, message, *place(target.sharding_key))


def check_elements(table: Table, scope: Scope, sound: Sequence[Element] = ()) -> None:
    """Those that are `sound` were checked before."""
    seen, passed = set(), set(map(id, sound))
    for element in table.elements:
        if (type(element), element.name) in seen:
            message = f"The table already has an index, projection or constraint {element.name}"
            raise Error(Code.ILLEGAL_COLUMN, message)
        seen.add((type(element), element.name))
        if id(element) in passed:
            continue
        if isinstance(element, SkipIndex):
            _check_index(element, table)
        elif isinstance(element, Constraint) and element.is_checked:
            condition = resolve_expression(element.condition, _stored(table), scope)
            require_condition(condition.type, f"Constraint {element.name}")


def _check_index(index: SkipIndex, table: Table) -> None:
    """We build no index, so its functions need not be ones that we have."""
    names = column_names(table)
    if unknown := mentioned([index.expression], names) - names:
        message = f"Index {index.name} reads {min(unknown)}, which is not a column of the table"
        raise Error(Code.UNKNOWN_IDENTIFIER, message)
    if (family := index.type.partition("(")[0].strip().lower()) not in _INDEX_TYPES:
        raise Error(
            Code.INCORRECT_QUERY, f"Unknown index type {family}{near(family, _INDEX_TYPES)}"
        )


def check_defaults(table: Table, scope: Scope, sound: Container[str] = ()) -> None:
    """The columns that are `sound` were checked before, and read none of the others."""
    new = tuple(column for column in table.columns if column.name not in sound)
    if any(column.default for column in new):
        given = {c.name: Column(c.name, c.type) for c in table.columns if c.name in sound}
        list(default_values(new, given, scope))


def _stored(table: Table) -> dict[str, Column]:
    return {c.name: Column(c.name, c.type) for c in table.columns if c.is_stored}
