"""Keeps the plans of recent SELECTs, for as long as no table changes.

The key is the text, with all that the session adds to its meaning, so a query that comes again is
neither resolved nor planned. One that read the clock, a file, a dictionary or a subquery's value
while it was resolved is not kept. A plan holds no row.
"""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass

from shardjoin.coordinator.planner.environment import Plan
from shardjoin.plan.resolved import Query
from shardjoin.plan.topology import Site
from shardjoin.rewriter.resolve import Scope

MOST_PLANS = 128
_MOST_STEPS = 400  # a larger plan would take the memory of many
_MOST_CHARACTERS = 1 << 16
_SCALARS = (str, bytes, int, float, bool, type(None))  # whose repr tells any two apart


@dataclass(frozen=True)
class Compiled:
    query: Query
    plan: Plan


def key_of(text: str, scope: Scope, initiator: Site) -> Hashable | None:
    """None for a statement whose plan is not to be kept."""
    if any(type(value) not in _SCALARS for value in scope.parameters.values()):
        return None
    parameters, settings = repr(dict(scope.parameters)), scope.settings
    if len(text) + len(parameters) > _MOST_CHARACTERS:
        return None
    session = scope.database, scope.user, initiator
    return text, parameters, session, settings, frozenset(settings.changed), settings.foreign


class PlanCache:
    """`tables` is a value that is replaced whenever a table or its parts change."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tables: object = None
        self._plans: OrderedDict[Hashable, Compiled] = OrderedDict()

    def get(self, key: Hashable, tables: object) -> Compiled | None:
        with self._lock:
            if tables is not self._tables:
                self._tables, self._plans = tables, OrderedDict()
            if found := self._plans.get(key):
                self._plans.move_to_end(key)
            return found

    def put(self, key: Hashable, tables: object, made: Compiled) -> None:
        # Rows from the coordinator are those of one statement.
        if made.plan.inputs or sum(1 for _ in made.plan.root.walk()) > _MOST_STEPS:
            return
        with self._lock:
            if tables is self._tables:
                self._plans[key] = made
                if len(self._plans) > MOST_PLANS:
                    self._plans.popitem(last=False)
