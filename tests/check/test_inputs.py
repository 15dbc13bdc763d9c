"""SQL as teams keep it: with placeholders, in dashboards, dbt projects, logs and migrations."""

import csv
import gzip
import io
import json
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.cli.command import run_command

SCHEMA = """
CREATE TABLE shop.orders_local (id UInt64, customer UInt64, product UInt64, at DateTime) ENGINE = MergeTree ORDER BY id;
CREATE TABLE shop.orders AS shop.orders_local ENGINE = Distributed(main, shop, orders_local, customer);
CREATE TABLE shop.products_local (id UInt64, name String) ENGINE = MergeTree ORDER BY id;
CREATE TABLE shop.products AS shop.products_local ENGINE = Distributed(main, shop, products_local, id);
"""
JOIN = "SELECT p.name FROM orders o JOIN products p ON o.product = p.id"


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    save("schema.sql", SCHEMA)
    return save


@pytest.fixture
def command(capsysbinary, monkeypatch):
    return lambda *words: run_command(
        ["check", "--format", "json", *words], b"", capsysbinary, monkeypatch
    )


@pytest.fixture
def check(command):
    return lambda *words: command("--schema", "schema.sql", "--database", "shop", *words)


def underlined(finding):
    return finding["source"][finding["column"] - 1 :]


@pytest.mark.parametrize(
    "mark", ["?", "%s", "%(name)s", ":name", "$1", "?..", "@name", "{n:UInt8}"]
)
def test_placeholders_stand_for_values(write, check, mark):
    sql = f"SELECT {mark}, '?:%s', o.id > 1 ? 2 :3, o.id::String FROM orders o JOIN products p ON o.product = p.id\nWHERE o.id IN ({mark}) AND o.id IN {mark} AND at > now() - INTERVAL {mark} DAY LIMIT {mark}"
    path = write("q.sql", sql)
    [finding] = check("q.sql").findings
    assert (finding["name"], underlined(finding)[:10]) == ("refused", "products p")
    assert check("q.sql", "--fix").status == 0
    assert path.read_text() == sql.replace("JOIN", "GLOBAL JOIN")


def test_other_places_of_a_placeholder(write, check):
    write(
        "q.sql",
        "INSERT INTO orders VALUES ?; SELECT ?fields FROM orders WHERE id %% 2 = %s SETTINGS max_threads = ?",
    )
    assert check("q.sql").findings == []


def test_a_fix_never_moves_a_placeholder(write, check):
    moved = "SELECT ?, 1 FROM orders o FULL JOIN products p ON o.product = p.id AND p.id > ? PREWHERE o.id > ?;\n"
    path = write("q.sql", f"{moved}{JOIN} WHERE o.id = ?")
    done = check("q.sql", "--fix", "--set", "clickhouse_release=25.8")
    assert path.read_text() == f"{moved}{JOIN.replace('JOIN', 'GLOBAL JOIN')} WHERE o.id = ?"
    assert [finding["line"] for finding in done.findings] == [1]
    assert "left to you" in done.err


def dashboard(*queries, **more):
    source = {"type": "grafana-clickhouse-datasource", "uid": "${source}"}
    panels = [
        {"title": f"Panel {n}", "datasource": source, "targets": [{"rawSql": q}]}
        for n, q in enumerate(queries)
    ]
    variables = [
        {"name": "db", "type": "constant", "query": "shop"},
        {"name": "goods", "type": "custom", "current": {"value": "products"}},
        {"name": "step", "type": "custom", "query": "1 hour,1 day"},
        {
            "name": "ids",
            "type": "query",
            "datasource": source,
            "query": "SELECT id FROM orders",
            "current": {"value": ["$__all"]},
        },
    ]
    foreign = {
        "title": "Other",
        "datasource": {"type": "postgres"},
        "targets": [{"rawSql": "SELECT ARRAY[1]"}],
    }
    rows = [{"type": "row", "title": "Row", "panels": panels}, foreign]
    return json.dumps({"panels": rows, "templating": {"list": variables}}, indent=2, **more)


PANEL = "SELECT $__timeInterval(at) AS t, 'é \"$ids\"'\nFROM ${db}.orders o\nJOIN $db.products p ON o.product = p.id\nWHERE $__timeFilter(o.at) AND $__conditionalAll(o.id IN (${ids:csv}), $ids) AND at < $__toTime"


