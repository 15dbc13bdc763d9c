"""SQL files on disk. Their line ends, BOM and stray bytes are written back as they were read."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from shardjoin.rewriter.disk import read_bytes, replacing
from shardjoin.rewriter.schema.reading import Script, undone_by
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import from_bytes, to_bytes

SUFFIXES = (".sql", ".ddl")


def sql_files(paths: Iterable[Path]) -> list[Path]:
    """Each file once. A folder's come in the order of migrations: 2 before 10."""
    found = (file for path in paths for file in (_sql_files_in(path) if path.is_dir() else [path]))
    return list({file.resolve(): file for file in found}.values())


def schema_scripts(paths: Iterable[Path], database: str | None = None) -> list[Script]:
    named = list(paths)
    files = (file for file in sql_files(named) if file in named or not undone_by(file))
    return [replace(read_script(file), database=database) for file in files]


def read_script(path: Path) -> Script:
    return script_of(str(path), read_bytes(path))


def script_of(name: str, data: bytes) -> Script:
    if data.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in data[:100]:
        raise Error(Code.CANNOT_PARSE_TEXT, f"{name} is UTF-16 or not text: save it as UTF-8")
    if b"\r" in data.rstrip() and b"\n" not in data:
        message = (
            f"{name} ends its lines with CR alone, which does not end a comment: use LF or CRLF"
        )
        raise Error(Code.CANNOT_PARSE_TEXT, message)
    return Script(name, from_bytes(data))


def replace_file(path: Path, text: str) -> None:
    try:
        with replacing(path) as draft:
            draft.write_bytes(to_bytes(text))
    except OSError as error:
        raise Error(Code.CANNOT_OPEN_FILE, f"Cannot write {path}: {error.strerror}") from None


def _sql_files_in(folder: Path) -> list[Path]:
    if not (files := files_in(folder, SUFFIXES)):
        raise Error(Code.FILE_DOESNT_EXIST, f"There is no .sql or .ddl file in {folder}")
    return files


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    files = [
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in suffixes
        and not file.is_dir()
        and not any(
            part[0] == "." or part == "node_modules" for part in file.relative_to(folder).parts
        )
    ]
    return sorted(files, key=lambda file: [_natural(part) for part in file.with_suffix("").parts])


def _natural(name: str) -> list[tuple[int, int, str]]:
    """Flyway's V1__a comes before V1_1__b and V1.1__b."""
    runs = ("".join(run) for _, run in groupby(name.replace("__", " "), str.isdecimal))
    return [(0, int(run), "") if run.isdecimal() else (1, 0, run) for run in runs]
