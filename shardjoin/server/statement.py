"""The endpoint at /: one statement in, and its result out."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from string import punctuation
from urllib.parse import quote

from starlette.responses import Response
from starlette.types import ASGIApp

from shardjoin.formats.output import write
from shardjoin.formats.registry import find_format
from shardjoin.formats.result import Output
from shardjoin.rewriter.sql.strings import skip_blank, word_end
from shardjoin.server.body import statement_and_data
from shardjoin.server.call import Call
from shardjoin.server.compression import choose_encoding
from shardjoin.server.reply import Reply
from shardjoin.shard.batch import Batch

DEFAULT_FORMAT = "TabSeparated"


def run_statement(call: Call) -> ASGIApp:
    fields = call.fields
    wait = fields.flag("wait_end_of_query") or fields.flag("http_wait_end_of_query")
    compress = fields.flag("enable_http_compression", default=True)
    encoding = choose_encoding(call.headers.get("accept-encoding", "")) if compress else None
    sql, data = statement_and_data(fields.text("query"), call.body, call.settings.max_query_size)
    if call.crowding and not _is_kill(sql):
        raise call.crowding
    with closing(call.execute(sql, data)) as output:
        answer = _Answer(output, output.format or fields.text("default_format") or DEFAULT_FORMAT)
        if not output.names:
            return Response(headers=answer.headers(), media_type="text/plain")
        return Reply(call.connection, answer.headers, encoding, wait).send(answer.chunks())


def _is_kill(sql: str) -> bool:
    start = skip_blank(sql, 0)
    return sql[start : word_end(sql, start)].upper() == "KILL"


@dataclass
class _Answer:
    output: Output
    format: str
    rows: int = 0
    size: int = 0

    def chunks(self) -> Iterator[bytes]:
        counted = replace(self.output, batches=map(self._count, self.output.batches))
        return write(self.format, counted)

    def headers(self) -> dict[str, str]:
        headers = {
            "X-ClickHouse-Query-Id": quote(self.output.query_id, safe=punctuation),
            "X-ClickHouse-Timezone": self.output.zone,
            "X-ClickHouse-Summary": self._summary(),
        }
        if self.output.names:
            headers["X-ClickHouse-Format"] = self.format
            headers["Content-Type"] = find_format(self.format).content_type
        return headers

    def _count(self, batch: Batch) -> Batch:
        self.rows += batch.rows
        self.size += batch.nbytes
        return batch

    def _summary(self) -> str:
        """ClickHouse writes these numbers as strings. The last three are ours."""
        stats = self.output.stats
        counts = {
            "read_rows": stats.rows_read,
            "read_bytes": stats.bytes_read,
            "written_rows": stats.rows_written,
            "total_rows_to_read": stats.total_rows,
            "result_rows": self.rows or stats.rows_written,
            "result_bytes": self.size,
            "elapsed_ns": round(stats.elapsed * 1e9),
            "memory_usage": stats.peak_memory,
            "bytes_moved": stats.bytes_moved,
            "bytes_spilled": stats.bytes_spilled,
            "shards_skipped": len(stats.shards_skipped),
        }
        return json.dumps({name: str(n) for name, n in counts.items()}, separators=(",", ":"))
