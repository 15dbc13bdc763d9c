"""The client as the servers know it: its database, its settings, and questions put in its name."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace

from shardjoin.coordinator.shuffle.declined import declined
from shardjoin.coordinator.shuffle.limits import LIMITS
from shardjoin.formats.output.times import ZERO_DATES
from shardjoin.rewriter.catalog import SettingValue, TableName
from shardjoin.rewriter.resolve import Escaped
from shardjoin.semantics.quoting import quote
from shardjoin.semantics.settings import Settings
from shardjoin.semantics.settings.known import clickhouse_defaults, is_harmless
from shardjoin.semantics.settings.values import as_text
from shardjoin.semantics.types import DataType, Kind
from shardjoin.upstream.address import Address, Login
from shardjoin.upstream.client import Client
from shardjoin.upstream.parts import Size
from shardjoin.upstream.request import Request
from shardjoin.upstream.servers import CUSTOM_PREFIXES
from shardjoin.upstream.survey import Survey, sql_list

_PARAMETER = "param_"
# Options that are for the one request that they came with.
_OF_THE_REQUEST = frozenset(
    ("query_id", "session_id", "session_timeout", "session_check", "close_session", "stacktrace")
) | {
    *("compress", "decompress", "enable_http_compression", "buffer_size", "wait_end_of_query"),
    *("default_format", "client_protocol_version", "distributed_product_mode"),
}
# Settings of the client's reply. Sent along, they would cut a read short or change its bytes.
_OF_THE_REPLY = (
    *("max_result_", "result_overflow_mode", "output_format_", "send_", "http_"),
    *("low_cardinality_allow_in_native", "replace_running_query"),
)
# These say how a server is to work, or what it may spend. Our engine has the gateway's own.
_OF_THE_SERVERS = frozenset(
    ("distributed_product_mode", "prefer_global_in_and_join", "join_algorithm", "compatibility")
) | {"max_memory_usage", "max_threads", "max_block_size", "max_query_size", "receive_timeout"}
# Guards that bind each read or the DESCRIBE of the whole, and settings that bear on no SELECT.
_LEFT_TO_THE_SERVERS = (
    *("max_memory_usage", "max_temporary_data_", "max_temporary_table", "max_network_"),
    *("max_concurrent_", "max_sessions_", "max_partition", "max_table_size_", "max_columns_to_"),
    *("max_execution_", "max_estimated_", "min_execution_speed", "max_os_cpu_", "max_http_"),
    *("max_rows_to_transfer", "max_bytes_to_transfer", "max_parts_to_", "max_fetch_"),
    *("force_index_", "force_primary_key", "force_data_skipping_", "force_optimize_"),
    *("input_format_", "insert_", "date_time_input_", "allow_ddl", "implicit_select"),
    *("database", "default_format", "replace_running_query"),
)
# What a release does that is too old to have the setting.
_BEFORE_THE_SETTING = {
    "joined_subquery_requires_alias": "0",
    "output_format_decimal_trailing_zeros": "1",
}
_WRITES_THE_EPOCH = (20, 7)  # the first release that writes day zero as 1970-01-01
_OURS = frozenset(each.name for each in fields(Settings)) - {"changed", "foreign"}
_ASKED = _OURS | {"any_join_distinct_right_table_keys", "allow_experimental_analyzer"}
_SETTINGS = (
    f"SELECT name, value, changed FROM system.settings WHERE changed OR name IN {sql_list(_ASKED)} "
    "UNION ALL SELECT '', currentDatabase(), 0 UNION ALL SELECT '.', timezone(), 0"
)


@dataclass(frozen=True)
class ShuffleRequest:
    sql: str = field(repr=False)
    survey: Survey = field(repr=False)
    login: Login
    options: Mapping[str, str] = field(repr=False)  # of its URL: database, settings, param_…
    is_placed: Callable[[TableName], bool]  # whether a Distributed table's placement is verified
    sizes: Mapping[TableName, Size] = field(default_factory=dict)
    query_id: str = field(default_factory=lambda: str(uuid.uuid4()))


@dataclass(frozen=True)
class Caller:
    client: Client
    login: Login
    home: tuple[Address, ...]
    options: Mapping[str, str]  # for each question and each read.
    database: str
    settings: Settings  # for our engine
    known: Mapping[str, str]  # the server's values of the settings that we asked about
    server_zone: str

    def rows(self, sql: str, replicas: Sequence[Address] = (), **more: str) -> list[list[str]]:
        request = Request(sql, self.login, {**self.options, **more})
        return self.client.rows(replicas or self.home, request)

    def is_in_two_zones(self, type_: DataType) -> bool:
        """Under a session_timezone, a server takes some uses of a stored time in its own zone."""
        is_moment = type_.kind in (Kind.DATETIME, Kind.DATETIME64) and not type_.timezone
        is_held = is_moment or any(map(self.is_in_two_zones, type_.elements))
        return is_held and self.settings.session_timezone != self.server_zone

    @property
    def has_analyzer(self) -> bool:
        return self.known.get("allow_experimental_analyzer") == "1"


def parameters_in(options: Mapping[str, str]) -> dict[str, Escaped]:
    given = (pair for pair in options.items() if pair[0].startswith(_PARAMETER))
    return {name.removeprefix(_PARAMETER): Escaped(value) for name, value in given}


def identify(
    client: Client, request: ShuffleRequest, clause: Mapping[str, SettingValue], base: Settings
) -> Caller:
    """The server adds up the profile, the URL and the query's SETTINGS `clause`."""
    home, names = request.survey.home, request.survey.facts.settings
    if None in clause.values():
        raise declined("it sets a setting to DEFAULT")
    # As an option, such a name as `user` would mean something else than a setting.
    for name in clause.keys() - names.keys():
        if not name.lower().startswith(CUSTOM_PREFIXES):
            raise declined(f"the server has no setting {name}")
    given = {**request.options, **{name: as_text(value) for name, value in clause.items()}}
    given = {name: value for name, value in given.items() if name not in _OF_THE_REQUEST}
    # These would bind the question itself.
    limits = {n: v for n, v in given.items() if n.startswith("max_result_") or n in LIMITS}
    asked = {name: value for name, value in given.items() if name not in limits}
    known, changed = _values(client.rows(home, Request(_SETTINGS, request.login, asked)))
    options = {name: value for name, value in given.items() if not name.startswith(_OF_THE_REPLY)}
    if known.get("max_result_rows", "0") != "0":  # the profile's, which is for the result alone
        options["max_result_rows"] = "0"
    # A custom setting is for row policies and views to read, which they do upstream.
    known, changed = known | limits, (changed | limits.keys()) & names.keys()
    options["database"] = database = known.pop("")
    settings, zone = _engine_settings(known, changed, base), request.survey.facts.zone
    if request.survey.facts.release < _WRITES_THE_EPOCH:
        settings = replace(settings, date_time_output_format=ZERO_DATES)
    return Caller(client, request.login, home, options, database, settings, known, zone)


