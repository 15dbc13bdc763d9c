"""Routes an insert's rows, writes them, and commits them all at once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from shardjoin.coordinator.compiler import Compiler
from shardjoin.coordinator.insert.rows import NewRows, passed_on
from shardjoin.coordinator.planner import plan
from shardjoin.coordinator.planner.environment import Destination
from shardjoin.coordinator.storage.database import Token
from shardjoin.coordinator.storage.merges import merge_small_parts
from shardjoin.coordinator.storage.routing import Route, sharded_route
from shardjoin.coordinator.storage.state import State, StoredTable
from shardjoin.coordinator.storage.transaction import Writer, transaction
from shardjoin.plan.relation import Node
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.settings import Settings


def store_rows(
    rows: NewRows,
    table: StoredTable,
    local: StoredTable,
    compiler: Compiler,
    writer: Writer,
    create: Callable[[State], State] | None = None,
) -> None:
    """`local` holds the rows of `table`. What `create` does is part of the same commit."""
    scope, is_sharded = compiler.scope, table is not local
    route = (
        sharded_route(table, local, rows.columns, scope)
        if is_sharded
        else Route.to(compiler.initiator)
    )
    token = _token(local, "" if is_sharded else route.sites[0][0], scope.settings)
    if token and not create and writer.metastore.has_seen(token):
        return
    with transaction(route.sites, writer) as writing:

        def write(routed: Node) -> Node:
            arrived = passed_on(
                replace(rows, root=routed), table.definition, local.definition, scope
            )
            return writing.write(arrived.root, arrived.columns, local.definition)

        destination = Destination(route.sites, route.key, route.slots, write)
        planned = plan(rows.root, compiler.environment, destination)
        planned = replace(planned, inputs={**planned.inputs, **rows.inputs})
        parts = writing.execute(planned, route.placements)

        def appended(state: State) -> State:
            state = create(state) if create else state
            if (now := state.find(local.id)) is None:
                message = f"Table {local.definition.name} was dropped during the insert"
                raise Error(Code.UNKNOWN_TABLE, message)
            return state.with_table(now.appended(parts))

        if writing.commit(appended, token if parts and not create else None):
            writer.runner.stats.rows_written += sum(stored.part.rows for stored in parts)
    merge_small_parts(local.id, writer)


def _token(local: StoredTable, scope: str, settings: Settings) -> Token | None:
    text = settings.insert_deduplication_token
    return Token(local.id, scope, text.encode(errors="surrogatepass")) if text else None
