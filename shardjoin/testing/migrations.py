"""Folders of migrations, run on a test's cluster."""

from __future__ import annotations

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from shardjoin.client import Cluster
from shardjoin.rewriter.schema.files import schema_scripts
from shardjoin.rewriter.schema.reading import statements_in
from shardjoin.rewriter.sql import quote_identifier
from shardjoin.semantics.errors import Error

Migrations: TypeAlias = tuple[tuple[str, Path], ...]  # each database with its folder or file


def migrations_of(given: object, root: Path) -> Migrations:
    """From a path, a mapping of databases to paths, or a list of `PATH` and `DATABASE=PATH`."""
    if isinstance(given, Mapping):
        pairs = list(given.items())
    elif isinstance(given, str | PathLike):
        pairs = [("default", given)]
    elif isinstance(given, list | tuple):
        split = (str(item).rpartition("=") for item in given)
        pairs = [(database or "default", path) for database, _, path in split]
    else:
        raise TypeError("migrations must be a path, a list of paths, or paths by database")
    return tuple((database, root / path) for database, path in pairs)


def migrate(cluster: Cluster, migrations: Migrations, settings: Mapping[str, object]) -> None:
    """In the order of their names, without their rollbacks. Each file has a session of its own."""
    for database, path in migrations:
        name = quote_identifier(database)
        cluster.query(f"CREATE DATABASE IF NOT EXISTS {name}")
        for script in schema_scripts([path]):
            session = cluster.session(settings)
            session.query(f"USE {name}")
            for source in statements_in(script.text):
                try:
                    session._execute(source, None, None).close()
                except Error as error:
                    error.message = f"{script.name}: {error.message}"
                    raise
