"""The names that one SELECT defines, inside those of the SELECTs around it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from sqlglot import exp

from shardjoin.plan.node import Node
from shardjoin.rewriter.resolve.namespace import Namespace
from shardjoin.rewriter.resolve.term import Term
from shardjoin.rewriter.sql import place, to_sql
from shardjoin.rewriter.sql.nodes import bare
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Column, Expr


@dataclass
class Aliases:
    """An alias is visible in the whole SELECT, wherever it is given, and is expanded on use."""

    defined: dict[str, exp.Expr] = field(default_factory=dict)
    expanding: list[str] = field(default_factory=list)  # these cannot see themselves
    expanded: dict[str, Term] = field(default_factory=dict)
    cycles: int = 0  # how often one came back to itself through another

    def __contains__(self, name: object) -> bool:
        return name in self.defined

    def define(self, name: str, value: exp.Expr) -> None:
        known = self.defined.setdefault(name, value)
        if known is value or to_sql(bare(value)) in (name, to_sql(bare(known))):
            return
        message = f"Multiple expressions {to_sql(known)} and {to_sql(value)} for alias {name}"
        raise Error(Code.MULTIPLE_EXPRESSIONS_FOR_ALIAS, message, *place(value))

    def define_all_in(self, root: exp.Expr) -> None:
        stack = [root]
        while stack:
            node = stack.pop()
            if isinstance(node, exp.Alias):
                if isinstance(node.parent, exp.Property):  # REPLACE
                    self.defined.setdefault(node.alias, node.this)
                else:
                    self.define(node.alias, node.this)
            if not isinstance(node, exp.Subquery | exp.Lambda | exp.Identifier | exp.Literal):
                stack.extend(node.iter_expressions(reverse=True))


@dataclass(eq=False)
class Names:
    outer: Names | None = None
    correlated: bool = False  # whether it sees the columns of `outer`
    with_clause: exp.Expr | None = None
    materialized: dict[str, Node] = field(default_factory=dict)  # those of its CTEs
    aliases: Aliases = field(default_factory=Aliases)
    windows: dict[str, exp.Expr] = field(default_factory=dict)
    namespace: Namespace | None = None
    reads: list[tuple[Expr, exp.Expr]] = field(default_factory=list)  # each name, for errors
    outer_reads: set[Column] = field(default_factory=set)

    def outwards(self) -> Iterator[Names]:
        names: Names | None = self
        while names:
            yield names
            names = names.outer

    def see(self, namespace: Namespace) -> None:
        """From now on, aliases are expanded over these columns."""
        self.namespace = namespace
        self.aliases.expanded.clear()

    def define_with(self, clause: exp.Expr | None) -> None:
        self.with_clause, ctes = clause, set()
        for item in clause.expressions if clause else ():
            if item.args.get("scalar"):
                self.aliases.define(item.alias, item.this)
                self.aliases.define_all_in(item.this)
            elif item.alias in ctes:
                message = f"CTE with name {item.alias} already exists"
                raise Error(Code.MULTIPLE_EXPRESSIONS_FOR_ALIAS, message, *place(item))
            else:
                ctes.add(item.alias)

    def defining(self, cte: exp.Expr) -> Names | None:
        return next((names for names in self.outwards() if names.with_clause is cte.parent), None)


@dataclass
class Lambdas:
    """The lambdas around the expression that is being resolved."""

    bound: Mapping[str, Term] = field(default_factory=dict)  # their parameters
    depth: int = 0

    @contextmanager
    def binding(self, bound: Mapping[str, Term], *, deeper: bool = False) -> Iterator[None]:
        """For a while, these are all the parameters."""
        before = self.bound, self.depth
        self.bound, self.depth = bound, self.depth + deeper
        try:
            yield
        finally:
            self.bound, self.depth = before