def _values(rows: Sequence[Sequence[str]]) -> tuple[dict[str, str], set[str]]:
    known = {row[0]: row[1] for row in rows if len(row) == 3}
    if len(known) != len(rows) or not known.keys() >= {"", ".", "max_threads"}:
        raise declined("its settings cut a result short, or add to it")
    return known, {name for name, _, is_changed in rows if is_changed == "1"}


def _engine_settings(known: dict[str, str], changed: set[str], base: Settings) -> Settings:
    zone = known.pop(".")
    for name in sorted(changed):
        if not _is_honoured(name, known[name]):
            raise declined(f"only the servers can honour {name} = {quote(known[name])}")
    taken = {name: value for name, value in known.items() if name in _OURS - _OF_THE_SERVERS}
    taken = _BEFORE_THE_SETTING | taken
    taken["session_timezone"] = taken.get("session_timezone") or zone
    taken.pop("enable_analyzer", None)
    default = Settings()
    # A limit that the server leaves open stays as the gateway has it.
    taken = {
        name: value
        for name, value in taken.items()
        if not (name.startswith("max_") and value == as_text(getattr(default, name)))
    }
    return replace(base.updated(taken), distributed_product_mode="auto")


def _is_honoured(name: str, value: str) -> bool:
    if name.endswith(("overflow_mode", "overflow_mode_leaf")):
        return value == "throw" or name == "result_overflow_mode"
    if name in ("skip_unavailable_shards", "max_result_bytes", "force_optimize_skip_unused_shards"):
        return value == "0"
    if name in LIMITS or name in _ASKED - {"any_join_distinct_right_table_keys"}:
        return True
    is_known = name in clickhouse_defaults()
    return name.startswith(_LEFT_TO_THE_SERVERS) or (is_known and is_harmless(name, value))
