"""ClickHouse's two interfaces, HTTP and the native protocol, and the page at /play.

    HTTP:   app ─▶ service ─▶ statement ─┐                ┌─ local.py: our own cluster
                                         ├─▶ backend.py ──┤
    native: tcp/ ────────────────────────┘                └─ any other that runs statements

For HTTP the event loop only moves bytes. Each statement has a thread, on which it reads its request
and writes its reply as plain blocking streams. A native connection has a thread to itself.
"""
