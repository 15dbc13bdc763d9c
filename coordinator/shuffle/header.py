"""The names and types that the server would give a result, which vary with its release."""

from __future__ import annotations

from dataclasses import dataclass, replace

import pyarrow as pa

from shardjoin.coordinator.shuffle.caller import Caller
from shardjoin.coordinator.shuffle.declined import declined
from shardjoin.formats.result import Output
from shardjoin.plan.resolved import Query
from shardjoin.semantics.errors import Code
from shardjoin.semantics.type_parser import parse_type
from shardjoin.semantics.types import BOOL, UINT8, DataType
from shardjoin.shard.batch import Batch, to_array
from shardjoin.upstream.errors import Refusal

_CANNOT_SET = (164, 452)  # READONLY, SETTING_CONSTRAINT_VIOLATION


@dataclass(frozen=True)
class ServerHeader:
    names: tuple[str, ...]
    types: tuple[DataType, ...]
    positions: tuple[int, ...]  # of each column among ours

    def applied(self, output: Output) -> Output:
        batches, totals = map(self._rows, output.batches), output.totals
        totals = totals and self._rows(totals)
        return replace(output, names=self.names, types=self.types, batches=batches, totals=totals)

    def _rows(self, batch: Batch) -> Batch:
        arrays = (batch.arrays[str(position)] for position in self.positions)
        typed = map(_filled, arrays, self.types)
        return Batch({str(n): array for n, array in enumerate(typed)}, batch.rows)


def described(sql: str, caller: Caller) -> list[list[str]] | None:
    """None if the server would only describe it under a mode that the client may not set."""
    describe = f"DESCRIBE ({sql})"
    try:
        return caller.rows(describe, distributed_product_mode="allow")
    except Refusal as refusal:
        if refusal.code not in _CANNOT_SET:
            raise
    try:
        return caller.rows(describe)
    except Refusal as refusal:
        if refusal.code != Code.DISTRIBUTED_IN_JOIN_SUBQUERY_DENIED:
            raise
    return None


def header_of(query: Query, rows: list[list[str]] | None, *, has_star: bool) -> ServerHeader:
    """A type that differs in more than its label shows that the server computes something else."""
    ours = tuple(column.type for column in query.root.columns)
    if rows is None:
        return ServerHeader(query.names, ours, tuple(range(len(ours))))
    names, types = tuple(row[0] for row in rows), tuple(parse_type(row[1]) for row in rows)
    positions = _positions(query.names, names, has_star)
    for name, theirs, position in zip(names, types, positions, strict=True):
        if not lies_alike(replace(ours[position], nullable=False), theirs):
            message = f"the server gives {name} the type {theirs}, and our engine {ours[position]}"
            raise declined(message)
    return ServerHeader(names, types, positions)


def lies_alike(given: DataType, wanted: DataType) -> bool:
    """Whether the values of one type are, as they lie, the same values of the other."""
    if given.nullable and not wanted.nullable:
        return False
    if given.elements:
        is_same = given.kind is wanted.kind and len(given.elements) == len(wanted.elements)
        return is_same and all(map(lies_alike, given.elements, wanted.elements))
    plain = {replace(type_.plain, timezone=None) for type_ in (given, wanted)}
    return len(plain) == 1 or plain == {BOOL, UINT8}


def _positions(ours: tuple[str, ...], theirs: tuple[str, ...], has_star: bool) -> tuple[int, ...]:
    """After USING, old releases order the columns of `*` otherwise, and repeat the left keys."""
    if has_star and ours != theirs and set(ours) == set(theirs):
        return tuple(map(ours.index, theirs))
    bare = [[name.rpartition(".")[2] for name in names] for names in (ours, theirs)]
    if len(ours) != len(theirs) or (has_star and bare[0] != bare[1]):
        raise declined("the server gives other columns for * than our engine")
    return tuple(range(len(ours)))


def _filled(array: pa.Array, type_: DataType) -> pa.Array:
    """Old releases leave a join's keys out of join_use_nulls, and give them their defaults."""
    if type_.nullable or not array.null_count:
        return array
    return array.fill_null(to_array([type_.default], type_)[0])
