"""Functions whose value comes from the session or the cluster, and is fixed for a query."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence, Sized

from shardjoin.plan.resolved import SHARD_NUM
from shardjoin.rewriter.resolve.block import Block
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.macros import macros_of
from shardjoin.rewriter.resolve.namespace import Field
from shardjoin.semantics.errors import Code, Error, near
from shardjoin.semantics.expr import Expr, Literal
from shardjoin.semantics.functions import literal
from shardjoin.semantics.settings import value_of
from shardjoin.semantics.types import DATE, UINT32, datetime_type
from shardjoin.semantics.wording import counted
from shardjoin.semantics.zones import DAY, offset_at

CLICKHOUSE_VERSION = "26.11.1.1"  # the release whose behaviour we follow; clients choose by it
PROTOCOL_REVISION = 54460  # the newest of the native protocol that the server speaks

BARE_FUNCTIONS = ("CURRENT_DATE", "CURRENT_TIMESTAMP", "CURRENT_USER")


def _clock(build: Builder) -> float:
    build.scope.note_volatile("the clock")
    return build.scope.now


def _query_id(block: Block) -> Expr:
    block.scope.note_volatile("the query's id")
    return literal(block.scope.query_id)


def _day(build: Builder, days_ago: int = 0) -> Expr:
    second = math.floor(_clock(build))
    local = second + offset_at(second, build.settings.session_timezone)
    return Literal(local // DAY - days_ago, DATE)


def _shard_field(block: Block) -> Field | None:
    """The `_shard_num` of the table after FROM, if that is Distributed."""
    namespace = block.names.namespace
    if namespace is None:
        return None
    return next(
        (f for f in namespace.named((), SHARD_NUM) if f.source is namespace.sources[0]), None
    )


def _shard_number(block: Block) -> Expr:
    field = _shard_field(block)
    return field.column if field else Literal(0, UINT32)


def _hosts(block: Block) -> list[str]:
    field = _shard_field(block)
    cluster = field.source.cluster if field and field.source else None
    return [site[0] for site in cluster.sites] if cluster else []


def _host_name(block: Block) -> Expr:
    hosts = _hosts(block)
    if not hosts:
        return literal(block.build.member.host if block.build.member else block.scope.host)
    return block.build.call("arrayElement", literal(hosts), _shard_number(block))


_WITHOUT_ARGUMENTS: dict[str, Callable[[Block], Expr]] = {
    "today curdate current_date": lambda block: _day(block.build),
    "yesterday": lambda block: _day(block.build, 1),
    "currentDatabase current_database database schema": lambda b: literal(b.scope.database),
    "currentUser current_user user": lambda block: literal(block.scope.user),
    "queryID query_id initialQueryID initial_query_id": _query_id,
    "timezone timeZone": lambda block: literal(block.settings.session_timezone),
    "serverTimezone serverTimeZone": lambda block: literal("UTC"),
    "version": lambda block: literal(CLICKHOUSE_VERSION),
    "revision": lambda block: Literal(PROTOCOL_REVISION, UINT32),
    "displayName": lambda block: literal("shardjoin"),
    "hostName hostname": _host_name,
    "shardNum": _shard_number,
    "shardCount": lambda block: Literal(len(_hosts(block)), UINT32),
}
_BY_LOWER_NAME = {
    name.lower(): rule for names, rule in _WITHOUT_ARGUMENTS.items() for name in names.split()
}
_TYPED = (
    *(f"{sign}Int{bits}" for sign in ("U", "") for bits in (8, 16, 32, 64)),
    *("Float32", "Float64", "Date", "DateTime", "UUID", "IPv4", "IPv6", "String"),
)
DICTIONARY_FUNCTIONS = (
    *(f"dictGet{type_}{end}" for type_ in ("", *_TYPED) for end in ("", "OrDefault")),
    *("dictGetOrNull", "dictHas", "dictGetHierarchy", "dictIsIn"),
)
# The functions that resolution replaces, and so the registry does not have.
CONTEXT_FUNCTIONS = (
    *(names.split()[0] for names in _WITHOUT_ARGUMENTS),
    *("now", "now64", "getSetting", "getMacro", "arrayJoin", "grouping", "untuple"),
    *DICTIONARY_FUNCTIONS,
)


def context_constant(name: str, args: Sequence[Expr], block: Block) -> Expr | None:
    """None for any other function."""
    lower = name.lower()
    if lower in ("now", "current_timestamp"):
        require_count(name, args, 0, 1)
        return _now(None, args, block.build)
    if lower == "now64":
        require_count(name, args, 0, 2)
        scale = block.build.constant(args[0], "the scale of now64").value if args else 3
        if not isinstance(scale, int):
            raise Error(Code.ILLEGAL_TYPE_OF_ARGUMENT, "The scale of now64 must be an integer")
        return _now(scale, args[1:], block.build)
    if name == "getSetting" and len(args) == 1:
        setting = constant_text(args[0], "the name of a setting", block.build)
        return literal(value_of(block.settings, setting))
    if name == "getMacro" and len(args) == 1 and not block.scope.lenient:
        return _macro(constant_text(args[0], "the name of a macro", block.build), block)
    if lower not in _BY_LOWER_NAME:
        return None
    require_count(name, args, 0, 0)
    return _BY_LOWER_NAME[lower](block)


def _macro(name: str, block: Block) -> Expr:
    """As the node that reads the row has it."""
    member, hosts = block.build.member, _hosts(block)
    nodes = hosts or [member.host if member else block.scope.host]
    known = [macros_of(block.scope.topology, node) for node in nodes]
    if name not in known[0]:
        raise Error(Code.NO_ELEMENTS_IN_CONFIG, f"There is no macro {name}{near(name, known[0])}")
    values = [macros[name] for macros in known]
    if len(set(values)) == 1:
        return literal(values[0])
    return block.build.call("arrayElement", literal(values), _shard_number(block))


def _now(scale: int | None, zone: Sequence[Expr], build: Builder) -> Expr:
    type_ = datetime_type(scale, constant_text(zone[0], "a time zone", build) if zone else None)
    return Literal(math.floor(_clock(build) * 10**type_.scale), type_)


def constant_text(expr: Expr, what: str, build: Builder) -> str:
    value = build.constant(expr, what).value
    if not isinstance(value, bytes):
        raise Error(Code.ILLEGAL_TYPE_OF_ARGUMENT, f"Expected a string as {what}")
    return value.decode(errors="replace")


def require_count(name: str, args: Sized, fewest: int, most: int) -> None:
    if not fewest <= len(args) <= most:
        message = f"Function {name} cannot take {counted(len(args), 'argument')}"
        raise Error(Code.NUMBER_OF_ARGUMENTS_DOESNT_MATCH, message)


def is_context_function(name: str) -> bool:
    return name.lower() in (
        *_BY_LOWER_NAME,
        "now",
        "now64",
        "current_timestamp",
        "getsetting",
        "getmacro",
    )
