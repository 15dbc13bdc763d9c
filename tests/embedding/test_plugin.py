"""The plugin, in a pytest of its own."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs/testing.md").read_text(encoding="utf-8")
PLUGIN_EXAMPLE, SERVER_EXAMPLE, DBAPI_EXAMPLE = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)

MORE_TESTS = """
import os, signal
import shardjoin

seen = {}

def test_leaving_a_mess(shop):
    seen.update(db=shop, pids=[node.pid for node in shop.nodes()])
    shop.script("CREATE DATABASE other; USE other; SET join_use_nulls = 1")
    seen["stream"] = shop.stream("SELECT * FROM system.numbers")
    assert len({os.getpid(), *seen["pids"]}) == 3

def test_the_next_is_clean_on_the_same_processes(shardjoin_cluster):
    db = shardjoin_cluster
    assert db.query("SELECT count() FROM system.query_log").rows() == [(0,)]
    assert db.query("SELECT count() FROM system.processes").rows() == [(1,)]
    assert db.query("SELECT name FROM system.settings WHERE changed").rows() == []
    assert ("other",) not in db.query("SHOW DATABASES").rows()
    assert db.query("SHOW TABLES").rows() == []
    assert [node.pid for node in db.nodes()] == seen["pids"]
    with pytest.raises(shardjoin.Error, match="closed"):
        seen["db"].query("CREATE DATABASE late")
    db.close()
    os.kill(seen["pids"][0], signal.SIGKILL)

def test_a_killed_node_is_not_passed_on(shop):
    assert len(shop.query(JOIN).rows()) == 3

@pytest.mark.shardjoin(shards=3, runtime="inline", settings={"join_use_nulls": 1, "max_threads": 1})
class TestMarkers:
    @pytest.mark.shardjoin(replicas=2, settings={"max_threads": 2})
    def test_they_add_up(self, shardjoin_cluster):
        assert len(shardjoin_cluster.nodes()) == 6
        changed = shardjoin_cluster.session().query("SELECT name, value FROM system.settings WHERE changed")
        assert dict(changed.rows()) == {"join_use_nulls": "1", "max_threads": "2"}

@pytest.mark.shardjoin(shard=3)
def test_a_misspelled_marker(shardjoin_cluster):
    pass
"""


def run_pytest(folder, tests):
    (folder / "test_mine.py").write_text(tests, encoding="utf-8")
    line = [sys.executable, "-m", "pytest", "--strict-markers", "-q", "-p", "no:hypothesispytest"]
    return subprocess.run(line, cwd=folder, capture_output=True, text=True).stdout


def test_the_example_and_a_clean_cluster_for_each_test(tmp_path):
    out = run_pytest(tmp_path, PLUGIN_EXAMPLE + MORE_TESTS)
    assert "6 passed, 1 error" in out, out
    assert "The shardjoin marker takes only shards, replicas, settings, runtime" in out


def test_it_costs_nothing_until_used(tmp_path):
    tests = """
import sys

def test_modules():
    assert "shardjoin.pytest_plugin" in sys.modules
    assert sys.getrecursionlimit() == 1000
    assert not {"pyarrow", "numpy", "numba", "ray", "sqlglot", "shardjoin.coordinator"} & sys.modules.keys()
"""
    assert "1 passed" in run_pytest(tmp_path, tests)


def test_the_message_in_the_docs(db, assert_same_on_one_node):
    example = {}
    exec(PLUGIN_EXAMPLE.replace("@pytest.fixture", ""), example)
    with pytest.raises(AssertionError) as raised:
        assert_same_on_one_node(
            example["shop"](db), example["JOIN"], {"distributed_product_mode": "local"}
        )
    assert sorted(str(raised.value).splitlines()) == sorted(
        re.search(r"```text\n(.*?)```", PAGE, re.DOTALL)[1].splitlines()
    )


@pytest.mark.filterwarnings("ignore:pandas only supports")
def test_the_example_of_the_dbapi():
    exec(DBAPI_EXAMPLE, example := {})
    assert len(example["frame"]) == 1


def test_migrations_run_once_and_each_test_starts_from_what_they_made(tmp_path):
    files = {
        "pytest.ini": re.search(r"```ini\n(.*?)```", PAGE, re.DOTALL)[1],
        "db/migrations/2_local.up.sql": "CREATE TABLE s (id Int64) ENGINE = MergeTree ORDER BY id",
        "db/migrations/2_local.down.sql": "DROP TABLE s",
        "db/migrations/10_all.sql": "CREATE TABLE signups AS s ENGINE = Distributed(test, default, s, id);\n-- migrate:down\nDROP TABLE signups",
        "db/analytics/1.sql": "CREATE TABLE seed ENGINE = MergeTree ORDER BY n AS SELECT rand64() AS n",
        "broken.sql": "SELECT 1;\nSELECT nothing",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    tests = """
import pytest

pytestmark = pytest.mark.shardjoin(runtime="inline")
seeds = set()

@pytest.mark.parametrize("_", range(3))
def test_undone(shardjoin_cluster, _):
    seeds.update(shardjoin_cluster.query("SELECT n, (SELECT count() FROM signups) FROM analytics.seed").rows())
    assert [count for _, count in seeds] == [0]
    shardjoin_cluster.script("INSERT INTO signups VALUES (1); DROP TABLE analytics.seed; CREATE DATABASE mine")

@pytest.mark.shardjoin(migrations=None)
def test_without(shardjoin_cluster):
    assert shardjoin_cluster.query("SHOW TABLES").rows() == []

@pytest.mark.shardjoin(migrations={"other": "broken.sql"})
def test_broken(shardjoin_cluster):
    pass
"""
    out = run_pytest(tmp_path, tests + SERVER_EXAMPLE)
    assert "5 passed, 1 error" in out, out
    assert re.search(r"broken.sql: Unknown .* nothing.*line 2", out)
