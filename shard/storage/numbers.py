"""Encodes numbers as byte planes.

A column's numbers, or the steps between them if those are smaller, seldom span their type. What is
left once the least is taken off needs a few bytes, and each of those bytes becomes a stream:

    1000 1003 1260  →  base 1000, and 0 3 260  →  low bytes 0 3 4, high bytes 0 0 1

The low planes are mostly noise and stay as they are. The high ones compress to almost nothing.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardjoin.shard.keys.jit import kernel
from shardjoin.shard.keys.views import Bytes, allocate, filled, view
from shardjoin.shard.storage.streams import (
    UNCOMPRESSED,
    ZSTD,
    StreamWriter,
    compressed_size,
    read_stream,
)

Recipe: TypeAlias = dict[str, Any]  # how to decode, as the index has it; "as" names the encoding
Numbers: TypeAlias = NDArray[Any]

_SAMPLE_ROWS = 4096
_BLOCK_ROWS = 32768  # a whole batch's temporaries would cost more in fresh pages than all the rest
_BITS_SAVED_BY_STEPS = 2  # the fewest that pay for adding the steps up again
_MOST_DECIMALS = 6


def encode_numbers(numbers: Numbers, out: StreamWriter) -> Recipe:
    if out.asked == UNCOMPRESSED:
        return _plain(numbers, out)
    if numbers.dtype.kind == "f":
        return _floats(numbers, out)
    recipe: Recipe = {"as": "planes"}
    low = numbers.min()
    if by_steps := _steps_are_smaller(_sample(numbers), low):
        lows, highs = zip(*((each.min(), each.max()) for each in _steps(numbers)), strict=True)
        low, high = min(lows), max(highs)
        recipe["start"] = _wrapped(2 * int(numbers[0]) - int(numbers[1]), numbers)
    else:
        high = numbers.max()
    width = ((int(high) - int(low)).bit_length() + 7) // 8
    if width > 2 and _repeats_whole_values(_sample(numbers), low, by_steps, width):
        return _plain(numbers, out)
    planes = [out.add(plane, ZSTD) for plane in _planes(numbers, low, by_steps, width)]
    return recipe | {"base": _wrapped(int(low), numbers), "planes": planes}


def decode_numbers(recipe: Recipe, data: pa.Buffer, dtype: np.dtype[Any], count: int) -> Numbers:
    match recipe["as"]:
        case "plain":
            return view(read_stream(recipe["data"], data), dtype, 0, count)
        case "scaled":
            whole = decode_numbers(recipe["numbers"], data, np.dtype(np.int64), count)
            return (whole / 10.0 ** recipe["decimals"]).astype(dtype, copy=False)  # type: ignore[no-any-return]
        case "bits":
            bits = np.dtype(f"u{dtype.itemsize}")
            return decode_numbers(recipe["numbers"], data, bits, count).view(dtype)
        case "planes":
            return _joined(recipe, data, np.dtype(f"u{dtype.itemsize}"), count).view(dtype)
    raise ValueError(f"unknown encoding {recipe['as']}")


def _plain(numbers: Numbers, out: StreamWriter) -> Recipe:
    return {"as": "plain", "data": out.add(numbers, ZSTD)}


def _floats(numbers: Numbers, out: StreamWriter) -> Recipe:
    """Most floats were typed with a few decimals, and are kept as whole numbers of the last."""
    for decimals in range(_MOST_DECIMALS + 1):
        if _scaled(_sample(numbers)[:256], decimals) is not None:
            if (whole := _scaled(numbers, decimals)) is not None:
                return {"as": "scaled", "decimals": decimals, "numbers": encode_numbers(whole, out)}
            break
    return {"as": "bits", "numbers": encode_numbers(numbers.view(f"u{numbers.itemsize}"), out)}


def _scaled(numbers: Numbers, decimals: int) -> Numbers | None:
    """None unless decoding gives back every bit, the sign of a zero included."""
    with np.errstate(all="ignore"):
        whole: Numbers = np.rint(numbers.astype(np.float64) * 10.0**decimals).astype(np.int64)
        back = (whole / 10.0**decimals).astype(numbers.dtype, copy=False)
    bits = f"u{numbers.itemsize}"
    return whole if np.array_equal(back.view(bits), numbers.view(bits)) else None


def _sample(numbers: Numbers) -> Numbers:
    """Neighbours, from the middle."""
    start = max(0, (len(numbers) - _SAMPLE_ROWS) // 2)
    return numbers[start : start + _SAMPLE_ROWS]


def _steps_are_smaller(sample: Numbers, low: Any) -> bool:
    if len(sample) < 2:
        return False
    steps = np.diff(sample).view(f"i{sample.itemsize}")
    heights = (sample - low).view(f"u{sample.itemsize}")
    return _mean_bits(steps) + _BITS_SAVED_BY_STEPS < _mean_bits(heights)


def _mean_bits(numbers: Numbers) -> float:
    return float(np.log2(np.abs(numbers.astype(np.float32)) + 1).mean())


def _repeats_whole_values(sample: Numbers, low: Any, by_steps: bool, width: int) -> bool:
    """As hashes of a few things do. Planes would pay for each repeat once in every plane."""
    in_planes = sum(map(compressed_size, _planes(sample, low, by_steps, width)))
    return compressed_size(sample) < 0.75 * in_planes


def _blocks(numbers: Numbers) -> Iterator[Numbers]:
    return (numbers[start : start + _BLOCK_ROWS] for start in range(0, len(numbers), _BLOCK_ROWS))


def _steps(numbers: Numbers) -> Iterator[Numbers]:
    """One for each number, in blocks. The first is taken to equal the second."""
    signed = numbers.view(f"i{numbers.itemsize}")
    yield signed[1:2] - signed[:1]
    yield from map(np.subtract, _blocks(signed[1:]), _blocks(signed[:-1]))


def _planes(numbers: Numbers, low: Any, by_steps: bool, width: int) -> list[Bytes]:
    planes, start = [np.empty(len(numbers), np.uint8) for _ in range(width)], 0
    for block in (_steps if by_steps else _blocks)(numbers) if width else ():
        rest = (block - low).view(np.uint8)
        for byte, plane in enumerate(planes):
            plane[start : start + len(block)] = rest[byte :: numbers.itemsize]
        start += len(block)
    return planes


def _wrapped(number: int, like: Numbers) -> int:
    return number % (1 << 8 * like.itemsize)


def _joined(recipe: Recipe, data: pa.Buffer, dtype: np.dtype[Any], count: int) -> Numbers:
    planes = [view(read_stream(plane, data), np.uint8, 0, count) for plane in recipe["planes"]]
    if planes:
        out = allocate(count, dtype)
        _widen(planes[0], dtype.type(recipe["base"]), out)
    else:
        out = filled(count, recipe["base"], dtype)
    for byte, plane in enumerate(planes[1:], 1):
        _add_plane(plane, dtype.type(8 * byte), out)
    if "start" in recipe:
        _add_up(dtype.type(recipe["start"]), out)
    return out


@kernel
def _widen(plane: Bytes, base: Any, out: Numbers) -> None:
    for i in range(len(out)):
        out[i] = base + plane[i]


@kernel
def _add_plane(plane: Bytes, shift: Any, out: Numbers) -> None:
    for i in range(len(out)):
        out[i] += np.uint64(plane[i]) << np.uint64(shift)


@kernel
def _add_up(start: Any, out: Numbers) -> None:
    total = np.uint64(start)
    for i in range(len(out)):
        total += np.uint64(out[i])
        out[i] = total
