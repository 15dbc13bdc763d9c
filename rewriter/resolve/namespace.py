"""The columns that a FROM clause offers: finding one by name, and naming one in the result."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from shardjoin.plan.relation import Node
from shardjoin.plan.resolved import Opaque
from shardjoin.plan.topology import Cluster
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Column, Expr
from shardjoin.semantics.types import UNKNOWN

Path = tuple[str, ...]

ANY_COLUMN = "*"  # stands for the columns of a source that we know nothing about


@dataclass(frozen=True, eq=False)
class Source:
    """One table, subquery or table function of a FROM clause."""

    alias: str = ""
    name: Path = ()  # database and table, or a CTE's name
    cluster: Cluster | None = None

    @property
    def qualifiers(self) -> Path:
        return (self.alias,) if self.alias else self.name

    def answers_to(self, qualifier: Path) -> bool:
        return qualifier == (self.alias,) or qualifier == self.name[-len(qualifier) :]


@dataclass(frozen=True)
class Field:
    name: str
    column: Column
    source: Source | None  # None for a key that USING merged, and for an ARRAY JOIN's alias
    in_star: bool = True
    merged: bool = False  # by USING, after which only a qualified name finds it
    displaced: bool = False  # by RIGHT JOIN … USING, whose bare key is the other side's
    shadowed: bool = False  # by an ARRAY JOIN's alias; `*` and a qualified name still find it
    refusal: Error | None = None  # why it cannot be read

    @property
    def expr(self) -> Expr:
        return Opaque((self.column,), UNKNOWN, self.refusal) if self.refusal else self.column


@dataclass(frozen=True)
class Namespace:
    node: Node
    fields: tuple[Field, ...]  # in the order of `*`
    sources: tuple[Source, ...]
    prefers_left: bool = True  # between just two tables, a name that both have is the left one's

    @cached_property
    def _by_name(self) -> Mapping[str, list[Field]]:
        found: dict[str, list[Field]] = {}
        for field in self.fields:
            found.setdefault(field.name, []).append(field)
        return found

    def named(self, qualifier: Path, name: str) -> list[Field]:
        fields = self._by_name.get(name, [])
        if not qualifier:
            return [field for field in fields if not (field.merged or field.shadowed)]
        return [field for field in fields if field.source and field.source.answers_to(qualifier)]

    def find(self, qualifier: Path, name: str) -> Field | None:
        found = self.named(qualifier, name)
        if qualifier:
            exact = [f for f in found if f.source and f.source.qualifiers[-1:] == qualifier[-1:]]
            found = exact or found
        elif not self.prefers_left and len({field.source for field in found}) > 1:
            tables = (".".join(f.source.qualifiers) if f.source else "USING" for f in found)
            message = f"Column {name} is ambiguous: it is in {' and '.join(dict.fromkeys(tables))}"
            raise Error(Code.AMBIGUOUS_IDENTIFIER, message)
        return found[0] if found else None

    def shortest_name(self, field: Field, qualifier: Path, aliases: Collection[str]) -> str:
        """The name with as little of `qualifier` as tells it from aliases and other tables."""
        for kept in range(len(qualifier)):
            shorter = qualifier[len(qualifier) - kept :]
            is_alias = not shorter and field.name in aliases
            if not is_alias and not self._is_shared(field, shorter):
                return ".".join((*shorter, field.name))
        return ".".join((*qualifier, field.name))

    def _is_shared(self, field: Field, qualifier: Path) -> bool:
        if self.prefers_left and field.source is self.sources[0]:
            return field.displaced and not qualifier
        others = self.named(qualifier, field.name) if qualifier else self._by_name[field.name]
        return any(other.source not in (field.source, None) for other in others)

    def with_columns(self, node: Node, new: Mapping[Column, Column]) -> Namespace:
        """The same names over `node`, in which some columns are replaced."""
        fields = (replace(f, column=new[f.column]) if f.column in new else f for f in self.fields)
        return replace(self, node=node, fields=tuple(fields))
