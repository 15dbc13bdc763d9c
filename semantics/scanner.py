"""Reads the small languages that live inside strings: type names, and arrays written as text."""

from __future__ import annotations

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import quoted_end, unquote

MAX_DEPTH = 64
_ENDS_A_WORD = frozenset(" \t\r\n,()[]{}:='\"`")


class Scanner:
    """A position in a text. `code` and `subject` make the error for text that does not fit."""

    def __init__(self, text: str, code: Code, subject: str) -> None:
        self.text = text
        self.at = 0
        self._code = code
        self._subject = subject

    def peek(self) -> str:
        """The next character that is not a space; empty at the end."""
        while self.text[self.at : self.at + 1].isspace():
            self.at += 1
        return self.text[self.at : self.at + 1]

    def take(self, character: str) -> bool:
        found = self.peek() == character
        self.at += found
        return found

    def expect(self, character: str) -> None:
        if not self.take(character):
            raise self.error(f"expected {character or 'the end'}")

    def word(self) -> str:
        """A name or a number; empty if there is none."""
        self.peek()
        start = self.at
        while self.at < len(self.text) and self.text[self.at] not in _ENDS_A_WORD:
            self.at += 1
        return self.text[start : self.at]

    def quoted(self, quote: str = "'") -> str:
        self.expect(quote)
        start, end = self.at - 1, quoted_end(self.text, self.at - 1)
        self.at = min(end, len(self.text))
        if end > len(self.text):
            raise self.error("expected a closing quote")
        return unquote(self.text[start:end])

    def check_depth(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise Error(Code.TOO_DEEP_RECURSION, f"Nested more than {MAX_DEPTH} deep")

    def error(self, reason: str) -> Error:
        place = f"at position {self.at + 1} of {self.text[:100]!r}"
        return Error(self._code, f"Cannot parse {self._subject}: {reason} {place}")
