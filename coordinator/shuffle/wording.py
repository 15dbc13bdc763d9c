"""Keeps the user's words for each expression, and lets the servers type those that we cannot.

A typed expression has lost its spelling, and the server may not know our names for its functions.
So the resolver reports each node of syntax with what it came to mean. A condition that later
reaches a read is looked up by its shape, which stays the same when the optimizer moves it through
a subquery or copies it to the other side of a join:

    WHERE lower(b.name) LIKE 'a%'      like(lower($0), 'a%')      (lower(name) LIKE 'a%')

An expression with a function or type that we lack becomes `Worded`, if it reads one table. It
then has the type that the server gives it, and resolution goes on above it as usual.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from sqlglot import exp

from shardjoin.coordinator.shuffle.printing import Worded
from shardjoin.plan.node import Node
from shardjoin.plan.resolved import Opaque
from shardjoin.rewriter.resolve.constants import is_context_function
from shardjoin.rewriter.resolve.identifiers import path_of
from shardjoin.rewriter.resolve.scope import LAMBDA_PREFIX
from shardjoin.rewriter.resolve.term import Term
from shardjoin.rewriter.sql import quote_identifier, to_sql
from shardjoin.semantics.aggregates import is_aggregate
from shardjoin.semantics.errors import Error
from shardjoin.semantics.expr import Call, Column, Expr
from shardjoin.semantics.functions import lookup
from shardjoin.semantics.types import UNKNOWN, DataType

_MARK = "\0"  # around the number of an argument; printed SQL holds none
_TAKE_A_NAME = ("dict", "joinGet")  # of a dictionary or a table, which only the servers have
# How the names start of functions whose value depends on more than their row.
_VOLATILE = (
    *("rand", "generate", "fuzz", "arrayshuffle", "arraypartialshuffle", "arrayrandom"),
    *("rownumberin", "running", "neighbor", "blocknumber", "blocksize", "blockserialized"),
    *("nowinblock", "datetimetouuid", "sleep", "throwif", "arrayjoin", "untuple", "lowcardinality"),
)


@dataclass(frozen=True)
class _ResolvedSyntax:
    """A node of syntax, what it was resolved to, and the same for the nodes that this took."""

    syntax: exp.Expr
    expr: Expr
    parts: tuple[_ResolvedSyntax, ...]

    @cached_property
    def is_foreign(self) -> bool:
        """Whether our operators cannot compute it."""
        if isinstance(self.expr, Column | Worded):
            return False
        below = (part.is_foreign or part.expr.type.is_opaque for part in self.parts)
        return isinstance(self.expr, Opaque) or self.expr.type.is_opaque or any(below)


class Wording:
    """`type_of` asks a server for the type of an expression over some rows; None if it can't."""

    def __init__(self, type_of: Callable[[Worded, Node], DataType | None]) -> None:
        self._type_of = type_of
        self._open: list[list[_ResolvedSyntax]] = [[]]
        self._calls: list[_ResolvedSyntax] = []  # not yet in `_by_shape`
        self._by_shape: dict[Expr, tuple[_ResolvedSyntax, list[Expr]]] = {}

    def around_term(self, node: exp.Expr, resolve: Callable[[], Term], rows: Node | None) -> Term:
        self._open.append([])
        try:
            term = resolve()
        except Error as error:
            if not (isinstance(node, exp.Anonymous) and node.name.startswith(_TAKE_A_NAME)):
                raise
            term = Term(Opaque((), UNKNOWN, error, node.name), to_sql(node))
        finally:
            parts = tuple(self._open.pop())
        reading = _ResolvedSyntax(node, term.expr, parts)
        if reading.is_foreign and rows and (typed := self._typed(reading, rows)):
            term, reading = term._replace(expr=typed), replace(reading, expr=typed)
        elif isinstance(term.expr, Call) and not _is_argument(reading):
            self._calls.append(reading)
        self._open[-1].append(reading)
        return term

    def of(self, call: Call) -> Worded | None:
        self._index()
        shape, leaves = _shape(call)
        if shape not in self._by_shape:
            return None
        reading, written = self._by_shape[shape]
        worded, present = _worded(reading), dict(zip(written, leaves, strict=True))
        return worded and replace(worded, args=tuple(_replaced(a, present) for a in worded.args))

    def _index(self) -> None:
        for reading in self._calls:
            if all(part.expr != reading.expr for part in reading.parts):
                shape, leaves = _shape(reading.expr)
                self._by_shape.setdefault(shape, (reading, leaves))
        self._calls.clear()

    def _typed(self, reading: _ResolvedSyntax, rows: Node) -> Worded | None:
        is_name = isinstance(reading.syntax, exp.Column)
        worded = _subcolumn(reading) if is_name else _worded(reading)
        type_ = worded and self._type_of(worded, rows)
        return replace(worded, type=type_) if worded and type_ else None


