"""Sorting rows and merging sorted streams. Importing this registers the Sort operator."""

from shard.sort import operator
from shard.sort.merge import merge_sorted
from shard.sort.order import argsort

__all__ = ["argsort", "merge_sorted", "operator"]
