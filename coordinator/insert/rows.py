"""The rows of an INSERT, as steps of a plan that give every stored column in its own type."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import BinaryIO, cast

from sqlglot import exp

from shardjoin.coordinator.compiler import Compiler
from shardjoin.coordinator.insert.replay import Replay
from shardjoin.coordinator.insert.values import ValuesRows, resolve_cell
from shardjoin.coordinator.planner.environment import Batches, Environment
from shardjoin.coordinator.runner import Runner
from shardjoin.coordinator.storage.columns import (
    columns_of,
    defaults_of,
    fresh_suffix,
    stored_columns,
)
from shardjoin.formats.rows import IncomingRows, complete_rows
from shardjoin.plan.node import Node
from shardjoin.plan.physical import Input
from shardjoin.plan.relation import Project
from shardjoin.plan.resolved import Scan
from shardjoin.rewriter.catalog import Table
from shardjoin.rewriter.resolve import Scope, refusal
from shardjoin.rewriter.statements import Insert
from shardjoin.semantics.errors import Code, Error, near
from shardjoin.semantics.expr import Column, Expr, columns_in
from shardjoin.semantics.functions import call, convert_for_insert
from shardjoin.semantics.functions import cast as cast_to
from shardjoin.semantics.quoting import to_bytes

INPUT = "inserted rows"


@dataclass(frozen=True)
class NewRows:
    root: Node
    columns: Mapping[str, Column]  # by name; `root` has at least the stored ones
    inputs: Mapping[str, Batches] = field(default_factory=dict)
    environment: Environment | None = None  # of the tables that a SELECT's rows are read from
    stays: bool = False  # they are read from a local table on every shard, and need not move


def given_columns(table: Table, names: Sequence[str] | None) -> list[str]:
    if names is None:
        return [c.name for c in table.columns if c.in_star]
    kinds = {c.name: c.default_kind for c in table.columns if c.default_kind != "ALIAS"}
    seen = set()
    for name in names:
        if name not in kinds:
            message = f"No such column {name} in table {table.name}{near(name, kinds)}"
            raise Error(Code.NO_SUCH_COLUMN_IN_TABLE, message)
        if kinds[name] == "MATERIALIZED":
            raise Error(Code.ILLEGAL_COLUMN, f"Cannot insert column {name}: it is MATERIALIZED")
        if name in seen:
            raise Error(Code.DUPLICATE_COLUMN, f"Column {name} is named more than once")
        seen.add(name)
    return list(names)


def sent_rows(data: IncomingRows, table: Table, given: Sequence[str], scope: Scope) -> NewRows:
    """VALUES, a file or a client's data, which the coordinator reads and converts."""
    columns, zone = columns_of(table), scope.settings.session_timezone
    defaults = defaults_of(table, columns, given, scope)
    header = tuple(columns[column.name] for column in stored_columns(table))
    batches = complete_rows(data, [columns[n] for n in given], defaults, zone)
    stored = (batch.select(header) for batch in batches)
    if isinstance(data, ValuesRows):  # a mistake in them is found before any node is called
        stored = (batch for batch in list(stored))
    return NewRows(Input(INPUT, header), columns, {INPUT: Replay(stored)})


def selected_rows(
    query: exp.Expr, table: Table, given: Sequence[str], compiler: Compiler
) -> NewRows:
    compiler = compiler.across_shards(query)
    root = compiler.resolve(query).root
    if any(column.type.is_opaque for column in root.columns) and (error := refusal(root)):
        raise error  # and not that its column cannot be converted
    if len(root.columns) != len(given):
        raise Error(
            Code.NUMBER_OF_COLUMNS_DOESNT_MATCH,
            f"The SELECT gives {len(root.columns)} columns, and {table.name} takes {len(given)}",
        )
    return _selected(root, dict(zip(given, root.columns, strict=True)), table, compiler)


