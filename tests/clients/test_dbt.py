"""dbt-clickhouse on a cluster, with the project in dbt/."""

import json
import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.clients


@pytest.mark.parametrize("driver", ["http", "native"])
def test_two_builds_and_the_docs(run, server, tmp_path, driver):
    shutil.copytree(Path(__file__).with_name("dbt"), tmp_path, dirs_exist_ok=True)

    def dbt(*words):
        run("dbt/bin/dbt", "--no-version-check", *words, "--target", driver)

    server.text("INSERT INTO all_t VALUES (1, 'Ada'), (2, 'Bo')")
    dbt("build")
    server.text("INSERT INTO all_t VALUES (2, 'Bob'), (3, 'Cy')")
    dbt("build")
    dbt("docs", "generate")
    assert server.text("SELECT * FROM shop.latest ORDER BY id") == "1\tAda\n2\tBob\n3\tCy\n"
    assert server.text("SELECT * FROM shop.spending ORDER BY id") == "1\tAda\t5\n2\tBob\t12\n"
    assert (
        server.text("SELECT _shard_num, count() FROM shop.spread GROUP BY 1 ORDER BY 1")
        == "1\t1\n2\t2\n"
    )
    catalog = json.loads((tmp_path / "target/catalog.json").read_text())["nodes"]
    assert catalog["model.shop.people"]["metadata"]["type"] == "view"
    assert catalog["model.shop.spending"]["metadata"]["comment"] == "What each has spent."
    assert catalog["model.shop.spending"]["columns"]["total"]["comment"] == "Of all orders."
