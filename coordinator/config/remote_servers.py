"""The clusters of a real ClickHouse: `remote_servers` and `macros`, in XML or YAML."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

from shardjoin.coordinator.config.cluster_file import (
    Config,
    ConfigSource,
    load_config,
    weighted_cluster,
)
from shardjoin.coordinator.config.document import MAX_DEPTH, Entry, read_yaml
from shardjoin.plan.topology import Cluster, Site, Topology
from shardjoin.rewriter.disk import read_bytes
from shardjoin.semantics.errors import Code, Error

SUFFIXES = (".xml", ".yaml", ".yml")
ROOTS = ("clickhouse", "yandex")
# The second is the name under which an `include_from` file holds them.
CLUSTER_SECTIONS = ("remote_servers", "clickhouse_remote_servers")


def load_any_config(source: ConfigSource) -> Config:
    """Our cluster.yaml, or ClickHouse's own configuration: a file, or a folder of them."""
    documents = list(_documents(source))
    if not any(map(_is_clickhouse, documents)) and not _is_folder_or_xml(source):
        return load_config(source)
    clusters: dict[str, Cluster] = {}
    macros: dict[str, str] = {}
    for document in documents:
        top = _top(document)
        for section in CLUSTER_SECTIONS:
            clusters |= {n: _cluster(n, e) for n, e in _children(top.get(section)).items()}
        macros |= {n: _value(e) for n, e in _children(top.get("macros")).items()}
    if not clusters:
        name = "config" if isinstance(source, Mapping) else source
        raise Error(Code.INVALID_CONFIG_PARAMETER, f"{name}: no cluster under remote_servers")
    return Config(Topology(clusters, macros=macros))


def _documents(source: ConfigSource) -> Iterator[Entry]:
    if isinstance(source, Mapping):
        yield Entry.of(source)
        return
    path = Path(source)
    # As the server does, lay the files of config.d over config.xml.
    folder = path if path.is_dir() else path.with_name(f"{path.stem}.d")
    found = (file for file in folder.rglob("*") if file.suffix.lower() in SUFFIXES)
    parts = sorted(found, key=lambda file: (len(file.parts), file))
    for file in parts if path.is_dir() else [path, *parts]:
        yield _read_xml(file) if _is_xml(file) else read_yaml(file)


def _is_folder_or_xml(source: ConfigSource) -> bool:
    return not isinstance(source, Mapping) and (Path(source).is_dir() or _is_xml(Path(source)))


def _is_xml(path: Path) -> bool:
    return path.suffix.lower() == ".xml"


def _is_clickhouse(document: Entry) -> bool:
    return any(key in document.items() for key in (*ROOTS, *CLUSTER_SECTIONS))


def _top(document: Entry) -> dict[str, Entry]:
    top = _children(document)
    return next((_children(top[root]) for root in ROOTS if root in top), top)


def _children(entry: Entry | None) -> dict[str, Entry]:
    """An element's children without its attributes, and without those marked for removal."""
    merged = {k: v for part in _repeated(entry) for k, v in part.items().items()}
    return {k: v for k, v in merged.items() if not k.startswith("@") and not _removed(v)}


def _removed(entry: Entry) -> bool:
    return isinstance(entry.content, dict) and "@remove" in entry.content


def _repeated(entry: Entry | None) -> list[Entry]:
    """A list repeats its tag."""
    if not entry:
        return []
    return entry.content if isinstance(entry.content, list) else [entry]


def _value(entry: Entry) -> str:
    """A value that the server takes from elsewhere is known by where it is taken from."""
    if not isinstance(entry.content, dict):
        return entry.scalar() if entry else ""
    if "#text" in entry.content:
        return entry.content["#text"].scalar()
    return ",".join(f"{key}={value.scalar()}" for key, value in entry.content.items())


def _cluster(name: str, entry: Entry) -> Cluster:
    shards = _tagged(entry, "shard") + _tagged(entry, "node")
    if not shards and "discovery" in _children(entry):
        return Cluster.unknown(name)
    return weighted_cluster(name, [(_site(shard), _weight(shard)) for shard in shards], entry)


def _tagged(entry: Entry, tag: str) -> list[Entry]:
    """In YAML a repeated tag is `tag: [a, b]`, or else `[{tag: a}, {tag: b}]`."""
    return [found for part in _repeated(entry) for found in _repeated(part.items().get(tag))]


def _weight(shard: Entry) -> int:
    weights = _tagged(shard, "weight")
    return weights[0].number() if weights else 1


def _site(shard: Entry) -> Site:
    replicas = _tagged(shard, "replica") or [shard]
    return tuple(sorted(_address(replica) for replica in replicas))


def _address(replica: Entry) -> str:
    fields = {name: _value(entry) for name, entry in _children(replica).items()}
    if not fields.get("host"):
        raise replica.error("needs a replica with a host")
    address = f"{fields['host'].lower()}:{fields.get('port') or 9000}"
    return f"{address}/{fields['default_database']}" if "default_database" in fields else address


@dataclass
class _Element:
    place: Entry
    children: dict[str, list[Entry]] = field(default_factory=dict)
    text: list[str] = field(default_factory=list)

    def entry(self) -> Entry:
        text = "".join(self.text).strip()
        children = {
            tag: found[0] if len(found) == 1 else found[0].holding(found)
            for tag, found in self.children.items()
        }
        if children and text:
            children["#text"] = self.place.holding(text)
        return self.place.holding(children or text or None)


def _read_xml(path: Path) -> Entry:
    """In the shape that ClickHouse gives YAML: attributes under `@name`, repeats as lists."""
    parser = expat.ParserCreate()
    stack = [_Element(Entry(None, origin=str(path)))]

    def start(tag: str, attributes: dict[str, str]) -> None:
        name = f"{stack[-1].place.name}.{tag}".lstrip(".")
        place = Entry(
            None, name, str(path), parser.CurrentLineNumber, parser.CurrentColumnNumber + 1
        )
        if len(stack) > MAX_DEPTH:
            raise place.error("is nested too deeply")
        stack.append(_Element(place, {f"@{k}": [place.holding(v)] for k, v in attributes.items()}))

    def end(tag: str) -> None:
        entry = stack.pop().entry()
        # A <node> is a shard of one replica, and takes its turn among the <shard>s.
        stack[-1].children.setdefault("shard" if tag == "node" else tag, []).append(entry)

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = lambda text: stack[-1].text.append(text)
    try:
        parser.Parse(read_bytes(path), True)
    except expat.ExpatError as error:
        message = f"{path} is not valid XML: {expat.ErrorString(error.code)}"
        raise Error(
            Code.INVALID_CONFIG_PARAMETER, message, error.lineno, error.offset + 1
        ) from None
    except (LookupError, ValueError) as error:
        raise Error(Code.INVALID_CONFIG_PARAMETER, f"{path} is not valid XML: {error}") from None
    return stack[0].entry()
