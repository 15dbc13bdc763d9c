"""Parts on one node: what is written is read back, skipped soundly, and never read damaged."""

import os
import random
from concurrent.futures import Future

import numpy as np
import psutil
import pyarrow as pa
import pytest

from shardjoin.plan.part import Part
from shardjoin.plan.physical import Read
from shardjoin.semantics import types as t
from shardjoin.semantics.errors import Error
from shardjoin.semantics.expr import Call, Column, Literal
from shardjoin.semantics.settings import Settings
from shardjoin.shard.batch import Batch, layout, to_array, to_values
from shardjoin.shard.context import Context, Memory
from shardjoin.shard.dispatch import run
from shardjoin.shard.peers import Peers
from shardjoin.shard.storage import index, operators, reader, writer  # noqa: F401  (operators registers Read)
from shardjoin.shard.storage.folder import NodeFolder
from shardjoin.shard.storage.store import PartStore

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


def write(store, columns):
    schema = pa.schema([(column.id, layout(column.type)) for column in columns])
    arrays = [to_array(values, column.type) for column, values in columns.items()]
    return store.write("t", schema, [pa.record_batch(arrays, schema)])


def batches(store, part, columns, hint=None):
    node = Read("t", "MergeTree", tuple((c, c.id) for c in columns), {SITE: (part,)}, hint)
    memory = Memory(1 << 30, 1 << 30)
    return run(node, Context(Settings(), memory, store.spill, SITE, store=store, peers=NoPeers()))


def read(store, part, columns, hint=None):
    found = list(batches(store, part, columns, hint))
    whole = Batch.concat(found) if found else Batch.empty(columns)
    return {column: to_values(whole[column]) for column in columns}


def file_of(store, part):
    return store.spill.with_name("parts") / f"{part.name}.arrow"


def test_every_layout_is_read_back(store, small_batches):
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
    assert Part.from_json(part.to_json()) == part
    assert pa.ipc.open_file(file_of(store, part)).read_all().num_rows == part.rows == 10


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
    path, noticed, flips = file_of(store, part), 0, random.Random(1)
    whole = path.read_bytes()
    with path.open("r+b", buffering=0) as file:
        for offset, byte in enumerate(whole):
            os.pwrite(file.fileno(), bytes([byte ^ 1 << flips.randrange(8)]), offset)
            try:
                assert read(store, part, columns) == columns
            except Error as error:
                assert part.name in str(error)
                noticed += 1
            os.pwrite(file.fileno(), bytes([byte]), offset)
    assert noticed > len(whole) / 2  # the rest is the file's opening, which nothing reads
    assert read(store, part, columns) == columns


def test_damage_after_a_check_is_noticed(store, monkeypatch):
    monkeypatch.setattr(reader, "CLOCK_TICK_NS", -1)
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
