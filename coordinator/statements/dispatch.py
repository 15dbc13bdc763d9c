"""Each kind of statement registers its handler with `handle`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import singledispatch

from shardjoin.coordinator.run import StatementRun
from shardjoin.formats.result import Output
from shardjoin.rewriter.statements import Other, Statement
from shardjoin.semantics.errors import Error, not_implemented


@singledispatch
def handle(statement: Statement, run: StatementRun) -> Output:
    feature = statement.feature if isinstance(statement, Other) else type(statement).__name__
    raise not_implemented(feature).at(*statement.place)


@contextmanager
def placed(statement: Statement) -> Iterator[None]:
    """Give an error that has no place the statement's."""
    try:
        yield
    except Error as error:
        error.at(*statement.place)
        raise
