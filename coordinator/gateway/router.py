"""Chooses a statement's route. In the order tried:

1. It needs no change, or its client chose one of ClickHouse's modes: forwarded as written.
2. It cannot be analysed: forwarded as written, and marked unchecked.
3. Its exact form moves no rows, or broadcasts few: that form is forwarded.
4. Our engine can run it: shuffled.
5. It has an exact form, however slow: that is forwarded.
6. It is refused, since ClickHouse would give a wrong answer.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from shardjoin.coordinator.gateway import broadcast, reach
from shardjoin.coordinator.gateway.analysis import Analysis, Analyst, NotAnalysed
from shardjoin.coordinator.gateway.glance import Glance
from shardjoin.coordinator.gateway.requester import Profiles, Requester
from shardjoin.coordinator.gateway.route import FORWARDED, SHUFFLED, Policy, Route, Wishes
from shardjoin.coordinator.shuffle import Declined, PreparedShuffle, Shuffler, ShuffleRequest
from shardjoin.rewriter.catalog import TableName
from shardjoin.rewriter.check.exact import ExactForm
from shardjoin.rewriter.check.finding import Kind
from shardjoin.rewriter.modes.text_edits import MODE_SETTING
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.wording import counted
from shardjoin.upstream.parts import Size, sizes
from shardjoin.upstream.placement import Standing, Trust, Verifier
from shardjoin.upstream.servers import Inquirer
from shardjoin.upstream.survey import Survey, Surveyor

UNCHANGED = "it needs no change"

# How old a user's profile may be. A single scan must not cost a second request each time.
_FOR_A_SCAN_SECONDS, _FOR_A_JOIN_SECONDS = 60, 1
_SKIPPING = ("optimize_skip_unused_shards", "force_optimize_skip_unused_shards")
_WRONG = (Kind.MAY_LOSE_ROWS, Kind.REPEATS_ROWS, Kind.UNMERGED_ROWS)


@dataclass(frozen=True)
class Router:
    inquirer: Inquirer
    surveyor: Surveyor
    verifier: Verifier
    shuffler: Shuffler
    policy: Policy
    profiles: Profiles
    analyst: Analyst

    def route(self, glance: Glance, requester: Requester, wishes: Wishes) -> Route:
        if not glance.runs_a_query:
            return Route(UNCHANGED, glance.sql)
        asked = {**requester.options, **{a.name: a.value for a in glance.assignments}}
        if MODE_SETTING in asked:
            return Route(f"the client set {MODE_SETTING}", glance.sql)
        if wishes.route != SHUFFLED and self._is_plain(glance, requester, asked):
            return Route(UNCHANGED, glance.sql)
        profile = self.profiles.of(requester, _FOR_A_JOIN_SECONDS)  # so no stranger costs us more
        given = (value for name, value in requester.options.items() if name.startswith("param_"))
        survey, names = self._surveyed(glance.names.union(given))
        if not reach.may_be_sharded(glance, names, survey):
            return Route(UNCHANGED, glance.sql)
        requester.flight.is_notable = True
        settings = {**profile.settings, **requester.options}
        database = requester.options.get("database") or profile.database
        try:
            temporary = requester.temporary_tables(names)
            analysis = self.analyst.analysis(glance.sql, survey, database, settings, temporary)
            settings |= asked
            return _Choice(self, glance, requester, wishes, survey, analysis, settings).route()
        except NotAnalysed as failure:
            if not self.policy.strict:
                return Route(f"unchecked: {failure}", glance.sql, is_unchecked=True)
            message = f"The gateway is strict, and cannot check this statement: {failure}"
            raise Error(Code.NOT_IMPLEMENTED, f"{message}. {_WAY_OUT}") from None

    def _is_plain(self, glance: Glance, requester: Requester, asked: Mapping[str, str]) -> bool:
        survey = self.surveyor.recent()
        if not reach.is_single_scan(glance, survey):
            return False
        if self.surveyor.is_behind and glance.only_source != (None, ""):
            return False  # the table may have become a view
        if not reach.scans_distributed(glance, survey):
            return True
        settings = {**self.profiles.of(requester, _FOR_A_SCAN_SECONDS).settings, **asked}
        return not any(_is_on(settings, name) for name in ("final", *_SKIPPING))

    def _surveyed(self, named: Collection[str]) -> tuple[Survey, set[str]]:
        """With all the names that are reached. A changed view may lead to other tables."""
        names = reach.names_reached(named, self.surveyor.recent())
        while True:
            survey = self.surveyor.current(names)
            if (reached := reach.names_reached(named, survey)) <= names:
                return survey, reached
            names |= reached


_WAY_OUT = f"Set {MODE_SETTING} to one of ClickHouse's modes to have it run as it is written"


@dataclass(frozen=True)
class _Choice:
    """For one statement that reads sharded tables."""

    router: Router
    glance: Glance
    requester: Requester
    wishes: Wishes
    survey: Survey
    analysis: Analysis
    settings: Mapping[str, str]

    def route(self) -> Route:
        form = self._form
        if unknown := next((e for e in form.errors if e.kind is Kind.UNCHECKED), None):
            raise NotAnalysed(self._told(unknown.reason))
        why, declined = self._why_shuffle(), ""
        if why and self.wishes.route != FORWARDED:
            prepared = self._prepared()
            if not isinstance(prepared, Declined):
                return Route(self._reason(why), form.sql, prepared, self._details(decisions=False))
            cause = "it takes a secret" if self.glance.shown != self.glance.sql else prepared.reason
            declined = f"it is not shuffled, since {cause}"
        if wrong := next((error for error in form.errors if error.kind in _WRONG), None):
            causes = "; ".join(filter(None, (wrong.reason, *self._doubted(), declined)))
            message = f"ClickHouse may give a wrong answer: {self._told(causes)}. {_WAY_OUT}"
            raise Error(Code.NOT_IMPLEMENTED, message)
        reason = self._reason(self._how_forwarded(), declined)
        return Route(reason, form.sql, None, self._details(), settings=self._no_skipping())

    @cached_property
    def _form(self) -> ExactForm:
        """Placement is looked at only if the statement would gain by it."""
        form = self.analysis.form(self._placed)
        if self.analysis.has_views and form.sql != self.glance.sql and not self._may_see:
            # A view may show what its reader could not read, and its text is not for that reader.
            return self.analysis.form(self._placed, in_views=False)
        return form

    @cached_property
    def _trust(self) -> Mapping[TableName, Trust]:
        wanted = self.analysis.worth_verifying
        if any(_is_on(self.settings, name) for name in _SKIPPING):
            wanted = self.analysis.keyed
        return self._verified(wanted)

    def _verified(self, names: Collection[TableName]) -> Mapping[TableName, Trust]:
        is_own = self.requester.login == self.router.inquirer.login
        if _is_on(self.settings, "apply_mutations_on_fly"):
            return dict.fromkeys(names, Trust(Standing.UNKNOWN, "mutations are applied on the fly"))
        if names and not is_own and not self._may_read_local:
            return dict.fromkeys(names, Trust(Standing.UNKNOWN, _NO_RIGHT))
        check = self.requester.flight.check
        return self.router.verifier.verify(self.survey, names, for_own_user=is_own, check=check)

    @property
    def _placed(self) -> frozenset[TableName]:
        return frozenset(n for n, trust in self._trust.items() if trust[0] is Standing.VERIFIED)

    @cached_property
    def _may_read_local(self) -> bool:
        """A shard may run its part as another user, so the client's rights are proved first."""
        return self.requester.may_read(self.analysis.tables | self.analysis.local_tables)

    @cached_property
    def _may_see(self) -> bool:
        """Whether it may be told of keys, sizes and views, which we read as another user."""
        is_own = self.requester.login == self.router.inquirer.login
        return is_own or self._may_read_local or self.requester.may_read(self.analysis.tables)

    @cached_property
    def _sizes(self) -> Mapping[TableName, Size]:
        return sizes(self.router.inquirer, self.survey, self.analysis.tables)

    def _why_shuffle(self) -> str | None:
        form = self._form
        if self.wishes.route == SHUFFLED:
            return "the client asked for it"
        if fault := next((e for e in form.errors if e.kind in (*_WRONG, Kind.REFUSED)), None):
            return fault.reason
        if form.joins_on_initiator:
            return "GLOBAL is not exact here"
        is_ours = form.sql != self.glance.sql and self.wishes.route != FORWARDED
        return next(self._large_sides(), None) if is_ours and self.glance.is_query else None

    def _large_sides(self) -> Iterator[str]:
        sql = self._form.sql
        for side, tables in self.analysis.broadcast_sides(sql):
            size = max((self._sizes.get(name, Size()) for name in tables), default=Size())
            most = broadcast.most_rows(size, self.wishes.broadcast_rows, self.settings)
            may_ask = not self.router.policy.observe_only
            if size.rows > most and not (
                may_ask and broadcast.is_reduced_to(most, side, sql, self.requester)
            ):
                yield f"GLOBAL would send over {counted(most, 'row')} to every shard"

    def _prepared(self) -> PreparedShuffle | Declined:
        requester, survey = self.requester, self.survey
        if not self.glance.is_query:
            return Declined("it is no SELECT")
        if requester.has_session or requester.external:
            return Declined("its session or its external data is on one server")
        for cluster in self.analysis.clusters:
            if why := survey.layout.why_unreadable(cluster):
                return Declined(why)
        if not self._may_see:
            return Declined(_NO_RIGHT)
        trust = dict(self._trust)

        def is_placed(name: TableName) -> bool:
            if name not in trust:
                trust.update(self._verified([name]))
            return trust[name].standing is Standing.VERIFIED

        request = ShuffleRequest(
            self.glance.sql,
            survey,
            requester.login,
            requester.options,
            lambda name: name in self.analysis.keyed and is_placed(name),
            self._sizes,
            requester.flight.query_id,
        )
        return self.router.shuffler.prepare(request)

    def _how_forwarded(self) -> str:
        form = self._form
        if form.joins_on_initiator:
            return "the initiator joins, since GLOBAL is not exact here"
        actions = {decision.action for decision in form.decisions}
        said = [
            text
            for text, holds in (
                ("in place, since placement is verified", form.relies_on or "local" in actions),
                ("GLOBAL is exact", "global" in actions),
            )
            if holds
        ]
        return " and ".join(said) or (UNCHANGED if form.sql == self.glance.sql else "with edits")

    def _no_skipping(self) -> dict[str, str]:
        """A server that skips shards trusts the sharding key as blindly as a local join does."""
        is_safe = self._placed >= self.analysis.keyed
        return {name: "0" for name in _SKIPPING if not is_safe and _is_on(self.settings, name)}

    def _doubted(self) -> list[str]:
        reasons = (trust.reason for trust in self._trust.values() if trust.reason)
        return [f"placement is not verified: {reason}" for reason in dict.fromkeys(reasons)]

    def _reason(self, first: str, last: str = "") -> str:
        return self._told("; ".join(filter(None, (first, *self._doubted(), last))))

    def _details(self, *, decisions: bool = True) -> tuple[str, ...]:
        lines = [f"{name}: {trust.standing}" for name, trust in sorted(self._trust.items())]
        if decisions:
            lines += [f"{d.table}: {d.action}, since {d.reason}" for d in self._form.decisions]
        return tuple(lines) if lines and self._may_see else ()

    def _told(self, text: str) -> str:
        return text if text == UNCHANGED or self._may_see else _NO_RIGHT


_NO_RIGHT = "the user may not read all of these tables and their local tables"


def _is_on(settings: Mapping[str, str], name: str) -> bool:
    return settings.get(name, "0").lower() not in ("0", "false")
