"""Keeps what was made of recent SELECTs, so that the next like them takes less work.

    the same text, while no table changes       its plan
    other constants, while no schema changes    its template, to be bound and planned

A template is planned anew each time, since constants decide which shards and parts are read and
how rows move. Each key holds all that the session adds to a text's meaning. A query that read the
clock, a file, a dictionary or a subquery's value while it was resolved is not kept. Nor is any row.
"""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from shardjoin.coordinator.planner.environment import Plan
from shardjoin.plan.resolved import Query
from shardjoin.plan.topology import Site
from shardjoin.rewriter.resolve import Scope

T = TypeVar("T")

_MOST_PLANS = 128
_MOST_TEMPLATES = 64
_MOST_STEPS = 400  # a larger plan would take the memory of many
_MOST_CHARACTERS = 1 << 16
_SCALARS = (str, bytes, int, float, bool, type(None))  # whose repr tells any two apart


class Recent(Generic[T]):
    """The values last used. `basis` is what they were made from: another one drops them all."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._lock = threading.Lock()
        self._basis: object = None
        self._values: OrderedDict[Hashable, T] = OrderedDict()

    def get(self, key: Hashable, basis: object = None) -> T | None:
        with self._lock:
            if basis is not self._basis:
                self._basis, self._values = basis, OrderedDict()
            if (found := self._values.get(key)) is not None:
                self._values.move_to_end(key)
            return found

    def put(self, key: Hashable, value: T, basis: object = None) -> None:
        with self._lock:
            if basis is self._basis:
                self._values[key] = value
                if len(self._values) > self._most:
                    self._values.popitem(last=False)


@dataclass(frozen=True)
class Compiled:
    query: Query
    plan: Plan

    @property
    def can_be_kept(self) -> bool:
        """Rows from the coordinator are those of one statement."""
        return not self.plan.inputs and sum(1 for _ in self.plan.root.walk()) <= _MOST_STEPS


@dataclass(frozen=True)
class PlanCache:
    plans: Recent[Compiled] = field(default_factory=lambda: Recent(_MOST_PLANS))
    # False for a shape that can have none.
    templates: Recent[Query | bool] = field(default_factory=lambda: Recent(_MOST_TEMPLATES))


def key_of(query: Hashable, scope: Scope, initiator: Site) -> Hashable | None:
    """`query` is a text or a shape. None for a statement that is not to be kept."""
    if any(type(value) not in _SCALARS for value in scope.parameters.values()):
        return None
    parameters, settings = repr(dict(scope.parameters)), scope.settings
    if len(parameters) + (len(query) if isinstance(query, str) else 0) > _MOST_CHARACTERS:
        return None
    session = scope.database, scope.user, initiator
    return query, parameters, session, settings, frozenset(settings.changed), settings.foreign
