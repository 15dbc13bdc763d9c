"""Which joins ClickHouse would send to the shards as written, and with what right side."""

from __future__ import annotations

from dataclasses import replace

from shardjoin.coordinator.planner.environment import Environment
from shardjoin.plan.logical import Locality, LogicalJoin
from shardjoin.plan.node import Node
from shardjoin.plan.relation import ArrayJoin, Expand, Filter, Project, Shared
from shardjoin.plan.resolved import In, Join, JoinSite, Scan, Select
from shardjoin.plan.topology import ShardMap
from shardjoin.semantics.expr import walk
from shardjoin.semantics.settings import Settings

_SENT_TO_SHARDS = (Join, Filter, Project, ArrayJoin, Expand)


def shard_part(node: Node, known: dict[Node, ShardMap | None]) -> ShardMap | None:
    """The cluster that runs a SELECT up to this node: what precedes its first merge."""
    if node not in known:
        if isinstance(node, Join) and node.site is not JoinSite.LEFT_SHARDS:
            is_sent = node.site is JoinSite.RIGHT_SHARDS
            known[node] = shard_part(node.right, known) if is_sent else None
        elif isinstance(node, _SENT_TO_SHARDS):
            known[node] = shard_part(node.inputs[0], known)
        else:
            known[node] = node.cluster if isinstance(node, Scan) else None
    return known[node]


def reads_distributed(select: Select) -> bool:
    """Whether its FROM is a Distributed table."""
    node = select.input
    while node.inputs and not isinstance(node, Select):
        node = node.inputs[0]
    return isinstance(node, Scan) and node.cluster is not None


def locality_of(
    right: Node, is_global: bool, settings: Settings, environment: Environment
) -> Locality:
    """For a JOIN or IN in the shards' part of a SELECT."""
    if settings.distributed_product_mode != "auto":
        return Locality.GLOBAL if is_global else Locality.PER_SHARD
    if is_global or settings.prefer_global_in_and_join:
        return Locality.HINTED
    return Locality.PER_SHARD if _names_shard_table(right, environment) else Locality.FREE


def _names_shard_table(node: Node, environment: Environment) -> bool:
    """Whether it reads, by hand, a table that a Distributed table points at."""
    if isinstance(node, Scan):
        return environment.source(node).is_shard_table
    if isinstance(node, Select) and reads_distributed(node):
        return False  # that SELECT has shards of its own
    sets = [e.query for expr in node.expressions for e in walk(expr) if isinstance(e, In)]
    return any(_names_shard_table(below, environment) for below in (*node.inputs, *sets))


def reads_initiator(node: Node) -> bool:
    """Whether a logical plan reads a plain table that is not each shard's own."""
    if isinstance(node, Scan):
        return node.cluster is None
    if isinstance(node, LogicalJoin) and node.locality is Locality.PER_SHARD:
        return reads_initiator(node.left)
    return any(map(reads_initiator, node.inputs))


def _is_forced(node: Node) -> bool:
    return isinstance(node, LogicalJoin) and node.locality in (Locality.PER_SHARD, Locality.GLOBAL)


def anchored(node: Node) -> Node:
    """The left side of a PER_SHARD join, with its own joins told to leave those rows in place."""
    if not node.inputs or isinstance(node, Shared) or _is_forced(node):  # that one's are already
        return node
    node = node.with_inputs((anchored(node.inputs[0]), *node.inputs[1:]))
    if isinstance(node, LogicalJoin) and node.locality in (Locality.FREE, Locality.HINTED):
        return replace(node, locality=Locality.ANCHORED)
    return node
