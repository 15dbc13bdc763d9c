"""The names that one SELECT defines, and the calls in it that need a step of their own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sqlglot import exp

from shardjoin.plan.relation import Frame, Node
from shardjoin.plan.resolved import Opaque, Subquery
from shardjoin.rewriter.resolve.namespace import ANY_COLUMN, Namespace
from shardjoin.rewriter.resolve.scope import Resolution, Scope
from shardjoin.rewriter.sql import limits, place, to_sql
from shardjoin.rewriter.sql.nodes import bare
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import Call, Column, Expr, Literal, walk
from shardjoin.semantics.functions import call, cast, is_constant
from shardjoin.semantics.settings import Settings
from shardjoin.semantics.types import UNKNOWN, DataType


class Term(NamedTuple):
    """An expression with the name that ClickHouse gives its result column."""

    expr: Expr
    name: str
    size: int = 1
    depth: int = 1

    @classmethod
    def over(cls, expr: Expr, name: str, parts: list[Term]) -> Term:
        depth = 1 + max((part.depth for part in parts), default=0)
        if depth > limits.MAX_DEPTH:
            raise limits.too_deep("An expression, once its aliases are expanded,", limits.MAX_DEPTH)
        return cls(expr, name, 1 + sum(part.size for part in parts), depth)


class Rows(NamedTuple):
    """A resolved query."""

    node: Node
    names: tuple[str, ...]

    @property
    def is_open(self) -> bool:
        """Whether it may have more columns than we know of."""
        return ANY_COLUMN in self.names


class Ordering(NamedTuple):
    expr: Expr
    descending: bool
    nulls_first: bool


class Aggregation(NamedTuple):
    """An aggregate or window function, before its arguments are columns."""

    name: str
    args: tuple[Expr, ...]
    parameters: tuple[Literal, ...]
    distinct: bool


class Over(NamedTuple):
    partition: tuple[Expr, ...] = ()
    order: tuple[Ordering, ...] = ()
    frame: Frame | None = None


@dataclass(eq=False)
class Block:
    state: Resolution
    settings: Settings
    parent: Block | None = None
    correlated: bool = False  # whether it sees its parent's columns
    level: int = 0  # of subqueries

    ctes: dict[str, exp.CTE] = field(default_factory=dict)
    aliases: dict[str, exp.Expr] = field(default_factory=dict)
    named_windows: dict[str, exp.Expr] = field(default_factory=dict)
    namespace: Namespace | None = None
    bound: Mapping[str, Term] = field(default_factory=dict)  # lambdas' parameters
    lambda_depth: int = 0

    expanding: list[str] = field(default_factory=list)  # aliases, which cannot see themselves
    reading: list[str] = field(default_factory=list)  # CTEs, likewise
    cycles: int = 0  # how often one alias came back to itself through another
    expanded: dict[str, Term] = field(default_factory=dict)
    reads: list[tuple[Expr, exp.Expr]] = field(default_factory=list)  # each name, for errors
    outer_reads: set[Column] = field(default_factory=set)

    # Each of these calls is read through a column, which a later step makes.
    aggregates: dict[Aggregation, Column] = field(default_factory=dict)
    windows: dict[tuple[Aggregation, Over], Column] = field(default_factory=dict)
    groupings: dict[tuple[Expr, ...], Column] = field(default_factory=dict)
    call_kinds: dict[Column, str] = field(default_factory=dict)  # "Aggregate" or "Window"
    unrolled: dict[Expr, Column] = field(default_factory=dict)  # arrayJoin( )
    draws: set[Expr] = field(default_factory=set)  # rand( ) and its kin
    computed: dict[Expr, Column] = field(default_factory=dict)

    @property
    def scope(self) -> Scope:
        return self.state.scope

    def child(self, *, correlated: bool, settings: Settings | None = None) -> Block:
        return Block(self.state, settings or self.settings, self, correlated, self.level)

    def subquery(self, *, correlated: bool) -> Block:
        if self.level >= limits.MAX_SUBQUERY_DEPTH:
            raise limits.too_deep("A subquery", limits.MAX_SUBQUERY_DEPTH, Code.TOO_DEEP_SUBQUERIES)
        return Block(self.state, self.settings, self, correlated, self.level + 1)

    def outwards(self) -> Iterator[Block]:
        block: Block | None = self
        while block:
            yield block
            block = block.parent

    def see(self, namespace: Namespace) -> None:
        """From now on, aliases are expanded over these columns."""
        self.namespace = namespace
        self.expanded.clear()

    def define_with(self, clause: exp.Expr | None) -> None:
        for item in clause.expressions if clause else ():
            if item.args.get("scalar"):
                self.define_alias(item.alias, item.this)
                self.define_aliases_in(item.this)
            elif self.ctes.setdefault(item.alias, item) is not item:
                message = f"CTE with name {item.alias} already exists"
                raise Error(Code.MULTIPLE_EXPRESSIONS_FOR_ALIAS, message, *place(item))

    def define_aliases_in(self, root: exp.Expr) -> None:
        """An alias is visible in the whole SELECT, wherever it is given."""
        stack = [root]
        while stack:
            node = stack.pop()
            if isinstance(node, exp.Alias):
                if isinstance(node.parent, exp.Property):  # REPLACE
                    self.aliases.setdefault(node.alias, node.this)
                else:
                    self.define_alias(node.alias, node.this)
            if not isinstance(node, exp.Subquery | exp.Lambda | exp.Identifier | exp.Literal):
                stack.extend(node.iter_expressions(reverse=True))

    def define_alias(self, name: str, value: exp.Expr) -> None:
        known = self.aliases.setdefault(name, value)
        if known is value or to_sql(bare(value)) in (name, to_sql(bare(known))):
            return
        message = f"Multiple expressions {to_sql(known)} and {to_sql(value)} for alias {name}"
        raise Error(Code.MULTIPLE_EXPRESSIONS_FOR_ALIAS, message, *place(value))

    def call(self, name: str, *args: Expr) -> Expr:
        try:
            return self._folded(call(name, *args, zone=self.settings.session_timezone))
        except Error as error:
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

    def excuse(self, error: Error, *args: Expr) -> Opaque:
        """Raise the error, unless the fault may be ours: then it waits for the planner."""
        is_ours = error.code in (Code.NOT_IMPLEMENTED, Code.UNKNOWN_FUNCTION)
        if is_ours or self.scope.lenient or any(arg.type.is_opaque for arg in args):
            return Opaque(args, UNKNOWN, error)
        raise error

    def constant(self, expr: Expr, what: str, code: Code = Code.BAD_ARGUMENTS) -> Literal:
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
