"""What every step of a plan has, and how to walk and rebuild a DAG of them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property
from typing import TypeAlias

from shardjoin.semantics.cancellation import checkpoint
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Column, Expr

ChangeExpr: TypeAlias = Callable[[Expr], Expr]


@dataclass(frozen=True, eq=False)
class Node:
    """A step of a plan. Nodes compare by identity: two reads of one table are two nodes."""

    @property
    def inputs(self) -> tuple[Node, ...]:
        return ()

    def with_inputs(self, inputs: tuple[Node, ...]) -> Node:
        return self

    @property
    def expressions(self) -> tuple[Expr, ...]:
        """Those that it evaluates for each row."""
        return ()

    def with_expressions(self, change: ChangeExpr) -> Node:
        return self

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return self._columns()

    @cached_property
    def column_set(self) -> frozenset[Column]:
        return self._column_set()

    def _columns(self) -> tuple[Column, ...]:
        raise unknown(self, "its columns")

    def _column_set(self) -> frozenset[Column]:
        return frozenset(self.columns)

    def walk(self) -> Iterator[Node]:
        """This node and all below it, once each, and each after one of its parents."""
        stack, seen = [self], set[Node]()
        while stack:
            if (node := stack.pop()) not in seen:
                seen.add(node)
                yield node
                stack.extend(reversed(node.inputs))

    def __getstate__(self) -> dict[str, object]:
        """What is cached does not travel."""
        kind: type = type(self)
        return {name: getattr(self, name) for name in _field_names(kind)}


@cache
def _field_names(kind: type) -> tuple[str, ...]:
    return tuple(each.name for each in fields(kind))


@dataclass(frozen=True)
class Traits:
    """What a step with one input says of itself. The rules, placement and the checker ask here."""

    clause: str  # what a reason calls it: "GROUP BY"
    reads: Collection[Column] = ()  # of its input, besides the columns in its expressions
    # Rows that are equal on these must meet on one site; with none, all must. None: no row needs
    # another.
    together: tuple[Column, ...] | None = None
    # A filter on these columns does the same before the step as after it.
    filterable: Collection[Column] = ()
    keeps_order: bool = False  # its rows come in the order of its input's
    uses_order: bool = False  # that order decides which rows or values it gives
    adds_rows: bool = False  # so that a key that was unique need not stay so


@dataclass(frozen=True, eq=False)
class Unary(Node):
    input: Node
    note: str = field(default="", kw_only=True)  # in a physical plan: why it needs no exchange

    @property
    def inputs(self) -> tuple[Node, ...]:
        return (self.input,)

    def with_inputs(self, inputs: tuple[Node, ...]) -> Node:
        return replace(self, input=inputs[0])

    @property
    def traits(self) -> Traits:
        raise unknown(self, "its traits")

    def _columns(self) -> tuple[Column, ...]:
        return self.input.columns


def unknown(node: Node, what: str) -> Error:
    return Error(Code.LOGICAL_ERROR, f"Nothing tells {what} for the step {type(node).__name__}")


def over(node: Node, inputs: Sequence[Node]) -> Node:
    """The node over these inputs: the very same node, if they are its own."""
    given = tuple(inputs)
    return node if given == node.inputs else node.with_inputs(given)


def leaves_first(root: Node) -> Iterator[Node]:
    """Each node once, after all of its inputs."""
    stack, seen = [(root, False)], set[Node]()
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            checkpoint()
            yield node
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack.extend((source, False) for source in reversed(node.inputs))


def rewrite(root: Node, change: Callable[[Node], Node]) -> Node:
    """Apply `change` from the leaves up, once to each node, so that what was shared stays so."""
    done: dict[Node, Node] = {}
    for node in leaves_first(root):
        done[node] = change(over(node, [done[source] for source in node.inputs]))
    return done[root]


def count_readers(root: Node) -> Counter[Node]:
    return Counter(source for node in root.walk() for source in node.inputs)
