"""How kernels are compiled, and the machine instructions that numba does not offer."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import intrinsic
from numpy.typing import NDArray

_Function = TypeVar("_Function", bound=Callable[..., Any])
_I32, _I64, _I128 = ir.IntType(32), ir.IntType(64), ir.IntType(128)


class _Cache(FunctionCache):  # type: ignore[misc]
    """Before it loads machine code, numba's own imports all that it could compile: 11 MB and a
    quarter of a second. The code needs only the allocator; a miss compiles, and imports, anyway."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel(function: _Function) -> _Function:
    """Compiled on first use, cached on disk, and run without the GIL."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # no folder can be written: each process compiles for itself
        compiled._cache = _Cache(function)
    return cast(_Function, compiled)


def inline(function: _Function) -> _Function:
    """A part of other kernels. Their cache does not notice a change to it from another file."""
    return cast(_Function, numba.njit(forceinline=True, error_model="numpy", _nrt=False)(function))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Of the element `args[1]` of the array `args[0]`."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.gep(array.data, [context.cast(builder, args[1], signature.args[1], types.intp)])


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, args), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])  # read, keep, data

    return types.void(array, index), generate


def _load_word(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, args), _I64.as_pointer())
        return builder.load(address, align=1)

    return types.uint64(array, index), generate


def _store_word(_: Any, array: Any, index: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, args), _I64.as_pointer())
        builder.store(args[2], address, align=1)

    return types.void(array, index, types.uint64), generate


def _swap_bytes(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bswap(args[0])

    return types.uint64(types.uint64), generate


def _count_bits(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.uint64(types.uint64), generate


def _fold_multiply(_: Any, a: Any, b: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        product = builder.mul(builder.zext(args[0], _I128), builder.zext(args[1], _I128))
        return builder.trunc(builder.xor(product, builder.lshr(product, _I128(64))), _I64)

    return types.uint64(types.uint64, types.uint64), generate


def _find_word(_: Any, array: Any, index: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        line = ir.VectorType(_I64, 8)
        address = builder.bitcast(_address(context, builder, signature, args), line.as_pointer())
        one = builder.insert_element(line(ir.Undefined), args[2], _I32(0))
        wanted = builder.shuffle_vector(one, one, ir.VectorType(_I32, 8)(None))
        equal = builder.icmp_signed("==", builder.load(address, align=8), wanted)
        lanes = builder.zext(builder.bitcast(equal, ir.IntType(8)), _I64)
        return builder.cttz(builder.or_(lanes, _I64(1 << 8)), cgutils.true_bit)

    return types.uint64(array, index, types.int64), generate


# Starts to fetch array[index] into the cache. An index out of bounds does no harm.
prefetch: Callable[[NDArray[Any], Any], None] = intrinsic(_prefetch)
# The eight bytes from array[index] on, as a little-endian integer.
load_word: Callable[[NDArray[np.uint8], Any], np.uint64] = intrinsic(_load_word)
store_word: Callable[[NDArray[np.uint8], Any, np.uint64], None] = intrinsic(_store_word)
swap_bytes: Callable[[np.uint64], np.uint64] = intrinsic(_swap_bytes)
count_bits: Callable[[np.uint64], np.uint64] = intrinsic(_count_bits)
# The two halves of a 128-bit product, xored: every bit of the result depends on all of the input.
fold_multiply: Callable[[np.uint64, np.uint64], np.uint64] = intrinsic(_fold_multiply)
# Which of the eight words from array[index] on is the first equal to a word, or 8; with no branch.
find_word: Callable[[NDArray[np.int64], Any, np.int64], np.uint64] = intrinsic(_find_word)
