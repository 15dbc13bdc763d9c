"""The clusters of a real ClickHouse: its `remote_servers` and `macros`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from shardjoin.coordinator.config.cluster_file import (
    Config,
    ConfigSource,
    load_config,
    weighted_cluster,
)
from shardjoin.coordinator.config.document import Entry, read_yaml
from shardjoin.coordinator.config.elements import ROOTS, Element, is_xml, root_of
from shardjoin.coordinator.config.merging import merged_config, unresolved
from shardjoin.plan.topology import ShardMap, Site, Topology
from shardjoin.semantics.errors import Code, Error

CLUSTERS = "remote_servers"
INCLUDED_CLUSTERS = "clickhouse_remote_servers"  # their usual name in an `include_from` file
_CLICKHOUSE_KEYS = (*ROOTS, CLUSTERS, INCLUDED_CLUSTERS, "include_from", "macros", "logger")


def load_any_config(source: ConfigSource) -> Config:
    """Our cluster.yaml, or ClickHouse's own configuration: a file, or a folder of them."""
    if not _is_clickhouse(source):
        return load_config(source)
    is_mapping = isinstance(source, Mapping)
    root = root_of(Entry.of(source)) if isinstance(source, Mapping) else merged_config(Path(source))
    sections = root.all(CLUSTERS)
    if not any(section.children for section in sections):
        sections = root.all(INCLUDED_CLUSTERS) or sections
    is_partial = any(map(_has_unknown_content, (root, *sections)))
    clusters = {} if any(map(_may_be_overridden, (root, *sections))) else _clusters(sections)
    if not clusters and not is_partial:
        name = "config" if is_mapping else source
        raise Error(Code.INVALID_CONFIG_PARAMETER, f"{name}: no cluster under remote_servers")
    macros = {
        macro.tag: macro.text
        for section in root.all("macros")
        for macro in _live(section)
        if not unresolved(macro) and not _may_be_overridden(section)
    }
    return Config(Topology(clusters, macros=macros, is_partial=is_partial))


def _is_clickhouse(source: ConfigSource) -> bool:
    if isinstance(source, Mapping):
        return any(key in source for key in _CLICKHOUSE_KEYS)
    path = Path(source)
    if path.is_dir() or is_xml(path) or path.with_suffix(".d").is_dir():
        return True
    return any(key in read_yaml(path).items() for key in _CLICKHOUSE_KEYS)


def _live(element: Element) -> list[Element]:
    """A file meant for config.d may be given by itself, with its marks of removal."""
    return [child for child in element.children if "remove" not in child.attributes]


def _has_unknown_content(element: Element) -> bool:
    return bool(unresolved(element) or element.all("include"))


def _may_be_overridden(element: Element) -> bool:
    """Whether what we cannot see may take the place of what we can."""
    replaced = bool(unresolved(element)) and "replace" in element.attributes
    return replaced or any("merge" in each.attributes for each in element.all("include"))


def _clusters(sections: list[Element]) -> dict[str, ShardMap]:
    """YAML can list a cluster's shards as `name: [{shard: a}, {shard: b}]`, which repeats it."""
    parts = defaultdict(list)
    for section in sections:
        for cluster in _live(section):
            if cluster.tag != "include":
                parts[cluster.tag].append(cluster)
    return {name: _cluster(name, found) for name, found in parts.items()}


def _cluster(name: str, parts: list[Element]) -> ShardMap:
    """A layout that is not wholly known is alike only to itself."""
    shards = [s for part in parts for s in _live(part) if s.tag.startswith(("shard", "node"))]
    replicas = [replica for shard in shards for replica in _replicas(shard)]
    weights = [weight for shard in shards for weight in shard.all("weight")]
    is_discovered = any(part.first("discovery") for part in parts)
    if is_discovered or any(map(_has_unknown_content, (*parts, *shards, *replicas, *weights))):
        return ShardMap.unknown(name)
    return weighted_cluster(name, [(_site(s), _weight(s)) for s in shards], parts[0].place)


def _replicas(shard: Element) -> list[Element]:
    return [child for child in _live(shard) if child.tag.startswith("replica")] or [shard]


def _weight(shard: Element) -> int:
    weight = shard.first("weight")
    return weight.place.holding(weight.text).number() if weight else 1


def _site(shard: Element) -> Site:
    return tuple(sorted(map(_address, _replicas(shard))))


def _address(replica: Element) -> str:
    """A value that the server takes from elsewhere equals only one taken from the same place."""
    fields = {
        child.tag: unresolved(child) + child.text.lower() for child in reversed(_live(replica))
    }
    if not fields.get("host"):
        raise replica.place.error("needs a replica with a host")
    address = f"{fields['host']}:{fields.get('port') or 9000}"
    database = replica.first("default_database")
    return f"{address}/{unresolved(database)}{database.text}" if database else address
