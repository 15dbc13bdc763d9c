"""A metastore that is behind or damaged is refused, and the right one brings back every row."""

import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from shardjoin import Error
from shardjoin.cli import main
from shardjoin.coordinator.storage.database import Database
from shardjoin.rewriter.catalog import Catalog
from tests.storage.folders import SCHEMA, connect, contents, files, fill, value

COUNT = "SELECT count() FROM t"


@pytest.fixture
def folder(tmp_path):
    """Closed with 300 rows. `old` beside it is its metastore at 100, `killed` all of it at 300."""
    folder = tmp_path / "data"
    with connect(folder) as db:
        db.script(SCHEMA + "CREATE TABLE prices ENGINE = Log AS SELECT 1.25::Decimal(10, 2) AS p")
        fill(db, "t", 0, 100, insert_deduplication_token="first")
    shutil.copy(folder / "metastore.sqlite", tmp_path / "old")
    with connect(folder) as db:
        fill(db, "t", 100, 100)
        db.query("OPTIMIZE TABLE t")
        fill(db, "t", 200, 100)
        shutil.copytree(folder, tmp_path / "killed")
    return folder


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)


def refused(folder, reason):
    before = contents(folder)
    with pytest.raises(Error, match=f"metastore.sqlite is {reason}"):
        connect(folder)
    assert contents(folder) == before
    assert main(["verify", str(folder)]) == 1


@pytest.mark.parametrize("harm", [lambda log: log.unlink(), lambda log: flip(log, -100)])
def test_a_log_that_lost_commits_is_noticed(folder, harm):
    killed = folder.with_name("killed")
    log = killed / "metastore.sqlite-wal"
    whole = log.read_bytes()
    harm(log)
    refused(killed, "behind")
    log.write_bytes(whole)
    with connect(killed) as db:
        assert value(db, COUNT) == 300


@pytest.mark.parametrize("witness", ["its folder", "node"])
def test_an_older_copy_is_noticed(folder, witness):
    newest = (folder / "metastore.sqlite").read_bytes()
    shutil.copy(folder.with_name("old"), folder / "metastore.sqlite")
    if witness == "node":
        (folder / "last_commit").unlink()
    refused(folder, f"behind.*{witness}.*--accept-metastore")
    (folder / "metastore.sqlite").write_bytes(newest)
    with connect(folder) as db:
        assert value(db, COUNT) == 300


def test_an_older_copy_can_be_accepted_and_the_choice_undone(folder, capsys):
    newest = (folder / "metastore.sqlite").read_bytes()
    shutil.copy(folder.with_name("old"), folder / "metastore.sqlite")
    assert main(["verify", "--path", str(folder), "--accept-metastore"]) == 1
    assert "no copy of its 50 rows is whole" in capsys.readouterr().out  # merged away since
    for _ in range(2):
        with connect(folder) as db:
            assert value(db, "SELECT p * 100 FROM prices") == 125
    (folder / "metastore.sqlite").write_bytes(newest)
    with connect(folder) as db:
        assert value(db, COUNT) == 300
    assert not list(folder.glob("nodes/*/set_aside/*"))


