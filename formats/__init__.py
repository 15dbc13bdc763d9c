"""Bytes to batches and back: ClickHouse's formats, and Arrow and Python values.

    bytes, a file, a frame ── input/, native/ ──▶ IncomingRows ──▶ an INSERT or a scan
    a statement ──▶ Output (result.py) ── output/, native/ ──▶ bytes

Nothing here knows of a cluster, so the coordinator, the servers and the gateway share it.
"""
