"""`%s` and `%(name)s` become `{name:Type}`, so that a value is bound and never read as SQL."""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np

from shardjoin.rewriter.sql.strings import skip
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.functions import literal
from shardjoin.semantics.supertype import common_type
from shardjoin.semantics.type_parser import parse_type

Parameters: TypeAlias = Sequence[Any] | Mapping[str, Any]

_DATE_YEARS, _DATETIME_YEARS = range(1970, 2149), range(1971, 2106)


@dataclass(frozen=True)
class Template:
    """SQL cut at its placeholders. One inside quotes or a comment is only text."""

    texts: tuple[str, ...]  # one more than `keys`
    keys: tuple[str | int, ...]

    @classmethod
    def of(cls, sql: str) -> Template:
        texts, keys, start = [], list[str | int](), 0
        for at, end, name in _placeholders(sql):
            texts.append(sql[start:at])
            keys.append(len(keys) if name is None else name)
            start = end
        texts.append(sql[start:])
        return cls(tuple(text.replace("%%", "%") if keys else text for text in texts), tuple(keys))

    def values(self, parameters: Parameters) -> list[Any]:
        names = [key for key in self.keys if isinstance(key, str)]
        if isinstance(parameters, Mapping):
            if len(names) < len(self.keys):
                raise Error(Code.BAD_ARGUMENTS, "%s takes a sequence of parameters, not a mapping")
            if missing := [name for name in names if name not in parameters]:
                raise Error(Code.UNKNOWN_QUERY_PARAMETER, f"Parameter {missing[0]} is not given")
            return [parameters[name] for name in names]
        if isinstance(parameters, str | bytes) or not isinstance(parameters, Sequence | np.ndarray):
            raise Error(Code.BAD_ARGUMENTS, "Parameters must be a sequence or a mapping")
        if names:
            raise Error(Code.BAD_ARGUMENTS, f"%({names[0]})s takes a mapping of parameters")
        if len(parameters) != len(self.keys):
            message = f"The statement has {len(self.keys)} of %s, for {len(parameters)} parameters"
            raise Error(Code.BAD_ARGUMENTS, message)
        return list(parameters)


@dataclass
class Binding:
    """The values of one statement, which may be made of several uses of a template."""

    values: dict[str, object] = field(default_factory=dict)

    def add(self, template: Template, parameters: Parameters) -> str:
        if isinstance(parameters, Mapping):  # for the statement's own {name:Type}
            self.values |= parameters
        places = [*map(self._place, template.values(parameters)), ""]
        return "".join(text + place for text, place in zip(template.texts, places, strict=True))

    def _place(self, value: Any) -> str:
        name = f"_parameter{len(self.values) + 1}"
        self.values[name] = value = _plain(value)
        return f"{{{name}:{_type_name(value)}}}"


def _placeholders(sql: str) -> Iterator[tuple[int, int, str | None]]:
    at = 0
    while at < len(sql):
        end = at + 2 if sql.startswith(("%%", "%s"), at) else skip(sql, at)
        if sql.startswith("%s", at) and not sql[end : end + 1].isidentifier():
            yield at, end, None
        elif sql.startswith("%(", at) and sql.startswith(")s", close := sql.find(")", at)):
            end = close + 2
            yield at, end, sql[at + 2 : close]
        at = end


def _plain(value: Any) -> Any:
    """Without the types of NumPy and pandas."""
    if isinstance(value, np.datetime64):
        return value.astype("datetime64[us]").item()
    if isinstance(value, np.generic):
        return value.item()
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if isinstance(value, list | set | frozenset | range | np.ndarray):
        return [_plain(item) for item in value]
    return tuple(map(_plain, value)) if isinstance(value, tuple) else value


def _type_name(value: Any) -> str:
    """As near as can be to the type that the value would have as a literal."""
    match value:
        case None | bool() | float() | str() | bytes():
            return str(literal(value).type)
        case int() if -(1 << 63) <= value < 1 << 64:
            return str(literal(value).type)
        case int():
            return "Decimal(38, 0)"
        case Decimal() if value.is_finite():
            return f"Decimal(38, {max(0, -int(value.as_tuple().exponent))})"
        case datetime():
            fits = value.year in _DATETIME_YEARS and not value.microsecond
            return "DateTime" if fits else "DateTime64(6)"
        case date():
            return "Date" if value.year in _DATE_YEARS else "Date32"
        case uuid.UUID():
            return "UUID"
        case tuple() if value:
            return f"Tuple({', '.join(map(_type_name, value))})"
        case list() | tuple():
            types = [parse_type(name) for name in sorted(set(map(_type_name, value)))]
            return f"Array({common_type(types) if types else 'Nothing'})"
    raise Error(Code.BAD_QUERY_PARAMETER, f"A {type(value).__name__} cannot be a parameter")
