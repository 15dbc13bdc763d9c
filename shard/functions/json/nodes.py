"""One JSON value, or none, for each row."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.semantics.quoting import from_bytes, to_bytes
from shardjoin.semantics.types.json_nodes import quoted
from shardjoin.semantics.types.numbers import float_text
from shardjoin.shard.functions import strings, vectors
from shardjoin.shard.functions.json import copying, scanning
from shardjoin.shard.functions.lists import as_counts
from shardjoin.shard.functions.strings import BYTES
from shardjoin.shard.functions.vectors import Mask, Vector

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|-?\d[-+.\deE]*')


def padded(data: Vector) -> Vector:
    return np.concatenate([data, np.zeros(scanning.PADDING, np.uint8)])


@dataclass(frozen=True)
class JsonNodes:
    data: Vector
    starts: Vector  # -1 for none, which is a byte of the padding

    @classmethod
    def parse(cls, texts: pa.Array) -> JsonNodes:
        """Text that is not JSON has no value."""
        offsets, data = strings.parts(strings.join(texts, b" "))  # a number ends before the next
        data = padded(data)
        return cls(data, scanning.documents(data, offsets.copy()))

    def __getitem__(self, rows: Vector) -> JsonNodes:
        return JsonNodes(self.data, self.starts[rows])

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def found(self) -> Mask:
        return self.starts >= 0

    @cached_property
    def first_bytes(self) -> Vector:
        """Which tell the kinds of the values; 0 for none."""
        return np.asarray(self.data[self.starts])

    def starting(self, first_bytes: bytes) -> Mask:
        wanted = np.zeros(256, np.bool_)
        wanted[list(first_bytes)] = True
        return np.asarray(wanted[self.first_bytes])

    def where(self, mask: Mask) -> JsonNodes:
        return JsonNodes(self.data, np.where(mask, self.starts, -1))

    def follow(self, path: Sequence[pa.Array]) -> JsonNodes:
        """Each step is names, or positions from 1 or from -1. One may serve all rows."""
        nodes = self
        for step in path:
            nodes = nodes.member(step) if step.type == BYTES else nodes.child(as_counts(step))[1]
        return nodes

    def member(self, names: pa.Array) -> JsonNodes:
        offsets, data = (part.copy() for part in strings.parts(names))
        return JsonNodes(self.data, scanning.members(self.data, self.starts, offsets, data))

    def child(self, positions: Vector) -> tuple[JsonNodes, JsonNodes]:
        """The key, in an object, and the value."""
        offsets, keys, values = self.children
        sizes = np.diff(offsets)
        places = np.where(positions > 0, positions - 1, sizes + positions)
        rows = np.where((places >= 0) & (places < sizes), offsets[:-1] + places, -1)
        key, value = (JsonNodes(self.data, np.append(n.starts, -1)[rows]) for n in (keys, values))
        return key, value

    @cached_property
    def children(self) -> tuple[Vector, JsonNodes, JsonNodes]:
        """The offsets of each row's children, their keys if they have any, and their values."""
        count = 4 * len(self)
        while True:
            keys, values = np.empty((2, count), np.int64)
            offsets = scanning.children(self.data, self.starts, keys, values)
            if (count := offsets[-1]) <= len(values):
                return offsets, *(JsonNodes(self.data, n[:count]) for n in (keys, values))  # type: ignore[return-value]

    def tokens(self) -> pa.Array:
        """A string's text, and a number or a word as it is written. Empty for anything else."""
        starts = self.where(~self.starting(b"[{")).starts
        ends = scanning.value_ends(self.data, starts)
        return strings.from_parts(*copying.unquoted(self.data, starts, ends))

    def raw(self) -> pa.Array:
        """As JSON, the way that ClickHouse writes it."""
        ends = scanning.value_ends(self.data, self.starts)
        offsets, data, unusual = copying.compacted(self.data, self.starts, ends)
        texts = strings.from_parts(offsets, data)
        if not unusual.any():
            return texts
        bits = vectors.to_bits(unusual)
        anew = [_TOKEN.sub(_rewritten, from_bytes(text)) for text in texts.filter(bits).to_pylist()]
        return pc.replace_with_mask(texts, bits, pa.array(map(to_bytes, anew), BYTES))

    def text(self) -> pa.Array:
        """A string's text, and any other value as JSON."""
        is_string = self.starting(b'"')
        if not (self.found & ~is_string).any():
            return self.tokens()
        return vectors.select(is_string, self.tokens(), self.where(~is_string).raw())


def _rewritten(match: re.Match[str]) -> str:
    token = match[0]
    if token.startswith('"'):
        return "/".join(quoted(part)[1:-1] for part in json.loads(token).split("/")).join('""')
    if token.lstrip("-").isdigit():
        return "0" if token == "-0" else token
    return float_text(repr(float(token))) if np.isfinite(float(token)) else token
