"""The live parts of some local tables on one server: one look gives their sizes and identities."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from shardjoin.rewriter.catalog import TableName
from shardjoin.upstream.address import Address
from shardjoin.upstream.servers import Inquirer, ServerFacts
from shardjoin.upstream.survey import Survey, sql_list


class LivePart(NamedTuple):
    """A name alone comes back after a DROP or a TRUNCATE, with other rows."""

    name: str
    rows: int
    bytes: int  # uncompressed
    stamp: str  # a checksum, or on old servers a time
    is_settled: bool  # no part made from now on can have all of this in common with it


@dataclass(frozen=True)
class Holding:
    """A local table on one server."""

    engine: str
    definition: str
    parts: list[LivePart] = field(default_factory=list)


class Size(NamedTuple):
    rows: int = 0
    bytes: int = 0  # uncompressed


def holdings(
    inquirer: Inquirer, address: Address, facts: ServerFacts, names: Collection[TableName]
) -> Mapping[TableName, Holding]:
    """A table that the server lacks, or hides from the gateway's user, is left out."""
    has_checksums = "parts.hash_of_all_files" in facts.system_columns
    databases, tables = (sql_list({name[n] for name in names}) for n in (0, 1))
    stamp = "hash_of_all_files" if has_checksums else "toString(modification_time)"
    rows = inquirer.rows(
        [address],
        "SELECT database, name, '' AS part, toString(metadata_modification_time) AS stamp, "
        "metadata_modification_time < now() AS is_past, engine, create_table_query "
        f"FROM system.tables WHERE database IN {databases} AND name IN {tables} UNION ALL "
        f"SELECT database, table, name, concat({stamp}, ' ', toString(bytes_on_disk)), "
        "modification_time < now(), toString(rows), toString(data_uncompressed_bytes) "
        f"FROM system.parts WHERE active AND database IN {databases} AND table IN {tables}",
    )
    found, made = {}, {}
    for database, table, part, stamp, is_past, first, second in sorted(rows):  # a table, its parts
        if (name := TableName(database, table)) in names and not part:
            found[name], made[name] = Holding(first, second), (stamp, is_past)
        elif name in found:
            # Times are in whole seconds, so within this one another part may still get the same.
            is_settled = has_checksums or is_past == made[name][1] == "1"
            stamp = stamp if has_checksums else f"{stamp} {made[name][0]}"
            found[name].parts.append(LivePart(part, int(first), int(second), stamp, is_settled))
    return found


def sizes(
    inquirer: Inquirer, survey: Survey, names: Collection[TableName]
) -> dict[TableName, Size]:
    """Of Distributed tables over all their shards, and of other tables on the initiator.

    A shard with no URL is taken to be like the others. A table with no parts has no size.
    """
    shards: dict[TableName, tuple[TableName, list[tuple[Address, ...]]]] = {}
    for name in names:
        if target := survey.catalog.table(name).distributed:
            sites = survey.topology.cluster(target.cluster).sites
            shards[name] = target.local, [survey.layout.urls.get(site, ()) for site in sites]
        else:
            shards[name] = name, [survey.home]
    databases, tables = (sql_list({local[n] for local, _ in shards.values()}) for n in (0, 1))
    sql = (
        "SELECT database, table, sum(rows), sum(data_uncompressed_bytes) FROM system.parts "
        f"WHERE active AND database IN {databases} AND table IN {tables} GROUP BY database, table"
    )

    def measure(replicas: tuple[Address, ...]) -> dict[TableName, Size]:
        rows = inquirer.rows(replicas, sql)
        return {TableName(db, table): Size(int(n), int(size)) for db, table, n, size in rows}

    answers = inquirer.each(measure, {urls for _, all_ in shards.values() for urls in all_ if urls})
    found = {}
    for name, (local, each_shard) in shards.items():
        heard = (answers.get(urls) for urls in each_shard)
        if seen := [answer.get(local, Size()) for answer in heard if isinstance(answer, dict)]:
            found[name] = Size(
                *(sum(n) * len(each_shard) // len(seen) for n in zip(*seen, strict=True))
            )
    return found
