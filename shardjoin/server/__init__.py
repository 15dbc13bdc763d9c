"""ClickHouse's HTTP interface, and the page at /play.

The event loop only moves bytes. Each statement has a thread, on which it reads its request and
writes its reply as plain blocking streams.
"""
