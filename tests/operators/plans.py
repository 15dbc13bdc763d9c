"""Runs plans with no cluster, also on rows that ClickHouse made, so that both have the same data."""

import math
import threading
from decimal import Decimal

import pyarrow as pa

from shardjoin.plan.relation import Values
from shardjoin.semantics.expr import Column
from shardjoin.semantics.settings import Settings
from shardjoin.semantics.type_parser import parse_type
from shardjoin.semantics.types import Kind
from shardjoin.shard.batch import to_values
from shardjoin.shard.context import Context, Memory
from shardjoin.shard.cores import Cores
from shardjoin.shard.execute import run

PLENTY = 1 << 40


class _EveryStep:
    def __contains__(self, step):
        return True


def make_context(folder, threads=1, limit=PLENTY, spill_at=PLENTY, **settings):
    """With several threads, every job is shared however short it is."""
    cores = Cores(threads, threading.Semaphore(threads), shortest_seconds=0)
    drained = _EveryStep() if threads > 1 else ()
    return Context(
        Settings(**settings), Memory(limit, spill_at), folder, cores=cores, drained=drained
    )


def run_batches(node, context):
    batches = list(run(node, context))
    assert context.memory.used == 0
    for batch in batches:
        assert batch.rows <= context.settings.max_block_size
        assert set(batch.arrays) == {column.id for column in node.columns}
        for array in batch.arrays.values():
            assert len(array) == batch.rows
            array.validate(full=True)
    return batches


def rows_of(batches, columns):
    rows = []
    for batch in batches:
        values = [to_values(batch[column]) for column in columns]
        rows += zip(*values, strict=True) if values else [()] * batch.rows
    return rows


def run_rows(node, context):
    return rows_of(run_batches(node, context), node.columns)


def select(clickhouse, items, rest):
    """ClickHouse's answer as a node, in stored values. `items` maps names to expressions."""
    query = f"SELECT {', '.join(f'{sql} AS `{name}`' for name, sql in items.items())} {rest}"
    described = (
        clickhouse.output(f"DESCRIBE ({query})", "TSVRaw")
        .decode()
        .replace("\n    ", " ")
        .splitlines()
    )
    header = tuple(Column(n, parse_type(t)) for n, t, *_ in (d.split("\t") for d in described))
    arrow = clickhouse.output(f"{query} SETTINGS output_format_arrow_string_as_string = 0", "Arrow")
    table = pa.ipc.open_file(arrow).read_all()
    columns = [[_stored(cell, c.type) for cell in table[c.id]] for c in header]
    return Values(header, tuple(zip(*columns, strict=True)))


def _stored(cell, type_):
    if not cell.is_valid:
        return type_.default
    if type_.is_list:
        return tuple(_stored(element, type_.elements[0]) for element in cell.values)
    if type_.kind is Kind.TUPLE:
        return tuple(_stored(cell[i], element) for i, element in enumerate(type_.elements))
    value = cell.value if pa.types.is_temporal(cell.type) else cell.as_py()
    if isinstance(value, Decimal):
        return int(f"{value:.{type_.scale}f}".replace(".", ""))
    return getattr(value, "bytes", int(value) if isinstance(value, bool) else value)


def same(ours, theirs, tolerance=1e-9):
    """Equal, but for the rounding that comes of adding floats in another order."""
    if isinstance(ours, tuple | list) and isinstance(theirs, tuple | list):
        pairs = zip(ours, theirs, strict=False)
        return len(ours) == len(theirs) and all(same(a, b, tolerance) for a, b in pairs)
    if isinstance(ours, float) and isinstance(theirs, float):
        close = math.isclose(ours, theirs, rel_tol=tolerance, abs_tol=tolerance)
        return close or (math.isnan(ours) and math.isnan(theirs))
    return ours == theirs
