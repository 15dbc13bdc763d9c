"""Whether the rows of a Distributed table lie where its sharding key says.

Anyone may write to a local table directly, or change a cluster's weights, so the DDL proves
nothing. But a part never changes. Each is therefore tested once, on the server that holds it:

    look at system.parts ──► all known? ── yes ──► the verdict
              ▲                  │ no
              └── test the new parts, on a thread that outlives an impatient query

The look comes after the query began, so it shows every row that was written before. A merge that
takes a part away while it is tested only moves its rows into another, which the next look shows.
"""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from shardjoin.rewriter.catalog import TableName
from shardjoin.rewriter.check.misplaced import Routing, routing_of
from shardjoin.rewriter.sql import qualified_name
from shardjoin.semantics.errors import Error
from shardjoin.upstream.address import Address
from shardjoin.upstream.client import UpstreamCall, tab_separated
from shardjoin.upstream.parts import Holding, LivePart, holdings
from shardjoin.upstream.request import Request
from shardjoin.upstream.servers import Inquirer
from shardjoin.upstream.survey import Survey, sql_list

PATIENCE_SECONDS = 5  # after which queries stop waiting for a test, and go by another route
_PARTS_AT_ONCE = 100
_MOST_LOOKS = 4  # for one verdict; parts may be merged as fast as they are tested
_PARTIAL_SECONDS = 30  # for which a test holds if a row policy hid some of the part from it
_WAKE_SECONDS = 0.1
# Whatever the profile of the gateway's user says, a test must see each stored row as it is.
_PLAIN_READING = {"apply_deleted_mask": "0", "final": "0", "use_query_cache": "0"}


class Standing(StrEnum):
    VERIFIED = "verified"
    TESTING = "testing"
    UNKNOWN = "unknown"
    MISPLACED = "misplaced"


class Trust(NamedTuple):
    standing: Standing
    reason: str = ""


class _Subject(NamedTuple):
    """One local table on one server, under one rule."""

    address: Address
    table: TableName
    definition: str
    is_astray: str  # SQL that holds for a row which belongs elsewhere


class _Tested(NamedTuple):
    astray: int
    is_whole: bool  # else it speaks only for the rows that the gateway's user sees
    expires: float  # it holds for the queries that began by then


@dataclass
class _PartLedger:
    parts: dict[LivePart, _Tested] = field(default_factory=dict)
    idle: threading.Event = field(default_factory=threading.Event)  # unset while a test runs
    began: float = 0.0  # the last test
    failure: Error | None = None


