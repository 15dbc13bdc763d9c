"""Running a script: results to stdout, and everything else to stderr."""

from __future__ import annotations

import sys
import time
from contextlib import closing
from dataclasses import dataclass
from typing import BinaryIO

from shardjoin.cli.common import report
from shardjoin.cli.shell.backend import Backend, ShellRequest
from shardjoin.cli.shell.progress import ProgressLine, closing_line
from shardjoin.rewriter.sql import StatementSource, split
from shardjoin.semantics.errors import Error


@dataclass
class ScriptRunner:
    backend: Backend
    format: str
    show_stats: bool = False
    data: BinaryIO | None = None  # for the first INSERT that brings no rows of its own

    def run_script(self, text: str, origin: str | None = None, format: str | None = None) -> bool:
        """Up to the first statement that fails. True if none does."""
        try:
            for source in split(text):
                self._run(ShellRequest(source, format or self.format, self._data_for(source)))
        except Error as error:
            report(error, text, origin)
            return False
        return True

    def _data_for(self, source: StatementSource) -> BinaryIO | None:
        if source.data_start is None or source.script[source.data_start : source.end].strip():
            return None
        data, self.data = self.data, None
        return data

    def _run(self, request: ShellRequest) -> None:
        started, last = time.perf_counter(), b"\n"
        with (
            closing(ProgressLine(lambda: self.backend.progress(request))) as progress,
            closing(self.backend.run(request)) as result,
        ):
            for chunk in filter(None, result):
                if sys.stdout.isatty():
                    progress.close()
                sys.stdout.buffer.write(chunk)
                sys.stdout.buffer.flush()
                last = chunk[-1:]
        if last != b"\n" and sys.stdout.isatty():
            print(flush=True)
        if self.show_stats:
            print(closing_line(request, time.perf_counter() - started), file=sys.stderr)
