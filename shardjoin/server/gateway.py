"""The backend that is a real ClickHouse cluster. Users, passwords and rights are its own."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from shardjoin.coordinator.gateway.gateway import Gateway
from shardjoin.coordinator.gateway.session import GatewaySession
from shardjoin.coordinator.gateway.statement import (
    ClientStatement,
    ExternalData,
    RelayedReply,
    ReplyForm,
)
from shardjoin.formats.result import Output
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.settings import Settings
from shardjoin.server.access import Access
from shardjoin.server.backend import (
    ClientSession,
    Credentials,
    FormatChoice,
    FormattedResult,
    OnStart,
    Submission,
    as_formatted,
)
from shardjoin.server.call import HttpCall
from shardjoin.server.errors import error_response
from shardjoin.server.service import Service
from shardjoin.upstream.address import DEFAULT_USER, Login

_UNLIMITED = Settings(max_query_size=0)  # a server applies its own
_OURS = ("x-clickhouse-exception-tag", "x-clickhouse-query-id")
_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class GatewayBackend:
    def __init__(self, gateway: Gateway, *, loopback: bool = True) -> None:
        self._gateway, self._loopback = gateway, loopback

    def authenticate(self, credentials: Credentials) -> None:
        """A user with no password is guarded by its address alone, and a server sees only ours."""
        if not credentials.password and not self._loopback:
            message = "Authentication failed: beyond loopback, the gateway needs a password"
            raise Error(Code.AUTHENTICATION_FAILED, message)

    def open(self, credentials: Credentials) -> ClientSession:
        login = Login(credentials.user or DEFAULT_USER, credentials.password)
        return UpstreamSession(GatewaySession(self._gateway, login))

    def routes(self, service: Service, access: Access) -> list[Route]:
        return [
            Route("/metrics", partial(_metrics, self._gateway, access), methods=["GET"]),
            Route("/query_log", service.endpoint(_query_log), methods=["GET"]),
        ]


class UpstreamSession(ClientSession):
    def __init__(self, session: GatewaySession) -> None:
        self.session = session

    def verify(self) -> None:
        self.session.authenticate()

    def version_and_zone(self) -> tuple[str, str]:
        facts = self.session.gateway.surveyor.recent().facts
        return facts.version, self.session.options.get("session_timezone") or facts.zone

    def settings(self, changes: Mapping[str, object]) -> Settings:
        return _UNLIMITED

    def execute(self, submission: Submission, on_start: OnStart) -> Output:
        return self.session.execute(client_statement(submission), on_start)

    @contextmanager
    def formatted(
        self, submission: Submission, choice: FormatChoice, on_start: OnStart
    ) -> Iterator[FormattedResult]:
        answer = self.session.answer(client_statement(submission), _form(choice), on_start)
        if isinstance(answer, Output):
            with closing(answer):
                yield as_formatted(answer, choice)
        else:
            with closing(answer.chunks):
                yield _relayed(answer)

    def close(self) -> None:
        self.session.close()


def client_statement(submission: Submission) -> ClientStatement:
    quota = {"quota_key": submission.quota_key} if submission.quota_key else {}
    return ClientStatement(
        submission.sql,
        submission.query_id,
        submission.database,
        {**submission.settings, **quota},
        submission.parameters,
        submission.data,
        [ExternalData(t.name, t.structure, t.format, t.data) for t in submission.tables],
        submission.only_reads,
    )


def _form(choice: FormatChoice) -> ReplyForm:
    """Old servers know neither the header nor the revision."""
    format = choice.override or choice.default
    options = {"default_format": format} if format != FormatChoice.default else {}
    options |= {"client_protocol_version": str(choice.revision)} if choice.revision else {}
    is_name = choice.override.isascii() and choice.override.isalnum()
    return ReplyForm(options, {"X-ClickHouse-Format": choice.override} if is_name else {})


def _relayed(reply: RelayedReply) -> FormattedResult:
    headers = {
        name: value
        for name, value in reply.headers.items()
        if name.lower().startswith("x-clickhouse-") and name.lower() not in _OURS
    }
    result = FormattedResult(reply.query_id, reply.zone, reply.stats, headers=headers)
    result.chunks, result.is_relayed = reply.chunks, True
    result.content_type = reply.headers.get("Content-Type", result.content_type)
    return result


async def _metrics(gateway: Gateway, access: Access, request: Request) -> Response:
    """They name no user, table or server, so they need no password."""
    try:
        access.admit(request.headers, {})
    except Error as error:
        return error_response(error)
    return Response(gateway.metrics(), media_type=_METRICS_TYPE)


def _query_log(call: HttpCall) -> Response:
    assert isinstance(call.session, UpstreamSession)
    session = call.session.session
    session.authenticate()
    entries = session.gateway.journal.entries(session.login.user)
    lines = "".join(json.dumps(entry) + "\n" for entry in entries)
    return Response(lines, media_type="application/x-ndjson")
