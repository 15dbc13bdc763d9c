"""CREATE, ALTER, DROP and RENAME, as functions from a catalog to a catalog.

    statement ──apply──▶ Table ──text──▶ Table.ddl ──restore──▶ Table

A table is structured data, and its `ddl` is that data printed: what SHOW CREATE gives and what
storage keeps. `checks` decides whether a new definition is sound and whether we can run it.
`restore` checks nothing, so a table that was once accepted always opens. Under a lenient scope,
for SQL that a real server has taken, every engine, type and clause passes.
"""

from shardjoin.rewriter.ddl.alter import alteration
from shardjoin.rewriter.ddl.changes import apply
from shardjoin.rewriter.ddl.renames import old_names
from shardjoin.rewriter.ddl.stored import restore

__all__ = ["alteration", "apply", "old_names", "restore"]
