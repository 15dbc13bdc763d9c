"""CREATE DICTIONARY, from its attributes on."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import NamedTuple

from sqlglot import exp

from shardjoin.rewriter.catalog import DictionaryDefinition
from shardjoin.rewriter.declarations import ColumnDeclaration, Name
from shardjoin.rewriter.sql.grammar.cursor import STRINGS, TokenCursor
from shardjoin.rewriter.sql.grammar.names import comment
from shardjoin.rewriter.sql.grammar.operators import expression
from shardjoin.rewriter.sql.grammar.verbatim import (
    bracketed_text,
    skip_one,
    text_since,
    type_text,
)
from shardjoin.rewriter.statements import CreateDictionary

_CLAUSES = ("SOURCE", "LAYOUT", "LIFETIME", "RANGE", "SETTINGS")
_FLAGS = ("HIERARCHICAL", "BIDIRECTIONAL", "INJECTIVE", "IS_OBJECT_ID")


def dictionary(cursor: TokenCursor, name: Name) -> CreateDictionary:
    attributes = cursor.bracketed(_attribute)
    cursor.expect("PRIMARY", "KEY")
    key = (
        cursor.bracketed(TokenCursor.name)
        if cursor.word() == "("
        else cursor.listed(TokenCursor.name)
    )
    found = DictionaryDefinition(
        tuple(key),
        source="",
        source_options={},
        layout="",
        expressions={a.column.name: a.expression for a in attributes if a.expression},
        hierarchical=next((a.column.name for a in attributes if a.is_parent), None),
    )
    while cursor.word() in _CLAUSES and cursor.word(1) == "(":
        first = cursor.index
        found = _clause(cursor, found)
        found = replace(found, clauses=(*found.clauses, text_since(cursor, first)))
    if not (found.source and found.layout):
        cursor.fail("LAYOUT" if found.source else "SOURCE")
    return CreateDictionary(name, tuple(a.column for a in attributes), found, comment(cursor))


class _DeclaredAttribute(NamedTuple):
    column: ColumnDeclaration
    expression: exp.Expr | None
    is_parent: bool


def _attribute(cursor: TokenCursor) -> _DeclaredAttribute:
    place = cursor.here()
    column = ColumnDeclaration(cursor.name(), type_text(cursor), place=place)
    computed, is_parent = None, False
    while word := cursor.take_one(("DEFAULT", "EXPRESSION", *_FLAGS)):
        if word == "DEFAULT":
            column = replace(column, default_kind=word, default=expression(cursor))
        elif word == "EXPRESSION":
            computed = expression(cursor)
        is_parent |= word == "HIERARCHICAL"
    return _DeclaredAttribute(column, computed, is_parent)


def _clause(cursor: TokenCursor, found: DictionaryDefinition) -> DictionaryDefinition:
    word = cursor.expect_one(_CLAUSES)
    if word in ("LIFETIME", "SETTINGS"):
        figures = tuple(map(int, re.findall(r"\d{1,18}", bracketed_text(cursor))))
        return replace(found, lifetime=figures) if word == "LIFETIME" else found
    cursor.expect("(")
    if word == "RANGE":
        bounds = _options(cursor)
        if bounds.keys() != {"MIN", "MAX"}:
            raise cursor.error("Syntax error: RANGE takes MIN and MAX")
        return replace(found, range=(bounds["MIN"], bounds["MAX"]))
    kind = cursor.name().upper()
    options = _options(cursor) if cursor.take("(") else {}
    cursor.expect(")")
    if word == "LAYOUT":
        return replace(found, layout=kind, layout_options=options)
    return replace(found, source=kind, source_options=options)


def _options(cursor: TokenCursor) -> dict[str, str]:
    """`NAME value NAME value`, and the closing bracket."""
    options = {}
    while not cursor.take(")"):
        name, first = cursor.name().upper(), cursor.index
        if cursor.kind() in STRINGS or (cursor.sees_name() and cursor.word(1) != "("):
            options[name] = cursor.name_or_string()
        else:
            cursor.advance(cursor.sees_name() or cursor.word() == "-")
            skip_one(cursor)
            options[name] = text_since(cursor, first)
        cursor.take(",")
    return options
