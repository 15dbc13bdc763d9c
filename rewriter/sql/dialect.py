"""sqlglot's ClickHouse dialect, with ClickHouse's own rules for words and comments."""

from __future__ import annotations

from typing import ClassVar

from sqlglot.dialects.clickhouse import ClickHouse
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

from shardjoin.rewriter.sql.source import Source
from shardjoin.rewriter.sql.strings import skip_blank
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import unquote

_OPERATORS = ("<=>", "<=", ">=", "<>", "!=", "==", "||", "::", "->")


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


def tokenize(source: Source) -> list[Token]:
    """The statement's tokens, with offsets into the whole script."""
    text, tokenizer = source.text, DIALECT.tokenizer()
    try:
        tokens = tokenizer.tokenize(text)
    except TokenError:
        start = skip_blank(text, tokenizer.tokens[-1].end + 1 if tokenizer.tokens else 0)
        message = f"Syntax error: unclosed or malformed text at {text[start : start + 20]!r}"
        raise Error(Code.SYNTAX_ERROR, message, *source.place(source.start + start)) from None
    for token in tokens:
        is_quoted = token.token_type in (TokenType.STRING, TokenType.IDENTIFIER)
        if is_quoted and text[token.start] in "'\"`":
            token.text = unquote(text[token.start : token.end + 1])
        elif token.token_type is TokenType.DASH:
            token.text = "-"
        token.start += source.start
        token.end += source.start
    return tokens
