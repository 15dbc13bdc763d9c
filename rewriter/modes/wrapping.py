"""Puts the table of FROM into a subquery, so that ClickHouse runs the joins on the initiator."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from sqlglot import exp

from shardjoin.rewriter.catalog import Table
from shardjoin.rewriter.modes.changes import Changes, alias_for, stale_qualifiers
from shardjoin.rewriter.modes.edits import Edit, apply_edits, qualifier_edits
from shardjoin.rewriter.modes.syntax import (
    descendants,
    joins,
    mentioned_names,
    source_name,
    sources,
    stars,
)
from shardjoin.rewriter.sql import StatementSource, place, quote_identifier, span, tokenize
from shardjoin.semantics.errors import not_implemented

VIRTUAL_COLUMNS = (
    *("_shard_num", "_table", "_database", "_part", "_part_index", "_part_offset", "_part_uuid"),
    *("_partition_id", "_partition_value", "_sample_factor", "_block_number", "_block_offset"),
)


def wrap_edits(select: exp.Select, changes: Changes, text: str, edits: list[Edit]) -> list[Edit]:
    """`edits` and the new ones. Those inside the table or the PREWHERE move with their text."""
    node = sources(select)[0]
    use, alias = changes.use(node), quote_identifier(alias_for(node) or "")
    assert use
    if id(node) not in changes.renames:
        edits = edits + qualifier_edits(stale_qualifiers(use.node, changes), alias)
        if alias_for(node) != source_name(node):  # PREWHERE must know the new name too
            edits.append(Edit(*span(node), f"{text[slice(*span(node))]} AS {alias}"))
    clause, prewhere = select.args["from_"], _prewhere_of(select, use.table, changes)
    hidden = _hidden_columns(select, use.table, prewhere)
    edits = edits + list(_star_edits(select, hidden, changes, text))
    head = f"(SELECT {', '.join(['*', *map(quote_identifier, hidden)])} FROM "

    is_bare = not (prewhere or node.args.get("sample") or isinstance(clause.this, exp.Final))
    if is_bare and node.alias:
        name, edits = _take(text, span(node), edits)
        return [*edits, Edit(*span(node), f"{head}{name})")]
    stretch = (span(node)[0], span(clause)[1])
    inner, rest = _take(text, stretch, edits)
    if prewhere:
        inner += f" {_with_aliases(prewhere, _aliases(select), text, edits)}"
        rest = [*_take(text, span(prewhere), rest)[1], _removal(select, prewhere, text)]
    return [*rest, Edit(*stretch, f"{head}{inner}) AS {alias}")]


def _prewhere_of(select: exp.Select, table: Table, changes: Changes) -> exp.Expr | None:
    """The PREWHERE, unless it filters one of the joined tables."""
    clause: exp.Expr | None = select.args.get("prewhere")
    if clause is None:
        return None
    first, *others = sources(select)
    qualifiers = set(map(source_name, others)) - {source_name(first)}
    names = {c.name for use in map(changes.use, others) if use for c in use.table.columns}
    names -= {*(column.name for column in table.columns), *_aliases(select)}
    columns = (n for n in descendants(clause, within_select=True) if isinstance(n, exp.Column))
    return None if any(c.table in qualifiers or c.name in names for c in columns) else clause


def _take(text: str, stretch: tuple[int, int], edits: list[Edit]) -> tuple[str, list[Edit]]:
    """A stretch with its edits made, and the edits that lie elsewhere."""
    inside = [e for e in edits if stretch[0] <= e.start < stretch[1]]
    return apply_edits(text, inside, stretch), [edit for edit in edits if edit not in inside]


def _removal(select: exp.Select, clause: exp.Expr, text: str) -> Edit:
    """Takes the blank before a clause with it, or if a comment ends there, the blank after."""
    (start, end), (first, last) = span(clause), span(select)
    previous = tokenize(StatementSource(text, first, start))[-1].end + 1
    if text[previous:start].strip():
        return Edit(start, last - len(text[end:last].lstrip()), "")
    return Edit(previous, end, "")


def _aliases(select: exp.Select) -> dict[str, exp.Expr]:
    """What the SELECT names outside PREWHERE. Those of WITH are seen in a subquery anyway."""
    prewhere = span(select.args["prewhere"])
    nodes = descendants(select, within_select=True)
    named = (node for node in nodes if isinstance(node, exp.Alias))
    return {n.alias: n.this for n in named if not prewhere[0] <= span(n)[0] < prewhere[1]}


def _with_aliases(
    node: exp.Expr, aliases: Mapping[str, exp.Expr], text: str, edits: list[Edit]
) -> str:
    """The node's text, with each alias that it uses spelled out."""
    spelled = []
    for column in (node, *descendants(node, within_select=True)):
        if isinstance(column, exp.Column) and not column.table and column.name in aliases:
            others = {name: value for name, value in aliases.items() if name != column.name}
            if not _is_lambda_parameter(column):
                value = _with_aliases(aliases[column.name], others, text, edits)
                spelled.append(Edit(*span(column), f"({value})"))
    return _take(text, span(node), edits + spelled)[0]


def _is_lambda_parameter(column: exp.Column) -> bool:
    function = column.find_ancestor(exp.Lambda)
    while function and column.name not in (name.name for name in function.expressions):
        function = function.find_ancestor(exp.Lambda)
    return function is not None


def _hidden_columns(select: exp.Select, table: Table, prewhere: exp.Expr | None) -> list[str]:
    """The names in use that `*` would leave behind in the subquery."""
    mentioned, declared = mentioned_names(select), {column.name for column in table.columns}
    hidden = [c.name for c in table.columns if c.default_kind in ("MATERIALIZED", "ALIAS")]
    hidden += [name for name in VIRTUAL_COLUMNS if name not in declared]
    inside = descendants(prewhere, within_select=True) if prewhere else ()
    hidden += [node.alias for node in inside if isinstance(node, exp.Alias)]
    return [name for name in dict.fromkeys(hidden) if name in mentioned]


def _star_edits(
    select: exp.Select, hidden: list[str], changes: Changes, text: str
) -> Iterator[Edit]:
    """Outside the subquery those are ordinary columns, which `*` would now show."""
    first, *others = sources(select)
    using = {key.name for join in joins(select) for key in join.args.get("using") or ()}
    for star, qualifier in stars(select):
        gained = [name for name in hidden if qualifier or name not in using]  # * shows the keys
        if not gained or qualifier not in ("", source_name(first), first.name):
            continue
        left_out = f" EXCEPT ({', '.join(map(quote_identifier, gained))})"
        before = span(star.parent.args["table"])[1] if star.parent and qualifier else span(star)[0]
        end = text.index("*", before) + 1
        if qualifier or not any(_may_have(other, gained, changes) for other in others):
            yield Edit(end, end, left_out)
        elif any(star.args.values()) or using:
            feature = f"Keeping {gained[0]} out of a * that covers another column of that name"
            raise not_implemented(feature).at(*place(star))
        else:
            each = [f"{quote_identifier(alias_for(s) or '')}.*" for s in (first, *others)]
            yield Edit(end - 1, end, ", ".join([each[0] + left_out, *each[1:]]))


def _may_have(source: exp.Expr, names: list[str], changes: Changes) -> bool:
    for node in (source, *descendants(source)):
        use = changes.use(node)
        columns = use.table.columns if use else ()
        own = (column.name for column in columns if column.in_star)
        if {*own, node.output_name} & set(names):
            return True
    return False
