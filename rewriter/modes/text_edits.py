"""Makes a rewrite's changes in the user's own text, and touches nothing else."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlglot import exp

from shardjoin.rewriter.modes.changes import Changes, Link, Renaming, alias_for, stale_qualifiers
from shardjoin.rewriter.modes.edits import Edit, apply_edits, name_edits
from shardjoin.rewriter.modes.expansion import VIEW_TEXT, table_named
from shardjoin.rewriter.modes.syntax import (
    BODY,
    descendants,
    is_function,
    is_query_definition,
    references_to,
)
from shardjoin.rewriter.modes.visitors import settings_for
from shardjoin.rewriter.modes.wrapping import wrap_edits
from shardjoin.rewriter.sql import (
    StatementSource,
    qualified_name,
    quote_identifier,
    span,
    split,
    to_sql,
    tokenize,
)
from shardjoin.rewriter.sql.nodes import in_function

MODE_SETTING = "distributed_product_mode"


def text_edits(tree: exp.Expr, changes: Changes, script: str) -> list[Edit]:
    """`tree` is the expanded tree of a statement of `script`."""
    return _Editor(tree, changes, script).statement_edits() if changes else []


def without_auto(script: str) -> str:
    """ClickHouse has no `auto`. Once that is spelled out in the SQL, `deny` does the same."""
    edits = []
    for source in split(script) if MODE_SETTING in script else ():
        tokens = tokenize(source)
        for name, sign, value in zip(tokens, tokens[1:], tokens[2:], strict=False):
            if (name.text, sign.text, value.text.lower()) == (MODE_SETTING, "=", "auto"):
                edits.append(Edit(value.start, value.end + 1, "'deny'"))
    return apply_edits(script, edits)


@dataclass
class _Editor:
    """A CTE is edited where it stands. A use that needs other edits gets its own copy of it."""

    tree: exp.Expr
    changes: Changes
    script: str
    _edits: dict[int, list[Edit]] = field(default_factory=dict)  # by the use that they belong to

    def __post_init__(self) -> None:
        self._uses: dict[int, list[exp.Table]] = defaultdict(list)  # by the use that holds them
        self._uses_of_cte: dict[int, list[exp.Table]] = defaultdict(list)  # by the CTE's offset
        self._ctes = {
            span(cte.this)[0]: cte for cte in self.tree.find_all(exp.CTE) if self._is_editable(cte)
        }
        for node in descendants(self.tree):
            if isinstance(node, exp.Table) and node.args.get(BODY):
                self._uses[id(_holder(node))].append(node)
                if self._cte_of(node):
                    self._uses_of_cte[span(node.args[BODY])[0]].append(node)

    def statement_edits(self) -> list[Edit]:
        return self._with_ctes(self._edits_in(None), (0, len(self.script)))

    def _edits_in(self, use: exp.Table | None) -> list[Edit]:
        """The edits to one use's body, or with no use to the statement's own part."""
        if id(use) not in self._edits:
            text, changes = self._text_in(use), self.changes
            edits = [e for inner in self._uses[id(use)] for e in self._copy_if_needed(inner)]
            for rename in changes.renames.values():
                edits += _rename_edits(rename, changes) if _holder(rename.node) is use else ()
            for link in (changes.toggled | changes.keyless).values():
                edits += _link_edits(link, changes, text) if _holder(link.node) is use else ()
            for function in changes.enclosed.values():
                edits += _enclosing_edits(function) if _holder(function) is use else ()
            for select in changes.wrapped:
                if _holder(select) is use:
                    edits = wrap_edits(select, changes, text, edits)
            self._edits[id(use)] = sorted(edits)
        return self._edits[id(use)]

    def _edits_in_place(self, offset: int) -> list[Edit]:
        variants = [self._edits_in(use) for use in self._uses_of_cte[offset]]
        return variants[0] if variants and all(variants) else []

    def _with_ctes(self, edits: list[Edit], within: tuple[int, int]) -> list[Edit]:
        """Add the edits of the CTEs that are defined inside a stretch of the script."""
        inside = (offset for offset in self._uses_of_cte if within[0] < offset < within[1])
        return edits + [edit for offset in inside for edit in self._edits_in_place(offset)]

    def _copy_if_needed(self, use: exp.Table) -> list[Edit]:
        body, cte, edits = use.args[BODY], self._cte_of(use), self._edits_in(use)
        if edits == (self._edits_in_place(span(body)[0]) if cte else []):
            return []
        edits = [*edits, *self._shadowed_names(use, edits), *_argument_edits(use)]
        if self._text_in(use) is self.script:
            edits = self._with_ctes(edits, span(body))
        copy = apply_edits(self._text_in(use), edits, span(body))
        columns = cte.args["alias"].columns if cte and not use.alias_column_names else []
        names = f"({', '.join(quote_identifier(c.name) for c in columns)})" if columns else ""
        copy = copy if isinstance(body, exp.Subquery) else f"({copy})"
        qualifiers = stale_qualifiers(use, self.changes)
        return name_edits(use, copy, alias_for(use), qualifiers, names)

    def _shadowed_names(self, use: exp.Table, edits: list[Edit]) -> Iterator[Edit]:
        """A copy must not take a CTE for the table of the same name that it meant."""
        cte_names, edited = {cte.alias for cte in self._ctes.values()}, {e.start for e in edits}
        for node in descendants(use.args[BODY]):
            table = table_named(node, self.changes.scope) if node.name in cte_names else None
            if table and _holder(node) is use and span(node)[0] not in edited:
                yield Edit(*span(node), qualified_name(table.name))

    def _cte_of(self, use: exp.Table) -> exp.CTE | None:
        if self._text_in(use) is not self.script:
            return None
        return self._ctes.get(span(use.args[BODY])[0])

    def _is_editable(self, cte: exp.CTE) -> bool:
        return is_query_definition(cte) and self._text_in(_holder(cte)) is self.script

    def _text_in(self, use: exp.Table | None) -> str:
        around = [use, *references_to(use)] if use else []
        return next(
            (view.meta[VIEW_TEXT] for view in around if VIEW_TEXT in view.meta), self.script
        )


def _holder(node: exp.Expr) -> exp.Table | None:
    return next(iter(references_to(node)), None)


def _rename_edits(rename: Renaming, changes: Changes) -> list[Edit]:
    qualifiers = stale_qualifiers(rename.node, changes)
    return name_edits(rename.node, qualified_name(rename.to), alias_for(rename.node), qualifiers)


def _enclosing_edits(table: exp.Table) -> list[Edit]:
    start, end = span(table.this if is_function(table) else table)
    name = None if table.alias else alias_for(table)
    alias = f" AS {quote_identifier(name)}" if name else ""
    return [Edit(start, start, "(SELECT * FROM "), Edit(end, end, f"){alias}")]


def _argument_edits(view: exp.Table) -> Iterator[Edit]:
    """A copy of a parameterized view has the arguments in the place of the parameters."""
    values = {argument.this.name: argument.expression for argument in view.this.expressions}
    for parameter in view.args[BODY].find_all(exp.Placeholder):
        if parameter.name in values:
            cast = f"CAST({to_sql(values[parameter.name])} AS {parameter.text('kind')})"
            yield Edit(*span(parameter), cast)


def _link_edits(link: Link, changes: Changes, text: str) -> list[Edit]:
    start, end = span(link.node)
    if isinstance(link.node, exp.Exists):  # which has no GLOBAL form
        opening = Edit(start, span(link.right)[0], "(1 GLOBAL IN (SELECT 1 FROM ")
        return [opening, Edit(end, end, " LIMIT 1))")]
    if id(link.node) not in changes.keyless:
        return [_toggle_edit(link, text)]
    select = link.node.parent_select
    assert select
    is_all = settings_for(select, changes.scope).join_default_strictness == "ALL"
    words = f"{' ' * (not text[start - 1].isspace())}GLOBAL {'ALL ' * (not is_all)}JOIN"
    tokens = tokenize(StatementSource(text, start, span(link.right)[0]))
    after = tokens[-1].end + 1
    return [Edit(start, after, words + " " * (not text[after].isspace())), Edit(end, end, " ON 1")]


def _toggle_edit(link: Link, text: str) -> Edit:
    node = link.node
    if isinstance(node, exp.EQ | exp.NEQ):
        words = "GLOBAL IN" if isinstance(node, exp.EQ) else "GLOBAL NOT IN"
        return Edit(span(node.this)[1], span(link.right)[0], f" {words} ")
    start, end = node.meta["operator"] if isinstance(node, exp.In) else span(node)
    if node.meta.get("call"):
        toggled = exp.In(is_global=not link.is_global)
        toggled.meta.update(node.meta)
        negated = isinstance(node.parent, exp.Not) and bool(node.parent.args.get("infix"))
        return Edit(start, end, in_function(toggled, negated))
    if link.is_global:
        rest = text[start + len("GLOBAL") : end]
        return Edit(start, end - len(rest.lstrip(" \t")), "")
    if node.args.get("comma"):
        before, after = (" " * (not text[at].isspace()) for at in (start - 1, start + 1))
        return Edit(start, start + 1, f"{before}GLOBAL CROSS JOIN{after}")
    if node.args.get("local"):
        return Edit(start, start + len("LOCAL"), "GLOBAL")
    return Edit(start, start, "GLOBAL ")
