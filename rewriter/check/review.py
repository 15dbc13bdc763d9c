"""One query's findings, each with its remedy, and the edits that fix them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from sqlglot import exp

from shardjoin.rewriter.catalog import TableName
from shardjoin.rewriter.check.faults import Fault, find_faults
from shardjoin.rewriter.check.finding import Finding, Kind
from shardjoin.rewriter.modes.auto import Auto, Choice, Repair
from shardjoin.rewriter.modes.changes import Action, Changes, alias_for
from shardjoin.rewriter.modes.edits import Edit
from shardjoin.rewriter.modes.expansion import as_written, views_around
from shardjoin.rewriter.modes.prover import Prover
from shardjoin.rewriter.modes.syntax import (
    ancestors,
    descendants,
    is_inside,
    references_to,
    sources,
)
from shardjoin.rewriter.modes.text_edits import text_edits
from shardjoin.rewriter.modes.visitors import InJoinSubqueriesPreprocessor, link_at
from shardjoin.rewriter.sql import place, span
from shardjoin.rewriter.sql.nodes import written_name


@dataclass(frozen=True)
class Review:
    prover: Prover
    is_silenced: Callable[[Kind, int], bool]  # by a comment, on that line

    def findings(self) -> list[Finding]:
        # A view's warnings belong where it is defined. Its errors break this query too.
        shown = (f for f in self._faults if not (f.kind.is_warning and views_around(f.link.node)))
        return [self._finding(fault) for fault in shown if not self._is_silenced(fault)]

    def edits(self, script: str) -> list[Edit]:
        return text_edits(self.prover.tree, self._fix.changes, script)

    def trusted(self) -> list[TableName]:
        """The tables on whose placement the query relies, once it is fixed."""
        return [name for choice in self._fix.choices.values() for name in choice.trusts]

    @cached_property
    def _faults(self) -> list[Fault]:
        return find_faults(self.prover)

    @cached_property
    def _best(self) -> Auto:
        return self._repaired(frozenset())

    @cached_property
    def _fix(self) -> Auto:
        """Leaves alone what is silenced or unchecked, and the inside of a view."""
        left_alone = [f for f in self._faults if f.kind is Kind.UNCHECKED or self._is_silenced(f)]
        in_views = (n for n in descendants(self.prover.tree) if link_at(n) and views_around(n))
        kept = [*in_views, *(node for f in left_alone for node in (f.link.node, f.node))]
        return self._repaired(frozenset(map(id, kept))) if kept else self._best

    def _repaired(self, kept: frozenset[int]) -> Auto:
        auto = Auto(Changes(self.prover.layout.scope), self.prover, Repair(kept))
        InJoinSubqueriesPreprocessor(auto.changes, auto, always_auto=True).visit(self.prover.tree)
        return auto

    def _is_silenced(self, fault: Fault) -> bool:
        return self.is_silenced(fault.kind, place(_shown_at(fault))[0] or 0)

    def _finding(self, fault: Fault) -> Finding:
        node = _shown_at(fault)
        (line, column), (start, end) = place(node), span(node)
        choice = self._choice_for(fault)
        remedy = self._remedy(fault, choice)
        reason = fault.reason
        if fault.kind in (Kind.REFUSED, Kind.READS_EVERY_SHARD) and choice:
            because = "exact, since" if choice.action is Action.LOCAL else "it cannot be local:"
            remedy = f"{remedy} ({because} {choice.reason})"
        if views := views_around(fault.link.node):
            reason, remedy = f"in the view {views[0].name}, {reason}", f"in the view, {remedy}"
        trusts = choice.trusts if choice and fault.kind is not Kind.UNCHECKED else ()
        return Finding(fault.kind, line or 1, column or 1, end - start, reason, remedy, trusts)

    def _choice_for(self, fault: Fault) -> Choice | None:
        """That of its own JOIN or IN, or of the one around it that takes it along."""
        path = (fault.link.node, *ancestors(fault.link.node))
        return next(filter(None, (self._best.choices.get(id(node)) for node in path)), None)

    def _remedy(self, fault: Fault, choice: Choice | None) -> str:
        if fault.kind is Kind.UNCHECKED:
            return "check it yourself, and silence this"
        changes, link = self._best.changes, fault.link
        steps = []
        if choice and choice.action is Action.INITIATOR and (select := link.node.parent_select):
            left = sources(select)[0]
            wrapped = f"(SELECT * FROM {written_name(left)}) AS {alias_for(left)}"
            steps.append(f"move the join to the initiator with FROM {wrapped}")
        if id(link.node) in changes.toggled:
            steps.append("drop GLOBAL" if link.is_global else f"write GLOBAL {link.word}")
        for node in (link.right, *descendants(link.right)):
            if rename := changes.renames.get(id(node)):
                steps.append(f"read {rename.to} in place of {written_name(node)}")
        if fault.kind is Kind.ASSUMES_COPIES:
            flag = f"--replicated {fault.node.name}"
            return f"{' and '.join(steps)}; or, if every shard holds it, pass {flag}"
        return " and ".join(steps) or "read the Distributed table, with GLOBAL"


def _shown_at(fault: Fault) -> exp.Expr:
    """A table that comes in through a CTE or view is shown where the JOIN or IN names that."""
    references = (r for r in references_to(fault.node) if is_inside(r, fault.link.right))
    return as_written([fault.node, *references][-1])
