"""What is dangerous beyond a SELECT's joins, and the sound designs that look like it."""

from pathlib import Path

import pytest

UNFLAGGED = Path(__file__).parent / "fixtures" / "unflagged"
MORE = """
CREATE TABLE latest_local (code UInt32, state String, rev UInt32) ENGINE = ReplacingMergeTree(rev) ORDER BY code;
CREATE TABLE latest AS latest_local ENGINE = Distributed(test, default, latest_local, cityHash64(code));
CREATE TABLE events_local (id UInt32, day Date) ENGINE = ReplacingMergeTree ORDER BY (day, cityHash64(id));
CREATE TABLE events AS events_local ENGINE = Distributed(test, default, events_local, sipHash64(id));
CREATE TABLE totals_local (seller UInt8, n UInt64) ENGINE = SummingMergeTree ORDER BY seller;
CREATE TABLE totals AS totals_local ENGINE = Distributed(test, default, totals_local, rand());
CREATE TABLE queue (buyer UInt8, seller UInt8) ENGINE = Kafka;
CREATE TABLE all_sellers AS sellers ENGINE = Merge(default, '^sellers$');
CREATE TABLE own_sellers AS sellers ENGINE = Merge(default, '^sellers_local$');
CREATE TABLE far AS sellers ENGINE = Remote('old{1..3}:9000', default, sellers_local, 'me', 'secret', seller);
CREATE TABLE one_server AS sellers ENGINE = Remote('archive', default.sellers_local);
CREATE VIEW sellers_of AS SELECT * FROM sellers_local WHERE town = {town:String};
"""
JOIN = "SELECT town FROM by_seller AS b JOIN sellers_local AS s ON b.seller = s.seller"
OFF_KEY = "seller NOT IN (SELECT seller FROM sellers_local)"
FEED = "CREATE MATERIALIZED VIEW feed TO"
JOINED = "SELECT buyer, s.seller AS seller FROM {} AS b JOIN {} AS s ON b.seller = s.seller"
NO_MERGE = "SETTINGS distributed_group_by_no_merge"
STAGE = "CREATE TABLE stage AS by_seller_local; INSERT INTO stage SELECT * FROM"
WALK = "WITH RECURSIVE r AS (SELECT toUInt8(1) AS n UNION ALL SELECT seller FROM by_buyer {} JOIN r ON buyer = n) SELECT * FROM r"


@pytest.fixture
def judged(check, tmp_path):
    (tmp_path / "schema.sql").write_text((UNFLAGGED / "schema.ddl").read_text() + MORE)
    return lambda sql, *flags: check(sql, *flags, schema="schema.sql")


@pytest.mark.parametrize(
    ("file", "names", "words"),
    [
        ("delete-by-a-local-subquery", "may-lose-rows", "only its own rows of sellers_local"),
        ("final-off-the-sharding-key", "unmerged-rows", "parcels is sharded by rand()"),
        ("groups-left-unmerged", "unmerged-rows", "but GROUP BY is on seller"),
        ("insert-select-bypasses-the-key", "misplaces-rows may-lose-rows", "writes to its own by_seller_local"),
        ("scalar-from-a-local-table", "may-lose-rows", "read on the initiator alone"),
        ("view-feeds-a-local-table", "misplaces-rows may-lose-rows", "stays on the shard where it is read"),
        ("view-joins-local-tables", "may-lose-rows", "by_buyer is sharded by buyer, but the join is on seller"),
    ],
)  # fmt: skip
def test_the_finding_says_what_happens(check, file, names, words):
    run = check("", UNFLAGGED / f"{file}.sql", "--placed=all", schema=UNFLAGGED / "schema.ddl")
    assert (run.status, run.names) == (1, names.split())
    assert words in run.findings[0]["reason"]


