"""Regular expressions through Arrow's RE2. Arrow gives groups only by way of replacing."""

from __future__ import annotations

import secrets
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.shard.functions import strings, vectors
from shardjoin.shard.functions.lists import Lists
from shardjoin.shard.functions.size_limit import check_size, fits
from shardjoin.shard.functions.strings import BYTES
from shardjoin.shard.functions.vectors import Mask

_MAX_GROUP = 9  # that a replacement can name
EMPTY = strings.from_matrix(np.zeros((1, 0), np.uint8))


@dataclass(frozen=True)
class Re2:
    pattern: bytes
    utf8: bool  # else each byte is a character

    def matches(self, array: pa.Array) -> Mask:
        return vectors.from_bits(pc.match_substring_regex(self._typed(array), self.pattern))

    def has_group(self, number: int) -> bool:
        try:
            pc.replace_substring_regex(self._typed(EMPTY), self.pattern, b"\\%d" % number)
        except pa.ArrowInvalid:
            return False
        return number <= _MAX_GROUP

    @property
    def group_count(self) -> int:
        """As far as a replacement can name them."""
        return sum(self.has_group(number) for number in range(1, _MAX_GROUP + 1))

    def extract(self, array: pa.Array, group: int) -> pa.Array:
        """A group of the first match, or an empty string."""
        whole = Re2(rb"\A(?:\C*?(%b)\C*|\C*)" % self.pattern, self.utf8)
        return whole._rewrite(array, _reference(group + 1))

    def replace(self, array: pa.Array, replacement: bytes, once: bool) -> pa.Array:
        """In the replacement, a backslash and a digit stand for a group."""
        if once:
            first = Re2(rb"\A(\C*?)(%b)" % self.pattern, self.utf8)
            return first._rewrite(array, rb"\1" + self._template(replacement, shift=2))
        return self._rewrite(array, self._template(replacement, shift=0))

    def find_all(self, array: pa.Array, group: int) -> Lists:
        """A group of each match that is not empty."""
        mark = _new_mark()
        marked = self._rewrite(array, mark.join([b"", rb"\0", _reference(group), b""]))
        pieces = Lists.of(pc.split_pattern(marked, mark))
        wanted = pieces.positions % 3 == 2
        wanted[1:] &= strings.lengths(pieces.elements)[:-1] > 0
        return pieces.filter(wanted)

    def split(self, array: pa.Array) -> Lists:
        if self.matches(EMPTY)[0]:
            raise not_implemented("Splitting by a regular expression that matches empty text")
        mark = _new_mark()
        return Lists.of(pc.split_pattern(self._rewrite(array, mark), mark))

    def _typed(self, array: pa.Array) -> pa.Array:
        return strings.as_text(array) if self.utf8 else array

    def _rewrite(self, array: pa.Array, template: bytes) -> pa.Array:
        text, size = self._typed(array), array.nbytes
        if not fits(size * len(template)):
            matches = pc.sum(pc.count_substring_regex(text, self.pattern)).as_py()
            check_size(size * template.count(b"\\") + matches * len(template), "A replacement")
        return pc.replace_substring_regex(text, self.pattern, template).view(BYTES)

    def _template(self, replacement: bytes, shift: int) -> bytes:
        return b"".join(
            plain.replace(b"\\", rb"\\") + (_reference(group + shift) if group >= 0 else b"")
            for plain, group in replacement_pieces(self, replacement)
        )


def replacement_pieces(expression: Re2, replacement: bytes) -> list[tuple[bytes, int]]:
    """Each is plain text, then a group or -1."""
    pieces, rest = [(b"", -1)], replacement
    while rest:
        plain, backslash, rest = rest.partition(b"\\")
        if not rest[:1].isdigit():
            pieces.append((plain + backslash, -1))
            rest = rest.removeprefix(b"\\")
        elif expression.has_group(group := int(rest[:1])):
            pieces.append((plain, group))
            rest = rest[1:]
        else:
            raise Error(Code.BAD_ARGUMENTS, f"The regular expression has no group {group}")
    return pieces


def escape(text: bytes) -> bytes:
    return b"".join(
        bytes([byte]) if byte >= 0x80 or chr(byte).isalnum() else rb"\x%02x" % byte for byte in text
    )


def _reference(group: int) -> bytes:
    if group > _MAX_GROUP:
        raise not_implemented("A reference to so late a group of a regular expression")
    return b"\\%d" % group


def _new_mark() -> bytes:
    """Bytes that no text holds."""
    return b"\x01" + secrets.token_hex(8).encode()
