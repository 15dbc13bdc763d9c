"""Files of SQL, in which a client library's placeholders stand for values."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from shardjoin.inputs.excerpt import Document, Excerpt
from shardjoin.inputs.splice import spliced
from shardjoin.inputs.tokens import tokens
from shardjoin.rewriter.check.finding import Finding, FindingKind
from shardjoin.rewriter.modes.edits import Edit
from shardjoin.rewriter.schema import Script
from shardjoin.rewriter.sql.source import StatementSource

_PLACEHOLDER = re.compile(r"\?(\.\.|fields\b|\d+)?|%(\(\w+\))?[sdfv]\b|:[^\W\d]\w*|@\w+|\$\d+\b")
_JINJA = re.compile(r"\{[{%#]")


def sql_document(script: Script) -> Document:
    text = script.text
    if problem := _template_problem(text):
        return Document(script.name, text, problems=(problem,))
    if not (values := list(_placeholders(text))):
        return Document(script.name, text, (Excerpt(script),))
    splice = spliced(text, values)
    return Document(script.name, text, (Excerpt(replace(script, text=splice.text), (splice,)),))


def _placeholders(text: str) -> Iterator[Edit]:
    for token in (
        tokens(text, _PLACEHOLDER, only_as_value=True) if _PLACEHOLDER.search(text) else ()
    ):
        if token.match:
            is_columns = token.match[0] == "?fields"  # the Rust client's, for a struct's fields
            yield Edit(token.start, token.end, "*" if is_columns else token.stand_in)
        elif token.previous == "%" and text[token.start - 1 : token.end] == "%%":
            yield Edit(token.start, token.end, "")  # beside %s, the modulo is written twice


def _template_problem(text: str) -> Finding | None:
    found = (token for token in tokens(text, _JINJA) if token.match) if _JINJA.search(text) else ()
    if (token := next(iter(found), None)) is None:
        return None
    reason = "this file is a template, not SQL"
    remedy = "check what it renders to; for dbt, run `dbt compile` and name the project's folder"
    place = StatementSource.whole(text).place(token.start)
    return Finding(FindingKind.UNCHECKED, *place, 2, reason, remedy)
