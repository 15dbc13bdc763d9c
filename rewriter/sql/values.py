"""The rows after VALUES. Plain literals are read directly; only the rest is parsed."""

from __future__ import annotations

from collections.abc import Mapping
from decimal import Decimal, InvalidOperation

from sqlglot import exp

from shardjoin.rewriter.sql.grammar.statements import Grammar
from shardjoin.rewriter.sql.source import Source
from shardjoin.rewriter.sql.strings import skip, skip_blank
from shardjoin.rewriter.statements import Cell, Keyword
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import to_bytes, unquote

_WORDS: dict[str, Cell] = {"NULL": None, "DEFAULT": Keyword.DEFAULT}
_NUMERIC = frozenset("0123456789+-.eE")
_LONGEST_NUMBER = 100


def read_rows(
    source: Source, start: int, parameters: Mapping[str, object]
) -> tuple[list[list[Cell]], list[int]]:
    """The rows from `start` to the end of the statement, and the offset of each."""
    return _Reader(source.part(start, source.end), parameters).rows()


class _Reader:
    def __init__(self, data: Source, parameters: Mapping[str, object]) -> None:
        self._data = data
        self._text = data.text + "\0"  # so that looking one past the end is safe
        self._size = len(self._text) - 1
        self._parameters = parameters
        self._parsed: dict[str, exp.Expr] = {}
        self._last_parsed = data  # lines are counted on from here, not from the start

    def rows(self) -> tuple[list[list[Cell]], list[int]]:
        text, rows, offsets = self._text, [], []
        at = skip_blank(text, 0)
        while at < self._size:
            if text[at] != "(":
                raise self._error(at, "( to start a row")
            offsets.append(self._data.start + at)
            row: list[Cell] = []
            while not row or text[at] == ",":
                cell, at = self._cell(at + 1)
                row.append(cell)
            rows.append(row)
            at += 2 if text[at + 1] == "," else 1
            at += text[at] in " \n"
            if text[at] != "(":
                at = skip_blank(text, at)
                at = skip_blank(text, at + (text[at : at + 1] == ","))
        return rows, offsets

    def _cell(self, at: int) -> tuple[Cell, int]:
        """A value, and the position of the comma or bracket after it."""
        text = self._text
        start = end = at + (text[at] == " ")
        if text[start] == "'":
            end = skip(text, start)
            if end < self._size and text[end] in ",)":
                return to_bytes(unquote(text[start:end])), end
        else:
            while text[end] in _NUMERIC:
                end += 1
            if text[end] in ",)" and (value := _number(text[start:end])) is not None:
                return value, end
        start = skip_blank(text, start)
        end = self._cell_end(start)
        return self._unusual_cell(start, end), end

    def _cell_end(self, at: int) -> int:
        text, depth = self._text, 0
        while at < self._size:
            if depth <= 0 and text[at] in ",)":
                return at
            depth += (text[at] in "([{") - (text[at] in ")]}")
            at = skip(text, at)
        raise self._error(self._size, ") to end the row")

    def _unusual_cell(self, start: int, end: int) -> Cell:
        cell = self._text[start:end].rstrip()
        if cell.upper() in _WORDS:
            return _WORDS[cell.upper()]
        if cell.startswith("'") and skip(cell, 0) == len(cell):
            return to_bytes(unquote(cell))
        if _NUMERIC.issuperset(cell) and (value := _number(cell)) is not None:
            return value
        if cell not in self._parsed:
            offset = self._data.start
            self._last_parsed = self._last_parsed.part(offset + start, offset + end)
            self._parsed[cell] = Grammar(self._last_parsed, self._parameters).whole_expression()
        return self._parsed[cell]

    def _error(self, at: int, expected: str) -> Error:
        found = repr(self._text[at : self._size][:20]) if at < self._size else "the end of the data"
        place = self._data.place(self._data.start + at)
        return Error(Code.SYNTAX_ERROR, f"Syntax error at {found}: expected {expected}", *place)


def _number(text: str) -> int | Decimal | None:
    if len(text) > _LONGEST_NUMBER:
        return None
    if text.removeprefix("-").isdigit() and text != "-0":
        return int(text)
    try:
        value = Decimal(text)
    except InvalidOperation:
        return None
    return value if abs(value.adjusted()) < 400 else None
