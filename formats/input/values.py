"""VALUES, in a statement or as a format: its cells become columns of the table's types."""

from __future__ import annotations

import codecs
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from itertools import accumulate, chain
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from sqlglot import exp

from shardjoin.formats.bisection import first_failure
from shardjoin.formats.input.options import (
    CHUNK_BYTES,
    MAX_ROW_BYTES,
    Piece,
    ReadOptions,
    Typed,
    row_too_long,
)
from shardjoin.formats.registry import Format
from shardjoin.formats.rows import IncomingBlock
from shardjoin.rewriter.declarations import Place
from shardjoin.rewriter.sql import parse_expression, to_sql
from shardjoin.rewriter.sql.source import StatementSource
from shardjoin.rewriter.sql.values import ValuesRow, elements_of, read_rows
from shardjoin.rewriter.statements import Cell, Keyword
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import Column, Expr, Literal
from shardjoin.semantics.quoting import from_bytes, quote, to_bytes
from shardjoin.semantics.types import BOOL, FLOAT64, INT64, STRING, UINT64, DataType, Kind, Value
from shardjoin.shard.batch import Batch, layout, to_array, to_values
from shardjoin.shard.functions import convert_for_insert, evaluate


def read_values(
    stream: BinaryIO, _: Format, columns: Sequence[Column] | None, options: ReadOptions
) -> Iterator[Piece]:
    if columns is None:
        raise not_implemented("Working out the columns of a file in the Values format")
    data, before = stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8), 0
    while True:
        more = stream.read(max(CHUNK_BYTES, len(data)))
        text = from_bytes(data + more)
        if rows := _whole_rows(text, before, last=not more):
            converter = CellConverter(options.zone, options.resolve)
            block = converter.block([row.cells for row in rows], columns, before)
            values = {c.id: Typed(block.batch[c], c.type) for c in columns}
            yield Piece(values, len(rows), block.omitted)
        if not more:
            return
        data, before = to_bytes(text[rows[-1].end if rows else 0 :]), before + len(rows)
        if len(data) > MAX_ROW_BYTES:
            raise row_too_long()


def _whole_rows(text: str, before: int, last: bool) -> list[ValuesRow]:
    rows: list[ValuesRow] = []
    try:
        for row in read_rows(
            StatementSource(text, 0, len(text)), {}, continued=before > 0, whole=last
        ):
            rows.append(row)
    except Error as error:
        raise Error(Code(error.code), f"Row {before + len(rows) + 1}: {error.message}") from None
    return rows


