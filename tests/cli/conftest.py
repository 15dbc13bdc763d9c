import shlex

import pytest

from tests.cli.command import run_command


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def shardjoin(folder, capsysbinary, monkeypatch):
    """Runs a command line in this process, in an empty folder."""

    def run(line, stdin=b""):
        return run_command(shlex.split(line), stdin, capsysbinary, monkeypatch)

    return run


@pytest.fixture
def sql(shardjoin):
    def run(query):
        done = shardjoin(f"sql --runtime inline -q {shlex.quote(query)}")
        assert done.status == 0, done.err
        return done.out

    return run
