"""A cluster in this process and a server look the same to the shell."""

from __future__ import annotations

import uuid
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import BinaryIO, Protocol

from shardjoin.formats.stats import Stats
from shardjoin.rewriter.sql import StatementSource


@dataclass
class ShellRequest:
    """One statement. The backend fills in what it learns."""

    source: StatementSource
    format: str  # unless the statement names one
    data: BinaryIO | None = None
    query_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    stats: Stats = field(default_factory=Stats)
    result_rows: int | None = None  # None: the statement has no result


class Backend(Protocol):
    def run(self, request: ShellRequest) -> Generator[bytes, None, None]:
        """The result. Closing it early cancels the statement."""
        ...

    def progress(self, request: ShellRequest) -> Stats | None:
        """How far a running statement is, if that is known. Called from another thread."""
        ...
