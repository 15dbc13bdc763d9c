"""INSERT as a plan: from its source, through conversion and defaults, to new parts.

Its rows go to several shards and through materialized views, yet must be stored all or none. So the
nodes write parts that no query can see, and one commit then lists them all. Until then an insert
can start again (replay.py); afterwards it is known if it comes twice (deduplication.py).
"""
