"""The inserts that each table has seen, so that one which is sent again stores nothing."""

from __future__ import annotations

import json
import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, TypeAlias

from shardjoin.coordinator.storage.record_keys import RecordKind

TOKENS_KEPT = 100_000  # by a table that sets no window
OF_ROWS = "\0"  # starts the text of a token that is a hash of the rows

# Hashes have a window of their own in each table, so that they never push a user's token out.
_Log: TypeAlias = tuple[str, bool]


@dataclass(frozen=True)
class DeduplicationToken:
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

    @property
    def log(self) -> _Log:
        return self.table_id, self.text.startswith(OF_ROWS)


class _Sighting(NamedTuple):
    number: int
    time: int
    partitions: Collection[str]  # that still have its rows
    is_whole: bool = True  # none has been dropped


class Tokens:
    """Says which records to change, and is told once they have been."""

    def __init__(self) -> None:
        self._seen: defaultdict[_Log, dict[str, _Sighting]] = defaultdict(dict)  # oldest first

    def __contains__(self, token: DeduplicationToken) -> bool:
        return (seen := self._find(token)) is not None and seen.is_whole

    def partitions_of(self, token: DeduplicationToken) -> Collection[str]:
        """Those that already have the rows of this insert."""
        return seen.partitions if (seen := self._find(token)) else ()

    def _find(self, token: DeduplicationToken) -> _Sighting | None:
        seen = self._seen.get(token.log, {}).get(token.key)
        return None if seen and token.seconds and seen.time + token.seconds < time.time() else seen

    def to_remember(self, token: DeduplicationToken) -> dict[str, str | None]:
        seen = self._seen[token.log]
        number = next(reversed(seen.values())).number + 1 if seen else 1
        oldest = dict.fromkeys(islice(seen, max(0, len(seen) + 1 - token.window)))
        return {**oldest, token.key: json.dumps([number, int(time.time()), token.partitions])}

    def to_forget(self, table_id: str, partitions: set[str] | None) -> dict[str, str | None]:
        """That any insert wrote to these partitions; with None, to any."""
        records: dict[str, str | None] = {}
        logs = (self._seen.get((table_id, of_rows), {}) for of_rows in (False, True))
        for key, seen in (item for log in logs for item in log.items()):
            if partitions is None:
                records[key] = None
            elif not partitions.isdisjoint(seen.partitions):
                left = [name for name in seen.partitions if name not in partitions]
                records[key] = json.dumps([seen.number, seen.time, left, False]) if left else None
        return records

    def update(self, records: Mapping[str, str | None]) -> None:
        added = []
        for key, value in records.items():
            _, table_id, _, text = json.loads(key)
            log = table_id, text.startswith(OF_ROWS)
            new = None if value is None else _Sighting(*json.loads(value))
            if not new or new.is_whole:  # one that lost a partition keeps its place in the window
                self._seen[log].pop(key, None)
            if new:
                added.append((new, log, key))
            elif not self._seen[log]:
                del self._seen[log]
        for sighting, log, key in sorted(added):
            self._seen[log][key] = sighting
