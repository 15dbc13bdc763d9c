"""ALTER TABLE, DELETE and UPDATE: every action on every shard, in one commit.

Adding, dropping or renaming a column changes only the list of parts. Changing a column's type
rewrites the parts that hold it, so a value that cannot be converted fails the statement and
leaves the table as it was.
"""

from __future__ import annotations

from collections.abc import Mapping

from sqlglot import exp

from shardjoin.coordinator.compiler import Compiler
from shardjoin.coordinator.statements.mutations import Mutator
from shardjoin.coordinator.storage.partition_actions import change_partition, materialize_ttl
from shardjoin.coordinator.storage.rewriting import rewrite, rewriting
from shardjoin.coordinator.storage.state import State
from shardjoin.coordinator.storage.table import StoredTable
from shardjoin.coordinator.storage.transaction import Transaction, Writer, transaction
from shardjoin.rewriter import actions as a
from shardjoin.rewriter import ddl
from shardjoin.rewriter.catalog import Table
from shardjoin.rewriter.ddl.names import existing
from shardjoin.rewriter.ddl.views import source_of
from shardjoin.rewriter.sql.nodes import call_node
from shardjoin.rewriter.statements import Alter
from shardjoin.semantics.errors import Code, Error, not_implemented


def alter(statement: Alter, compiler: Compiler, writer: Writer) -> None:
    scope = compiler.scope
    with statement.placed():
        if statement.cluster:
            scope.topology.cluster(statement.cluster)
        name = existing(statement.name, scope.catalog, scope.database).name
        changes_rows = not any(isinstance(each, a.SchemaAction) for each in statement.actions)
        if changes_rows and scope.catalog.tables[name].feed:
            name = scope.catalog.behind(name)  # a materialized view's rows are its table's
        with rewriting(compiler.snapshot.state.table(name).id, writer) as table:
            if table is None:
                raise Error(Code.UNKNOWN_TABLE, f"Table {name} was dropped meanwhile")
            with transaction(writer) as writing:
                table = _redefine(writing, table, statement, compiler)
                for action in statement.actions:
                    table = _change_rows(writing, table, action, statement, compiler)
                writing.commit()


def _redefine(
    writing: Transaction, table: StoredTable, statement: Alter, compiler: Compiler
) -> StoredTable:
    """The actions on the definition, which come before those on rows."""
    before = table.definition
    steps = ddl.alteration(before, statement, compiler.scope)
    for action, _ in steps:
        if isinstance(action, a.ModifyColumn) and table.parts:
            table = _fill_nulls(Mutator(writing, compiler), table, action, steps[-1][1])
    for action, definition in steps:
        # A column that is dropped and then added again is another column.
        if isinstance(action, a.DropColumn | a.RenameColumn) or definition is steps[-1][1]:
            renamed = {action.name: action.to} if isinstance(action, a.RenameColumn) else {}
            table = _define(writing, table, definition, renamed)
    if not steps:
        return table
    if any(isinstance(action, a.DropColumn) for action, _ in steps):
        _require_views_to_run(table, compiler)
    retyped = [
        s for s in table.parts.values() if any(c.stored_type for c in s.part.columns.values())
    ]
    table = rewrite(writing, table, retyped)
    if compiler.scope.settings.materialize_ttl_after_modify and any(
        map(_sets_ttl, statement.actions)
    ):
        return materialize_ttl(writing, table, None)
    return table


def _require_views_to_run(altered: StoredTable, compiler: Compiler) -> None:
    """A view that lost a column would fail every insert."""
    name, after = (
        altered.definition.name,
        compiler.seeing(compiler.snapshot.state.with_table(altered)),
    )
    for view in compiler.snapshot.catalog.tables.values():
        if (
            view.feed
            and source_of(view) == name
            and (error := _fault(view.feed, after))
            and not _fault(view.feed, compiler)
        ):
            message = f"The materialized view {view.name} reads a dropped column: {error.message}"
            raise Error(Code.ALTER_OF_COLUMN_IS_FORBIDDEN, message)


def _fault(query: exp.Expr, compiler: Compiler) -> Error | None:
    try:
        compiler.resolve(query.copy())
    except Error as error:
        return error
    return None


def _sets_ttl(action: a.AlterAction) -> bool:
    of_column = isinstance(action, a.ModifyColumn) and action.column.ttl is not None
    return of_column or isinstance(action, a.ModifyTtl)


def _define(
    writing: Transaction, table: StoredTable, definition: Table, renamed: Mapping[str, str]
) -> StoredTable:
    def change(state: State) -> State:
        now = state.find(table.id)
        if now is None or now.definition is not table.definition:
            raise Error(Code.ABORTED, f"Another statement changed {definition.name} meanwhile")
        return state.with_table(now.redefined(definition, renamed))

    if definition is table.definition:
        return table
    writing.change(change)
    return table.redefined(definition, renamed)


def _fill_nulls(
    mutator: Mutator, table: StoredTable, action: a.ModifyColumn, after: Table
) -> StoredTable:
    """A column that stops being Nullable takes its new DEFAULT in the place of NULL."""
    name, default = action.column.name, action.column.default
    types = [c.type for t in (table.definition, after) for c in t.columns if c.name == name]
    if default is None or [type_.nullable for type_ in types] != [True, False]:
        return table
    update = a.UpdateRows(((name, default),), call_node("isNull", exp.column(name, quoted=True)))
    return mutator.update(table, list(table.parts.values()), update, ())


def _change_rows(
    writing: Transaction,
    table: StoredTable,
    action: a.AlterAction,
    statement: Alter,
    compiler: Compiler,
) -> StoredTable:
    match action:
        case a.SchemaAction():
            return table
        case a.Mutation():
            _require_rows(table.definition, statement)
            table.require_writable()
            return Mutator(writing, compiler).mutate(table, action)
        case a.PartitionAction():
            _require_rows(table.definition, statement)
            return change_partition(writing, table, action, compiler.table)
        case a.UnsupportedAction():
            raise not_implemented(action.feature)
    raise Error(Code.LOGICAL_ERROR, f"Unknown action {type(action).__name__}")


def _require_rows(table: Table, statement: Alter) -> None:
    if not table.engine.holds_rows:
        code = Code.BAD_ARGUMENTS if statement.lightweight else Code.NOT_IMPLEMENTED
        hint = f": name {target.local}" if (target := table.distributed) else ""
        raise Error(code, f"{table.name} is a {table.engine} table, with no rows of its own{hint}")
