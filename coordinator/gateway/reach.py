"""Which statements may read sharded tables, as far as words tell."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import lru_cache

from shardjoin.coordinator.gateway.glance import READING_CALLS, Glance
from shardjoin.upstream.survey import Survey

_DISTRIBUTED = re.compile(r"\bENGINE = (Distributed|Remote\w*)\(|\) AS (remote|cluster)\w*\(")
# Reading one of these reads other tables.
_INDIRECT = re.compile(r"^CREATE (\w+ )?VIEW\b|\bENGINE = (Merge|Buffer|Alias)\(|\) AS merge\(")
_SYSTEM = ("system", "information_schema", "INFORMATION_SCHEMA")


def is_single_scan(glance: Glance, survey: Survey) -> bool:
    """A SELECT from one known table that is no view, with no subquery and no FINAL."""
    if glance.only_source is None or _calls_a_query(glance, survey):
        return False
    database, table = glance.only_source
    if not table or database in _SYSTEM:
        return True
    names = [n for n in survey.by_bare_name.get(table, ()) if database in (None, n.database)]
    return bool(names) and not any(_INDIRECT.search(survey.definitions[name]) for name in names)


def scans_distributed(glance: Glance, survey: Survey) -> bool:
    """Of a single scan."""
    assert glance.only_source
    return _has(_DISTRIBUTED, [glance.only_source[1]], survey)


def names_reached(names: Collection[str], survey: Survey) -> set[str]:
    """These, and those in the definitions of the tables that they name, and so on."""
    found, pending = set(names), list(names)
    for bare in pending:
        for name in survey.by_bare_name.get(bare, ()):
            definition = survey.definitions[name]
            if _DISTRIBUTED.search(definition) or _INDIRECT.search(definition):
                new = _names_in(definition) - found
                found |= new
                pending += new
    return found


def may_be_sharded(glance: Glance, names: Collection[str], survey: Survey) -> bool:
    """`names` are all that it reaches. A Merge table names its own by a pattern."""
    calls = any((word, "(") in glance.pairs for word in READING_CALLS)
    in_views = any(name.upper() in READING_CALLS for name in set(names) - glance.names)
    return calls or in_views or _calls_a_query(glance, survey) or _has(_DISTRIBUTED, names, survey)


def _has(pattern: re.Pattern[str], names: Collection[str], survey: Survey) -> bool:
    tables = (name for bare in names for name in survey.by_bare_name.get(bare, ()))
    return any(pattern.search(survey.definitions[name]) for name in tables)


def _calls_a_query(glance: Glance, survey: Survey) -> bool:
    """Through a function that a user has defined."""
    queries = (sql.split(maxsplit=3)[2].strip("`") for sql in survey.functions if "SELECT" in sql)
    return any(name in glance.names for name in queries)


@lru_cache(maxsize=4096)
def _names_in(definition: str) -> frozenset[str]:
    return Glance(definition).names
