"""One run of a statement: its first rows, the count of all, and how it ended.

The page's reply waits for the end. Over the plain interface a late error, a skipped shard and the
statistics all come after the headers, where a browser cannot be sure to get them.
"""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass, field

from shardjoin.formats.result import Output
from shardjoin.formats.stats import Stats
from shardjoin.semantics.errors import Error
from shardjoin.server.backend import RunningStatement, Submission
from shardjoin.server.call import HttpCall
from shardjoin.server.errors import reported
from shardjoin.server.play.inspector import Data
from shardjoin.shard.batch import Batch

# A result is counted this far, and then stopped: it may be endless.
COUNTED_ROWS, COUNTED_BYTES = 1_000_000, 256 << 20
KEPT_BYTES = 32 << 20


@dataclass
class Answer:
    output: Output = field(default_factory=Output)
    kept: list[Batch] = field(default_factory=list)
    rows: int = 0
    is_cut: bool = False
    error: Error | None = None
    statement: RunningStatement | None = None

    @classmethod
    def of(cls, call: HttpCall, submission: Submission, kept_rows: int) -> Answer:
        answer = cls()

        def on_start(statement: RunningStatement) -> None:
            answer.statement = statement
            call.connection.attach(statement)

        try:
            answer.output = call.session.execute(submission, on_start)
            with closing(answer.output):
                answer._read(kept_rows)
        except Exception as exception:
            answer.error = reported(exception)
        return answer

    @property
    def is_all_kept(self) -> bool:
        return not self.is_cut and self.rows == sum(batch.rows for batch in self.kept)

    @property
    def stats(self) -> Stats:
        return self.statement.stats if self.statement else Stats()

    def summary(self) -> Data:
        stats, error = self.stats, self.error
        route = {"name": stats.route, "reason": stats.reason, "isUnchecked": stats.unchecked}
        return {
            "rowCount": self.rows if self.output.names else None,
            "isCut": self.is_cut,
            "error": error and {"code": error.code, "text": str(error)},
            "seconds": stats.elapsed,
            "rowsRead": stats.rows_read,
            "rowsWritten": stats.rows_written,
            "bytesMoved": None if stats.route == "forwarded" else stats.bytes_moved,  # not told
            "skipped": stats.shards_skipped,
            "route": route if stats.reason else None,
        }

    def _read(self, kept_rows: int) -> None:
        size = 0
        for batch in self.output.batches:
            if self.rows >= COUNTED_ROWS or size >= COUNTED_BYTES:
                self.is_cut = True
                return
            if self.rows < kept_rows and size < KEPT_BYTES:
                self.kept.append(batch.slice(0, kept_rows - self.rows))
            self.rows += batch.rows
            size += batch.nbytes
