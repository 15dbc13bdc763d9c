"""How a table knows an insert that it has stored before: by its token, or else by its rows."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence

from shardjoin.coordinator.planner.environment import Batches
from shardjoin.coordinator.storage.table import StoredTable
from shardjoin.coordinator.storage.tokens import OF_ROWS, TOKENS_KEPT, DeduplicationToken
from shardjoin.semantics.engines import MergeTreeEngine
from shardjoin.semantics.expr import Column
from shardjoin.semantics.settings import Settings
from shardjoin.shard.batch import Batch
from shardjoin.shard.keys.encode import encode

_REPLICATED_WINDOW, _REPLICATED_SECONDS = 10_000, 3600  # ClickHouse's defaults


class Deduplication:
    """Of one insert. `scope` is the node whose own table it names, or empty if it is sharded."""

    def __init__(self, table: StoredTable, scope: str, settings: Settings) -> None:
        self._table_id, self._scope = table.id, scope
        self._is_on = settings.insert_deduplicate and settings.deduplicate_insert != "disable"
        self._text = settings.insert_deduplication_token
        self._window, self._seconds = _window(table, has_token=bool(self._text))

    @property
    def needs_rows(self) -> bool:
        return self._is_on and self._window > 0 and not self._text

    def token(self, partitions: Sequence[str] = ()) -> DeduplicationToken | None:
        if not (self._is_on and self._text):
            return None
        window = self._window or TOKENS_KEPT
        return DeduplicationToken(
            self._table_id, self._scope, self._text, window, self._seconds, tuple(partitions)
        )

    def hashing(self, batches: Batches, columns: Sequence[Column]) -> Batches:
        """The same rows. Once all have passed, their hash is the token, however they were cut."""

        def passing() -> Iterator[Batch]:
            digest = hashlib.sha256()
            for batch in batches():
                if batch.rows:
                    offsets, data = encode([batch[column] for column in columns])
                    digest.update(data[offsets[0] : offsets[-1]].data)
                yield batch
            self._text = OF_ROWS + digest.hexdigest()

        return passing


def _window(table: StoredTable, *, has_token: bool) -> tuple[int, int]:
    """For how many inserts and seconds the table asks to remember one; 0 where it does not ask.

    A token is kept for longer than the default window, so only a window that is set bounds it.
    """
    engine, settings = table.definition.engine, table.definition.settings
    if not (isinstance(engine, MergeTreeEngine) and engine.is_replicated):
        return int(settings.get("non_replicated_deduplication_window") or 0), 0
    if (given := settings.get("replicated_deduplication_window")) is None:
        given = 0 if has_token else _REPLICATED_WINDOW
    window = int(given)
    seconds = int(settings.get("replicated_deduplication_window_seconds") or _REPLICATED_SECONDS)
    return window, seconds if window else 0
