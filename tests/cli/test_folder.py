"""Where the commands keep their tables."""

import argparse

import pytest

from shardjoin import Error
from shardjoin.cli import common

CREATE = "CREATE TABLE t (id Int64) ENGINE = MergeTree ORDER BY id; INSERT INTO t VALUES (7)"


def started(*words):
    parser = argparse.ArgumentParser()
    common.add_cluster_flags(parser)
    return common.connect(parser.parse_args(["--runtime", "inline", *words]))


def test_an_acknowledged_insert_outlives_the_command(sql):
    sql(CREATE)
    assert sql("SELECT id FROM t") == "7\n"


def test_reading_makes_no_folder(sql, shardjoin, folder):
    assert sql("SET max_threads = 1; SHOW TABLES; DROP TABLE IF EXISTS t; SELECT 1") == "1\n"
    assert "UNKNOWN_TABLE" in shardjoin("sql --runtime inline -q 'INSERT INTO t VALUES (1)'").err
    assert list(folder.iterdir()) == []


def test_the_folder_is_made_at_the_first_write_and_the_session_goes_on(folder):
    with started() as db:
        db.query("SET param_id = 7")
        rows = db.stream("SELECT number FROM numbers(3)")
        assert not (folder / "shardjoin-data").exists()
        db.script(CREATE)
        assert (folder / "shardjoin-data").is_dir()
        assert db.query("SELECT id FROM t WHERE id = {id:Int64}").rows() == [(7,)]
        assert sum(batch.num_rows for batch in rows) == 3


def test_a_folder_made_meanwhile_is_opened_with_its_layout(folder):
    with started() as early:
        with started("--shards", "3") as other:
            other.script(CREATE)
            with pytest.raises(Error, match="in use by another"):
                early.query("SELECT id FROM t")
        assert early.query("SELECT id FROM t").rows() == [(7,)]
        assert len(early.nodes()) == 3


def test_temporary_leaves_every_named_folder_alone(sql, shardjoin, folder):
    sql(CREATE)
    config = "path: kept\nclusters: {c: {shards: [{replicas: [a]}]}}\nnodes: {a: {path: pinned}}"
    (folder / "cluster.yaml").write_text(config)
    for flags in ("", "--config cluster.yaml"):
        assert shardjoin(f"sql --runtime inline --temporary {flags} -q '{CREATE}'").status == 0
    assert sorted(path.name for path in folder.iterdir()) == ["cluster.yaml", "shardjoin-data"]
    assert sql("SELECT count() FROM t") == "1\n"


def test_temporary_with_a_path_is_a_wrong_call(shardjoin):
    done = shardjoin("sql --temporary --path data -q 'SELECT 1'")
    assert (done.status, "not both" in done.err) == (2, True)
