"""A table's TTL rules, as steps of a merge."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from sqlglot import exp

from shardjoin.coordinator.storage.columns import defaults_of, fresh_suffix
from shardjoin.plan.node import Node
from shardjoin.plan.relation import Filter, Project
from shardjoin.rewriter.catalog import Expiry, Table
from shardjoin.rewriter.resolve import Scope, resolve_expression
from shardjoin.semantics.errors import not_implemented
from shardjoin.semantics.expr import Call, Column, Expr, Literal
from shardjoin.semantics.functions import call, cast
from shardjoin.semantics.types import DATE32, INT64, UINT8, Kind, datetime_type
from shardjoin.shard.storage.write import NEVER

_NEVER = Literal(NEVER, INT64)
_SECONDS_IN_DAY = Literal(86400, INT64)
# How the names start of functions that shift a time, or choose one.
_CARRYING = ("add", "subtract", "plus", "minus", "if", "multiIf", "coalesce", "least", "greatest")
_CASTS = ("CAST", "_nearestMoment")


@dataclass(frozen=True)
class Lifetimes:
    """When a row, and each of its values, expires: in seconds, or NEVER."""

    row: Expr | None
    values: Mapping[str, Expr]  # by the column's name

    @classmethod
    def of(cls, table: Table, columns: Mapping[str, Column], scope: Scope) -> Lifetimes:
        rules = [rule for rule in table.ttl if rule.expiry is not Expiry.RELOCATE]
        if any(rule.expiry is Expiry.GROUP_BY for rule in rules):
            raise not_implemented("TTL … GROUP BY")
        row = _earliest([_moment(rule.moment, rule.where, columns, scope) for rule in rules])
        timed = ((column.name, column.ttl) for column in table.columns)
        return cls(row, {name: _moment(ttl, None, columns, scope) for name, ttl in timed if ttl})

    def next_after(self, moment: int | None) -> Expr | None:
        """When the row next changes, once all that was due by `moment` has been done."""
        values = list(self.values.values())
        if moment is not None:
            values = [call("if", _is_due(each, moment), _NEVER, each) for each in values]
        return _earliest([*filter(None, [self.row]), *values])


def expired(
    rows: Node, columns: Mapping[str, Column], table: Table, scope: Scope
) -> tuple[Node, Mapping[str, Column]]:
    """Without the rows that have expired by now, and with defaults for the values that have."""
    lifetimes, now = Lifetimes.of(table, columns, scope), int(scope.now)
    if lifetimes.row is not None:
        rows = Filter(rows, call("not", _is_due(lifetimes.row, now)))
    if not lifetimes.values:
        return rows, columns
    defaults, suffix = defaults_of(table, columns, (), scope), fresh_suffix("#kept", rows)
    items: dict[Column, Expr] = {column: column for column in rows.columns}
    kept = {}
    for name, moment in lifetimes.values.items():
        old = columns[name]
        kept[name] = Column(old.id + suffix, old.type)
        items[kept[name]] = cast(call("if", _is_due(moment, now), defaults[old], old), old.type)
    return Project(rows, tuple(items.items())), {**columns, **kept}


def _moment(
    moment: exp.Expr, where: exp.Expr | None, columns: Mapping[str, Column], scope: Scope
) -> Expr:
    """Zero means never, as in ClickHouse, and so does NULL."""
    value = _widened(resolve_expression(moment, columns, scope))
    seconds = call("toInt64", value)
    if value.type.kind in (Kind.DATE, Kind.DATE32):
        seconds = call("multiply", seconds, _SECONDS_IN_DAY)
    holds = call("notEquals", seconds, Literal(0, UINT8))
    if where is not None:
        holds = call("and", holds, resolve_expression(where, columns, scope))
    return cast(call("ifNull", call("if", holds, seconds, _NEVER), _NEVER), INT64)


def _widened(moment: Expr) -> Expr:
    """Computed in types that cannot wrap: a hundred years on, a DateTime would be in the past."""
    type_ = moment.type
    if type_.kind not in (Kind.DATE, Kind.DATETIME):
        return moment
    if isinstance(moment, Call) and moment.name.startswith(_CARRYING):
        return call(moment.name, *map(_widened, moment.args), zone=moment.zone)
    if isinstance(moment, Call) and moment.name in _CASTS and moment.args[0].type.is_temporal:
        value, zone = _widened(moment.args[0]), moment.zone
    else:
        value, zone = moment, "UTC"
    wide = DATE32 if type_.kind is Kind.DATE else datetime_type(0, type_.timezone)
    return cast(value, replace(wide, nullable=type_.nullable), zone)


def _is_due(moment: Expr, now: int) -> Expr:
    return call("lessOrEquals", moment, Literal(now, INT64))


def _earliest(moments: list[Expr]) -> Expr | None:
    return call("least", *moments) if len(moments) > 1 else next(iter(moments), None)
