"""Keeps the plans of recent SELECTs, for as long as no table changes.

The key is the resolved query, so it does not matter how the text was laid out, and whatever the
resolver filled in, such as now() or a parameter, is part of it. A plan holds no row.
"""

from __future__ import annotations

import threading
from collections import OrderedDict

from shardjoin.coordinator.planner import plan_query
from shardjoin.coordinator.planner.environment import Environment, Plan
from shardjoin.plan.resolved import Query
from shardjoin.plan.signature import Fingerprint

MOST_PLANS = 128
_MOST_STEPS = 400  # a larger plan would take the memory of many


class PlanCache:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tables: object = None
        self._plans: OrderedDict[object, Plan] = OrderedDict()

    def plan(self, query: Query, environment: Environment, tables: object) -> Plan:
        """`tables` is a value that is replaced whenever a table or its parts change."""
        key = environment.initiator, Fingerprint(query, environment.settings)
        with self._lock:
            if tables is not self._tables:
                self._tables, self._plans = tables, OrderedDict()
            plans = self._plans
            if key in plans:
                plans.move_to_end(key)
                return plans[key]
        made = plan_query(query, environment)
        # Rows from the coordinator are those of one statement.
        if not made.inputs and sum(1 for _ in made.root.walk()) <= _MOST_STEPS:
            with self._lock:
                plans[key] = made
                if len(plans) > MOST_PLANS:
                    plans.popitem(last=False)
        return made
