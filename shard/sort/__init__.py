"""Sorting rows and merging sorted streams. Importing this registers the Sort operator.

ORDER BY, inserts and sort-merge joins all sort by any types, and perhaps more rows than fit in
memory. order.py turns the columns into keys that radix.py can sort, sorter.py spills sorted runs,
and merge.py merges them, as it does the sorted streams of several shards.
"""

from shardjoin.shard.sort import operator
from shardjoin.shard.sort.merge import merge_sorted
from shardjoin.shard.sort.order import argsort

__all__ = ["argsort", "merge_sorted", "operator"]
