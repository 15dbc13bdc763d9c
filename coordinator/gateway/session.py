"""One client of the gateway: its SET and USE, and the way in for its statements.

SET and USE are kept here and go with each request, so any replica can serve the next. Only what a
server must keep itself, such as a temporary table, ties the client to a session on one server.
"""

from __future__ import annotations

import threading
import uuid
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from typing import BinaryIO, TypeAlias, cast

from shardjoin.coordinator.gateway import inserts
from shardjoin.coordinator.gateway.analysis import NotAnalysed
from shardjoin.coordinator.gateway.evidence import NO_RIGHT
from shardjoin.coordinator.gateway.explain import explained, explanation
from shardjoin.coordinator.gateway.flight import Flight
from shardjoin.coordinator.gateway.gateway import Gateway
from shardjoin.coordinator.gateway.glance import Glance
from shardjoin.coordinator.gateway.kills import kill_matching
from shardjoin.coordinator.gateway.requester import Requester, StaleRoute
from shardjoin.coordinator.gateway.results import read_result
from shardjoin.coordinator.gateway.route import StatementRoute, Wishes, is_own_setting
from shardjoin.coordinator.gateway.statement import (
    ClientStatement,
    RelayedReply,
    ReplyForm,
    parameter_options,
    setting_options,
)
from shardjoin.coordinator.processes import LOGGED_CHARACTERS, Delivery, Record
from shardjoin.formats.result import Output
from shardjoin.rewriter.check.exact import KnownCluster
from shardjoin.rewriter.sql import parse
from shardjoin.rewriter.statements import Set, Statement, Use
from shardjoin.semantics.errors import Code, Error
from shardjoin.shard.peers import in_thread
from shardjoin.upstream.address import Address, Login
from shardjoin.upstream.client import LOOKUP_SECONDS, UpstreamCall
from shardjoin.upstream.request import Request

OnFlight: TypeAlias = Callable[[Flight], None]

_SESSION_SECONDS = 3600  # the most that a server allows by default
_STATEFUL = ("SET", "USE", "BEGIN", "START", "EXECUTE")


