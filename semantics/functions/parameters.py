"""What a function accepts in each place."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from shardjoin.semantics.types import FLOAT64, STRING, DataType, Kind


@dataclass(frozen=True)
class Parameter:
    name: str
    accepts: Callable[[DataType], bool]
    cast_to: DataType | None = None  # the one type that the kernel is written for
    constant: bool = False
    optional: bool = False
    repeats: bool = False

    def __str__(self) -> str:
        text = ("const " if self.constant else "") + self.name + "…" * self.repeats
        return f"[{text}]" if self.optional else text


def optional(parameter: Parameter) -> Parameter:
    return replace(parameter, optional=True)


def constant(parameter: Parameter, name: str = "") -> Parameter:
    return replace(parameter, constant=True, name=name or parameter.name)


def several(parameter: Parameter) -> Parameter:
    """One or more."""
    return replace(parameter, repeats=True)


def any_number_of(parameter: Parameter) -> Parameter:
    return replace(parameter, repeats=True, optional=True)


def of_kind(name: str, *kinds: Kind) -> Parameter:
    return Parameter(name, lambda type_: type_.kind in kinds)


def either(*parameters: Parameter) -> Parameter:
    name = " or ".join(parameter.name for parameter in parameters)
    return Parameter(name, lambda type_: any(p.accepts(type_) for p in parameters))


ANY = Parameter("value", lambda type_: True)
NUMBER = Parameter("number", lambda type_: type_.is_number)
INTEGER = Parameter("integer", lambda type_: type_.is_integer)
# An IPv4 counts as its UInt32.
WHOLE = Parameter("integer", lambda t: t.is_integer or t.is_wide_integer or t.kind is Kind.IPV4)
NATIVE = Parameter("number", lambda type_: type_.is_integer or type_.kind is Kind.FLOAT)
CONDITION = replace(NATIVE, name="condition")
REAL = replace(NUMBER, cast_to=FLOAT64)
TEXT = Parameter("string", lambda type_: type_.is_string)
# An Enum stands for its name.
LABEL = Parameter("string", lambda type_: type_.is_string or type_.kind is Kind.ENUM, STRING)
MOMENT = Parameter("date or time", lambda type_: type_.is_temporal)
CLOCK = of_kind("time", Kind.DATETIME, Kind.DATETIME64)
INTERVAL = of_kind("interval", Kind.INTERVAL)
ARRAY = of_kind("array", Kind.ARRAY)
MAP = of_kind("map", Kind.MAP)
DOCUMENT = of_kind("JSON", Kind.JSON)
TUPLE = of_kind("tuple", Kind.TUPLE)
LAMBDA = Parameter("lambda", lambda type_: True)
ZONE = optional(constant(TEXT, "zone"))
PATTERN = constant(TEXT, "pattern")
