"""Reads values out of JSON text without building a tree for each row.

A value is a span of the column's own bytes. One pass checks each document; each step of a path
then moves every row's span at once, and only what is asked for is ever decoded:

    {"id":7,"user":{"name":"Ann"}}
    └────────── document ────────┘
                   └── 'user' ──┘
                           └───┘ 'name'
"""
