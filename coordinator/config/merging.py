"""Builds the configuration that a ClickHouse server runs with, from the files that it reads.

    config.xml ← conf.d/* ← config.d/*  →  `incl` taken from the `include_from` file

Two elements are the same one if their tags and attributes agree, and the n-th of such twins meets
the n-th. What the server takes from its environment or from ZooKeeper is not ours to know, nor is
an `incl` that we cannot find: such an element keeps its attribute, and `unresolved` tells.
"""

from __future__ import annotations

from collections import defaultdict, deque
from dataclasses import dataclass, replace
from pathlib import Path

from shardjoin.coordinator.config.document import MAX_DEPTH, MAX_ENTRIES, Entry
from shardjoin.coordinator.config.elements import ROOTS, Element, read_elements

SUFFIXES = (".xml", ".conf", ".yaml", ".yml")
SUBSTITUTIONS = ("incl", "from_zk", "from_env")
DEFAULT_INCLUDE_FROM = "/etc/metrika.xml"


def merged_config(path: Path) -> Element:
    """Of a main file, of a folder that has one, or of a folder of files to be laid over one."""
    main = next(filter(Path.is_file, (path, *(path / f"config{s}" for s in SUFFIXES))), None)
    if main or not path.is_dir():
        main = main or path
        root, files = read_elements(main), _overrides(main)
    else:
        root = Element(ROOTS[0], Entry(None, origin=str(path)))
        files = [*_files_in(path), *_overrides(path / "config.xml")]
    for file in files:
        _merge(root, read_elements(file))
    _Includes(_include_file(root, main.parent if main else path)).resolve(root, 0)
    return root


def unresolved(element: Element) -> str:
    """Where the server takes the element's content from, if we could not."""
    found = (f"@{k}={v}" for k, v in element.attributes.items() if k in SUBSTITUTIONS)
    return next(found, "")


def _overrides(main: Path) -> list[Path]:
    folders = {main.with_suffix(".d"), main.with_name("conf.d")}
    return sorted((file for folder in folders for file in _files_in(folder)), key=str)


def _files_in(folder: Path) -> list[Path]:
    """The server looks into no subfolder."""
    found = (file for file in folder.glob("[!.]*") if file.suffix.lower() in SUFFIXES)
    return sorted(filter(Path.is_file, found))


def _identity(element: Element) -> tuple[str, frozenset[tuple[str, str]]]:
    ignored = ("replace", "remove", *SUBSTITUTIONS)
    return element.tag, frozenset(a for a in element.attributes.items() if a[0] not in ignored)


def _merge(base: Element, over: Element) -> None:
    twins: defaultdict[object, deque[int]] = defaultdict(deque)
    for position, child in enumerate(base.children):
        twins[_identity(child)].append(position)
    children: list[Element | None] = list(base.children)
    for child in over.children:
        if {"remove", "replace"} <= child.attributes.keys():
            raise child.place.error("has both `remove` and `replace`")
        if found := twins[_identity(child)]:
            position = found.popleft()
            children[position] = _combined(base.children[position], child)
        elif "remove" not in child.attributes:
            children.append(_without_removed(child))
    base.children, base.text = [child for child in children if child], over.text


def _combined(old: Element, new: Element) -> Element | None:
    if "remove" in new.attributes:
        return None
    if "replace" in new.attributes:
        return new
    if new.children or new.text:
        old.attributes = {k: v for k, v in old.attributes.items() if k not in SUBSTITUTIONS}
    old.attributes |= new.attributes
    _merge(old, new)
    return old


def _without_removed(element: Element) -> Element:
    kept = [child for child in element.children if "remove" not in child.attributes]
    return replace(element, children=list(map(_without_removed, kept)))


def _include_file(root: Element, folder: Path) -> Element | None:
    """Its path is the server's, so a copy under the config's own folder comes first."""
    named = root.first("include_from")
    if named and (unresolved(named) or not named.text):
        return None
    path = Path(named.text if named else DEFAULT_INCLUDE_FROM)
    copies = [folder.joinpath(*path.parts[n:]) for n in range(bool(path.root), len(path.parts))]
    found = next(filter(Path.is_file, [*copies, path] if named else copies), None)
    return read_elements(found) if found else None


@dataclass
class _Includes:
    file: Element | None
    size: int = 0

    def resolve(self, parent: Element, depth: int) -> None:
        if depth > MAX_DEPTH or self.size > MAX_ENTRIES:
            raise parent.place.error("includes itself, or is too large")
        children, merged = [], []
        for child in parent.children:
            source = self._source(child)
            if source is None and self._is_optional_and_absent(child):
                continue
            if source is None:
                self.resolve(child, depth + 1)
                children.append(child)
                continue
            filled = self._filled(child, source, depth)
            if child.tag != "include":
                children.append(filled)
            elif "merge" in child.attributes:
                merged.append(filled)
            else:
                children += filled.children
        parent.children = children
        for each in merged:
            _merge(parent, each)

    def _source(self, element: Element) -> Element | None:
        found = self.file if "incl" in element.attributes else None
        for tag in filter(None, element.attributes.get("incl", "").split("/")):
            found = found and found.first(tag)
        return found

    def _is_optional_and_absent(self, element: Element) -> bool:
        return self.file is not None and {"incl", "optional"} <= element.attributes.keys()

    def _filled(self, element: Element, source: Element, depth: int) -> Element:
        """The included content comes after the element's own, unless it replaces that."""
        own = replace(element, children=[], text="") if "replace" in element.attributes else element
        attributes = {k: v for k, v in element.attributes.items() if k not in ("incl", "replace")}
        children = [*own.children, *map(self._copy, source.children)]
        text, attributes = own.text + source.text, attributes | source.attributes
        holder = Element(
            "", own.place, children=[Element("", own.place, attributes, children, text)]
        )
        self.resolve(holder, depth + 1)
        return replace(holder.children[0] if holder.children else own, tag=element.tag)

    def _copy(self, element: Element) -> Element:
        self.size += 1
        children = list(map(self._copy, element.children))
        return replace(element, attributes=dict(element.attributes), children=children)
