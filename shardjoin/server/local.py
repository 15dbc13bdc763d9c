"""The backend that is a cluster of our own. It has one user."""

from __future__ import annotations

import hashlib
import hmac
from collections.abc import Iterator, Mapping, Sequence

from shardjoin.coordinator.coordinator import Coordinator
from shardjoin.coordinator.readonly import changed_settings
from shardjoin.coordinator.session import EngineSession, open_session
from shardjoin.coordinator.temporary import TemporaryTable
from shardjoin.formats.files import Files, NoFiles
from shardjoin.formats.result import Output
from shardjoin.formats.rows import complete_rows
from shardjoin.rewriter.resolve.table_functions import structure_of
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Column
from shardjoin.semantics.quoting import to_bytes
from shardjoin.semantics.settings import Settings
from shardjoin.server.backend import ClientSession, Credentials, ExternalTable, OnStart, Submission
from shardjoin.server.options import Options

USER = "default"


class ClusterBackend:
    def __init__(self, coordinator: Coordinator, options: Options) -> None:
        self._coordinator = coordinator
        self._files = Files(options.files) if options.files else NoFiles()
        self._max_bytes = options.max_body_bytes
        self._password = _digest(to_bytes(options.password))

    def authenticate(self, credentials: Credentials) -> None:
        # Digests have one length, so the time taken does not tell even the password's.
        is_known = hmac.compare_digest(_digest(credentials.password), self._password)
        if not is_known or credentials.user not in ("", USER):
            message = "Authentication failed: the password is incorrect, or there is no such user"
            raise Error(Code.AUTHENTICATION_FAILED, message)

    def open(self, credentials: Credentials) -> ClientSession:
        return ClusterSession(open_session(self._coordinator, self._files), self._max_bytes)


class ClusterSession(ClientSession):
    def __init__(self, session: EngineSession, max_bytes: int) -> None:
        self.session = session
        self._max_bytes = max_bytes  # of a statement's external tables, in memory

    def settings(self, changes: Mapping[str, object]) -> Settings:
        return changed_settings(self.session.state.settings, changes)

    def execute(self, submission: Submission, on_start: OnStart) -> Output:
        changes = dict(submission.settings)
        settings = self.settings(changes)
        if submission.only_reads and not settings.readonly:
            changes["readonly"] = 2  # which no statement can take back
        return self.session.execute(
            submission.sql,
            changes,
            submission.parameters,
            submission.query_id,
            submission.data,
            database=submission.database,
            on_start=on_start,
            tables=list(self._decoded(submission.tables, settings)),
        )

    def close(self) -> None:
        """Nothing outlives it: its temporary tables are in memory."""

    def _decoded(
        self, tables: Sequence[ExternalTable], settings: Settings
    ) -> Iterator[TemporaryTable]:
        size = 0
        for table in tables:
            header, batches = structure_of(table.structure), []
            rows = self.session.state.files.decode(table.data, table.format, settings)
            try:
                for batch in complete_rows(
                    rows, [Column(*c) for c in header], {}, settings.session_timezone
                ):
                    if (size := size + batch.nbytes) > self._max_bytes:
                        message = f"It takes more than server.max_body_bytes, {self._max_bytes}"
                        raise Error(Code.TOO_MANY_BYTES, message)
                    batches.append(batch)
            except Error as error:
                raise error.reworded(f"External table {table.name}: {error.message}") from None
            yield TemporaryTable.external(table.name, header, batches)


def _digest(password: bytes) -> bytes:
    return hashlib.sha256(password).digest()
