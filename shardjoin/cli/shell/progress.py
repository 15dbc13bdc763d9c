"""The line that shows a statement at work, and the one that sums it up."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Callable

from rich import filesize

from shardjoin.cli.shell.backend import ShellRequest
from shardjoin.formats.stats import Stats
from shardjoin.semantics.wording import counted

_QUIET_SECONDS = 0.3  # most statements end sooner, and show nothing
_REFRESH_SECONDS = 0.1
_ERASE_LINE = "\r\x1b[K"


class ProgressLine:
    """Drawn on a terminal's stderr until it is closed."""

    def __init__(self, look: Callable[[], Stats | None]) -> None:
        self._look = look
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._draw, name="progress", daemon=True)
        if sys.stderr.isatty():
            self._thread.start()

    def close(self) -> None:
        self._done.set()
        if self._thread.is_alive():
            self._thread.join()

    def _draw(self) -> None:
        started = time.perf_counter()
        if self._done.wait(_QUIET_SECONDS):
            return
        while True:
            line = _progress(self._look() or Stats(), time.perf_counter() - started)
            columns = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            print(_ERASE_LINE + line[: columns - 1], end="", file=sys.stderr, flush=True)
            if self._done.wait(_REFRESH_SECONDS):
                break
        print(_ERASE_LINE, end="", file=sys.stderr, flush=True)


def _progress(stats: Stats, seconds: float) -> str:
    parts = [f"{seconds:.1f} s"]
    if stats.rows_read:
        parts.append(f"{counted(stats.rows_read, 'row')} read")
    if stats.total_rows:
        parts.append(f"{min(stats.rows_read / stats.total_rows, 1):.0%}")
    if stats.rows_written:
        parts.append(f"{counted(stats.rows_written, 'row')} written")
    if stats.bytes_moved:
        parts.append(f"{filesize.decimal(stats.bytes_moved)} moved")
    return f"Running: {', '.join(parts)}"


def closing_line(request: ShellRequest, seconds: float) -> str:
    stats = request.stats
    if request.result_rows is not None:
        outcome = counted(request.result_rows, "row")
    else:
        outcome = f"{counted(stats.rows_written, 'row')} written" if stats.rows_written else "Done"
    if request.result_rows is None and not (stats.rows_read or stats.rows_written):
        return f"{outcome} in {seconds:.3f} s."
    spilled = f", {filesize.decimal(stats.bytes_spilled)} spilled" * bool(stats.bytes_spilled)
    read, moved = counted(stats.rows_read, "row"), filesize.decimal(stats.bytes_moved)
    return f"{outcome} in {seconds:.3f} s. {read} read, {moved} moved between shards{spilled}."
