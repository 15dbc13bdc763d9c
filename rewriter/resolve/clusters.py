"""cluster() and clusterAllReplicas(): a Distributed table that nobody created.

Over a table that holds rows, that is one scan. Anything else (a view, a table function, a system
table) is read once for each member of the cluster, and the members' rows are put together.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from sqlglot import exp

from shardjoin.plan.logical import extend
from shardjoin.plan.relation import Filter
from shardjoin.plan.resolved import SHARD_NUM
from shardjoin.plan.topology import ShardMap
from shardjoin.rewriter.catalog import Table, TableName
from shardjoin.rewriter.resolve.arguments import name_in, qualified
from shardjoin.rewriter.resolve.builder import Builder, Member
from shardjoin.rewriter.resolve.constants import require_count
from shardjoin.rewriter.resolve.namespace import Field, FromItem, Namespace
from shardjoin.rewriter.resolve.scope import Scope
from shardjoin.rewriter.resolve.stacking import stacked
from shardjoin.semantics.engines import DistributedEngine
from shardjoin.semantics.errors import Error
from shardjoin.semantics.expr import Literal
from shardjoin.semantics.functions import literal
from shardjoin.semantics.types import UINT32

_FUNCTIONS = {"cluster": False, "clusterAllReplicas": True}
# We keep one log for the whole cluster, so it counts as the log of one member.
_OF_THE_INITIATOR = (TableName("system", "query_log"), TableName("system", "processes"))
_PARTS = TableName("system", "parts")


class ClusterCall(NamedTuple):
    cluster: str
    target: TableName | exp.Expr  # or a table function
    all_replicas: bool


def cluster_call(node: exp.Expr, scope: Scope) -> ClusterCall | None:
    """None for any other table. A sharding key, which only an INSERT would use, is passed over."""
    call = node.this if isinstance(node, exp.Table) else None
    if not isinstance(call, exp.Anonymous) or call.name not in _FUNCTIONS:
        return None
    args = call.expressions
    require_count(call.name, args, 0, 4)
    cluster = name_in(args[0], "a cluster's name", scope) if args else "default"
    return ClusterCall(cluster, _target(args[1:], scope), _FUNCTIONS[call.name])


def _target(args: list[exp.Expr], scope: Scope) -> TableName | exp.Expr:
    if not args:
        return TableName("system", "one")
    if isinstance(args[0], exp.Anonymous) and not _is_text(args[0], scope):
        return args[0]
    first = name_in(args[0], "a database or table", scope)
    if len(args) == 1 or "." in first:
        return qualified(first, scope)
    return TableName(first or scope.database, name_in(args[1], "a table's name", scope))


def _is_text(node: exp.Expr, scope: Scope) -> bool:
    try:
        name_in(node, "a name", scope)
    except Error:
        return False
    return True


def cluster_table(node: exp.Expr, scope: Scope) -> Table | None:
    """The Distributed table that a call stands for, if it is over a table that holds rows."""
    call = cluster_call(node, scope)
    if call is None or not isinstance(call.target, TableName):
        return None
    local = scope.catalog.tables.get(call.target)
    return spread(local, call.cluster, scope) if local and local.engine.holds_rows else None


def spread(local: Table, cluster: str, scope: Scope) -> Table:
    """A Distributed table that does the same has a sharding key, and so is the better answer."""
    wanted, shape = scope.topology.cluster(cluster), _shape(local)
    for table in scope.catalog.tables.values():
        target = table.distributed
        is_alike = target and target.local == local.name and _shape(table) == shape
        if target and is_alike and _is_same(target.cluster, wanted, scope):
            return table
    engine = DistributedEngine(cluster=cluster, database=local.name[0], table=local.name[1])
    return Table(local.name, local.columns, engine)


def _shape(table: Table) -> list[object]:
    return [(column.name, column.type, column.default_kind) for column in table.columns]


def _is_same(name: str, wanted: ShardMap, scope: Scope) -> bool:
    try:
        return scope.topology.cluster(name) == wanted
    except Error:  # that table's cluster has left the config
        return False


def members(cluster: ShardMap, *, all_replicas: bool) -> list[Member]:
    return [
        Member(ShardMap(cluster.name, (site,), (1,)), host)
        for site in cluster.sites
        for host in (site if all_replicas else site[:1])
    ]


def on_each(
    everyone: list[Member], read: Callable[[Builder], Namespace], source: FromItem, build: Builder
) -> Namespace:
    """`read` is given a builder for which a table that is not Distributed is that member's."""
    hosts = [member.host for member in everyone]
    initiator = build.scope.host if build.scope.host in hosts else hosts[0]
    parts = []
    for number, member in enumerate(everyone, 1):
        own = _own_rows(read(replace(build, member=member)), member.host, initiator, build)
        column = build.column(SHARD_NUM, UINT32)
        own = replace(own, node=extend(own.node, [(column, Literal(number, UINT32))]))
        fields = (field for field in own.fields if field.name != SHARD_NUM)
        parts.append(own.with_fields((*fields, Field(SHARD_NUM, column, None, in_star=False))))
    sites = tuple((host,) for host in hosts)
    seen_as = ShardMap(everyone[0].shard.name, sites, (1,) * len(sites))
    return stacked(parts, replace(source, cluster=seen_as), build)


def _own_rows(table: Namespace, host: str, initiator: str, build: Builder) -> Namespace:
    """Some of our system tables show the whole cluster."""
    if table.sources[0].name == _PARTS and (replicas := table.find((), "replicas")):
        test = build.call("has", replicas.column, literal(host))
    elif table.sources[0].name in _OF_THE_INITIATOR:
        test = literal(int(host == initiator))
    else:
        return table
    return replace(table, node=Filter(table.node, test))
