"""What a statement is resolved against, and what is counted while it is."""

from __future__ import annotations

import time
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from sqlglot import exp

from shardjoin.plan.dictionary import LoadedDictionary
from shardjoin.plan.node import Node
from shardjoin.plan.topology import Topology
from shardjoin.rewriter.catalog import Catalog, Table, TableName
from shardjoin.rewriter.resolve.term import Term
from shardjoin.rewriter.resolve.totals import Totals
from shardjoin.rewriter.sql import limits
from shardjoin.semantics.cancellation import checkpoint
from shardjoin.semantics.errors import Error
from shardjoin.semantics.expr import Column, Expr, Literal
from shardjoin.semantics.settings import Settings
from shardjoin.semantics.types import DataType
from shardjoin.semantics.wording import shortened

LAMBDA_PREFIX = "λ"  # of the ids of lambdas' parameters, and of no others

# Gives the term for an expression's syntax. It gets the usual way to resolve it, and the rows
# whose columns it can read.
TermHook: TypeAlias = Callable[[exp.Expr, Callable[[], Term], Node | None], Term]


def label_of(column: Column) -> str:
    """Its id without the number that makes it unique."""
    return column.id.partition("#")[0]


@dataclass(frozen=True)
class Scope:
    catalog: Catalog
    topology: Topology
    database: str
    settings: Settings
    parameters: Mapping[str, object] = field(default_factory=dict)
    fold: Callable[[Expr], Expr] | None = None  # computes constants, such as a LIMIT
    describe_file: Callable[[str, str | None], Sequence[tuple[str, DataType]]] | None = None
    load_dictionary: Callable[[Table], LoadedDictionary] | None = None
    # Runs the subqueries of an expression whose value decides a type or a step, as a LIMIT's does.
    evaluate: Callable[[Expr], Literal] | None = None
    # Is told of whatever could resolve otherwise next time, with the same tables and settings.
    note_volatile: Callable[[str], None] = lambda _: None
    around_term: TermHook | None = None
    lenient: bool = False  # for SQL that ClickHouse will run: let pass whatever it might accept
    whole: Container[TableName] = ()  # plain tables that are read on every shard, as a write does
    user: str = "default"
    query_id: str = ""
    host: str = "localhost"
    now: float = field(default_factory=time.time)


@dataclass
class Resolution:
    """What all the SELECTs of one statement share."""

    scope: Scope
    shares: bool  # whether the query will run; one that is only looked at stays a tree
    totals: dict[Node, Totals | None] = field(default_factory=dict)  # by each GROUP BY's step
    ids: dict[str, int] = field(default_factory=dict)
    outer_reads: dict[Node, frozenset[Column]] = field(default_factory=dict)  # by subquery
    # The CTEs that we are inside, by id; in the step of a recursive one, with its working table.
    reading: dict[int, Table | None] = field(default_factory=dict)
    unknown_function: Error | None = None
    subqueries: int = 0
    sources: int = 0
    nodes: int = 0
    depth: int = 0

    def new_id(self, name: str) -> str:
        name = shortened(name.lstrip(LAMBDA_PREFIX).replace("#", "")) or "column"
        count = self.ids[name] = self.ids.get(name, 0) + 1
        return name if count == 1 else f"{name}#{count}"

    def count_nodes(self, count: int) -> None:
        checkpoint()
        self.nodes += count
        if self.nodes > limits.MAX_NODES:
            raise limits.too_big("nodes, once its names are expanded", limits.MAX_NODES)

    def count_source(self) -> None:
        checkpoint()
        self.sources += 1
        if self.sources > limits.MAX_SOURCES:
            raise limits.too_big("tables and SELECTs, once expanded", limits.MAX_SOURCES)
