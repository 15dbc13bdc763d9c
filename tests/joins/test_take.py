"""The gathering kernels agree with Arrow's, wherever in its buffers an array starts."""

import numpy as np
import pyarrow as pa
import pytest

from shardjoin.shard.keys.take import take, take_or_null
from shardjoin.shard.keys.views import nulls

COLUMNS = [
    pa.array([n * 3 for n in range(40)], pa.int32()),
    pa.array([n / 4 if n % 3 else None for n in range(40)]),
    pa.array([b"x" * n if n % 5 else None for n in range(40)], pa.large_binary()),
    pa.array([[n] if n % 2 else None for n in range(40)], pa.large_list(pa.int8())),
    pa.nulls(40, pa.int64()),
    pa.nulls(40),
]


@pytest.mark.parametrize("offset", [0, 3, 8, 13])
@pytest.mark.parametrize("column", COLUMNS, ids=lambda column: str(column.type))
def test_nulls_go_with_their_rows(column, offset):
    array = column.slice(offset, 21)
    rows = np.random.default_rng(0).integers(-1, len(array), 100, np.int32)
    assert take_or_null(array, rows).equals(array.take(pa.array(rows, mask=rows < 0)))
    assert take(array, rows[rows >= 0]).equals(array.take(rows[rows >= 0]))
    assert not array.null_count or nulls(array).tolist() == array.is_null().to_pylist()