@pytest.mark.parametrize("ensure_ascii", [True, False])
def test_a_dashboard(write, check, ensure_ascii):
    others = (
        "SELECT toStartOfInterval(at, INTERVAL $step) FROM `$db`.orders WHERE $__dt(at, at)",
        "",
    )
    path = write("boards/shop.json", dashboard(PANEL, *others, ensure_ascii=ensure_ascii))
    write("boards/package.json", '{"name": "unrelated"}')
    done = check("boards")
    [finding] = done.findings
    assert finding["reason"].startswith('in the panel "Panel 0", ')
    assert underlined(finding).startswith("$db.products p")
    assert "Checked 3 queries" in done.err
    assert check("boards", "--fix").status == 0
    assert path.read_text() == dashboard(
        PANEL.replace("JOIN", "GLOBAL JOIN"), *others, ensure_ascii=ensure_ascii
    )


def test_a_table_named_by_a_variable_is_not_renamed(write, check):
    text = dashboard(
        "SELECT 1 FROM orders o JOIN ${goods}_local p ON o.product = p.id", "SELECT $__nothing(1)"
    )
    path = write("d.json", text)
    unknown, lossy = check("d.json", "--fix").findings
    assert path.read_text() == text
    assert (lossy["name"], "$__nothing is neither" in unknown["reason"]) == ("may-lose-rows", True)


MODELS = {
    "daily": (
        "{{ config(materialized='distributed_incremental', sharding_key='product') }}\nselect product, max(at) as last from {{ source('shop', 'orders') }}\n{% if is_incremental() %}\nwhere at > (select max(last) from {{ this }})\n{% endif %}\ngroup by product",
        "\nselect product, max(at) as last from `shop`.`orders`\n\nwhere at > (select max(last) from `marts`.`daily`)\n\ngroup by product",
        {
            "materialized": "distributed_incremental",
            "sharding_key": "product",
            "order_by": ["product"],
        },
    ),
    "report": (
        "{# names #}\nselect p.name, d.last\nfrom {{ ref('daily') }} as d\n  join {{ source('shop', 'products') }} as p on d.product = p.id\n",
        "\nselect p.name, d.last\nfrom `marts`.`daily` as d\n  join `shop`.`products` as p on d.product = p.id",
        {"materialized": "table"},
    ),
    "looped": (
        "select 1 from {{ ref('daily') }} d\n{% for n in [1, 2] %}\njoin shop.orders o{{ n }} on d.product = o{{ n }}.id\n{% endfor %}",
        "select 1 from `marts`.`daily` d\n\njoin shop.orders o1 on d.product = o1.id\n\njoin shop.orders o2 on d.product = o2.id\n",
        {"materialized": "view"},
    ),
}


def dbt_project(write, names=("report", "daily"), **config):
    write("project/dbt_project.yml", "name: marts\nprofile: marts\n")
    nodes = {}
    for name in names:
        raw, compiled, own = MODELS[name]
        write(f"project/models/{name}.sql", raw)
        nodes[f"model.marts.{name}"] = {
            "resource_type": "model", "name": name, "alias": name, "schema": "marts", "package_name": "marts",
            "original_file_path": f"models/{name}.sql", "raw_code": raw.strip(), "compiled_code": compiled,
            "config": own | config, "depends_on": {"nodes": [] if name == "daily" else ["model.marts.daily"]},
        }  # fmt: skip
    write(
        "project/target/manifest.json",
        json.dumps({"metadata": {"project_name": "marts"}, "nodes": nodes}),
    )


@pytest.mark.parametrize(
    "named",
    ["project", "project/target/manifest.json", "project/models/report.sql", "project/models"],
)
def test_a_dbt_project(write, check, named):
    dbt_project(write)
    [finding] = check(named).findings
    assert (finding["name"], finding["file"], finding["line"]) == (
        "refused",
        "project/models/report.sql",
        4,
    )
    assert underlined(finding).startswith("{{ source('shop', 'products') }}")


def test_a_models_config_gives_its_key_and_settings(write, check):
    dbt_project(write, query_settings={"distributed_product_mode": "local"})
    assert check("project").findings == []
    dbt_project(write, query_settings={"distributed_product_mode": "local"}, sharding_key=None)
    assert check("project").names == ["may-lose-rows"]


