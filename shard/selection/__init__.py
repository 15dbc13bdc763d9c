"""Finds the rows of a large batch that meet a condition, with no column made on the way.

Evaluating `a >= 1 AND a < 9 AND b < c` as an expression writes five columns and reads each again.
Here there is one bit for each row, and each test clears the bits of the rows that fail it:

    11111111 ── 1 <= a < 9 ──> 01001100 ── b < c ──> 01000100 ── the rest, on two rows ──> 00000100

A test compares 64 rows at once, and does not read those whose bits are all clear. Compiling a
loop for each query would take longer than most queries do, so the loops are few and fixed.
"""

from shardjoin.shard.selection.predicates import RowSelector

__all__ = ["RowSelector"]