class GatewaySession:
    """Several threads may use one."""

    def __init__(
        self, gateway: Gateway, login: Login, settings: Mapping[str, object] | None = None
    ) -> None:
        self.gateway, self.login = gateway, login
        self._options = _updated({}, {**gateway.settings, **(settings or {})})
        self._pinned: tuple[Address, dict[str, str]] | None = (
            None  # a server, and our session there
        )

    def execute(
        self,
        statement: ClientStatement,
        on_start: OnFlight = lambda _: None,
        *,
        streaming: bool = True,
    ) -> Output:
        """The statement ends when its batches are used up, closed or dropped."""
        return cast(Output, self.answer(statement, None, on_start, streaming=streaming))

    def answer(
        self,
        statement: ClientStatement,
        form: ReplyForm | None,
        on_start: OnFlight,
        *,
        streaming: bool = True,
    ) -> Output | RelayedReply:
        """Given a `form`, what a server sends is passed on as it is."""
        query_id = statement.query_id or str(uuid.uuid4())
        flight = self.gateway.journal.start(query_id, self.login.user, statement.sql)
        with flight.working():
            on_start(flight)
            glance, requester, wishes = self._received(statement, flight, form)
            if self._took_effect(glance, requester):
                return _delivered(Output(), flight)
            if glance.word(0) == "KILL":
                kill_matching(glance, self.gateway.journal.running(), requester)
            observes = self.gateway.policy.observe_only
            if not observes and (inner := explained(glance)):
                route = self._route(inner, requester, wishes, at_a_glance=False)
                return _delivered(explanation(glance, route, requester, self.gateway), flight)
            with suppress(StaleRoute):
                route = self._route(glance, requester, wishes, at_a_glance=True)
                return self._run(statement, glance, route, requester, form, streaming)
            route = self._route(glance, requester, wishes, at_a_glance=False)
            requester = replace(requester, id_suffix="-again")  # the first may not have stopped yet
            return self._run(statement, glance, route, requester, form, streaming)

    def cluster_for(self, statement: ClientStatement) -> KnownCluster | None:
        """For `check` to judge it by; it is not run. None if it reads no sharded table."""
        flight = Flight(Record(str(uuid.uuid4()), "", self.login.user), lambda _: None)
        with closing(flight.resources), flight.working():
            glance, requester, _ = self._received(statement, flight, None)
            try:
                if (evidence := self.gateway.router.evidence(glance, requester)) is None:
                    return None
                if not evidence.may_see:
                    raise NotAnalysed(NO_RIGHT)
                analysis = evidence.analysis
                return KnownCluster(analysis.scope, evidence.placed(analysis.keyed))
            except NotAnalysed as failure:
                raise Error(Code.NOT_IMPLEMENTED, str(failure)) from None

    @property
    def options(self) -> Mapping[str, str]:
        """What SET and USE have left."""
        return self._options

    def authenticate(self) -> None:
        self.gateway.client.read(
            self.gateway.surveyor.recent().home,
            Request("SELECT 1", self.login, timeout=LOOKUP_SECONDS),
        )

    def close(self) -> None:
        """Returns at once. A server ends a session once its last timeout has passed."""
        pinned, self._pinned = self._pinned, None
        if pinned:
            options = {**pinned[1], "session_timeout": "1"}
            request = Request("SELECT 1", self.login, options, timeout=LOOKUP_SECONDS)

            def release() -> None:
                with suppress(Error):
                    self.gateway.client.read([pinned[0]], request)

            threading.Thread(target=release, name="end session", daemon=True).start()

    def _received(
        self, statement: ClientStatement, flight: Flight, form: ReplyForm | None
    ) -> tuple[Glance, Requester, Wishes]:
        """With the gateway's own settings taken out of the text and the options."""
        glance, options = Glance(statement.sql), _updated(self._options, statement.settings)
        own = [a for a in glance.assignments if is_own_setting(a.name, a.value)]
        options |= {each.name: each.value for each in own}
        wishes = Wishes.of(options)
        options = {n: value for n, value in options.items() if not is_own_setting(n, value)}
        options |= parameter_options(statement.parameters)
        options |= {"database": statement.database} if statement.database else {}
        replicas = self.gateway.surveyor.recent().home
        if self._pinned:
            replicas, options = (self._pinned[0],), options | self._pinned[1]
        external = {table.name: table.structure for table in statement.tables}
        reply = form.options if form else {}
        requester = Requester(
            self.gateway.client, replicas, self.login, {**options, **reply}, flight, external
        )
        return glance.without(own), requester, wishes

    def _took_effect(self, glance: Glance, requester: Requester) -> bool:
        """Whether it is a SET or a USE that we can keep. A server judges it first."""
        parsed: Statement | None = None
        if glance.word(0) in ("SET", "USE"):
            with suppress(Error):
                parsed = parse(glance.sql)
        if isinstance(parsed, Set):
            options = _updated(self._options, parsed.changes)
        elif isinstance(parsed, Use):
            options = {**self._options, "database": parsed.database}
        else:
            return False
        Wishes.of(options)
        sent = {name: value for name, value in options.items() if not is_own_setting(name, value)}
        requester.rows("SELECT 1", requester.identity | sent)
        self._options, requester.flight.stats.reason = options, "it holds for the session"
        return True

    def _route(
        self, glance: Glance, requester: Requester, wishes: Wishes, *, at_a_glance: bool
    ) -> StatementRoute:
        router, flight = self.gateway.router, requester.flight
        if not self.gateway.policy.observe_only:
            route = router.route(glance, requester, wishes, at_a_glance=at_a_glance)
        else:
            try:
                route = router.route(glance, requester, wishes, at_a_glance=at_a_glance)
                route = route.observed(glance.sql)
            except Error as error:
                flight.check()
                route = StatementRoute(f"observed: it would fail with {error.name}", glance.sql)
        stats = flight.stats
        stats.route, stats.reason, stats.unchecked = route.name, route.reason, route.is_unchecked
        flight.is_rewritten = not route.shuffle and route.sql != glance.sql
        if flight.is_rewritten and len(route.sql) <= LOGGED_CHARACTERS:
            flight.edited_sql = route.sql
        return route

    def _run(
        self,
        statement: ClientStatement,
        glance: Glance,
        route: StatementRoute,
        requester: Requester,
        form: ReplyForm | None,
        streaming: bool,
    ) -> Output | RelayedReply:
        flight = requester.flight
        if route.shuffle:
            self.gateway.journal.require_own_id(flight)
            return _delivered(route.shuffle.run(flight, streaming=streaming), flight)
        requester = replace(requester, premise=route.premise and in_thread(route.premise))
        return self._forwarded(statement, glance, route, requester, form)

    def _forwarded(
        self,
        statement: ClientStatement,
        glance: Glance,
        route: StatementRoute,
        requester: Requester,
        form: ReplyForm | None,
    ) -> Output | RelayedReply:
        flight, facts = requester.flight, self.gateway.surveyor.recent().facts
        is_stateful = glance.word(0) in _STATEFUL or "TEMPORARY" in glance.words[1:4]
        if is_stateful and not glance.is_read and not self._pinned:
            requester = self._pin(requester)
        request = _request(statement, glance, route, requester, form)
        if hasattr(data := statement.data, "readinto"):
            request = inserts.with_bytes(request, cast(BinaryIO, data), requester)
        elif data is not None:
            request = inserts.with_rows(request, data, requester, facts.zone)  # type: ignore[arg-type]
        if glance.word(0) in ("CREATE", "DROP", "ALTER", "RENAME", "EXCHANGE", "REPLACE", "ATTACH"):
            flight.resources.callback(self.gateway.surveyor.expire)
        if form is None:
            output = read_result(request, requester, facts)
            return _delivered(replace(output, format=glance.format), flight)
        call = requester.started(request)
        flight.resources.callback(_count_returned, flight, call)
        chunks = Delivery(call.chunks(), flight)
        return RelayedReply(flight.query_id, flight.stats, facts.zone, call.headers, chunks)

    def _pin(self, requester: Requester) -> Requester:
        """From now on a lost session is an error, and not a new one without its tables."""
        session = {"session_id": str(uuid.uuid4()), "session_timeout": str(_SESSION_SECONDS)}
        call = requester.started(Request("SELECT 1", self.login, session))
        b"".join(call.chunks())
        assert call.address
        self._pinned = call.address, {**session, "session_check": "1"}
        options = {**requester.options, **self._pinned[1]}
        return replace(requester, replicas=(call.address,), options=options)


