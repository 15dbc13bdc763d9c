"""Whether a name is taken, free, or out of bounds."""

from __future__ import annotations

from shardjoin.rewriter.catalog import Catalog, Table, TableName
from shardjoin.rewriter.declarations import Name, Place
from shardjoin.semantics.errors import Code, Error

_BUILT_IN = ("system", "information_schema", "INFORMATION_SCHEMA")


def require_writable(catalog: Catalog, database: str) -> None:
    catalog.require_database(database)
    if database in _BUILT_IN:
        raise Error(Code.READONLY, f"The database {database} cannot be changed")


def require_free(catalog: Catalog, name: TableName, place: Place) -> None:
    if name in catalog.tables:
        raise Error(Code.TABLE_ALREADY_EXISTS, f"Table {name} already exists", *place)


def existing(name: Name, catalog: Catalog, database: str) -> Table:
    """A table that may be changed."""
    try:
        table = catalog.table(name.qualified(database))
        require_writable(catalog, table.name.database)
    except Error as error:
        raise error.at(*name.place) from None
    return table
