"""The tables of `system` and `information_schema`, whose rows the coordinator makes when read.

Clients and tools learn a server's schema by querying these, with joins and filters of their own. So
each is only a header and a function that gives rows, and the ordinary planner does the rest.
"""

from shardjoin.coordinator.system_tables import (  # noqa: F401
    activity,
    cluster,
    information_schema,
    language,
    parts,
    tables,
)
from shardjoin.coordinator.system_tables.registry import rows, system_catalog
from shardjoin.coordinator.system_tables.view import ServerView

__all__ = ["ServerView", "rows", "system_catalog"]
