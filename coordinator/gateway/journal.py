"""What the gateway is doing and has done: its query log, and the counters of /metrics."""

from __future__ import annotations

import json
import logging
import threading
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from itertools import accumulate

from shardjoin.coordinator.gateway.flight import Flight
from shardjoin.coordinator.gateway.glance import Glance
from shardjoin.coordinator.gateway.route import FORWARDED, SHUFFLED
from shardjoin.coordinator.processes import LOGGED_CHARACTERS, LOGGED_QUERIES, Record, cancel_all
from shardjoin.semantics.errors import Code, Error
from shardjoin.shard.failure import closed

log = logging.getLogger("shardjoin.gateway")

_SECONDS = (0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300)
# By these a server says that it does not know the user, whose name may be a mistyped password.
_UNKNOWN_CALLER = frozenset(
    {Code.UNKNOWN_USER, Code.WRONG_PASSWORD, Code.REQUIRED_PASSWORD}
    | {Code.IP_ADDRESS_NOT_ALLOWED, Code.AUTHENTICATION_FAILED}
)
_COUNTERS = {
    "statements": "Statements that have ended",
    "errors": "Statements that failed or were cancelled",
    "rewritten": "Statements that were forwarded with edits",
    "unchecked": "Statements that were forwarded though they could not be analysed",
    "moved_bytes": "Bytes that the gateway moved between shards",
    "spilled_bytes": "Bytes that the gateway wrote to disk",
    "returned_bytes": "Bytes of the results that it passed on from a server",
}


class Journal:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: set[Flight] = set()
        self._ended: deque[Flight] = deque(maxlen=LOGGED_QUERIES)
        self._counts: Counter[tuple[str, str]] = Counter()
        self._buckets = {route: [0] * (len(_SECONDS) + 1) for route in (FORWARDED, SHUFFLED)}
        self._seconds = dict.fromkeys(self._buckets, 0.0)
        self._is_closed = False

    def start(self, query_id: str, user: str, sql: str) -> Flight:
        flight = Flight(Record(query_id, sql[:LOGGED_CHARACTERS], user), self._retire)
        flight.stats.route = FORWARDED
        with self._lock:
            if self._is_closed:
                raise closed()
            self._running.add(flight)
        return flight

    def running(self) -> list[Flight]:
        with self._lock:
            return list(self._running)

    def require_own_id(self, flight: Flight) -> None:
        """A server sees to this for the statements that it is sent."""
        key = flight.query_id, flight.record.user, SHUFFLED
        if sum((f.query_id, f.record.user, f.stats.route) == key for f in self.running()) > 1:
            message = f"Query with id = {flight.query_id} is already running"
            raise Error(Code.QUERY_WITH_SAME_ID_IS_ALREADY_RUNNING, message)

    def entries(self, user: str) -> list[dict[str, object]]:
        """That user's among the last statements, the oldest first."""
        with self._lock:
            own = [flight for flight in self._ended if flight.record.user == user]
        return list(map(_entry, own))

    def metrics(self, gauges: Mapping[str, tuple[str, Mapping[str, float]]]) -> str:
        """In Prometheus's text format. A gauge is its help, and its values by their labels."""
        with self._lock:
            running = {"running_statements": ("Statements under way", {"": len(self._running)})}
            lines = list(self._counters())
        for name, (text, values) in {**running, **gauges}.items():
            lines += _family(name, "gauge", text, values)
        return "\n".join(lines) + "\n"

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        cancel_all(self.running())

    def _retire(self, flight: Flight) -> None:
        stats, route = flight.stats, flight.stats.route or FORWARDED
        if flight.record.error and flight.record.error.code in _UNKNOWN_CALLER:
            flight.record.user = ""
        gains = (1, bool(flight.record.error), flight.is_rewritten, stats.unchecked)
        sizes = (stats.bytes_moved, stats.bytes_spilled, flight.bytes_returned)
        with self._lock:
            self._running.discard(flight)
            self._ended.append(flight)
            for name, gain in zip(_COUNTERS, gains + sizes, strict=True):
                self._counts[name, route] += gain
            self._buckets[route][bisect_left(_SECONDS, stats.elapsed)] += 1
            self._seconds[route] += stats.elapsed
        is_notable = flight.is_notable or stats.unchecked
        if log.isEnabledFor(level := logging.INFO if is_notable else logging.DEBUG):
            log.log(level, "%s", json.dumps(_entry(flight)))

    def _counters(self) -> Iterator[str]:
        for name, text in _COUNTERS.items():
            values = {f'{{route="{route}"}}': self._counts[name, route] for route in self._buckets}
            yield from _family(f"{name}_total", "counter", text, values)
        samples: dict[str, float] = {}
        for route, buckets in self._buckets.items():
            for limit, count in zip((*_SECONDS, "+Inf"), accumulate(buckets), strict=True):
                samples[f'_bucket{{route="{route}",le="{limit}"}}'] = count
            samples[f'_sum{{route="{route}"}}'] = self._seconds[route]
            samples[f'_count{{route="{route}"}}'] = sum(buckets)
        yield from _family("statement_seconds", "histogram", "How long statements took", samples)


def _family(name: str, kind: str, text: str, values: Mapping[str, float]) -> list[str]:
    name = f"shardjoin_{name}"
    samples = [f"{name}{labels} {value}" for labels, value in values.items()]
    return [f"# HELP {name} {text}", f"# TYPE {name} {kind}", *samples]


def _entry(flight: Flight) -> dict[str, object]:
    """An error's message may quote the statement, so only its name is kept."""
    stats = flight.stats
    return {
        "time": datetime.fromtimestamp(flight.record.started_at, UTC).isoformat(
            timespec="milliseconds"
        ),
        "query_id": flight.query_id,
        "user": flight.record.user,
        "route": stats.route,
        "reason": stats.reason,
        "rewritten": flight.is_rewritten,
        "unchecked": stats.unchecked,
        "seconds": round(stats.elapsed, 6),
        "rows_read": stats.rows_read,
        "bytes_moved": stats.bytes_moved,
        "bytes_spilled": stats.bytes_spilled,
        "bytes_returned": flight.bytes_returned,
        "error": flight.record.error.name if flight.record.error else None,
        "query": Glance(flight.record.query).masked,
    }
