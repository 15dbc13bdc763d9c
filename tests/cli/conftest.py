import io
import shlex
import sys
from types import SimpleNamespace

import pytest

from shardjoin.cli import main


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def shardjoin(folder, capsys, monkeypatch):
    """Runs a command line in this process, in an empty folder."""

    def run(line, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        try:
            status = main(shlex.split(line))
        except SystemExit as exit:
            status = exit.code
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


@pytest.fixture
def sql(shardjoin):
    def run(query):
        done = shardjoin(f"sql --runtime inline -q {shlex.quote(query)}")
        assert done.status == 0, done.err
        return done.out

    return run
