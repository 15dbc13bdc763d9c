"""Debian's clickhouse-client, which is old enough to send its settings in binary."""

import pytest

from tests.formats import samples

pytestmark = pytest.mark.clients


@pytest.fixture
def client(run, server):
    def client(sql, *flags, **more):
        return run(
            "clickhouse-client",
            "-h",
            "127.0.0.1",
            "--port",
            str(server.tcp_port),
            "-q",
            sql,
            *flags,
            **more,
        )

    return client


@pytest.mark.parametrize("compression", ["0", "1"])
def test_rows_in_and_out(client, compression):
    flags, data = ("--compression", compression), "".join(f"{n}\tx{n}\n" for n in range(100_000))
    client("INSERT INTO all_t FORMAT TSV", *flags, input=data)
    client("INSERT INTO all_t VALUES (-1, concat('a', 'b'))", *flags)
    assert client("SELECT * FROM all_t ORDER BY id", *flags) == "-1\tab\n" + data


def test_the_types_that_it_knows(client, server):
    server.db.script(f"{samples.CREATE}; {samples.INSERT}")
    sql = "SELECT i, u, f, ns, lc, lcn, e, uuid, tokyo + 1, a, aa, alc, t FROM every ORDER BY id"
    assert client(sql) == server.text(sql)


def test_a_script_with_settings_totals_and_formats(client):
    script = """
        CREATE DATABASE other; USE other; SET join_use_nulls = 1;
        SELECT currentDatabase(), toUInt8(getSetting('join_use_nulls')), getSetting('max_threads'), getSetting('distributed_product_mode');
        SELECT number % 2 AS k, count() FROM numbers(3) GROUP BY k WITH TOTALS ORDER BY k FORMAT TSKV;
        SELECT 1 FORMAT CSV
    """
    flags = (
        "--multiquery",
        "--max_threads=3",
        "--distributed_product_mode=global",
        "--max_execution_time=60",
    )
    lines = client(script, *flags).splitlines()
    assert (lines[0], lines[1], lines[-1]) == ("other\t1\t3\tglobal", "k=0\tcount()=2", "1")


def test_an_error_is_its_exit_status(client):
    assert "does not exist" in client("SELECT * FROM nothing", status=60)


def test_it_fills_defaults_and_writes_files_itself(client, tmp_path):
    client(
        "CREATE TABLE d (n Int8, s String DEFAULT concat('it''s ', toString(n))) ENGINE = Memory"
    )
    client("INSERT INTO d FORMAT JSONEachRow", input='{"n":1}\n{"n":2,"s":"given"}')
    client("SELECT s FROM d ORDER BY n INTO OUTFILE 'out.csv' FORMAT CSV")
    assert (tmp_path / "out.csv").read_text() == '"it\'s 1"\n"given"\n'


def test_an_external_table(client):
    client("INSERT INTO all_t VALUES (1, 'a'), (2, 'b'), (3, 'c')")
    flags = "--external", "--file=-", "--types=Int64"
    assert (
        client("SELECT name FROM all_t WHERE id IN _data ORDER BY id", *flags, input="1\n3\n")
        == "a\nc\n"
    )
