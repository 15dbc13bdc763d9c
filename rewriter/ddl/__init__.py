"""CREATE, DROP and RENAME, as functions from a catalog to a catalog.

Under a lenient scope they take every engine, type and clause, and check little.
"""

from shardjoin.rewriter.ddl.changes import apply
from shardjoin.rewriter.ddl.columns import define_columns
from shardjoin.rewriter.ddl.tables import restore

__all__ = ["apply", "define_columns", "restore"]
