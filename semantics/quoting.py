"""ClickHouse's quotes and escapes. A byte that is not UTF-8 is kept in text as a lone surrogate."""

from __future__ import annotations

from string import hexdigits

from shardjoin.semantics.errors import Code, Error

# What is escaped in a string literal and in TSV. The backslash must be replaced first.
ESCAPES = {
    b"\\": rb"\\",
    b"'": rb"\'",
    b"\n": rb"\n",
    b"\t": rb"\t",
    b"\r": rb"\r",
    b"\0": rb"\0",
    b"\b": rb"\b",
    b"\f": rb"\f",
}
_WRITTEN = {ord(byte): escape.decode() for byte, escape in ESCAPES.items()}
_WRITTEN |= {0xDC00 + byte: f"\\x{byte:02X}" for byte in range(0x80, 0x100)}
_READ = {"a": "\a", "b": "\b", "e": "\x1b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_READ |= {"v": "\v", "0": "\0", "N": ""} | {c: c for c in "\\'\"`/="}


def to_bytes(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        raise Error(Code.SYNTAX_ERROR, "The text holds half of a UTF-16 surrogate pair") from None


def from_bytes(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def quote(text: str) -> str:
    """Text as a SQL string literal."""
    return f"'{text.translate(_WRITTEN)}'"


def backquote(name: str) -> str:
    escaped = quote(name)[1:-1].replace("\\'", "'").replace("`", "\\`")
    return f"`{escaped}`"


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
            parts.append(_READ.get(letter, letter if letter < " " else "\\" + letter))
    return from_bytes(to_bytes("".join(parts)))


def quoted_end(text: str, start: int) -> int:
    """Just past the quote that closes the one at `start`: past the text if none does."""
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
