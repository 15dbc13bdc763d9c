"""Sharded joins in ClickHouse's SQL, with the answer of one node that holds all the data."""

from __future__ import annotations

import importlib
import logging
from typing import TYPE_CHECKING

from shardjoin.semantics.errors import Error

if TYPE_CHECKING:
    from shardjoin.client import Cluster, Session, connect
    from shardjoin.preview import Decision, Preview, rewrite
    from shardjoin.result import Result, Stream
    from shardjoin.testing import assert_same_on_one_node

__all__ = [
    "Cluster",
    "Decision",
    "Error",
    "Preview",
    "Result",
    "Session",
    "Stream",
    "assert_same_on_one_node",
    "connect",
    "rewrite",
]

# Loaded on first use, so that previewing a query never pays for Arrow, numba or Ray.
_MODULES = {
    "client": ("Cluster", "Session", "connect"),
    "preview": ("Decision", "Preview", "rewrite"),
    "result": ("Result", "Stream"),
    "testing": ("assert_same_on_one_node",),
}

logging.getLogger(__name__).addHandler(logging.NullHandler())

if not TYPE_CHECKING:

    def __getattr__(name):
        if name in ("dbapi", "testing"):
            return importlib.import_module(f"{__name__}.{name}")
        for module, names in _MODULES.items():
            if name in names:
                return getattr(importlib.import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__
