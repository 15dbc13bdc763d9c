"""Which writes pass a sharding key by, and so which tables a join may no longer trust.

A sharding key in the DDL says where rows ought to lie, but only an INSERT into the Distributed
table computes it. After any other write, a join in place may lose rows though its own text is
right.
"""
