"""The settings of a table's engine: which exist, and which promise what we do not keep."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from importlib.resources import files

from shardjoin.semantics.engines import DistributedEngine, Engine, MergeTreeEngine, PlainEngine
from shardjoin.semantics.errors import Code, Error, near, not_implemented
from shardjoin.semantics.settings.known import clickhouse_defaults
from shardjoin.semantics.settings.values import as_text

_OF_MEMORY = frozenset(
    {"compress", "min_rows_to_keep", "max_rows_to_keep", "min_bytes_to_keep", "max_bytes_to_keep"}
)
_OF_LOGS = frozenset({"disk", "storage_policy"})
_OF_DISTRIBUTED = frozenset(
    {"fsync_after_insert", "fsync_directories", "skip_unavailable_shards", "flush_on_detach"}
    | {"bytes_to_throw_insert", "bytes_to_delay_insert", "max_delay_to_insert"}
    | {
        f"{prefix}_{name}"
        for prefix in ("background_insert", "monitor")
        for name in (
            "batch_inserts",
            "split_batch_on_failure",
            "sleep_time_ms",
            "max_sleep_time_ms",
        )
    }
    | {"background_insert_batch"}
)
# Turned on, each changes which rows a table keeps or takes, or what a query may read.
_REFUSED = frozenset(
    {"max_rows_to_keep", "max_bytes_to_keep", "skip_unavailable_shards", "table_disk"}
    | {
        "max_table_size_rows",
        "max_table_size_bytes_compressed",
        "max_table_size_bytes_uncompressed",
    }
    | {"min_free_disk_bytes_to_perform_insert", "min_free_disk_ratio_to_perform_insert"}
    | {"max_partitions_to_read", "max_concurrent_queries", "allow_tuple_element_aggregation"}
    | {"add_implicit_sign_column_constraint_for_collapsing_engine", "unique_key_conflict_action"}
    | {"fault_probability_after_part_commit", "fault_probability_before_part_commit"}
)
_OFF = ("0", "-1", "false", "", "None")
_CODEC_SETTINGS = (
    "default_compression_codec",
    "marks_compression_codec",
    "primary_key_compression_codec",
)
_LOSSLESS_CODECS = (
    *("NONE", "Default", "LZ4", "LZ4HC", "ZSTD", "ZSTD_QAT", "DEFLATE_QPL"),
    *("Delta", "DoubleDelta", "Gorilla", "FPC", "T64", "GCD", "ALP"),
)
_REFUSED_CODECS = {
    "AES_128_GCM_SIV": "encrypting",
    "AES_256_GCM_SIV": "encrypting",
    "SZ3": "lossy",
}


def check_table_settings(engine: Engine, settings: Mapping[str, object]) -> None:
    known = _names(engine)
    for name, value in settings.items():
        if name not in known:
            message = f"Unknown setting {name} for storage {engine}{near(name, known)}"
            raise Error(Code.UNKNOWN_SETTING, message)
        text = as_text(value)
        if name in _REFUSED and text not in _OFF:
            raise not_implemented(f"The table setting {name} = {text}")
        if "deduplication_window" in name and not (text.isdecimal() or value is None):
            raise Error(Code.BAD_ARGUMENTS, f"Setting {name} cannot be '{text}': it takes a count")
        if name == "disk" and "(" in text:
            raise not_implemented("A disk that a table defines, which may be remote or encrypted,")
        if name in _CODEC_SETTINGS and text not in _OFF:
            check_codecs(text)


def check_codecs(text: str) -> None:
    """Parts are stored in one way, so a codec may ask for nothing but smaller files."""
    depth, outer = 0, []
    for char in text:
        outer += [char] * (depth == 0 and char != "(")
        depth += (char == "(") - (char == ")")
    for name in (part.strip() for part in "".join(outer).split(",")):
        if kind := _REFUSED_CODECS.get(name.upper()):
            raise not_implemented(f"The {kind} codec {name}")
        if name.upper() not in map(str.upper, _LOSSLESS_CODECS):
            message = f"Unknown codec family: {name}{near(name, _LOSSLESS_CODECS)}"
            raise Error(Code.UNKNOWN_CODEC, message)


def is_query_setting(name: str) -> bool:
    """ClickHouse lets a CREATE's own settings stand among its table's."""
    of_tables = name in _merge_tree_names() or name in _OF_MEMORY or name in _OF_DISTRIBUTED
    return not of_tables and name in clickhouse_defaults()


def _names(engine: Engine) -> frozenset[str]:
    match engine:
        case MergeTreeEngine():
            return _merge_tree_names()
        case DistributedEngine():
            return _OF_DISTRIBUTED
        case PlainEngine():
            return _OF_MEMORY if engine.name == "Memory" else _OF_LOGS
    return frozenset()


@cache
def _merge_tree_names() -> frozenset[str]:
    """Every name in system.merge_tree_settings of ClickHouse 26.11, and their aliases."""
    return frozenset(files(__package__).joinpath("merge_tree.txt").read_text("utf-8").split())
