"""How much a function may make of one batch. A batch that would take more is done in pieces."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import TypeVar

from shardjoin.semantics.errors import Code, Error
from shardjoin.shard.batch import Batch

MAX_RESULT_BYTES = 1 << 30
_PIECE_BYTES = 1 << 20, 64 << 20  # the least and the most
_PIECES_IN_LIMIT = 8  # an expression holds several results at once
_HELD_IN_LIMIT = 4  # beside what is held: the next argument, its own, and a working copy

_T = TypeVar("_T")
_allowed = ContextVar("allowed", default=MAX_RESULT_BYTES)
_allowed_held = ContextVar("allowed_held", default=MAX_RESULT_BYTES)


class _TooLarge(Error):
    excess = 1.0  # how many times what is allowed


def fits(nbytes: float) -> bool:
    return nbytes <= _allowed.get()


def check_size(nbytes: float, what: str, code: Code = Code.MEMORY_LIMIT_EXCEEDED) -> None:
    """Call before making something that may be much larger than a function's arguments."""
    if not fits(nbytes):
        raise _too_large(nbytes, _allowed.get(), what, code)


def check_held(nbytes: float, what: str) -> None:
    """Call for values that stay in memory while more are made from them."""
    check_size(nbytes, what)
    if nbytes > (allowed := _allowed_held.get()):
        raise _too_large(nbytes, allowed, what, Code.MEMORY_LIMIT_EXCEEDED)


def _too_large(nbytes: float, allowed: int, what: str, code: Code) -> _TooLarge:
    error = _TooLarge(
        code if nbytes > MAX_RESULT_BYTES else Code.MEMORY_LIMIT_EXCEEDED,
        f"{what} would take {nbytes:.0f} bytes, and the limit is {allowed}",
    )
    error.excess = nbytes / allowed
    return error


def in_pieces(compute: Callable[[Batch], _T], batch: Batch, limit: int) -> Iterator[_T]:
    """`compute` of the batch's rows, in order. It fails only if a single row passes `limit`."""
    least, most = _PIECE_BYTES
    allowed = (
        min(limit, MAX_RESULT_BYTES) if batch.rows == 1 else min(limit // _PIECES_IN_LIMIT, most)
    )
    token = _allowed.set(max(allowed, least))
    held_token = _allowed_held.set(max(limit // _HELD_IN_LIMIT, least))
    try:
        result, rows = compute(batch), 0
    except _TooLarge as error:
        if batch.rows == 1:
            raise
        rows = max(1, int(batch.rows / error.excess / 2))
    finally:
        _allowed.reset(token)
        _allowed_held.reset(held_token)
    if not rows:
        yield result
    else:
        for piece in batch.cut(rows):
            yield from in_pieces(compute, piece, limit)
