"""What each kind of statement does. Importing a module registers its handlers."""

from shardjoin.coordinator.statements import control, ddl, insert, optimize, select, show  # noqa: F401
from shardjoin.coordinator.statements.dispatch import handle

__all__ = ["handle"]
