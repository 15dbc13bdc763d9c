"""Threads for work that must never wait for one, as it might in a pool of any fixed size."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import TypeAlias

_Jobs: TypeAlias = SimpleQueue[Callable[[], None]]

# Starting a thread is a twentieth of a small query, so one that is done waits for the next job.
IDLE_SECONDS = 0.25

_idle: list[_Jobs] = []
os.register_at_fork(after_in_child=_idle.clear)


def spawn(job: Callable[[], None]) -> None:
    try:
        jobs = _idle.pop()
    except IndexError:
        jobs = SimpleQueue()
        threading.Thread(target=_serve, args=[jobs], name="shardjoin", daemon=True).start()
    jobs.put(job)


def _serve(jobs: _Jobs) -> None:
    while job := _next(jobs):
        job()
        del job  # it may hold a whole query
        _idle.append(jobs)


def _next(jobs: _Jobs) -> Callable[[], None] | None:
    try:
        return jobs.get(timeout=IDLE_SECONDS)
    except Empty:
        try:
            _idle.remove(jobs)
        except ValueError:  # it has just been chosen
            return jobs.get()
        return None
