"""The rows after VALUES, and the expressions among them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from sqlglot import exp

from shardjoin.coordinator.compiler import Compiler
from shardjoin.coordinator.planner import ConstantFolder, plan
from shardjoin.coordinator.runner import Runner
from shardjoin.formats.input.values import CellConverter
from shardjoin.formats.rows import IncomingBlock
from shardjoin.rewriter.resolve import resolve_expression
from shardjoin.rewriter.statements import Insert
from shardjoin.semantics.expr import Column, Expr, Literal
from shardjoin.shard.batch import to_values


@dataclass(frozen=True)
class ValuesRows:
    statement: Insert
    resolve: Callable[[exp.Expr], Expr]

    def read(self, columns: Sequence[Column], zone: str) -> Iterator[IncomingBlock]:
        rows, place = self.statement.rows or (), self.statement.row_place
        yield CellConverter(zone, self.resolve).block(rows, columns, place=place)


def resolve_cell(cell: exp.Expr, compiler: Compiler, runner: Runner) -> Expr:
    """An expression that reads no column. A subquery in it is run."""
    runner.process.check()
    if not cell.find(exp.Select):
        return ConstantFolder(compiler.scope.settings)(resolve_expression(cell, {}, compiler.scope))
    root = compiler.resolve(exp.Select(expressions=[cell.copy()])).root
    planned = plan(root, compiler.environment)
    [batch], [column] = runner.collect(planned), planned.root.columns
    return Literal(to_values(batch[column])[0], column.type)