class CellConverter:
    """`resolve` types an expression. Without it, only literals are read."""

    def __init__(self, zone: str, resolve: Callable[[exp.Expr], Expr] | None) -> None:
        self._zone = zone
        self._resolve = resolve
        self._constants: dict[int, Literal] = {}  # cells of equal text share one tree

    def block(
        self,
        rows: Sequence[Sequence[Cell]],
        columns: Sequence[Column],
        before: int = 0,
        place: Callable[[int], Place] = lambda _: (None, None),
    ) -> IncomingBlock:
        """An error counts `before` rows ahead of these, and is put at its row's `place`."""
        for row, cells in enumerate(rows):
            if len(cells) != len(columns):
                counts = f"{len(cells)} values for {len(columns)} columns"
                raise Error(Code.SYNTAX_ERROR, f"Row {before + row + 1} has {counts}", *place(row))
        arrays, omitted = {}, {}
        for column, cells in zip(columns, zip(*rows, strict=True), strict=True):
            try:
                arrays[column.id] = self._array(cells, column.type)
            except Error:
                if (found := self._first_bad(cells, column.type)) is None:
                    raise
                row, error = found
                where = f"Cannot insert row {before + row + 1}, column {column.id}"
                raise Error(Code(error.code), f"{where}: {error.message}", *place(row)) from None
            null = Keyword.DEFAULT if column.type.nullable else None
            left_out = [cell is Keyword.DEFAULT or cell is null for cell in cells]
            if any(left_out):
                omitted[column.id] = pa.array(left_out)
        return IncomingBlock(Batch(arrays, len(rows)), omitted)

    def _first_bad(self, cells: Sequence[Cell], type_: DataType) -> tuple[int, Error] | None:
        return first_failure(lambda rows: self._array(cells[rows], type_), len(cells), Error)

    def _array(self, cells: Sequence[Cell], type_: DataType) -> pa.Array:
        """Cells of one kind are converted together."""
        brackets = (
            (list, exp.Array) if type_.is_list else (tuple, exp.Tuple) * (type_.kind is Kind.TUPLE)
        )
        nested: dict[int, Sequence[Cell]] = {}
        by_type: defaultdict[DataType, dict[int, Value]] = defaultdict(dict)
        last = None
        for row, cell in enumerate(cells):
            if brackets and isinstance(cell, brackets):
                nested[row] = cell if isinstance(cell, list | tuple) else elements_of(cell)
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
        if type_.is_list:
            elements = self._array([cell for row in rows for cell in row], type_.elements[0])
            offsets = pa.array(accumulate(map(len, rows), initial=0), pa.int64())
            return pa.LargeListArray.from_arrays(offsets, elements, layout(type_))
        if any(len(row) != len(type_.elements) for row in rows):
            raise Error(Code.TYPE_MISMATCH, f"A tuple of another size cannot be a {type_}")
        if not type_.elements:
            return to_array([()] * len(rows), type_)
        fields = map(self._array, zip(*rows, strict=True), type_.elements)
        return pa.StructArray.from_arrays(list(fields), type=layout(type_))

    def _typed(self, cell: Cell, target: DataType) -> tuple[Value, DataType]:
        if isinstance(cell, bytes):
            return cell, STRING
        if isinstance(cell, bool):
            return int(cell), BOOL
        if isinstance(cell, int | Decimal):
            return _number(cell, target)
        if isinstance(cell, float):
            return cell, FLOAT64
        if cell is None or cell is Keyword.DEFAULT:
            return target.default, target
        if isinstance(cell, tuple) and len(cell) == 1:  # only parentheses
            return self._typed(cell[0], target)
        constant = self._constants.get(id(cell)) or self._evaluated(cell)
        return constant.value, constant.type

    def _evaluated(self, cell: Cell) -> Literal:
        if self._resolve is None:
            message = f"Expected a literal of the column's type, found {_as_sql(cell)[:40]}"
            raise Error(Code.SYNTAX_ERROR, message)
        is_tree = isinstance(cell, exp.Expr)
        expr = self._resolve(
            cell if isinstance(cell, exp.Expr) else parse_expression(_as_sql(cell))
        )
        if not isinstance(expr, Literal):
            return Literal(to_values(evaluate(expr, Batch({}, 1)))[0], expr.type)
        if is_tree:
            self._constants[id(cell)] = expr
        return expr


def _number(value: int | Decimal, target: DataType) -> tuple[Value, DataType]:
    """It goes as text wherever a Float64 or an Int64 on the way would lose digits."""
    if target.kind not in (Kind.FLOAT, Kind.DECIMAL):
        if isinstance(value, Decimal) and target.kind is not Kind.DATETIME64:
            return float(value), FLOAT64
        if isinstance(value, int) and -(1 << 63) <= value < 1 << 64:
            return value, INT64 if value < 1 << 63 else UINT64
    return f"{Decimal(value):f}".encode(), STRING


def _as_sql(cell: Cell) -> str:
    match cell:
        case exp.Expr():
            return to_sql(cell)
        case list():
            return f"[{', '.join(map(_as_sql, cell))}]"
        case tuple():
            return f"({', '.join(map(_as_sql, cell))})" if cell else "tuple()"
        case bytes():
            return quote(from_bytes(cell))
        case Decimal():
            return f"{cell:e}"
    return "NULL" if cell is None else str(cell)
