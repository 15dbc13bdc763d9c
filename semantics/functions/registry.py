"""Every scalar function, by name."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from shardjoin.semantics.errors import Code, Error, near, not_implemented
from shardjoin.semantics.expr import Call, Expr
from shardjoin.semantics.functions.parameters import Parameter
from shardjoin.semantics.types import DataType


@dataclass(frozen=True)
class Function:
    """A function's signature gives its result's type, or the expression that it stands for."""

    name: str
    family: str
    parameters: tuple[Parameter, ...]
    signature: Callable[..., DataType | Expr]  # given the call's `Arguments`
    is_formula: bool = False  # the signature gives an expression that is evaluated in its place
    aliases: tuple[str, ...] = ()
    any_case: bool = False
    strict: bool = True  # NULL in any argument gives NULL, and the kernel never meets one
    keeps_low_cardinality: bool = True
    deterministic: bool = True
    can_fail: bool | Callable[[Call], bool] = False  # may raise for some row


_BY_NAME: dict[str, Function] = {}
_BY_LOWER_NAME: dict[str, Function] = {}


def register(function: Function) -> None:
    for name in (function.name, *function.aliases):
        assert name not in _BY_NAME, f"{name} is defined twice"
        _BY_NAME[name] = function
        if function.any_case:
            _BY_LOWER_NAME[name.lower()] = function


def lookup(name: str) -> Function | None:
    return _BY_NAME.get(name) or _BY_LOWER_NAME.get(name.lower())


def all_functions() -> list[Function]:
    """What SQL can call. A name that starts with an underscore is the engine's own."""
    found = [f for name, f in _BY_NAME.items() if name == f.name and not name.startswith("_")]
    return sorted(found, key=lambda function: function.name.lower())


def unknown_function(name: str) -> Error:
    """The refusal of a name that `lookup` does not know."""
    real = _clickhouse_names()
    if name in real or name.upper() in real:
        return not_implemented(f"Function {name}")
    known = [*real, *(known for known in _BY_NAME if not known.startswith("_"))]
    return Error(Code.UNKNOWN_FUNCTION, f"Function {name} does not exist{near(name, known)}")


@cache
def _clickhouse_names() -> frozenset[str]:
    return frozenset(Path(__file__).with_name("clickhouse_names.txt").read_text().split())
