"""The `shardjoin` command, run in this process."""

import io
import json
import sys
from dataclasses import dataclass

from shardjoin.cli import main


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


def run_command(words, stdin, capture, monkeypatch):
    """`capture` is pytest's `capsysbinary`."""
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
    try:
        status = main([str(word) for word in words])
    except SystemExit as exit:
        status = exit.code
    return Run(status, *(text.decode(errors="replace") for text in capture.readouterr()))
