"""The loops of substrings.py. Their indices are unsigned, so numba adds no test for negatives."""

from __future__ import annotations

import numpy as np

from shardjoin.shard.functions.vectors import Mask, Vector
from shardjoin.shard.keys.jit import kernel

U = np.uint64
_BLOCK = 4096


@kernel
def match_affix(
    offsets: Vector, data: Vector, text: Vector, longest: int, at_end: bool, found: Mask
) -> None:
    size = len(text)
    if size == 0 or len(data) < size:
        for row in range(len(found)):
            found[row] = size <= offsets[row + 1] - offsets[row] <= longest
        return
    # The first pass has no branch on the data, and leaves few rows but the true matches.
    rows, count = np.empty(len(found) + 1, np.uint32), U(0)
    first, last, limit = text[0], text[size - 1], len(data) - size
    for row in range(U(len(found))):
        start, end = offsets[row], offsets[row + U(1)]
        at = U(max(0, min(end - size if at_end else start, limit)))
        fits = (end - start >= size) & (end - start <= longest)
        hit = fits & (data[at] == first) & (data[at + U(size - 1)] == last)
        found[row], rows[count] = hit, row
        count += U(hit)
    for candidate in rows[:count]:
        at = U(offsets[candidate + 1] - size if at_end else offsets[candidate])
        different = 0
        for i in range(U(1), U(size - 1)):
            different |= data[at + i] ^ text[i]
        found[candidate] = different == 0


@kernel
def find_own(offsets: Vector, data: Vector, bounds: Vector, texts: Vector, places: Vector) -> None:
    for row in range(len(places)):
        start, text, size = offsets[row], U(bounds[row]), bounds[row + 1] - bounds[row]
        for at in range(start, offsets[row + 1] - size + 1):
            same = 0
            while same < size and data[U(at + same)] == texts[text + U(same)]:
                same += 1
            if same == size:
                places[row] = at - start
                break


@kernel
def find_from(offsets: Vector, data: Vector, text: Vector, starts: Vector, places: Vector) -> None:
    """Scans the bytes of all the strings as one, marking where three bytes of the text agree."""
    size, row = len(text), 0
    middle, last = U(size // 2), U(size - 1)
    first_byte, middle_byte, last_byte = text[0], text[middle], text[last]
    marks = np.zeros(_BLOCK, np.uint8)
    words = marks.view(U)
    for block in range(0, len(data) - size + 1, _BLOCK):
        count = min(_BLOCK, len(data) - size + 1 - block)
        for i in range(U(count)):  # no branch: this compiles to vector instructions
            at = U(block) + i
            ends = (data[at] == first_byte) & (data[at + last] == last_byte)
            marks[i] = ends & (data[at + middle] == middle_byte)
        for word in range(U(count + 7) >> U(3)):
            bits = words[word]
            while bits:
                lowest = bits & (U(0) - bits)
                bits ^= lowest
                # The product's top byte is the number of the byte that holds the mark.
                hit = block + np.int64(word * U(8) + (lowest * U(0x0001020304050607) >> U(56)))
                if hit >= block + count:
                    break
                while offsets[U(row + 1)] <= hit:
                    row += 1
                place = hit - offsets[U(row)]
                if places[row] < 0 and place >= starts[row] and hit + size <= offsets[row + 1]:
                    same = U(1)
                    while same < last and data[U(hit) + same] == text[same]:
                        same += U(1)
                    places[row] = place if same >= last else -1
