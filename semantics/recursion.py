"""Python's recursion limit, raised only while the product is at work.

Parsing, planning and pickling recurse over a query. The limits in rewriter/sql bound its depth,
and `RECURSION_LIMIT` is enough for the deepest that they let through. The limit belongs to the
whole process, so the host gets its own back when the last holder lets go.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

RECURSION_LIMIT = 20_000

_lock = threading.Lock()
_holders = 0
_host_limit = 0


@contextmanager
def deep_recursion() -> Iterator[None]:
    global _holders, _host_limit
    with _lock:
        if not _holders:
            _host_limit = sys.getrecursionlimit()
        _holders += 1
        sys.setrecursionlimit(max(sys.getrecursionlimit(), RECURSION_LIMIT))
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders and sys.getrecursionlimit() == RECURSION_LIMIT:
                sys.setrecursionlimit(_host_limit)
