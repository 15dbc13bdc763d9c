"""What a servers' function gives for the row that an outer join fills in where nothing matches."""

from __future__ import annotations

from shardjoin.coordinator.shuffle.caller import Caller
from shardjoin.coordinator.shuffle.printing import ReadPrinter
from shardjoin.coordinator.shuffle.wording import Wording
from shardjoin.semantics.expr import Column, Expr, Literal, columns_in
from shardjoin.semantics.functions import cast
from shardjoin.semantics.quoting import quote
from shardjoin.shard.batch import to_values
from shardjoin.upstream.blocks import native_blocks, native_options
from shardjoin.upstream.errors import Refusal
from shardjoin.upstream.request import Request


def value_for_defaults(caller: Caller, wording: Wording, expr: Expr) -> Expr | None:
    """A constant of the expression's type, or None if the server gives none."""
    defaults = {column: _default(column) for column in columns_in(expr)}
    sql = ReadPrinter(defaults, wording.of).if_possible(expr)
    if sql is None or expr.type.is_opaque:
        return None
    request = Request(f"SELECT {sql}", caller.login, {**caller.options, **native_options(0)})
    try:
        with caller.client.call(caller.home, request) as call:
            call.start()
            [sent] = (block.values[0] for block in native_blocks(call, 0) if block.rows)
    except Refusal:
        return None
    value = Literal(to_values(sent.array)[0], sent.type)
    return cast(value, expr.type, caller.settings.session_timezone)


def _default(column: Column) -> str:
    """Not as a constant, which some functions treat otherwise."""
    type_ = column.type
    if type_.nullable:
        return f"materialize(CAST(NULL AS {type_}))"
    plain = not type_.is_opaque and ReadPrinter({}).if_possible(Literal(type_.default, type_))
    return f"materialize({plain or f'defaultValueOfTypeName({quote(str(type_))})'})"
