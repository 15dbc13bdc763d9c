"""The end of an INSERT's plan: rows go straight to the shards that will store them."""

from __future__ import annotations

from shardjoin.coordinator.planner.environment import Destination
from shardjoin.coordinator.planner.moves import Placed, gather
from shardjoin.plan.physical import Exchange, Movement
from shardjoin.plan.placement import Key, Placement
from shardjoin.semantics.functions import is_deterministic


def written(rows: Placed, destination: Destination) -> tuple[Placed, bool]:
    """Also whether it is proved that each row is written where the key sends it."""
    wanted = _wanted(destination)
    lie_right = wanted is not None and _lie_right(rows.placement, wanted)
    stays = lie_right or (destination.in_place and set(rows.sites) <= set(destination.sites))
    routed = rows if stays else _routed(rows, destination)
    node = destination.write(routed.node)
    return Placed(node, Placement("the written parts", routed.sites)), lie_right or not stays


def _wanted(destination: Destination) -> Key | None:
    sites, key = destination.sites, destination.key
    if key is None or len(sites) == 1 or not is_deterministic(key):
        return None
    return Key.of(key, tuple(sites[shard] for shard in destination.slots), str(key))


def _routed(rows: Placed, destination: Destination) -> Placed:
    sites, key, slots = destination.sites, destination.key, destination.slots
    if key is None or len(sites) == 1:
        return gather(rows, "the table lies there", sites[0])
    reason = "the table's sharding key places each row"
    node = Exchange(rows.node, Movement.REPARTITION, rows.sites, sites, reason, key, slots)
    return Placed(node, Placement(rows.placement.subject, sites))


def _lie_right(placement: Placement, wanted: Key) -> bool:
    key = placement.key
    if key is None or (key.slots, key.shape) != (wanted.slots, wanted.shape):
        return False
    on_its_shards = set(placement.sites) <= set(wanted.slots)
    pairs = zip(key.columns, wanted.columns, strict=True)
    return on_its_shards and all(needed.equal <= held.equal for held, needed in pairs)
