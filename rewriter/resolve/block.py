"""One SELECT, while it is resolved. Code that needs just one of its parts is given that part."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.names import Lambdas, Names
from shardjoin.rewriter.resolve.pending import PendingCalls
from shardjoin.rewriter.resolve.scope import Resolution, Scope
from shardjoin.rewriter.sql import limits
from shardjoin.semantics.errors import Code
from shardjoin.semantics.settings import Settings


@dataclass(frozen=True)
class Block:
    build: Builder
    names: Names = field(default_factory=Names)
    level: int = 0  # of subqueries
    lambdas: Lambdas = field(default_factory=Lambdas)
    pending: PendingCalls = field(default_factory=PendingCalls)

    @property
    def state(self) -> Resolution:
        return self.build.state

    @property
    def scope(self) -> Scope:
        return self.build.scope

    @property
    def settings(self) -> Settings:
        return self.build.settings

    def child(self, settings: Settings | None = None) -> Block:
        """A SELECT that sees all that this block does."""
        build = replace(self.build, settings=settings) if settings else self.build
        return Block(build, Names(self.names, correlated=True), self.level)

    def subquery(self, *, correlated: bool) -> Block:
        return self.nested(Names(self.names, correlated))

    def nested(self, names: Names) -> Block:
        if self.level >= limits.MAX_SUBQUERY_DEPTH:
            raise limits.too_deep("A subquery", limits.MAX_SUBQUERY_DEPTH, Code.TOO_DEEP_SUBQUERIES)
        return Block(self.build, names, self.level + 1)
