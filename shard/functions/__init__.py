"""Evaluates scalar expressions over batches.

Python is too slow to call for each row, so an expression is compiled once (compiler.py) into calls
of kernels that each take whole columns. What all functions share, such as NULLs and constant
arguments, is done around the kernels and not in them.
"""

from shardjoin.shard.functions import kernels
from shardjoin.shard.functions.compiler import evaluate, evaluate_mask, may_be_large
from shardjoin.shard.functions.convert import convert_for_insert

__all__ = ["convert_for_insert", "evaluate", "evaluate_mask", "kernels", "may_be_large"]
