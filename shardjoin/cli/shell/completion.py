"""Completing the names of tables, columns and functions, and keywords."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from shardjoin.cli.shell.backend import Backend, ShellRequest
from shardjoin.rewriter.sql import quote_identifier, split
from shardjoin.semantics.errors import Error

_WORD = re.compile(r"\w+")
_BEFORE_TABLE = ("FROM", "JOIN", "INTO", "TABLE", "DESCRIBE")
_KEYWORDS = (
    *("SELECT", "FROM", "WHERE", "GROUP BY", "HAVING", "ORDER BY", "LIMIT", "DISTINCT", "WITH"),
    *("JOIN", "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "GLOBAL", "ANY", "SEMI", "ANTI", "ASOF"),
    *("USING", "UNION ALL", "SETTINGS", "FORMAT", "INSERT INTO", "VALUES", "CREATE", "DROP"),
    *("TABLE", "TABLES", "DATABASE", "ENGINE", "SHOW", "DESCRIBE", "EXPLAIN", "ANALYZE", "SYNTAX"),
    *("OPTIMIZE", "REBALANCE", "TRUNCATE"),
)
_COLUMNS = "SELECT database, database = currentDatabase(), table, name FROM system.columns"
_FUNCTIONS = "SELECT name FROM system.functions"


class SqlCompleter(Completer):
    """Asks the cluster for its names when Tab is first pressed after a statement."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._answers: dict[str, list[list[str]]] = {}

    def forget(self) -> None:
        self._answers.clear()

    def get_completions(self, document: Document, _: CompleteEvent) -> Iterator[Completion]:
        typed = document.get_word_before_cursor(pattern=_WORD)
        seen = set()
        for name, kind in self._candidates(document, typed):
            if name.lower().startswith(typed.lower()) and name not in seen:
                seen.add(name)
                plain = kind in ("keyword", "function") or (name.isascii() and name.isidentifier())
                text = name if plain else quote_identifier(name)
                yield Completion(text, -len(typed), display_meta=kind)

    def _candidates(self, document: Document, typed: str) -> list[tuple[str, str]]:
        before = document.text_before_cursor.removesuffix(typed)
        previous = "".join(_WORD.findall(before)[-1:])
        rows = self._ask(_COLUMNS)
        databases = [(database, "database") for database, *_ in rows]
        if before.endswith(".") and (previous, "database") in databases:
            return [(table, "table") for database, _, table, _ in rows if database == previous]
        tables = [(table, "table") for _, current, table, _ in rows if current]
        if previous.upper() in _BEFORE_TABLE:
            return tables + databases
        words = set(_WORD.findall(document.text))
        named = [(column, table) for _, _, table, column in rows if table in words]
        columns = named or [(column, table) for _, current, table, column in rows if current]
        if before.endswith("."):
            return [pair for pair in columns if pair[1] == previous] or columns
        functions = [(name, "function") for (name,) in self._ask(_FUNCTIONS)]
        return columns + tables + [(word, "keyword") for word in _KEYWORDS] + functions

    def _ask(self, sql: str) -> list[list[str]]:
        if sql not in self._answers:
            with suppress(Error):  # the next statement will show what is wrong
                answer = b"".join(self._backend.run(ShellRequest(split(sql)[0], "JSONCompact")))
                self._answers[sql] = json.loads(answer)["data"]
        return self._answers.get(sql, [])
