"""Creates, reflects, inserts and joins, by the dialect of the URL given."""

import sys
from datetime import datetime

import sqlalchemy as sa

# clickhouse-sqlalchemy cannot make a cache key of every type that it reflects.
engine = sa.create_engine(sys.argv[1], query_cache_size=0)
if engine.dialect.name == "clickhousedb":
    from clickhouse_connect.cc_sqlalchemy.datatypes import sqltypes as types
    from clickhouse_connect.cc_sqlalchemy.ddl.tableengine import MergeTree
else:
    from clickhouse_sqlalchemy import types
    from clickhouse_sqlalchemy.engines import MergeTree

columns = sa.Column("id", types.Int64), sa.Column("word", types.String)
made = sa.Table("made", sa.MetaData(), *columns, MergeTree(order_by="id"))

with engine.begin() as connection:
    made.metadata.create_all(connection)
    made.metadata.create_all(connection)  # it is found the second time
    connection.execute(made.insert(), [{"id": 1, "word": "one"}, {"id": 2, "word": "it's"}])
    for sql in (
        """CREATE TABLE events (id Int64 COMMENT 'whose', at DateTime, note Nullable(String),
           tags Array(LowCardinality(String)), INDEX by_note note TYPE bloom_filter GRANULARITY 2)
           ENGINE = MergeTree PARTITION BY toYYYYMM(at) PRIMARY KEY id ORDER BY (id, at) COMMENT 'all of them'""",
        "CREATE VIEW named AS SELECT id FROM all_t WHERE name != ''",
    ):
        connection.execute(sa.text(sql))

inspector = sa.inspect(engine)
assert "default" in inspector.get_schema_names()
assert {"all_t", "events", "made", "t"} <= set(inspector.get_table_names())
assert [column["name"] for column in inspector.get_columns("events")] == [
    "id",
    "at",
    "note",
    "tags",
]
assert inspector.has_table("events") and not inspector.has_table("nothing")

reflected = sa.MetaData()
reflected.reflect(engine)
events, people = reflected.tables["events"], reflected.tables["all_t"]
assert events.c.id.comment == "whose"
again = str(sa.schema.CreateTable(events).compile(engine))
assert "MergeTree" in again and "toYYYYMM(at)" in again, again
if engine.dialect.name == "clickhouse":
    assert inspector.get_view_names() == ["named"]
    assert inspector.get_pk_constraint("events")["constrained_columns"] == ("id",)
    assert inspector.get_table_comment("events") == {"text": "all of them"}

with engine.begin() as connection:
    connection.execute(people.insert(), [{"id": 1, "name": "Ada"}, {"id": 2, "name": "Bo"}])
    event = {"id": 2, "at": datetime(2024, 1, 2, 3, 4, 5), "note": None, "tags": ["x"]}
    connection.execute(events.insert(), [event, event])
    join = people.join(events, people.c.id == events.c.id)
    query = sa.select(people.c.name, sa.func.count(), sa.func.max(events.c.at)).select_from(join)
    rows = connection.execute(query.where(people.c.id > 0).group_by(people.c.name)).all()
    assert [tuple(row) for row in rows] == [("Bo", 2, event["at"])], rows
