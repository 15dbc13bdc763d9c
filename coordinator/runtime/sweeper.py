"""Removes a temporary folder, and the last of a private Ray, even if this process is killed.

The kernel ends Ray's main processes with ours, and its workers follow. But its two agents would
stay for over a minute, trying to report the death.
"""

from __future__ import annotations

import shutil
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

# Its input ends when we die. The pause is for the other processes to stop writing.
_SCRIPT = 'while read pid; do agents="$agents $pid"; done; kill -9 $agents; sleep 1; rm -rf "$1"'


class Sweeper:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, "sweeper", str(folder)],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # out of reach of Ctrl-C
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._shell:
            self._shell.kill()
        shutil.rmtree(self._folder, ignore_errors=True)

    @contextmanager
    def watching_agents(self) -> Iterator[None]:
        """Around Ray's start, amid which we may die too. Agents live as long as Ray does."""
        started = threading.Event()

        def watch() -> None:
            while not started.wait(0.1):
                self._note_agents()

        watcher = threading.Thread(target=watch, name="sweeper", daemon=True)
        watcher.start()
        try:
            yield
        finally:
            started.set()
            watcher.join()
        self._note_agents()

    def _note_agents(self) -> None:
        import psutil  # type: ignore[import-untyped]  # Ray brings its own copy

        assert self._shell.stdin is not None
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):  # it ended while we looked
                if (
                    _is_agent(process.cmdline())
                    and psutil.Process(process.ppid()).name() == "raylet"
                ):
                    self._shell.stdin.write(b"%d\n" % process.pid)


def _is_agent(command: list[str]) -> bool:
    """By its script, or by the title that it takes. Workers' options also mention agents."""
    return any(
        word.strip().endswith(("agent.py", "agent/main.py", "Agent")) for word in command[:3]
    )
