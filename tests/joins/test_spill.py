import pyarrow as pa

from shardjoin.shard.batch import Batch
from shardjoin.shard.context import StepStats
from shardjoin.shard.spill import SpillFile
from tests.operators.plans import make_context


def test_batches_come_back_whatever_the_order_of_their_columns(tmp_path):
    batches = [
        Batch({"a": pa.array([-1]), "b": pa.array([2**64 - 1], pa.uint64())}, 1),
        Batch({"b": pa.array([3, None], pa.uint64()), "a": pa.array([5, 6])}, 2),
    ]
    stats = StepStats()
    with SpillFile(make_context(tmp_path), stats) as file:
        run = file.extend(batches)
        assert list(file) == list(*file.map([run])) == batches
        assert not list(tmp_path.iterdir())
    assert stats.bytes_spilled


def test_batches_with_no_columns_keep_their_counts(tmp_path):
    with SpillFile(make_context(tmp_path), StepStats()) as file:
        file.extend([Batch({}, 3), Batch({}, 1)])
        assert [batch.rows for batch in file] == [3, 1]
