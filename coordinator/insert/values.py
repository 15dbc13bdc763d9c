"""The rows after VALUES, converted a column at a time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate, chain

import numpy as np
import pyarrow as pa
from sqlglot import exp

from shardjoin.coordinator.compiler import Compiler
from shardjoin.coordinator.planner import fold, plan
from shardjoin.coordinator.runner import Runner
from shardjoin.formats.bisection import first_failure
from shardjoin.formats.rows import Block
from shardjoin.rewriter.resolve import resolve_expression
from shardjoin.rewriter.sql.nodes import number
from shardjoin.rewriter.statements import Cell, Insert, Keyword
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Column, Literal
from shardjoin.semantics.quoting import to_bytes
from shardjoin.semantics.types import FLOAT64, INT64, STRING, UINT64, DataType, Kind, Value
from shardjoin.shard.batch import Batch, layout, to_array, to_values
from shardjoin.shard.functions import convert_for_insert, evaluate


@dataclass(frozen=True)
class ValuesRows:
    statement: Insert
    compiler: Compiler
    runner: Runner

    def read(self, columns: Sequence[Column], zone: str) -> Iterator[Block]:
        rows = self.statement.rows or ()
        for row, cells in enumerate(rows):
            if len(cells) != len(columns):
                message = f"Row {row + 1} has {len(cells)} values for {len(columns)} columns"
                raise Error(Code.SYNTAX_ERROR, message, *self.statement.row_place(row))
        converter, arrays, omitted = _Converter(self.compiler, self.runner, zone), {}, {}
        for column, cells in zip(columns, zip(*rows, strict=True), strict=True):
            try:
                arrays[column.id] = converter.array(cells, column.type)
            except Error as error:
                raise self._located(error, converter, cells, column) from None
            null = Keyword.DEFAULT if column.type.nullable else None
            left_out = [cell is Keyword.DEFAULT or cell is null for cell in cells]
            if any(left_out):
                omitted[column.id] = pa.array(left_out)
        yield Block(Batch(arrays, len(rows)), omitted)

    def _located(
        self, error: Error, converter: _Converter, cells: Sequence[Cell], column: Column
    ) -> Error:
        """The error of the first bad cell, with its row."""

        def convert(rows: slice) -> None:
            self.runner.process.check()
            converter.array(cells[rows], column.type)

        if (found := first_failure(convert, len(cells), Error)) is None:
            return error
        row, error = found
        message = f"Cannot insert row {row + 1}, column {column.id}: {error.message}"
        return error.reworded(message).at(*self.statement.row_place(row))


class _Converter:
    def __init__(self, compiler: Compiler, runner: Runner, zone: str) -> None:
        self._compiler = compiler
        self._runner = runner
        self._scope = compiler.scope
        self._zone = zone
        self._constants: dict[int, Literal] = {}  # cells of equal text share one tree

    def array(self, cells: Sequence[Cell], type_: DataType) -> pa.Array:
        """Cells of one kind are converted together."""
        brackets = {Kind.ARRAY: exp.Array, Kind.TUPLE: exp.Tuple}.get(type_.kind)
        nested: dict[int, list[Cell]] = {}
        by_type: defaultdict[DataType, dict[int, Value]] = defaultdict(dict)
        last = None
        for row, cell in enumerate(cells):
            if type(cell) is brackets:
                nested[row] = [_cell(element) for element in cell.expressions]
                continue
            value, source = self._typed(cell, type_)
            if source is not last:  # hashing a type costs more than all the rest
                last, group = source, by_type[source]
            group[row] = value
        arrays = [
            convert_for_insert(to_array(list(values.values()), source), source, type_, self._zone)
            for source, values in by_type.items()
        ]
        if nested or not arrays:
            arrays.append(self._nested(list(nested.values()), type_))
        if len(arrays) == 1:
            return arrays[0]
        rows = list(chain(*by_type.values(), nested))
        return pa.concat_arrays(arrays).take(np.argsort(rows))

    def _nested(self, rows: Sequence[Sequence[Cell]], type_: DataType) -> pa.Array:
        if not rows:
            return to_array([], type_)
        if type_.kind is Kind.ARRAY:
            elements = self.array([cell for row in rows for cell in row], type_.elements[0])
            offsets = pa.array(accumulate(map(len, rows), initial=0), pa.int64())
            return pa.LargeListArray.from_arrays(offsets, elements, layout(type_))
        if any(len(row) != len(type_.elements) for row in rows):
            raise Error(Code.TYPE_MISMATCH, f"A tuple of another size cannot be a {type_}")
        fields = map(self.array, zip(*rows, strict=True), type_.elements)
        return pa.StructArray.from_arrays(list(fields), type=layout(type_))

    def _typed(self, cell: Cell, target: DataType) -> tuple[Value, DataType]:
        if isinstance(cell, bytes):
            return cell, STRING
        if isinstance(cell, int | Decimal):
            return _number(cell, target)
        if isinstance(cell, exp.Expr):
            constant = self._constants.get(id(cell)) or self._evaluated(cell)
            return constant.value, constant.type
        return target.default, target

    def _evaluated(self, cell: exp.Expr) -> Literal:
        self._runner.process.check()
        if cell.find(exp.Select):
            root = self._compiler.resolve(exp.Select(expressions=[cell.copy()])).root
            planned = plan(root, self._compiler.environment)
            [batch], [column] = self._runner.collect(planned), planned.root.columns
            return Literal(to_values(batch[column])[0], column.type)
        expr = fold(resolve_expression(cell, {}, self._scope))
        if isinstance(expr, Literal):
            self._constants[id(cell)] = expr
            return expr
        return Literal(to_values(evaluate(expr, Batch({}, 1)))[0], expr.type)


def _number(value: int | Decimal, target: DataType) -> tuple[Value, DataType]:
    """It goes as text wherever a Float64 or an Int64 on the way would lose digits."""
    if target.kind not in (Kind.FLOAT, Kind.DECIMAL):
        if isinstance(value, Decimal) and target.kind is not Kind.DATETIME64:
            return float(value), FLOAT64
        if isinstance(value, int) and -(1 << 63) <= value < 1 << 64:
            return value, INT64 if value < 1 << 63 else UINT64
    return f"{Decimal(value):f}".encode(), STRING


def _cell(node: exp.Expr) -> Cell:
    """An element of an array or tuple, as it would be if it stood alone."""
    negative = isinstance(node, exp.Neg)
    literal = node.this if negative else node
    if not isinstance(literal, exp.Literal):
        return node
    if literal.is_string:
        return node if negative else to_bytes(literal.name)
    value = number(literal.name)
    if isinstance(value, int):
        return value if not negative else -value or node  # -0 may be a float
    is_plain = literal.name[0].isdigit() and literal.name[1:2].lower() not in ("x", "b")
    return Decimal("-" * negative + literal.name) if is_plain and 1e-99 < value < 1e99 else node
