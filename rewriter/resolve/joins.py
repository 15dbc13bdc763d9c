"""The FROM clause: its tables, joined in the order written."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from shardjoin.plan.relation import JoinKind, Strictness
from shardjoin.plan.resolved import Join, JoinSite, Unsupported
from shardjoin.rewriter.resolve.array_join import array_join
from shardjoin.rewriter.resolve.block import Block
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.dispatch import term
from shardjoin.rewriter.resolve.final import before_final
from shardjoin.rewriter.resolve.join_keys import join_condition
from shardjoin.rewriter.resolve.namespace import Namespace
from shardjoin.rewriter.resolve.pipeline import Pipeline, as_condition
from shardjoin.rewriter.resolve.table_functions import one
from shardjoin.rewriter.resolve.tables import namespace_of, read
from shardjoin.rewriter.resolve.using import join_using, padded
from shardjoin.rewriter.sql import place, to_sql
from shardjoin.rewriter.sql.nodes import without_final
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import columns_in
from shardjoin.semantics.wording import shortened


def from_clause(select: exp.Expr, block: Block) -> Namespace:
    clause, joins = select.args.get("from_"), select.args.get("joins") or []
    nodes = [clause.this] if clause else []
    nodes += [join.this for join in joins if join.kind != "ARRAY"]
    tables = [read(node, block) for node in nodes]
    tables = tables or [namespace_of(one(block.build), "", ("system", "one"))]
    _check_aliases(nodes, block.build)
    if prewhere := select.args.get("prewhere"):
        tables = _prewhere(prewhere, nodes, tables, block)
    rest = iter(tables)
    namespace = replace(next(rest), prefers_left=len(tables) <= 2)
    for join in joins:
        try:
            if join.kind == "ARRAY":
                namespace = array_join(join, namespace, block)
            else:
                namespace = _join(join, namespace, next(rest), block)
        except Error as error:
            raise error.at(*place(join)) from None
    return namespace


def _check_aliases(nodes: Sequence[exp.Expr], build: Builder) -> None:
    seen = set()
    for node in nodes if len(nodes) > 1 else ():
        table = without_final(node)
        if table.alias in seen:
            message = f"Multiple table expressions with same alias {table.alias}"
            raise Error(Code.MULTIPLE_EXPRESSIONS_FOR_ALIAS, message, *place(table))
        if table.alias:
            seen.add(table.alias)
        elif not isinstance(table.this, exp.Identifier) and _requires_alias(build):
            message = (
                f"The joined subquery or table function {shortened(to_sql(table))} needs an alias "
                "(or set joined_subquery_requires_alias = 0)"
            )
            raise Error(Code.ALIAS_REQUIRED, message, *place(table))


def _requires_alias(build: Builder) -> bool:
    return build.settings.joined_subquery_requires_alias and not build.scope.lenient


def _prewhere(
    clause: exp.Expr, nodes: Sequence[exp.Expr], tables: list[Namespace], block: Block
) -> list[Namespace]:
    """It filters one table before any join, which for an outer join is not what WHERE does."""
    errors = []
    for position, (node, table) in enumerate(zip(nodes, tables, strict=False)):
        block.names.see(table)
        try:
            condition = term(clause.this, block).expr
        except Error as error:
            if error.code != Code.UNKNOWN_IDENTIFIER:
                raise
            errors.append(error)
            continue
        if isinstance(node, exp.Subquery) and not block.scope.lenient:
            break
        block.pending.reject_aggregates(condition, "in PREWHERE")
        pipeline = Pipeline(table.node, block.build, block.pending)
        pipeline.filter(as_condition(condition, clause, "PREWHERE", block.build))
        filtered = before_final(pipeline.node)
        return [*tables[:position], replace(table, node=filtered), *tables[position + 1 :]]
    if len(errors) == len(nodes) == 1:
        raise errors[0]
    message = "PREWHERE must read the columns of one table, and no subquery's"
    raise Error(Code.ILLEGAL_PREWHERE, message, *place(clause))


def _join(syntax: exp.Join, left: Namespace, right: Namespace, block: Block) -> Namespace:
    kind, strictness = _kind(syntax, block.build)
    is_global = bool(syntax.args.get("global_"))
    site = syntax.meta.get("site", JoinSite.LEFT_SHARDS)  # as the modes have marked it
    join = Join(left.node, right.node, kind, strictness, None, is_global, syntax, site)
    if syntax.args.get("using") or syntax.method == "NATURAL":
        namespace = join_using(join, syntax, left, right, block)
    else:
        left, right = padded(kind, left, right, block.build)
        join = replace(join, left=left.node, right=right.node)
        namespace = left.beside(right, join)
        if on := syntax.args.get("on"):
            namespace = replace(namespace, node=_on(join, on, namespace, block))
    if feature := _unsupported(syntax, kind, strictness):
        node, error = namespace.node, not_implemented(feature).at(*place(syntax))
        return replace(namespace, node=Unsupported((node,), node.columns, error, syntax))
    return namespace


def _kind(syntax: exp.Join, build: Builder) -> tuple[JoinKind, Strictness]:
    if syntax.kind in ("CROSS", "PASTE"):
        return JoinKind.INNER, Strictness.ALL
    word = syntax.kind or build.settings.join_default_strictness.upper()
    if not word:
        message = "Expected ANY or ALL before JOIN, because join_default_strictness is empty"
        raise Error(Code.EXPECTED_ALL_OR_ANY, message)
    side = syntax.side or ("LEFT" if word in ("SEMI", "ANTI") else "INNER")
    return JoinKind(side), Strictness(word)


def _unsupported(syntax: exp.Join, kind: JoinKind, strictness: Strictness) -> str:
    is_any_full = kind is JoinKind.FULL and strictness is Strictness.ANY
    if is_any_full or (strictness is Strictness.ASOF and kind in (JoinKind.RIGHT, JoinKind.FULL)):
        return f"{strictness.value} {kind.value} JOIN"
    return "PASTE JOIN" if syntax.kind == "PASTE" else ""


def _on(join: Join, on: exp.Expr, namespace: Namespace, block: Block) -> Join:
    block.names.see(namespace)
    condition = join_condition(on, join, block)
    block.pending.reject_aggregates(condition, "in JOIN ON")
    if not columns_in(condition).isdisjoint(block.pending.unrolled.values()):
        error = Error(Code.INVALID_JOIN_ON_EXPRESSION, "JOIN ON cannot hold arrayJoin")
        condition = block.build.excuse(error, condition)
    return replace(join, condition=as_condition(condition, on, "JOIN ON", block.build))
