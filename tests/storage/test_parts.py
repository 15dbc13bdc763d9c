"""Parts on one node: what is written is read back, skipped soundly, and never read damaged."""

import json
import os
import random
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace

import numpy as np
import psutil
import pyarrow as pa
import pytest

from shardjoin.plan.part import Part, dump_json
from shardjoin.plan.physical import Read
from shardjoin.semantics import types as t
from shardjoin.semantics.errors import Error
from shardjoin.semantics.expr import Call, Column, Literal
from shardjoin.semantics.settings import Settings
from shardjoin.shard.batch import Batch, layout, to_array, to_values
from shardjoin.shard.context import Context, Memory
from shardjoin.shard.dispatch import run
from shardjoin.shard.peers import Peers
from shardjoin.shard.storage import encoding, index, scan, writer  # noqa: F401  (scan registers Read)
from shardjoin.shard.storage.folder import NodeFolder
from shardjoin.shard.storage.reader import DamagedPart, PartFile
from shardjoin.shard.storage.store import PartStore
from shardjoin.shard.storage.streams import Compression

SITE = ("node1",)
ID, NAME = Column("id", t.INT64), Column("name", t.STRING.or_null())


class NoPeers(Peers):
    def ask(self, node, method, /, *args, **kwargs) -> Future:
        raise AssertionError(f"{node} is no replica of {SITE}")


@pytest.fixture
def store(tmp_path):
    store = PartStore(NodeFolder(tmp_path, "node1", "owner", durable=False))
    yield store
    store.close()


@pytest.fixture(params=[4, 12], ids=["one granule", "three granules"])
def small_batches(request, monkeypatch):
    monkeypatch.setattr(writer, "BATCH_ROWS", request.param)
    monkeypatch.setattr(index, "GRANULE_ROWS", 4)


def write(store, columns, codec=""):
    formats = [
        writer.ColumnFormat(c.id, layout(c.type), Compression.of(codec), c.type.low_cardinality)
        for c in columns
    ]
    arrays = {column.id: to_array(values, column.type) for column, values in columns.items()}
    return store.write("t", formats, [pa.record_batch(arrays)])


def batches(store, part, columns, hint=None):
    node = Read("t", "MergeTree", tuple((c, c.id) for c in columns), {SITE: (part,)}, hint)
    memory = Memory(1 << 30, 1 << 30)
    return run(node, Context(Settings(), memory, store.spill, SITE, store=store, peers=NoPeers()))


def read(store, part, columns, hint=None):
    found = list(batches(store, part, columns, hint))
    whole = Batch.concat(found) if found else Batch.empty(columns)
    return {column: to_values(whole[column]) for column in columns}


def file_of(store, part):
    return store.spill.with_name("parts") / f"{part.name}.part"


@pytest.mark.parametrize("encoded_from", [1, 1000])
def test_every_layout_is_read_back(store, small_batches, monkeypatch, encoded_from):
    monkeypatch.setattr(encoding, "FEWEST_ENCODED_ROWS", encoded_from)
    samples = {
        t.UINT64: [0, 2**64 - 1],
        t.INT8.or_null(): [None, -128],
        t.FLOAT64: [-0.5, float("inf")],
        t.STRING: [b"", b"\xff\x00" * 100],
        t.decimal(38, 2): [10**37, -1],
        t.NULL: [None, None],
        t.array_of(t.STRING.or_null()): [(), (None, b"a")],
        t.array_of(t.INT8): [(), ()],
        t.tuple_of(t.DATE, t.array_of(t.INT8)): [(1, (2,)), (0, ())],
    }
    columns = {
        Column(f"c{n}", type_): values * 5 for n, (type_, values) in enumerate(samples.items())
    }
    part = write(store, columns)
    assert read(store, part, columns) == columns
    assert Part.from_fields(json.loads(dump_json(part.fields()))) == part


