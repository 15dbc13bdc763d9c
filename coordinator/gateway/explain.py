"""A plain EXPLAIN: the route and its reason, above the plan of whoever would run the query."""

from __future__ import annotations

from dataclasses import replace

from shardjoin.coordinator.gateway.gateway import Gateway
from shardjoin.coordinator.gateway.glance import Glance, without_strings
from shardjoin.coordinator.gateway.requester import Requester
from shardjoin.coordinator.gateway.route import StatementRoute
from shardjoin.formats.result import Output
from shardjoin.semantics.quoting import to_bytes
from shardjoin.semantics.releases import Release
from shardjoin.semantics.types import STRING

_HAS_EXPLAIN = Release(20, 6)


def explained(glance: Glance) -> Glance | None:
    """Its query. Other kinds of EXPLAIN have readers that expect the server's lines alone."""
    if glance.word(0) != "EXPLAIN":
        return None
    at = 1 + (glance.word(1) == "PLAN")
    inner = Glance(glance.sql[glance.lexemes[at].start :]) if glance.word(at) else None
    return inner if inner and inner.is_query else None


def explanation(
    glance: Glance, route: StatementRoute, requester: Requester, gateway: Gateway
) -> Output:
    lines = [f"Route: {route.name}", f"Reason: {route.reason}"]
    lines += [f"  {detail}" for detail in route.details]
    forwarded = Glance(Glance(route.sql).bare)
    if route.shuffle:
        lines += route.shuffle.explain()
    else:
        lines += f"SQL: {forwarded.shown}".split("\n")
        lines += _servers_plan(forwarded, route, requester, gateway)
    if glance.may_hold_secret:
        lines = list(map(without_strings, lines))
    output = Output.of(["explain"], [STRING], [(to_bytes(line),) for line in lines])
    return replace(output, format=glance.format)


def _servers_plan(
    query: Glance, route: StatementRoute, requester: Requester, gateway: Gateway
) -> list[str]:
    """It also proves that the client may run the query, before it is told anything."""
    options = {**requester.options, **route.settings, "default_format": "TabSeparated"}
    if gateway.surveyor.recent().facts.release < _HAS_EXPLAIN:
        requester.rows(f"DESCRIBE TABLE ({query.sql}\n)", options)
        return []
    return [row[0] for row in requester.rows(f"EXPLAIN {query.sql}", options)]
