"""The parts of a statement that a native client carries out itself, though it sends them along."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import closing

from shardjoin.formats.arrow import columns_of
from shardjoin.rewriter.sql import parse, quote_identifier
from shardjoin.rewriter.sql.source import sources
from shardjoin.rewriter.sql.strings import skip, skip_blank, word_end
from shardjoin.rewriter.statements import Insert
from shardjoin.semantics.quoting import backquote, from_bytes, quote
from shardjoin.server.backend import ClientSession, Submission

_FILE_CLAUSE = re.compile(
    r"(?:INTO\s+OUTFILE|(?P<input>FROM\s+INFILE))\s*'(?:[^'\\]|\\.|'')*'"
    r"(?:\s+(?:AND\s+STDOUT|APPEND|TRUNCATE|COMPRESSION\s*'\w*'|LEVEL\s+\d+))*",
    re.IGNORECASE,
)
_OUTPUT_SETTINGS = re.compile(r"output_format_(?!native)|date_time_output_format")
_INPUT_SETTINGS = re.compile(r"input_format_(?!native)|format_|date_time_input_format")


def is_command_line(client: str) -> bool:
    """clickhouse-client reads and writes formats and files. Drivers deal only in blocks."""
    return client == "ClickHouse client"


def awaits_blocks(sql: str) -> bool:
    """Whether it is an INSERT whose text stops where its data would start."""
    source = next(sources(sql, data_to_end=True), None)
    if source is None or source.data_start is None:
        return False
    return skip_blank(sql, source.data_start) >= source.end


def without_file_clause(sql: str) -> str:
    """The file of INTO OUTFILE or FROM INFILE is on the client's machine."""
    at = 0 if re.search("(?i)(?:in|out)file", sql) else len(sql)
    while (at := skip_blank(sql, at)) < len(sql):
        if found := _FILE_CLAUSE.match(sql, at):
            rest = sql[:at] + sql[found.end() :].rstrip().removesuffix(";")
            return rest + " FORMAT Native" * bool(found["input"] and not awaits_blocks(rest))
        at = max(word_end(sql, at), skip(sql, at))
    return sql


def server_settings(settings: Mapping[str, str], *, sends_blocks: bool) -> dict[str, object]:
    return {
        name: value
        for name, value in settings.items()
        if not _OUTPUT_SETTINGS.match(name) and not (sends_blocks and _INPUT_SETTINGS.match(name))
    }


def column_defaults(insert: Submission, session: ClientSession) -> str:
    """For a client that parses formats, and so must fill what a row leaves out. Empty if none."""
    statement = parse(insert.sql, parameters=insert.parameters)
    if not isinstance(statement, Insert):
        return ""
    name = statement.name
    table = ".".join(map(quote_identifier, filter(None, (name.database, name.table))))
    describe = Submission(f"DESCRIBE TABLE {table}", insert.query_id)
    with closing(session.execute(describe, lambda _: None)) as output:
        rows = [
            [from_bytes(cell.as_py()) for cell in row]
            for batch in output.batches
            for row in zip(*columns_of(batch, 4), strict=True)
        ]
    lines = [
        f"{backquote(column)} {_escaped(type_)}" + f"\t{kind}\t{_escaped(default)}" * bool(kind)
        for column, type_, kind, default in rows
    ]
    head = f"columns format version: 1\n{len(lines)} columns:\n"
    return head + "\n".join(lines) + "\n" if any(kind for _, _, kind, _ in rows) else ""


def _escaped(text: str) -> str:
    return quote(" ".join(text.split("\n")))[1:-1]
