"""Expressions whose constants are still to come. templates.py says how they are used."""

from __future__ import annotations

from dataclasses import dataclass, field

from shardjoin.semantics.expr import Applied, Expr
from shardjoin.semantics.types import DataType


@dataclass(frozen=True)
class Unbound(Expr):
    type: DataType
    # What it came to with the constants of one query. It serves only to type the calls above.
    sample: Expr = field(compare=False)


@dataclass(frozen=True)
class UnboundConstant(Unbound):
    number: int


@dataclass(frozen=True)
class UnboundCall(Unbound, Applied):
    """A call as it was asked for, before its signature has seen the arguments."""

    name: str
    args: tuple[Expr, ...]
    zone: str


def sample_of(expr: Expr) -> Expr:
    return expr.sample if isinstance(expr, Unbound) else expr
