"""Where words, quoted text and comments end, and which names need quotes."""

from __future__ import annotations

from string import ascii_letters, digits

from shardjoin.rewriter.catalog import TableName
from shardjoin.semantics.quoting import backquote, quoted_end

OPENERS = ("'", '"', "`", "--", "//", "#", "/*", "$", "‘", "“")
_TYPOGRAPHIC = {"‘": "’", "“": "”"}  # as a word processor leaves them; ClickHouse reads these too
WORD_CHARACTERS = frozenset(ascii_letters + digits + "_$")


# Where an expression may start, these would be read as syntax and not as a name.
_KEYWORDS = frozenset(
    {"ALL", "AND", "ANY", "ARRAY", "AS", "CASE", "CONSTRAINT", "DISTINCT", "FALSE", "FROM", "INDEX"}
    | {"INF", "INFINITY", "INTERVAL", "NAN", "NOT", "NULL", "OR", "PRIMARY", "PROJECTION"}
    | {"SELECT", "TABLE", "TOP", "TRUE", "VALUES", "WITH"}
)


def quote_identifier(name: str) -> str:
    """The name as SQL, in backquotes only if it needs them."""
    is_bare = name.isascii() and name.isidentifier() and name.upper() not in _KEYWORDS
    return name if is_bare else backquote(name)


def qualified_name(name: TableName) -> str:
    return ".".join(map(quote_identifier, name))


def skip(text: str, start: int) -> int:
    """Where the string, quoted name or comment at `start` ends: past the text if it never does."""
    char = text[start]
    if char in "'\"`":
        return quoted_end(text, start)
    if char in _TYPOGRAPHIC:
        return text.find(_TYPOGRAPHIC[char], start) + 1 or len(text) + 1
    if text.startswith("/*", start):
        return _block_comment_end(text, start)
    if _starts_line_comment(text, start):
        return text.find("\n", start) + 1 or len(text)
    return _heredoc_end(text, start) if char == "$" else start + 1


def skip_blank(text: str, at: int) -> int:
    """The next position that is neither space nor a whole comment."""
    while at < len(text):
        if text[at].isspace() or text[at] == "\ufeff":
            at += 1
        elif _starts_line_comment(text, at) or text.startswith("/*", at):
            if (end := skip(text, at)) > len(text):
                break
            at = end
        else:
            break
    return at


def word_end(text: str, at: int) -> int:
    while at < len(text) and text[at] in WORD_CHARACTERS:
        at += 1
    return at


def _starts_line_comment(text: str, at: int) -> bool:
    if text[at] == "#":
        return text[at + 1 : at + 2] in ("!", " ", "\t", "\r", "\n")
    return text.startswith(("--", "//"), at)


def _block_comment_end(text: str, start: int) -> int:
    depth, at = 1, start + 2
    while depth:
        close = text.find("*/", at)
        if close < 0:
            return len(text) + 1
        depth += text.count("/*", at, close) - 1
        at = close + 2
    return at


def _heredoc_end(text: str, start: int) -> int:
    if start and text[start - 1] in WORD_CHARACTERS:
        return word_end(text, start)
    tag, closed, _ = text[start + 1 : word_end(text, start)].partition("$")
    if not closed:
        return start + 1
    close = text.find(f"${tag}$", start + len(tag) + 2)
    return len(text) + 1 if close < 0 else close + len(tag) + 2
