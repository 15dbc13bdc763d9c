"""One query's findings on all the releases in question, and the edits that fix them on all."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from sqlglot import exp

from shardjoin.rewriter.catalog import TableName
from shardjoin.rewriter.check.faults import link_faults
from shardjoin.rewriter.check.final import final_faults
from shardjoin.rewriter.check.finding import Fault, Finding, FindingKind
from shardjoin.rewriter.check.merges import setting_faults
from shardjoin.rewriter.check.releases import spans_for
from shardjoin.rewriter.check.remedies import remedy_of
from shardjoin.rewriter.check.unknown import correlated_faults, unchecked_calls, unchecked_links
from shardjoin.rewriter.modes.auto import Auto, Choice, Repair
from shardjoin.rewriter.modes.changes import Action
from shardjoin.rewriter.modes.dispatch import under
from shardjoin.rewriter.modes.edits import Edit
from shardjoin.rewriter.modes.expansion import as_written, views_around
from shardjoin.rewriter.modes.prover import Prover
from shardjoin.rewriter.modes.syntax import (
    ancestors,
    called_name,
    descendants,
    is_inside,
    references_to,
)
from shardjoin.rewriter.modes.text_edits import text_edits
from shardjoin.rewriter.modes.visitors import (
    InJoinSubqueriesPreprocessor,
    NonGlobalTableVisitor,
    link_at,
    settings_for,
)
from shardjoin.rewriter.sql import place, span
from shardjoin.semantics.releases import Span, joined


@dataclass(frozen=True)
class Review:
    prover: Prover
    is_silenced: Callable[[FindingKind, int], bool] = lambda kind, line: (
        False
    )  # by a comment on that line
    at_hand: exp.Table | None = None  # of a mutation or a materialized view: see `link_faults`
    repair: Repair = Repair()  # noqa: RUF009
    edits_views: bool = False  # in a copy of their query, which takes the place of their name

    def findings(self) -> list[Finding]:
        # A view's warnings belong where it is defined. Its errors break this query too.
        shown = (f for f in self._faults if not (f.kind.is_warning and views_around(f.link.node)))
        return [self._finding(fault) for fault in shown if not self._is_silenced(fault)]

    @property
    def has_unchecked_link(self) -> bool:
        return any(fault.kind is FindingKind.UNCHECKED for fault in self._found)

    def edits(self, script: str) -> list[Edit]:
        return text_edits(self.prover.tree, self.fix.changes, script)

    def trusted(self) -> list[TableName]:
        """The tables on whose placement the query relies, once it is fixed."""
        return _trusted(self.fix)

    def worth_placing(self) -> list[TableName]:
        """Those on which it would rely as well, if they were vouched for."""
        return [name for name in _trusted(self._hoped) if not self.prover.layout.vouches_for(name)]

    @cached_property
    def fix(self) -> Auto:
        """Leaves alone what is silenced or unchecked, and the inside of a view."""
        left_alone = [f for f in self._faults if self._is_silenced(f) or self._is_beyond_repair(f)]
        in_views = filter(views_around, () if self.edits_views else filter(link_at, self._nodes))
        kept = [*in_views, *(node for f in left_alone for node in (f.link.node, f.node))]
        return (
            self._repaired(replace(self.repair, kept=frozenset(map(id, kept))))
            if kept
            else self._best
        )

    @cached_property
    def _nodes(self) -> list[exp.Expr]:
        return [self.prover.tree, *descendants(self.prover.tree)]

    @cached_property
    def _spans(self) -> list[Span]:
        return spans_for(self._nodes, self.prover.layout.scope.settings)

    @cached_property
    def _found(self) -> list[Fault]:
        """Faults of one kind at one place are one, in the words of the latest release."""
        everywhere = list(self._on_every_release())
        unchecked = {id(fault.link.node) for fault in everywhere if self._is_beyond_repair(fault)}
        faults, spans, scope = {}, defaultdict(list), self.prover.layout.scope
        for releases in self._spans if self._has_subquery else ():
            own = replace(scope, settings=under(scope.settings, releases.last))
            for fault in link_faults(self.prover, own, self.at_hand):
                if id(fault.link.node) not in unchecked:
                    faults[key := (fault.kind, id(fault.node))] = fault
                    spans[key].append(releases)
        for key, fault in faults.items():
            if (
                joined(spans[key]) != joined(self._spans)
                and fault.kind is not FindingKind.COULD_BE_LOCAL
            ):
                faults[key] = replace(fault, releases=tuple(joined(spans[key])))
        return [*everywhere, *faults.values()]

    @cached_property
    def _faults(self) -> list[Fault]:
        def holds(fault: Fault) -> bool:
            hoped = fault.kind is FindingKind.COULD_BE_LOCAL and _choice_for(fault, self._hoped)
            return fault.kind is not FindingKind.COULD_BE_LOCAL or bool(
                hoped and hoped.action is Action.LOCAL
            )

        return list(filter(holds, self._found))

    @cached_property
    def _has_subquery(self) -> bool:
        return any(isinstance(node, exp.Subquery) or link_at(node) for node in self._nodes)

    def _on_every_release(self) -> Iterator[Fault]:
        if self._has_subquery:
            yield from correlated_faults(self.prover)
        yield from unchecked_calls(self._nodes, self.prover.layout.scope)
        for select in (node for node in self._nodes if isinstance(node, exp.Select)):
            settings = settings_for(select, self.prover.layout.scope)
            yield from unchecked_links(select, self.prover)
            yield from final_faults(select, settings, self.prover)
            yield from setting_faults(select, settings, self.prover)

    @cached_property
    def _best(self) -> Auto:
        return self._repaired(self.repair)

    @cached_property
    def _hoped(self) -> Auto:
        return (
            self._repaired(replace(self.repair, trusts_all=True))
            if self._best.unvouched
            else self._best
        )

    def _repaired(self, repair: Repair) -> Auto:
        releases = tuple(span.last for span in self._spans)
        auto = Auto(self.prover.changes(), self.prover, repair, releases, self.at_hand)
        # Nothing but another table helps in a scalar subquery, or where a query is not sent on.
        for fault in self._found:
            is_alone = self.at_hand or fault.link.word in ("subquery", "EXISTS")
            if fault.kind is FindingKind.MAY_LOSE_ROWS and is_alone and not fault.remedy:
                for use in list(NonGlobalTableVisitor(fault.link, auto.changes)):
                    auto.read_all_parts(use)
        InJoinSubqueriesPreprocessor(auto.changes, auto, always_auto=True).visit(self.prover.tree)
        return auto

    def _is_silenced(self, fault: Fault) -> bool:
        return self.is_silenced(fault.kind, place(_shown_at(fault))[0] or 0)

    def _is_beyond_repair(self, fault: Fault) -> bool:
        return bool(fault.remedy) and fault.kind in (FindingKind.UNCHECKED, FindingKind.REFUSED)

    def _finding(self, fault: Fault) -> Finding:
        node = _shown_at(fault)
        (line, column), (start, end) = place(node), span(node)
        reason, remedy, trusts = fault.reason, fault.remedy, tuple[TableName, ...]()
        if not remedy:
            choice, hoped = (_choice_for(fault, auto) for auto in (self._best, self._hoped))
            remedy = remedy_of(fault, self._best, choice, self._hoped, hoped)
            trusts = choice.trusts if choice else ()
        if views := views_around(fault.link.node):
            reason, remedy = (
                f"in the view {called_name(views[0])}, {reason}",
                f"in the view, {remedy}",
            )
        at = (line or 1, column or 1, end - start)
        return Finding(fault.kind, *at, reason, remedy, trusts).on(fault.releases)


def _trusted(auto: Auto) -> list[TableName]:
    return list(dict.fromkeys(name for choice in auto.choices.values() for name in choice.trusts))


def _choice_for(fault: Fault, auto: Auto) -> Choice | None:
    """That of its own JOIN or IN, or of the one around it that takes it along."""
    path = (fault.link.node, *ancestors(fault.link.node))
    return next(filter(None, (auto.choices.get(id(node)) for node in path)), None)


def _shown_at(fault: Fault) -> exp.Expr:
    """A table that comes in through a CTE or view is shown where the JOIN or IN names that."""
    references = (r for r in references_to(fault.node) if is_inside(r, fault.link.right))
    return as_written([fault.node, *references][-1])
