"""What the functions ask of a pattern, by the machine where it serves and else by RE2."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from shardjoin.semantics.errors import Code, Error
from shardjoin.shard.functions import strings, vectors
from shardjoin.shard.functions.lists import Lists
from shardjoin.shard.functions.regex.program import UNLIMITED, compile_pattern
from shardjoin.shard.functions.regex.re2 import EMPTY, Re2, replacement_pieces
from shardjoin.shard.functions.size_limit import check_size
from shardjoin.shard.functions.vectors import Mask, indices
from shardjoin.shard.keys.views import read_only

if TYPE_CHECKING:
    from shardjoin.shard.functions.regex.building import Matches

MIN_COMPILED_ROWS = 4096  # fewer are not worth loading numba for
_MATCHES_PER_ROW = 4  # a guess; more take a second search


class Regex(Re2):
    def matches(self, array: pa.Array) -> Mask:
        by_re2 = super().matches
        return vectors.from_bits(
            self._search(
                array,
                1,
                lambda found: vectors.to_bits(found.counts > 0),
                lambda rows: vectors.to_bits(by_re2(rows)),
            )
        )

    def extract(self, array: pa.Array, group: int) -> pa.Array:
        by_re2 = super().extract
        return self._search(array, 1, lambda found: found.first(group), lambda a: by_re2(a, group))

    def replace(self, array: pa.Array, replacement: bytes, once: bool) -> pa.Array:
        by_re2, pieces = super().replace, replacement_pieces(self, replacement)
        return self._search(
            array,
            1 if once else UNLIMITED,
            lambda found: found.replaced(pieces),
            lambda rows: by_re2(rows, replacement, once),
        )

    def find_all(self, array: pa.Array, group: int) -> Lists:
        by_re2 = super().find_all
        return Lists.of(
            self._search(
                array,
                UNLIMITED,
                lambda found: found.group(group).to_array(),
                lambda rows: by_re2(rows, group).to_array(),
            )
        )

    def _search(
        self,
        array: pa.Array,
        most: int,
        from_spans: Callable[[Matches], pa.Array],
        by_re2: Callable[[pa.Array], pa.Array],
    ) -> pa.Array:
        program = compile_pattern(self.pattern) if len(array) >= MIN_COMPILED_ROWS else None
        if program is None or array.null_count or (most > 1 and program.can_be_empty):
            return by_re2(array)
        from shardjoin.shard.functions.regex.building import Matches  # numba is slow to import
        from shardjoin.shard.functions.regex.machine import search

        offsets, data = map(read_only, strings.parts(array))
        total = len(array) * min(most, _MATCHES_PER_ROW)
        while True:
            check_size(16 * program.groups * total, "The matches of a regular expression")
            spans = np.empty((total, 2 * program.groups), np.int64)
            counts = search(
                program.code, program.sets, offsets, data, program.is_anchored, most, spans
            )
            if (total := int(np.maximum(counts, 0).sum())) <= len(spans):
                break
        result = from_spans(Matches(offsets, data, np.maximum(counts, 0), spans[:total]))
        left = counts < 0
        if program.needs_ascii and not strings.is_ascii(array):
            left[np.searchsorted(offsets, np.flatnonzero(data >= 0x80), side="right") - 1] = True
        if not left.any():
            return result
        both = pa.concat_arrays([result, by_re2(array.filter(vectors.to_bits(left)))])
        rows = np.arange(len(array))
        return both.take(indices(np.where(left, len(rows) + np.cumsum(left) - 1, rows)))


@lru_cache(maxsize=256)
def regex(pattern: bytes, ignore_case: bool = False) -> Regex:
    """A checked expression, in which a dot matches a line break too."""
    utf8 = pattern.decode(errors="ignore").encode() == pattern
    compiled = Regex((b"(?si)" if ignore_case else b"(?s)") + pattern, utf8)
    try:
        compiled.matches(EMPTY)
    except pa.ArrowInvalid as error:
        shown = pattern[:100].decode(errors="replace")
        message = f"Cannot compile regular expression {shown!r}: {error}"
        raise Error(Code.CANNOT_COMPILE_REGEXP, message) from None
    return compiled
