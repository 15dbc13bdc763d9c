"""SQL only: parsing, name resolution, the placement proof and the rewrite. Internal.

Whether a distributed join is right depends on the query and on how its tables are sharded, and on
no row. So all of this works with no cluster, and serves the engine, the gateway and `check` alike.

    text ─▶ sql/ ─▶ tree ─▶ resolve/ ─▶ typed query ─▶ proof.py: do matching rows share a shard?
                                                          ├─▶ modes/   what ClickHouse would run
                                                          └─▶ check/   what goes wrong, and a fix
"""
