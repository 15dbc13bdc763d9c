"""The two recursions of resolution. The modules beside this one register their nodes."""

from __future__ import annotations

from functools import partial, singledispatch

from sqlglot import exp

from shardjoin.plan.resolved import Opaque
from shardjoin.rewriter.resolve.block import Block
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.term import Rows, Term
from shardjoin.rewriter.sql import limits, place, to_sql
from shardjoin.semantics.errors import Code, Error, not_implemented


@singledispatch
def resolve_term(node: exp.Expr, block: Block) -> Term:
    raise Error(Code.BAD_ARGUMENTS, f"{to_sql(node)} cannot stand here")


@singledispatch
def resolve_rows(node: exp.Expr, block: Block) -> Rows:
    """`block` is the parent of the query's own."""
    raise not_implemented(f"The query {to_sql(node)}")


def term(node: exp.Expr, block: Block) -> Term:
    """`resolve_term`, within the limits and with a place on each error."""
    state = block.state
    state.depth += 1
    try:
        if state.depth > limits.MAX_DEPTH:
            raise limits.too_deep("The query, once its names are expanded,", limits.MAX_DEPTH)
        state.count_nodes(1)
        if around := state.scope.around_term:
            rows = block.names.namespace.node if block.names.namespace else None
            result = around(node, partial(resolve_term, node, block), rows)
        else:
            result = resolve_term(node, block)
    except Error as error:
        raise error.at(*place(node)) from None
    finally:
        state.depth -= 1
    if isinstance(result.expr, Opaque):
        result.expr.error.at(*place(node))
    return result


def applied(function: str, args: list[Term], build: Builder, shown: str = "") -> Term:
    expr = build.call(function, *(arg.expr for arg in args))
    return Term.over(expr, shown or f"{function}({names_of(args)})", args)


def names_of(terms: list[Term]) -> str:
    return ", ".join(term.name for term in terms)
