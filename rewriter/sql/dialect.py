"""sqlglot's ClickHouse dialect, with ClickHouse's own rules for words and comments."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import ClassVar

from sqlglot.dialects.clickhouse import ClickHouse
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

from shardjoin.rewriter.sql.source import StatementSource
from shardjoin.rewriter.sql.strings import skip_blank
from shardjoin.semantics.cancellation import checkpoint
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import LONG_SET
from shardjoin.semantics.quoting import unquote

_OPERATORS = ("<=>", "<=", ">=", "<>", "!=", "==", "||", "::", "->")
_PIECE = 1 << 15  # characters

# Programs write lists of many thousand keys after IN. Such a list is one token, and one node.
LONG_LIST = TokenType.LIST
LIST_ITEMS = (r"-?[0-9]{1,20}", r"'[^'\\]*+'")  # a whole number, or a string with no escape
_ITEMS = "|".join(rf"{item}(?:\s*+,\s*+{item}){{{LONG_SET - 1},}}+" for item in LIST_ITEMS)
_LONG_LIST = re.compile(rf"\b(?i:IN)\s*+\(\s*+({_ITEMS})\s*+\)(?!\s*+[-+*/%|.:\[])", re.ASCII)


class ShardJoin(ClickHouse):
    class Tokenizer(ClickHouse.Tokenizer):
        # ClickHouse reserves no word: what one means depends on where it stands.
        KEYWORDS: ClassVar = {sign: ClickHouse.Tokenizer.KEYWORDS[sign] for sign in _OPERATORS}
        COMMANDS: ClassVar = set()
        COMMENTS: ClassVar = ["--", "//", "# ", "#!", ("/*", "*/")]
        HEX_STRINGS: ClassVar = [("0x", ""), ("0X", ""), ("x'", "'"), ("X'", "'")]
        QUOTES: ClassVar = ["'", ("‘", "’")]
        IDENTIFIERS: ClassVar = ['"', "`", ("“", "”")]
        SINGLE_TOKENS: ClassVar = ClickHouse.Tokenizer.SINGLE_TOKENS | {
            "‘": TokenType.UNKNOWN,
            "“": TokenType.UNKNOWN,
            "−": TokenType.DASH,
        }
        HEREDOC_TAG_IS_IDENTIFIER = True
        VAR_SINGLE_TOKENS: ClassVar = {"$"}


DIALECT = ShardJoin()

# sqlglot reads a character at a time. Most statements have only tokens that a pattern can tell.
_SIGNS = ShardJoin.Tokenizer.SINGLE_TOKENS | ShardJoin.Tokenizer.KEYWORDS
_PLAIN_TOKEN = re.compile(
    rf"""(?: \s++ | --[^\r\n]*+(?:\r?\n|\Z) )*+
    (?: (?P<VAR> [A-Za-z_]\w*+ (?!') )
      | (?P<sign> {"|".join(map(re.escape, _OPERATORS))}
                | [(),=+*%<>\[\]] | -(?!-) | /(?![/*]) | \.(?=[A-Za-z_*`]) )
      | (?P<NUMBER> \d++ (?:\.\d++)?+ (?![\w.]) )
      | (?P<STRING> '[^'\\]*+' (?!') )
      | (?P<IDENTIFIER> `[^`\\]++` (?!`) )
      | (?P<end> \Z )
      | )""",
    re.VERBOSE | re.ASCII,
)
_PLAIN_TYPES = {name: TokenType[name] for name in ("VAR", "NUMBER", "STRING", "IDENTIFIER")}


def tokenize(source: StatementSource) -> list[Token]:
    """The statement's tokens, with offsets into the whole script."""
    text, tokens, at = source.text, [], 0
    for found in _LONG_LIST.finditer(text) if len(text) > 2 * LONG_SET else ():
        start, end = (source.start + offset for offset in found.span(1))
        opening = source.start + text.index("(", found.start())
        try:
            before = _tokens(source, source.start + at, start)
        except Error:
            break
        if not before or before[-1].start != opening:  # it lies in a string or a comment
            break
        tokens += [*before, Token(LONG_LIST, found[1], start=start, end=end - 1)]
        at = found.end(1)
    return tokens + _tokens(source, source.start + at, source.start + len(text))


def _tokens(source: StatementSource, offset: int, end: int) -> list[Token]:
    """A long text goes a piece at a time, so that its statement can be stopped in between."""
    tokens: list[Token] = []
    size = _PIECE
    while end - offset > size:
        checkpoint()
        text, tokenizer = source.script[offset : offset + size], DIALECT.tokenizer()
        with suppress(TokenError):  # the piece may end inside a string or a comment
            tokenizer.tokenize(text)
        found = tokenizer.tokens
        # What precedes a comma, or a word after a space, does not depend on what follows.
        cuts = (n for n in range(len(found) - 2, 0, -1) if _begins_afresh(found[n], text))
        if cut := next(cuts, 0):
            start = found[cut].start
            tokens += _placed(found[:cut], text, offset)
            offset, size = offset + start, _PIECE
        else:
            size *= 2
    return tokens + _last_tokens(source, offset, end)


def _begins_afresh(token: Token, text: str) -> bool:
    is_word = token.token_type is TokenType.VAR and text[token.start - 1].isspace()
    return is_word or token.token_type is TokenType.COMMA


def _plain_tokens(script: str, start: int, end: int) -> list[Token] | None:
    """What sqlglot would give, or None if the text has anything for which it is needed."""
    tokens = []
    for found in _PLAIN_TOKEN.finditer(script, start, end):
        if (kind := found.lastgroup) is None or kind == "end":
            break
        text, (first, past) = found[kind], found.span(kind)
        type_ = _SIGNS[text] if kind == "sign" else _PLAIN_TYPES[kind]
        tokens.append(Token(type_, text[1:-1] if text[0] in "'`" else text, 1, 1, first, past - 1))
    return tokens if kind == "end" else None


def _last_tokens(source: StatementSource, offset: int, end: int) -> list[Token]:
    if end - offset <= _PIECE and (plain := _plain_tokens(source.script, offset, end)):
        return plain
    text, tokenizer = source.script[offset:end], DIALECT.tokenizer()
    try:
        return _placed(tokenizer.tokenize(text), text, offset)
    except TokenError:
        start = skip_blank(text, tokenizer.tokens[-1].end + 1 if tokenizer.tokens else 0)
        message = f"Syntax error: unclosed or malformed text at {text[start : start + 20]!r}"
        raise Error(Code.SYNTAX_ERROR, message, *source.place(offset + start)) from None


def _placed(tokens: list[Token], text: str, offset: int) -> list[Token]:
    for token in tokens:
        is_quoted = token.token_type in (TokenType.STRING, TokenType.IDENTIFIER)
        if is_quoted and text[token.start] in "'\"`":
            token.text = unquote(text[token.start : token.end + 1])
        elif token.token_type is TokenType.DASH:
            token.text = "-"
        token.start += offset
        token.end += offset
    return tokens
