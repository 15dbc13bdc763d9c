"""Every SQL case gives ClickHouse's output, on each runtime, shard count and join algorithm."""

import pytest

import shardjoin
from tests.support.cases import CASES, play, wipe

SPILLING = {
    "max_bytes_in_join": 1,
    "max_bytes_before_external_sort": 1,
    "max_bytes_before_external_group_by": 1,
}
# The answers in cases/modes are 18.16's, and this is the nearest release that we have.
OLD_RELEASE = {"clickhouse_release": "21.3"}
ALL = sorted(CASES.rglob("*.sql"))
CONFIGURED = [case for case in ALL if case.with_name("cluster.yaml").exists()]
ANY_CLUSTER = [case for case in ALL if case not in CONFIGURED]
JOINS = [case for case in ANY_CLUSTER if case.parent.name in ("answers", "joins", "planner")]


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda c: f"{c.parent.name}/{c.stem}")


def check(case, cluster, settings=None):
    session = cluster.session(settings=settings or {})

    def run(sql):
        return session.query(sql).format("TSV").decode(errors="surrogateescape")

    try:
        output = play(case, run, shardjoin.Error)
    finally:
        wipe(cluster)
    assert output == case.with_suffix(".reference").read_text("utf-8", "surrogateescape")


@pytest.mark.parametrize("shards", [1, 2, 3, 4])
@each(ANY_CLUSTER)
def test_on_any_number_of_shards(case, shards):
    with shardjoin.connect(shards=shards, runtime="inline") as cluster:
        check(case, cluster)


@pytest.mark.parametrize("algorithm", ["hash", "prefer_partial_merge"])
@each(JOINS)
def test_under_each_algorithm(case, algorithm):
    with shardjoin.connect(shards=3, runtime="inline") as cluster:
        check(case, cluster, {"join_algorithm": algorithm})


@each(ALL)
def test_with_everything_spilled(case):
    # The case of algorithms asks for `hash`, which refuses to spill.
    settings = {} if case.stem == "join-algorithms-agree" else dict(SPILLING)
    if case in JOINS:  # their tables are small enough to cross many blocks quickly
        settings["max_block_size"] = 3
    layout = {"config": case.with_name("cluster.yaml")} if case in CONFIGURED else {"shards": 3}
    with shardjoin.connect(**layout, runtime="inline") as cluster:
        check(case, cluster, settings | (OLD_RELEASE if case in CONFIGURED else {}))


@each(ANY_CLUSTER)
def test_on_ray(case, ray_db):
    check(case, ray_db)


@pytest.fixture(scope="module", params=["inline", "ray"])
def modes_cluster(request):
    with shardjoin.connect(CASES / "modes" / "cluster.yaml", runtime=request.param) as cluster:
        yield cluster


@each(CONFIGURED)
def test_modes_answer_as_a_real_cluster_does(case, modes_cluster):
    check(case, modes_cluster, OLD_RELEASE)
