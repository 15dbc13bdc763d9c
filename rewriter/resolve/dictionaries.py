"""The dictGet family. A call becomes a lookup in rows that the coordinator has loaded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from shardjoin.plan.dictionary import PRESENCE, DictionaryLookup
from shardjoin.rewriter.catalog import ColumnDefinition, DictionaryDefinition, Table
from shardjoin.rewriter.resolve.arguments import qualified
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.constants import constant_text, require_count
from shardjoin.rewriter.resolve.dictionary_source import attributes
from shardjoin.rewriter.resolve.scope import Scope
from shardjoin.rewriter.resolve.standalone import resolve_key
from shardjoin.semantics.errors import Code, Error, near, not_implemented
from shardjoin.semantics.expr import Expr, Literal
from shardjoin.semantics.functions import literal
from shardjoin.semantics.functions.calls import nullable
from shardjoin.semantics.quoting import from_bytes
from shardjoin.semantics.types import UINT8, DataType, Kind, array_of, tuple_of


def find_dictionary(name: str, scope: Scope) -> Table:
    table = scope.catalog.tables.get(qualified(name, scope))
    if table is None or table.dictionary is None:
        known = (table.name.table for table in scope.catalog.tables.values() if table.dictionary)
        raise Error(Code.BAD_ARGUMENTS, f"Dictionary {name} not found{near(name, known)}")
    return table


def dictionary_call(name: str, args: Sequence[Expr], build: Builder) -> Expr:
    require_count(name, args, 2, 5)
    table = find_dictionary(constant_text(args[0], "a dictionary's name", build), build.scope)
    if any(arg.type.is_opaque for arg in args) or any(c.type.is_opaque for c in table.columns):
        raise not_implemented(f"{name} on these types")
    dictionary = _Dictionary(table, build)
    has_range = dictionary.definition.range is not None
    if name == "dictHas":
        require_count(name, args, 2 + has_range, 2 + has_range)
        return dictionary.null_where_key_is(dictionary.has(args[1:]), args[1])
    if name in ("dictGetHierarchy", "dictIsIn"):
        require_count(name, args, *[2 + (name == "dictIsIn")] * 2)
        line = dictionary.ancestors(args[1])
        return build.call("has", line, args[2]) if name == "dictIsIn" else line
    has_default = name.endswith("OrDefault")
    require_count(name, args, *[3 + has_range + has_default] * 2)
    key, default = args[2 : 3 + has_range], args[-1] if has_default else None
    wanted = build.constant(args[1], "the name of an attribute").value
    if not isinstance(wanted, tuple):
        return _one(name, dictionary, constant_text(args[1], "an attribute", build), key, default)
    names = tuple(from_bytes(item) if isinstance(item, bytes) else str(item) for item in wanted)
    defaults = (default and build.call("tupleElement", default, literal(n + 1)) for n in count())
    values = [_one(name, dictionary, a, key, d) for a, d in zip(names, defaults, strict=False)]
    type_ = replace(tuple_of(*(value.type for value in values)), names=names)
    return build.cast(build.call("tuple", *values), type_)


def _one(
    function: str, dictionary: _Dictionary, name: str, key: Sequence[Expr], default: Expr | None
) -> Expr:
    build, attribute = dictionary.build, dictionary.attribute(name)
    type_, asked = attribute.type, function.removeprefix("dictGet").removesuffix("OrDefault")
    value = dictionary.get(attribute, key)
    if asked == "OrNull":
        type_ = nullable(type_)
        default = Literal(None, type_)
    elif asked and str(type_).partition("(")[0] != asked:
        message = f"Attribute {name} is {type_}, and {function} gives {asked}"
        raise Error(Code.TYPE_MISMATCH, message)
    if default is not None:
        otherwise = build.cast(default, type_)
        value = build.cast(build.call("if", dictionary.has(key), value, otherwise), type_)
    return dictionary.null_where_key_is(value, key[0])


class _Dictionary:
    def __init__(self, table: Table, build: Builder) -> None:
        assert table.dictionary
        self.table = table
        self.definition: DictionaryDefinition = table.dictionary
        self.build = build
        self._columns = {column.name: column for column in attributes(table)}

    def attribute(self, name: str) -> ColumnDefinition:
        known = self._columns.keys() - self.definition.key
        if name not in known:
            message = f"Dictionary {self.table.name} has no attribute {name}{near(name, known)}"
            raise Error(Code.BAD_ARGUMENTS, message)
        return self._columns[name]

    def get(self, attribute: ColumnDefinition, key: Sequence[Expr]) -> Expr:
        build, type_ = self.build, attribute.type
        default = Literal(type_.default, type_)
        if attribute.default is not None:
            given = build.cast(resolve_key(attribute.default, {}, build.scope), type_)
            default = build.constant(given, f"the default of {attribute.name}")
        return self._lookup(key, type_, attribute.name, default)

    def has(self, key: Sequence[Expr]) -> Expr:
        return self._lookup(key, UINT8, PRESENCE, Literal(0, UINT8))

    def ancestors(self, key: Expr) -> Expr:
        if (parent := self.definition.hierarchical) is None or self.definition.key[1:]:
            raise Error(Code.UNSUPPORTED_METHOD, f"Dictionary {self.table.name} has no hierarchy")
        type_ = array_of(self._columns[self.definition.key[0]].type)
        return replace(self._lookup([key], type_, parent, Literal((), type_)), climbs=True)

    def null_where_key_is(self, value: Expr, key: Expr) -> Expr:
        if not key.type.nullable or value.type.elements:
            return value
        type_ = value.type.or_null()
        return self.build.call("if", self.build.call("isNull", key), Literal(None, type_), value)

    def _lookup(
        self, key: Sequence[Expr], type_: DataType, attribute: str, default: Literal
    ) -> DictionaryLookup:
        parts = self._key_parts(key[0])
        if self.definition.range:
            bound = self._columns[self.definition.range[0]].type.plain
            parts.append(self.build.cast(self._filled(key[1]), bound))
        self.build.scope.note_volatile("a dictionary")
        load = self.build.scope.load_dictionary
        rows = load(self.table).for_attribute(attribute) if load else None
        return DictionaryLookup(tuple(parts), type_, str(self.table.name), attribute, default, rows)

    def _key_parts(self, key: Expr) -> list[Expr]:
        build, types = self.build, [self._columns[name].type for name in self.definition.key]
        parts = [key]
        if key.type.kind is Kind.TUPLE:
            positions = range(1, len(key.type.elements) + 1)
            parts = [build.call("tupleElement", key, literal(n)) for n in positions]
        if len(parts) != len(types):
            message = f"The key of {self.table.name} is a {tuple_of(*types)}, not {key.type}"
            raise Error(Code.ILLEGAL_TYPE_OF_ARGUMENT, message)
        return [self._as_key(part, type_.plain) for part, type_ in zip(parts, types, strict=True)]

    def _as_key(self, part: Expr, type_: DataType) -> Expr:
        """A NULL stays one, and is not found."""
        target = type_.or_null() if part.type.nullable else type_
        if part.type.plain == type_ or part.type.kind is Kind.NOTHING:
            return self.build.cast(part, target)
        return self.build.call("accurateCast", part, literal(str(target)))

    def _filled(self, point: Expr) -> Expr:
        return self.build.call("assumeNotNull", point) if point.type.nullable else point
