"""The inserts that each table has seen, so that one which is sent again stores nothing."""

from __future__ import annotations

import json
import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from shardjoin.coordinator.storage.record_keys import RecordKind

TOKENS_KEPT = 100_000  # by a table that sets no window


@dataclass(frozen=True)
class Token:
    """An insert_deduplication_token, or a hash of the rows."""

    table_id: str
    scope: str  # the node whose own table it was used on; empty for a Distributed table
    text: str
    window: int = TOKENS_KEPT  # how many of its newest the table keeps
    seconds: int = 0  # and for how long; 0: for good
    partitions: tuple[str, ...] = ()  # that the insert wrote to

    @property
    def key(self) -> str:
        return RecordKind.TOKEN.key(self.table_id, self.scope, self.text)


class _Sighting(NamedTuple):
    number: int
    time: int
    partitions: Collection[str]


class Tokens:
    """Says which records to change, and is told once they have been."""

    def __init__(self) -> None:
        self._seen: defaultdict[str, dict[str, _Sighting]] = defaultdict(dict)  # oldest first

    def __contains__(self, token: Token) -> bool:
        seen = self._seen.get(token.table_id, {}).get(token.key)
        return seen is not None and not (token.seconds and seen.time + token.seconds < time.time())

    def to_remember(self, token: Token) -> dict[str, str | None]:
        seen = self._seen[token.table_id]
        number = next(reversed(seen.values())).number + 1 if seen else 1
        oldest = dict.fromkeys(islice(seen, max(0, len(seen) + 1 - token.window)))
        return {**oldest, token.key: json.dumps([number, int(time.time()), token.partitions])}

    def to_forget(self, table_id: str, partitions: set[str] | None) -> dict[str, str | None]:
        """The inserts that wrote to any of these partitions; with None, all."""
        return {
            key: None
            for key, seen in self._seen.get(table_id, {}).items()
            if partitions is None or not partitions.isdisjoint(seen.partitions)
        }

    def update(self, records: Mapping[str, str | None]) -> None:
        added = []
        for key, value in records.items():
            table_id = json.loads(key)[1]
            self._seen[table_id].pop(key, None)
            if value is not None:
                added.append((_Sighting(*json.loads(value)), table_id, key))
            elif not self._seen[table_id]:
                del self._seen[table_id]
        for sighting, table_id, key in sorted(added):
            self._seen[table_id][key] = sighting
