"""The tables of the database `system`, whose rows the coordinator makes when they are read."""

from shardjoin.coordinator.system_tables import activity, language, parts, schema  # noqa: F401
from shardjoin.coordinator.system_tables.registry import rows, system_catalog
from shardjoin.coordinator.system_tables.view import ServerView

__all__ = ["ServerView", "rows", "system_catalog"]