def test_a_model_is_fixed_only_outside_its_blocks(write, check, tmp_path):
    dbt_project(write, MODELS)
    done = check("project", "--fix", "--placed", "all")
    assert (tmp_path / "project/models/report.sql").read_text() == MODELS["report"][0].replace(
        "join", "GLOBAL join"
    )
    assert (tmp_path / "project/models/looped.sql").read_text() == MODELS["looped"][0]
    errors = [finding for finding in done.findings if finding["severity"] == "error"]
    assert {finding["file"] for finding in errors} == {"project/models/looped.sql"}
    assert (
        "has changed since it was compiled"
        in check("project/models/report.sql").findings[0]["reason"]
    )


def test_a_project_that_was_not_compiled_has_one_finding(write, check, tmp_path):
    dbt_project(write, MODELS)
    (tmp_path / "project/target/manifest.json").unlink()
    [finding] = check("project").findings
    assert "dbt compile" in finding["remedy"]


def logged(sql, ms=10, mode=None, **more):
    settings = {"log_comment": sql[-3:]} | ({"distributed_product_mode": mode} if mode else {})
    row = {"type": "QueryFinish", "query": sql, "current_database": "shop", "query_duration_ms": ms}
    return (
        row
        | {"read_bytes": 100, "is_initial_query": 1, "exception_code": 0, "Settings": settings}
        | more
    )


LOG = [
    logged(f"{JOIN}\nWHERE o.id IN (1, 2) AND name = 'a\tb'", mode="local"),
    logged(f"{JOIN} WHERE o.id IN (3, 4, 5) AND name = 'it''s'", mode="local"),
    logged(f"{JOIN} WHERE o.id IN (3, 4, 5) AND name = 'it''s'", 0, "local", type="QueryStart"),
    logged(f"{JOIN} WHERE o.id IN (3, 4) AND name = ''", mode="global"),
    logged(
        "SELECT 1 FROM shop.orders WHERE id IN (SELECT id FROM shop.products_local)",
        5000,
        current_database="other",
    ),
    logged("SELECT 1 FROM orders JOIN products_local USING id", is_initial_query=0),
    logged("SELECT FROM WHERE", exception_code=62),
]


def export(kind, clickhouse):
    """Written by ClickHouse itself."""
    structure = "type String, query String, current_database String, query_duration_ms UInt64, read_bytes UInt64, is_initial_query UInt8, exception_code Int32, Settings Map(String, String)"
    data = "\n".join(map(json.dumps, LOG))
    return clickhouse.output(f"SELECT * FROM format(JSONEachRow, '{structure}', $${data}$$)", kind)


def assert_ranked(findings):
    assert [(f["name"], f["runs"], f["seconds"], f["database"]) for f in findings] == [
        ("may-lose-rows", 1, 5, "other"),
        ("may-lose-rows", 2, 0.02, "shop"),
    ]
    assert underlined(findings[1]).startswith("products p")


@pytest.mark.parametrize(
    ("name", "kind"),
    [("log.tsv", "TSVWithNames"), ("log.tsv.gz", "TSVWithNamesAndTypes"), ("LOG.CSV", "CSVWithNames"),
     ("log.json", "JSONEachRow"), ("log.jsonl", "JSONEachRow"), ("log.parquet", "Parquet")],
)  # fmt: skip
def test_a_query_log(write, check, clickhouse, name, kind):
    data = export(kind, clickhouse)
    write(name, gzip.compress(data) if name.endswith(".gz") else data)
    assert_ranked(check(name, "--set", "clickhouse_release=25.8").findings)


def test_a_log_saved_from_a_spreadsheet(write, check, clickhouse):
    rows = list(csv.reader(io.StringIO(export("CSVWithNames", clickhouse).decode())))
    saved = io.StringIO()
    csv.writer(saved, delimiter=";").writerows(
        [["Last week"], [], [n.upper() for n in rows[0]], *rows[1:], [""] * 8]
    )
    write("log.csv", "\ufeff" + saved.getvalue())
    assert_ranked(check("log.csv", "--set", "clickhouse_release=25.8").findings)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("log.tsv", f"shop\t{JOIN}\n" * 300, "TSVWithNames"),
        ("log.jsonl", '{"sql": "SELECT 1"}\n' * 300, "no column named query"),
        ("log.parquet", "not parquet", "not an export"),
        ("board.json", '{\n"panels": [{"targets": ', "not valid JSON"),
        ("other.json", '{\n"a": 1\n}', "neither a dashboard"),
        ("model.sql", "SELECT {{ a }};\n" * 300, "is a template"),
        (
            "postgres.sql",
            "DO $x$ BEGIN END $x$ LANGUAGE plpgsql;\n" * 300,
            "300 of this file's 300 statements",
        ),
    ],
)
def test_a_file_that_cannot_be_read_has_one_finding(write, check, name, text, words):
    write(name, text)
    [finding] = check(name).findings
    assert (finding["name"], words in finding["reason"]) == ("unchecked", True)


