"""DELETE, UPDATE, and CLEAR and MATERIALIZE COLUMN.

A part never changes, so a mutation writes anew each part that holds a row which it touches:

    SELECT _part, … WHERE condition      the planner's usual work, subqueries and pruning included
              │
    each of those parts, on its shard:   read → filter or assign → write

The second step tests a plain condition again. Any other, with a subquery or rand(), is computed
once, by the first step, which then gives the positions of the rows too.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from sqlglot import exp

from shardjoin.coordinator.compiler import Compiler
from shardjoin.coordinator.insert.constraints import with_even_nested
from shardjoin.coordinator.planner import plan
from shardjoin.coordinator.storage.columns import columns_of, defaults_of, fresh_suffix
from shardjoin.coordinator.storage.partition_actions import chosen_parts, materialize_ttl
from shardjoin.coordinator.storage.rewriting import rewrite
from shardjoin.coordinator.storage.state import State
from shardjoin.coordinator.storage.steps import Columns
from shardjoin.coordinator.storage.table import StoredPart, StoredTable
from shardjoin.coordinator.storage.transaction import Transaction
from shardjoin.formats.result import by_position
from shardjoin.plan.logical import extend
from shardjoin.plan.node import Node
from shardjoin.plan.part import PART_OFFSET
from shardjoin.plan.relation import Filter
from shardjoin.rewriter import actions as a
from shardjoin.rewriter.catalog import Table
from shardjoin.rewriter.ddl.mutations import (
    cleared_columns,
    materialized_column,
    require_one_value,
    updated_columns,
)
from shardjoin.rewriter.resolve import Scope, resolve_expression
from shardjoin.rewriter.resolve.standalone import default_values
from shardjoin.rewriter.sql.nodes import call_node
from shardjoin.semantics.engines import MergeTreeEngine
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Column, Expr, Literal
from shardjoin.semantics.functions import call, cast, is_deterministic, literal
from shardjoin.semantics.types import UINT8, UINT64, Value, array_of
from shardjoin.shard.batch import to_values

Edit = Callable[[Node, Columns, Expr], tuple[Node, Columns]]  # of the rows where the Expr holds


@dataclass(frozen=True)
class Mutator:
    """Stages mutations of one table. Each method gives the table as it will then be."""

    writing: Transaction
    compiler: Compiler

    def mutate(self, table: StoredTable, action: a.Mutation) -> StoredTable:
        definition = table.definition
        if isinstance(action, a.MaterializeTtl):
            return materialize_ttl(self.writing, table, action.partition)
        table, parts = chosen_parts(self.writing, table, action.partition)
        match action:
            case a.DeleteRows():
                return self._edit(table, parts, action.condition, None)
            case a.UpdateRows():
                return self.update(table, parts, action, updated_columns(definition, action))
            case a.ClearColumn():
                names, dependents = cleared_columns(definition, action)
                return self._compute_again(self._clear(table, parts, names), parts, dependents)
            case a.MaterializeColumn():
                column = materialized_column(definition, action)
                if column.default_kind == "MATERIALIZED":  # a DEFAULT keeps the values it has
                    table = self._clear(table, parts, [column.name])
                now = (table.parts[stored.part.name] for stored in parts)
                return rewrite(
                    self.writing, table, [s for s in now if column.name not in s.part.columns]
                )
        raise Error(Code.LOGICAL_ERROR, f"Unknown mutation {type(action).__name__}")

    def update(
        self,
        table: StoredTable,
        parts: Sequence[StoredPart],
        action: a.UpdateRows,
        dependents: Sequence[str],
    ) -> StoredTable:
        """`dependents` are the MATERIALIZED columns to compute again, in their order."""
        scope, definition = self.compiler.scope, table.definition
        columns = columns_of(definition)
        values = {
            name: cast(
                self._value(table, tree), columns[name].type, scope.settings.session_timezone
            )
            for name, tree in action.assignments
        }
        edit = partial(_assigned, definition, values, dependents, scope)
        return self._edit(table, parts, action.condition, edit)

    def _clear(
        self, table: StoredTable, parts: Sequence[StoredPart], names: Iterable[str]
    ) -> StoredTable:
        def cleared(now: StoredTable) -> StoredTable:
            for name in names:
                now = now.cleared(name, (s for s in parts if s.part.name in now.parts))
            return now

        def change(state: State) -> State:
            return state.with_table(cleared(now)) if (now := state.find(table.id)) else state

        self.writing.change(change)
        return cleared(table)

    def _compute_again(
        self, table: StoredTable, parts: Sequence[StoredPart], names: Sequence[str]
    ) -> StoredTable:
        """They are stored, so that a later change of their expressions leaves them as they are."""
        edit = partial(_assigned, table.definition, {}, names, self.compiler.scope)
        now = [table.parts[stored.part.name] for stored in parts] if names else []
        return rewrite(self.writing, table, now, lambda rows, c: edit(rows, c, literal(1)))

    def _edit(
        self, table: StoredTable, parts: Sequence[StoredPart], where: exp.Expr, edit: Edit | None
    ) -> StoredTable:
        """With no `edit`, the rows go."""
        require_one_value(where)
        plain = _plain_condition(where, table.definition, self.compiler.scope)
        hits = self._hits(table, where, with_offsets=plain is None)
        touched = [stored for stored in parts if stored.part.name in hits]
        if edit is None:
            whole = [stored for stored in touched if hits[stored.part.name][0] == stored.part.rows]
            self.writing.swap(table, whole, ())
            table = table.with_parts((), {stored.part.name for stored in whole})
            touched = [stored for stored in touched if stored.part.name in table.parts]
        change = edit or _deleted
        if plain is not None:
            return rewrite(self.writing, table, touched, lambda rows, c: change(rows, c, plain))
        for stored in touched:
            offsets = Literal(hits[stored.part.name][1], array_of(UINT64))
            test = call("in", Column(PART_OFFSET, UINT64), offsets)
            transform = partial(_with_test, change, test)
            table = rewrite(self.writing, table, [stored], transform, virtual=[PART_OFFSET])
        return table

    def _hits(
        self, table: StoredTable, where: exp.Expr, *, with_offsets: bool
    ) -> dict[str, tuple[Value, Value]]:
        """By part: in how many rows the condition holds, and in which."""
        offsets = (
            call_node("groupArray", exp.column("_part_offset")) if with_offsets else exp.Null()
        )
        name = table.definition.name
        select = exp.Select(
            expressions=[exp.column("_part"), call_node("count"), offsets],
            from_=exp.From(this=exp.table_(name.table, db=name.database)),
            where=exp.Where(this=where.copy()),
            group=exp.Group(expressions=[exp.column("_part")]),
        )
        compiler = self._reader(table)
        if compiler.covers_shards or not with_offsets:
            readers = [compiler.across_shards(select, name)]
        else:  # as in ClickHouse, each shard runs the subqueries on its own tables
            readers = [compiler.on(site) for site in {s.home for s in table.parts.values()}]
        rows = (row for reader in readers or [compiler] for row in self._rows(select, reader)[1])
        return {part.decode(): (n, at) for part, n, at in rows if isinstance(part, bytes)}

    def _value(self, table: StoredTable, tree: exp.Expr) -> Expr:
        """Its scalar subqueries are computed first."""
        scope, holder = self.compiler.scope, exp.Paren(this=tree.copy())
        known = _readable(table.definition, scope)
        for node in list(holder.walk(prune=lambda node: isinstance(node, exp.Subquery))):
            if isinstance(node, exp.Subquery) and not isinstance(node.parent, exp.In | exp.Exists):
                select = exp.Select(expressions=[node.copy()])
                (column,), ((value,),) = self._rows(
                    select, self._reader(table).across_shards(select)
                )
                name = f"_subquery_{len(known)}"
                known[name] = Literal(value, column.type)
                node.replace(exp.column(name))
        return resolve_expression(holder.this, known, scope)

    def _reader(self, table: StoredTable) -> Compiler:
        """It sees all of the table, with each version of a row, as earlier actions left it."""
        if not isinstance(table.definition.engine, MergeTreeEngine):  # which alone shows its parts
            table = replace(table, definition=replace(table.definition, engine=MergeTreeEngine()))
        compiler = self.compiler.seeing(self.compiler.snapshot.state.with_table(table))
        settings = replace(compiler.scope.settings, final=False)
        return replace(compiler, scope=replace(compiler.scope, settings=settings))

    def _rows(
        self, select: exp.Expr, compiler: Compiler
    ) -> tuple[Sequence[Column], list[tuple[Value, ...]]]:
        root = compiler.resolve(select).root
        batches = self.writing.writer.runner.collect(plan(root, compiler.environment), writes=True)
        arrays = (by_position(batch, root.columns).arrays.values() for batch in batches)
        return root.columns, [r for each in arrays for r in zip(*map(to_values, each), strict=True)]


def _readable(table: Table, scope: Scope) -> dict[str, Expr]:
    """The stored columns, and each ALIAS as an expression over them."""
    columns = columns_of(table)
    stored: dict[str, Expr] = {c.name: columns[c.name] for c in table.columns if c.is_stored}
    computed = default_values(table.columns, stored, scope)
    return stored | {c.name: value for c, value in computed if c.default_kind == "ALIAS"}


def _plain_condition(where: exp.Expr, table: Table, scope: Scope) -> Expr | None:
    """If it reads only the row, and gives the same each time. The SELECT reports any mistake."""
    try:
        condition = resolve_expression(where, _readable(table, scope), scope)
        holds = call("ifNull", call("notEquals", condition, literal(0)), literal(0))
    except Error:
        return None
    return holds if is_deterministic(holds) else None


def _with_test(edit: Edit, test: Expr, rows: Node, columns: Columns) -> tuple[Node, Columns]:
    return edit(rows, columns, test)


def _deleted(rows: Node, columns: Columns, test: Expr) -> tuple[Node, Columns]:
    return Filter(rows, call("not", test)), columns


def _assigned(
    table: Table,
    values: Mapping[str, Expr],
    dependents: Sequence[str],
    scope: Scope,
    rows: Node,
    columns: Columns,
    test: Expr,
) -> tuple[Node, Columns]:
    """Every value is computed from the row as it was."""
    suffix, now = fresh_suffix("#updated", rows), dict(columns)
    chosen = Column(suffix, UINT8)
    rows = extend(rows, [(chosen, cast(test, UINT8))])

    def assign(name: str, value: Expr) -> tuple[Column, Expr]:
        old = columns[name]
        now[name] = Column(old.id + suffix, old.type)
        return now[name], cast(call("if", chosen, value, old), old.type)

    rows = extend(rows, [assign(name, value) for name, value in values.items()])
    for name in dependents:
        rows = extend(rows, [assign(name, defaults_of(table, now, (), scope)[now[name]])])
    return with_even_nested(rows, now, table, values), now