@pytest.mark.parametrize("prefix", [b"", b"1234567", b"a long way in common"])
def test_the_range_of_many_strings_is_exact(monkeypatch, prefix):
    monkeypatch.setattr(index, "_FEWEST_FOR_KERNEL", 1)
    dice = random.Random(0)
    for _ in range(200):
        words = [prefix + bytes(dice.choices(b"\0a\xff", k=dice.randrange(11))) for _ in range(9)]
        batch = pa.record_batch({"s": pa.array(words, pa.large_binary())}).slice(2)
        assert index.granules_of(batch)[0].ranges == ((min(words[2:]), max(words[2:])),)


def shapes_of_numbers(dtype, dice):
    limits, rows = np.iinfo(dtype), 3000
    anything = dice.integers(limits.min, limits.max, rows, dtype, endpoint=True)
    yield from (
        anything,
        np.sort(anything),
        np.sort(anything)[::-1],
        dice.choice(anything[:9], rows),
    )
    yield from (
        np.full(rows, limits.min),
        np.resize(np.array([limits.min, limits.max], dtype), rows),
    )
    yield (np.arange(rows) * 7 - 100).astype(dtype)  # which wraps
    yield limits.max - dice.integers(0, 100, rows, dtype)


@pytest.mark.parametrize("codec", ["", "NONE", "Delta(4), LZ4HC(5)", "ZSTD(3)"])
def test_every_encoding_gives_back_every_bit(store, codec):
    dice, found = np.random.default_rng(1), []
    for type_ in (t.INT8, t.UINT16, t.INT32, t.INT64, t.UINT64):
        found += [(type_, v.tolist()) for v in shapes_of_numbers(str(layout(type_)), dice)]
    prices = (dice.integers(-9999, 9999, 3000) / 100).tolist()
    for odd in (1.5, -0.0, float("nan"), 1e300, 1 / 3):
        found += [(type_, [*prices[1:], odd]) for type_ in (t.FLOAT32, t.FLOAT64)]
    words = [b"%x" % n * (n % 3) for n in dice.integers(0, 1 << 40, 3000).tolist()]
    for text in (words, words[:5] * 600, [b""] * 3000):
        found += [(t.STRING, text), (replace(t.STRING, low_cardinality=True), text)]
    found += [(t_.or_null(), [None, *v[1:-1], None]) for t_, v in found[::5]]
    found += [
        (t.array_of(t_), [tuple(v[n : n + n % 3]) for n in range(3000)]) for t_, v in found[::9]
    ]
    columns = {Column(f"c{n}", type_): values for n, (type_, values) in enumerate(found)}
    stored = read(store, write(store, columns, codec), columns)
    for column, values in columns.items():
        assert repr(stored[column]) == repr(to_values(to_array(values, column.type))), column


def test_a_codec_is_honoured(store):
    dice = random.Random(1)
    urls = {NAME: [b"https://example.com/%d" % dice.randrange(10**6) for _ in range(5000)]}
    sizes = [write(store, urls, codec).size for codec in ("NONE", "LZ4", "ZSTD", "ZSTD(19)")]
    assert sizes == sorted(set(sizes), reverse=True)


def test_the_cache_keeps_to_its_bound_and_forgets_removed_parts(store):
    store.cache.limit = 100_000
    parts = [write(store, {ID: range(n, n + 2000)}) for n in range(20)]
    for n, part in [*enumerate(parts)] * 2:
        assert read(store, part, [ID])[ID][0] == n
        assert 0 < store.cache.used <= 100_000
    store.remove(part.name for part in parts)
    assert store.cache.used == 0


def test_statistics(store, small_batches):
    part = write(store, {ID: [5, -3, 5, 9, 7, 7], NAME: [None] * 4 + [b"\xff", b"a"]})
    numbers, names = part.columns["id"], part.columns["name"]
    assert (numbers.low, numbers.high, numbers.distinct, numbers.has_nulls) == (-3, 9, 4, False)
    assert (names.low, names.high, names.distinct, names.has_nulls) == (b"a", b"\xff", 3, True)
    long = write(store, {NAME: [b"m"] * 4 + [b"z" * 1000]}).columns["name"]
    assert (long.low, long.high) == (None, None)


