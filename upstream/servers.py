"""What one server says of itself: its release, clusters, macros and default settings."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.releases import Release
from shardjoin.upstream.address import Address, Login
from shardjoin.upstream.client import LOOKUP_SECONDS, Client
from shardjoin.upstream.errors import Refusal
from shardjoin.upstream.request import Request

T = TypeVar("T")
R = TypeVar("R")

# With this, Native keeps time zones and LowCardinality. A server that honours it numbers blocks.
NATIVE_REVISION = 54405
CUSTOM_PREFIXES = ("sql_", "custom_")  # of the settings that users make up, by convention
_BLOCK_INFO = b"\x01\x00\x02"
_MEMBERS = (
    "SELECT cluster, shard_num, shard_weight, replica_num, host_name, port, default_database, "
    "is_local FROM system.clusters ORDER BY cluster, shard_num, replica_num"
)
_MOST_THREADS = 32


class ClusterMember(NamedTuple):
    """A row of system.clusters."""

    cluster: str
    shard: int
    weight: int
    replica: int
    name: str  # host:port
    database: str  # in which this replica keeps the tables, if not in the one named
    is_local: bool


@dataclass(frozen=True)
class ServerFacts:
    version: str
    zone: str
    settings: Mapping[str, str]  # every one that it knows, as the gateway's user has it
    macros: Mapping[str, str]
    system_columns: frozenset[str]  # such as parts.hash_of_all_files
    native_revision: int  # for client_protocol_version; 0 if it ignores that

    @property
    def has_own_functions(self) -> bool:
        """Whether it knows CREATE FUNCTION."""
        return "functions.create_query" in self.system_columns

    @property
    def release(self) -> Release:
        """In 2018 and 2019 the second number was not yet a month."""
        year, month, *_ = self.version.split(".")
        return Release(int(year), int(month))


class Inquirer:
    """Asks as the gateway's own user. It only reads."""

    def __init__(self, client: Client, login: Login) -> None:
        self.client, self.login = client, login
        self._threads = ThreadPoolExecutor(_MOST_THREADS, "upstream")

    def rows(self, replicas: Sequence[Address], sql: str) -> list[list[str]]:
        return self.client.rows(replicas, Request(sql, self.login, timeout=LOOKUP_SECONDS))

    def each(self, ask: Callable[[T], R], subjects: Iterable[T]) -> dict[T, R | Error]:
        """All at once. One that fails does not hide the others."""

        def outcome(subject: T) -> R | Error:
            try:
                return ask(subject)
            except Error as error:
                return error

        listed = list(subjects)
        return dict(zip(listed, self._threads.map(outcome, listed), strict=True))

    def members(self, replicas: Sequence[Address]) -> tuple[ClusterMember, ...]:
        return tuple(
            ClusterMember(
                cluster, int(shard), int(weight), int(replica), f"{host}:{port}", db, own == "1"
            )
            for cluster, shard, weight, replica, host, port, db, own in self.rows(
                replicas, _MEMBERS
            )
        )

    def facts(self, address: Address) -> ServerFacts:
        found = self.rows([address], "SELECT version(), timezone()")
        if len(found) != 1 or len(found[0]) != 2 or not re.match(r"\d+\.\d+\.", found[0][0]):
            message = f"{address} does not answer as ClickHouse's HTTP interface does"
            raise Error(Code.RECEIVED_ERROR_FROM_REMOTE_IO_SERVER, message)
        columns = (
            "SELECT concat(table, '.', name) FROM system.columns WHERE database = 'system' "
            "AND table IN ('parts', 'tables', 'functions', 'query_log')"
        )
        return ServerFacts(
            version=found[0][0],
            zone=found[0][1],
            settings=self._pairs(address, "SELECT name, value FROM system.settings"),
            macros=self._pairs(address, "SELECT macro, substitution FROM system.macros"),
            system_columns=frozenset(name for (name,) in self.rows([address], columns)),
            native_revision=self._native_revision(address),
        )

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _pairs(self, address: Address, sql: str) -> dict[str, str]:
        return {row[0]: row[1] for row in self.rows([address], sql)}

    def _native_revision(self, address: Address) -> int:
        options = {"client_protocol_version": str(NATIVE_REVISION), "default_format": "Native"}
        request = Request("SELECT 1", self.login, options, timeout=LOOKUP_SECONDS)
        try:
            return NATIVE_REVISION * self.client.read([address], request).startswith(_BLOCK_INFO)
        except Refusal:  # it takes the option for a setting
            return 0
