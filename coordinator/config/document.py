"""Configuration files as trees whose every entry knows its place, for errors that point at it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from shardjoin.rewriter.disk import read_bytes
from shardjoin.semantics.errors import Code, Error, near

if TYPE_CHECKING:
    import yaml

MAX_DEPTH = 50
MAX_ENTRIES = 50_000  # with YAML's aliases expanded

Content: TypeAlias = "str | dict[str, Entry] | list[Entry] | None"


@dataclass(frozen=True)
class Entry:
    """Scalars stay text, so that a node called `01` or `no` keeps its name. False when empty."""

    content: Content
    name: str = ""  # the way to it: clusters.test.shards[0]
    origin: str = "config"
    line: int | None = None
    column: int | None = None

    @classmethod
    def of(cls, value: object, name: str = "") -> Entry:
        if name.count(".") + name.count("[") > MAX_DEPTH:
            raise cls(None).error("is nested too deeply")
        if isinstance(value, Mapping):
            return cls({str(k): cls.of(v, _child(name, str(k))) for k, v in value.items()}, name)
        if isinstance(value, Sequence) and not isinstance(value, str | bytes):
            return cls([cls.of(item, f"{name}[{n}]") for n, item in enumerate(value)], name)
        if isinstance(value, os.PathLike | bytes):
            return cls(os.fsdecode(value), name)
        return cls(None if value is None else str(value), name)

    def __bool__(self) -> bool:
        return self.content is not None

    def holding(self, content: Content) -> Entry:
        return replace(self, content=content)

    def error(self, complaint: str) -> Error:
        return self.placed(
            Error(Code.INVALID_CONFIG_PARAMETER, f"{self.name or 'the top level'} {complaint}")
        )

    def placed(self, error: Error) -> Error:
        return Error(Code(error.code), f"{self.origin}: {error.message}", self.line, self.column)

    def items(self) -> dict[str, Entry]:
        if isinstance(self.content, str | list):
            raise self.error(f"must be a mapping of `name: value`, not {self._kind()}")
        return self.content or {}

    def fields(self, *known: str) -> dict[str, Entry]:
        """Each of the known keys, empty where it is left out. Any other key is an error."""
        items = self.items()
        for key, entry in items.items():
            if key not in known:
                hint = near(key, known) or f". Expected {', '.join(known[:10])}"
                raise entry.error(f"is unknown{hint}")
        place = (self.origin, self.line, self.column)
        return {key: Entry(None, _child(self.name, key), *place) for key in known} | items

    def elements(self) -> list[Entry]:
        if isinstance(self.content, str | dict):
            raise self.error(f"must be a list, not {self._kind()}")
        return self.content or []

    def scalar(self) -> str:
        if not isinstance(self.content, str):
            raise self.error(f"must be a single value, not {self._kind()}")
        return self.content

    def text(self) -> str:
        if not self.scalar() or "\0" in self.scalar():
            raise self.error("must be text that is not empty")
        return self.scalar()

    def number(self, least: int = 0) -> int:
        digits = self.scalar().strip().replace("_", "")
        if not (
            digits.isascii() and digits.isdigit() and len(digits) < 20 and int(digits) >= least
        ):
            raise self.error(f"must be a whole number from {least} up, not {self.scalar()!r}")
        return int(digits)

    def _kind(self) -> str:
        kinds: dict[type, str] = {str: "a single value", dict: "a mapping", list: "a list"}
        return kinds.get(type(self.content), "empty")


def read_yaml(path: Path) -> Entry:
    import yaml  # only now, since most commands read none

    class Loader(yaml.SafeLoader):
        def fetch_more_tokens(self) -> None:
            # The scanner takes time quadratic in the number of open brackets.
            if self.flow_level > MAX_DEPTH:
                raise RecursionError
            super().fetch_more_tokens()

    code = Code.INVALID_CONFIG_PARAMETER
    try:
        root = yaml.compose(read_bytes(path), Loader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        line, column = (mark.line + 1, mark.column + 1) if mark else (None, None)
        problem = ", ".join(filter(None, (error.context, error.problem)))
        hint = ". YAML is indented with spaces, not tabs" if "'\\t'" in problem else ""
        raise Error(code, f"{path} is not valid YAML: {problem}{hint}", line, column) from None
    except yaml.YAMLError:
        raise Error(code, f"{path} is not UTF-8 text: save it as UTF-8") from None
    except RecursionError:
        raise Error(code, f"{path} is nested too deeply") from None
    return Entry(None, origin=str(path)) if root is None else _YamlTree(str(path)).entry(root, root)


@dataclass
class _YamlTree:
    origin: str
    size: int = 0

    def entry(self, node: Any, place: yaml.Node, name: str = "", depth: int = 0) -> Entry:
        self.size += 1
        if depth > MAX_DEPTH or self.size > MAX_ENTRIES:
            raise self._at(place, None, "").error("is too large or nested too deeply")
        if node.id == "mapping":
            return self._at(place, self._mapping(node, name, depth + 1), name)
        if node.id == "sequence":
            items = [self.entry(v, v, f"{name}[{n}]", depth + 1) for n, v in enumerate(node.value)]
            return self._at(place, items, name)
        return self._at(place, None if node.tag.endswith(":null") else node.value, name)

    def _mapping(self, node: yaml.Node, name: str, depth: int) -> dict[str, Entry]:
        own: dict[str, Entry] = {}
        merged: dict[str, Entry] = {}
        for key, value in node.value:
            if key.tag.endswith(":merge"):
                for base in value.value if value.id == "sequence" else [value]:
                    merged = self.entry(base, key, name, depth).items() | merged
                continue
            text = self.entry(key, key, f"a key of {name or 'the top level'}", depth).scalar()
            entry = self.entry(value, key, _child(name, text), depth)
            if own.setdefault(text, entry) is not entry:
                raise entry.error(f"is given twice, first on line {own[text].line}")
        return merged | own

    def _at(self, place: yaml.Node, content: Content, name: str) -> Entry:
        mark = place.start_mark
        return Entry(content, name, self.origin, mark.line + 1, mark.column + 1)


def _child(name: str, key: str) -> str:
    return f"{name}.{key}" if name else key
