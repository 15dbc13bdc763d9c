"""A project's options for `check` and `rewrite`, from shardjoin.toml or pyproject.toml.

Each key is a flag's name, so a new flag needs nothing here. The command line goes before the file.
"""

from __future__ import annotations

import argparse
import os
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from shardjoin.semantics.errors import near

_PATHS = ("files", "schema", "config", "baseline")
_ONE_OFF = ("help", "fix", "diff", "placement-sql", "write-baseline", "query")
_CHECK_ONLY = ("files", "format", "strict", "baseline", "upstream", "query-log")
_EXCLUSIVE = {"config": "shards", "shards": "config"}


def apply_options_file(parser: argparse.ArgumentParser, words: list[str]) -> list[str]:
    """The command's words, with the project's options that they do not give themselves."""
    path, options = _find(parser)
    flags = {s[2:]: action for action in parser._actions for s in action.option_strings}
    known = [*_CHECK_ONLY, *(name for name in flags if name and name not in _ONE_OFF)]
    given = _given(parser, words)
    added: list[str] = []
    for key, value in options.items():
        name = key.replace("_", "-")
        if name not in known:
            parser.error(f"{path}: unknown option {key}{near(name, known)}")
        values = _values(value)
        if name in _PATHS:
            values = [_from_here(each, path.parent) for each in values]
        if name == "files" and "baseline" in flags and "files" not in given:
            added += values
        elif name in flags and flags[name].nargs == 0:
            if not isinstance(value, bool):
                parser.error(f"{path}: {key} must be true or false")
            added += [f"--{name}"] * value
        elif name in flags and (
            name == "set" or not {flags[name].dest, _EXCLUSIVE.get(name)} & given
        ):
            added += [f"--{name}={each}" for each in values]
    return [*added, *words]


def _find(parser: argparse.ArgumentParser) -> tuple[Path, dict[str, Any]]:
    """The nearest file that has our options, from this folder up."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        for path in filter(Path.is_file, (folder / "shardjoin.toml", folder / "pyproject.toml")):
            try:
                content = tomllib.loads(path.read_text("utf-8-sig"))
            except ValueError as error:
                parser.error(f"{path} is not valid TOML: {error}")
            own = content if path.name == "shardjoin.toml" else None
            if isinstance(options := content.get("tool", {}).get("shardjoin", own), dict):
                section = options.pop("check", {})
                return path, options | (
                    section if isinstance(section, dict) else {"check": section}
                )
    return Path(), {}


def _given(parser: argparse.ArgumentParser, words: list[str]) -> set[str | None]:
    """What the words set, be it to the default."""
    blank = argparse.Namespace(**{action.dest: None for action in parser._actions})
    parsed = vars(parser.parse_intermixed_args(words, blank))
    return {dest for dest, value in parsed.items() if value not in (None, [])}


def _values(value: object) -> list[str]:
    """A table gives NAME=VALUE, as --set and --schema take them."""
    if isinstance(value, dict):
        return [f"{name}={each}" for name, item in value.items() for each in _values(item)]
    items: Iterable[object] = value if isinstance(value, list) else [value]
    return [str(item).lower() if isinstance(item, bool) else str(item) for item in items]


def _from_here(text: str, folder: Path) -> str:
    """A path starts at the file's folder."""
    database, equals, path = (
        text.rpartition("=") if not (folder / text).exists() else ("", "", text)
    )
    return f"{database}{equals}{os.path.relpath(folder / path)}"
