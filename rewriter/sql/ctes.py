"""Which WITH item a table's name means.

The nearest WITH around the name wins, and that of a UNION's first SELECT reaches the others.
Inside a CTE that is not recursive, its own name means whatever it meant outside.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection

from sqlglot import exp

from shardjoin.rewriter.sql.nodes import first_select

BODY = "body"  # the argument under which a use of a CTE or view holds its own copy of the query


def find_cte(
    table: exp.Expr, reading: Collection[int] = (), *, or_alias: bool = False
) -> exp.CTE | None:
    """`reading` has the ids of the CTEs through whose uses the name was reached.

    With `or_alias`, `WITH expression AS name` counts too, as it does after IN.
    """
    inside, node = set(reading), None if table.args.get("db") else table
    while node is not None:
        if isinstance(node, exp.CTE):
            inside.add(id(node))
        clause = with_clause(node)
        for cte in _named(clause, table.name) if clause else ():
            is_seen = id(cte) not in inside or is_recursive(cte)
            if is_seen and (or_alias or not cte.args.get("scalar")):
                assert isinstance(cte, exp.CTE)
                return cte
        is_copy, node = node.arg_key == BODY, node.parent
        if is_copy and node is not None:  # it sees what its original sees; a view's sees nothing
            node = find_cte(node)
    return None


def _named(clause: exp.Expr, name: str) -> list[exp.Expr]:
    """By an index, since a use deep inside other CTEs asks once for each of them."""
    if "positions" not in clause.meta:
        positions = clause.meta["positions"] = defaultdict(list)
        for position, cte in enumerate(clause.expressions):
            positions[cte.alias].append(position)
    return [clause.expressions[position] for position in clause.meta["positions"].get(name, ())]


def is_recursive(cte: exp.Expr) -> bool:
    """Whether it sees its own name, which takes WITH RECURSIVE and a set operation."""
    is_allowed = bool(cte.parent and cte.parent.args.get("recursive"))
    return is_allowed and isinstance(cte.this.unnest(), exp.SetOperation)


def with_clause(node: exp.Expr) -> exp.Expr | None:
    """The WITH that holds for all of the node. A run of set operations has it at its top."""
    is_nested = isinstance(node.parent, exp.SetOperation) and node.arg_key == "this"
    if isinstance(node, exp.SetOperation) and not is_nested:
        node = first_select(node)
    clause: exp.Expr | None = node.args.get("with_")
    return clause
