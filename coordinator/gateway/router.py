"""Sorts statements: most are forwarded at a glance, and the rest are analysed for `choice`."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from shardjoin.coordinator.gateway import reach
from shardjoin.coordinator.gateway.analysis import Analyst, NotAnalysed
from shardjoin.coordinator.gateway.choice import SKIPPING, WAY_OUT, RouteChoice
from shardjoin.coordinator.gateway.evidence import Evidence, is_on
from shardjoin.coordinator.gateway.glance import Glance
from shardjoin.coordinator.gateway.requester import Profiles, Requester
from shardjoin.coordinator.gateway.route import (
    SHUFFLED,
    UNCHANGED,
    GatewayPolicy,
    StatementRoute,
    Wishes,
)
from shardjoin.coordinator.shuffle import Shuffler
from shardjoin.rewriter.modes.text_edits import MODE_SETTING
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import unescape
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

    def route(self, glance: Glance, requester: Requester, wishes: Wishes) -> StatementRoute:
        if not glance.runs_a_query:
            return StatementRoute(UNCHANGED, glance.sql)
        asked = _asked(glance, requester)
        if asked.get(MODE_SETTING, "default").lower() != "default":
            return StatementRoute(f"the client set {MODE_SETTING}", glance.sql)
        if wishes.route != SHUFFLED and self._is_plain(glance, requester, asked):
            return StatementRoute(UNCHANGED, glance.sql)
        try:
            if (evidence := self.evidence(glance, requester)) is None:
                return StatementRoute(UNCHANGED, glance.sql)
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
        survey, names = self._surveyed(glance.names | _named_by_parameters(glance, requester))
        if not reach.may_be_sharded(glance, names, survey):
            return None
        requester.flight.is_notable = True
        settings = {**profile.settings, **requester.options}
        database = requester.options.get("database") or profile.database
        temporary = requester.temporary_tables(names)
        analysis = self.analyst.analysis(glance.sql, survey, database, settings, temporary)
        settings |= _asked(glance, requester)
        return Evidence(self.inquirer, self.verifier, survey, requester, analysis, settings)

    def _is_plain(self, glance: Glance, requester: Requester, asked: Mapping[str, str]) -> bool:
        survey = self.surveyor.recent()
        if not reach.is_single_scan(glance, survey):
            return False
        assert glance.only_source
        if self.surveyor.is_behind and (table := glance.only_source[1]):
            survey, _ = self._surveyed([table])  # it may have become a view
            if not reach.is_single_scan(glance, survey):
                return False
        if not reach.scans_distributed(glance, survey):
            return True
        settings = {**self.profiles.of(requester, _FOR_A_SCAN_SECONDS).settings, **asked}
        return not any(is_on(settings, name) for name in ("final", *SKIPPING))

    def _surveyed(self, named: Collection[str]) -> tuple[Survey, set[str]]:
        """With all the names that are reached. A changed view may lead to other tables."""
        names = reach.names_reached(named, self.surveyor.recent())
        while True:
            try:
                survey = self.surveyor.current(names)
            except Refusal as refusal:  # of the gateway's own user, and not of the client
                raise NotAnalysed(f"the catalog cannot be read ({refusal.name})") from None
            if (reached := reach.names_reached(named, survey)) <= names:
                return survey, reached
            names |= reached


def _named_by_parameters(glance: Glance, requester: Requester) -> set[str]:
    """Only those of type Identifier: the others are data, which no look-up may carry."""
    places = (at for at, word in enumerate(glance.words) if word == "IDENTIFIER")
    keys = (f"param_{glance.text(at - 2)}" for at in places if glance.word(at - 1) == ":")
    values = {unescape(requester.options[key]) for key in keys if key in requester.options}
    return values | {value.rpartition(".")[2] for value in values}


def _asked(glance: Glance, requester: Requester) -> dict[str, str]:
    return {**requester.options, **{each.name: each.value for each in glance.assignments}}
