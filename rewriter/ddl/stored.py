"""A table from the text that storage keeps."""

from __future__ import annotations

from dataclasses import replace

from shardjoin.rewriter import statements as s
from shardjoin.rewriter.catalog import Table, TableName
from shardjoin.rewriter.ddl.columns import definition
from shardjoin.rewriter.ddl.engines import with_engine
from shardjoin.rewriter.ddl.views import feeding
from shardjoin.rewriter.sql import parse
from shardjoin.semantics.engines import DictionaryEngine, MergeTreeEngine, ViewEngine
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.settings import Settings
from shardjoin.semantics.type_parser import parse_type

_ANY_SIZE = Settings(max_query_size=0)


def restore(ddl: str) -> Table:
    """The table that has this `ddl`. It was checked when it was made, and is not again."""
    statement = _parsed(ddl)
    if not isinstance(statement, s.CreateRelation):
        raise Error(Code.CORRUPTED_DATA, f"A stored table's definition is no CREATE: {ddl[:100]}")
    name: TableName = statement.name.qualified("default")
    columns = tuple(definition(c, parse_type(c.type or "")) for c in statement.columns)
    table = Table(name, columns, MergeTreeEngine(), comment=statement.comment, ddl=ddl)
    match statement:
        case s.CreateView():
            return replace(table, engine=ViewEngine(), view=statement.query)
        case s.CreateDictionary():
            return replace(table, engine=DictionaryEngine(), dictionary=statement.definition)
        case s.CreateMaterializedView(target=target) if target:
            return replace(table, engine=feeding(target.qualified("default")), feed=statement.query)
        case s.CreateTable(engine=clause) if clause:
            if clause.name in ("ReplicatedMergeTree", "SharedMergeTree"):  # format 1 took any two
                clause = replace(clause, args=tuple(arg for arg in clause.args if arg.is_string))
            return with_engine(replace(table, elements=statement.elements), clause, name.database)
    raise Error(Code.CORRUPTED_DATA, f"A stored table's definition has no engine: {ddl[:100]}")


def _parsed(ddl: str) -> s.Statement:
    """Format 1 kept each index and projection on a line, unread. Neither holds any data."""
    try:
        return parse(ddl, _ANY_SIZE)
    except Error:
        lines = (x for x in ddl.split("\n") if not x.upper().startswith(("    INDEX", "    PROJ")))
        return parse("\n".join(lines), _ANY_SIZE)
