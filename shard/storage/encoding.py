"""One column of one batch, as streams and a recipe that gives it back.

Numbers are in numbers.py. Text is its offsets and its bytes, or a dictionary and codes. Arrays and
tuples are their elements. Whatever else Arrow can hold, and any short column, is an Arrow message.
"""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.shard.keys.deferred import ROWS_PER_WORD
from shardjoin.shard.keys.take import take
from shardjoin.shard.keys.views import Words, from_values, read_only, strings, values
from shardjoin.shard.storage.numbers import Recipe, decode_numbers, encode_numbers
from shardjoin.shard.storage.streams import LZ4, UNCOMPRESSED, ZSTD, StreamWriter, read_stream

FEWEST_ENCODED_ROWS = 1024  # below it, choosing an encoding takes longer than writing the rows
_SAMPLE_ROWS = 1024
_REPEATS = 2  # of a value in the sample, on average, from which text becomes a dictionary
_OFFSETS, _CODES = np.dtype(np.int64), np.dtype(np.int32)


def encode_column(array: pa.Array, out: StreamWriter, *, dictionary: bool = False) -> Recipe:
    """With `dictionary`, text is stored as one whatever a sample of it says."""
    type_ = array.type
    is_number = pa.types.is_integer(type_) or type_ in (pa.float32(), pa.float64())
    if len(array) >= FEWEST_ENCODED_ROWS and array.null_count < len(array):
        if is_number or pa.types.is_large_binary(type_):
            return _flat(array, out, dictionary=dictionary)
        if pa.types.is_large_list(type_) and not array.null_count:
            items = array.flatten()
            return {
                "as": "array",
                "offsets": _offsets(values(array.offsets), out),
                "count": len(items),
                "items": encode_column(items, out, dictionary=dictionary),
            }
        if pa.types.is_struct(type_) and type_.num_fields and not array.null_count:
            return {"as": "tuple", "fields": [encode_column(f, out) for f in array.flatten()]}
    message = pa.record_batch([array], names=[""]).serialize()
    return {"as": "arrow", "data": out.add(message, ZSTD)}


def decode_column(recipe: Recipe, data: pa.Buffer, type_: pa.DataType, rows: int) -> pa.Array:
    match recipe["as"]:
        case "arrow":
            message = read_stream(recipe["data"], data)
            return pa.ipc.read_record_batch(message, pa.schema([("", type_)])).column(0)
        case "nullable":
            whole = decode_column(recipe["values"], data, type_, rows)
            buffers = [read_stream(recipe["valid"], data), *whole.buffers()[1:]]
        case "dictionary":
            words = decode_column(recipe["words"], data, type_, recipe["count"])
            return take(words, read_only(decode_numbers(recipe["codes"], data, _CODES, rows)))
        case "text":
            buffers = [None, _read_offsets(recipe, data, rows), read_stream(recipe["data"], data)]
        case "array":
            items = decode_column(recipe["items"], data, type_.value_type, recipe["count"])
            buffers = [None, _read_offsets(recipe, data, rows)]
            return pa.Array.from_buffers(type_, rows, buffers, children=[items])
        case "tuple":
            pairs = zip(recipe["fields"], type_, strict=True)
            fields = [decode_column(each, data, field.type, rows) for each, field in pairs]
            return pa.Array.from_buffers(type_, rows, [None], children=fields)
        case _:
            dtype = np.dtype(type_.to_pandas_dtype())
            buffers = [None, pa.py_buffer(decode_numbers(recipe, data, dtype, rows))]
    return pa.Array.from_buffers(type_, rows, buffers)


def decode_coded(recipe: Recipe, data: pa.Buffer, type_: pa.DataType, rows: int) -> pa.Array:
    """`decode_column`, but text with few different values stays a dictionary and codes."""
    if recipe["as"] != "dictionary" or recipe["count"] * ROWS_PER_WORD > rows:
        return decode_column(recipe, data, type_, rows)
    words = decode_column(recipe["words"], data, type_, recipe["count"])
    codes = from_values(decode_numbers(recipe["codes"], data, _CODES, rows))
    return pa.DictionaryArray.from_arrays(codes, words, safe=False)


def _flat(array: pa.Array, out: StreamWriter, *, dictionary: bool) -> Recipe:
    is_text = pa.types.is_large_binary(array.type)
    if array.null_count:
        valid = np.packbits(array.is_valid().to_numpy(zero_copy_only=False), bitorder="little")
        whole = array.fill_null(b"" if is_text else pc.first(array))  # which widens no range
        recipe = _flat(whole, out, dictionary=dictionary)
        return {"as": "nullable", "valid": out.add(valid, ZSTD), "values": recipe}
    if not is_text:
        return encode_numbers(values(array), out)
    if not (dictionary or (out.asked != UNCOMPRESSED and _repeats(array))):
        return _text(array, out)
    coded = array.dictionary_encode()
    words = coded.dictionary
    return {
        "as": "dictionary",
        "count": len(words),
        "words": _text(words, out),
        "codes": encode_numbers(values(coded.indices), out),
    }


def _repeats(text: pa.Array) -> bool:
    sample = text.take(np.arange(0, len(text), len(text) // _SAMPLE_ROWS or 1))
    return len(sample.unique()) * _REPEATS <= len(sample)


def _text(array: pa.Array, out: StreamWriter) -> Recipe:
    offsets, data = strings(array)
    return {
        "as": "text",
        "offsets": _offsets(offsets, out),
        "data": out.add(data[offsets[0] :], LZ4),
    }


def _offsets(offsets: Words, out: StreamWriter) -> Recipe:
    return encode_numbers(offsets - offsets[0] if offsets[0] else offsets, out)


def _read_offsets(recipe: Recipe, data: pa.Buffer, rows: int) -> pa.Buffer:
    return pa.py_buffer(decode_numbers(recipe["offsets"], data, _OFFSETS, rows + 1))