def _request(
    statement: ClientStatement,
    glance: Glance,
    route: StatementRoute,
    requester: Requester,
    form: ReplyForm | None,
) -> Request:
    options = {**requester.options, **route.settings}
    for table in statement.tables:
        options[f"{table.name}_structure"] = table.structure
        options[f"{table.name}_format"] = table.format
    return Request(
        route.sql,
        requester.login,
        options,
        requester.query_id,
        is_read=glance.is_read,
        tables={table.name: table.data for table in statement.tables},
        headers=form.headers if form else {},
        as_get=statement.only_reads,
    )


def _updated(options: Mapping[str, str], settings: Mapping[str, object]) -> dict[str, str]:
    """A server applies options in their order, and takes none after `readonly`."""
    changes = setting_options(settings)
    if (level := options.get("readonly", "0")) != "0":
        changed = (name for name, value in changes.items() if value != options.get(name))
        if fixed := next((name for name in changed if level == "1" or name == "readonly"), None):
            raise Error(Code.READONLY, f"Cannot modify '{fixed}' setting in readonly mode")
    merged = {name: value for name, value in {**options, **changes}.items() if value is not None}
    return dict(sorted(merged.items(), key=lambda p: (p[0] != "profile", p[0] == "readonly")))


def _count_returned(flight: Flight, call: UpstreamCall) -> None:
    flight.bytes_returned = call.received


def _delivered(output: Output, flight: Flight) -> Output:
    output = replace(output, stats=flight.stats, query_id=flight.query_id)
    if not output.names:
        flight.end()
        return output
    return replace(output, batches=Delivery(output.batches, flight))
