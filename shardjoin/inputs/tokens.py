"""A rough cut of text that is not yet SQL, enough to tell where a value may stand."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from shardjoin.rewriter.sql.strings import skip, skip_blank

# A value of which nothing is known, so that nothing is proved from it.
ANY_VALUE = "{value:Dynamic}"

_BEFORE_A_VALUE = frozenset(
    {"AND", "BETWEEN", "BY", "CASE", "DISTINCT", "DIV", "ELSE", "FROM", "HAVING", "ILIKE", "IN"}
    | {"INTERVAL", "JOIN", "LIKE", "LIMIT", "MOD", "NOT", "OFFSET", "ON", "OR", "PREWHERE"}
    | {"QUALIFY", "REGEXP", "SAMPLE", "SELECT", "STEP", "THEN", "TO", "TOP", "VALUES", "WHEN"}
    | {"WHERE", "WITH", "PARTITION"}
)
_WORD = re.compile(r"\w+|::")


class Token(NamedTuple):
    start: int
    end: int
    match: re.Match[str] | None  # of the caller's pattern
    previous: str  # the token before, in capitals
    in_settings: bool

    @property
    def follows_value(self) -> bool:
        """Then `?`, `:` and `%` are operators."""
        last = self.previous[-1:]
        is_word = (last.isalnum() or last == "_") and self.previous not in _BEFORE_A_VALUE
        return is_word or last in (")", "]", "}", "'", '"', "`")

    @property
    def stand_in(self) -> str:
        """A value that is valid here."""
        if self.in_settings:
            return self.marked("DEFAULT")
        return self.marked(f"({ANY_VALUE})" if self.previous == "VALUES" else ANY_VALUE)

    def marked(self, text: str) -> str:
        """Made unlike any other, so that a fix which swaps two placeholders shows as an edit."""
        return f"{text}/*#{self.start}*/"


def unmarked(sql: str) -> str:
    return re.sub(r"/\*#\d+\*/", "", sql)


def tokens(text: str, pattern: re.Pattern[str], *, only_as_value: bool = False) -> Iterator[Token]:
    """Words, quoted text and signs, without comments. What `pattern` matches is one token."""
    at, previous, in_settings = 0, "", False
    while (at := skip_blank(text, at)) < len(text):
        token = Token(at, at, pattern.match(text, at), previous, in_settings and previous == "=")
        if token.match and not (only_as_value and token.follows_value):
            end, previous = token.match.end(), ")"
            yield token._replace(end=end)
        else:
            word = _WORD.match(text, at)
            end = word.end() if word else min(skip(text, at), len(text))
            previous = text[at:end].upper()
            yield token._replace(end=end, match=None)
        if previous in ("SETTINGS", "SELECT", "WHERE", ";"):
            in_settings = previous == "SETTINGS"
        at = end
