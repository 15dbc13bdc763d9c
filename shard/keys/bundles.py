"""Joins batches together, keeping text that is a dictionary and codes as such."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from shardjoin.shard.batch import Batch
from shardjoin.shard.keys.deferred import ROWS_PER_WORD, Held, Picked, batch_of, held_in
from shardjoin.shard.keys.search import is_text
from shardjoin.shard.keys.take import take, take_numbers
from shardjoin.shard.keys.views import values

_MOST_BYTES = 4 << 20
_BUNDLES_IN_BUDGET = 16


def bundled(batches: Iterable[Batch], block_rows: int, budget: float = math.inf) -> Iterator[Batch]:
    """The same rows in the same order, with runs of small batches joined: each has a fixed cost."""
    most_bytes = min(_MOST_BYTES, budget / _BUNDLES_IN_BUDGET)
    small: list[Batch] = []
    rows = nbytes = 0
    for batch in batches:
        if not batch.rows:
            continue
        is_large = 4 * batch.rows >= block_rows
        if small and not is_large:  # a lone batch is not measured, which would gather it
            nbytes = (nbytes or small[0].nbytes) + batch.nbytes
        if small and (is_large or rows + batch.rows > block_rows or nbytes > most_bytes):
            yield concatenated(small)
            small, rows, nbytes = [], 0, 0
        if is_large:
            yield batch
        else:
            small.append(batch)
            rows += batch.rows
    if small:
        yield concatenated(small)


def concatenated(batches: Sequence[Batch]) -> Batch:
    """`Batch.concat`."""
    if len(batches) == 1:
        return batches[0]
    held, rows = list(map(held_in, batches)), sum(batch.rows for batch in batches)
    return batch_of({id_: _column([each[id_] for each in held], rows) for id_ in held[0]}, rows)


def _column(pieces: Sequence[Held], rows: int) -> Held:
    coded = [piece for piece in pieces if isinstance(piece, Picked) and is_text(piece.source)]
    sources = {id(piece.source): piece.source for piece in coded}
    if len(coded) < len(pieces) or sum(map(len, sources.values())) * ROWS_PER_WORD > rows:
        return pa.concat_arrays([take(*p) if isinstance(p, Picked) else p for p in pieces])
    if len(sources) == 1:
        return Picked(coded[0].source, np.concatenate([piece.rows for piece in coded]))
    words = pa.concat_arrays(list(sources.values())).dictionary_encode(null_encoding="encode")
    starts = dict(zip(sources, np.cumsum([0, *map(len, sources.values())]), strict=False))
    codes = values(words.indices)
    recoded = [take_numbers(codes[starts[id(piece.source)] :], piece.rows) for piece in coded]
    return Picked(words.dictionary, np.concatenate(recoded))
