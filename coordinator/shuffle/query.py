"""From the client's SELECT to a resolved query that means what it does on the client's server."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial

from sqlglot import exp

from shardjoin.coordinator.shuffle.caller import Caller
from shardjoin.coordinator.shuffle.declined import declined
from shardjoin.coordinator.shuffle.printing import Worded
from shardjoin.coordinator.shuffle.pushdown import (
    origin,
    printer_for,
    rewrite_query,
    with_sql_names,
)
from shardjoin.coordinator.shuffle.tables import readable
from shardjoin.coordinator.shuffle.wording import Wording
from shardjoin.plan.node import Node
from shardjoin.plan.relation import JoinKind, Strictness
from shardjoin.plan.resolved import In, Join, Query, Scan
from shardjoin.rewriter.resolve import Scope, refusal, resolve
from shardjoin.rewriter.resolve.constants import is_context_function
from shardjoin.rewriter.sql import qualified_name
from shardjoin.rewriter.sql.nodes import bare, setting_values
from shardjoin.rewriter.statements import SelectStatement
from shardjoin.semantics.expr import Call, walk
from shardjoin.semantics.type_parser import parse_type
from shardjoin.semantics.types import DataType
from shardjoin.upstream.errors import Refusal

_OWN_TABLE_FUNCTIONS = ("numbers", "numbers_mt", "values", "generate_series", "generateseries")
# Of the functions that read their context, those for which ours is the client's.
_SHARED_CONTEXT = frozenset(
    ("now", "now64", "current_timestamp", "today", "curdate", "current_date", "yesterday")
) | {"currentdatabase", "current_database", "database", "schema", "timezone"}


def plain_query(statement: SelectStatement) -> exp.Expr:
    """Its syntax without the statement's SETTINGS, which go to the servers as options."""
    query = statement.ast.copy()
    for select in list(query.find_all(exp.Select)):
        if setting_values(select.args.get("settings")).items() <= statement.settings.items():
            select.set("settings", None)
    return query


def require_portable(query: exp.Expr, caller: Caller) -> None:
    """Raises for whatever our engine would resolve, but otherwise than the server."""
    for node in query.walk():
        if obstacle := _obstacle(node, caller):
            raise declined(obstacle)


def has_star(query: exp.Expr) -> bool:
    items = (item for select in query.find_all(exp.Select) for item in select.expressions)
    return any(isinstance(item, exp.Star | exp.Columns) or item.is_star for item in items)


def _obstacle(node: exp.Expr, caller: Caller) -> str:
    if isinstance(node, exp.Anonymous):
        name = node.name.lower()
        if isinstance(node.parent, exp.Table):
            is_ours = name in _OWN_TABLE_FUNCTIONS
        else:
            is_ours = name in _SHARED_CONTEXT or not is_context_function(name)
        return "" if is_ours else f"only a server can answer {node.name}()"
    if isinstance(node, exp.Column) and node.name.upper() == "CURRENT_USER":
        return "only a server can answer CURRENT_USER"
    if isinstance(node, exp.With) and node.args.get("recursive"):
        return "it is recursive"
    if node.args.get("settings"):
        return "a subquery has SETTINGS of its own"
    if node.args.get("prewhere") and (caller.settings.final or node.find(exp.Final)):
        return "PREWHERE comes before FINAL"
    if isinstance(node, exp.Select) and not caller.has_analyzer and _joins_by_alias(node):
        return "this release takes a name in USING for the SELECT's alias"
    return ""


def _joins_by_alias(select: exp.Select) -> bool:
    keys = (key for join in select.args.get("joins") or () for key in join.args.get("using") or ())
    names = {key.name for key in keys}
    aliases = [item for item in select.expressions if isinstance(item, exp.Alias)]
    with_items = select.args["with_"].expressions if select.args.get("with_") else []
    aliases += [item for item in with_items if item.args.get("scalar")]
    return any(item.alias in names and bare(item.this).name != item.alias for item in aliases)


def resolved(query: exp.Expr, scope: Scope, caller: Caller) -> tuple[Query, Wording]:
    """Each field of a scan is named by its SQL."""
    types = _ServerTypes(caller)
    found = resolve(query, replace(scope, around_term=types.wording.around_term))
    named = rewrite_query(found, with_sql_names)
    return rewrite_query(named, partial(_as_served, caller)), types.wording


def require_runnable(query: Query) -> None:
    if error := refusal(query.root):
        lacking = error.message.partition(". Maybe")[0]
        raise declined(f"{lacking} in our engine, and cannot be computed as one table is read")


def stored_in(scan: Scan) -> str:
    """The table that a shard is asked for."""
    target = scan.table.distributed
    return qualified_name(target.local if target else scan.table.name)


@dataclass
class _ServerTypes:
    caller: Caller
    known: dict[str, DataType | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.wording = Wording(self._type_of)

    def _type_of(self, expr: Worded, rows: Node) -> DataType | None:
        if not (found := origin(expr, rows)):
            return None
        scan = with_sql_names(found[0])
        assert isinstance(scan, Scan)
        if (sql := printer_for(scan.fields, self.wording).if_possible(found[1])) is None:
            return None
        # WHERE refuses an aggregate function, which we could not tell from another by its name.
        question = f"DESCRIBE (SELECT {sql} FROM {stored_in(scan)} WHERE NOT ignore({sql}))"
        if question not in self.known:
            try:
                self.known[question] = readable(parse_type(self.caller.rows(question)[0][1]))
            except Refusal:
                self.known[question] = None
        return self.known[question]


def _as_served(caller: Caller, node: Node) -> Node:
    """A release that lacks a setting has the behaviour that the setting was brought in to end."""
    if "transform_null_in" not in caller.known:
        for expr in (part for whole in node.expressions for part in walk(whole)):
            is_listed = isinstance(expr, Call) and expr.name in ("in", "notIn")
            if (is_listed or isinstance(expr, In)) and expr.type.nullable:
                raise declined("this release has rules of its own for NULL in IN")
    is_any = isinstance(node, Join) and node.strictness is Strictness.ANY
    if not is_any or "any_join_distinct_right_table_keys" in caller.known:
        return node
    assert isinstance(node, Join)
    if node.kind is JoinKind.INNER:
        return replace(node, kind=JoinKind.LEFT, strictness=Strictness.SEMI)
    if node.kind is not JoinKind.LEFT:
        raise declined(f"this release has rules of its own for ANY {node.kind.value} JOIN")
    return node
