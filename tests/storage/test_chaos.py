"""A short run of what `make chaos` does, and a check that its judge can convict."""

import pytest

from tests.storage.chaos import Judge, chaos
from tests.storage.chaos_workload import COUNTERS, expected_row


def test_kills_lose_nothing(tmp_path):
    counts = chaos(tmp_path, kills=4, seed=1, coordinator_every=3)
    assert (counts["shards killed"], counts["coordinators killed"]) == (3, 1)


@pytest.mark.parametrize(
    ("rows", "verdict"),
    [
        ([], "lost"),
        ([[1, 0, 0, 0]], "is wrong"),
        ([expected_row(1, "buyer"), expected_row(2, "buyer")], "whose inserts failed"),
    ],
)
def test_the_judge_notices(rows, verdict):
    judge = Judge()
    for event in [
        ("inserting", 1),
        ("inserted", 1),
        ("inserting", 2),
        ("insert failed", 2, False),
        ("asking", "buyer"),
    ]:
        judge.hear(*event)
    with pytest.raises(AssertionError, match=verdict):
        judge.hear("answered", "buyer", rows)


@pytest.mark.parametrize("rows", [[[0, COUNTERS]], [[3, COUNTERS]], [[1, 1], [2, COUNTERS - 1]]])
def test_the_judge_notices_a_lost_doubled_or_partial_change(rows):
    judge = Judge()
    for event in ("raising", "raised", "raising"):
        judge.hear(event, "dials")
    with pytest.raises(AssertionError, match="counters of dials"):
        judge.hear("read", "dials", rows)
