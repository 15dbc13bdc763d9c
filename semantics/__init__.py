"""What ClickHouse means, in plain Python: errors, settings, types and functions. Internal.

The resolver, the planner and the shards must agree on what a type holds and what a function gives.
That is stated once here, with no SQL text and no Arrow, so that every layer may import it.
"""
