"""Evaluates scalar expressions over batches."""

from shardjoin.shard.functions import kernels
from shardjoin.shard.functions.compiler import evaluate, evaluate_mask, may_be_large
from shardjoin.shard.functions.convert import convert_for_insert

__all__ = ["convert_for_insert", "evaluate", "evaluate_mask", "kernels", "may_be_large"]
