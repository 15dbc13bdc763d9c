"""Constant folding, with the kernels that the shards run."""

from __future__ import annotations

from shardjoin.semantics.errors import Error
from shardjoin.semantics.expr import Call, Expr, Literal, transform
from shardjoin.semantics.functions import is_deterministic
from shardjoin.shard.batch import Batch, to_values
from shardjoin.shard.functions import evaluate

_ONE_ROW = Batch({}, 1)


def fold(expr: Expr) -> Expr:
    return transform(expr, fold_call)


def fold_call(expr: Expr) -> Expr:
    """A call whose arguments are literals, as a literal."""
    if not isinstance(expr, Call) or expr.name == "materialize":
        return expr
    if not (all(isinstance(arg, Literal) for arg in expr.args) and is_deterministic(expr)):
        return expr
    try:
        return Literal(to_values(evaluate(expr, _ONE_ROW))[0], expr.type)
    except Error:
        return expr  # raised again if a row gets there, as none does in if(0, intDiv(1, 0), 1)


def is_true(expr: Expr) -> bool:
    return isinstance(expr, Literal) and bool(expr.value)


def is_false(expr: Expr) -> bool:
    """Whether no row passes it: NULL does not."""
    return isinstance(expr, Literal) and not expr.value
