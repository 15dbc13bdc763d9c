"""A lookup in a dictionary. The rows travel with the plan, so each shard looks up its own keys."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from shardjoin.semantics.expr import Applied, Expr, Literal
from shardjoin.semantics.types import DataType

PRESENCE = ""  # in the place of an attribute: whether the key is there


class AttributeRows(Protocol):
    def prepare(self, lookup: DictionaryLookup) -> Callable[[Sequence[Any]], Any]:
        """A function from the arrays of the arguments to that of the result."""


class LoadedDictionary(Protocol):
    def for_attribute(self, name: str) -> AttributeRows:
        """As much of it as a lookup of this attribute needs. It is compared by identity."""


@dataclass(frozen=True)
class DictionaryLookup(Applied):
    """`args` are the key's parts in the dictionary's types, and then a point if it has ranges."""

    args: tuple[Expr, ...]
    type: DataType
    dictionary: str
    attribute: str
    default: Literal  # for a key that is not there
    rows: AttributeRows | None = field(repr=False)  # None where the query is only looked at
    climbs: bool = False  # gives the key and its ancestors, of which `attribute` is the first

    def __str__(self) -> str:
        function = "dictGetHierarchy" if self.climbs else "dictGet" if self.attribute else "dictHas"
        names = filter(None, (self.dictionary, self.attribute))
        return f"{function}({', '.join(map(str, (*names, *self.args)))})"