class Verifier:
    def __init__(self, inquirer: Inquirer) -> None:
        self._inquirer = inquirer
        self._lock = threading.Lock()
        self._ledgers: dict[tuple[Address, TableName], tuple[_Subject, _PartLedger]] = {}
        self._calls: set[UpstreamCall] = set()
        self.parts_tested = 0

    def verify(
        self,
        survey: Survey,
        names: Collection[TableName],
        *,
        for_own_user: bool,
        patience: float = PATIENCE_SECONDS,
        check: Callable[[], None] = lambda: None,
    ) -> dict[TableName, Trust]:
        """As of now. `check` is called while it waits, and may raise."""
        verdicts: dict[TableName, Trust] = {}
        routings: dict[TableName, Routing] = {}
        for name in names:
            found = testable(survey, name)
            if isinstance(found, Routing):
                routings[name] = found
            else:
                verdicts[name] = Trust(Standing.UNKNOWN, found)
        began = time.monotonic()
        for _ in range(_MOST_LOOKS):
            awaited: list[_PartLedger] = []
            looks = self._look(survey, routings) if routings else {}
            for name, routing in routings.items():
                each = [
                    self._judge(survey, name, test, looks[test[0]], began, for_own_user, awaited)
                    for test in _tests(survey, routing)
                ]
                verdicts[name] = max(each, key=lambda trust: list(Standing).index(trust.standing))
            routings = {n: r for n, r in routings.items() if verdicts[n][0] is Standing.TESTING}
            if not routings or not all(_awaited(each, patience, check) for each in awaited):
                break
        return verdicts

    def close(self) -> None:
        for call in list(self._calls):
            call.cancel()

    def _look(
        self, survey: Survey, routings: Mapping[TableName, Routing]
    ) -> Mapping[Address, Mapping[TableName, Holding] | Error]:
        local = {_local(survey, name) for name in routings}
        addresses = {address for each in routings.values() for address, _ in _tests(survey, each)}
        return self._inquirer.each(
            lambda address: holdings(self._inquirer, address, survey.servers[address], local),
            addresses,
        )

    def _judge(
        self,
        survey: Survey,
        name: TableName,
        test: tuple[Address, str],
        look: Mapping[TableName, Holding] | Error,
        began: float,
        for_own_user: bool,
        awaited: list[_PartLedger],
    ) -> Trust:
        (address, is_astray), local = test, _local(survey, name)
        if isinstance(look, Error):
            return Trust(Standing.UNKNOWN, f"a server did not list its parts ({look.name})")
        holding = look.get(local)
        if holding is None or not holding.engine.endswith("MergeTree"):
            return Trust(Standing.UNKNOWN, f"{local.table} is not seen as a MergeTree everywhere")
        if any(part.name.startswith("patch-") for part in holding.parts):
            return Trust(Standing.UNKNOWN, f"{local.table} has updates that are not yet merged")
        subject = _Subject(address, local, holding.definition, is_astray)
        with self._lock:
            ledger = self._ledger(survey, name, subject)
            live = set(holding.parts)
            ledger.parts = {p: tested for p, tested in ledger.parts.items() if p in live}
            known = [tested for tested in ledger.parts.values() if tested.expires >= began]
            if any(tested.astray for tested in known):
                return Trust(Standing.MISPLACED, f"{local.table} holds rows on the wrong shard")
            if len(known) == len(live):
                if for_own_user or all(tested.is_whole for tested in known):
                    return Trust(Standing.VERIFIED)
                return Trust(Standing.UNKNOWN, f"a row policy hides some of {local.table}")
            if failure := ledger.failure:
                ledger.failure = None
                return Trust(Standing.UNKNOWN, f"{local.table} cannot be read ({failure.name})")
            if ledger.idle.is_set():
                new = [p for p in live if p not in ledger.parts or ledger.parts[p].expires < began]
                self._start(survey, subject, ledger, new)
            awaited.append(ledger)
        return Trust(Standing.TESTING, f"new parts of {local.table} are still being tested")

    def _ledger(self, survey: Survey, name: TableName, subject: _Subject) -> _PartLedger:
        key = subject.address, name
        if key not in self._ledgers or self._ledgers[key][0] != subject:
            self._ledgers = {k: v for k, v in self._ledgers.items() if k[1] in survey.definitions}
            self._ledgers[key] = subject, _PartLedger()
            self._ledgers[key][1].idle.set()
        return self._ledgers[key][1]

    def _start(
        self, survey: Survey, subject: _Subject, ledger: _PartLedger, parts: Sequence[LivePart]
    ) -> None:
        settings = survey.servers[subject.address].settings
        is_free = settings.get("readonly") != "1"
        options = {n: v for n, v in _PLAIN_READING.items() if is_free and settings.get(n, v) != v}

        def run() -> None:
            try:
                for start in range(0, len(parts), _PARTS_AT_ONCE):
                    tested = self._test(subject, parts[start : start + _PARTS_AT_ONCE], options)
                    with self._lock:
                        ledger.parts |= tested
                        self.parts_tested += len(tested)
            except Error as error:
                ledger.failure = error
            finally:
                ledger.idle.set()

        ledger.idle.clear()
        ledger.began = time.monotonic()
        threading.Thread(target=run, name="placement", daemon=True).start()

    def _test(
        self, subject: _Subject, parts: Sequence[LivePart], options: Mapping[str, str]
    ) -> dict[LivePart, _Tested]:
        sql = (
            f"SELECT _part, count(), countIf({subject.is_astray}) "
            f"FROM {qualified_name(subject.table)} "
            f"WHERE _part IN {sql_list([part.name for part in parts])} GROUP BY _part"
        )
        inquirer, sent = self._inquirer, time.monotonic()
        with inquirer.client.call([subject.address], Request(sql, inquirer.login, options)) as call:
            self._calls.add(call)
            try:
                call.start()
                rows = tab_separated(b"".join(call.chunks()))
            finally:
                self._calls.remove(call)
        seen = {name: (int(count), int(astray)) for name, count, astray in rows}
        tested = {}
        for part in parts:
            count, astray = seen.get(part.name, (0, 0))
            lasts = math.inf if count == part.rows or astray else _PARTIAL_SECONDS
            expires = sent + lasts if part.is_settled else sent
            tested[part] = _Tested(astray, count == part.rows, expires)
        return tested


def testable(survey: Survey, name: TableName) -> Routing | str:
    """Or why not."""
    try:
        routing = routing_of(name, survey.scope(name.database, {}))
    except Error as error:
        return f"its sharding key is not understood ({error.name})"
    if routing is None:
        return "its sharding key does not say where a row belongs"
    if why := survey.layout.why_unreadable(routing.cluster, every_replica=True):
        return why
    if _local(survey, name) not in survey.definitions:
        return "the initiator has no local table for it"
    if len({survey.servers[address].zone for address, _ in _tests(survey, routing)}) > 1:
        return "its servers have different time zones"
    return routing


def _local(survey: Survey, name: TableName) -> TableName:
    target = survey.catalog.table(name).distributed
    assert target
    return target.local


def _tests(survey: Survey, routing: Routing) -> list[tuple[Address, str]]:
    """ClickHouse may read any replica, so each is tested. A shard's slots are consecutive."""
    tests, start, cluster = [], 0, routing.cluster
    slot = f"{routing.number} % {sum(cluster.weights)}"
    for site, weight in zip(cluster.sites, cluster.weights, strict=True):
        is_astray = f"ifNull({slot} < {start} OR {slot} >= {start + weight}, 1)"
        tests += [(address, is_astray) for address in survey.layout.urls[site]]
        start += weight
    return tests


def _awaited(ledger: _PartLedger, patience: float, check: Callable[[], None]) -> bool:
    deadline = ledger.began + patience
    while not ledger.idle.wait(_WAKE_SECONDS):
        check()
        if time.monotonic() > deadline:
            return False
    return True
