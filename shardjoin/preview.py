"""What a mode makes of a query, shown without starting a cluster."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from shardjoin.coordinator.config.cluster_file import Config, ConfigSource
from shardjoin.coordinator.config.remote_servers import load_any_config
from shardjoin.plan.topology import Topology
from shardjoin.rewriter.catalog import Catalog
from shardjoin.rewriter.modes import all_changes
from shardjoin.rewriter.modes.changes import Decision
from shardjoin.rewriter.modes.edits import Edit, apply_edits
from shardjoin.rewriter.modes.prover import Prover
from shardjoin.rewriter.modes.text_edits import MODE_SETTING, text_edits, without_auto
from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.schema import Schema, Script, queries_in, read_schema, replayed, scope_of
from shardjoin.rewriter.schema.files import schema_scripts
from shardjoin.rewriter.sql import parse, split
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.recursion import deep_recursion
from shardjoin.semantics.settings import Settings

__all__ = ["Decision", "Preview", "rewrite"]

MAX_SHARDS = 10_000


@dataclass(frozen=True)
class Preview:
    """`sql` is the user's text with the least edits, and is valid in ClickHouse."""

    sql: str
    decisions: list[Decision]


@deep_recursion()
def rewrite(
    sql: str,
    schema: str | os.PathLike[str] = "",
    mode: str | None = None,
    *,
    config: ConfigSource | None = None,
    shards: int | None = None,
    settings: Mapping[str, object] | None = None,
) -> Preview:
    """Rewrite the joins of `sql` as `mode` would: `auto`, unless the settings name another.

    `schema` is DDL, or the `Path` of a file or folder of it. `config` is a cluster.yaml, or
    ClickHouse's own configuration with its `remote_servers`.
    """
    if not isinstance(sql, str) or not isinstance(schema, str | os.PathLike):
        raise Error(Code.BAD_ARGUMENTS, "sql must be text, and schema text or a path")
    if isinstance(schema, str):
        scripts = [Script("the schema", schema)]
    else:
        scripts = schema_scripts([Path(schema)])
    changes = {**(settings or {}), **({} if mode is None else {MODE_SETTING: mode})}
    scope = offline_scope(config, shards, changes)
    return preview(sql, read_schema(scripts, scope))


def offline_scope(
    source: ConfigSource | None,
    shards: int | None,
    settings: Mapping[str, object],
    database: str = "default",
) -> Scope:
    """For a cluster that we only read about."""
    config = Config() if source is None else load_any_config(source)
    topology = replace(config.topology, guess_macros=True)
    if shards is not None:
        if topology.clusters:
            raise Error(
                Code.BAD_ARGUMENTS, "Give a config with clusters or a number of shards, not both"
            )
        if not isinstance(shards, int) or not 1 <= shards <= MAX_SHARDS:
            raise Error(Code.BAD_ARGUMENTS, f"shards must be a whole number from 1 to {MAX_SHARDS}")
        topology = Topology.uniform(shards)
    return Scope(
        Catalog(), topology, database, _checked({**config.settings, **settings}), lenient=True
    )


def preview(sql: str, schema: Schema) -> Preview:
    for script, error in schema.mistakes:
        raise error.reworded(f"In {script.name}: {error.message}")
    sources = split(sql)
    if not sources:
        raise Error(Code.SYNTAX_ERROR, "Empty query", 1, 1)
    scope, edits, decisions = schema.scope, list[Edit](), list[Decision]()
    for source in sources:
        try:
            statement = parse(source, scope.settings)
            for ast in queries_in(statement):
                prover = Prover.of(ast, schema.layout(scope_of(statement, scope)))
                changes = all_changes(prover)
                edits += text_edits(prover.tree, changes, sql)
                decisions += changes.decisions.values()
            scope = replayed(statement, scope)
        except Error as error:
            raise error.at(source.line, source.column) from None
    return Preview(without_auto(apply_edits(sql, edits)), decisions)


def _checked(changes: Mapping[str, object]) -> Settings:
    """A misspelled setting is refused; one of ClickHouse's that we cannot run is let through."""
    for name, value in changes.items():
        try:
            Settings().updated({name: value})
        except Error as error:
            if error.code != Code.NOT_IMPLEMENTED:
                raise
    return Settings().updated(changes, lenient=True)