def _is_leaf(expr: Expr) -> bool:
    is_column = isinstance(expr, Column) and not expr.id.startswith(LAMBDA_PREFIX)
    return is_column or isinstance(expr, Worded)


def _shape(expr: Expr) -> tuple[Expr, list[Expr]]:
    """The expression with its leaves numbered, and those leaves."""
    numbered: dict[Expr, Expr] = {}

    def shaped(node: Expr) -> Expr:
        if _is_leaf(node):
            return numbered.setdefault(node, Column(f"${len(numbered)}", node.type))
        return node.with_children(tuple(map(shaped, node.children))) if node.children else node

    return shaped(expr), list(numbered)


def _replaced(expr: Expr, leaves: Mapping[Expr, Expr]) -> Expr:
    if _is_leaf(expr) or not expr.children:
        return leaves.get(expr, expr)
    return expr.with_children(tuple(_replaced(child, leaves) for child in expr.children))


def _is_argument(reading: _ResolvedSyntax) -> bool:
    """Whether its words would mean something else, or nothing, in a query of the bare table."""
    node = reading.syntax
    if _is_leaf(reading.expr) or isinstance(node, exp.Column | exp.Alias):
        return True
    if not isinstance(node, exp.Anonymous):
        return False
    bodies = (part.syntax.parent for part in reading.parts)
    is_named_lambda = any(
        isinstance(body, exp.Lambda) and body.find_ancestor(exp.Anonymous) is not node
        for body in bodies
    )
    return is_named_lambda or is_context_function(node.name)


def _is_parameter(node: exp.Expr, top: exp.Expr) -> bool:
    """Of a lambda that lies within `top`."""
    name, above = path_of(node)[0] if isinstance(node, exp.Column) else None, node
    while name and above is not top and above.parent:
        above = above.parent
        if isinstance(above, exp.Lambda) and any(p.name == name for p in above.expressions):
            return True
    return False


def _arguments(reading: _ResolvedSyntax, top: exp.Expr) -> Iterator[_ResolvedSyntax]:
    for part in reading.parts:
        if not _is_argument(part):
            yield from _arguments(part, top)
        elif not _is_parameter(part.syntax, top):
            yield part


def _worded(reading: _ResolvedSyntax) -> Worded | None:
    top = reading.syntax
    meanings = {id(part.syntax): part.expr for part in _arguments(reading, top)}
    copy, args = top.copy(), list[Expr]()
    pending = [(top, copy)]
    while pending:
        node, twin = pending.pop()
        if id(node) in meanings:
            twin.replace(exp.var(f"{_MARK}{len(args)}{_MARK}"))
            args.append(meanings[id(node)])
        elif not _stands_alone(node, top):
            return None
        else:
            pending += zip(node.iter_expressions(), list(twin.iter_expressions()), strict=True)
    pieces = to_sql(copy).split(_MARK)
    parameters = frozenset(p.name for f in top.find_all(exp.Lambda) for p in f.expressions)
    in_order = tuple(args[int(number)] for number in pieces[1::2])
    return Worded(tuple(pieces[::2]), in_order, reading.expr.type, parameters)


def _stands_alone(node: exp.Expr, top: exp.Expr) -> bool:
    """Whether a server can compute it for one row of one table, once and for all."""
    if isinstance(node, exp.Column):
        call = node.parent
        is_first = isinstance(call, exp.Anonymous) and call.expressions[0] is node
        is_name = is_first and call is not None and call.name.startswith(_TAKE_A_NAME)
        return is_name or _is_parameter(node, top)
    if isinstance(node, exp.Anonymous):
        if known := lookup(node.name):
            return known.deterministic
        return not (is_aggregate(node.name) or node.name.lower().startswith(_VOLATILE))
    other_rows = exp.Subquery | exp.Table | exp.Window | exp.Star | exp.Columns | exp.Alias
    return not isinstance(node, other_rows)


def _subcolumn(reading: _ResolvedSyntax) -> Worded | None:
    """`json.a.b`: resolution has wrapped the column once for each name that follows it."""
    assert isinstance(reading.syntax, exp.Column)
    whole, depth = reading.expr, 0
    while isinstance(whole, Opaque) and len(whole.args) == 1:
        whole, depth = whole.args[0], depth + 1
    path = path_of(reading.syntax)
    if not (isinstance(whole, Column) and whole.type.is_opaque and 0 < depth < len(path)):
        return None
    members = "".join(f".{quote_identifier(name)}" for name in path[-depth:])
    return Worded(("", members), (whole,), UNKNOWN)
