"""Turns a panel's text into SQL: the macros of Grafana's ClickHouse plugins, and its variables.

A time range, an interval or a selection becomes a value of which nothing is known. A macro's
arguments stay the user's own text, so that a subquery in one is checked and can be fixed.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from shardjoin.inputs.tokens import ANY_VALUE, Token, tokens
from shardjoin.rewriter.modes.edits import Edit
from shardjoin.semantics.errors import Code, Error

_REFERENCE = re.compile(r"\$\{([^\s:}]+)(?::[^}]*)?\}|\$(\w+)|\[\[([^\W\d]\w*)(?::\w+)?\]\]")
# What stands before, between and after a macro's arguments. Further ones are dropped.
_FILTER, _BUCKET = ("((", f") >= {ANY_VALUE})"), ("toStartOfInterval(", ", INTERVAL 1 SECOND)")
_MACROS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("__timeFilter", "__timeFilter_ms", "__dateFilter"), _FILTER),
    **dict.fromkeys(("__timeFrom", "__timeTo", "timeFilterByColumn"), _FILTER),
    **dict.fromkeys(("__dateTimeFilter", "__dt"), ("((", f") >= {ANY_VALUE} AND (", _FILTER[1])),
    **dict.fromkeys(("__timeInterval", "__timeInterval_ms", "__timeGroup"), _BUCKET),
    **dict.fromkeys(("__conditionalAll", "unescape"), ("(", ")")),
    "conditionalTest": ("", ""),
}
# Altinity's plugin has these with no arguments. Grafana's own all start with two underscores.
_VALUES = frozenset(
    {"from", "to", "interval", "timeFilter", "timeFilterMs", "timeSeries", "timeSeriesMs", "adhoc"}
    | {"naturalTimeSeries"}
)


@dataclass(frozen=True)
class Expansion:
    text: str
    variables: Mapping[str, str]  # each one's present value
    as_written: bool  # whether a variable is replaced by that even where a value may stand

    def edits(self) -> Iterator[Edit]:
        found = list(tokens(self.text, _REFERENCE))
        edits: list[Edit] = []
        for position, token in enumerate(found):
            if token.match:
                edits += self._reference(token, found, position)
            elif self.text[token.start] in '`"':
                edits += self._in_quoted_name(token)
        end = 0
        for edit in sorted(edits, key=lambda edit: (edit.start, -edit.end)):
            if edit.start >= end:  # else it lies in an argument that was dropped
                end = edit.end
                yield edit

    def _reference(self, token: Token, found: Sequence[Token], position: int) -> Iterator[Edit]:
        assert token.match
        name = _name(token.match)
        is_call = self.text.startswith("(", token.end) and name not in self.variables
        if is_call and name in _MACROS:
            yield from _call(name, token, _separators(self.text, found[position + 1 :]))
        elif is_call and self.text.startswith("()", token.end):
            yield Edit(token.start, token.end + 2, token.stand_in)
        elif name in self.variables:
            value = self.variables[name]
            is_text = self._is_name(token) or token.follows_value or (self.as_written and value)
            yield Edit(token.start, token.end, value if is_text else token.stand_in)
        elif is_call or self._is_name(token):
            message = f"${name} is neither a macro known here nor a variable of the dashboard"
            raise Error(Code.SYNTAX_ERROR, message)
        elif name.startswith("__") or name in _VALUES or not token.follows_value:
            yield Edit(token.start, token.end, token.stand_in)

    def _is_name(self, token: Token) -> bool:
        beside = self.text[max(0, token.start - 1) : token.start] + self.text[token.end :][:1]
        return token.previous in ("FROM", "JOIN") or bool(re.search(r"[\w.]", beside))

    def _in_quoted_name(self, token: Token) -> Iterator[Edit]:
        for match in _REFERENCE.finditer(self.text, token.start, token.end):
            if (value := self.variables.get(_name(match))) is not None:
                yield Edit(*match.span(), value)


def _name(match: re.Match[str]) -> str:
    return next(filter(None, match.groups()))


def _separators(text: str, following: Sequence[Token]) -> list[Token]:
    """A call's opening bracket, its own commas and its closing bracket."""
    found, depth = list[Token](), 0
    for token in following:
        sign = text[token.start : token.end]
        depth += (sign in ("(", "[")) - (sign in (")", "]"))
        if not found or not depth or (sign == "," and depth == 1):
            found.append(token)
        if not depth:
            return found
    raise Error(Code.SYNTAX_ERROR, "A macro's bracket is never closed")


def _call(name: str, macro: Token, separators: list[Token]) -> Iterator[Edit]:
    first, *between, last = _MACROS[name]
    if len(separators) < len(between) + 2:
        raise Error(Code.SYNTAX_ERROR, f"${name} needs {len(between) + 1} arguments")
    yield Edit(macro.start, separators[0].end, first)
    for comma, text in zip(separators[1:], between, strict=False):
        yield Edit(comma.start, comma.end, text)
    yield Edit(separators[len(between) + 1].start, separators[-1].end, macro.marked(last))
