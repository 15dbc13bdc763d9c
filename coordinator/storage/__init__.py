"""Which parts make up each table, and how that changes.

Nodes keep files and know no tables. One list, the metastore, says what belongs where, so whatever
a statement does on any number of shards takes effect by one commit to that list, or not at all.

    statement ── Transaction ── writes parts on the nodes, and copies them to their replicas
                      └── commit ── State → State ── saved as records ── seen by later Snapshots
"""
