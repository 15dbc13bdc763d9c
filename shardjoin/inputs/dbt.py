"""A dbt project, from the manifest that `dbt compile` leaves: its models and their tables."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from shardjoin.coordinator.config.document import Entry, read_yaml
from shardjoin.inputs.dbt_tables import Target, model_ddl, seed_ddl
from shardjoin.inputs.excerpt import Document, Excerpt
from shardjoin.inputs.jinja import aligned
from shardjoin.rewriter.check.finding import Finding, FindingKind
from shardjoin.rewriter.disk import read_bytes
from shardjoin.rewriter.schema import Script
from shardjoin.rewriter.schema.files import read_script
from shardjoin.semantics.errors import Code, Error

PROJECT_FILE, MANIFEST = "dbt_project.yml", "manifest.json"
_WITH_SQL = ("model", "snapshot", "analysis", "test")
_RECOMPILE = "run `dbt compile`"


def project_around(path: Path) -> Path | None:
    folders = [path, *path.parents, *path.absolute().parents]
    return next((folder for folder in folders if (folder / PROJECT_FILE).is_file()), None)


def project_documents(folder: Path, manifest: Path | None = None) -> list[Document]:
    """Each model after those that it reads."""
    settings = read_yaml(folder / PROJECT_FILE).items() if (folder / PROJECT_FILE).exists() else {}
    manifest = manifest or folder / (_text(settings, "target-path") or "target") / MANIFEST
    if not manifest.is_file():
        return [_problem(str(folder / PROJECT_FILE), "", f"there is no {manifest}")]
    try:
        content = json.loads(read_bytes(manifest))
        name = content["metadata"].get("project_name") or _text(settings, "name")
        project = _DbtProject(
            folder, manifest.parent, name, _target(folder, _text(settings, "profile"))
        )
        documents = list(project.documents(content["nodes"]))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, CycleError):
        raise Error(Code.CANNOT_PARSE_TEXT, f"{manifest} is not a manifest of dbt's") from None
    if documents and not any(document.excerpts for document in documents):
        return [_problem(str(manifest), "", "no model in it is compiled as it is written now")]
    return documents


@dataclass(frozen=True)
class _DbtProject:
    folder: Path
    target_folder: Path
    name: str
    target: Target

    def documents(self, nodes: Mapping[str, Any]) -> Iterator[Document]:
        needs = {key: node.get("depends_on", {}).get("nodes", []) for key, node in nodes.items()}
        for key in TopologicalSorter(needs).static_order():
            node = nodes.get(key, {})
            if node.get("resource_type") == "seed":
                yield self._seed(node)
            elif node.get("resource_type") in _WITH_SQL and self._path(node).suffix == ".sql":
                yield self._model(node)

    def _path(self, node: Mapping[str, Any]) -> Path:
        package = node.get("package_name", self.name)
        root = self.folder / "dbt_packages" / package
        is_own = package == self.name or not root.is_dir()
        return (self.folder if is_own else root) / str(node["original_file_path"])

    def _seed(self, node: Mapping[str, Any]) -> Document:
        path = self._path(node)
        ddl = seed_ddl(node, path, self.target)
        return Document(str(path), "", (Excerpt(Script(str(path), ""), declares=lambda _: ddl),))

    def _model(self, node: Mapping[str, Any]) -> Document:
        path, raw = self._path(node), node.get("raw_code") or node.get("raw_sql") or ""
        name, compiled = str(path), self._compiled(node)
        text = read_script(path).text if path.is_file() else raw
        if compiled is None:
            return _problem(name, text, "this model is not compiled")
        if "".join(raw.split()) not in "".join(text.split()) or (
            node["resource_type"] == "model"
            and raw
            and raw.split() != text.lstrip("\ufeff").split()
        ):
            return _problem(name, text, "this model has changed since it was compiled")
        config = node.get("config", {})
        settings = tuple({**self.target.settings, **(config.get("query_settings") or {})}.items())
        script = Script(name, compiled, self.target.database or node.get("schema"), settings)
        makes_table = node["resource_type"] in ("model", "snapshot")
        declares = partial(model_ddl, node, self.target) if makes_table else None
        return Document(name, text, (Excerpt(script, (aligned(text, compiled),), "", declares),))

    def _compiled(self, node: Mapping[str, Any]) -> str | None:
        """`dbt parse` leaves the manifest without it, and the last compiled file in its place."""
        if code := node.get("compiled_code") or node.get("compiled_sql"):
            return str(code)
        package = node.get("package_name", self.name)
        path = self.target_folder / "compiled" / package / node["original_file_path"]
        model = self._path(node)
        if path.is_file() and not (
            model.is_file() and model.stat().st_mtime > path.stat().st_mtime
        ):
            return read_script(path).text
        return None


def _problem(name: str, text: str, reason: str) -> Document:
    return Document(
        name, text, problems=(Finding(FindingKind.UNCHECKED, 1, 1, 1, reason, _RECOMPILE),)
    )


def _target(folder: Path, profile: str) -> Target:
    """From a profiles.yml kept in the project. The one in a home folder is not ours to read."""
    path = folder / "profiles.yml"
    found = read_yaml(path).items().get(profile) if path.is_file() else None
    outputs = found.items().get("outputs") if found else None
    if not found or not outputs:
        return Target()
    chosen = outputs.items().get(_text(found.items(), "target"))
    output = (chosen or next(iter(outputs.items().values()), outputs)).items()
    custom = output["custom_settings"].items() if "custom_settings" in output else {}
    suffix = _text(output, "local_suffix") or "local"
    return Target(
        cluster=_text(output, "cluster"),
        database=_text(output, "schema"),
        local_suffix=suffix if suffix.startswith("_") else f"_{suffix}",
        local_prefix=_text(output, "local_db_prefix"),
        settings={name: value for name in custom if (value := _text(custom, name))},
    )


def _text(entries: Mapping[str, Entry], key: str) -> str:
    """Nothing for a value that dbt would render."""
    content = entries[key].content if key in entries else None
    return content if isinstance(content, str) and "{{" not in content else ""
