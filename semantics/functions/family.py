"""How a module of `families` defines its functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypedDict, TypeVar, Unpack

from shardjoin.semantics.expr import Call, Expr
from shardjoin.semantics.functions.calls import Arguments
from shardjoin.semantics.functions.parameters import Parameter
from shardjoin.semantics.functions.registry import Function, register
from shardjoin.semantics.types import DataType

Signature: TypeAlias = Callable[[Arguments], DataType | Expr]
_S = TypeVar("_S", bound=Signature)


class FunctionTraits(TypedDict, total=False):
    aliases: tuple[str, ...]
    any_case: bool
    strict: bool
    keeps_low_cardinality: bool
    deterministic: bool
    can_fail: bool | Callable[[Call], bool]


@dataclass(frozen=True)
class Family:
    """Registers functions under a heading. `names` may hold several, with spaces between."""

    title: str

    def define(
        self,
        names: str,
        parameters: Sequence[Parameter],
        result: DataType | Signature,
        **traits: Unpack[FunctionTraits],
    ) -> None:
        signature = (lambda args: result) if isinstance(result, DataType) else result
        for name in names.split():
            register(Function(name, self.title, tuple(parameters), signature, **traits))

    def signature(
        self, names: str, parameters: Sequence[Parameter], **traits: Unpack[FunctionTraits]
    ) -> Callable[[_S], _S]:
        """`define`, as a decorator."""

        def decorate(signature: _S) -> _S:
            self.define(names, parameters, signature, **traits)
            return signature

        return decorate

    def formula(
        self,
        names: str,
        parameters: Sequence[Parameter],
        body: Callable[[Arguments], Expr],
        **traits: Unpack[FunctionTraits],
    ) -> None:
        """Define a function by others. It has no kernel, and evaluates each argument once."""
        for name in names.split():
            register(Function(name, self.title, tuple(parameters), body, True, **traits))
