"""The columns that a FROM clause offers: finding one by name, and naming one in the result."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from shardjoin.plan.node import Node
from shardjoin.plan.resolved import Opaque
from shardjoin.plan.topology import ShardMap
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Column, Expr
from shardjoin.semantics.types import UNKNOWN

Path = tuple[str, ...]

ANY_COLUMN = "*"  # stands for the columns of a source that we know nothing about


@dataclass(frozen=True, eq=False)
class FromItem:
    """One table, subquery or table function of a FROM clause."""

    alias: str = ""
    name: Path = ()  # database and table, or a CTE's name
    cluster: ShardMap | None = None

    @property
    def qualifiers(self) -> Path:
        return (self.alias,) if self.alias else self.name

    @cached_property
    def spellings(self) -> frozenset[Path]:
        """Every qualifier that means it."""
        return frozenset({(self.alias,), *(self.name[n:] for n in range(len(self.name)))})


@dataclass(frozen=True, eq=False)
class Field:
    name: str
    column: Column
    source: FromItem | None  # None for a key that USING merged, and for an ARRAY JOIN's alias
    in_star: bool = True
    merged: bool = False  # by USING, after which only a qualified name finds it
    displaced: bool = False  # by RIGHT JOIN … USING, whose bare key is the other side's
    shadowed: bool = False  # by an ARRAY JOIN's alias; `*` and a qualified name still find it
    refusal: Error | None = None  # why it cannot be read

    @property
    def expr(self) -> Expr:
        return Opaque((self.column,), UNKNOWN, self.refusal) if self.refusal else self.column


# By qualifier, then by name. Under `()` are the fields that a bare name finds; under None, all.
_Named = Mapping[str, tuple[Field, ...]]
_Index = Mapping[Path | None, _Named]


def _qualifiers(field: Field) -> list[Path | None]:
    qualifiers = [None, *(field.source.spellings if field.source else ())]
    return qualifiers if field.merged or field.shadowed else [*qualifiers, ()]


def _swapped(fields: tuple[Field, ...], old: Field, new: Field) -> tuple[Field, ...]:
    place = fields.index(old)
    return (*fields[:place], new, *fields[place + 1 :])


def _named(fields: Iterable[Field]) -> _Named:
    found: dict[str, list[Field]] = {}
    for field in fields:
        found.setdefault(field.name, []).append(field)
    return {name: tuple(same) for name, same in found.items()}


def _indexed(fields: Sequence[Field]) -> _Index:
    if len({(field.source, field.merged or field.shadowed) for field in fields}) == 1:
        return dict.fromkeys(_qualifiers(fields[0]), _named(fields))  # as of a single table
    found: dict[Path | None, list[Field]] = {}
    for field in fields:
        for qualifier in _qualifiers(field):
            found.setdefault(qualifier, []).append(field)
    return {qualifier: _named(own) for qualifier, own in found.items()}


def _both(first: _Index, second: _Index) -> _Index:
    index = {**first, **second}
    for qualifier in second.keys() & first.keys():
        known = first[qualifier]
        more = {name: known.get(name, ()) + same for name, same in second[qualifier].items()}
        index[qualifier] = {**known, **more}
    return index


@dataclass(frozen=True)
class Namespace:
    """A join extends the index of its left side, so that a long chain is not indexed anew."""

    node: Node
    fields: tuple[Field, ...]  # in the order of `*`
    sources: tuple[FromItem, ...]
    index: _Index
    prefers_left: bool = True  # between just two tables, a name that both have is the left one's

    @classmethod
    def of(cls, node: Node, fields: Iterable[Field], source: FromItem) -> Namespace:
        own = tuple(fields)
        return cls(node, own, (source,), _indexed(own))

    def with_fields(self, fields: Iterable[Field]) -> Namespace:
        new = tuple(fields)
        return replace(self, fields=new, index=_indexed(new))

    def beside(self, right: Namespace, join: Node) -> Namespace:
        index = _both(self.index, right.index)
        fields, sources = self.fields + right.fields, self.sources + right.sources
        return Namespace(join, fields, sources, index, self.prefers_left)

    def hiding(self, names: Iterable[str], *, displaced: bool) -> Namespace:
        """Before USING merges the fields with these names. In a chain of joins they come first."""
        index, fields = dict(self.index), self.fields
        index[()] = bare = dict(index.get((), {}))
        for old in [field for name in names for field in bare.pop(name, ())]:
            new = replace(old, merged=True, displaced=displaced)
            for qualifier in _qualifiers(new):
                same = _swapped(index[qualifier][old.name], old, new)
                index[qualifier] = {**index[qualifier], old.name: same}
            fields = _swapped(fields, old, new)
        return replace(self, fields=fields, index=index)

    def led_by(self, first: Sequence[Field]) -> Namespace:
        index = _both(_indexed(first), self.index)
        return replace(self, fields=(*first, *self.fields), index=index)

    def named(self, qualifier: Path | None, name: str) -> Sequence[Field]:
        return self.index[qualifier].get(name, ()) if qualifier in self.index else ()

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

    def shortest_name(self, field: Field, qualifier: Path, aliases: Container[str]) -> str:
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
        others = self.named(qualifier or None, field.name)
        return any(other.source not in (field.source, None) for other in others)

    def with_columns(self, node: Node, new: Mapping[Column, Column]) -> Namespace:
        """The same names over `node`, in which some columns are replaced."""
        fields = (replace(f, column=new[f.column]) if f.column in new else f for f in self.fields)
        return replace(self, node=node).with_fields(fields)
