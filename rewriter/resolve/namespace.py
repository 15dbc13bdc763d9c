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


# A qualifier and a name. With `()`, the fields that the bare name finds; with None, all so named.
_Key = tuple[Path | None, str]
_Index = Mapping[_Key, tuple[Field, ...]]


def _keys(field: Field) -> list[_Key]:
    qualifiers = [None, *(field.source.spellings if field.source else ())]
    return [(q, field.name) for q in qualifiers + [()] * (not (field.merged or field.shadowed))]


def _swapped(fields: tuple[Field, ...], old: Field, new: Field) -> tuple[Field, ...]:
    place = fields.index(old)
    return (*fields[:place], new, *fields[place + 1 :])


def _indexed(fields: Iterable[Field]) -> _Index:
    found: dict[_Key, list[Field]] = {}
    for field in fields:
        for key in _keys(field):
            found.setdefault(key, []).append(field)
    return {key: tuple(same) for key, same in found.items()}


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
        index = dict(self.index)
        index.update((key, index.get(key, ()) + more) for key, more in right.index.items())
        fields, sources = self.fields + right.fields, self.sources + right.sources
        return Namespace(join, fields, sources, index, self.prefers_left)

    def hiding(self, names: Iterable[str], *, displaced: bool) -> Namespace:
        """Before USING merges the fields with these names. In a chain of joins they come first."""
        index, fields = dict(self.index), self.fields
        for old in [field for name in names for field in index.pop(((), name), ())]:
            new = replace(old, merged=True, displaced=displaced)
            index.update((key, _swapped(index[key], old, new)) for key in _keys(new))
            fields = _swapped(fields, old, new)
        return replace(self, fields=fields, index=index)

    def led_by(self, first: Sequence[Field]) -> Namespace:
        more = {key: same + self.index.get(key, ()) for key, same in _indexed(first).items()}
        return replace(self, fields=(*first, *self.fields), index={**self.index, **more})

    def named(self, qualifier: Path, name: str) -> Sequence[Field]:
        return self.index.get((qualifier, name), ())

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
        others = self.index.get((qualifier or None, field.name), ())
        return any(other.source not in (field.source, None) for other in others)

    def with_columns(self, node: Node, new: Mapping[Column, Column]) -> Namespace:
        """The same names over `node`, in which some columns are replaced."""
        fields = (replace(f, column=new[f.column]) if f.column in new else f for f in self.fields)
        return replace(self, node=node).with_fields(fields)
