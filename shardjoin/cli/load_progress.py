"""The progress bar of `shardjoin load`, which follows the bytes read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from rich import progress
from rich.console import Console

from shardjoin.formats.input.source import InputSource


class LoadProgress:
    """`sources` are those given, made to report. Off a terminal, only the notes are printed."""

    def __init__(self, sources: Sequence[InputSource]) -> None:
        self._console = Console(stderr=True)
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TextColumn("{task.fields[rows]}"),
            progress.TransferSpeedColumn(),
            progress.TimeRemainingColumn(),
            console=self._console,
            transient=True,
            disable=not self._console.is_terminal,
        )
        files = [s.data for s in sources if isinstance(s.data, Path) and s.data.is_file()]
        total = sum(file.stat().st_size for file in files) if len(files) == len(sources) else None
        self._task = self._bar.add_task("Starting", total=total, rows="")
        self._rows = 0
        self._notes: set[str] = set()
        self.sources = [replace(source, on_read=self._add_bytes) for source in sources]

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()

    def begin(self, phase: str) -> None:
        self._bar.reset(self._task, description=phase)

    def add_rows(self, count: int) -> None:
        self._rows += count
        self._bar.update(self._task, rows=f"{self._rows:,} rows")

    def note(self, message: str) -> None:
        if message not in self._notes:
            self._notes.add(message)
            self._console.out(message, highlight=False)

    def _add_bytes(self, count: int) -> None:
        self._bar.advance(self._task, count)
