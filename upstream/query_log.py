"""The queries that a server has run lately. It groups them, since a week may hold millions."""

from __future__ import annotations

from shardjoin.semantics.quoting import quote
from shardjoin.upstream.address import Address
from shardjoin.upstream.request import Request
from shardjoin.upstream.servers import Inquirer, ServerFacts

MOST_SHAPES = 20_000  # from one server: those that took the longest
# Settings that differ from run to run, and would keep the runs of one query apart.
_PER_RUN = "^(log_|http_|max_(execution|memory|result|threads))|timeout|_token|priority"


def recent_queries(
    inquirer: Inquirer, address: Address, facts: ServerFacts, days: int
) -> list[dict[str, str]]:
    """Columns are named as in system.query_log."""

    def column(name: str, otherwise: str) -> str:
        return name if f"query_log.{name}" in facts.system_columns else otherwise

    has_map = "query_log.Settings" in facts.system_columns
    lists = (
        "mapKeys(Settings), mapValues(Settings)" if has_map else "Settings.Names, Settings.Values"
    )
    pairs = f"arrayMap((name, value) -> (name, value), {lists})"
    settings = f"arrayFilter(pair -> NOT match(tupleElement(pair, 1), {quote(_PER_RUN)}), {pairs})"
    keys = {
        "current_database": column("current_database", "''"),
        "exception_code": column("exception_code", "0"),
        "settings": f"toString({settings})",
    }
    totals = {
        "query": "any(query)",
        "runs": "count()",
        "query_duration_ms": "sum(query_duration_ms)",
        "read_bytes": "sum(read_bytes)",
    }
    shown = ", ".join(f"{value} AS _{name}" for name, value in (keys | totals).items())
    sql = (
        f"SELECT {shown} FROM system.query_log WHERE event_date >= today() - {days} "
        f"AND event_time >= now() - {days * 86400} AND is_initial_query "
        "AND toString(type) NOT IN ('QueryStart', '1') "
        "AND positionCaseInsensitive(query, 'SELECT') > 0 "
        f"GROUP BY {column('normalized_query_hash', 'query')}, _{', _'.join(keys)} "
        f"ORDER BY _query_duration_ms DESC LIMIT {MOST_SHAPES}"
    )
    rows = inquirer.client.rows([address], Request(sql, inquirer.login))
    return [dict(zip([*keys, *totals], row, strict=True)) for row in rows]
