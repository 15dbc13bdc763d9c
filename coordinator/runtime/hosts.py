"""Which machine of a Ray cluster each node lives on. A node's parts are on that machine's disk."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from shardjoin.coordinator.config.cluster_file import Config
from shardjoin.rewriter.disk import replacing
from shardjoin.semantics.errors import Code, Error
from shardjoin.shard.storage.folder import disk_errors, sync

HOSTS_FILE = "hosts.json"


def place_nodes(config: Config, machines: Mapping[str, str], folder: Path) -> dict[str, str]:
    """Each node's address: the config's, else where it was last time, else the emptiest machine.

    `machines` gives the address of each live machine, under that address and under its name.
    """
    file = folder / HOSTS_FILE
    remembered = _read(file)
    hosts = {}
    for node in config.topology.nodes:
        pinned = config.nodes[node].host if node in config.nodes else None
        if host := pinned or remembered.get(node):
            hosts[node] = machines.get(host, host)
    load = Counter(hosts.values())
    for site in config.topology.sites:
        for node in site:
            if node not in hosts:
                siblings = Counter(hosts.get(replica) for replica in site)
                hosts[node] = min(machines.values(), key=lambda m: (siblings[m], load[m], m))
                load[hosts[node]] += 1
        if not any(hosts[node] in machines for node in site):
            raise _no_machine(site[0], hosts[site[0]], machines, file)
    if (known := remembered | hosts) != remembered:
        _write(file, known)
    return hosts


def _no_machine(node: str, host: str, machines: Mapping[str, str], file: Path) -> Error:
    return Error(
        Code.ALL_CONNECTION_TRIES_FAILED,
        f"Node {node} lives on {host}, by the config or {file}, and no replica of its shard is on "
        f"a machine of the Ray cluster, which has {', '.join(sorted(set(machines.values())))}",
    )


def _read(file: Path) -> dict[str, str]:
    with disk_errors(f"read {file}"):
        text = file.read_bytes() if file.exists() else b"{}"
    try:
        return {node: str(host) for node, host in json.loads(text).items()}
    except (ValueError, AttributeError):
        raise Error(Code.CORRUPTED_DATA, f"{file} is not a JSON object of nodes' hosts") from None


def _write(file: Path, hosts: Mapping[str, str]) -> None:
    with disk_errors(f"write {file}"):
        with replacing(file) as draft:
            draft.write_text(json.dumps(hosts, indent=2) + "\n")
        sync(file.parent)
