"""The settings that a session or a query can change.

Clients send settings that we have no use for, and ignoring the wrong one would change an answer in
silence. So a name is one of three kinds: a field here, which takes effect; one that only tunes
ClickHouse, which passes; or one that is refused unless at its default. known.py has the last two.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

from shardjoin.semantics.errors import Code, Error, near, not_implemented
from shardjoin.semantics.releases import ANALYZER, NEWEST, OLDEST, ONLY_ANALYZER, Release, Server
from shardjoin.semantics.settings.known import (
    can_change,
    clickhouse_defaults,
    is_harmless,
    normalized,
)
from shardjoin.semantics.settings.values import MODES, as_text, read

__all__ = ["MODES", "Settings", "describe", "value_of"]


@dataclass(frozen=True)
class Settings:
    distributed_product_mode: str = "auto"  # auto, deny, local, global, allow
    prefer_global_in_and_join: bool = False
    clickhouse_release: str = str(NEWEST)  # whose behaviour ClickHouse's four modes have
    compatibility: str = ""
    enable_analyzer: bool = True
    join_algorithm: str = "auto"  # names joined by commas
    join_use_nulls: bool = False
    join_default_strictness: str = "ALL"
    joined_subquery_requires_alias: bool = True
    transform_null_in: bool = False
    splitby_max_substrings_includes_remaining_string: bool = False
    group_by_use_nulls: bool = False
    prefer_column_name_to_alias: bool = False
    union_default_mode: str = ""
    intersect_default_mode: str = "ALL"
    except_default_mode: str = "ALL"
    session_timezone: str = "UTC"
    totals_mode: str = "after_having_exclusive"
    enable_materialized_cte: bool = False
    max_recursive_cte_evaluation_depth: int = 1000

    max_bytes_in_join: int = 0  # for every limit, 0 means none
    max_rows_in_join: int = 0
    max_bytes_before_external_sort: int = 0
    max_bytes_before_external_group_by: int = 0
    max_memory_usage: int = 0
    max_rows_to_read: int = 0
    read_overflow_mode: str = "throw"
    max_result_rows: int = 0
    result_overflow_mode: str = "throw"
    max_execution_time: float = 0.0
    max_threads: int = 0
    max_block_size: int = 65536
    max_query_size: int = 1 << 20
    receive_timeout: float = 30.0  # how long a node may stay silent before it is given up
    skip_unavailable_shards: bool = False
    final: bool = False
    do_not_merge_across_partitions_select_final: bool = False
    select_sequential_consistency: bool = False  # either way, a query sees every earlier commit
    optimize_on_insert: bool = True
    max_partitions_per_insert_block: int = 100
    throw_on_max_partitions_per_insert_block: bool = True
    allow_replace_partition_from_empty_source: bool = False
    insert_quorum: str = "0"  # a number of replicas, or auto for most of them
    insert_deduplicate: bool = True
    deduplicate_insert: str = "enable"
    insert_deduplication_token: str = ""
    materialize_ttl_after_modify: bool = True
    allow_materialized_view_with_bad_select: bool = False
    readonly: int = 0
    format_csv_delimiter: str = ","
    input_format_skip_unknown_fields: bool = True
    date_time_output_format: str = "simple"  # simple, iso, unix_timestamp
    output_format_decimal_trailing_zeros: bool = False
    output_format_json_quote_64bit_integers: bool = False
    output_format_json_quote_64bit_floats: bool = False
    input_format_binary_read_json_as_string: bool = False
    output_format_binary_write_json_as_string: bool = False
    output_format_json_quote_decimals: bool = False
    output_format_json_quote_denormals: bool = False
    output_format_json_escape_forward_slashes: bool = True
    output_format_json_named_tuples_as_objects: bool = True

    changed: frozenset[str] = field(default=frozenset(), compare=False)
    # ClickHouse's other settings, as they were set. They do nothing here.
    foreign: tuple[tuple[str, str], ...] = field(default=(), compare=False)

    @cached_property
    def server(self) -> Server:
        """The ClickHouse that these settings ask for."""
        release, like = Release.parse(self.clickhouse_release), Release.parse(self.compatibility)
        assert release
        if self.like_21_3:
            return Server(OLDEST)
        analyzer = self.enable_analyzer if "enable_analyzer" in self.changed else None
        server = Server(release, like, analyzer)
        # Whoever turns the analyzer off and names no release means one where that can be done.
        older = replace(server, release=ONLY_ANALYZER.since.previous)
        return server if self.names_release or older.has(ANALYZER) else older

    @property
    def names_release(self) -> bool:
        return self.like_21_3 or "clickhouse_release" in self.changed

    @property
    def like_21_3(self) -> bool:
        """This one value of `compatibility` stands for the whole release."""
        return self.compatibility == "21.3"

    def on_release(self, release: Release) -> Settings:
        """`check` asks for the same few at each query."""
        if release not in self._on_releases:
            self._on_releases[release] = self.updated({"clickhouse_release": str(release)})
        return self._on_releases[release]

    @cached_property
    def _on_releases(self) -> dict[Release, Settings]:
        return {}

    def updated(self, changes: Mapping[str, object], *, lenient: bool = False) -> Settings:
        """With `changes` applied; None restores a default. `lenient` lets foreign settings pass."""
        if not changes:
            return self
        changes = {_ALIASES.get(name, name): value for name, value in changes.items()}
        values: dict[str, Any] = {}
        foreign = dict(self.foreign)
        for name, value in changes.items():
            if name in _DEFAULTS:
                default = _DEFAULTS[name]
                values[name] = default if value is None else read(name, value, type(default))
                continue
            text = None if value is None else normalized(name, as_text(value))
            if not lenient:
                _require_harmless(name, text)
            if text is None:
                foreign.pop(name, None)
            else:
                foreign[name] = text
        changed = (self.changed | values.keys()) - {n for n in values if changes[n] is None}
        like_21_3 = values.get("compatibility", self.compatibility) == "21.3"
        for name in _DEFAULTS_OF_21_3.keys() - changed:
            values[name] = (_DEFAULTS_OF_21_3 if like_21_3 else _DEFAULTS)[name]
        return replace(self, **values, changed=changed, foreign=tuple(foreign.items()))


_DEFAULTS = {f.name: f.default for f in fields(Settings) if f.name not in ("changed", "foreign")}
_ALIASES = {"allow_experimental_analyzer": "enable_analyzer"}
_DEFAULTS_OF_21_3 = {"distributed_product_mode": "deny", "join_algorithm": "hash"}
_TYPE_NAMES = {bool: "Bool", int: "UInt64", float: "Seconds", str: "String"}


class Description(NamedTuple):
    name: str
    value: str
    changed: bool
    default: str
    type: str


def describe(settings: Settings) -> list[Description]:
    """The rows of system.settings: ours, then ClickHouse's, which do nothing or cannot change."""
    ours = [
        Description(
            name,
            as_text(getattr(settings, name)),
            name in settings.changed,
            as_text(default),
            _TYPE_NAMES[type(default)],
        )
        for name, default in _DEFAULTS.items()
    ]
    given = dict(settings.foreign)
    others = [
        Description(name, given.get(name, default), name in given, default, _foreign_type(name))
        for name, default in clickhouse_defaults().items()
        if name not in _DEFAULTS
    ]
    return ours + others


def value_of(settings: Settings, name: str) -> bool | int | float | str:
    """What getSetting gives."""
    if (name := _ALIASES.get(name, name)) in _DEFAULTS:
        value: bool | int | float | str = getattr(settings, name)
        return value
    _require_harmless(name, None)
    text = dict(settings.foreign).get(name, clickhouse_defaults()[name])
    return int(text) if text.isdecimal() and len(text) < 20 else text


def _foreign_type(name: str) -> str:
    return "Ignored" if can_change(name) else "Fixed"


def _require_harmless(name: str, text: str | None) -> None:
    """A setting of ClickHouse's may stay at its default, or change if it only tunes."""
    known = clickhouse_defaults()
    if name not in known:
        hint = near(str(name), _DEFAULTS) or near(str(name), known)
        raise Error(Code.UNKNOWN_SETTING, f"Unknown setting {name}{hint}")
    if text is not None and not is_harmless(name, text):
        raise not_implemented(f"Setting {name} = '{text}'")
