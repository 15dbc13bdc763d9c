"""How each function is computed. A kernel registers under its function's canonical name.

A kernel meets no empty batch, and no NULL if its function is strict. It may return an Arrow
array, Arrow booleans or a numpy vector: each is converted to the layout of the call's type.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias, TypeVar

import pyarrow as pa

from shardjoin.semantics.expr import Call, Expr, Literal
from shardjoin.semantics.types import Value
from shardjoin.shard.batch import Batch
from shardjoin.shard.functions.vectors import Vector, map_rows, numbers

Result: TypeAlias = "pa.Array | Vector"
Program: TypeAlias = Callable[[Batch], pa.Array]
Compute: TypeAlias = Callable[..., Result]
Form: TypeAlias = Callable[[Call, Callable[[Expr], Program]], Callable[[Batch], Result]]
_F = TypeVar("_F", bound=Callable[..., object])


@dataclass(frozen=True)
class Kernel:
    prepare: Callable[[Call], Compute]
    broadcasts: bool  # takes each constant as an array of one row


KERNELS: dict[str, Kernel] = {}
FORMS: dict[str, Form] = {}


def prepared(names: str, broadcasts: bool = False) -> Callable[[_F], _F]:
    """Registers `prepare(call)`, which runs once and gives the function of the arrays."""
    return _registrar(names, broadcasts, lambda prepare, call: prepare(call))


def kernel(names: str, broadcasts: bool = False) -> Callable[[_F], _F]:
    """Registers `compute(call, *arrays)`."""
    return _registrar(names, broadcasts, partial)


def numeric(names: str) -> Callable[[_F], _F]:
    """Registers `compute(call, *vectors)`, over numpy vectors that broadcast."""
    return _registrar(
        names, True, lambda compute, call: lambda *arrays: compute(call, *map(numbers, arrays))
    )


def rowwise(names: str) -> Callable[[_F], _F]:
    """Registers `compute(call, *values)`, for the few functions that have no vector form."""
    return _registrar(
        names,
        True,
        lambda compute, call: lambda *arrays: map_rows(partial(compute, call), arrays, call.type),
    )


def form(names: str) -> Callable[[Form], Form]:
    """Registers `build(call, compile)`, which decides what to evaluate and on which rows."""

    def register(build: Form) -> Form:
        FORMS.update(dict.fromkeys(names.split(), build))
        return build

    return register


def constant_of(call: Call, index: int, default: Value = None) -> Value:
    """The value of an argument if it is given and constant."""
    argument = call.args[index] if index < len(call.args) else None
    return argument.value if isinstance(argument, Literal) else default


def text_of(call: Call, index: int, default: bytes = b"") -> bytes:
    """The value of an argument that the signature wants to be a constant string."""
    value = constant_of(call, index)
    return value if isinstance(value, bytes) else default


def integer_of(call: Call, index: int, default: int = 0) -> int:
    value = constant_of(call, index)
    return value if isinstance(value, int) else default


def _registrar(names: str, broadcasts: bool, bind: Callable[..., Compute]) -> Callable[[_F], _F]:
    def register(function: _F) -> _F:
        for name in names.split():
            assert name not in KERNELS, f"{name} has two kernels"
            KERNELS[name] = Kernel(partial(bind, function), broadcasts)
        return function

    return register
