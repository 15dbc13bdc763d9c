"""The route of a statement that reads sharded tables. In the order tried:

1. Its exact form moves no rows, or broadcasts few: that form is forwarded.
2. Our engine can run it: shuffled.
3. It has an exact form, however slow: that is forwarded.
4. It is refused, since ClickHouse may give a wrong answer.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from shardjoin.coordinator.gateway import broadcast, finals
from shardjoin.coordinator.gateway.analysis import Analysis, NotAnalysed
from shardjoin.coordinator.gateway.evidence import NO_RIGHT, Evidence
from shardjoin.coordinator.gateway.glance import Glance, without_strings
from shardjoin.coordinator.gateway.lazy import lazy
from shardjoin.coordinator.gateway.result_filter import RESULT_FILTER, with_filter_outside
from shardjoin.coordinator.gateway.route import (
    FORWARDED,
    SHUFFLED,
    UNCHANGED,
    StatementRoute,
    Wishes,
)
from shardjoin.coordinator.shuffle import Declined, PreparedShuffle, Shuffler, ShuffleRequest
from shardjoin.rewriter.catalog import TableName
from shardjoin.rewriter.check.exact import ExactForm
from shardjoin.rewriter.check.finding import Finding, FindingKind
from shardjoin.rewriter.modes.text_edits import MODE_SETTING
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.releases import ANALYZER, OLDEST
from shardjoin.semantics.wording import counted
from shardjoin.upstream.parts import Size
from shardjoin.upstream.placement import Standing

# A server that skips shards trusts the sharding key as blindly as a local join does.
SKIPPING = ("optimize_skip_unused_shards", "force_optimize_skip_unused_shards")
WAY_OUT = f"Set {MODE_SETTING} to one of ClickHouse's modes to have it run as it is written"

_WRONG = (FindingKind.MAY_LOSE_ROWS, FindingKind.REPEATS_ROWS, FindingKind.UNMERGED_ROWS)
_INEXACT = "GLOBAL is not exact here"
_OLD_SERVER = "this release cannot send a join with qualified names to the shards"


@dataclass(frozen=True)
class RouteChoice:
    glance: Glance
    wishes: Wishes
    evidence: Evidence
    shuffler: Shuffler
    may_read_rows: bool  # to learn how many there are, or where they lie

    def route(self) -> StatementRoute:
        form, declined = self._form, ""
        if unknown := next((e for e in form.errors if e.kind is FindingKind.UNCHECKED), None):
            raise NotAnalysed(self._told(unknown.reason))
        if self.wishes.route != FORWARDED and (why := self._why_shuffle()):
            prepared = self._prepared()
            if not isinstance(prepared, Declined):
                return StatementRoute(self._reason(why), form.sql, prepared, self._details(None))
            declined = f"it is not shuffled, since {without_strings(prepared.reason)}"
        how = self._how_forwarded(form)
        if fault := _wrong(form):
            if (mended := next(self._with_exact_finals(), None)) is None:
                message = (
                    f"ClickHouse may give a wrong answer: {self._reason(fault.reason, declined)}"
                )
                raise Error(Code.NOT_IMPLEMENTED, f"{message}. {WAY_OUT}")
            form, how = mended
        route = StatementRoute(self._reason(how, declined), form.sql, None, self._details(form))
        route = route if self._placed >= self._analysis.keyed else self._reading_all_shards(route)
        return self._filtering_last(route)

    def _filtering_last(self, route: StatementRoute) -> StatementRoute:
        condition = self.evidence.settings.get(RESULT_FILTER)
        if not (
            condition
            and self.glance.is_query
            and self._analysis.scope.settings.server.has(ANALYZER)
        ):
            return route
        return replace(
            route,
            reason=route.reason.replace(UNCHANGED, f"the initiator applies {RESULT_FILTER}"),
            sql=with_filter_outside(Glance(route.sql), condition),
            settings={**route.settings, RESULT_FILTER: ""},
        )

    def _reading_all_shards(self, route: StatementRoute) -> StatementRoute:
        if not self._skipping:
            return route
        text = Glance(route.sql)
        sql = text.without([each for each in text.assignments if each.name in SKIPPING]).sql
        reason = route.reason.replace(UNCHANGED, "no shard is skipped")
        return replace(route, reason=reason, sql=sql, settings=dict.fromkeys(self._skipping, "0"))

    @property
    def _analysis(self) -> Analysis:
        return self.evidence.analysis

    @property
    def _skipping(self) -> list[str]:
        return list(filter(self.evidence.is_on, SKIPPING))

    @lazy
    def _placed(self) -> frozenset[TableName]:
        """Placement is looked at only if the statement would gain by it."""
        analysis = self._analysis
        return self.evidence.placed(analysis.keyed if self._skipping else analysis.worth_verifying)

    @lazy
    def _form(self) -> ExactForm:
        return self._form_of(self._analysis, self._placed)

    def _form_of(self, analysis: Analysis, placed: frozenset[TableName]) -> ExactForm:
        is_edited = analysis.form(placed).sql != self.glance.sql
        in_views = not (is_edited and self.evidence.closed_view)
        # Such a server forgets tables' names and aliases in a join that it sends to the shards.
        is_old = self.evidence.survey.facts.release < OLDEST
        on_initiator = is_old and analysis.qualifies_joined_columns
        is_sent = is_edited or "GLOBAL" in self.glance.words or analysis.form(placed).relies_on
        on_initiator = on_initiator and bool(is_sent)
        return analysis.form(placed, in_views=in_views, on_initiator=on_initiator)

    def _why_shuffle(self) -> str | None:
        form = self._form
        if self.wishes.route == SHUFFLED:
            return "the client asked for it"
        if fault := _wrong(form) or next(
            (e for e in form.errors if e.kind is FindingKind.REFUSED), None
        ):
            return fault.reason
        if self._analysis.form(self._placed).joins_on_initiator:
            return _INEXACT
        if not self.glance.is_query:
            return None
        if form.joins_on_initiator:
            rows = max((size.rows for size in self.evidence.sizes.values()), default=0)
            return _OLD_SERVER if rows > self.wishes.broadcast_rows else None
        return next(self._large_sides(), None)

    def _large_sides(self) -> Iterator[str]:
        sql, evidence = self._form.sql, self.evidence
        for side, tables in self._analysis.broadcast_sides(sql):
            size = max((evidence.sizes.get(name, Size()) for name in tables), default=Size())
            most = broadcast.most_rows(size, self.wishes.broadcast_rows, evidence.settings)
            if size.rows > most and not (
                self.may_read_rows and broadcast.is_reduced_to(most, side, sql, evidence.requester)
            ):
                yield f"GLOBAL would send over {counted(most, 'row')} to every shard"

    def _prepared(self) -> PreparedShuffle | Declined:
        evidence, requester = self.evidence, self.evidence.requester
        if not self.glance.is_query:
            return Declined("it is no SELECT")
        if requester.has_session or requester.external:
            return Declined("its session or its external data is on one server")
        for cluster in self._analysis.clusters:
            if why := evidence.survey.layout.why_unreadable(cluster):
                return Declined(why)
        if not evidence.may_see:
            return Declined(NO_RIGHT)
        # Our engine would read the initiator's part of a local table, where all of it is meant.
        analysis = self._analysis
        sql = analysis.sql
        if analysis.names_a_part:
            sql = analysis.form(frozenset(), in_views=not evidence.closed_view).sql
        request = ShuffleRequest(
            sql,
            evidence.survey,
            requester.login,
            requester.options,
            lambda name: bool(evidence.placed(self._analysis.keyed & {name})),
            evidence.sizes,
            requester.flight.query_id,
        )
        return self.shuffler.prepare(request)

    def _with_exact_finals(self) -> Iterator[tuple[ExactForm, str]]:
        analysis, evidence = self._analysis, self.evidence
        unseen = {n for n, trust in evidence.trust.items() if trust[0] is not Standing.MISPLACED}
        hoped = self._form_of(analysis, self._placed | unseen)
        if not _wrong(hoped) and self.may_read_rows:
            release = evidence.survey.facts.release
            found = finals.counted_in_place(
                unseen - self._placed, analysis.scope, release, evidence.requester
            )
            # Such a count says nothing of the right to read local tables, so no join relies on it.
            form = self._form_of(analysis, self._placed | found)
            if not _wrong(form) and (evidence.may_read_local or not form.relies_on):
                yield form, "FINAL is exact, since a count found every row in place"
        if (sql := finals.with_latest_versions(analysis)) != analysis.sql and evidence.may_see:
            form = self._form_of(Analysis(sql, analysis.scope, analysis.temporary), self._placed)
            if not _wrong(form):
                yield form, "the initiator keeps the latest versions, in place of FINAL"

    def _how_forwarded(self, form: ExactForm) -> str:
        if form.joins_on_initiator:
            is_inexact = self._analysis.form(self._placed).joins_on_initiator
            return f"the initiator joins, since {_INEXACT if is_inexact else _OLD_SERVER}"
        said = ["in place, since placement is verified"] * bool(form.relies_on)
        said += ["GLOBAL is exact"] * bool(self._analysis.broadcast_sides(form.sql))
        if not said and self._placed and _wrong(self._analysis.form(frozenset())):
            return "FINAL is exact, since placement is verified"
        return " and ".join(said) or (UNCHANGED if form.sql == self.glance.sql else "with edits")

    def _reason(self, first: str, last: str = "") -> str:
        doubts = dict.fromkeys(
            trust.reason for trust in self.evidence.trust.values() if trust.reason
        )
        parts = (first, *(f"placement is not verified: {doubt}" for doubt in doubts), last)
        return self._told("; ".join(filter(None, parts)))

    def _details(self, form: ExactForm | None) -> tuple[str, ...]:
        lines = [f"{name}: {trust.standing}" for name, trust in sorted(self.evidence.trust.items())]
        decisions = form.decisions if form else ()
        lines += [f"{each.table}: {each.action}, since {each.reason}" for each in decisions]
        return tuple(lines) if lines and self.evidence.may_see else ()

    def _told(self, text: str) -> str:
        return text if text == UNCHANGED or self.evidence.may_see else NO_RIGHT


def _wrong(form: ExactForm) -> Finding | None:
    """A client that asks for each shard's groups apart gets them, and skipping is turned off."""
    faults = (error for error in form.errors if error.kind in _WRONG)
    settings = ("distributed_group_by_no_merge", SKIPPING[0])
    return next((f for f in faults if not any(name in f.reason for name in settings)), None)
