"""What the page shows besides results: the tables, a query's rewrite, and its plan."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict
from functools import partial

from shardjoin.coordinator.planner import ConstantFolder
from shardjoin.coordinator.storage.state import State
from shardjoin.coordinator.storage.table import StoredTable
from shardjoin.coordinator.system_tables import system_catalog
from shardjoin.plan.topology import Site, site_name
from shardjoin.rewriter.modes import all_changes
from shardjoin.rewriter.modes.changes import Decision
from shardjoin.rewriter.modes.edits import Edit, apply_edits
from shardjoin.rewriter.modes.layout import SchemaLayout
from shardjoin.rewriter.modes.prover import Prover
from shardjoin.rewriter.modes.text_edits import text_edits
from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.schema import scope_of
from shardjoin.rewriter.sql import Source, parse, quote_identifier, split, to_sql
from shardjoin.rewriter.statements import SelectStatement
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import from_bytes
from shardjoin.server.play.call import PageCall


def overview(call: PageCall) -> dict[str, object]:
    coordinator = call.session.coordinator
    sites = coordinator.topology.sites
    with coordinator.metastore.snapshot() as snapshot:
        state = snapshot.state
    names = sorted(name for name in state.tables if name not in system_catalog().tables)
    return {
        "mode": call.settings.distributed_product_mode,
        "shards": [site_name(site) for site in sites],
        "tables": [_table(state.tables[name], state, sites) for name in names],
    }


def statements(call: PageCall, script: str) -> object:
    return [
        {
            "sql": script[source.start : source.end],
            "line": source.line,
            "column": source.column,
            "isQuery": _is_query(source),
        }
        for source in split(script)
    ]


def rewrite(call: PageCall, sql: str) -> object:
    """By what is stored now: `auto` does not trust a sharding key that some rows went past."""
    session, parameters = call.session, call.fields.parameters
    statement = parse(sql, call.settings, parameters)
    if not isinstance(statement, SelectStatement):
        raise Error(Code.BAD_ARGUMENTS, "Only a SELECT is rewritten")
    with session.coordinator.metastore.snapshot() as snapshot:
        scope = Scope(
            snapshot.catalog,
            session.coordinator.topology,
            session.state.database,
            call.settings,
            parameters,
            fold=ConstantFolder(call.settings),
            describe_file=partial(session.state.files.describe, settings=call.settings),
            lenient=True,  # the run reports mistakes
        )
        layout = SchemaLayout(
            scope_of(statement, scope), is_seen_placed=lambda scan: snapshot.stored(scan).placed
        )
        prover = Prover.of(statement.ast, layout)
        changes = all_changes(prover)
        edits = text_edits(prover.tree, changes, sql)
    decisions = sorted(changes.decisions.values(), key=partial(_offset, sql))
    return {
        "pieces": list(_pieces(sql, edits, decisions)),
        "decisions": [asdict(decision) for decision in decisions],
    }


def plan(call: PageCall, sql: str) -> object:
    return _explained(call, f"EXPLAIN PLAN json = 1 {sql}")


def measured_plan(call: PageCall, sql: str) -> object:
    return _explained(call, f"EXPLAIN ANALYZE json = 1 {sql}")


def _explained(call: PageCall, sql: str) -> object:
    with closing(call.execute(sql)) as output:
        (batch,) = output.batches
    return json.loads(from_bytes(batch.arrays["0"][0].as_py()))[0]["Plan"]


def _table(table: StoredTable, state: State, sites: Sequence[Site]) -> dict[str, object]:
    definition, target = table.definition, table.definition.distributed
    local = state.tables.get(target.local) if target else table
    parts = [local.parts_on(site) for site in sites] if local and local.holds_rows else []
    shown = definition.name[1:] if definition.name.database == "default" else definition.name
    return {
        "name": ".".join(map(quote_identifier, shown)),
        "engine": definition.engine.name,
        "key": to_sql(target.sharding_key) if target and target.sharding_key else None,
        "columns": [[column.name, str(column.type)] for column in definition.columns],
        "rows": [sum(stored.part.rows for stored in here) for here in parts],
    }


def _is_query(source: Source) -> bool:
    """A mistake is left for the statement's own run to report."""
    try:
        return source.data_start is None and type(parse(source)) is SelectStatement
    except Error:
        return False


def _pieces(sql: str, edits: list[Edit], decisions: list[Decision]) -> Iterator[dict[str, object]]:
    """The two texts side by side: what they share, what differs, and where each decision falls."""
    after, at, at_after = apply_edits(sql, edits), 0, 0
    marks = deque(enumerate(_offset(sql, decision) for decision in decisions))

    def taken(text: str) -> str:
        """With the space that `apply_edits` may have put before it."""
        nonlocal at_after
        start = at_after
        at_after += len(text) + (not after.startswith(text, start))
        return after[start:at_after]

    for edit in [*sorted(edits, key=lambda edit: edit[:2]), Edit(len(sql), len(sql), "")]:
        while marks and marks[0][1] <= edit.start:
            number, offset = marks.popleft()
            yield {"before": sql[at:offset], "after": taken(sql[at:offset])}
            yield {"decision": number}
            at = max(at, offset)
        yield {"before": sql[at : edit.start], "after": taken(sql[at : edit.start])}
        yield {"before": sql[edit.start : edit.end], "after": taken(edit.text), "changed": True}
        at = edit.end


def _offset(sql: str, decision: Decision) -> int:
    if decision.line is None or decision.column is None:
        return len(sql)
    return len(sql) - len(sql.split("\n", decision.line - 1)[-1]) + decision.column - 1
