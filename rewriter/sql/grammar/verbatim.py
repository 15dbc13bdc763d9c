"""Stretches of a statement that are kept as text, such as types and codecs."""

from __future__ import annotations

from collections.abc import Collection

from sqlglot.tokenizer_core import TokenType

from shardjoin.rewriter.sql.grammar.cursor import STRINGS, TokenCursor
from shardjoin.rewriter.sql.strings import quote_identifier
from shardjoin.semantics.quoting import quote

_TYPE_WORDS = frozenset(
    {"PRECISION", "VARYING", "SIGNED", "UNSIGNED", "LARGE", "OBJECT", "CHAR", "CHARACTER"}
)


def type_text(cursor: TokenCursor) -> str:
    """A type, evenly spaced. What it means is for semantics.type_parser to say."""
    first = cursor.index
    if not cursor.sees_name():
        cursor.fail("a type")
    cursor.advance()
    while cursor.take_one(_TYPE_WORDS):
        pass
    if cursor.word() == "(":
        skip_one(cursor)
        cursor.take_one(("SIGNED", "UNSIGNED"))
    return text_since(cursor, first)


def text_until(cursor: TokenCursor, stops: Collection[str]) -> str:
    """Pass over a clause that we keep as text: to a stop, a closing bracket or the end."""
    first = cursor.index
    while not cursor.at_end and cursor.word() not in stops and cursor.word() not in (")", "]"):
        skip_one(cursor)
    return text_since(cursor, first)


def skip_one(cursor: TokenCursor) -> None:
    depth = 0
    while not cursor.at_end:
        depth += (cursor.word() in ("(", "[")) - (cursor.word() in (")", "]"))
        cursor.advance()
        if depth <= 0:
            return
    cursor.fail(")")


def text_since(cursor: TokenCursor, first: int) -> str:
    """Tokens as one line without comments."""
    parts: list[str] = []
    for index in range(first, cursor.index):
        token, word = cursor.tokens[index], cursor.words[index]
        if index > first and _is_spaced(cursor, index):
            parts.append(" ")
        if token.token_type is TokenType.IDENTIFIER:
            parts.append(quote_identifier(token.text))
        else:
            is_string = not word and token.token_type in STRINGS
            parts.append(quote(token.text) if is_string else cursor.raw(token))
    return "".join(parts)


def _is_spaced(cursor: TokenCursor, index: int) -> bool:
    before, word = cursor.words[index - 1], cursor.words[index]
    if before == "(" or word in (")", ","):
        return False
    return before == "," or cursor.tokens[index].start > cursor.tokens[index - 1].end + 1


def bracketed_text(cursor: TokenCursor) -> str:
    cursor.expect("(")
    text = text_until(cursor, ())
    cursor.expect(")")
    return text
