"""Reads where the shards are: from cluster.yaml, or from the config of a ClickHouse server."""
