"""The findings that a project has accepted for now, so that CI fails only on new ones.

A finding is known by its file, its name and the text of its line, and so survives edits around it.
"""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from shardjoin.rewriter.check.report import Located
from shardjoin.rewriter.disk import read_bytes
from shardjoin.rewriter.schema.files import replace_file
from shardjoin.semantics.errors import Code, Error

_FIELDS = ("file", "name", "text")


def write_baseline(path: Path, findings: Iterable[Located]) -> None:
    keys = sorted(_key(each, path) for each in findings)
    entries = [dict(zip(_FIELDS, key, strict=True)) for key in keys]
    replace_file(path, json.dumps(entries, indent=2) + "\n")


def new_findings(path: Path, findings: Iterable[Located]) -> list[Located]:
    """Each entry excuses one finding, so a copy of an old fault is new."""
    try:
        entries = json.loads(read_bytes(path))
        accepted = Counter(tuple(entry[name] for name in _FIELDS) for entry in entries)
    except (ValueError, LookupError, TypeError, RecursionError):
        message = f"{path} is not a baseline: make it again with --write-baseline"
        raise Error(Code.CANNOT_PARSE_TEXT, message) from None
    new = []
    for each in findings:
        accepted[key := _key(each, path)] -= 1
        if accepted[key] < 0:
            new.append(each)
    return new


def _key(each: Located, baseline: Path) -> tuple[str, str, str]:
    """A log's export has a new name each week, so its queries go by their shape alone."""
    file = "" if each.usage else Path(os.path.relpath(each.file, baseline.parent)).as_posix()
    return file, each.finding.kind.value, each.identity
