"""Clusters: which nodes hold which shard."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

from shardjoin.semantics.errors import Code, Error, near

Site: TypeAlias = tuple[str, ...]  # a shard, known by the names of its replicas
BY_ADDRESS = "remote:"  # starts the name of a cluster that is given by its servers' addresses
MAX_ADDRESSES = 1000  # as in ClickHouse
COORDINATOR: Site = ()


def site_name(site: Site) -> str:
    return "coordinator" if site == COORDINATOR else "|".join(site)


@dataclass(frozen=True)
class ShardMap:
    name: str
    sites: tuple[Site, ...]
    weights: tuple[int, ...]

    @classmethod
    def unknown(cls, name: str) -> ShardMap:
        """One known by name alone: it has several shards, and shares none with another."""
        return cls(name, ((f"{name}/1",), (f"{name}/2",)), (1, 1))

    @classmethod
    def at(cls, addresses: str) -> ShardMap:
        """A Remote table's: commas part the shards, `|` the replicas, and braces repeat."""
        shards = _expanded(addresses, ",")
        replicas = (map(str.strip, _expanded(shard, "|")) for shard in shards)
        sites = tuple(tuple(h if ":" in h else f"{h}:9000" for h in hosts) for hosts in replicas)
        return cls(BY_ADDRESS + addresses, sites, (1,) * len(sites))

    @cached_property
    def slots(self) -> tuple[int, ...]:
        """A row goes to `sites[slots[key % len(slots)]]`, as in ClickHouse."""
        return tuple(shard for shard, weight in enumerate(self.weights) for _ in range(weight))


@dataclass(frozen=True)
class Topology:
    """The named clusters. With none, a name means `anonymous`, or else a cluster of its own."""

    clusters: Mapping[str, ShardMap] = field(default_factory=dict)
    anonymous: tuple[Site, ...] = ()
    macros: Mapping[str, str] = field(default_factory=dict)
    guess_macros: bool = False  # take a name with an unknown macro for a cluster of its own
    is_partial: bool = False  # there may be more clusters than are listed

    @classmethod
    def uniform(cls, shards: int, replicas: int = 1) -> Topology:
        names = [f"node{n + 1}" for n in range(shards * replicas)]
        return cls(anonymous=tuple(tuple(names[shard::shards]) for shard in range(shards)))

    @cached_property
    def sites(self) -> tuple[Site, ...]:
        """Every shard of every cluster, once, in the order given."""
        named = (site for cluster in self.clusters.values() for site in cluster.sites)
        return tuple(dict.fromkeys((*named, *self.anonymous)))

    @cached_property
    def nodes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(node for site in self.sites for node in site))

    def cluster(self, name: str) -> ShardMap:
        if name.startswith(BY_ADDRESS):
            return ShardMap.at(name.removeprefix(BY_ADDRESS))
        for macro, value in self.macros.items():
            name = name.replace(f"{{{macro}}}", value)
        if name in self.clusters:
            return self.clusters[name]
        if name == "{cluster}" and len(self.clusters) == 1 and not self.is_partial:
            return next(iter(self.clusters.values()))
        if self.clusters and not (self.is_partial or (self.guess_macros and "{" in name)):
            message = f"Requested cluster {name} not found{near(name, self.clusters)}"
            raise Error(Code.CLUSTER_DOESNT_EXIST, message)
        if self.anonymous:
            return ShardMap(name, self.anonymous, (1,) * len(self.anonymous))
        return ShardMap.unknown(name)


def _expanded(pattern: str, separator: str) -> list[str]:
    """`a{1..2},b` gives a1, a2 and b. Braces that hold the other separator stay."""
    found: list[str] = []
    pending = re.split(re.escape(separator) + r"(?![^{]*})", pattern)[::-1]
    other = "|" if separator == "," else ","
    while pending:
        if len(found) + len(pending) > MAX_ADDRESSES:
            raise Error(Code.BAD_ARGUMENTS, f"'{pattern}' gives over {MAX_ADDRESSES} addresses")
        text = pending.pop()
        if not (braces := re.search(r"\{([^{}" + other + r"]*)\}", text)):
            found.append(text)
            continue
        choices = braces[1].split(separator)
        if ends := re.fullmatch(r"(\d{1,9})\.\.(\d{1,9})", braces[1]):
            numbers = range(int(ends[1]), int(ends[2]) + 1)[: MAX_ADDRESSES + 1]
            choices = [str(number).zfill(len(ends[1])) for number in numbers]
        pending += [text[: braces.start()] + c + text[braces.end() :] for c in reversed(choices)]
    return found
