"""The statements that are running, and those that have run."""

from __future__ import annotations

from shardjoin.coordinator.processes import Record
from shardjoin.coordinator.system_tables.registry import Rows, enum_of, system_table
from shardjoin.coordinator.system_tables.view import ServerView
from shardjoin.semantics.types import (
    DATE,
    DATETIME,
    FLOAT64,
    INT32,
    INT64,
    STRING,
    UINT8,
    UINT64,
    DataType,
    Kind,
)
from shardjoin.semantics.zones import DAY

FINISHED, FAILED = 2, 4
_EVENTS = ("QueryStart", "QueryFinish", "ExceptionBeforeStart", "ExceptionWhileProcessing")
_EVENT = DataType(Kind.ENUM, 8, members=tuple((name, n) for n, name in enumerate(_EVENTS, 1)))
_COMMON = {
    "query_id": STRING,
    "user": STRING,
    "query": STRING,
    "current_database": STRING,
    "read_rows": UINT64,
    "written_rows": UINT64,
    "memory_usage": UINT64,
    "bytes_moved": UINT64,
    "bytes_spilled": UINT64,
}


def _common(record: Record) -> tuple[str | int, ...]:
    stats = record.stats
    return (
        *(record.query_id, record.user, record.query, record.database),
        *(stats.rows_read, stats.rows_written, stats.peak_memory),
        *(stats.bytes_moved, stats.bytes_spilled),
    )


@system_table("processes", **_COMMON, total_rows_approx=UINT64, elapsed=FLOAT64, is_cancelled=UINT8)
def _processes(server: ServerView) -> Rows:
    for record in server.processes.running():
        yield *_common(record), record.stats.total_rows, record.stats.elapsed, record.cancelled


@system_table(
    "query_log",
    type=_EVENT,
    event_date=DATE,
    event_time=DATETIME,
    query_start_time=DATETIME,
    query_duration_ms=UINT64,
    **_COMMON,
    exception_code=INT32,
    exception=STRING,
)
def _query_log(server: ServerView) -> Rows:
    """One row for each statement, written when it ends."""
    for record in server.processes.log():
        elapsed, error = record.stats.elapsed, record.error
        ended = int(record.started_at + elapsed)
        yield (
            FAILED if error else FINISHED,
            *(ended // DAY, ended, int(record.started_at), round(elapsed * 1000)),
            *_common(record),
            *((error.code, str(error)) if error else (0, "")),
        )


# Migration tools poll these for unfinished work. Here a statement returns only when it is done.
_QUEUES = {
    "mutations": {
        **dict.fromkeys(("database", "table", "mutation_id", "command"), STRING),
        "create_time": DATETIME,
        "parts_to_do": INT64,
        "is_done": UINT8,
        "latest_fail_reason": STRING,
    },
    "distribution_queue": {
        **dict.fromkeys(("database", "table", "last_exception"), STRING),
        **dict.fromkeys(("error_count", "data_files", "data_compressed_bytes"), UINT64),
        "is_blocked": UINT8,
    },
    "distributed_ddl_queue": {
        **dict.fromkeys(("entry", "cluster", "query"), STRING),
        **dict.fromkeys(("host", "exception_text"), STRING.or_null()),
        "query_create_time": DATETIME,
        "status": enum_of("Inactive", "Active", "Finished", "Removing", "Unknown").or_null(),
    },
}
for _name, _header in _QUEUES.items():
    system_table(_name, **_header)(lambda _: [])
