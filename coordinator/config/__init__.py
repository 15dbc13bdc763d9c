"""Reads where the shards are: from cluster.yaml, or from the config of a ClickHouse server.

Two tables can be joined in place only if their clusters have the same shards and weights, so both
sources become one kind of value. A server's config is spread over files that override each other,
which merging.py puts together as the server does.
"""
