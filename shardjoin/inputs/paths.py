"""Tells what each path that the user names holds, and reads it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from shardjoin.inputs import dbt, log_files
from shardjoin.inputs.excerpt import Document
from shardjoin.inputs.grafana import dashboard_document, is_dashboard
from shardjoin.inputs.plain import sql_document
from shardjoin.inputs.query_log import LoggedQuery, logged_queries
from shardjoin.rewriter.check.finding import Finding, FindingKind
from shardjoin.rewriter.disk import missing_file
from shardjoin.rewriter.schema.files import SUFFIXES, files_in, read_script
from shardjoin.semantics.errors import Code, Error

_SNIFFED_BYTES = 1 << 16


@dataclass
class Inputs:
    documents: list[Document] = field(default_factory=list)  # to be checked, in order
    context: list[Document] = field(default_factory=list)  # every model of their dbt projects
    logged: list[LoggedQuery] = field(default_factory=list)


def read_inputs(paths: Iterable[Path]) -> Inputs:
    """A file that cannot be read gives a finding. One that is missing raises."""
    inputs, projects = Inputs(), dict[Path, list[Document]]()
    for path in paths:
        if not path.exists():
            raise missing_file(str(path), path)
        for each in _expanded(path):
            try:
                inputs.documents += _documents(each, inputs, projects)
            except Error as error:
                if error.code == Code.CANNOT_OPEN_FILE:
                    raise
                inputs.documents.append(unreadable(str(each), error))
    inputs.documents = list({Path(d.name).resolve(): d for d in inputs.documents}.values())
    inputs.context = [document for found in projects.values() for document in found]
    return inputs


def unreadable(name: str, error: Error) -> Document:
    place, remedy = (error.line or 1, error.column or 1), "correct the file, or leave it out"
    return Document(
        name, "", problems=(Finding(FindingKind.UNCHECKED, *place, 1, error.message, remedy),)
    )


def _expanded(path: Path) -> list[Path]:
    """A folder stands for its SQL files, dashboards and dbt projects."""
    if not path.is_dir() or (path / dbt.PROJECT_FILE).is_file():
        return [path]
    files = files_in(path, (*SUFFIXES, ".json", ".yml"))
    projects = [file.parent for file in files if file.name == dbt.PROJECT_FILE]
    found = [*_outside(projects, projects), *filter(_holds_sql, _outside(files, projects))]
    if not found:
        message = f"There is no .sql or .ddl file in {path}, nor a dashboard"
        raise Error(Code.FILE_DOESNT_EXIST, message)
    return found


def _outside(paths: list[Path], folders: list[Path]) -> Iterator[Path]:
    return (path for path in paths if not any(folder in path.parents for folder in folders))


def _holds_sql(path: Path) -> bool:
    if path.suffix.lower() != ".json":
        return path.suffix.lower() in SUFFIXES
    return is_dashboard(path.read_text("utf-8", "replace"))


def _documents(path: Path, inputs: Inputs, projects: dict[Path, list[Document]]) -> list[Document]:
    def project(folder: Path, read: Callable[[], list[Document]]) -> list[Document]:
        if folder.resolve() not in projects:
            projects[folder.resolve()] = read()
        return projects[folder.resolve()]

    if path.is_dir():
        return project(path, lambda: dbt.project_documents(path))
    if path.name == dbt.MANIFEST:
        root = dbt.project_around(path.parent) or path.parent.parent
        return project(root, lambda: dbt.project_documents(root, path))
    suffix = log_files.suffix_of(path)
    if path.suffix.lower() == ".json" and not _is_json_log(path):
        if not is_dashboard((file := read_script(path)).text):
            message = f"{path} is neither a dashboard nor a query log in JSONEachRow"
            raise Error(Code.CANNOT_PARSE_TEXT, message)
        return [dashboard_document(file)]
    if suffix in log_files.SUFFIXES:
        inputs.logged += logged_queries(str(path), log_files.read_rows(path))
        return []
    if folder := dbt.project_around(path.parent):
        models = project(folder, lambda: dbt.project_documents(folder))
        if own := [model for model in models if Path(model.name).resolve() == path.resolve()]:
            return own
        if path.resolve().is_relative_to(folder.resolve() / "macros"):
            return []  # checked where the models use them
    return [sql_document(read_script(path))]


def _is_json_log(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        first = file.read(_SNIFFED_BYTES).lstrip("[ \r\n").partition("\n")[0]
    return first.strip() != "{" and not is_dashboard(first)
