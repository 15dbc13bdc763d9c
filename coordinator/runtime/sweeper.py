"""Removes a temporary folder, even if this process is killed."""

from __future__ import annotations

import shutil
import subprocess
from pathlib import Path
from typing import Self

# Its input ends when we die. The pause is for the other processes to stop writing.
_SCRIPT = 'read _; sleep 1; rm -rf "$1"'


class Sweeper:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, "sweeper", str(folder)],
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
