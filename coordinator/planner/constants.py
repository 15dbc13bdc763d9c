"""Constant folding, with the kernels that the shards run."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from shardjoin.plan.scalars import ScalarValue
from shardjoin.semantics.cancellation import checkpoint
from shardjoin.semantics.errors import Error
from shardjoin.semantics.expr import Call, Expr, Literal, transform, walk
from shardjoin.semantics.functions import is_deterministic
from shardjoin.semantics.settings import Settings
from shardjoin.shard.batch import Batch, to_values
from shardjoin.shard.functions import evaluate
from shardjoin.shard.functions.size_limit import in_pieces

_ONE_ROW = Batch({}, 1)
_SMALL_BYTES = 1 << 10  # no larger than the text that asks for it
_LARGEST_BYTES = 256 << 10  # a literal is hashed, compared and printed at many steps of planning
_MOST_BYTES = 16 << 20  # of all larger constants together
_SHARE_OF_LIMIT = 32  # an array takes several times its bytes as Python values


class ConstantFolder:
    """For one statement. What is too large to fold is left to the operators and their limits."""

    def __init__(self, settings: Settings) -> None:
        share = settings.max_memory_usage // _SHARE_OF_LIMIT
        self._bytes_left = min(share, _MOST_BYTES) if settings.max_memory_usage else _MOST_BYTES
        self._left_alone: set[Call] = set()

    def __call__(self, expr: Expr) -> Expr:
        return transform(expr, self.fold_call)

    def fold_call(self, expr: Expr) -> Expr:
        """A call whose arguments are literals, as a literal."""
        if not isinstance(expr, Call) or expr.name == "materialize":
            return expr
        if expr.name in ("if", "multiIf") and (live := _without_dead_scalars(expr)) is not expr:
            return self.fold_call(live)
        if not (all(isinstance(arg, Literal) for arg in expr.args) and is_deterministic(expr)):
            return expr
        checkpoint()
        if not (self._left_alone and expr in self._left_alone):
            if literal := self._computed(expr):
                return literal
            self._left_alone.add(expr)
        return expr

    def _computed(self, call: Call) -> Literal | None:
        most = min(_LARGEST_BYTES, self._bytes_left)
        try:
            (value,) = in_pieces(partial(evaluate, call), _ONE_ROW, most)
        except Error:
            return None  # raised again if a row gets there, as none does in if(0, intDiv(1, 0), 1)
        if value.nbytes > _SMALL_BYTES:
            if value.nbytes > most:
                return None
            self._bytes_left -= value.nbytes
        return Literal(to_values(value)[0], call.type)


def _without_dead_scalars(choice: Call) -> Expr:
    """A scalar subquery runs before any row is read, so one that no row needs has to go."""
    condition, then, *rest = choice.args
    if not isinstance(condition, Literal) or not any(
        isinstance(node, ScalarValue) for node in walk(choice)
    ):
        return choice
    if condition.value:
        return then
    return rest[0] if len(rest) == 1 else replace(choice, args=tuple(rest))
