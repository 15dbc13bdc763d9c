"""All that the two servers know of what runs their statements.

Credentials, a statement, its settings and its data go in. Blocks, progress and errors come out.
Every failure is an `Error`.
"""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from typing import BinaryIO, Protocol, TypeAlias

from shardjoin.formats.output import write
from shardjoin.formats.registry import find_format
from shardjoin.formats.result import Output
from shardjoin.formats.rows import IncomingRows
from shardjoin.formats.stats import Stats
from shardjoin.rewriter.resolve.constants import CLICKHOUSE_VERSION
from shardjoin.semantics.errors import Error
from shardjoin.semantics.settings import Settings
from shardjoin.shard.batch import Batch


@dataclass(frozen=True)
class Credentials:
    user: str  # empty for the default one
    password: bytes = field(repr=False)


@dataclass(frozen=True)
class ExternalTable:
    """A table that comes with one statement, and is seen only by it."""

    name: str
    structure: str  # id UInt64, name String
    format: str
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class Submission:
    """One statement. Its database and settings go over the session's, for it alone."""

    sql: str
    query_id: str
    database: str | None = None
    settings: Mapping[str, object] = field(default_factory=dict)
    parameters: Mapping[str, object] = field(default_factory=dict)  # text, escaped as in TSV
    # An INSERT's: bytes in the format that it names, or the blocks of a native client, which
    # sends none until `read` has told it the columns.
    data: IncomingRows | BinaryIO | None = None
    tables: Sequence[ExternalTable] = ()
    only_reads: bool = False
    quota_key: str = ""


@dataclass(frozen=True)
class FormatChoice:
    """`override` goes over the statement's FORMAT, and that over `default`."""

    override: str = ""
    default: str = "TabSeparated"
    revision: int = 0  # client_protocol_version


@dataclass
class FormattedResult:
    """A result as HTTP sends it. With no format, the statement has none."""

    query_id: str
    zone: str
    stats: Stats
    format: str = ""
    content_type: str = "text/plain; charset=UTF-8"
    chunks: Iterator[bytes] = field(default_factory=lambda: iter(()))
    rows: int = 0  # so far
    size: int = 0
    is_relayed: bool = False  # another server's reply, whose format is its own affair
    headers: Mapping[str, str] = field(default_factory=dict)  # that server's, which go over ours


class RunningStatement(Protocol):
    """Any thread may watch it or cancel it."""

    @property
    def stats(self) -> Stats: ...

    @property
    def cancelled(self) -> threading.Event:
        """Set by KILL QUERY and by a time limit too, so that a wait for the client can end."""
        ...

    def cancel(self, reason: Error | None = None) -> None:
        """Returns at once."""
        ...


OnStart: TypeAlias = Callable[[RunningStatement], None]


class ClientSession(ABC):
    """Keeps SET, USE and temporary tables. It is given one statement at a time."""

    def verify(self) -> None:  # noqa: B027
        """Refuses a password that `authenticate` could not judge. A statement would do so too."""

    def version_and_zone(self) -> tuple[str, str]:
        return CLICKHOUSE_VERSION, self.settings({}).session_timezone

    @abstractmethod
    def settings(self, changes: Mapping[str, object]) -> Settings:
        """Those that a statement would start with."""

    @abstractmethod
    def execute(self, submission: Submission, on_start: OnStart) -> Output:
        """The statement ends when the output is used up or closed."""

    @abstractmethod
    def close(self) -> None: ...

    @contextmanager
    def formatted(
        self, submission: Submission, choice: FormatChoice, on_start: OnStart
    ) -> Iterator[FormattedResult]:
        """A backend that is given formatted bytes may pass them on instead."""
        with closing(self.execute(submission, on_start)) as output:
            yield as_formatted(output, choice)


def as_formatted(output: Output, choice: FormatChoice) -> FormattedResult:
    result = FormattedResult(output.query_id, output.zone, output.stats)

    def counted(batch: Batch) -> Batch:
        result.rows += batch.rows
        result.size += batch.nbytes
        return batch

    if output.names:
        result.format = choice.override or output.format or choice.default
        result.content_type = find_format(result.format).content_type
        counting = replace(output, batches=map(counted, output.batches))
        result.chunks = write(result.format, counting, choice.revision)
    return result


class StatementBackend(Protocol):
    def authenticate(self, credentials: Credentials) -> None:
        """Refuses what it can without blocking, before a client is given anything."""
        ...

    def open(self, credentials: Credentials) -> ClientSession:
        """Comes after `authenticate`, and may block."""
        ...
