"""Fills dictionaries for one statement, by running their sources' queries on its snapshot."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from shardjoin.coordinator.compiler import Compiler
from shardjoin.coordinator.dictionaries import Dictionaries
from shardjoin.coordinator.planner import plan
from shardjoin.rewriter.catalog import Table, TableName
from shardjoin.rewriter.declarations import Name
from shardjoin.rewriter.resolve.dictionaries import find_dictionary
from shardjoin.rewriter.resolve.dictionary_source import as_attributes, attributes, source_query
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.settings import Settings
from shardjoin.shard.batch import Batch
from shardjoin.shard.dictionary import DictionaryRows


class DictionaryLoader:
    def __init__(self, dictionaries: Dictionaries, compiler: Compiler, settings: Settings) -> None:
        """`settings` are the server's: the rows outlive the session that asked for them first."""
        self._dictionaries = dictionaries
        self._compiler = compiler
        self._settings = settings
        self._seen: dict[TableName, DictionaryRows] = {}  # a statement sees one version of each
        self._loading: set[TableName] = set()

    def get(self, table: Table) -> DictionaryRows:
        if table.name not in self._seen:
            self._seen[table.name] = self._dictionaries.get(table, partial(self._load, table))
        return self._seen[table.name]

    def reload(self, name: Name | None) -> None:
        """With no name, each that has been loaded."""
        scope = self._compiler.scope
        if name:
            tables = [find_dictionary(str(name.qualified(scope.database)), scope)]
        else:
            tables = self._dictionaries.loaded(scope.catalog)
        for table in tables:
            self._dictionaries.reload(table, partial(self._load, table))

    def _load(self, table: Table) -> Batch:
        if table.name in self._loading:
            raise Error(Code.INFINITE_LOOP, f"Dictionary {table.name} is filled from itself")
        scope = replace(
            self._compiler.scope,
            database=table.name.database,
            settings=replace(self._settings, distributed_product_mode="auto"),
            parameters={},
            load_dictionary=self.get,
        )
        compiler = replace(self._compiler, scope=scope)
        self._dictionaries.forget_dropped(scope.catalog)
        self._loading.add(table.name)
        try:
            query = compiler.resolve(source_query(table, scope))
            root = as_attributes(query, table, self._settings.session_timezone)
            batches = compiler.collect(plan(root, compiler.environment))
        except Error as error:  # its place is in the text of the source
            raise Error(Code(error.code), f"In dictionary {table.name}: {error.message}") from None
        finally:
            self._loading.remove(table.name)
        rows = Batch.concat(batches) if batches else Batch.empty(root.columns)
        pairs = zip(attributes(table), root.columns, strict=True)
        return Batch({attribute.name: rows[column] for attribute, column in pairs}, rows.rows)
