"""The tables that dbt-clickhouse makes of a model or a seed, as DDL."""

from __future__ import annotations

import csv
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shardjoin.rewriter.catalog import TableName
from shardjoin.rewriter.sql import qualified_name, quote_identifier
from shardjoin.semantics.quoting import quote

# Where no profile names the cluster, it is the one that the schema's other tables are on.
PROFILES_CLUSTER = "{dbt_cluster}"
_UNKNOWN_TYPE = "Dynamic"


@dataclass(frozen=True)
class Target:
    cluster: str = ""
    database: str = ""
    local_suffix: str = "_local"
    local_prefix: str = ""  # of the local tables' database
    settings: Mapping[str, str] = field(default_factory=dict)


def model_ddl(node: Mapping[str, Any], target: Target, sql: str) -> list[str]:
    """Statements to try in turn. One that fails leaves what those before it made."""
    config, name = node.get("config", {}), _name(node)
    kind, table = config.get("materialized", "view"), qualified_name(name)
    if kind == "ephemeral":
        return []
    # An incremental model reads itself, and those below a model that we cannot read still need it.
    words = dict.fromkeys([*node.get("columns", {}), *re.findall(r"[^\W\d]\w*", sql)])
    guessed = ", ".join(f"{quote_identifier(word)} {_UNKNOWN_TYPE}" for word in words)
    engine = _engine(config)
    if kind == "view":
        return [f"CREATE VIEW {table} AS {sql}"]
    if not str(kind).startswith("distributed_"):
        return [f"CREATE TABLE {table} ({guessed}) ENGINE = Log", _made(table, engine, sql)]
    local = TableName(target.local_prefix + name.database, name.table + target.local_suffix)
    key = _listed(config.get("sharding_key")) or "rand()"
    arguments = ", ".join((*map(quote, (target.cluster or PROFILES_CLUSTER, *local)), key))
    return [
        f"CREATE TABLE {table} ({guessed}) ENGINE = Distributed({arguments})",
        _made(qualified_name(local), engine, sql),
        f"CREATE TABLE {table} AS {qualified_name(local)} ENGINE = Distributed({arguments})",
    ]


def seed_ddl(node: Mapping[str, Any], path: Path, target: Target) -> list[str]:
    config = node.get("config", {})
    types, names = config.get("column_types") or {}, list(node.get("columns", {}))
    if path.is_file():
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            names = next(csv.reader(file, delimiter=config.get("delimiter") or ","), [])
    columns = ", ".join(f"{quote_identifier(n)} {types.get(n, _UNKNOWN_TYPE)}" for n in names)
    return [f"CREATE TABLE {qualified_name(_name(node))} ({columns}) {_engine(config)}"]


def _name(node: Mapping[str, Any]) -> TableName:
    return TableName(node["schema"], node.get("alias") or node["name"])


def _made(table: str, engine: str, sql: str) -> str:
    return f"CREATE TABLE {table} {engine} EMPTY AS {sql}"


def _engine(config: Mapping[str, Any]) -> str:
    engine = config.get("engine") or "MergeTree()"
    if "MergeTree" not in engine:
        return f"ENGINE = {engine}"
    partition = _listed(config.get("partition_by"))
    clause = f" PARTITION BY ({partition})" if partition else ""
    return f"ENGINE = {engine}{clause} ORDER BY ({_listed(config.get('order_by')) or 'tuple()'})"


def _listed(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value or "").strip()
