"""Sorts statements: most are forwarded at a glance, and the rest are analysed for `choice`.

A glance goes by a catalog that may be seconds old, in which a view may still be a table. To look
first would cost each small statement a round trip, so the look goes beside the statement:

    statement ──► server ──► reply held ──┬─ as it was ─► the client
    look      ──► server ─────────────────┴─ changed ───► killed, and routed with no glance
"""

from __future__ import annotations

from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from functools import partial

from shardjoin.coordinator.gateway import reach
from shardjoin.coordinator.gateway.analysis import Analyst, NotAnalysed
from shardjoin.coordinator.gateway.choice import SKIPPING, WAY_OUT, RouteChoice
from shardjoin.coordinator.gateway.evidence import Evidence, is_on
from shardjoin.coordinator.gateway.glance import Glance
from shardjoin.coordinator.gateway.requester import Profile, Profiles, Requester
from shardjoin.coordinator.gateway.result_filter import RESULT_FILTER
from shardjoin.coordinator.gateway.route import (
    SHUFFLED,
    UNCHANGED,
    GatewayPolicy,
    StatementRoute,
    Wishes,
)
from shardjoin.coordinator.shuffle import Shuffler
from shardjoin.rewriter.catalog import TableName
from shardjoin.rewriter.modes.text_edits import MODE_SETTING
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import unescape
from shardjoin.upstream.address import Address
from shardjoin.upstream.errors import Refusal
from shardjoin.upstream.placement import Verifier
from shardjoin.upstream.servers import Inquirer
from shardjoin.upstream.survey import Survey, Surveyor

# How old a user's profile may be. A single scan must not cost a second request each time.
_FOR_A_SCAN_SECONDS, _FOR_A_JOIN_SECONDS = 60, 1


@dataclass(frozen=True)
class Router:
    inquirer: Inquirer
    surveyor: Surveyor
    verifier: Verifier
    shuffler: Shuffler
    policy: GatewayPolicy
    profiles: Profiles = field(default_factory=Profiles)
    analyst: Analyst = field(default_factory=Analyst)

    def route(
        self, glance: Glance, requester: Requester, wishes: Wishes, *, at_a_glance: bool
    ) -> StatementRoute:
        if not (glance.runs_a_query or glance.only_types_a_query):
            return StatementRoute(UNCHANGED, glance.sql)
        asked = _asked(glance, requester)
        if asked.get(MODE_SETTING, "default").lower() != "default":
            return StatementRoute(f"the client set {MODE_SETTING}", glance.sql)
        if at_a_glance and wishes.route != SHUFFLED and (plain := self._plain(glance, requester)):
            return plain
        try:
            if (evidence := self.evidence(glance, requester)) is None:
                return StatementRoute(UNCHANGED, glance.sql)
            if glance.only_types_a_query:
                return _under_any_mode(glance, evidence)
            may_read_rows = not self.policy.observe_only
            return RouteChoice(glance, wishes, evidence, self.shuffler, may_read_rows).route()
        except NotAnalysed as failure:
            if not self.policy.strict:
                return StatementRoute(f"unchecked: {failure}", glance.sql, is_unchecked=True)
            message = f"The gateway is strict, and this statement is unchecked: {failure}"
            raise Error(Code.NOT_IMPLEMENTED, f"{message}. {WAY_OUT}") from None

    def evidence(self, glance: Glance, requester: Requester) -> Evidence | None:
        """None if the statement reads no sharded table."""
        profile = self.profiles.of(requester, _FOR_A_JOIN_SECONDS)  # so no stranger costs us more
        survey, names = self._surveyed(glance, _named_by_parameters(glance, requester))
        if not reach.may_be_sharded(glance, names, survey):
            return None
        requester.flight.is_notable = True
        settings = {**profile.settings, **requester.options}
        database = requester.options.get("database") or profile.database
        temporary = requester.temporary_tables(names)
        analysis = self.analyst.analysis(glance.sql, survey, database, settings, temporary)
        settings |= _asked(glance, requester)
        return Evidence(self.inquirer, self.verifier, survey, requester, analysis, settings)

    def _plain(self, glance: Glance, requester: Requester) -> StatementRoute | None:
        survey = self.surveyor.recent()
        if (source := glance.only_source) is None or reach.calls_a_query(glance, survey):
            return None
        database, table = source
        name = None
        if table and database not in reach.SYSTEM_DATABASES:
            database = database or requester.options.get("database")
            name = TableName(database or self._profile(requester).database, table)
            if name not in survey.definitions or not self._needs_nothing(
                survey.definitions[name], glance, requester
            ):
                return None
        calls = reach.may_call_own_function(glance, survey)
        premise = partial(self._is_as_surveyed, survey, name, calls, requester.replicas)
        return StatementRoute(UNCHANGED, glance.sql, premise=premise if name or calls else None)

    def _needs_nothing(self, definition: str, glance: Glance, requester: Requester) -> bool:
        """Whether a single scan of such a table is exact as it is."""
        if (kind := reach.kind_of(definition)) is not reach.TableKind.DISTRIBUTED:
            return kind is reach.TableKind.PLAIN
        settings = {**self._profile(requester).settings, **_asked(glance, requester)}
        is_changed = any(is_on(settings, name) for name in ("final", *SKIPPING))
        return not (is_changed or settings.get(RESULT_FILTER))

    def _profile(self, requester: Requester) -> Profile:
        return self.profiles.of(requester, _FOR_A_SCAN_SECONDS)

    def _is_as_surveyed(
        self, survey: Survey, name: TableName | None, calls: bool, replicas: Sequence[Address]
    ) -> bool:
        try:
            if calls and self.surveyor.functions(replicas, survey.facts) != survey.functions:
                return False
            now = name and self.surveyor.definition(replicas, name)
        except Error:  # the long way says why
            return False
        if name is None or now is None:
            return name is None
        return reach.kind_of(now) is reach.kind_of(survey.definitions[name])

    def _surveyed(self, glance: Glance, more: Set[str]) -> tuple[Survey, set[str]]:
        """With all the names that are reached. A changed view may lead to other tables."""
        survey, named = self.surveyor.recent(), glance.names | more
        names, calls = (
            reach.names_reached(named, survey),
            reach.may_call_own_function(glance, survey),
        )
        while True:
            try:
                survey = self.surveyor.current(names, with_functions=calls)
            except Refusal as refusal:  # of the gateway's own user, and not of the client
                raise NotAnalysed(f"the catalog cannot be read ({refusal.name})") from None
            if (reached := reach.names_reached(named, survey)) <= names:
                return survey, reached
            names |= reached


def _under_any_mode(glance: Glance, evidence: Evidence) -> StatementRoute:
    """`deny` would refuse a join that is not even run. A read-only user may not lift it."""
    if evidence.settings.get("readonly") == "1":
        return StatementRoute(UNCHANGED, glance.sql)
    return StatementRoute("its query is not run", glance.sql, settings={MODE_SETTING: "allow"})


def _named_by_parameters(glance: Glance, requester: Requester) -> set[str]:
    """Only those of type Identifier: the others are data, which no look-up may carry."""
    places = (at for at, word in enumerate(glance.words) if word == "IDENTIFIER")
    keys = (f"param_{glance.text(at - 2)}" for at in places if glance.word(at - 1) == ":")
    values = {unescape(requester.options[key]) for key in keys if key in requester.options}
    return values | {value.rpartition(".")[2] for value in values}


def _asked(glance: Glance, requester: Requester) -> dict[str, str]:
    return {**requester.options, **{each.name: each.value for each in glance.assignments}}
