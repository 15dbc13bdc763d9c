"""The setting date_time_output_format, which changes how the text formats write a time."""

from __future__ import annotations

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.formats.arrow import columns_of, list_offsets
from shardjoin.formats.binary import concatenate, scalar
from shardjoin.formats.result import Output
from shardjoin.semantics.types import INT64, DataType, Kind
from shardjoin.shard.batch import Batch, layout
from shardjoin.shard.functions.calendar import has_clock
from shardjoin.shard.functions.text import to_text

# No setting asks for this style. Releases before 20.7 have it: the epoch is 0000-00-00.
ZERO_DATES = "zero dates"


def with_times_as_text(output: Output, style: str) -> Output:
    """Strings take their place, which every format quotes as it would a time."""

    def written(batch: Batch) -> Batch:
        pairs = zip(columns_of(batch, len(output.types)), output.types, strict=True)
        return Batch(
            {str(i): _written(*pair, style, output.zone) for i, pair in enumerate(pairs)},
            batch.rows,
        )

    return replace(
        output,
        types=tuple(_as_text(type_, style) for type_ in output.types),
        declared=output.declared or output.types,
        batches=map(written, output.batches),
        totals=None if output.totals is None else written(output.totals),
    )


def _as_text(type_: DataType, style: str) -> DataType:
    if has_clock(type_) or (style == ZERO_DATES and type_.kind is Kind.DATE):
        return DataType(Kind.STRING, nullable=type_.nullable)
    return replace(type_, elements=tuple(_as_text(each, style) for each in type_.elements))


def _written(array: pa.Array, type_: DataType, style: str, zone: str) -> pa.Array:
    if _as_text(type_, style) == type_:
        return array
    if type_.is_list:
        items = _written(array.flatten(), type_.elements[0], style, zone)
        return pa.LargeListArray.from_arrays(list_offsets(array), items)
    if type_.elements:
        fields = [
            _written(*pair, style, zone)
            for pair in zip(array.flatten(), type_.elements, strict=True)
        ]
        return pa.StructArray.from_arrays(fields, fields=list(layout(_as_text(type_, style))))
    if style == ZERO_DATES:
        zeros = scalar(b"0000-00-00" + b" 00:00:00" * has_clock(type_))
        return pc.if_else(pc.equal(array, 0), zeros, to_text(array, type_, zone))
    if style == "iso":
        in_utc = to_text(array, replace(type_, timezone="UTC"), "UTC")
        return concatenate(pc.replace_substring(in_utc, " ", "T"), b"Z")
    ticks = array.cast(pa.int64())
    if not type_.scale:
        return to_text(ticks, INT64, "UTC")
    digits = pc.ascii_lpad(pc.abs(ticks).cast(pa.large_string()), type_.scale + 1, "0")
    text = pc.utf8_replace_slice(digits, -type_.scale, -type_.scale, ".").cast(pa.large_binary())
    return pc.if_else(pc.less(ticks, 0), concatenate(b"-", text), text)
