"""What a client may read is for the servers to judge, so they are asked in its name.

The reads of local tables are judged as they run. But the query names Distributed tables and views,
which the reads pass by, and which have grants and row policies of their own.
"""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

from shardjoin.coordinator.planner import Plan
from shardjoin.coordinator.shuffle.caller import Caller
from shardjoin.coordinator.shuffle.declined import declined
from shardjoin.coordinator.shuffle.source import reads_in
from shardjoin.rewriter.catalog import TableName
from shardjoin.upstream.address import Address
from shardjoin.upstream.errors import Refusal
from shardjoin.upstream.survey import Survey
from shardjoin.upstream.views import why_closed

_MOST_PROBES = 16  # at once


def require_rights(plan: Plan, caller: Caller) -> None:
    """Asks each shard for no rows of each read, and the initiator for the same of the table named.

    A row policy on a Distributed table filters no rows in ClickHouse. It either refuses the
    SELECT, and so this one, or takes only the local tables' policies, as the reads do.
    """
    probes: dict[tuple[str, tuple[Address, ...]], str] = {}
    for read in reads_in(plan):
        items = ", ".join((*read.selected, *read.conditions))
        for servers in read.shards.values():
            probes[f"SELECT {items} FROM {read.table} WHERE 0", servers.replicas] = read.table
        if read.seen_as:
            probes[f"SELECT {items} FROM {read.seen_as} WHERE 0", caller.home] = read.seen_as

    def probe(question: tuple[str, tuple[Address, ...]]) -> None:
        try:
            caller.rows(*question)
        except Refusal as refusal:
            message = f"{caller.login.user} cannot read {probes[question]}: {refusal.message}"
            raise declined(message) from None

    with ThreadPoolExecutor(_MOST_PROBES) as threads:
        list(threads.map(probe, probes))


def require_open_view(name: TableName, survey: Survey, caller: Caller) -> None:
    """For a view whose query we run ourselves: it must show this user just what that gives."""
    if reason := why_closed(name, survey, lambda sql, more: caller.rows(sql, (), **more)):
        raise declined(reason)
