"""Ways around a query's tree. A CTE or view is reached through its uses, never its definition."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from sqlglot import exp

from shardjoin.rewriter.sql.ctes import BODY as BODY
from shardjoin.rewriter.sql.nodes import bare, without_final
from shardjoin.semantics.cancellation import checkpoint

_LEAVES = {exp.Literal, exp.TableAlias}


def children(node: exp.Expr) -> list[exp.Expr]:
    """But for identifiers, which are half of a tree and tell nothing that their parents do not."""
    if isinstance(node, exp.With):
        return [cte for cte in node.expressions if not is_query_definition(cte)]
    found: list[exp.Expr] = []
    for value in node.args.values():
        if type(value) is list:
            found += filter(_is_child, value)
        elif value and _is_child(value):
            found.append(value)
    return found


def _is_child(value: object) -> bool:
    return type(value) is not exp.Identifier and isinstance(value, exp.Expr)


def is_query_definition(node: exp.Expr) -> bool:
    """`WITH name AS (SELECT …)`, as against `WITH expression AS name`."""
    return isinstance(node, exp.CTE) and not node.args.get("scalar")


def descendants(root: exp.Expr, *, within_select: bool = False) -> Iterator[exp.Expr]:
    """Top-down, without the root. `within_select` gives a nested SELECT but nothing inside it."""
    checkpoint()
    stack = children(root)[::-1]
    while stack:
        node = stack.pop()
        yield node
        kind = type(node)
        is_name = kind is exp.Column and type(node.args["this"]) is exp.Identifier
        if not (is_name or kind in _LEAVES or (within_select and kind is exp.Select)):
            stack += reversed(children(node))


def nested_selects(root: exp.Expr) -> list[exp.Select]:
    return [node for node in descendants(root, within_select=True) if isinstance(node, exp.Select)]


def tables_in(root: exp.Expr) -> list[exp.Table]:
    return [node for node in (root, *descendants(root)) if isinstance(node, exp.Table)]


def outermost_selects(query: exp.Expr) -> list[exp.Select]:
    return [query] if isinstance(query, exp.Select) else nested_selects(query)


def ancestors(node: exp.Expr) -> Iterator[exp.Expr]:
    while node.parent is not None:
        node = node.parent
        yield node


def is_inside(node: exp.Expr, outer: exp.Expr | None) -> bool:
    return outer is not None and any(step is outer for step in chain([node], ancestors(node)))


def references_to(node: exp.Expr) -> list[exp.Table]:
    """The uses of CTEs and views through which the node is reached, innermost first."""
    path = [node, *ancestors(node)]
    found = (step.parent for step in path if step.arg_key == BODY)
    return [reference for reference in found if isinstance(reference, exp.Table)]


def is_array_join(join: exp.Expr) -> bool:
    return isinstance(join, exp.Join) and join.kind == "ARRAY"


def joins(select: exp.Select) -> list[exp.Join]:
    return [join for join in select.args.get("joins") or () if not is_array_join(join)]


def sources(select: exp.Select) -> list[exp.Expr]:
    """What FROM and each JOIN read, without FINAL."""
    clauses = [select.args["from_"], *joins(select)] if select.args.get("from_") else []
    return [without_final(clause.this) for clause in clauses]


def leading_table(query: exp.Expr) -> exp.Table | None:
    """The first table of FROM, at the bottom of any subqueries, CTEs and views."""
    selects = outermost_selects(query)
    source = sources(selects[0])[0] if selects and sources(selects[0]) else None
    if isinstance(source, exp.Table) and not source.args.get(BODY):
        return source
    return leading_table(source) if source else None


def is_named(node: exp.Expr) -> bool:
    """Whether it is a table given by name, and not a table function."""
    return isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier)


def is_function(node: exp.Expr) -> bool:
    """Whether it is a table function, and not a parameterized view that we have looked into."""
    return isinstance(node, exp.Table) and not is_named(node) and not node.args.get(BODY)


def called_name(source: exp.Expr) -> str:
    """That of a table, or of a table function."""
    return source.this.name if isinstance(source.this, exp.Anonymous) else source.name


def source_name(source: exp.Expr) -> str:
    """What qualifies its columns."""
    return source.alias or (source.name if is_named(source) else "")


def conjuncts_of(clause: exp.Expr | None) -> list[exp.Expr]:
    """The conditions that a WHERE joins with AND."""
    found, stack = [], [clause.this] if clause else []
    while stack:
        node = bare(stack.pop())
        if isinstance(node, exp.And):
            stack += [node.expression, node.this]
        else:
            found.append(node)
    return found


def mentioned_names(select: exp.Select) -> set[str]:
    """Every name by which the SELECT might mean a column, `n.x` of a Nested one included."""
    names = set()
    for node in descendants(select):
        if isinstance(node, exp.Column):
            parts = [part.name for part in node.parts]
            names |= {*parts, ".".join(parts[-2:])}
    return names


def stars(select: exp.Select) -> list[tuple[exp.Star, str]]:
    """Each `*` and `t.*` that stands for columns, with its qualifier."""
    found = []
    for node in descendants(select, within_select=True):
        parent = node.parent
        counts_rows = isinstance(parent, exp.Anonymous) and parent.name.lower().startswith("count")
        if isinstance(node, exp.Star) and not counts_rows:
            found.append((node, parent.table if isinstance(parent, exp.Column) else ""))
    return found
