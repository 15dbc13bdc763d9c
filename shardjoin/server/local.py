"""The backend that is a cluster of our own. It has one user."""

from __future__ import annotations

import hashlib
import hmac
from collections.abc import Mapping

from shardjoin.coordinator.coordinator import Coordinator
from shardjoin.coordinator.readonly import changed_settings
from shardjoin.coordinator.session import Session, open_session
from shardjoin.formats.files import Files, NoFiles
from shardjoin.formats.result import Output
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.quoting import to_bytes
from shardjoin.semantics.settings import Settings
from shardjoin.server.backend import ClientSession, Credentials, OnStart, Submission
from shardjoin.server.options import Options

USER = "default"


class ClusterBackend:
    def __init__(self, coordinator: Coordinator, options: Options) -> None:
        self._coordinator = coordinator
        self._files = Files(options.files) if options.files else NoFiles()
        self._password = _digest(to_bytes(options.password))

    def authenticate(self, credentials: Credentials) -> None:
        # Digests have one length, so the time taken does not tell even the password's.
        is_known = hmac.compare_digest(_digest(credentials.password), self._password)
        if not is_known or credentials.user not in ("", USER):
            message = "Authentication failed: the password is incorrect, or there is no such user"
            raise Error(Code.AUTHENTICATION_FAILED, message)

    def open(self, credentials: Credentials) -> ClientSession:
        return ClusterSession(open_session(self._coordinator, self._files))


class ClusterSession(ClientSession):
    def __init__(self, session: Session) -> None:
        self.session = session

    def settings(self, changes: Mapping[str, object]) -> Settings:
        return changed_settings(self.session.state.settings, changes)

    def execute(self, submission: Submission, on_start: OnStart) -> Output:
        if submission.tables:
            raise not_implemented("External data, a table sent with its query,")
        changes = dict(submission.settings)
        if submission.only_reads and not self.settings(changes).readonly:
            changes["readonly"] = 2  # which no statement can take back
        return self.session.execute(
            submission.sql,
            changes,
            submission.parameters,
            submission.query_id,
            submission.data,
            database=submission.database,
            on_start=on_start,
        )

    def close(self) -> None:
        pass


def _digest(password: bytes) -> bytes:
    return hashlib.sha256(password).digest()
