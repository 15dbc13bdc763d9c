"""Rows of VALUES, whether they follow an INSERT or come as a stream in the Values format.

A million rows cannot each become a syntax tree. So literals, and arrays, tuples and maps of them,
are read by one pattern, and only what is left goes to the parser.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import NamedTuple

from sqlglot import exp

from shardjoin.rewriter.sql.grammar.statements import cursor_over, whole_expression
from shardjoin.rewriter.sql.printing import to_sql
from shardjoin.rewriter.sql.source import StatementSource
from shardjoin.rewriter.sql.strings import skip, skip_blank
from shardjoin.rewriter.statements import Cell, Keyword
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import to_bytes, unquote

_LITERAL = re.compile(
    r"\s*+(?:(?P<string>'(?:[^'\\]++|\\.|'')*+')|(?P<integer>(?!-0+\b)[-+]?\d{1,100}+)"
    r"|(?P<fraction>[-+]?(?:\d{1,100}+\.?\d{0,100}+|\.\d{1,100}+)(?:e[-+]?[0-3]?\d\d?)?)"
    r"|(?P<word>null|default|true|false)|(?P<float>[-+]?(?:inf|nan)))\s*+(?=[,:)\]}])",
    re.ASCII | re.DOTALL | re.IGNORECASE,
)
_OPENING = re.compile(r"\s*+([(\[{])\s*+")
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_NEXT_ROW = re.compile(r"\s*+,?\s*+(?=\()")
_WORDS: dict[str, Cell] = {"null": None, "default": Keyword.DEFAULT, "true": True, "false": False}
_MAX_DEPTH = 64


class ValuesRow(NamedTuple):
    cells: list[Cell]
    start: int
    end: int


class _CutShort(Exception):
    """The text ends inside a row."""


def read_rows(
    data: StatementSource,
    parameters: Mapping[str, object],
    *,
    continued: bool = False,
    whole: bool = True,
) -> Iterator[ValuesRow]:
    """`continued` text starts just after a row. Text that is not `whole` may end anywhere."""
    reader = _RowReader(data, parameters)
    try:
        yield from reader.rows(continued, whole)
    except _CutShort:
        if whole:
            raise reader.error(len(data.text), ") to end the row") from None


def elements_of(tree: exp.Expr) -> list[Cell]:
    """Of an array or tuple that holds an expression. Its literals keep all their digits."""
    return [_element(node) for node in tree.expressions]


def _element(node: exp.Expr) -> Cell:
    is_literal = isinstance(node.this if isinstance(node, exp.Neg) else node, exp.Literal)
    found = _literal(f"{to_sql(node)},", 0, 1) if is_literal else None
    return found[0] if found else node


class _RowReader:
    def __init__(self, data: StatementSource, parameters: Mapping[str, object]) -> None:
        self._data = data
        self._text = data.text
        self._parameters = parameters
        self._parsed: dict[str, exp.Expr] = {}
        self._last_parsed = data  # lines are counted on from here, not from the start

    def rows(self, continued: bool, whole: bool) -> Iterator[ValuesRow]:
        text, offset = self._text, self._data.start
        at = self._next_row(0) if continued else skip_blank(text, 0)
        while at < len(text):
            if text[at] != "(":
                if not whole and (at == len(text) - 1 or text.startswith("/*", at)):
                    return  # a comment may go on
                raise self.error(at, "( to start a row")
            start = at
            cells: list[Cell] = []
            while not cells or text[at] == ",":
                cell, at = self._cell(at + 1)
                cells.append(cell)
            yield ValuesRow(cells, offset + start, offset + at + 1)
            at = self._next_row(at + 1)

    def error(self, at: int, expected: str) -> Error:
        found = repr(self._text[at : at + 20]) if at < len(self._text) else "the end of the data"
        place = self._data.place(self._data.start + at)
        return Error(Code.SYNTAX_ERROR, f"Syntax error at {found}: expected {expected}", *place)

    def _next_row(self, at: int) -> int:
        if found := _NEXT_ROW.match(self._text, at):
            return found.end()
        at = skip_blank(self._text, at)
        return skip_blank(self._text, at + self._text.startswith((",", ";"), at))

    def _cell(self, at: int) -> tuple[Cell, int]:
        """A value, and the position of the comma or bracket after it."""
        text = self._text
        if (found := _literal(text, at, 0)) and text[found[1]] in ",)":
            return found
        start = skip_blank(text, at)
        end = self._cell_end(start)
        if (found := _literal(text, start, 0)) and found[1] == end:
            return found
        if (written := text[start:end].rstrip()) not in self._parsed:
            offset = self._data.start
            self._last_parsed = self._last_parsed.part(offset + start, offset + end)
            self._parsed[written] = whole_expression(
                cursor_over(self._last_parsed, self._parameters)
            )
        return self._parsed[written], end

    def _cell_end(self, at: int) -> int:
        text, depth = self._text, 0
        while at < len(text):
            if depth <= 0 and text[at] in ",)":
                return at
            depth += (text[at] in "([{") - (text[at] in ")]}")
            at = skip(text, at)
        raise _CutShort


def _literal(text: str, at: int, depth: int) -> tuple[Cell, int] | None:
    """If nothing else lies between `at` and the next comma or closing bracket."""
    if (found := _LITERAL.match(text, at)) is None:
        return _bracketed(text, at, depth + 1) if depth < _MAX_DEPTH else None
    match found.lastgroup:
        case "integer":
            return int(found["integer"]), found.end()
        case "string":
            return to_bytes(unquote(found["string"])), found.end()
        case "fraction":
            return Decimal(found["fraction"]), found.end()
        case "float":
            return float(found["float"]), found.end()
    word = _WORDS[found["word"].lower()]
    return None if depth and word is Keyword.DEFAULT else (word, found.end())


def _bracketed(text: str, at: int, depth: int) -> tuple[Cell, int] | None:
    if (opening := _OPENING.match(text, at)) is None:
        return None
    at, closing = opening.end(), _CLOSING[opening[1]]
    items: list[Cell] = []
    while not text.startswith(closing, at):
        if items and text[at] != (":" if closing == "}" and len(items) % 2 else ","):
            return None
        if (found := _literal(text, at + bool(items), depth)) is None:
            return None
        items.append(found[0])
        at = found[1]
    end = skip_blank(text, at + 1)
    if not text.startswith((",", ":", ")", "]", "}"), end):
        return None
    if closing == "}":  # a map is the array of its entries
        return None if len(items) % 2 else (list(zip(items[::2], items[1::2], strict=True)), end)
    return items if closing == "]" else tuple(items), end
