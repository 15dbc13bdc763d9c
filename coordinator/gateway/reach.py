"""Which statements may read sharded tables, as far as words tell."""

from __future__ import annotations

import re
from collections.abc import Collection
from enum import Enum, auto
from functools import lru_cache

from shardjoin.coordinator.gateway.glance import READING_CALLS, Glance
from shardjoin.semantics.aggregates import is_aggregate
from shardjoin.semantics.functions import lookup
from shardjoin.upstream.survey import Survey

_DISTRIBUTED = re.compile(r"\bENGINE = (Distributed|Remote\w*)\(|\) AS (remote|cluster)\w*\(")
# Reading one of these reads other tables.
_INDIRECT = re.compile(r"^CREATE (\w+ )?VIEW\b|\bENGINE = (Merge|Buffer|Alias)\(|\) AS merge\(")
SYSTEM_DATABASES = ("system", "information_schema", "INFORMATION_SCHEMA")
_KEYWORDS = frozenset(
    {"SELECT", "DISTINCT", "FROM", "JOIN", "ON", "USING", "WHERE", "PREWHERE", "BY", "HAVING"}
    | {"AS", "IN", "AND", "OR", "NOT", "OVER", "WHEN", "THEN", "ELSE", "CAST", "NUMBERS"}
)


class TableKind(Enum):
    PLAIN = auto()
    DISTRIBUTED = auto()
    INDIRECT = auto()


@lru_cache(maxsize=4096)
def kind_of(definition: str) -> TableKind:
    """SHOW CREATE gives on several lines what system.tables gives on one."""
    line = " ".join(definition.split())
    if _INDIRECT.search(line):
        return TableKind.INDIRECT
    return TableKind.DISTRIBUTED if _DISTRIBUTED.search(line) else TableKind.PLAIN


def may_call_own_function(glance: Glance, survey: Survey) -> bool:
    """One that a user has defined, maybe since the survey."""
    calls = (
        glance.text(at)
        for at, word in enumerate(glance.words)
        if glance.word(at + 1) == "(" and word not in _KEYWORDS
    )
    return survey.facts.has_own_functions and any(
        name in glance.names and not (lookup(name) or is_aggregate(name)) for name in calls
    )


def names_reached(names: Collection[str], survey: Survey) -> set[str]:
    """These, and those in the definitions of the tables and functions so named, and so on."""
    found, pending = set(names), list(names)
    for bare in pending:
        tables = (survey.definitions[name] for name in survey.by_bare_name.get(bare, ()))
        leading_on = (sql for sql in tables if kind_of(sql) is not TableKind.PLAIN)
        for definition in (*leading_on, survey.by_function.get(bare, "")):
            new = _names_in(definition) - found
            found |= new
            pending += new
    return found


def may_be_sharded(glance: Glance, names: Collection[str], survey: Survey) -> bool:
    """`names` are all that it reaches. A Merge table names its own by a pattern."""
    calls = any((word, "(") in glance.pairs for word in READING_CALLS)
    in_views = any(name.upper() in READING_CALLS for name in set(names) - glance.names)
    return calls or in_views or calls_a_query(glance, survey) or _has(_DISTRIBUTED, names, survey)


def _has(pattern: re.Pattern[str], names: Collection[str], survey: Survey) -> bool:
    tables = (name for bare in names for name in survey.by_bare_name.get(bare, ()))
    return any(pattern.search(survey.definitions[name]) for name in tables)


def calls_a_query(glance: Glance, survey: Survey) -> bool:
    """Through functions that users have defined."""
    called = names_reached(glance.names & survey.by_function.keys(), survey)
    return any("SELECT" in survey.by_function.get(name, "") for name in called)


@lru_cache(maxsize=4096)
def _names_in(definition: str) -> frozenset[str]:
    return Glance(definition).names
