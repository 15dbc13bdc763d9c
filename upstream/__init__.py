"""A real ClickHouse cluster, reached over HTTP: its catalog, sizes, placement and rows.

    address → connection → client → survey → parts → placement

`client` runs one statement as one user, on the first of some replicas that answers. The modules
after it ask, as the gateway's own user, what the servers hold. Nothing here starts Ray, and no
address is contacted but those that were given: the hosts in system.clusters serve only as names.
"""
