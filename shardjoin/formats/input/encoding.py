"""Text is UTF-8 unless the user says otherwise."""

from __future__ import annotations

import codecs

from semantics.errors import Code, Error
from shardjoin.formats.input.records import count_lines


def require_utf8(data: bytes, line: int, final: bool = True) -> None:
    """`data` starts on `line`. Unless it is `final`, it may end inside a character."""
    try:
        codecs.utf_8_decode(data, "strict", final)
    except UnicodeDecodeError as error:
        raise not_utf8(line + count_lines(data[: error.start])) from None


def not_utf8(line: int) -> Error:
    message = f"Line {line}: The text is not UTF-8. Give --encoding, such as cp1252 or utf-16"
    return Error(Code.INCORRECT_DATA, message)
