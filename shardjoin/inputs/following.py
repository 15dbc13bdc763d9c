"""The schema that the checked files themselves bring: migrations' DDL and dbt's models."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from shardjoin.inputs.dbt_tables import PROFILES_CLUSTER
from shardjoin.inputs.excerpt import Document
from shardjoin.rewriter.schema import Schema, Script


def followed_scripts(documents: Iterable[Document]) -> Iterator[Script]:
    """In the order in which they take effect."""
    for document in documents:
        for excerpt in document.excerpts:
            script = excerpt.script
            if excerpt.declares:
                yield from (replace(script, text=ddl) for ddl in excerpt.declares(script.text))
            elif not excerpt.label and script.database is None:  # a file of SQL
                yield script


def with_dbt_cluster(schema: Schema) -> Schema:
    """dbt's manifest does not name the cluster. Where only one is known, it is that."""
    topology, tables = schema.scope.topology, schema.scope.catalog.tables.values()
    used = {table.distributed.cluster for table in tables if table.distributed}
    known = set(topology.clusters) or used - {PROFILES_CLUSTER}
    if PROFILES_CLUSTER not in used or len(known) != 1 or topology.is_partial:
        return schema
    macros = {PROFILES_CLUSTER.strip("{}"): known.pop(), **topology.macros}
    return replace(schema, scope=replace(schema.scope, topology=replace(topology, macros=macros)))
