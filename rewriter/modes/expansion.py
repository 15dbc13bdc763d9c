"""Gives each use of a CTE or view its own copy of the query, so that each is rewritten alone."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile

from sqlglot import exp

from shardjoin.rewriter.catalog import Table, TableName
from shardjoin.rewriter.modes.syntax import (
    BODY,
    ancestors,
    called_name,
    children,
    descendants,
    is_inside,
    is_named,
    is_query_definition,
    references_to,
    sources,
)
from shardjoin.rewriter.resolve import Scope, cluster_table, merge_table, merged_tables
from shardjoin.rewriter.resolve.clusters import cluster_call
from shardjoin.rewriter.sql import parse, place, to_sql
from shardjoin.rewriter.sql.ctes import find_cte, with_clause
from shardjoin.rewriter.sql.limits import MAX_NESTING, MAX_NODES, MAX_SOURCES
from shardjoin.rewriter.statements import SelectStatement
from shardjoin.semantics.engines import DistributedEngine, MergeEngine
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.settings import Settings

NOT_A_TABLE = "not_a_table"  # in a name's meta: it means a CTE, an alias or a column
STANDS_FOR = "stands_for"  # in a table function's meta: a `Table` that does the same
RECURSION = "recursion"  # in a name's meta: it means the CTE that it stands in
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
    """In an expanded tree, also the table that cluster() or merge() stands for."""
    if not isinstance(node, exp.Table) or node.meta.get(NOT_A_TABLE):
        return None
    if STANDS_FOR in node.meta:
        table: Table = node.meta[STANDS_FOR]
        return table
    found = scope.catalog.tables.get(TableName(node.db or scope.database, called_name(node)))
    return found if is_named(node) or (found and found.view and not found.columns) else None


def tables_behind(table: Table, scope: Scope) -> list[Table]:
    """Those whose rows a Merge table or a materialized view gives; for any other, itself."""
    found, seen, pending = [], set(), [table]
    for each in pending:
        if each.name in seen:
            continue
        seen.add(each.name)
        if isinstance(each.engine, MergeEngine):
            pending += merged_tables(each, scope)
        elif each.target and each.target in scope.catalog.tables:
            pending.append(scope.catalog.tables[each.target])
        else:
            found.append(each)
    return found


def is_recursive_reference(node: exp.Expr) -> bool:
    """Whether it is the name of a recursive CTE, inside that CTE."""
    return bool(node.meta.get(RECURSION)) if isinstance(node, exp.Table) else False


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
            elif isinstance(node, exp.Table):
                self._look_up_function(node)

    def _look_up(self, node: exp.Table) -> None:
        after_in = isinstance(node.parent, exp.In)
        if cte := find_cte(node, self.reading, or_alias=after_in):
            node.meta[NOT_A_TABLE] = True
            if id(cte) in self.reading:
                node.meta[RECURSION] = True
            elif is_query_definition(cte):
                self._attach(node, cte.this.copy(), cte)
        elif after_in and self._is_column(node):
            node.meta[NOT_A_TABLE] = True
        else:
            self._attach_view(node)

    def _look_up_function(self, node: exp.Table) -> None:
        with suppress(Error):  # resolution says what is wrong with its arguments
            table = cluster_table(node, self.scope) or merge_table(node, self.scope)
            if table := table or _over_cluster(node, self.scope):
                node.meta[STANDS_FOR] = table
        self._attach_view(node)

    def _attach_view(self, node: exp.Table) -> None:
        if (table := table_named(node, self.scope)) and table.view:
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


def _over_cluster(node: exp.Table, scope: Scope) -> Table | None:
    """cluster() over something other than stored rows, such as a system table."""
    if (call := cluster_call(node, scope)) is None:
        return None
    name = call.target if isinstance(call.target, TableName) else TableName("", call.target.name)
    scope.topology.cluster(call.cluster)
    return Table(name, (), DistributedEngine(cluster=call.cluster, database=name[0], table=name[1]))
