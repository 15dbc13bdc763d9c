"""What ALTER TABLE does to a table's definition.

The actions apply in order and the result is checked once, so one statement may add a column and
sort by it, or drop a column and the index that reads it.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from shardjoin.rewriter import actions as a
from shardjoin.rewriter.catalog import Element, Table, TableProjection
from shardjoin.rewriter.ddl import alter_columns
from shardjoin.rewriter.ddl.checks import check_defaults, check_definition, check_elements
from shardjoin.rewriter.ddl.engines import sorted_by
from shardjoin.rewriter.ddl.inlining import inlined
from shardjoin.rewriter.ddl.mentions import column_names, mentioned
from shardjoin.rewriter.ddl.text import with_ddl
from shardjoin.rewriter.ddl.views import make_view, with_feed
from shardjoin.rewriter.declarations import Name
from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.sql import to_sql
from shardjoin.rewriter.statements import Alter, CreateView
from shardjoin.semantics.engines import MergeTreeEngine
from shardjoin.semantics.errors import Code, Error, near, not_implemented
from shardjoin.semantics.settings.tables import check_table_settings

_OF_COLUMNS = (a.AddColumn, a.ModifyColumn, a.DropColumn, a.RenameColumn)


def alteration(table: Table, statement: Alter, scope: Scope) -> list[tuple[a.SchemaAction, Table]]:
    """Each action that changes the definition, with the table after it. The last has its `ddl`."""
    scope = replace(scope, load_dictionary=None)  # a definition reads no rows
    steps, after = [], table
    for action in statement.actions:
        if isinstance(action, a.SchemaAction):
            if not scope.lenient:
                _require_supported(table, action)
            action = inlined(action, scope)
            if (changed := _after(after, action, scope)) is not after:
                steps.append((action, after := changed))
    if not steps:
        return []
    if not (scope.lenient or after.view or after.feed or after.dictionary):
        _check(table, after, [action for action, _ in steps], scope)
    return [*steps[:-1], (steps[-1][0], with_ddl(after))]


def _check(before: Table, after: Table, actions: Sequence[a.SchemaAction], scope: Scope) -> None:
    """Tables grow to hundreds of columns one ALTER at a time, so an addition is checked alone."""
    if all(map(_only_adds, actions)):
        check_defaults(after, scope, sound=column_names(before))
        check_elements(after, scope, sound=before.elements)
    else:
        check_defaults(after, scope)
        check_definition(after, scope)
        _check_new_sorting(before, after)


def _only_adds(action: a.SchemaAction) -> bool:
    if isinstance(action, a.AddColumn):
        return action.column.ttl is None
    harmless = a.AddElement | a.DropElement | a.ModifyComment
    return isinstance(action, harmless) or alter_columns.only_comments(action)


def _require_supported(table: Table, action: a.SchemaAction) -> None:
    is_comment = isinstance(action, a.ModifyComment) or alter_columns.only_comments(action)
    if table.view or table.feed or table.dictionary:
        supported = is_comment or (isinstance(action, a.ModifyQuery) and not table.dictionary)
    elif isinstance(table.engine, MergeTreeEngine):
        supported = not isinstance(action, a.ModifyQuery)
    else:
        supported = is_comment or isinstance(action, (*_OF_COLUMNS, a.ModifySettings))
    if not supported:
        words = re.sub("(?<=.)(?=[A-Z])", " ", type(action).__name__).upper()
        if isinstance(action, a.AddElement | a.DropElement | a.RebuildElement):
            words = "Changing an index, a projection or a constraint"
        raise not_implemented(f"{words} on a {table.engine} table")


def _after(table: Table, action: a.SchemaAction, scope: Scope) -> Table:
    match action:
        case a.AddColumn():
            return alter_columns.added(table, action, scope)
        case a.ModifyColumn():
            return alter_columns.modified(table, action, scope)
        case a.DropColumn():
            return alter_columns.dropped(table, action, scope)
        case a.RenameColumn():
            return alter_columns.renamed(table, action, scope)
        case a.AddElement():
            return _with_element(table, action, scope)
        case a.DropElement():
            gone = _element(table, action.kind, action.name, action.if_exists or scope.lenient)
            return replace(table, elements=tuple(e for e in table.elements if e is not gone))
        case a.RebuildElement() | a.TuneStorage():
            return table
        case a.ModifyOrderBy():
            primary = table.order_by if table.primary_key is None else table.primary_key
            return replace(sorted_by(table, action.key), primary_key=primary)
        case a.ModifySampleBy():
            return replace(table, sample_by=action.key)
        case a.ModifyTtl():
            if not (action.rules or table.ttl or scope.lenient):
                raise Error(Code.BAD_ARGUMENTS, f"Table {table.name} has no TTL to remove")
            return replace(table, ttl=action.rules)
        case a.ModifySettings():
            if not scope.lenient:
                check_table_settings(table.engine, action.changes)
            settings = {**table.settings, **action.changes}
            return replace(table, settings={n: v for n, v in settings.items() if v is not None})
        case a.ModifyComment():
            return replace(table, comment=action.comment)
        case a.ModifyQuery() if table.view:
            view = CreateView(Name(*table.name), action.query, comment=table.comment)
            return make_view(view, table.name, scope)
        case a.ModifyQuery():
            return with_feed(table, action.query, scope) if table.feed else table
    raise Error(Code.LOGICAL_ERROR, f"Unknown action {type(action).__name__}")


def _element(table: Table, kind: type[Element], name: str, may_lack: bool) -> Element | None:
    of_kind = {e.name: e for e in table.elements if isinstance(e, kind)}
    if name not in of_kind and not may_lack:
        code = Code.NO_SUCH_PROJECTION_IN_TABLE if kind is TableProjection else Code.BAD_ARGUMENTS
        message = f"Table {table.name} has no such index, projection or constraint: {name}"
        raise Error(code, message + near(name, of_kind))
    return of_kind.get(name)


def _with_element(table: Table, action: a.AddElement, scope: Scope) -> Table:
    new, elements = action.element, list(table.elements)
    if (action.if_not_exists or scope.lenient) and _element(table, type(new), new.name, True):
        return table
    after = _element(table, type(new), action.after, scope.lenient) if action.after else None
    position = elements.index(after) + 1 if after else 0 if action.first else len(elements)
    elements.insert(position, new)
    return replace(table, elements=tuple(elements))


def _check_new_sorting(before: Table, after: Table) -> None:
    """Parts stay sorted only if what the key gains is the same in every row that they hold."""
    old = iter(map(to_sql, before.order_by))
    expected, gained = next(old, None), []
    for part in after.order_by:
        if to_sql(part) == expected:
            expected = next(old, None)
        else:
            gained.append(part)
    read = mentioned(gained, column_names(after))
    for column in after.columns:
        if column.name in read and (column.name in column_names(before) or column.default):
            message = (
                f"The sorting key can gain only columns that the same ALTER adds, with no default, "
                f"and {column.name} is not one"
            )
            raise Error(Code.BAD_ARGUMENTS, message)
