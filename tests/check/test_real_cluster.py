"""Each finding's fault, and its fix, on two real ClickHouse servers.

The queries keep to what Debian's ClickHouse 18.16 takes: one join a SELECT, on a subquery.
"""

import pytest

from tests.check.servers import SERVER, ServerError, two_servers

pytestmark = pytest.mark.skipif(SERVER is None, reason="needs clickhouse-server")

VISITS = [(user % 7 - 3, page, user * 10 + page) for user in range(9) for page in (user % 5, 4)]
USERS = [(user, (user + 2) % 7, 30 + user) for user in range(-2, 7)]
TABLES = {
    "visits": ("user Int32, page Int32, secs Int32", VISITS),
    "users": ("user Int32, home Int32, age Int32", USERS),
}
ON_KEY = "(SELECT user, age FROM {users}) AS r USING (user)"
OFF_KEY = "(SELECT home AS page, age FROM {users}) AS r USING (page)"
DISTRIBUTED = {"visits": "visits", "users": "users", "users_local": "users_local", "pages": "pages"}
ONE_NODE = {
    "visits": "all_visits",
    "users": "all_users",
    "users_local": "all_users",
    "pages": "pages",
}


def ddl(cluster):
    for name, (columns, _) in TABLES.items():
        yield f"CREATE TABLE {name}_local ({columns}, twice Int64 ALIAS user * 2) ENGINE = ReplacingMergeTree ORDER BY ({columns.replace(' Int32', '')})"
        yield f"CREATE TABLE {name} AS {name}_local ENGINE = Distributed({cluster}, default, {name}_local, user)"
    yield "CREATE TABLE pages (page Int32) ENGINE = Memory"


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with two_servers(tmp_path_factory.mktemp("clickhouse")) as pair:
        for server in pair:
            for statement in ddl("uneven"):
                server.run(statement)
        for name, (_, rows) in TABLES.items():
            pair[0].run(f"CREATE TABLE all_{name} AS {name}_local")
            for table in (name, f"all_{name}"):
                pair[0].run(f"INSERT INTO {table} VALUES {', '.join(map(str, rows))}")
        pair[0].run("INSERT INTO pages VALUES (1), (4)")
        yield pair


@pytest.fixture
def checked(check, servers, tmp_path):
    """Checks against the server's own configuration file."""
    (tmp_path / "schema.sql").write_text(";\n".join(ddl("uneven")))
    return lambda sql, *flags: check(
        sql, "--config", servers[0].config, "--placed=all", *flags, schema="schema.sql"
    )


def rows(server, sql, mode="deny"):
    return sorted(server.run(sql, mode).splitlines())


@pytest.mark.parametrize(
    ("finding", "mode", "query"),
    [
        ("refused", "deny", f"SELECT secs, age FROM {{visits}} ALL INNER JOIN {ON_KEY}"),
        ("refused", "deny", f"SELECT secs, age FROM {{visits}} ALL FULL JOIN {ON_KEY}"),
        ("refused", "deny", f"SELECT secs, age FROM {{visits}} ALL LEFT JOIN {OFF_KEY}"),
        ("refused", "deny", f"SELECT secs, age FROM {{visits}} ALL FULL JOIN {OFF_KEY}"),
        ("refused", "deny", f"SELECT secs, twice, age FROM {{visits}} FINAL ALL RIGHT JOIN {OFF_KEY} PREWHERE secs > 30"),
        ("refused", "deny", "SELECT secs FROM {visits} WHERE user NOT IN (SELECT user FROM {users} WHERE home IN (SELECT page FROM {visits}))"),
        ("refused", "deny", "SELECT user, sum(secs) FROM {visits} GROUP BY user HAVING user IN (SELECT user FROM {users})"),
        ("may-lose-rows", "local", f"SELECT secs, age FROM {{visits}} ALL INNER JOIN {OFF_KEY.replace('}', '} AS u')}"),
        ("may-lose-rows", "deny", "SELECT secs FROM {visits} WHERE page IN (SELECT home FROM {users_local} WHERE age < 32)"),
        ("may-lose-rows", "deny", "SELECT secs FROM {visits} WHERE user GLOBAL IN (SELECT user FROM {users_local})"),
        ("repeats-rows", "deny", f"SELECT secs, age FROM {{visits}} GLOBAL ALL RIGHT JOIN {OFF_KEY}"),
        ("repeats-rows", "global", f"SELECT secs, age FROM {{visits}} ALL FULL JOIN {ON_KEY}"),
        ("assumes-copies", "deny", "SELECT secs FROM {visits} WHERE page IN (SELECT page FROM {pages})"),
    ],
)  # fmt: skip
def test_a_wrong_answer_is_found_and_fixed(checked, servers, finding, mode, query):
    first, sql = servers[0], query.format(**DISTRIBUTED)
    right = rows(first, query.format(**ONE_NODE))
    assert set(checked(sql, "--mode", mode).names) == {finding}
    if finding == "refused":
        with pytest.raises(ServerError, match="Code: 288"):
            first.run(sql, mode)
    else:
        wrong = rows(first, sql, mode)
        assert len(wrong) > len(right) if finding == "repeats-rows" else len(wrong) < len(right)
    fixed = checked(sql, "--mode", mode, "--fix").out
    assert rows(first, fixed) == right
    assert checked(fixed).names == []


@pytest.mark.parametrize(
    ("finding", "mode", "query"),
    [
        ("reads-every-shard", "allow", f"SELECT secs, age FROM {{visits}} ALL INNER JOIN {OFF_KEY}"),
        ("could-be-local", "deny", f"SELECT secs, age FROM {{visits}} GLOBAL ALL INNER JOIN {ON_KEY}"),
    ],
)  # fmt: skip
def test_wasted_network_is_found_and_fixed(checked, servers, finding, mode, query):
    def measured(sql, mode):
        before = requests()
        return rows(servers[0], sql, mode), requests() - before

    def requests():
        """How many queries the two servers have had, these counts aside."""
        count = "SELECT value FROM system.events WHERE event = 'Query'"
        return sum(int(server.run(count)) for server in servers)

    sql, right = query.format(**DISTRIBUTED), rows(servers[0], query.format(**ONE_NODE))
    assert checked(sql, "--mode", mode).names == [finding]
    slow, slow_requests = measured(sql, mode)
    quick, quick_requests = measured(checked(sql, "--mode", mode, "--fix").out, "deny")
    assert slow == quick == right
    assert quick_requests < slow_requests


def test_the_placement_query_finds_a_row_on_the_wrong_shard(checked, servers):
    sql = f"SELECT age FROM visits ALL INNER JOIN {ON_KEY.format(users='users')}"
    queries = checked(sql, "-", "--placement-sql").out.split(";")[:-1]
    assert [servers[0].run(query) for query in queries] == ["0\n", "0\n"]
    # -1 is 2**32 - 1 to the sharding: slot 3 of 7, the second shard's first.
    servers[0].run("INSERT INTO users_local VALUES (-1, 0, 99)")
    try:
        for server in servers:
            assert [server.run(query) for query in queries] == ["1\n", "0\n"]
        assert "99" not in rows(servers[0], checked(sql, "--fix").out)
        assert "99" in rows(servers[0], checked(sql, "--fix", "--untrusted", "users").out)
    finally:
        for server in servers:
            server.run("TRUNCATE TABLE users_local")
        servers[0].run("INSERT INTO users SELECT * FROM all_users")
