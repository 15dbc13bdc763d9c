"""Gives each use of a CTE or view its own copy of the query, so that each is rewritten alone."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import takewhile

from sqlglot import exp

from shardjoin.rewriter.catalog import Table, TableName
from shardjoin.rewriter.modes.syntax import (
    BODY,
    ancestors,
    children,
    descendants,
    is_inside,
    is_named,
    is_query_definition,
    references_to,
    sources,
)
from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.sql import parse, place, to_sql
from shardjoin.rewriter.sql.ctes import find_cte, with_clause
from shardjoin.rewriter.sql.limits import MAX_NESTING, MAX_NODES, MAX_SOURCES
from shardjoin.rewriter.statements import SelectStatement
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.settings import Settings

NOT_A_TABLE = "not_a_table"  # in a name's meta: it means a CTE, an alias or a column
VIEW_TEXT = "view_text"  # in a view's use: the text to which the offsets in its body refer


def expanded(ast: exp.Expr, scope: Scope) -> exp.Expr:
    """A copy of the tree in which every use of a CTE or view has its `body`."""
    tree = ast.copy()
    _Expander(scope).expand(tree)
    return tree


def parse_query(text: str) -> exp.Expr:
    """For text that was printed from a query's tree, and so has met the limit on size."""
    statement = parse(text, Settings(max_query_size=0))
    assert isinstance(statement, SelectStatement)
    return statement.ast


def table_named(node: exp.Expr, scope: Scope) -> Table | None:
    if not isinstance(node, exp.Table) or not is_named(node) or node.meta.get(NOT_A_TABLE):
        return None
    return scope.catalog.tables.get(TableName(node.db or scope.database, node.name))


def views_around(node: exp.Expr) -> list[exp.Table]:
    """The uses of views through which the node is reached, innermost first."""
    return [reference for reference in references_to(node) if VIEW_TEXT in reference.meta]


def as_written(node: exp.Expr) -> exp.Expr:
    """The node, or if it is inside a view, the place where the statement names that view."""
    views = views_around(node)
    return views[-1] if views else node


def borrowed_aliases(select: exp.Select) -> list[exp.Expr]:
    """Each `WITH expression AS name` of an outer SELECT that this one evaluates."""
    visible: dict[str, exp.Expr] = {}
    for outer in takewhile(lambda node: VIEW_TEXT not in node.meta, ancestors(select)):
        clause = with_clause(outer)
        if clause and clause.parent is not select:
            visible = {c.alias: c for c in clause.expressions if c.args.get("scalar")} | visible
    users: list[exp.Expr] = [select]
    for user in users if visible else ():
        columns = (n for n in descendants(user, within_select=True) if isinstance(n, exp.Column))
        users += [visible.pop(c.name) for c in columns if not c.table and c.name in visible]
    return [alias for alias in users[1:] if not is_inside(select, alias)]


@dataclass
class _Expander:
    scope: Scope
    nodes: int = 0
    uses: int = 0
    reading: list[int] = field(default_factory=list)  # the CTEs and views that we are inside

    def expand(self, root: exp.Expr) -> None:
        stack = [root]
        while stack:
            node = stack.pop()
            self.nodes += 1
            stack.extend(children(node))
            if isinstance(node, exp.Table) and is_named(node):
                self._look_up(node)

    def _look_up(self, node: exp.Table) -> None:
        after_in = isinstance(node.parent, exp.In)
        if cte := find_cte(node, self.reading, or_alias=after_in):
            node.meta[NOT_A_TABLE] = True
            if id(cte) not in self.reading and is_query_definition(cte):
                self._attach(node, cte.this.copy(), cte)
        elif after_in and self._is_column(node):
            node.meta[NOT_A_TABLE] = True
        elif (table := table_named(node, self.scope)) and table.view:
            node.meta[VIEW_TEXT] = to_sql(table.view)
            self._attach(node, parse_query(node.meta[VIEW_TEXT]), table.view)

    def _attach(self, node: exp.Table, body: exp.Expr, definition: exp.Expr) -> None:
        self.uses += 1
        if self.nodes > MAX_NODES or self.uses > MAX_SOURCES or len(self.reading) > MAX_NESTING:
            message = f"The query is too big or too deep once {node.name} is put in its place"
            raise Error(Code.TOO_BIG_AST, message, *place(as_written(node)))
        node.set(BODY, body)
        self.reading.append(id(definition))
        self.expand(body)
        self.reading.pop()

    def _is_column(self, node: exp.Table) -> bool:
        """In `x IN tags`, a column or alias of that name comes before a table."""
        select = node.parent_select
        if node.db or select is None or table_named(node, self.scope) is None:
            return False
        tables = filter(None, (table_named(source, self.scope) for source in sources(select)))
        own = descendants(select, within_select=True)
        aliases = (alias.alias for alias in own if isinstance(alias, exp.Alias))
        return node.name in {*aliases, *(c.name for table in tables for c in table.columns)}
