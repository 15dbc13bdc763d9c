"""The ENGINE clause, with the keys, TTL and settings that follow it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from shardjoin.rewriter.catalog import Expiry, TtlRule
from shardjoin.rewriter.declarations import EngineClause
from shardjoin.rewriter.sql.grammar.calls import ordered
from shardjoin.rewriter.sql.grammar.cursor import TokenCursor
from shardjoin.rewriter.sql.grammar.operators import expression
from shardjoin.rewriter.sql.grammar.queries import assignments
from shardjoin.rewriter.sql.grammar.verbatim import bracketed_text, text_since, text_until
from shardjoin.rewriter.sql.nodes import setting_values

_KEYS = (("ORDER", "BY"), ("PARTITION", "BY"), ("PRIMARY", "KEY"), ("SAMPLE", "BY"))
ACTION_WORDS = frozenset(
    {"ADD", "DROP", "MODIFY", "RENAME", "CLEAR", "COMMENT", "MATERIALIZE", "ATTACH", "DETACH"}
    | {"REPLACE", "MOVE", "FREEZE", "UNFREEZE", "FETCH", "UPDATE", "DELETE", "REMOVE", "RESET"}
    | {"APPLY", "ALTER", "FORGET", "REWRITE", "UNLOCK"}
)


def engine_clause(cursor: TokenCursor, primary_key: Sequence[exp.Expr] = ()) -> EngineClause | None:
    """Keys with no ENGINE mean MergeTree, ClickHouse's default."""
    keys: dict[str, exp.Expr] = {}
    if primary_key:
        keys["PRIMARY KEY"] = exp.Tuple(expressions=list(primary_key))
    first, engine = cursor.index, EngineClause("MergeTree", keys=keys, place=cursor.here())
    if cursor.take("ENGINE"):
        cursor.take("=")
        engine = replace(engine, place=cursor.here(), name=cursor.name())
        if cursor.word() == "(":
            engine = replace(engine, args=tuple(cursor.bracketed(expression)))
    while True:
        if words := next((words for words in _KEYS if cursor.take(*words)), None):
            keys[" ".join(words)] = key(cursor)
        elif cursor.take("TTL"):
            engine = replace(engine, ttl=ttl_rules(cursor))
        elif not engine.settings and cursor.take("SETTINGS"):  # a second is the statement's own
            engine = replace(engine, settings=setting_values(assignments(cursor)))
        else:
            return engine if keys or cursor.index > first else None


def key(cursor: TokenCursor) -> exp.Expr:
    """A sorting key may hold DESC, which no expression can."""
    first = cursor.index
    if cursor.take("("):
        text_until(cursor, ("ASC", "DESC"))
        has_direction = cursor.word() in ("ASC", "DESC")
        cursor.rewind(first)
        if has_direction:
            return exp.Tuple(expressions=cursor.bracketed(ordered))
    part = expression(cursor)
    return exp.Ordered(this=part, desc=True) if cursor.take_one(("ASC", "DESC")) == "DESC" else part


def continues_list(cursor: TokenCursor) -> bool:
    """Takes a comma, unless another action of an ALTER follows it."""
    ahead = 1 + (cursor.word(1) == "(")
    is_action = cursor.word(ahead) in ACTION_WORDS and cursor.word(ahead + 1) not in ("=", "+")
    return not is_action and cursor.take(",")


def ttl_rules(cursor: TokenCursor) -> tuple[TtlRule, ...]:
    rules = [_ttl_rule(cursor)]
    while continues_list(cursor):
        rules.append(_ttl_rule(cursor))
    return tuple(rules)


def _ttl_rule(cursor: TokenCursor) -> TtlRule:
    moment = expression(cursor)
    first = cursor.index
    if cursor.take("TO", "DISK") or cursor.take("TO", "VOLUME"):
        cursor.take("IF", "EXISTS")
        cursor.string()
    elif cursor.take("RECOMPRESS", "CODEC"):
        bracketed_text(cursor)
    elif cursor.take("GROUP", "BY"):
        keys = [expression(cursor)]
        while continues_list(cursor):
            keys.append(expression(cursor))
        changes = column_assignments(cursor) if cursor.take("SET") else ()
        return TtlRule(moment, Expiry.GROUP_BY, group_by=tuple(keys), assignments=changes)
    else:
        cursor.take("DELETE")
        return TtlRule(moment, where=expression(cursor) if cursor.take("WHERE") else None)
    return TtlRule(moment, Expiry.RELOCATE, destination=text_since(cursor, first))


def column_assignments(cursor: TokenCursor) -> tuple[tuple[str, exp.Expr], ...]:
    """`a = 1, b = 2`, up to a comma that something else follows."""
    found: list[tuple[str, exp.Expr]] = []
    while not found or (cursor.word(2) in ("=", ".") and cursor.take(",")):
        name = cursor.dotted_name()
        cursor.expect("=")
        found.append((name, expression(cursor)))
    return tuple(found)
