"""KILL QUERY, for statements that no server knows by the id that their client gave them."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress

from shardjoin.coordinator.gateway.flight import Flight
from shardjoin.coordinator.gateway.glance import Glance
from shardjoin.coordinator.gateway.requester import Requester
from shardjoin.semantics.quoting import quote
from shardjoin.upstream.errors import Refusal

_SHOWN_CHARACTERS = 2000
_AT_ONCE = 20


def kill_matching(kill: Glance, running: Sequence[Flight], requester: Requester) -> None:
    """A server tests the condition, on rows like those of system.processes, and so the password."""
    words = kill.words[: kill.format_at and kill.format_at - 1]
    while words[-1] == ";":
        words.pop()
    if words[:2] != ["KILL", "QUERY"] or "WHERE" not in words[:-1] or words[-1] == "TEST":
        return
    last = len(words) - 1 - (words[-1] in ("SYNC", "ASYNC"))
    condition = kill.sql[kill.lexemes[words.index("WHERE")].end : kill.lexemes[last].end]
    user, own = requester.login.user, requester.flight
    flights = [flight for flight in running if flight.record.user == user and flight is not own]
    for start in range(0, len(flights), _AT_ONCE):
        some = flights[start : start + _AT_ONCE]
        rows = " UNION ALL ".join(_row(number, flight) for number, flight in enumerate(some))
        with suppress(Refusal):  # the server will say so of the KILL itself, or knows more columns
            sql = f"SELECT _number FROM ({rows}) WHERE {condition}"
            for (number,) in requester.rows(sql, requester.context):
                some[int(number)].cancel()


def _row(number: int, flight: Flight) -> str:
    query_id, user = quote(flight.query_id), quote(flight.record.user)
    columns = {
        "_number": number,
        "query_id": query_id,
        "initial_query_id": query_id,
        "user": user,
        "initial_user": user,
        "is_initial_query": 1,
        "query": quote(Glance(flight.record.query[:_SHOWN_CHARACTERS]).shown),
        "elapsed": f"{time.time() - flight.record.started_at:.6f}",
    }
    return "SELECT " + ", ".join(f"materialize({v}) AS {name}" for name, v in columns.items())
