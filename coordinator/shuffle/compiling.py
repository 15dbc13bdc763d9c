"""From a client's SELECT to a plan over the upstream's shards. It raises to decline the query."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

from sqlglot import exp

from shardjoin.coordinator.planner import ConstantFolder, Environment, Plan, plan_query
from shardjoin.coordinator.shuffle.caller import Caller, ShuffleRequest, identify, parameters_in
from shardjoin.coordinator.shuffle.declined import declined
from shardjoin.coordinator.shuffle.fillers import value_for_defaults
from shardjoin.coordinator.shuffle.final import with_final_upstream
from shardjoin.coordinator.shuffle.header import ServerHeader, described, header_of
from shardjoin.coordinator.shuffle.limits import require_within_limits
from shardjoin.coordinator.shuffle.pushdown import ExpressionPushdown, rewrite_query
from shardjoin.coordinator.shuffle.query import (
    has_star,
    plain_query,
    require_portable,
    require_runnable,
    resolved,
)
from shardjoin.coordinator.shuffle.rights import require_open_view, require_rights
from shardjoin.coordinator.shuffle.source import (
    NodeMap,
    UpstreamTables,
    require_readable,
    without_unread_fields,
)
from shardjoin.coordinator.shuffle.tables import served_catalog
from shardjoin.formats.registry import find_format
from shardjoin.plan.resolved import Query
from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.sql import parse, to_sql
from shardjoin.rewriter.statements import SelectStatement, Show
from shardjoin.semantics.settings import Settings
from shardjoin.upstream.client import Client


@dataclass(frozen=True, repr=False)
class CompiledQuery:
    request: ShuffleRequest
    caller: Caller
    resolved: Query
    plan: Plan
    header: ServerHeader
    format: str | None
    nodes: int  # how many it runs on


def compiled(request: ShuffleRequest, client: Client, base: Settings) -> CompiledQuery:
    statement = parse(request.sql, Settings(max_query_size=0), parameters_in(request.options))
    if not isinstance(statement, SelectStatement) or isinstance(statement, Show):
        raise declined("it is no SELECT")
    if statement.outfile:
        raise declined("it has INTO OUTFILE")
    if format_ := statement.format or request.options.get("default_format"):
        find_format(format_)
    caller = identify(client, request, statement.settings, base)
    syntax = plain_query(statement)
    scope, nodes = _scope(syntax, request, caller)
    shown = described(to_sql(syntax), caller)
    query, plan = _planned(syntax, scope, nodes, request, caller)
    if shown is None and has_star(syntax) and not caller.has_analyzer:
        raise declined("the server does not tell a read-only user what its * stands for")
    header = header_of(query, shown, has_star=has_star(syntax))
    require_rights(plan, caller)
    return CompiledQuery(request, caller, query, plan, header, format_, len(nodes.urls))


def _scope(syntax: exp.Expr, request: ShuffleRequest, caller: Caller) -> tuple[Scope, NodeMap]:
    survey, settings = request.survey, caller.settings
    parameters, fold = parameters_in(request.options), ConstantFolder(settings)
    scope = Scope(survey.catalog, survey.topology, caller.database, settings, parameters, fold)
    require_portable(syntax, caller)
    catalog = served_catalog(syntax, scope)
    for table in catalog.tables.values():
        if table.view:
            require_portable(table.view, caller)
            require_open_view(table.name, survey, caller)
    nodes = NodeMap.of(catalog.tables.values(), survey, caller.home)
    return replace(scope, catalog=catalog, topology=nodes.topology), nodes


def _planned(
    syntax: exp.Expr, scope: Scope, nodes: NodeMap, request: ShuffleRequest, caller: Caller
) -> tuple[Query, Plan]:
    query, wording = resolved(syntax, scope, caller)
    require_within_limits(query, caller.known, request.sizes)
    tables = UpstreamTables(request, caller, nodes, wording)
    final = partial(with_final_upstream, catalog=request.survey.catalog, lies=tables.placement)
    for_defaults = partial(value_for_defaults, caller, wording)
    pushdown = ExpressionPushdown(wording, caller.is_in_two_zones, for_defaults)
    query = rewrite_query(rewrite_query(query, final), pushdown.step)
    require_runnable(query)
    plan = plan_query(query, Environment(scope.settings, nodes.initiator, tables.source))
    plan = without_unread_fields(plan)
    require_readable(plan, caller)
    return query, plan