@pytest.mark.parametrize("copied", ["closed", "open"])
@pytest.mark.parametrize("witness", ["its folder", "node"])
def test_a_metastore_from_a_copy_that_went_further_is_noticed(folder, copied, witness):
    copy = folder.with_name("copy")
    if copied == "closed":
        shutil.copytree(folder, copy)
    with connect(folder) as db:
        fill(db, "t", 300, 10)
        if copied == "open":
            shutil.copytree(folder, copy)
        fill(db, "t", 310, 10)
    with connect(copy) as db:
        db.script("INSERT INTO prices VALUES (1);" * 4)
    own = (folder / "metastore.sqlite").read_bytes()
    shutil.copy(copy / "metastore.sqlite", folder)
    if witness == "node":
        (folder / "last_commit").unlink()
    refused(folder, f"from another copy of the folder.*{witness}.*--accept-metastore")
    main(["verify", "--path", str(folder), "--accept-metastore"])
    for _ in range(2):
        with connect(folder) as db:
            assert value(db, COUNT) == (310 if copied == "open" else 300)
    (folder / "metastore.sqlite").write_bytes(own)
    main(["verify", "--path", str(folder), "--accept-metastore"])
    with connect(folder) as db:
        assert value(db, COUNT) == 320


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE records SET value = replace(value, 'Decimal(10, 2)', 'Decimal(10, 3)')",
        "DELETE FROM records WHERE rowid = (SELECT max(rowid) FROM records WHERE key LIKE '%part%')",
        "DELETE FROM records WHERE key LIKE '%token%'",
        "DELETE FROM records WHERE key = 'head'",
        "UPDATE records SET value = NULL WHERE key LIKE '%layout%'",
        "DROP TABLE records",
    ],
)
def test_no_record_changes_unnoticed(folder, edit):
    with closing(sqlite3.connect(folder / "metastore.sqlite")) as sqlite, sqlite:
        sqlite.execute(edit)
    refused(folder, "(damaged|missing)")


def test_no_flipped_bit_changes_what_is_read(folder):
    def read():
        state = Database(path, Catalog()).first_state
        return {(t.definition.ddl, repr(t.parts)) for t in state.tables.values()}

    path = folder / "metastore.sqlite"
    right, used = read(), [n for n, byte in enumerate(path.read_bytes()) if byte]
    for offset in [*range(100), *random.Random(1).sample(used, 200)]:
        flip(path, offset)
        try:
            assert read() == right
        except Error as error:
            assert str(path) in error.message
        flip(path, offset)


def test_verify_reads_every_copy_and_changes_nothing(tmp_path, capsys):
    with connect(tmp_path, ["a", "b"]) as db:
        db.script(SCHEMA)
        fill(db, "t", 0, 5000)
        assert main(["verify", str(tmp_path)]) == 1
        assert "in use" in capsys.readouterr().err
    assert main(["verify", str(tmp_path)]) == 0
    assert "5,000 rows in 1 parts, 2 whole copies, no fault" in capsys.readouterr().out
    [part] = files(tmp_path, "b")
    flip(part, 3)
    before = contents(tmp_path)
    assert main(["verify", str(tmp_path)]) == 1
    assert f"{part.stem} is damaged" in capsys.readouterr().out
    assert contents(tmp_path) == before


@pytest.mark.parametrize("statement", ["DROP TABLE t_local", "TRUNCATE TABLE t_local"])
def test_room_can_be_freed_on_a_full_disk(folder, statement):
    class Full:
        """SQLite on a disk whose only room is what the reserve takes."""

        def __init__(self, sqlite):
            self.sqlite = sqlite

        def __enter__(self):
            if (folder / "reserve").exists():
                full = sqlite3.OperationalError("database or disk is full")
                full.sqlite_errorcode = sqlite3.SQLITE_FULL
                raise full
            return self.sqlite.__enter__()

        def __exit__(self, *failure):
            return self.sqlite.__exit__(*failure)

        def __getattr__(self, name):
            return getattr(self.sqlite, name)

    with connect(folder) as db:
        file = db._coordinator.metastore._database._file
        file._sqlite = Full(file._sqlite)
        with pytest.raises(Error, match="NOT_ENOUGH_SPACE"):
            fill(db, "t", 0, 1)
        db.query(statement)
        assert len(files(folder)) == 1
        assert (folder / "reserve").exists()


@pytest.mark.parametrize(
    ("given", "layout"),
    [({}, (3, 2)), ({"shards": 3}, (3, 2)), ({"replicas": 2}, (3, 2)), ({"shards": 4}, (4, 2))],
)
def test_a_number_left_out_stays_as_the_folder_had_it(tmp_path, given, layout):
    connect(tmp_path, shards=3, replicas=2).close()
    with connect(tmp_path, **given) as db:
        assert db.query("SELECT max(shard_num), max(replica_num) FROM system.clusters").rows() == [
            layout
        ]
