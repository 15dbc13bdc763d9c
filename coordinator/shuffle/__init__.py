"""The gateway's shuffled route: our engine, with the shards of a real cluster for its storage.

    SELECT ─ caller.py ───── query.py ─ pushdown.py ─ source.py ─ shuffler.py
             its settings    resolve    into scans    plan        run

                     ┌ actor 1 ── reading.py ── HTTP ── shard 1
    merge ───────────┤    ↕ exchanges, joins
                     └ actor 2 ── reading.py ── HTTP ── shard 2

Every question goes to the servers as the client's own user, and nothing is kept between queries.
Whatever might make our answer differ from the server's is found before any row is read. The query
is then `Declined`, with the reason, and the router forwards it.
"""

from shardjoin.coordinator.shuffle.caller import ShuffleRequest
from shardjoin.coordinator.shuffle.declined import Declined
from shardjoin.coordinator.shuffle.shuffler import PreparedShuffle, Shuffler

__all__ = ["Declined", "PreparedShuffle", "ShuffleRequest", "Shuffler"]
