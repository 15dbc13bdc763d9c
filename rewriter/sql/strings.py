"""Quotes, comments and escapes. A byte that is not UTF-8 is kept in text as a lone surrogate."""

from __future__ import annotations

from string import ascii_letters, digits, hexdigits

from semantics.errors import Code, Error
from semantics.types import quote

OPENERS = ("'", '"', "`", "--", "//", "#", "/*", "$", "‘", "“")
_TYPOGRAPHIC = {"‘": "’", "“": "”"}  # as a word processor leaves them; ClickHouse reads these too
WORD_CHARACTERS = frozenset(ascii_letters + digits + "_$")

_ESCAPES = {"a": "\a", "b": "\b", "e": "\x1b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_ESCAPES |= {"v": "\v", "0": "\0", "N": ""} | {c: c for c in "\\'\"`/="}
_BYTES = {0xDC00 + byte: f"\\x{byte:02X}" for byte in range(0x80, 0x100)}

# Where an expression may start, these would be read as syntax and not as a name.
_KEYWORDS = frozenset(
    {"ALL", "AND", "ANY", "ARRAY", "AS", "CASE", "CONSTRAINT", "DISTINCT", "FALSE", "FROM", "INDEX"}
    | {"INF", "INFINITY", "INTERVAL", "NAN", "NOT", "NULL", "OR", "PRIMARY", "PROJECTION"}
    | {"SELECT", "TABLE", "TOP", "TRUE", "VALUES", "WITH"}
)


def to_bytes(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        raise Error(Code.SYNTAX_ERROR, "The text holds half of a UTF-16 surrogate pair") from None


def from_bytes(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def quote_string(text: str) -> str:
    return quote(text).translate(_BYTES)


def backquote(name: str) -> str:
    escaped = quote_string(name)[1:-1].replace("\\'", "'").replace("`", "\\`")
    return f"`{escaped}`"


def quote_identifier(name: str) -> str:
    """The name as SQL, in backquotes only if it needs them."""
    is_bare = name.isascii() and name.isidentifier() and name.upper() not in _KEYWORDS
    return name if is_bare else backquote(name)


def unquote(quoted: str) -> str:
    """The value of a string literal or a quoted name."""
    mark, body = quoted[0], quoted[1:-1]
    return unescape(body, mark) if "\\" in body else body.replace(mark * 2, mark)


def unescape(body: str, mark: str = "") -> str:
    """An unknown escape keeps its backslash, so that patterns can say `\\d` and `\\%`."""
    parts, at = [], 0
    while at < len(body):
        slash = body.find("\\", at, len(body) - 1)
        parts.append(body[at : len(body) if slash < 0 else slash].replace(mark * 2, mark))
        if slash < 0:
            break
        letter, code, at = body[slash + 1], body[slash + 2 : slash + 4], slash + 2
        if letter == "x" and len(code) == 2 and all(digit in hexdigits for digit in code):
            parts.append(from_bytes(bytes.fromhex(code)))
            at += 2
        else:
            parts.append(_ESCAPES.get(letter, letter if letter < " " else "\\" + letter))
    return from_bytes(to_bytes("".join(parts)))


def skip(text: str, start: int) -> int:
    """Where the string, quoted name or comment at `start` ends: past the text if it never does."""
    char = text[start]
    if char in "'\"`":
        return _quoted_end(text, start)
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


def _quoted_end(text: str, start: int) -> int:
    mark, at = text[start], start + 1
    while (close := text.find(mark, at)) >= 0:
        slashes = close
        while text[slashes - 1] == "\\":
            slashes -= 1
        if (close - slashes) % 2:
            at = close + 1
        elif text.startswith(mark, close + 1):
            at = close + 2
        else:
            return close + 1
    return len(text) + 1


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
