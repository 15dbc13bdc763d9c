"""Joins SQL to data: statements, planning, scheduling and commits. Internal.

The rewriter knows SQL and no rows, and a shard knows rows and no SQL. This stands between them, and
holds what must exist once in a cluster: the list of tables and parts, and the commits.

    session.py ─▶ statements/ ─▶ compiler.py ─▶ planner/      SQL to a plan, on one snapshot
                       ├───────▶ runner.py ─▶ scheduler/ ─▶ runtime/      the plan on the nodes
                       └───────▶ storage/                     what it wrote, in one commit

gateway/ and shuffle/ do the same job over the tables of a real ClickHouse cluster.
"""
