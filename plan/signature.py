"""Tells whether two subplans compute the same rows, whatever their columns are called.

Each node gets a number from its kind, its inputs' numbers and its fields, in which a column stands
as its position. Equal numbers mean equal rows, column for column. A field of a kind that is not
known here, such as a catalog entry, is compared with `==`.
"""

from __future__ import annotations

from dataclasses import fields, is_dataclass
from enum import Enum

from shardjoin.plan.node import Node
from shardjoin.plan.topology import ShardMap
from shardjoin.semantics.cancellation import checkpoint
from shardjoin.semantics.expr import AggregateCall, Column, Expr, Literal
from shardjoin.semantics.types import DataType

_LABELS = ("alias", "syntax")  # they change no row
_PLAIN = str | bytes | int | Enum | DataType | Literal | ShardMap | None


class Signatures:
    """For subplans that read no column of an outer query."""

    def __init__(self) -> None:
        self._known: dict[Node, int] = {}
        self._numbers: dict[object, int] = {}
        self._others: list[object] = []

    def of(self, node: Node) -> int:
        if node not in self._known:
            checkpoint()
            below = tuple([self.of(source) for source in node.inputs])
            shape = below, self._fields(node, self._places(node))
            self._known[node] = self._numbers.setdefault(shape, len(self._numbers))
        return self._known[node]

    def _places(self, node: Node) -> dict[Column, int]:
        read = (column for source in node.inputs for column in source.columns)
        return {column: place for place, column in enumerate(read)}

    def _column(self, column: Column, places: dict[Column, int]) -> object:
        """One that the node makes itself gets a place below zero."""
        return places.setdefault(column, -1 - len(places)), column.type

    def _fields(self, value: object, places: dict[Column, int]) -> object:
        assert is_dataclass(value)
        names = [field.name for field in fields(value) if field.name not in _LABELS]
        is_written = getattr(value, "syntax", None) is not None  # a JOIN, and no INTERSECT
        return (
            type(value),
            is_written,
            *[self._value(getattr(value, name), places) for name in names],
        )

    def _value(self, value: object, places: dict[Column, int]) -> object:
        if isinstance(value, Column):
            return self._column(value, places)
        if isinstance(value, tuple):
            return tuple([self._value(item, places) for item in value])
        if isinstance(value, _PLAIN):
            return value
        if isinstance(value, float):
            return value.hex()
        if isinstance(value, Node):
            return self.of(value)
        is_ours = type(value).__module__.startswith(__package__ or "")
        if isinstance(value, Expr | AggregateCall) or (is_ours and is_dataclass(value)):
            return self._fields(value, places)
        if value not in self._others:  # a catalog entry or settings, which may have no hash
            self._others.append(value)
        return type(value), self._others.index(value)
