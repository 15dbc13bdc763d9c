"""ClickHouse's other settings: those that only tune it, and those that we cannot honour."""

from __future__ import annotations

from functools import cache
from importlib.resources import files

# How ClickHouse schedules, caches, logs or connects changes no answer.
_TUNING_PREFIXES = (
    *("aggregation_", "allow_experimental_", "allow_suspicious_", "async_insert", "compile_"),
    *("connect_timeout", "connection", "cross_join_min_", "distributed_aggregation_"),
    *("distributed_background_", "distributed_connections_", "distributed_ddl_"),
    *("distributed_directory_", "distributed_replica_", "enable_filesystem_", "enable_join_"),
    *("enable_optimize_", "enable_software_prefetch", "filesystem_", "grace_hash_join_"),
    *("group_by_two_level_", "http_", "insert_quorum", "join_runtime_", "load_balancing"),
    *("local_filesystem_", "log_", "low_cardinality_", "max_bytes_ratio_before_", "max_network_"),
    *("memory_", "merge_tree_", "min_bytes_to_", "min_count_to_", "min_insert_block_", "network_"),
    *("opentelemetry_", "optimize_", "os_thread", "parallel_", "partial_merge_join_"),
    *("preferred_", "query_cache_", "query_plan_", "query_profiler_", "remote_filesystem_"),
    *("send_", "use_index_", "use_query_", "use_skip_", "wait_for_async_insert"),
)
_TUNING = frozenset(
    """
    add_http_cors_header allow_nondeterministic_optimize_skip_unused_shards alter_sync
    cancel_http_readonly_queries_on_client_close cross_to_inner_join_rewrite
    database_atomic_wait_for_drop_and_detach_synchronously default_max_bytes_in_join
    distributed_foreground_insert distributed_push_down_limit
    enable_http_compression enable_lazy_columns_replication enable_parallel_replicas
    fallback_to_stale_replicas_for_distributed_queries insert_deduplicate insert_distributed_sync
    insert_distributed_timeout interactive_delay join_on_disk_max_files_to_merge
    lock_acquire_timeout max_ast_depth max_ast_elements max_bytes_before_external_join
    max_compress_block_size max_distributed_connections max_expanded_ast_elements
    max_final_threads max_insert_block_size max_insert_threads max_joined_block_size_rows
    max_parallel_replicas max_parser_depth max_partitions_per_insert_block max_read_buffer_size
    max_replica_delay_for_distributed_queries max_rows_in_set_to_optimize_join
    max_untracked_memory min_compress_block_size move_all_conditions_to_prewhere mutations_sync
    input_format_parallel_parsing output_format_parallel_formatting prefer_localhost_replica
    priority replication_alter_partitions_sync select_sequential_consistency
    tcp_keep_alive_timeout timeout_before_checking_execution_speed use_hedged_requests
    use_uncompressed_cache workload
    """.split()  # noqa: SIM905
)


def only_tunes(name: str) -> bool:
    return name in _TUNING or (name in clickhouse_defaults() and name.startswith(_TUNING_PREFIXES))


@cache
def clickhouse_defaults() -> dict[str, str]:
    """Every name in system.settings of ClickHouse 26.11, with its default."""
    lines = files(__package__).joinpath("clickhouse.txt").read_text("utf-8").splitlines()
    return {name: default for name, _, default in (line.partition("=") for line in lines)}
