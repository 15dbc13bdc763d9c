"""What the storage tests share."""

import shardjoin

SCHEMA = """
CREATE TABLE t_local (id Int64, v String) ENGINE = MergeTree ORDER BY id;
CREATE TABLE t AS t_local ENGINE = Distributed(main, default, t_local, id);
CREATE TABLE u_local AS t_local;
CREATE TABLE u AS t_local ENGINE = Distributed(main, default, u_local, id);
"""
JOIN = "SELECT count(), sum(t.id) FROM t JOIN u ON t.id = u.id AND t.v = u.v"


def connect(path, *layout, **options):
    """An inline cluster. Each of `layout` is as in cluster.yaml, or else a list of replicas."""
    listed = [shard if isinstance(shard, dict) else {"replicas": shard} for shard in layout]
    config = {"clusters": {"main": {"shards": listed}}} if layout else None
    return shardjoin.connect(config, path=path, runtime="inline", **options)


def fill(db, table, start, count, **settings):
    return db.query(
        f"INSERT INTO {table} SELECT number, toString(number) FROM numbers({start}, {count})",
        settings,
    )


def value(db, sql):
    [[found]] = db.query(sql).rows()
    return found


def files(path, node="*"):
    return sorted(path.glob(f"nodes/{node}/parts/*"))


def contents(path):
    return {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}
