"""An INSERT … SELECT between two Distributed tables of one cluster, which each shard may run alone.

Under parallel_distributed_insert_select = 1 each shard runs the whole SELECT on its own rows, so
GROUP BY, DISTINCT and LIMIT see one shard. Under 2 it also keeps the result, whatever the key.
"""

from __future__ import annotations

from dataclasses import dataclass

from sqlglot import exp

from shardjoin.rewriter.modes.changes import Changes, TableUse
from shardjoin.rewriter.modes.dispatch import under
from shardjoin.rewriter.modes.edits import Edit
from shardjoin.rewriter.modes.layout import SchemaLayout
from shardjoin.rewriter.modes.prover import Prover
from shardjoin.rewriter.modes.syntax import sources
from shardjoin.rewriter.sql import StatementSource, span, tokenize
from shardjoin.rewriter.statements import Insert
from shardjoin.semantics.releases import PARALLEL_INSERT_SELECT, Span, spans

SETTING = "parallel_distributed_insert_select"


@dataclass(frozen=True)
class ParallelInsert:
    prover: Prover
    select: exp.Select
    source: TableUse
    stays_on_shards: bool
    releases: tuple[Span, ...]  # none: all that were asked about


def parallel_insert(insert: Insert, layout: SchemaLayout) -> ParallelInsert | None:
    scope = layout.scope
    table = scope.catalog.tables.get(insert.name.qualified(scope.database))
    if not (isinstance(insert.query, exp.Select) and table and table.distributed):
        return None
    level, every = dict(scope.settings.foreign).get(SETTING), spans([PARALLEL_INSERT_SELECT])
    by_default = [
        r for r in every if under(scope.settings, r.last).server.has(PARALLEL_INSERT_SELECT)
    ]
    if level == "0" or not (level or by_default) or len(sources(insert.query)) != 1:
        return None
    prover = Prover.of(insert.query, layout)
    assert isinstance(prover.tree, exp.Select)
    source = Changes(scope).use(sources(prover.tree)[0])
    if source is None or not source.is_sharded or source.table.distributed is None:
        return None
    ours, theirs = (
        scope.topology.cluster(t.cluster) for t in (table.distributed, source.table.distributed)
    )
    if ours.sites != theirs.sites:
        return None
    releases = () if level or by_default == every else tuple(by_default)
    return ParallelInsert(prover, prover.tree, source, level != "1", releases)


def turned_off(insert: Insert, source: StatementSource) -> list[Edit]:
    """The edits that make the initiator gather the rows and route them."""
    assert insert.query
    end, tokens = span(insert.query)[1], tokenize(source)
    triples = zip(tokens, tokens[1:], tokens[2:], strict=False)
    values = [value for name, sign, value in triples if (name.text, sign.text) == (SETTING, "=")]
    if values:
        return [Edit(value.start, value.end + 1, "0") for value in values]
    if insert.query.args.get("settings"):
        return [Edit(end, end, f", {SETTING} = 0")]
    return [Edit(end, end, f" SETTINGS {SETTING} = 0")]
