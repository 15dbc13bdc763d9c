"""Which releases a query must be judged on: one for each way in which they treat it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from sqlglot import exp

from shardjoin.rewriter.sql import settings_of
from shardjoin.semantics import releases
from shardjoin.semantics.releases import Feature, Span
from shardjoin.semantics.settings import Settings


def spans_for(nodes: Sequence[exp.Expr], settings: Settings) -> list[Span]:
    """`nodes` are all those of the query."""
    if settings.names_release:
        return [Span(settings.server.release, settings.server.release)]
    return releases.spans(_features_at_stake(nodes, settings))


def _features_at_stake(nodes: Sequence[exp.Expr], settings: Settings) -> Iterator[Feature]:
    yield releases.ANALYZER
    changed = set(settings.changed)
    for node in nodes:
        if isinstance(node, exp.Join) and node.side in ("RIGHT", "FULL"):
            yield releases.EXACT_GLOBAL_OUTER
        elif isinstance(node, exp.Join) and node.kind == "CROSS":
            yield releases.IGNORES_GLOBAL_CROSS
        elif isinstance(node, exp.Exists):
            yield releases.SCALAR_EXISTS
        elif isinstance(node, exp.Select):
            changed.update(settings_of(node))
    if "prefer_global_in_and_join" in changed:
        yield releases.PREFERS_GLOBAL_IN
    if changed & {"enable_analyzer", "allow_experimental_analyzer", "compatibility"}:
        yield releases.ONLY_ANALYZER
