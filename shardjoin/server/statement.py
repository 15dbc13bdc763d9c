"""The endpoint at /: one statement in, and its result out."""

from __future__ import annotations

import json
from functools import partial
from string import punctuation
from urllib.parse import quote

from starlette.responses import Response
from starlette.types import ASGIApp

from shardjoin.formats.stats import Stats
from shardjoin.semantics.errors import Code, Error
from shardjoin.server.backend import FormattedResult
from shardjoin.server.body import statement_and_data
from shardjoin.server.call import HttpCall
from shardjoin.server.compression import Compressor, choose_encoding
from shardjoin.server.reply import Reply

_PROGRESS_MS, _LEAST_PROGRESS_MS = 100, 10
_REASON_CHARACTERS = 500


def run_statement(call: HttpCall) -> ASGIApp:
    fields, connection = call.fields, call.connection
    wait = fields.flag("wait_end_of_query") or fields.flag("http_wait_end_of_query")
    encodes = fields.flag("enable_http_compression", default=True)
    encoding = choose_encoding(call.headers.get("accept-encoding", "")) if encodes else None
    compressor = Compressor(encoding, in_frames=fields.flag("compress"))
    sql, data = statement_and_data(fields.text("query"), call.body, call.settings.max_query_size)
    if fields.flag("send_progress_in_http_headers"):
        interval = fields.count("http_headers_progress_interval_ms", _PROGRESS_MS)
        connection.report_progress(max(interval, _LEAST_PROGRESS_MS) / 1000)
    submission = call.submission(sql, data)
    try:
        with call.session.formatted(submission, call.format_choice, connection.attach) as result:
            if not result.format and not result.is_relayed:
                return Response(headers=_headers(result))
            return Reply(connection, partial(_headers, result), compressor, wait).send(
                result.chunks
            )
    except Error as error:
        if call.only_reads and error.code == Code.READONLY:
            error.message += ". Over HTTP, GET is read-only: use POST"
        raise


def _headers(result: FormattedResult) -> dict[str, str]:
    own = {
        "X-ClickHouse-Query-Id": quote(result.query_id, safe=punctuation),
        "X-ClickHouse-Timezone": result.zone,
        "X-ClickHouse-Summary": _summary(result),
        "Content-Type": result.content_type,
        **({"X-ClickHouse-Format": result.format} if result.format else {}),
    }
    relayed = {name.lower() for name in result.headers}
    if result.is_relayed:  # only its server knows the figures
        del own["X-ClickHouse-Summary"]
    kept = {name: value for name, value in own.items() if name.lower() not in relayed}
    return {**kept, **result.headers, **_route_headers(result.stats)}


def _route_headers(stats: Stats) -> dict[str, str]:
    if stats.route is None:
        return {}
    reason = quote(stats.reason[:_REASON_CHARACTERS], safe=f"{punctuation} ", errors="replace")
    unchecked = {"X-Shardjoin-Unchecked": "1"} if stats.unchecked else {}
    return {"X-Shardjoin-Route": stats.route, "X-Shardjoin-Reason": reason.strip(), **unchecked}


def _summary(result: FormattedResult) -> str:
    """ClickHouse writes these numbers as strings. The last three are ours."""
    stats = result.stats
    counts = {
        "result_rows": result.rows or stats.rows_written,
        "result_bytes": result.size,
        "bytes_moved": stats.bytes_moved,
        "bytes_spilled": stats.bytes_spilled,
        "shards_skipped": len(stats.shards_skipped),
    }
    summary = stats.progress | {name: str(count) for name, count in counts.items()}
    return json.dumps(summary, separators=(",", ":"))