def test_migrations_are_followed_in_order(write, command):
    write(
        "m/1_a.up.sql",
        "CREATE TABLE a (x Int8, old Int8) ENGINE = MergeTree ORDER BY x; CREATE TABLE b AS a",
    )
    write("m/1_a.down.sql", "DROP TABLE a; DROP TABLE b")
    write("m/2_b.up.sql", "INSERT INTO b SELECT x, old FROM a; ALTER TABLE a ADD COLUMN new Int8")
    write("m/2_b.down.sql", "INSERT INTO b SELECT new, old FROM a; ALTER TABLE a DROP COLUMN new")
    write("m/10_c.up.sql", "ALTER TABLE a DROP COLUMN old; DROP TABLE b")
    write("m/11_d.up.sql", "SELECT new FROM a;\nSELECT old FROM a")
    [finding] = command("m").findings
    assert (finding["file"], finding["line"]) == ("m/11_d.up.sql", 2)


def test_a_folder_of_migrations_for_each_database(write, command):
    write("one/1.sql", SCHEMA.replace("shop.", "").replace("shop,", "currentDatabase(),"))
    write(
        "two/1.sql",
        "CREATE TABLE orders (other Int8) ENGINE = Log; CREATE VIEW v AS SELECT other FROM orders",
    )
    write("q.sql", f"SELECT other FROM b.orders; USE a; {JOIN}")
    assert command("--schema", "a=one", "--schema", "b=two", "q.sql", "two").names == ["refused"]


@pytest.mark.parametrize(
    ("name", "header"), [("shardjoin.toml", ""), ("pyproject.toml", "[tool.shardjoin]\n")]
)
def test_options_live_in_the_project(write, command, tmp_path, monkeypatch, name, header):
    write("sql/q.sql", JOIN)
    write(
        name,
        f'{header}files = ["sql"]\nschema = "schema.sql"\ndatabase = "shop"\nmode = "local"\nset = {{max_threads = 1}}',
    )
    assert command().names == ["may-lose-rows"]
    monkeypatch.chdir(tmp_path / "sql")
    assert command("--mode", "deny").names == ["refused"]
    assert command("--database", "default").names == ["unchecked"]
    write(name, f'{header}shema = "schema.sql"')
    assert "Maybe you meant schema" in command().err


def test_a_baseline_lets_only_new_findings_fail(write, check):
    write("q.sql", f"{JOIN};")
    assert "--write-baseline makes it" in check("q.sql", "--baseline", "old.json").err
    assert check("q.sql", "--baseline", "old.json", "--write-baseline").status == 0
    write("q.sql", f"SELECT 1;\n\n   {JOIN};")
    done = check("q.sql", "--baseline", "old.json")
    assert (done.status, done.findings, "1 in old.json" in done.err) == (0, [], True)
    write("q.sql", f"{JOIN};\n{JOIN};")
    assert [finding["line"] for finding in check("q.sql", "--baseline", "old.json").findings] == [2]


def test_no_input_brings_in_ray_or_numba(write, tmp_path):
    pq.write_table(pa.table({"query": [JOIN]}), tmp_path / "log.parquet")
    write("d.json", dashboard(PANEL))
    dbt_project(write)
    code = "import sys; from shardjoin.cli import main; main(sys.argv[1:]); print({'ray', 'numba'} & {*sys.modules})"
    line = [
        sys.executable,
        "-c",
        code,
        "check",
        "--schema",
        "schema.sql",
        "log.parquet",
        "d.json",
        "project",
    ]
    assert subprocess.run(line, capture_output=True, text=True).stdout.endswith("set()\n")
