"""Sorting rows and merging sorted streams. Importing this registers the Sort operator."""

from shardjoin.shard.sort import operator
from shardjoin.shard.sort.merge import merge_sorted
from shardjoin.shard.sort.order import argsort

__all__ = ["argsort", "merge_sorted", "operator"]
