"""Which writes pass a sharding key by, and so which tables a join may no longer trust."""
