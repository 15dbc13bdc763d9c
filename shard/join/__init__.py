"""Joins what one site has. Importing this registers the JoinRows operator.

Every algorithm comes down to one step, in probe.py: a block of right rows is indexed, and left
batches are matched against it. A hash join has one block. A merge join has one for each range of
keys. Where no key can divide the rows, blocks.py passes the left side over each block in turn.
"""

from shardjoin.shard.join import operator

__all__ = ["operator"]
