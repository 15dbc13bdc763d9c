"""Plans as values, so that they can be rewritten, checked and shown with no shard running.

A plan is a DAG of immutable nodes, whose rows flow from the leaves up. It takes three forms:

    resolved   node.py, relation.py, resolved.py   what the SQL says, subqueries and all
        │      lowering (coordinator/planner)
    logical    + logical.py, scalars.py            what to compute; rules/ improves it
        │      placing exchanges (coordinator/planner)
    physical   + physical.py                       where and how; checker.py verifies it

placement.py and flow.py say where a node's rows lie, and properties.py what else is known of them.
"""
