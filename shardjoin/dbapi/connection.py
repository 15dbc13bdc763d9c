"""Connections and cursors."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple, Self

from shardjoin import client
from shardjoin.dbapi.binding import Binding, Parameters, Template
from shardjoin.dbapi.errors import InterfaceError, ProgrammingError, translated
from shardjoin.result import Result
from shardjoin.rewriter.sql import split
from shardjoin.semantics.errors import Code


def connect(source: Any = None, /, **options: Any) -> Connection:
    """To a cluster or a session, which stays open afterwards. Or else as `shardjoin.connect`."""
    if not isinstance(source, client.Session):
        with translated():
            cluster = client.connect(*[source] * (source is not None), **options)
        return Connection(cluster, owned=cluster)
    if options:
        message = f"A cluster that is running takes no {', '.join(options)}"
        raise ProgrammingError(Code.BAD_ARGUMENTS, message)
    return Connection(source)


class Connection:
    """There are no transactions: each statement takes effect, or fails, as a whole."""

    def __init__(self, session: client.Session, owned: client.Cluster | None = None) -> None:
        self._session: client.Session | None = session
        self._owned = owned

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def cursor(self) -> Cursor:
        self._open_session()
        return Cursor(self)

    def commit(self) -> None:
        self._open_session()

    def rollback(self) -> None:
        """There is never anything to undo. pandas calls this after a statement has failed."""
        self._open_session()

    def close(self) -> None:
        self._session = None
        if self._owned:
            self._owned.close()

    def _open_session(self) -> client.Session:
        if self._session is None:
            raise InterfaceError(Code.ABORTED, "The connection is closed")
        return self._session


class Column(NamedTuple):
    name: str
    type_code: str
    display_size: None = None
    internal_size: None = None
    precision: int | None = None
    scale: int | None = None
    null_ok: bool = False


class Cursor(Iterator[tuple[Any, ...]]):
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.arraysize = 1
        self.lastrowid = None
        self._closed = False
        self._forget()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __next__(self) -> tuple[Any, ...]:
        return next(self._unread())

    def execute(self, operation: str, parameters: Parameters | None = None) -> Self:
        self._forget()
        binding = Binding()
        with translated():
            if parameters is not None:
                operation = binding.add(Template.of(operation), parameters)
            self._take(self._session().query(operation, parameters=binding.values))
        return self

    def executemany(self, operation: str, seq_of_parameters: Iterable[Parameters]) -> Self:
        """The rows of an INSERT … VALUES go in one statement, so all or none are stored."""
        self._forget()
        session = self._session()
        if values := _values_template(operation):
            (head, row), binding = values, Binding()
            with translated():
                rows = ", ".join(binding.add(row, each) for each in seq_of_parameters)
                result = rows and session.query(head + rows, parameters=binding.values)
            self.rowcount = result.stats.rows_written if result else 0
        else:
            counts = [self.execute(operation, each).rowcount for each in seq_of_parameters]
            self.rowcount = -1 if -1 in counts else sum(counts)
        return self

    def fetchone(self) -> tuple[Any, ...] | None:
        return next(self, None)

    def fetchmany(self, size: int | None = None) -> list[tuple[Any, ...]]:
        return list(islice(self._unread(), self.arraysize if size is None else size))

    def fetchall(self) -> list[tuple[Any, ...]]:
        return list(self._unread())

    def setinputsizes(self, sizes: object) -> None:
        """Needs none."""

    def setoutputsize(self, size: int, column: int | None = None) -> None:
        """Needs none."""

    def close(self) -> None:
        self._closed = True
        self._forget()

    def _forget(self) -> None:
        self.description: list[Column] | None = None
        self.rowcount = -1
        self._rows: Iterator[tuple[Any, ...]] | None = None

    def _take(self, result: Result) -> None:
        if not result.columns:
            self.rowcount = result.stats.rows_written or -1
            return
        rows = result.rows()
        self._rows, self.rowcount = iter(rows), len(rows)
        self.description = [
            Column(name, str(type_), null_ok=type_.nullable)
            for name, type_ in zip(result.columns, result._output.types, strict=True)
        ]

    def _session(self) -> client.Session:
        if self._closed:
            raise InterfaceError(Code.ABORTED, "The cursor is closed")
        return self.connection._open_session()

    def _unread(self) -> Iterator[tuple[Any, ...]]:
        self._session()
        if self._rows is None:
            raise ProgrammingError(Code.BAD_ARGUMENTS, "No statement has given rows to fetch")
        return self._rows


def _values_template(operation: str) -> tuple[str, Template] | None:
    """An INSERT up to its VALUES, and what follows, if the placeholders are all there."""
    sources = split(operation)
    if len(sources) != 1 or (source := sources[0]).data_start is None:
        return None
    row = Template.of(f"{operation[source.data_start : source.end]}\n")  # may end in a comment
    is_values = source.text.upper().endswith("VALUES") and not Template.of(source.text).keys
    return (source.text, row) if is_values and row.keys and "{" not in "".join(row.texts) else None
