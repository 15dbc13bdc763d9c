"""Parts on one node's disk: how they are encoded, checked, read, merged and copied.

A scan should run as if its columns lay in memory, and the disk should hold a fraction of that. So
each column of each batch is encoded by itself, in ways that decode at close to memory's speed, and
what was decoded is kept in a bounded cache.

    | batch 0: column 0, column 1, … | batch 1: column 0, … | … | index |
                                                                  └ for each column of each batch:
                                                                    its bytes, CRC-32, encoding,
                                                                    and least and greatest values
"""
