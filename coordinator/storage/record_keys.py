"""What each record of the metastore is about. Keys and values are JSON."""

from __future__ import annotations

import json
from enum import StrEnum


class RecordKind(StrEnum):
    PROPERTY = "property"  # name → text
    DATABASE = "database"  # name → nothing
    FUNCTION = "function"  # name → its lambda as SQL
    TABLE = "table"  # id → its CREATE statement
    PART = "part"  # table's id, name → home, placement, whether it is detached, and the `Part`
    TOKEN = "token"  # table's id, scope, text → its number, its time and its partitions

    def key(self, *names: str) -> str:
        return json.dumps([self, *names])
