"""Making typed expressions and new columns, under one SELECT's settings. It knows no names."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from shardjoin.plan.resolved import Opaque, Subquery
from shardjoin.plan.topology import ShardMap
from shardjoin.rewriter.resolve.scope import Resolution, Scope, label_of
from shardjoin.rewriter.resolve.unbound import Unbound, UnboundCall, sample_of
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import Call, Column, Expr, Literal, columns_in, walk
from shardjoin.semantics.functions import call, cast, is_constant, is_deterministic
from shardjoin.semantics.settings import Settings
from shardjoin.semantics.types import UNKNOWN, DataType


class Member(NamedTuple):
    """One server of a cluster."""

    shard: ShardMap  # of its shard alone
    host: str


@dataclass(frozen=True)
class Builder:
    state: Resolution
    settings: Settings
    view_arguments: Mapping[str, Expr] | None = None  # inside a view: its only parameters
    member: Member | None = None  # inside cluster( ): whose tables are read

    @classmethod
    def of(cls, scope: Scope, *, shares: bool = False) -> Builder:
        return cls(Resolution(scope, shares), scope.settings)

    @property
    def scope(self) -> Scope:
        return self.state.scope

    def column(self, name: str, type_: DataType) -> Column:
        """A column with an id of its own, as near to `name` as that allows."""
        return Column(self.state.new_id(name), type_)

    def copy(self, column: Column) -> Column:
        return self.column(label_of(column), column.type)

    def call(self, name: str, *args: Expr) -> Expr:
        if any(isinstance(arg, Unbound) for arg in args):
            sample = self.call(name, *map(sample_of, args))
            return UnboundCall(sample.type, sample, name, args, self.settings.session_timezone)
        try:
            return self._folded(call(name, *args, zone=self.settings.session_timezone))
        except Error as error:
            needs_constant = error.code == Code.ILLEGAL_COLUMN
            if needs_constant and (known := tuple(map(self._evaluated, args))) != args:
                result = self.call(name, *known)  # which may take a zone into its type and no more
                is_nullable = any(arg.type.nullable for arg in known)
                return self.cast(result, result.type.or_null()) if is_nullable else result
            return replace(self.excuse(error, *args), label=name)

    def cast(self, expr: Expr, type_: DataType) -> Expr:
        try:
            return self._folded(cast(expr, type_, self.settings.session_timezone))
        except Error as error:
            return self.excuse(error, expr)

    def _folded(self, expr: Expr) -> Expr:
        """The next signature may need the value, as that of `round(x, 1 + 1)` does."""
        if self.scope.fold and isinstance(expr, Call) and is_constant(expr):
            return self.scope.fold(expr)
        return expr

    def _evaluated(self, expr: Expr) -> Expr:
        """Its value, if it is a constant but for subqueries that can run now."""
        queries = [node.query for node in walk(expr) if isinstance(node, Subquery)]
        in_recursion = any(self.state.reading.values())
        if not (queries and self.scope.evaluate) or in_recursion or columns_in(expr):
            return expr
        if any(map(self.state.outer_reads.get, queries)) or not _is_repeatable(expr):
            return expr
        self.scope.note_volatile("a subquery's value")
        return self.scope.evaluate(expr)

    def excuse(self, error: Error, *args: Expr) -> Opaque:
        """Raise the error, unless the fault may be ours: then it waits for the planner."""
        is_ours = error.code in (Code.NOT_IMPLEMENTED, Code.UNKNOWN_FUNCTION)
        if is_ours or self.scope.lenient or any(arg.type.is_opaque for arg in args):
            return Opaque(args, UNKNOWN, error)
        raise error

    def constant(self, expr: Expr, what: str, code: Code = Code.BAD_ARGUMENTS) -> Literal:
        if (known := self._evaluated(expr)) is not expr and isinstance(known, Literal):
            return known if known.value is None else replace(known, type=known.type.plain)
        for node in walk(expr):
            if isinstance(node, Opaque):
                raise node.error
            if isinstance(node, Subquery):
                raise not_implemented(f"A subquery as {what}")
        if not isinstance(expr, Literal) and self.scope.fold:
            expr = self.scope.fold(expr)
        if isinstance(expr, Literal):
            return expr
        raise Error(code, f"{what[0].upper()}{what[1:]} must be a constant")


def _is_repeatable(expr: Expr) -> bool:
    """Whether another use of it in the statement, which runs it again, gets the same value."""
    queries = (node.query for node in walk(expr) if isinstance(node, Subquery))
    steps = (step for query in queries for step in query.walk())
    return is_deterministic(expr) and all(
        _is_repeatable(inner) for step in steps for inner in step.expressions
    )
