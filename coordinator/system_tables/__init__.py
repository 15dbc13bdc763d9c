"""The tables of `system` and `information_schema`, whose rows the coordinator makes when read."""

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
