"""Reading a CTE. As in ClickHouse it is computed anew at each use, unless it is MATERIALIZED.

A recursive one is `seed UNION ALL step`. Inside the step, the CTE's name means the working
table: the rows that the round before gave. Its types widen until the step's rows fit them.
"""

from __future__ import annotations

from dataclasses import dataclass

from sqlglot import exp

from shardjoin.plan.node import Node
from shardjoin.plan.relation import Project, Shared, Union
from shardjoin.plan.resolved import Scan, Unsupported
from shardjoin.rewriter.catalog import ColumnDefinition, Table, TableName
from shardjoin.rewriter.resolve.block import Block
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.dispatch import resolve_rows
from shardjoin.rewriter.resolve.names import Names
from shardjoin.rewriter.resolve.namespace import ANY_COLUMN
from shardjoin.rewriter.resolve.set_operations import (
    common_types,
    in_types,
    is_distinct,
    with_first_ctes,
)
from shardjoin.rewriter.resolve.table_functions import unknown_rows
from shardjoin.rewriter.resolve.term import Rows
from shardjoin.rewriter.sql.ctes import BODY, find_cte, is_recursive
from shardjoin.rewriter.sql.nodes import operands
from shardjoin.semantics.engines import SystemEngine
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.types import DataType

_MOST_WIDENINGS = 10
_ENGINE = SystemEngine("RecursiveCTE")


@dataclass(frozen=True, kw_only=True)
class WorkingTable(Table):
    """Whoever runs the `RecursiveTable` that has it supplies its rows."""


@dataclass(frozen=True, kw_only=True)
class RecursiveTable(Table):
    """`seed` and `step` give its columns, position for position."""

    seed: Node
    step: Node
    working: WorkingTable
    most_rounds: int


def cte_rows(table: exp.Table, cte: exp.CTE, block: Block) -> Rows:
    """The modes give each use a `body` of its own, since they may rewrite each differently."""
    reading = block.state.reading
    if id(cte) in reading:
        if (working := reading[id(cte)]) is None:
            message = f"The CTE {cte.alias} can read itself only after its first UNION ALL"
            raise Error(Code.UNKNOWN_TABLE, message)
        return _scan(working, table, block.build)
    owner, body = block.names.defining(cte), table.args.get(BODY) or cte.this
    inner = block.nested(Names(owner))
    reading[id(cte)] = None
    try:
        if is_recursive(cte) and any(find_cte(node) is cte for node in body.find_all(exp.Table)):
            rows = _recursion(body.unnest(), cte, table, inner)
        else:
            rows = resolve_rows(body, inner)
    finally:
        del reading[id(cte)]
    node = rows.node
    is_materialized = cte.args.get("materialized") and block.settings.enable_materialized_cte
    if is_materialized and owner and block.state.shares:
        node = owner.materialized.setdefault(cte.alias, Shared(node))
        node = Project(node, tuple((block.build.copy(column), column) for column in node.columns))
    return Rows(node, column_aliases(cte, rows.names))


def column_aliases(node: exp.Expr, names: tuple[str, ...]) -> tuple[str, ...]:
    aliases = tuple(node.alias_column_names)
    if aliases and len(aliases) != len(names) and ANY_COLUMN not in names:
        message = f"{node.alias} has {len(names)} columns, and {len(aliases)} names are given"
        raise Error(Code.BAD_ARGUMENTS, message)
    return aliases if len(aliases) == len(names) else names


def _recursion(union: exp.Expr, cte: exp.CTE, syntax: exp.Expr, block: Block) -> Rows:
    build = block.build
    if not isinstance(union, exp.Union) or is_distinct(union, build):
        raise Error(Code.UNSUPPORTED_METHOD, f"The recursive CTE {cte.alias} needs UNION ALL")
    first, *rest = operands(union)
    seed = resolve_rows(first, block)
    names, types = column_aliases(cte, seed.names), [column.type for column in seed.node.columns]
    for _ in range(_MOST_WIDENINGS):
        working = block.state.reading[id(cte)] = _working_table(cte.alias, names, types)
        steps = [resolve_rows(branch, with_first_ctes(first, block)) for branch in rest]
        nodes = tuple(rows.node for rows in (seed, *steps))
        if any(rows.is_open for rows in (seed, *steps)):
            return unknown_rows(not_implemented("WITH RECURSIVE on unknown columns"), build, nodes)
        before, types = types, common_types(union, nodes)
        if types == before:
            break
    else:
        message = f"The types of the recursive CTE {cte.alias} grow with each round: cast them"
        raise Error(Code.TYPE_MISMATCH, message)
    start, *later = (in_types(node, types, build) for node in nodes)
    step = Union(tuple(later), tuple(map(build.column, names, types))) if later[1:] else later[0]
    table = RecursiveTable(
        working.name,
        working.columns,
        _ENGINE,
        seed=start,
        step=step,
        working=working,
        most_rounds=block.settings.max_recursive_cte_evaluation_depth,
    )
    return _scan(table, syntax, build, nodes)._replace(names=names)


def _working_table(name: str, names: tuple[str, ...], types: list[DataType]) -> WorkingTable:
    if len(set(names)) < len(names):
        message = f"The columns of the recursive CTE {name} need names that differ"
        raise Error(Code.DUPLICATE_COLUMN, message)
    return WorkingTable(TableName("", name), tuple(map(ColumnDefinition, names, types)), _ENGINE)


def _scan(table: Table, syntax: exp.Expr, build: Builder, below: tuple[Node, ...] = ()) -> Rows:
    label = syntax.alias or table.name.table
    fields = tuple((build.column(f"{label}.{c.name}", c.type), c.name) for c in table.columns)
    node: Node = Scan(table, syntax.alias or None, fields, None, None, (), syntax)
    if not build.state.shares:  # the proof judges the SELECTs below, and trusts nothing above
        node = Unsupported(below, node.columns, not_implemented("WITH RECURSIVE"))
    return Rows(node, tuple(name for _, name in fields))
