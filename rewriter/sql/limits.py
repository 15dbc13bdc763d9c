"""How large a statement may be. Its size in bytes is the setting max_query_size."""

from __future__ import annotations

from sqlglot import exp

from shardjoin.semantics.cancellation import checkpoint
from shardjoin.semantics.errors import Code, Error

MAX_NESTING = 200  # brackets, calls and subqueries inside one another
MAX_DEPTH = 500  # of a syntax tree, and of an expression once its aliases are expanded
MAX_NODES = 200_000  # likewise before and after expansion
MAX_SUBQUERY_DEPTH = 100
MAX_SOURCES = 2_000  # tables and SELECTs, once CTEs and views are expanded
MAX_PLAN_DEPTH = 1_100  # a thousand tables joined, and the steps above them
MAX_GROUPING_SETS = 4_096


def too_deep(what: str, limit: int, code: Code = Code.TOO_DEEP_AST) -> Error:
    return Error(code, f"{what} is nested more than {limit} levels deep")


def too_big(what: str, limit: int) -> Error:
    return Error(Code.TOO_BIG_AST, f"The statement has more than {limit} {what}")


def check_depth(tree: exp.Expr) -> None:
    """A run of ANDs, of ORs or of UNION ALLs is one level: nothing recurses along it."""
    stack = [(tree, 1)]
    while stack:
        node, depth = stack.pop()
        if depth > MAX_DEPTH:
            raise too_deep("The statement", MAX_DEPTH)
        if isinstance(node, exp.Select) and len(node.args.get("joins") or ()) > MAX_PLAN_DEPTH:
            raise too_deep("The query's plan", MAX_PLAN_DEPTH)  # long before it would be resolved
        checkpoint()
        stack.extend((child, depth + (not continues(child))) for child in node.iter_expressions())


def continues(node: exp.Expr) -> bool:
    """Whether the node is the start of a longer run of one operator."""
    parent = node.parent
    return (
        isinstance(parent, exp.And | exp.Or | exp.Union | exp.DPipe)
        and type(node) is type(parent)
        and node.arg_key == "this"
        and node.args.get("distinct") == parent.args.get("distinct")
    )
