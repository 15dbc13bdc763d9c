"""What the SQL here has: its settings, functions, types, engines and formats."""

from __future__ import annotations

import zoneinfo

from shardjoin.coordinator.system_tables.registry import Rows, enum_of, system_table
from shardjoin.coordinator.system_tables.view import ServerView
from shardjoin.formats.input.rows import is_readable
from shardjoin.formats.registry import NAMED
from shardjoin.rewriter.ddl.engines import ENGINE_NAMES
from shardjoin.rewriter.resolve import CONTEXT_FUNCTIONS
from shardjoin.rewriter.resolve.table_functions import TABLE_FUNCTION_NAMES
from shardjoin.rewriter.sql import quote_identifier, to_sql
from shardjoin.semantics.aggregates import all_aggregates
from shardjoin.semantics.aggregates.calls import IMPLEMENTED_COMBINATORS
from shardjoin.semantics.functions import all_functions
from shardjoin.semantics.settings import describe
from shardjoin.semantics.types import STRING, UINT8
from shardjoin.semantics.types.names import type_families
from shardjoin.semantics.types.unknown import NOT_STORED

_BUILT_IN, _USER_DEFINED = range(2)


@system_table("one", dummy=UINT8)
def _one(server: ServerView) -> Rows:
    return [(0,)]


@system_table(
    "settings",
    name=STRING,
    value=STRING,
    changed=UINT8,
    readonly=UINT8,
    type=STRING,
    default=STRING,
)
def _settings(server: ServerView) -> Rows:
    locked = server.session.settings.readonly == 1
    for setting in describe(server.settings):
        readonly = locked or setting.type == "Fixed"  # a client sends no setting that is marked so
        yield setting.name, setting.value, setting.changed, readonly, setting.type, setting.default


@system_table(
    "functions",
    name=STRING,
    is_aggregate=UINT8,
    case_insensitive=UINT8,
    alias_to=STRING,
    create_query=STRING,
    origin=enum_of("System", "SQLUserDefined", "ExecutableUserDefined", "WasmUserDefined"),
    description=STRING,
)
def _functions(server: ServerView) -> Rows:
    known = [(f.name, False, f.any_case, f.aliases) for f in all_functions()]
    known += [(name, False, False, ()) for name in CONTEXT_FUNCTIONS]
    known += [(f.name, True, f.any_case, f.aliases) for f in all_aggregates()]
    for name, is_aggregate, any_case, aliases in known:
        yield name, is_aggregate, any_case, "", "", _BUILT_IN, ""
        for alias in aliases:
            yield alias, is_aggregate, any_case or is_aggregate, name, "", _BUILT_IN, ""
    for name, body in sorted(server.snapshot.catalog.functions.items()):
        create = f"CREATE FUNCTION {quote_identifier(name)} AS {to_sql(body)}"
        yield name, False, False, "", create, _USER_DEFINED, ""


@system_table("aggregate_function_combinators", name=STRING, is_internal=UINT8)
def _combinators(server: ServerView) -> Rows:
    return [(name, False) for name in sorted(IMPLEMENTED_COMBINATORS)]


@system_table("table_functions", name=STRING)
def _table_functions(server: ServerView) -> Rows:
    return [(name,) for name in TABLE_FUNCTION_NAMES]


@system_table("table_engines", name=STRING)
def _table_engines(server: ServerView) -> Rows:
    return [(name,) for name in ENGINE_NAMES]


@system_table("data_type_families", name=STRING, case_insensitive=UINT8, alias_to=STRING)
def _type_families(server: ServerView) -> Rows:
    return [row for row in type_families() if (row[2] or row[0]) not in NOT_STORED]


@system_table("formats", name=STRING, is_input=UINT8, is_output=UINT8)
def _formats(server: ServerView) -> Rows:
    return [(name, is_readable(format), format.is_written) for name, format in NAMED.items()]


@system_table("time_zones", time_zone=STRING)
def _time_zones(server: ServerView) -> Rows:
    return [(name,) for name in sorted(zoneinfo.available_timezones())]


@system_table("warnings", message=STRING)
def _warnings(server: ServerView) -> Rows:
    """clickhouse-client shows them when it connects."""
    dead = (node for node in server.topology.nodes if not server.health.alive(node))
    return [(f"Node {node} does not answer.",) for node in dead]
