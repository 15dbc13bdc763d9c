import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import shardjoin
from shardjoin import dbapi

pytestmark = pytest.mark.filterwarnings("ignore:pandas only supports")

ROWS = [(1, "a"), (2, None), (3, "'); DROP TABLE t; -- %s \\")]


@pytest.fixture
def cursor(db):
    db.script("""
        CREATE TABLE t (id Int64, name Nullable(String)) ENGINE = MergeTree ORDER BY id;
        CREATE TABLE all_t AS t ENGINE = Distributed(test, default, t, id)
    """)
    cursor = dbapi.connect(db).cursor()
    assert cursor.executemany("INSERT INTO all_t VALUES (%s, %s); -- rows", ROWS).rowcount == 3
    return cursor


def test_fetching(cursor):
    with pytest.raises(dbapi.ProgrammingError):
        cursor.fetchone()
    cursor.execute("SELECT * FROM all_t ORDER BY id")
    assert cursor.rowcount == 3
    assert cursor.description[1] == ("name", "Nullable(String)", None, None, None, None, True)
    assert [column[1] for column in cursor.description] == [dbapi.NUMBER, dbapi.STRING]
    assert cursor.description[0][1] != dbapi.DATETIME
    assert [cursor.fetchone(), *cursor.fetchmany(), *cursor.fetchall()] == ROWS
    assert (cursor.fetchone(), cursor.fetchmany(5), list(cursor)) == (None, [], [])


def test_read_sql(cursor):
    sql = "SELECT a.id, b.name AS name FROM all_t a JOIN all_t b ON a.id + 1 = b.id WHERE a.id IN %s ORDER BY 1"
    frame = pd.read_sql(sql, cursor.connection, params=[[2, 300]], index_col="id")
    assert frame["name"].to_dict() == {2: ROWS[2][1]}
    chunks = pd.read_sql("SELECT * FROM all_t", cursor.connection, chunksize=2)
    assert list(map(len, chunks)) == [2, 1]
    assert list(pd.read_sql("SELECT * FROM all_t WHERE 0", cursor.connection)) == ["id", "name"]
    with pytest.raises(dbapi.ProgrammingError, match="UNKNOWN_TABLE"):
        pd.read_sql("SELECT * FROM nothing", cursor.connection)


def test_values_come_back_as_they_went(cursor):
    values = (
        *(None, True, -1, 2**64 - 1, 10**30, 0.1, Decimal("-1.50"), "é\\N", b"\xff", uuid.uuid4()),
        *(
            date(2024, 2, 29),
            date(1950, 1, 1),
            datetime(2024, 2, 29, 1, 2, 3),
            datetime(1950, 1, 1, 0, 0, 0, 5),
        ),
        *([], [1, -300, None], [[date(2024, 1, 1)]], (1, "a")),
    )
    assert cursor.execute("SELECT " + ", ".join(["%s"] * len(values)), values).fetchone() == values
    others = (
        np.int64(1),
        np.datetime64("2024-01-01", "ns"),
        pd.NA,
        datetime(2024, 1, 1, tzinfo=UTC),
    )
    new_year = datetime(2024, 1, 1)
    assert cursor.execute("SELECT %s, %s, %s, %s", others).fetchone() == (
        1,
        new_year,
        None,
        new_year,
    )


@pytest.mark.parametrize(
    ("sql", "parameters", "row"),
    [
        ("SELECT %(a)s + %(a)s, {b:UInt16}", {"a": 1, "b": 5}, (2, 5)),
        ("SELECT 7 % %s, 7 %% 4, '%s', '100%%' /* %s */", [5], (2, 3, "%s", "100%")),
        ("SELECT 7 %size, 7 %(2), %s FROM (SELECT 4 AS size)", [1], (3, 1, 1)),
        ("SELECT '%%'", None, ("%%",)),
        ("SELECT 2 IN %s, 2 IN %s LIMIT %s", [(1, 2), [], 1], (1, 0)),
    ],
)
def test_placeholders(cursor, sql, parameters, row):
    assert cursor.execute(sql, parameters).fetchone() == row


@pytest.mark.parametrize(
    ("sql", "parameters", "kind"),
    [
        ("SELECT %s, %s", [1], dbapi.ProgrammingError),
        ("SELECT %s", "a", dbapi.ProgrammingError),
        ("SELECT %s", {"a": 1}, dbapi.ProgrammingError),
        ("SELECT %(a)s", [1], dbapi.ProgrammingError),
        ("SELECT %(a)s", {"b": 1}, dbapi.ProgrammingError),
        ("SELECT %s", [object()], dbapi.DataError),
        ("SELECT intDiv(1, %s)", [0], dbapi.DataError),
        ("SELECT nothing", None, dbapi.ProgrammingError),
        ("GRANT SELECT ON t TO someone", None, dbapi.NotSupportedError),
    ],
)
def test_errors(cursor, sql, parameters, kind):
    with pytest.raises(kind) as raised:
        cursor.execute(sql, parameters)
    assert isinstance(raised.value, shardjoin.Error)


def test_executemany_stores_all_or_none(cursor):
    insert = "INSERT INTO all_t VALUES (%(id)s, %(name)s)"
    with pytest.raises(dbapi.DataError):
        cursor.executemany(insert, [{"id": 4, "name": "d"}, {"id": "five", "name": "e"}])
    assert cursor.executemany(insert, []).rowcount == 0
    assert (
        cursor.executemany(
            "INSERT INTO all_t (id) VALUES ({id:Int8})", [{"id": 6}, {"id": 7}]
        ).rowcount
        == 2
    )
    assert list(cursor.execute("SELECT id FROM all_t WHERE id > 3 ORDER BY id")) == [(6,), (7,)]


def test_closing_leaves_a_borrowed_cluster_open(db, cursor):
    cursor.connection.close()
    for call in (cursor.fetchall, cursor.connection.cursor, cursor.connection.commit):
        with pytest.raises(dbapi.InterfaceError):
            call()
    assert db.query("SELECT count() FROM all_t").rows() == [(3,)]