@pytest.mark.parametrize(
    ("sql", "names", "left_by_the_fix"),
    [
        # Mutations
        (f"ALTER TABLE by_buyer_local DELETE WHERE {OFF_KEY}", "may-lose-rows", ""),
        (f"ALTER TABLE by_seller_local DELETE WHERE {OFF_KEY}", "", ""),
        (f"UPDATE by_buyer_local SET seller = 0 WHERE {OFF_KEY.replace('NOT', 'GLOBAL')}", "may-lose-rows", ""),
        ("ALTER TABLE by_buyer_local UPDATE seller = (SELECT max(seller) FROM sellers_local) WHERE 1", "may-lose-rows", ""),
        ("DELETE FROM by_buyer_local WHERE seller NOT IN (SELECT seller FROM sellers)", "", ""),
        ("DELETE FROM by_buyer WHERE seller = 1", "refused", "refused"),
        # Materialized views
        (f"{FEED} by_seller AS {JOINED.format('by_seller_local', 'sellers_local')}", "", ""),
        (f"{FEED} by_seller AS {JOINED.format('by_buyer_local', 'sellers')}", "", ""),
        (f"{FEED} by_seller AS {JOINED.format('by_seller', 'sellers_local')}", "may-lose-rows", ""),
        (f"{FEED} by_seller AS {JOINED.format('queue', 'sellers_local')}", "may-lose-rows", ""),
        (f"{FEED} by_seller AS SELECT * FROM by_seller_local; ALTER TABLE feed MODIFY QUERY {JOINED.format('by_buyer_local', 'sellers_local')}", "may-lose-rows", ""),
        (f"{FEED} by_seller AS SELECT * FROM (SELECT * FROM by_buyer_local) WHERE {OFF_KEY}", "may-lose-rows", ""),
        # Writes, and the tables that they leave untrusted
        (f"{JOIN}; INSERT INTO by_seller_local VALUES (1, 1)", "may-lose-rows misplaces-rows", "misplaces-rows"),
        (f"{FEED} by_seller_local AS SELECT * FROM queue; {JOIN}", "misplaces-rows may-lose-rows", "misplaces-rows"),
        (f"{FEED} sellers_local AS SELECT seller, '' AS town FROM by_seller_local GROUP BY seller; {JOIN}", "", ""),
        (f"{FEED} sellers_local AS SELECT buyer AS seller, '' AS town FROM by_seller_local", "misplaces-rows", "misplaces-rows"),
        (f"{FEED} totals_local AS SELECT seller, count() AS n FROM by_buyer_local GROUP BY seller", "", ""),
        (f"INSERT INTO by_seller_local (seller, buyer) SELECT * FROM by_buyer_local; {JOIN}", "", ""),
        (f"INSERT INTO by_seller SELECT * FROM by_buyer; {JOIN}", "misplaces-rows may-lose-rows", ""),
        (f"INSERT INTO by_seller SELECT * FROM by_buyer SETTINGS max_threads = 1; {JOIN}", "misplaces-rows may-lose-rows", ""),
        (f"SET parallel_distributed_insert_select = 1; INSERT INTO by_seller SELECT * FROM by_buyer; {JOIN}", "", ""),
        (f"SET clickhouse_release = '25.6'; INSERT INTO by_seller SELECT * FROM by_buyer; {JOIN}", "", ""),
        (f"SET compatibility = '25.6'; INSERT INTO by_seller SELECT * FROM by_buyer; {JOIN}", "", ""),
        (f"INSERT INTO by_seller SELECT * FROM (SELECT * FROM by_buyer); {JOIN}", "", ""),
        ("INSERT INTO totals SELECT seller, count() FROM by_buyer GROUP BY seller", "", ""),
        ("INSERT INTO parcels SELECT seller, '', count() FROM by_buyer GROUP BY seller", "unmerged-rows", ""),
        (f"INSERT INTO by_seller SETTINGS insert_shard_id = 1 VALUES (1, 1); {JOIN}", "misplaces-rows may-lose-rows", "misplaces-rows"),
        (f"ALTER TABLE by_seller_local UPDATE seller = 1 WHERE buyer = 1; {JOIN}", "misplaces-rows may-lose-rows", "misplaces-rows"),
        (f"ALTER TABLE by_seller_local UPDATE buyer = 1 WHERE seller = 1; {JOIN}", "", ""),
        (f"ALTER TABLE by_seller_local ATTACH PARTITION tuple() FROM by_buyer_local; {JOIN}", "misplaces-rows may-lose-rows", "misplaces-rows"),
        ("ALTER TABLE by_buyer_local MOVE PARTITION tuple() TO TABLE by_seller_local", "misplaces-rows", "misplaces-rows"),
        ("EXCHANGE TABLES by_buyer_local AND by_seller_local", "misplaces-rows misplaces-rows", "misplaces-rows misplaces-rows"),
        (f"{STAGE} by_seller_local; EXCHANGE TABLES stage AND by_seller_local; {JOIN}", "", ""),
        (f"{STAGE} by_seller; ALTER TABLE by_seller_local REPLACE PARTITION tuple() FROM stage; {JOIN}", "misplaces-rows may-lose-rows", "misplaces-rows"),
        ("INSERT INTO FUNCTION remote('host', default.by_seller_local) VALUES (1, 1)", "misplaces-rows", "misplaces-rows"),
        ("INSERT INTO FUNCTION cluster(test, default, by_seller_local, buyer) VALUES (1, 1)", "misplaces-rows", "misplaces-rows"),
        ("INSERT INTO FUNCTION cluster(test, default.by_seller_local, seller) VALUES (1, 1)", "", ""),
        (f"DROP TABLE by_buyer; CREATE TABLE by_buyer AS by_buyer_local ENGINE = Distributed(test, default, by_buyer_local, seller); {JOIN.replace('by_seller', 'by_buyer')}", "may-lose-rows", ""),
        (f"INSERT INTO by_buyer_local VALUES (1, 1); {FEED} sellers_local AS SELECT buyer AS seller FROM by_buyer_local; {JOIN}", "misplaces-rows misplaces-rows may-lose-rows", "misplaces-rows misplaces-rows"),
        ("INSERT INTO parcels_local VALUES (1, '', 1)", "", ""),
        # FINAL
        ("SELECT * FROM latest FINAL", "", ""),
        ("SELECT * FROM events FINAL", "", ""),
        ("SELECT * FROM parcels_local FINAL", "", ""),
        ("SELECT * FROM parcels SETTINGS final = 1", "unmerged-rows", "unmerged-rows"),
        ("SELECT * FROM cluster(test, default.parcels_local) FINAL", "unmerged-rows", "unmerged-rows"),
        ("SELECT 1 FROM by_buyer WHERE buyer GLOBAL IN (SELECT code FROM parcels FINAL)", "unmerged-rows", "unmerged-rows"),
        ("INSERT INTO latest_local VALUES (1, '', 1); SELECT * FROM latest FINAL", "misplaces-rows unmerged-rows", "misplaces-rows unmerged-rows"),
        ("SELECT * FROM totals FINAL", "unmerged-rows", "unmerged-rows"),
        ("SELECT seller, sum(n) FROM totals FINAL GROUP BY seller", "", ""),
        ("SELECT seller, sum(n) FROM totals FINAL WHERE n > 1 GROUP BY seller", "unmerged-rows", "unmerged-rows"),
        # Other subqueries
        ("WITH (SELECT count() FROM sellers_local) AS n SELECT buyer / n FROM by_buyer", "may-lose-rows", ""),
        ("SELECT 1 FROM by_buyer WHERE seller > ALL (SELECT seller FROM sellers_local)", "may-lose-rows", ""),
        ("SELECT 1 FROM by_buyer WHERE EXISTS (SELECT 1 FROM sellers_local)", "may-lose-rows", ""),
        ("SELECT 1 FROM by_buyer_local WHERE seller = (SELECT max(seller) FROM sellers_local)", "", ""),
        ("SELECT 1 FROM by_buyer WHERE notNullIn(seller, (SELECT seller FROM sellers_local))", "may-lose-rows", ""),
        ("SELECT 1 FROM by_seller WHERE nullIn(seller, (SELECT seller FROM sellers_local))", "", ""),
        ("SELECT 1 FROM by_seller WHERE globalNullIn(seller, (SELECT seller FROM sellers_local))", "may-lose-rows", ""),
        ("SELECT 1 FROM by_buyer AS b WHERE EXISTS (SELECT 1 FROM sellers AS s WHERE s.seller = b.seller)", "refused", "refused"),
        (WALK.format(""), "", ""),
        (WALK.format("GLOBAL"), "refused", ""),
        # Settings that skip the merge
        (f"SELECT buyer, count() FROM by_buyer GROUP BY buyer {NO_MERGE} = 1", "", ""),
        (f"SELECT buyer FROM by_buyer LIMIT 1 {NO_MERGE} = 1", "unmerged-rows", "unmerged-rows"),
        (f"SELECT buyer FROM by_buyer ORDER BY buyer LIMIT 1 {NO_MERGE} = 2", "", ""),
        (f"SELECT count() FROM by_buyer {NO_MERGE} = 2", "unmerged-rows", "unmerged-rows"),
        (f"SELECT hostName(), count() FROM by_buyer {NO_MERGE} = 1", "", ""),
        (f"SELECT sum(n) FROM (SELECT uniqExact(buyer) AS n FROM by_buyer {NO_MERGE} = 1)", "", ""),
        (f"SELECT sum(n) FROM (SELECT uniqExact(seller) AS n FROM by_buyer {NO_MERGE} = 1)", "unmerged-rows", "unmerged-rows"),
        (f"SELECT max(n) FROM (SELECT count() AS n FROM by_buyer GROUP BY seller {NO_MERGE} = 1)", "unmerged-rows", "unmerged-rows"),
        ("SELECT 1 FROM by_buyer WHERE buyer = 1 SETTINGS optimize_skip_unused_shards = 1", "", ""),
        ("INSERT INTO by_buyer_local VALUES (1, 1); SELECT 1 FROM by_buyer WHERE buyer = 1 SETTINGS optimize_skip_unused_shards = 1", "misplaces-rows may-lose-rows", "misplaces-rows may-lose-rows"),
        # Tables that stand for others
        (JOIN.replace("by_seller", "cluster(test, default.by_seller_local)"), "", ""),
        (JOIN.replace("by_seller", "clusterAllReplicas(test, default, by_buyer_local)"), "may-lose-rows", ""),
        (JOIN.replace("JOIN sellers_local", "GLOBAL JOIN cluster(test, default.sellers_local)"), "refused", ""),
        ("SELECT 1 FROM cluster(test, system.parts) AS p JOIN cluster(test, system.tables) AS t ON p.table = t.name", "reads-every-shard", ""),
        ("SELECT 1 FROM cluster(test, system.parts) AS p JOIN system.tables AS t ON p.table = t.name", "", ""),
        ("SELECT 1 FROM cluster(test, system.parts) AS p RIGHT JOIN cluster(test, system.tables) AS t ON p.table = t.name", "repeats-rows reads-every-shard", ""),
        (JOIN.replace("sellers_local", "all_sellers"), "reads-every-shard", ""),
        (JOIN.replace("sellers_local", "own_sellers"), "", ""),
        (JOIN.replace("sellers_local", "merge('^sellers_local$')").replace("by_seller", "by_buyer"), "may-lose-rows", "may-lose-rows"),
        ("SELECT 1 FROM all_sellers WHERE seller IN (SELECT seller FROM by_buyer)", "refused reads-every-shard", ""),
        (JOIN.replace("sellers_local", "sellers_of(town = 'a')"), "", ""),
        (JOIN.replace("sellers_local", "sellers_of(town = 'a')").replace("by_seller", "by_buyer"), "may-lose-rows", ""),
        (JOIN.replace("sellers_local", "view(SELECT * FROM sellers)"), "reads-every-shard", ""),
        (JOIN.replace("sellers_local", "far"), "refused", ""),
        ("SELECT 1 FROM far WHERE seller IN (SELECT seller FROM by_seller_local)", "may-lose-rows", ""),
        (JOIN.replace("sellers_local", "one_server"), "unchecked", "unchecked"),
    ],
)  # fmt: skip
def test_findings(judged, sql, names, left_by_the_fix):
    assert judged(sql).names == names.split()
    if names:
        fixed = judged(sql, "--fix").out
        errors = [each["name"] for each in judged(fixed).findings if each["severity"] == "error"]
        assert errors == left_by_the_fix.split(), fixed


def test_a_write_in_one_file_counts_in_another(judged):
    Path("a.sql").write_text(JOIN)
    Path("b.sql").write_text(f"{FEED} by_seller_local AS SELECT * FROM by_buyer_local")
    lossy, _ = judged("", "a.sql", "b.sql").findings
    assert "the materialized view feed passes the key by" in lossy["reason"]


def test_the_summary_counts_what_was_passed_over(judged):
    silenced = f"{JOIN.replace('sellers_local', 'one_server')} -- shardjoin: ignore unchecked"
    run = judged(f"GRANT SELECT ON *.* TO me; {JOIN};\n{silenced}")
    assert run.err == "Checked 2 queries: 0 errors, 0 warnings. Passed over 2 statements.\n"


def test_a_reason_names_the_clause_that_was_written(judged):
    sql = "SELECT 1 FROM by_buyer JOIN (SELECT {} seller, count() FROM by_buyer_local {}) AS s USING seller"
    grouped = sql.format("", "GROUP BY seller").replace(", count()", "")
    distinct = sql.format("DISTINCT", "").replace(", count()", "")
    assert "but GROUP BY is on seller" in judged(grouped).findings[0]["reason"]
    assert "but DISTINCT is on seller" in judged(distinct).findings[0]["reason"]
