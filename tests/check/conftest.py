import io
import json
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from shardjoin.cli import main

SCHEMA = Path(__file__).parent / "fixtures" / "schema.sql"


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def findings(self):
        return json.loads(self.out)

    @property
    def names(self):
        return [finding["name"] for finding in self.findings]


@pytest.fixture
def shardjoin_command(capfdbinary, monkeypatch, tmp_path):
    """Runs the command in this process, in a folder of its own."""
    monkeypatch.chdir(tmp_path)

    def run(*words, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        try:
            status = main([str(word) for word in words])
        except SystemExit as exit:
            status = exit.code
        return Run(status, *(text.decode(errors="replace") for text in capfdbinary.readouterr()))

    return run


@pytest.fixture
def check(shardjoin_command):
    """Checks some SQL against the schema of the fixtures, or another."""

    def run(sql, *flags, schema=SCHEMA):
        return shardjoin_command("check", "--schema", schema, "--format", "json", *flags, stdin=sql)

    return run