def view_rows(query: exp.Expr, table: Table, compiler: Compiler) -> NewRows:
    """A materialized view's columns go to its table by name, each through a plain CAST."""
    resolved, zone = compiler.resolve(query), compiler.scope.settings.session_timezone
    types = {column.name: column.type for column in table.columns if column.default_kind != "ALIAS"}
    outputs = dict(zip(resolved.names, resolved.root.columns, strict=True))
    suffix = fresh_suffix("#fed", resolved.root)
    given = {name: Column(name + suffix, types[name]) for name in outputs if name in types}
    items = tuple((c, cast_to(outputs[name], c.type, zone)) for name, c in given.items())
    return _selected(Project(resolved.root, items), given, table, compiler)


def statement_rows(
    statement: Insert,
    sent: IncomingRows | BinaryIO | None,
    table: Table,
    compiler: Compiler,
    runner: Runner,
) -> NewRows:
    given = given_columns(table, statement.columns)
    if statement.query is not None:
        return selected_rows(statement.query, table, given, compiler)
    return sent_rows(data_of(statement, sent, compiler, runner), table, given, compiler.scope)


def _selected(root: Node, given: Mapping[str, Column], table: Table, compiler: Compiler) -> NewRows:
    scans = (node for node in root.walk() if isinstance(node, Scan))
    stays = any(scan.table.name in compiler.scope.whole for scan in scans)
    rows = _converted(root, given, table, compiler.scope)
    return replace(rows, environment=compiler.environment, stays=stays)


def passed_on(rows: NewRows, distributed: Table, local: Table, scope: Scope) -> NewRows:
    """A Distributed table's rows, as its local table stores them."""
    sent = {column.name: column.type for column in stored_columns(distributed)}
    stored = {column.name: column.type for column in stored_columns(local)}
    if sent == stored:
        return rows
    if lost := [name for name in sent if name not in stored]:
        message = f"{distributed.name} has a column {lost[0]} that {local.name} does not store"
        raise Error(Code.NO_SUCH_COLUMN_IN_TABLE, message)
    return _converted(rows.root, {n: rows.columns[n] for n in sent}, local, scope)


def _converted(root: Node, given: Mapping[str, Column], table: Table, scope: Scope) -> NewRows:
    columns, zone = columns_of(table, fresh_suffix("#new", root)), scope.settings.session_timezone
    defaults = defaults_of(table, columns, given, scope)
    items: dict[Column, Expr] = {}
    for name, source in given.items():
        column = columns[name]
        if column in defaults and source.type.nullable and not column.type.nullable:
            # A NULL takes the column's DEFAULT, which may read columns that come later.
            or_null = Column(f"{column.id}?", column.type.or_null())
            filled = call("ifNull", or_null, defaults[column], zone=zone)
            defaults[column], column = cast_to(filled, column.type, zone), or_null
        else:
            defaults.pop(column, None)
        items[column] = convert_for_insert(source, column.type, name, zone)
    root = Project(root, tuple(items.items()))
    for step in _steps(defaults):
        root = Project(root, (*((column, column) for column in root.columns), *step.items()))
    return NewRows(root, columns)


def _steps(defaults: Mapping[Column, Expr]) -> list[dict[Column, Expr]]:
    """The defaults in order, cut wherever one reads another of the same step."""
    steps: list[dict[Column, Expr]] = []
    for column, default in defaults.items():
        if not steps or not columns_in(default).isdisjoint(steps[-1]):
            steps.append({})
        steps[-1][column] = default
    return steps


def data_of(
    statement: Insert, sent: IncomingRows | BinaryIO | None, compiler: Compiler, runner: Runner
) -> IncomingRows:
    """Wherever the statement says that its rows are. `sent` came apart from its text."""
    files, settings = compiler.files, runner.settings
    resolve = partial(resolve_cell, compiler=compiler, runner=runner)
    if statement.rows is not None:
        return ValuesRows(statement, resolve)
    if file := statement.infile:
        rows = files.open(file.path, statement.format, settings, file.compression)
    elif statement.data is not None:
        rows = files.decode(to_bytes(statement.data), statement.format or "Values", settings)
    elif sent is None:
        raise Error(Code.NO_DATA_TO_INSERT, "No data to insert")
    elif isinstance(sent, io.IOBase):
        rows = files.decode(cast(BinaryIO, sent), statement.format or "Values", settings)
    else:
        return cast(IncomingRows, sent)
    return replace(rows, options=replace(rows.options, resolve=resolve))
