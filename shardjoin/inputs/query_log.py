"""Groups the rows of system.query_log by the shape of their queries."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from shardjoin.inputs.log_files import Row
from shardjoin.rewriter.schema import Script
from shardjoin.semantics.errors import Code
from shardjoin.semantics.quoting import from_bytes, unquote

_STRING = r"'(?:[^'\\]|\\.|'')*'"
_LEXEME = re.compile(
    rf"(`[^`]*`|\"[^\"]*\")|({_STRING}|\b\d[\w.]*)|(?:--[^\n]*|/\*.*?\*/|\s)+", re.DOTALL
)
_LIST = re.compile(r"\?(?: ?, ?-?\?)+")
# The literals that choose a mode, a cluster or a table, and so belong to the shape.
_TELLING = re.compile(r"\b(?:SETTINGS\b|(?:cluster|remote|merge)\w*\s*\()[^)]*", re.IGNORECASE)
_READS = re.compile(r"\bSELECT\b", re.IGNORECASE)
# These change from run to run, and no answer with them.
_TUNING = re.compile(r"max_(?!parallel_replicas)|min_|log_|http_|.*(timeout|_token|priority)")
_STARTED = ("QueryStart", "1")
# A query that the server did not understand says nothing of joins.
_MISTYPED = frozenset(
    {Code.SYNTAX_ERROR, Code.UNKNOWN_TABLE, Code.UNKNOWN_DATABASE, Code.UNKNOWN_IDENTIFIER}
    | {Code.UNKNOWN_FUNCTION, Code.UNKNOWN_SETTING, Code.AMBIGUOUS_IDENTIFIER}
)


@dataclass
class LoggedQuery:
    """The runs of one shape of query, in one database and with one set of settings."""

    script: Script  # the first of them
    line: int
    shape: str
    started: int = 0
    ended: int = 0
    milliseconds: int = 0
    bytes_read: int = 0

    @property
    def runs(self) -> int:
        """A run has a row when it starts and another when it ends. An export may hold either."""
        return max(self.started, self.ended)


def logged_queries(name: str, rows: Iterable[Row]) -> list[LoggedQuery]:
    """Without those that one shard sent to another, which read local tables by design."""
    found: dict[object, LoggedQuery] = {}
    for line, row in rows:
        sql = _text(row["query"])
        is_initial = _text(row.get("is_initial_query")).lower() not in ("0", "false")
        if not is_initial or _number(row.get("exception_code")) in _MISTYPED:
            continue
        if _READS.search(sql):
            database, settings = _text(row.get("current_database")) or None, _settings(row)
            shape = shape_of(sql)
            key = shape, database, settings, *_telling(sql)
            script = Script(name, sql, database, settings)
            _count(found.setdefault(key, LoggedQuery(script, line, shape)), row)
    return list(found.values())


@lru_cache(maxsize=256)
def shape_of(sql: str) -> str:
    """Without its values, comments and layout."""
    return _LIST.sub("?", _LEXEME.sub(lambda m: m[1] or ("?" if m[2] else " "), sql)).strip(" ;")


def _telling(sql: str) -> list[str]:
    items = (item.strip() for clause in _TELLING.findall(sql) for item in clause.split(","))
    return [item for item in items if not _TUNING.match(re.sub(r"(?i)^SETTINGS\s+", "", item))]


def _count(query: LoggedQuery, row: Mapping[str, Any]) -> None:
    if _text(row.get("type")) in _STARTED:
        query.started += 1
        return
    query.ended += _number(row.get("runs", 1))  # a server may have added them up
    query.milliseconds += _number(row.get("query_duration_ms"))
    query.bytes_read += _number(row.get("read_bytes"))


def _settings(row: Mapping[str, Any]) -> tuple[tuple[str, str], ...]:
    """A Map, or in old releases two arrays."""
    flat = _strings(row.get("settings"))
    names = flat[::2] or _strings(row.get("settings.names"))
    pairs = zip(names, flat[1::2] or _strings(row.get("settings.values")), strict=False)
    return tuple(sorted(pair for pair in pairs if not _TUNING.match(pair[0])))


def _strings(value: object) -> list[str]:
    if isinstance(value, str):
        return list(map(unquote, re.findall(_STRING, value)))
    items = value.items() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [
        _text(s) for item in items for s in (item if isinstance(item, tuple | list) else [item])
    ]


def _text(value: object) -> str:
    return from_bytes(value) if isinstance(value, bytes) else "" if value is None else str(value)


def _number(value: object) -> int:
    text = _text(value).strip()
    return int(text) if text.isascii() and text.isdigit() and len(text) < 21 else 0
