"""A tree to be shown, as indented lines or as data."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from shardjoin.shard.context import StepStats


@dataclass(frozen=True)
class Step:
    name: str
    description: str = ""
    children: tuple[Step, ...] = ()
    reason: str = ""  # why rows move here, or why they need not
    header: tuple[tuple[str, str], ...] = ()  # its columns' names and types
    measured: Mapping[str, StepStats] = field(default_factory=dict)  # by shard

    def lines(self, depth: int = 0) -> Iterator[str]:
        indent = "  " * depth
        yield indent + (f"{self.name} ({self.description})" if self.description else self.name)
        if self.reason:
            yield f"{indent}Why: {self.reason}"
        if self.header:
            yield f"{indent}Header: {', '.join(' '.join(column) for column in self.header)}"
        for shard, stats in self.measured.items():
            yield f"{indent}On {shard}: {_summary(stats)}"
        for child in self.children:
            yield from child.lines(depth + 1)

    def as_data(self) -> dict[str, object]:
        """With the keys of ClickHouse's `json = 1` where it has them."""
        data = {
            "Node Type": self.name,
            "Description": self.description,
            "Reason": self.reason,
            "Header": [{"Name": name, "Type": type_} for name, type_ in self.header],
            "Shards": [_stats_as_data(shard, stats) for shard, stats in self.measured.items()],
            "Plans": [child.as_data() for child in self.children],
        }
        return {key: value for key, value in data.items() if value}


def _summary(stats: StepStats) -> str:
    counts = (
        f"{stats.rows} rows, {stats.seconds * 1000:.1f} ms, "
        f"{stats.bytes_moved} bytes moved, {stats.bytes_spilled} bytes spilled"
    )
    return f"{counts}, by {stats.method}" if stats.method else counts


def _stats_as_data(shard: str, stats: StepStats) -> dict[str, object]:
    return {
        "Shard": shard,
        "Rows": stats.rows,
        "Seconds": stats.seconds,
        "Bytes Moved": stats.bytes_moved,
        "Bytes Spilled": stats.bytes_spilled,
        "Method": stats.method,
    }
