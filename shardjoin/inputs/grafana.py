"""Grafana's dashboards: the queries of their panels, variables and annotations."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from json.decoder import scanstring  # type: ignore[attr-defined]
from json.scanner import py_make_scanner  # type: ignore[attr-defined]
from typing import Any

from shardjoin.inputs.excerpt import Document, Excerpt
from shardjoin.inputs.grafana_macros import Expansion
from shardjoin.inputs.splice import Splice, spliced
from shardjoin.rewriter.check.finding import Finding
from shardjoin.rewriter.modes.edits import Edit
from shardjoin.rewriter.schema import Script
from shardjoin.rewriter.sql import parse, quote_identifier, split
from shardjoin.rewriter.sql.source import StatementSource
from shardjoin.semantics.errors import Code, Error

_ESCAPE = re.compile(r"\\ud[89ab]\w\w\\ud[c-f]\w\w|\\u\w{4}|\\.", re.IGNORECASE)
_SIGNS = re.compile(r'"(rawSql|panels|schemaVersion)"\s*:|clickhouse-datasource')


class _String(str):
    """A JSON string that knows where the file has it, without its quotes."""

    span: tuple[int, int]


@dataclass(frozen=True)
class _PanelQuery:
    sql: _String
    label: str
    fields: Mapping[str, Any]


def is_dashboard(text: str) -> bool:
    return bool(_SIGNS.search(text))


def dashboard_document(file: Script) -> Document:
    dashboard, whole = _load(file), StatementSource.whole(file.text)
    variables = {v["name"]: v for v in _variables(dashboard) if isinstance(v.get("name"), str)}
    plugins = {name: str(v.get("query") or v.get("pluginId")) for name, v in variables.items()}
    values = {name: _value(variable) for name, variable in variables.items()}
    excerpts, problems = [], []
    for target in _targets(dashboard, "", "", plugins):
        try:
            splices = (_unescaped(file.text, *target.sql.span), _expanded(target, values))
            excerpts.append(Excerpt(Script(file.name, splices[1].text), splices, target.label))
        except Error as error:
            error = error.reworded(f"in {target.label}, {error.message}")
            problems.append(Finding.unchecked(error.at(*whole.place(target.sql.span[0]))))
    return Document(file.name, file.text, tuple(excerpts), tuple(problems))


def _load(file: Script) -> Any:
    def string(text: str, start: int, strict: bool) -> tuple[str, int]:
        value, end = scanstring(text, start, strict)
        placed = _String(value)
        placed.span = start, end - 1
        return placed, end

    decoder: Any = json.JSONDecoder()
    decoder.parse_string = string
    decoder.scan_once = py_make_scanner(decoder)
    try:
        return decoder.decode(re.sub("^\ufeff", " ", file.text))
    except json.JSONDecodeError as error:
        message = f"{file.name} is not valid JSON: {error.msg}"
        raise Error(Code.CANNOT_PARSE_TEXT, message, error.lineno, error.colno) from None
    except (RecursionError, ValueError):
        raise Error(Code.CANNOT_PARSE_TEXT, f"{file.name} is nested too deeply") from None


def _children(node: object) -> list[Any]:
    return list(node.values()) if isinstance(node, dict) else node if isinstance(node, list) else []


def _variables(node: object) -> Iterator[Mapping[str, Any]]:
    """With the inputs of a dashboard exported for sharing. A newer schema wraps each in `spec`."""
    if isinstance(node, dict):
        templating = node.get("templating")
        listed = templating.get("list") if isinstance(templating, dict) else node.get("variables")
        for each in (*_children(node.get("__inputs")), *_children(listed)):
            if isinstance(each, dict):
                yield each["spec"] if isinstance(each.get("spec"), dict) else each
        for key in ("dashboard", "spec"):
            yield from _variables(node.get(key))


def _value(variable: Mapping[str, Any]) -> str:
    current, options = variable.get("current"), _children(variable.get("options"))
    chosen = [each.get("value") for each in (current, *options) if isinstance(each, dict)]
    if variable.get("type") in ("constant", "custom", "textbox"):
        chosen += [str(variable.get("query") or "").partition(",")[0], variable.get("value")]
    flat = (each for value in chosen for each in (value if isinstance(value, list) else [value]))
    return next((v for v in flat if isinstance(v, str) and v and not v.startswith("$")), "")


def _targets(
    node: object, label: str, plugin: str, plugins: Mapping[str, str]
) -> Iterator[_PanelQuery]:
    if isinstance(node, dict):
        plugin = _plugin(node, plugins) or plugin
        if "title" in node and ("targets" in node or "data" in node):
            label = f'the panel "{node["title"]}"' if node["title"] else f"panel {node.get('id')}"
        elif "name" in node and ("query" in node or "target" in node):
            kind = "annotation" if "target" in node or "iconColor" in node else "variable"
            label = f"the {kind} {node['name']}"
        is_ours = "clickhouse" in plugin.lower()
        is_query = node.get("type") in (None, "query") and is_ours
        sql = node.get("rawSql") or (node.get("query") if is_query else None)
        if isinstance(sql, _String) and sql.strip() and (is_ours or not plugin):
            yield _PanelQuery(sql, label or "a query", node)
    for child in _children(node):
        yield from _targets(child, label, plugin, plugins)


def _plugin(node: Mapping[str, Any], plugins: Mapping[str, str]) -> str:
    """The type of its data source, where the file says it. A name alone tells nothing."""
    source = node.get("datasource")
    if isinstance(source, dict):
        named = str(source.get("type") or node.get("group") or "")
        return "" if named == "datasource" else named  # mixed: each query has its own
    return plugins.get(source.strip("${}"), "") if isinstance(source, str) else ""


def _unescaped(file: str, start: int, end: int) -> Splice:
    body = file[start:end]
    escapes = (Edit(*m.span(), json.loads(f'"{m[0]}"')) for m in _ESCAPE.finditer(body))
    splice = spliced(body, escapes, editable=True)
    moved = tuple(
        replace(each, source_start=each.source_start + start, source_end=each.source_end + start)
        for each in splice.stretches
    )
    return Splice(splice.text, moved, lambda text: json.dumps(text, ensure_ascii=False)[1:-1])


def _expanded(target: _PanelQuery, values: Mapping[str, str]) -> Splice:
    """A variable is a value, unless the text parses only with what it holds now."""
    text, fields = str(target.sql), target.fields
    own = {  # of Altinity's plugin, which keeps them beside the query
        "table": ".".join(
            quote_identifier(str(fields[k])) for k in ("database", "table") if fields.get(k)
        ),
        "dateTimeCol": fields.get("dateTimeColDataType"),
        "dateCol": fields.get("dateColDataType"),
    }
    known = {**{name: str(value) for name, value in own.items() if value}, **values}
    as_values = spliced(text, Expansion(text, known, False).edits())
    if _parses(as_values.text):
        return as_values
    as_text = spliced(text, Expansion(text, known, True).edits())
    return as_text if _parses(as_text.text) else as_values


def _parses(script: str) -> bool:
    with suppress(Error):
        list(map(parse, split(script)))
        return True
    return False
