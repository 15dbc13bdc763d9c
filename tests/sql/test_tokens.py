"""The short way through plain text gives the tokens that sqlglot gives."""

import random

from shardjoin.rewriter.sql import StatementSource, dialect
from shardjoin.semantics.errors import Error

PLAIN = [
    *("a", "x", "b", "N", "e", "_1", "SELECT", "0", "12", "1.5", "'s'", "''", "'é\n--'", "`a b`"),
    *"(),=+*%<>[]-/.",
    *("<=", "!=", "||", "::", "->", "-- it's\n", " ", " ", " ", "\n", "\r\n", "\t"),
]
OTHERS = [*"'`\"\\$#@&{}:?!|;\r\x0b\x1cé−", "/*", "*/", "0x", "U&"]


def tokens_of(text):
    try:
        tokens = dialect.tokenize(StatementSource(f"; {text}z", 2, 2 + len(text)))
    except Error as error:
        return str(error)
    return [(token.token_type, token.text, token.start, token.end) for token in tokens]


def test_any_text_has_the_same_tokens_either_way(monkeypatch):
    chance, pieces = random.Random(0), PLAIN * 4 + OTHERS
    texts = ["".join(chance.choices(pieces, k=chance.randint(1, 7))) for _ in range(10_000)]
    assert sum(bool(dialect._plain_tokens(text, 0, len(text))) for text in texts) > 3000
    found = list(map(tokens_of, texts))
    monkeypatch.setattr(dialect, "_plain_tokens", lambda *_: None)
    for text, tokens in zip(texts, found, strict=True):
        assert tokens == tokens_of(text), text
