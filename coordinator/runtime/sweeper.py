"""Removes a temporary folder, and the last of a private Ray, even if this process is killed.

The kernel ends Ray's main processes with ours, and its workers follow. But its two agents would
stay for over a minute, trying to report the death.
"""

from __future__ import annotations

import shutil
import subprocess
from pathlib import Path
from typing import Any, Self

# Its input ends when we die. The pause is for the other processes to stop writing.
_SCRIPT = 'read agents; read _; kill -9 $agents; sleep 1; rm -rf "$1"'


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

    def watch_agents(self) -> None:
        """Once Ray is up. The agents live as long as it does, so their pids cannot go stale."""
        import psutil  # type: ignore[import-untyped]  # Ray brings its own copy
        from ray._private import ray_constants, worker

        node: Any = worker._global_node
        [raylet] = node.all_processes[ray_constants.PROCESS_TYPE_RAYLET]
        children = psutil.Process(raylet.process.pid).children()
        agents = (child for child in children if "agent" in " ".join(child.cmdline()).lower())
        assert self._shell.stdin is not None
        self._shell.stdin.write(f"{' '.join(str(agent.pid) for agent in agents)}\n".encode())
