"""Replacements of stretches of text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlglot import exp

from shardjoin.rewriter.sql import quote_identifier, span


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def apply_edits(text: str, edits: Iterable[Edit], within: tuple[int, int] | None = None) -> str:
    """The text, or one stretch of it, with the edits made. They must not overlap."""
    at, end = within or (0, len(text))
    pieces = []
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        assert at <= edit.start, "overlapping edits"
        pieces += [text[at : edit.start], edit.text]
        at = edit.end
    return "".join(_kept_apart([*pieces, text[at:end]]))


def name_edits(
    node: exp.Expr,
    replacement: str,
    alias: str | None,
    qualifiers: Sequence[tuple[exp.Column, int]],
    column_names: str = "",
) -> list[Edit]:
    """Put something in the place of a table's name, and keep its columns within reach."""
    if alias is None:
        return [Edit(*span(node), replacement)]
    quoted = quote_identifier(alias)
    edits = qualifier_edits(qualifiers, quoted)
    if not node.alias:
        return [Edit(*span(node), f"{replacement} AS {quoted}{column_names}"), *edits]
    alias_end = span(node.args["alias"])[1]
    listed = [Edit(alias_end, alias_end, column_names)] if column_names else []
    return [Edit(*span(node), replacement), *listed, *edits]


def qualifier_edits(qualifiers: Sequence[tuple[exp.Column, int]], alias: str) -> list[Edit]:
    return [Edit(span(c)[0], span(c.parts[count - 1])[1], alias) for c, count in qualifiers]


def _kept_apart(pieces: Iterable[str]) -> Iterable[str]:
    """In ``JOIN`t`ON`` a new name would run into its neighbours."""
    last = ""
    for piece in filter(None, pieces):
        if last and all(sign.isalnum() or sign in "_$" for sign in (last, piece[0])):
            yield " "
        yield piece
        last = piece[-1]