@pytest.mark.parametrize("repeats", [1, 4, 1000])
def test_distinct_estimate_of_a_sorted_column(store, repeats):
    rows = 400_000
    part = write(store, {ID: np.arange(rows) // repeats * 1_000_003})
    assert part.columns["id"].distinct == pytest.approx(rows / repeats, rel=0.2)


def compare(name, *args):
    literals = (
        Literal(a, t.STRING if isinstance(a, bytes) else t.INT16)
        if isinstance(a, int | bytes)
        else a
        for a in args
    )
    return Call(name, tuple(literals), t.UINT8)


@pytest.mark.parametrize(
    ("hint", "first_ids"),
    [
        (compare("equals", ID, 5), [4]),
        (compare("equals", ID, 99), []),
        (compare("less", ID, 4), [0]),
        (compare("lessOrEquals", ID, 4), [0, 4]),
        (compare("less", 7, ID), [8]),
        (compare("greaterOrEquals", ID, 7), [4, 8]),
        (compare("in", ID, 11, -1, 3), [0, 8]),
        (compare("and", compare("greater", ID, 3), compare("like", NAME, b"%")), [4, 8]),
        (compare("or", compare("equals", ID, 0), compare("equals", NAME, b"k")), [0, 8]),
        (compare("or", compare("equals", ID, 0), compare("like", NAME, b"%")), [0, 4, 8]),
        (compare("not", compare("equals", ID, 5)), [0, 4, 8]),
        (compare("equals", ID, Literal(500, t.decimal(9, 2))), [0, 4, 8]),
        (compare("equals", ID, Column("not read", t.INT64)), [0, 4, 8]),
    ],
    ids=str,
)
def test_a_hint_skips_granules(store, small_batches, hint, first_ids):
    part = write(store, {ID: range(12), NAME: [bytes([97 + n]) for n in range(12)]})
    assert read(store, part, [ID, NAME], hint)[ID][::4] == first_ids


def test_no_changed_byte_changes_an_answer(store, small_batches):
    columns = {ID: list(range(6)), NAME: [b"a", None, b"ccc"] * 2}
    part = write(store, columns)
    path, flips = file_of(store, part), random.Random(1)
    whole = path.read_bytes()
    with path.open("r+b", buffering=0) as file:
        for offset, byte in enumerate(whole):
            os.pwrite(file.fileno(), bytes([byte ^ 1 << flips.randrange(8)]), offset)
            with pytest.raises(Error, match=part.name):
                PartFile(path, part).check_all()
            with suppress(DamagedPart):
                assert read(store, part, columns) == columns
            os.pwrite(file.fileno(), bytes([byte]), offset)
    assert read(store, part, columns) == columns


def test_damage_after_a_check_is_noticed(store):
    part = write(store, {ID: [0x0101010101010101]})
    read(store, part, [ID])
    path = file_of(store, part)
    changed = path.stat().st_ctime_ns
    while path.stat().st_ctime_ns == changed:
        path.write_bytes(path.read_bytes().replace(b"\1" * 8, b"\2" * 8))
    with pytest.raises(Error, match=part.name):
        read(store, part, [ID])


@pytest.mark.parametrize("harm", [lambda path: os.truncate(path, 0), os.unlink])
def test_a_file_lost_in_mid_read_is_an_error(store, small_batches, harm):
    part = write(store, {ID: range(24)})
    reading = batches(store, part, [ID])
    next(reading)
    harm(file_of(store, part))
    with pytest.raises(Error, match=part.name):
        next(reading)


def test_parts_hold_no_file_open(store):
    before = psutil.Process().num_fds()
    held = [next(batches(store, write(store, {ID: [n]}), [ID])) for n in range(20)]
    assert len(held) == 20 and psutil.Process().num_fds() <= before


def test_a_part_that_outlives_its_statement_is_not_kept(store):
    kept, lost = write(store, {ID: [1]}), write(store, {ID: [2]})
    store.end("t", frozenset({kept.name}))
    with pytest.raises(Error, match="ABORTED"):
        write(store, {ID: [3]})
    assert list(file_of(store, lost).parent.iterdir()) == [file_of(store, kept)]
