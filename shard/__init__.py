"""Data only: operators, kernels and parts on disk. Knows no SQL. Internal.

A node is given a task, which is its part of a physical plan. Each step becomes a generator that
pulls batches from the steps below it, so only joins, groupings and sorts hold many rows, and those
spill. A batch is large enough that Python's cost for it is small beside its kernels'.

    storage/ ─▶ operators/, join/, aggregate/, sort/ ─▶ exchange/ ─▶ other nodes, the coordinator
"""
