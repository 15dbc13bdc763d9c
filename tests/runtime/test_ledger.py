"""Resuming a stream from an attempt that gives its rows in another order."""

from collections import Counter
from pathlib import Path
from tempfile import gettempdir

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shardjoin.coordinator.scheduler.ledger import DifferentRows, Ledger
from shardjoin.semantics.expr import Column
from shardjoin.semantics.settings import Settings
from shardjoin.semantics.types import INT64, STRING, array_of
from shardjoin.shard.batch import Batch, to_array, to_values
from shardjoin.shard.context import Context, Memory

COLUMNS = (Column("n", INT64.or_null()), Column("s", STRING), Column("a", array_of(INT64)))
ROWS = st.tuples(
    st.sampled_from([None, 0, 1]),
    st.sampled_from([b"", b"x"]),
    st.sampled_from([(), (0, 1), (1, 0)]),
)


def batches(rows):
    for at in range(0, len(rows), 3):
        some = rows[at : at + 3]
        yield Batch(
            {c.id: to_array([row[i] for row in some], c.type) for i, c in enumerate(COLUMNS)},
            len(some),
        )


def hand_out(ledger, rows):
    for batch in ledger.hand_out(batches(rows)):
        yield from zip(*(to_values(batch[column]) for column in COLUMNS), strict=True)


def new_ledger():
    return Ledger(COLUMNS, Context(Settings(), Memory(0, 0), Path(gettempdir())))


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(ROWS, max_size=20), st.data())
def test_every_row_comes_once_over_three_attempts(rows, data):
    ledger = new_ledger()
    handed = list(hand_out(ledger, rows[: data.draw(st.integers(0, len(rows)))]))
    for _ in range(2):
        handed += hand_out(ledger, data.draw(st.permutations(rows)))
    ledger.close()
    assert Counter(handed) == Counter(rows)


def test_nothing_more_is_handed_out_from_a_different_result():
    ledger = new_ledger()
    list(hand_out(ledger, [(None, b"", ())]))
    with pytest.raises(DifferentRows):
        next(hand_out(ledger, [(0, b"", ())] * 10))
    ledger.close()
