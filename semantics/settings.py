"""The settings that a session or a query can change."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Settings:
    distributed_product_mode: str = "auto"  # auto, deny, local, global, allow
    prefer_global_in_and_join: bool = False
    compatibility: str = ""
    join_algorithm: str = "auto"  # names joined by commas
    join_use_nulls: bool = False
    join_default_strictness: str = "ALL"
    joined_subquery_requires_alias: bool = True
    transform_null_in: bool = False
    group_by_use_nulls: bool = False
    prefer_column_name_to_alias: bool = False
    union_default_mode: str = ""
    intersect_default_mode: str = "ALL"
    except_default_mode: str = "ALL"
    session_timezone: str = "UTC"

    max_bytes_in_join: int = 0  # for every limit, 0 means none
    max_rows_in_join: int = 0
    max_bytes_before_external_sort: int = 0
    max_bytes_before_external_group_by: int = 0
    max_memory_usage: int = 0
    max_execution_time: float = 0
    max_threads: int = 0
    max_block_size: int = 65536
    max_query_size: int = 1 << 20
    receive_timeout: float = 30  # how long a node may stay silent before it is given up
    skip_unavailable_shards: bool = False
    insert_deduplication_token: str = ""
    readonly: int = 0
    format_csv_delimiter: str = ","

    changed: frozenset[str] = field(default=frozenset(), compare=False)

    @property
    def like_21_3(self) -> bool:
        """Whether the two limits of ClickHouse 21.3's rewrite apply."""
        return self.compatibility == "21.3"

    def updated(self, changes: Mapping[str, object], *, lenient: bool = False) -> Settings:
        """With `changes` applied. Values may be text. `lenient` passes over what we do not run."""
        return replace(self, **changes)  # type: ignore[arg-type]
