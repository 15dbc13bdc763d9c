"""`--determines`: reading a declaration, and the query that tests it on the user's cluster."""

from __future__ import annotations

import re
from collections.abc import Callable

from shardjoin.rewriter.catalog import Table, TableName
from shardjoin.rewriter.modes.assumptions import Dependency
from shardjoin.rewriter.modes.layout import SchemaLayout
from shardjoin.rewriter.sql import qualified_name, quote_identifier
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.wording import printable

_DECLARATION = re.compile(r"(?:([^:]+):)?([^:]+)->([^:]+)")


def parse_dependency(
    text: str, layout: SchemaLayout, stored_in: Callable[[str], set[TableName]]
) -> Dependency:
    """From `fingerprint -> env, name`, or `samples, series: fingerprint -> env, name`."""
    found = _DECLARATION.fullmatch(text)
    tables, given, determined = map(_names, found.groups("") if found else ("", "", ""))
    if not (given and determined) or set(given) & set(determined):
        form = "'[TABLE, …:] COLUMN, … -> OTHER_COLUMN, …'"
        raise Error(Code.BAD_ARGUMENTS, f"--determines takes {form}, not '{text}'")
    dependency = Dependency(given, determined, frozenset().union(*map(stored_in, tables)))
    covered = {
        table.distributed.local for table in _tables(dependency, layout) if table.distributed
    }
    if not covered or not dependency.tables <= covered:
        which = f"Not all of {', '.join(tables)} have" if tables else "No Distributed table has"
        raise Error(Code.NO_SUCH_COLUMN_IN_TABLE, f"{which} all the columns of '{dependency}'")
    return dependency


def dependency_sql(dependency: Dependency, layout: SchemaLayout) -> str:
    """Counts the values of the given columns that go with more than one of the others'."""
    given, determined = (
        ", ".join(map(quote_identifier, names))
        for names in (dependency.given, dependency.determined)
    )
    reads = "\n        UNION ALL\n".join(
        f"        SELECT DISTINCT {given}, {determined} FROM {qualified_name(table.name)}"
        for table in _tables(dependency, layout)
    )
    return f"""\
-- {printable(f"Values of {', '.join(dependency.given)} that break {dependency}")}
SELECT count() AS ambiguous FROM (
    SELECT {given} FROM (
{reads})
    GROUP BY {given} HAVING uniqExact(tuple({determined})) > 1);
"""


def _tables(dependency: Dependency, layout: SchemaLayout) -> list[Table]:
    tables = layout.scope.catalog.tables
    covered = (t for t in tables.values() if dependency.covers(t.name, [c.name for c in t.columns]))
    return list(filter(None, map(layout.owner, covered)))


def _names(text: str) -> tuple[str, ...]:
    return tuple(filter(None, (name.strip().strip("`") for name in text.split(","))))
