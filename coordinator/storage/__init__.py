"""Which parts make up each table, and how that changes: commits, merges and replicas."""
