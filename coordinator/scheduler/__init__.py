"""Runs a physical plan: cuts it into tasks, picks a replica for each, and retries on a loss.

A plan names shards, but work is done by nodes, and any of them may die halfway. Parts never change,
so no state is recovered: the whole plan runs again on the same snapshot (execution.py), and a
stream leaves out the rows that it has already given (ledger.py).
"""
