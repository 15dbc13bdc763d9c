"""SAMPLE: the rows whose sampling key lies in a part of its type's range, as in ClickHouse."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

from sqlglot import exp

from shardjoin.plan.logical import extend, filtered
from shardjoin.plan.relation import Aggregate
from shardjoin.plan.resolved import Scalar
from shardjoin.rewriter.catalog import Table
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.namespace import Field, Namespace
from shardjoin.rewriter.resolve.standalone import resolve_key
from shardjoin.rewriter.sql import to_sql
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import AggregateCall, Expr
from shardjoin.semantics.functions import literal
from shardjoin.semantics.types import FLOAT64, UINT64, Kind

SAMPLE_FACTOR = "_sample_factor"
_MOST_DIGITS = 80
_BASES = ("0x", "0b")


def sampled(
    read: Callable[[], Namespace], storing: Table, sample: exp.Expr, build: Builder
) -> Namespace:
    rows = read()
    key, offset = _key(storing, rows, build), _ratio(sample.args.get("offset"))
    size = _ratio(sample.args["size"]) or Fraction(1)
    if offset > 1 or (offset and size == 1):
        message = "The OFFSET of SAMPLE is a share from 0 to 1, and needs a sample smaller than all"
        raise Error(Code.ARGUMENT_OUT_OF_BOUND, message)
    values = 1 << key.type.bits
    low, high = math.floor(offset * values), math.floor((offset + size) * values)
    tests = [build.call("greaterOrEquals", key, literal(low))] if low else []
    factor: Expr = literal(float(1 / size))
    if size > 1:  # a number of rows
        factor = build.call("divide", _count(read(), sample, build), literal(float(size)))
        factor = build.call("greatest", factor, literal(1.0))
        width = build.call("floor", build.call("divide", literal(float(values)), factor))
        tests.append(build.call("less", key, build.call("plus", width, literal(low))))
    elif high < values:
        tests.append(build.call("less", key, literal(high)))
    column = build.column(SAMPLE_FACTOR, FLOAT64)
    rows = replace(rows, node=extend(filtered(rows.node, tests), [(column, factor)]))
    return rows.with_fields((*rows.fields, Field(SAMPLE_FACTOR, column, rows.sources[0], False)))


def _key(table: Table, rows: Namespace, build: Builder) -> Expr:
    if table.sample_by is None:
        message = f"Table {table.name} cannot be sampled: it has no SAMPLE BY"
        raise Error(Code.SAMPLING_NOT_SUPPORTED, message)
    key = resolve_key(table.sample_by, {f.name: f.expr for f in rows.fields}, build.scope)
    if key.type.kind is not Kind.UINT:
        message = f"The sampling key must be an unsigned integer, not {key.type}"
        raise Error(Code.ILLEGAL_TYPE_OF_COLUMN_FOR_FILTER, message)
    return key


def _ratio(node: exp.Expr | None) -> Fraction:
    """Exactly as written: 0.1 is a tenth."""
    if node is None:
        return Fraction(0)
    if isinstance(node, exp.Div) and (divisor := _ratio(node.expression)):
        return _ratio(node.this) / divisor
    if isinstance(node, exp.Literal) and node.is_number and node.name[:2].lower() not in _BASES:
        value = Decimal(node.name)
        if value.is_finite() and abs(value.adjusted()) < _MOST_DIGITS:
            return Fraction(value)
    raise Error(Code.SYNTAX_ERROR, f"SAMPLE takes a number or a fraction, not {to_sql(node)}")


def _count(rows: Namespace, syntax: exp.Expr, build: Builder) -> Expr:
    count = build.column("count()", UINT64), AggregateCall("count", (), UINT64)
    return Scalar(Aggregate(rows.node, (), (count,)), UINT64, syntax)
