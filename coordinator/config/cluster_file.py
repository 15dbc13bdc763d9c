"""cluster.yaml: the clusters, where their nodes live, and the settings that they start with."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from shardjoin.coordinator.config.document import Entry, read_yaml
from shardjoin.plan.topology import ShardMap, Site, Topology
from shardjoin.semantics.errors import Error
from shardjoin.semantics.settings import Settings

ConfigSource: TypeAlias = str | os.PathLike[str] | Mapping[str, object]

MAX_TOTAL_WEIGHT = 100_000  # a cluster keeps one slot for each unit of weight
SERVER_PATHS = ("files", "tls_certificate", "tls_key")
SERVER_LIMITS = ("max_body_bytes", "max_sessions", "max_concurrent_queries")


@dataclass(frozen=True)
class NodeConfig:
    host: str | None = None
    path: Path | None = None


@dataclass(frozen=True)
class Config:
    topology: Topology = field(default_factory=Topology)
    path: Path | None = None
    nodes: Mapping[str, NodeConfig] = field(default_factory=dict)
    ray_address: str | None = None
    settings: Mapping[str, object] = field(default_factory=dict)
    server: Mapping[str, object] = field(default_factory=dict, repr=False)  # holds the password
    upstream: tuple[str, ...] = field(default=(), repr=False)  # URLs, which may hold one too


def load_config(source: ConfigSource) -> Config:
    """Read a file or a mapping of its shape. Relative paths in a file start at its folder."""
    if isinstance(source, Mapping):
        return _config(Entry.of(source), Path.cwd())
    return _config(read_yaml(Path(source)), Path(source).absolute().parent)


def _config(document: Entry, folder: Path) -> Config:
    top = document.fields(
        "path", "clusters", "macros", "nodes", "ray", "settings", "server", "upstream"
    )
    clusters = {name: _cluster(name, entry) for name, entry in top["clusters"].items().items()}
    topology = Topology(clusters, macros=_macros(top["macros"]))
    address = top["ray"].fields("address")["address"]
    return Config(
        topology=topology,
        path=_path(top["path"], folder),
        nodes=_nodes(top["nodes"], topology, folder),
        ray_address=address.text() if address else None,
        settings=_settings(top["settings"], are_ours=not top["upstream"]),
        upstream=_urls(top["upstream"]),
        server=_server(top["server"], folder),
    )


def weighted_cluster(name: str, shards: list[tuple[Site, int]], entry: Entry) -> ShardMap:
    if not shards:
        raise entry.error("needs at least one shard")
    total = sum(weight for _, weight in shards)
    if not 0 < total <= MAX_TOTAL_WEIGHT:
        raise entry.error(f"has weights that add up to {total}, not 1 to {MAX_TOTAL_WEIGHT:,}")
    return ShardMap(name, tuple(site for site, _ in shards), tuple(weight for _, weight in shards))


def _cluster(name: str, entry: Entry) -> ShardMap:
    shards: list[tuple[Site, int]] = []
    seen: set[str] = set()
    for shard in entry.fields("shards")["shards"].elements():
        keys = shard.fields("replicas", "weight")
        replicas = keys["replicas"].elements()
        if not replicas:
            raise shard.error("needs replicas, such as `replicas: [node1]`")
        for replica in replicas:
            if _node_name(replica) in seen:
                raise replica.error(
                    f"repeats {replica.text()}: a node holds one shard of a cluster"
                )
            seen.add(replica.text())
        weight = keys["weight"].number() if keys["weight"] else 1
        shards.append((tuple(replica.text() for replica in replicas), weight))
    return weighted_cluster(name, shards, entry)


def _urls(entry: Entry) -> tuple[str, ...]:
    is_one = entry and isinstance(entry.content, str)
    return tuple(url.text() for url in ([entry] if is_one else entry.elements()))


def _macros(entry: Entry) -> dict[str, str]:
    for name in entry.items().keys() & {"shard", "replica"}:
        raise entry.items()[name].error("cannot be set: each node has its own")
    return {name: str(value.scalar()) for name, value in entry.items().items()}


def _node_name(entry: Entry) -> str:
    """A node's name is also its folder's."""
    name = entry.text()
    if not name[0].isalnum() or len(name) > 100 or not all(c.isalnum() or c in "_-." for c in name):
        raise entry.error(f"must be a node's name of letters, digits, _, - and ., not {name!r}")
    return name


def _nodes(entry: Entry, topology: Topology, folder: Path) -> dict[str, NodeConfig]:
    known = topology.nodes
    nodes = {}
    for name, node in (entry.fields(*known) if known else entry.items()).items():
        if name in entry.items():
            keys = node.fields("host", "path")
            host = keys["host"].text() if keys["host"] else None
            nodes[name] = NodeConfig(host, _path(keys["path"], folder))
    return nodes


def _settings(entry: Entry, *, are_ours: bool) -> dict[str, object]:
    settings: dict[str, object] = {}
    for name, value in entry.items().items():
        settings[name] = value.scalar()
        try:
            Settings().updated({name: settings[name]}, lenient=not are_ours)
        except Error as error:
            raise value.placed(error) from None
    return settings


def _server(entry: Entry, folder: Path) -> dict[str, object]:
    keys = entry.fields("password", *SERVER_PATHS, *SERVER_LIMITS)
    password = {"password": keys["password"].text()} if keys["password"] else {}
    paths = {name: _path(keys[name], folder) for name in SERVER_PATHS if keys[name]}
    limits = {name: keys[name].number(least=1) for name in SERVER_LIMITS if keys[name]}
    return {**password, **paths, **limits}


def _path(entry: Entry, folder: Path) -> Path | None:
    if not entry:
        return None
    try:
        return folder / Path(entry.text()).expanduser()
    except RuntimeError:
        raise entry.error("starts with the home folder of an unknown user") from None
