from pathlib import Path

import pytest

from tests.cli.command import run_command

SCHEMA = Path(__file__).parent / "fixtures" / "schema.sql"


@pytest.fixture
def shardjoin_command(capsysbinary, monkeypatch, tmp_path):
    """Runs the command in this process, in a folder of its own."""
    monkeypatch.chdir(tmp_path)

    def run(*words, stdin=""):
        return run_command(words, stdin.encode(), capsysbinary, monkeypatch)

    return run


@pytest.fixture
def check(shardjoin_command):
    """Checks some SQL against the schema of the fixtures, or another."""

    def run(sql, *flags, schema=SCHEMA):
        return shardjoin_command("check", "--schema", schema, "--format", "json", *flags, stdin=sql)

    return run
