import gzip

import pytest

import shardjoin
from shardjoin.coordinator.session import open_session
from shardjoin.formats.files import Files, NoFiles
from tests.formats.samples import CREATE, SELECT


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("name", ["a.csv", "a.tsv.gz", "a.parquet", "a.arrow.zst", "a.native.lz4"])
def test_outfile_and_infile_go_by_the_name(both, db, name):
    source, _ = both
    assert source.query(f"{SELECT} INTO OUTFILE '{name}'").columns == []
    db.script(f"{CREATE}; INSERT INTO every FROM INFILE '{name}'")
    assert db.query(SELECT).format() == source.query(SELECT).format()


def test_outfile_replaces_or_adds_only_when_told(db, folder):
    db.query("SELECT 1 AS a INTO OUTFILE 'out.gz' FORMAT CSVWithNames")
    with pytest.raises(shardjoin.Error, match="FILE_ALREADY_EXISTS"):
        db.query("SELECT 2 INTO OUTFILE 'out.gz'")
    db.query("SELECT 3 INTO OUTFILE 'out.gz' APPEND")
    assert gzip.decompress((folder / "out.gz").read_bytes()) == b'"a"\n1\n3\n'
    db.query("SELECT 4 INTO OUTFILE 'out.gz' TRUNCATE COMPRESSION 'none'")
    assert (folder / "out.gz").read_bytes() == b"4\n"


@pytest.mark.parametrize("target", ["'new.tsv'", "'old.tsv' APPEND", "'old.tsv' TRUNCATE"])
def test_a_failed_query_leaves_files_as_they_were(db, folder, target):
    (folder / "old.tsv").write_text("old\n")
    with pytest.raises(shardjoin.Error, match="ILLEGAL_DIVISION"):
        db.query(f"SELECT intDiv(1, 200000 - number) FROM numbers(300000) INTO OUTFILE {target}")
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"old.tsv": "old\n"}


@pytest.mark.parametrize(
    ("name", "data", "arguments"),
    [
        ("a.csv", 'id,name,day,price,ok\n1,"a",2020-01-02,1.5,true\n2,\\N,,2,false\n', ""),
        ("a.csv", "1,a\n2,b\n", ""),
        ("a.txt", "x\ty\nUInt8\tString\n1\t2\n", ", TSVWithNamesAndTypes"),
        ("a.csv", "1,a\n2,b\n", ", 'CSV', 'id UInt8, s String'"),
        ("a.jsonl", '{"id":1,"tags":["a"],"n":"007"}\n{"id":2,"tags":[],"f":1.5}\n', ""),
    ],
)
def test_file_is_clickhouses(both, folder, name, data, arguments):
    db, clickhouse = both
    (folder / name).write_text(data)
    sql = f"SELECT * FROM file('{folder / name}'{arguments})"
    format = "TSVWithNamesAndTypes"
    assert db.query(sql).format(format) == clickhouse.output(sql, format)


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_file_takes_a_glob_and_joins(db, kind):
    for part in (0, 1):
        db.query(
            f"SELECT number + {part} AS c1, 'x' AS c2 FROM numbers(3) INTO OUTFILE '{part}.{kind}'"
        )
    assert db.query(f"SELECT count() FROM file('*.{kind}')").rows() == [(6,)]
    join = f"SELECT b.c2, count() FROM numbers(2) a JOIN file('*.{kind}') b ON a.number = b.c1 GROUP BY 1"
    assert db.query(join).rows() == [("x", 3)]


def test_a_missing_or_cut_file_is_named(db, folder):
    (folder / "orders.csv.gz").write_bytes(gzip.compress(b"1\n" * 1000)[:-12])
    with pytest.raises(shardjoin.Error, match=r"Maybe you meant orders.csv.gz.*FILE_DOESNT_EXIST"):
        db.query("SELECT * FROM file('order.csv.gz')")
    with pytest.raises(shardjoin.Error, match=r"orders\.csv\.gz: Cannot read the data as gzip"):
        db.query("SELECT * FROM file('orders.csv.gz')")


def test_a_root_confines_reading_and_forbids_writing(db, folder):
    root = folder / "root"
    root.mkdir()
    (root / "in.csv").write_text("1\n")
    (folder / "out.csv").write_text("2\n")
    (root / "link.csv").symlink_to(folder / "out.csv")
    (root / "up").symlink_to(folder)
    db.query("CREATE TABLE t (x Int8) ENGINE = Memory")
    confined = shardjoin.Session(open_session(db._coordinator, Files(root)))
    assert confined.query("SELECT * FROM file('in.csv')").rows() == [(1,)]
    for path in (
        "../out.csv",
        "../none.csv",
        folder / "out.csv",
        "link.csv",
        "*.csv",
        "up/out.csv",
        "u*/out.csv",
    ):
        for sql in (f"SELECT * FROM file('{path}')", f"INSERT INTO t FROM INFILE '{path}'"):
            with pytest.raises(shardjoin.Error, match="PATH_ACCESS_DENIED"):
                confined.query(sql)
    closed = shardjoin.Session(open_session(db._coordinator, NoFiles()))
    for session, sql in [
        (confined, "SELECT 1 INTO OUTFILE 'new.csv'"),
        (closed, "SELECT 1 INTO OUTFILE 'new.csv'"),
        (closed, "SELECT * FROM file('out.csv')"),
    ]:
        with pytest.raises(shardjoin.Error, match="PATH_ACCESS_DENIED"):
            session.query(sql)
