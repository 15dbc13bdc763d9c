"""What a statement has cost so far."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class Stats:
    """`elapsed` and `rows_read` move while the statement runs. All are final once it has ended."""

    elapsed: float = 0.0  # seconds
    rows_read: int = 0
    bytes_read: int = 0  # of stored columns, taking the rows read to be of their parts' mean size
    total_rows: int = 0  # how many are expected to be read; 0 if that is not known
    rows_written: int = 0
    shards_used: int = 0
    bytes_moved: int = 0  # what reached one shard from another
    bytes_spilled: int = 0
    peak_memory: int = 0  # the most that operators held on any one site
    retries: int = 0  # attempts that lost a node
    shards_skipped: tuple[str, ...] = ()  # under skip_unavailable_shards
    route: str | None = None  # in the gateway: forwarded or shuffled
    reason: str = ""  # for that route
    unchecked: bool = False  # the gateway could not tell whether the answer is exact

    @property
    def progress(self) -> dict[str, str]:
        """As ClickHouse reports it in JSON: its numbers are strings."""
        counts = {
            "read_rows": self.rows_read,
            "read_bytes": self.bytes_read,
            "written_rows": self.rows_written,
            "total_rows_to_read": self.total_rows,
            "elapsed_ns": round(self.elapsed * 1e9),
            "memory_usage": self.peak_memory,
        }
        return {name: str(count) for name, count in counts.items()}
